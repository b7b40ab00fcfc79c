import tracemalloc

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from physrc import PhysrcError, load, read_channels
from physrc.core.findings import read_findings

PIXELS = np.random.default_rng(0).integers(100, 3000, (12, 9, 14)).astype("u2")


@pytest.fixture
def stack(tmp_path):
    def write(pixels=PIXELS, **options):
        tifffile.imwrite(tmp_path / "stack.tif", pixels, **options)
        return tmp_path / "stack.tif"

    return write


@pytest.fixture
def folder(tmp_path):
    def write(pixels=PIXELS, suffix=".png"):
        (tmp_path / "frames").mkdir()
        for number, frame in enumerate(pixels, 1):
            Image.fromarray(frame).save(tmp_path / f"frames/img_{number}{suffix}")
        return tmp_path / "frames"

    return write


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"byteorder": ">"},
        {"bigtiff": True},
        {"imagej": True},
        {"imagej": True, "truncate": True, "metadata": {"axes": "TYX"}},
        {"truncate": True},
        {"ome": True},
        {"compression": "zlib", "predictor": True},
        {"compression": "lzw", "byteorder": ">"},
        {"tile": (16, 16)},
    ],
    ids=str,
)
def test_stacks_of_every_kind(stack, options):
    channels = read_channels(stack(**options))
    assert channels.frames.dims == ("time", "y", "x")
    assert_array_equal(channels.frames[3:11:2, 4, 2:], PIXELS[3:11:2, 4, 2:])
    assert_array_equal(channels.frames, PIXELS)
    assert not read_findings(channels)


@pytest.mark.parametrize(
    ("suffix", "dtype"), [(".png", "u2"), (".TIF", "u2"), (".pgm", "u2"), (".bmp", "u1")]
)
def test_folders_are_read_in_natural_order(folder, suffix, dtype):
    assert_array_equal(read_channels(folder(PIXELS.astype(dtype), suffix)).frames, PIXELS.astype(dtype))


def test_stacks_in_a_folder_are_joined(tmp_path):
    for name, part in zip(["run.tif", "run_1.tif"], np.split(PIXELS, 2), strict=True):
        tifffile.imwrite(tmp_path / name, part)
    assert_array_equal(read_channels(tmp_path).frames, PIXELS)


def test_colour_is_averaged_without_transparency(stack, folder):
    colour = np.stack([PIXELS // 20, PIXELS // 30, PIXELS // 40, np.full_like(PIXELS, 255)], -1).astype("u1")
    planes = stack(np.moveaxis(colour, -1, 1), photometric="rgb", planarconfig="separate")
    for channels in map(read_channels, (planes, folder(colour))):
        assert_allclose(channels.frames, colour[..., :3].mean(-1), rtol=1e-6)
        assert not read_findings(channels)


@pytest.mark.parametrize("crop", ["1:8, 3:", np.s_[1:8, 3:], ((1, 8), (3, 14))])
def test_crop_binning_and_dark(stack, crop):
    dark = PIXELS[0] + 5.0
    frames = read_channels(stack(), crop=crop, binning=3, dark=dark).frames
    expected = [[(PIXELS - dark)[:, y : y + 3, x : x + 3].mean((1, 2)) for x in (3, 6, 9)] for y in (1, 4)]
    assert_allclose(frames.transpose("y", "x", "time"), expected, atol=1e-3)
    assert (list(frames.y), list(frames.x)) == ([1, 4], [3, 6, 9])


def test_dark_from_a_number_or_a_file(folder, tmp_path):
    path = folder()
    tifffile.imwrite(path / "dark.tif", PIXELS[:2])
    np.save(tmp_path / "dark.npy", PIXELS[:2])
    assert_array_equal(read_channels(path, dark=200).frames, PIXELS - 200.0)
    for dark in (path / "dark.tif", str(tmp_path / "dark.npy")):
        assert_array_equal(read_channels(path, dark=dark).frames, PIXELS - PIXELS[:2].mean(0))


@pytest.mark.parametrize("full_scale", [4095, 65520, 65535])
def test_saturation_is_found_before_binning_hides_it(stack, full_scale):
    pixels = PIXELS.copy()
    pixels[[2, 7], 0, :2] = full_scale
    (finding,) = read_findings(read_channels(stack(pixels), binning=3, dark=50))
    assert finding.code == "clipping"
    assert f"{full_scale:,} counts in 2 of 12 frames" in finding.message
    assert not read_findings(read_channels(stack(pixels), crop="1:,:"))


def test_a_stack_is_not_held_in_memory(stack):
    path = stack(np.ones((200, 256, 256), "u1"))
    tracemalloc.start()
    binned = read_channels(path, binning=16).frames.values
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(binned, np.ones((200, 16, 16)))
    assert peak < path.stat().st_size / 3


def test_stray_images_are_left_out_and_named(folder, caplog):
    path = folder()
    Image.fromarray(PIXELS[0]).save(path / "background.png")
    (path / "._img_1.png").write_bytes(b"resource fork")
    assert_array_equal(read_channels(path).frames, PIXELS)
    assert "background.png" in caplog.text


def test_no_delay_reaches_across_a_dropped_frame(folder):
    path = folder()
    (path / "img_5.png").unlink()
    assert_array_equal(load(path, input=np.arange(11.0), nodes="frames").segment, [0] * 4 + [1] * 7)


def test_two_series_in_a_folder_are_refused(folder):
    path = folder()
    for number, frame in enumerate(PIXELS):
        Image.fromarray(frame).save(path / f"other_{number}.png")
    with pytest.raises(PhysrcError, match="not one numbered series"):
        read_channels(path)
    assert_array_equal(
        read_channels(path, only=[path / "other_3.png", path / "other_4.png"]).frames, PIXELS[3:5]
    )


def test_a_bad_image_is_named(folder):
    path = folder()
    image = path / "img_5.png"
    image.write_bytes(image.read_bytes()[:150])
    with pytest.raises(PhysrcError, match=r"img_5\.png.*truncated"):
        read_channels(path)
    Image.fromarray(PIXELS[0, :5]).save(image)
    with pytest.raises(PhysrcError, match=r"img_5\.png has 5 × 14 pixels"):
        read_channels(path)


@pytest.mark.parametrize(
    "options", [{}, {"compression": "zlib"}, {"imagej": True, "truncate": True}], ids=str
)
def test_a_truncated_stack_is_not_taken_for_a_shorter_one(stack, options):
    path = stack(**options)
    data = path.read_bytes()
    for length in range(1, len(data) - 20, 97):
        path.write_bytes(data[:length])
        with pytest.raises(PhysrcError, match=r"truncated|corrupt"):
            read_channels(path)


def test_a_hyperstack_is_refused(stack):
    with pytest.raises(PhysrcError, match="hyperstack"):
        read_channels(stack(PIXELS.reshape(6, 2, 9, 14), imagej=True, metadata={"axes": "TCYX"}))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"crop": "left"}, "rows, then columns"),
        ({"crop": (0, 5, 0, 5)}, "rows, then columns"),
        ({"crop": "0:20,0:5"}, "9 rows and 14 columns"),
        ({"binning": 10}, "does not fit"),
        ({"binning": 1.5}, "whole number"),
        ({"dark": np.zeros((3, 3))}, r"shape \(3, 3\)"),
        ({"dark": "absent.tif"}, r"no file .*absent\.tif"),
    ],
)
def test_wrong_options(stack, options, cause):
    with pytest.raises(PhysrcError, match=cause):
        read_channels(stack(), **options)


def test_a_recording_names_its_pixels_and_keeps_the_finding(folder):
    pixels = PIXELS.copy()
    pixels[3, 4, 6] = 4095
    recording = load(folder(pixels), input=np.arange(12.0), region="2:6,4:8", binning=2, dark=100)
    assert_allclose(recording.states.sel(node="frames[4,6]"), pixels[:, 4:6, 6:8].mean((1, 2)) - 100)
    assert [finding.code for finding in read_findings(recording)] == ["clipping"]
