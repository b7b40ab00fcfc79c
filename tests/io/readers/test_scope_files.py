import numpy as np
import pytest
import scope_files as files
from numpy.testing import assert_allclose, assert_array_equal
from scope_files import GAIN, OFFSET, START, STEP

from physrc import PhysrcError, read_channels


def draw(shape, dtype="i2"):
    low = 0 if np.dtype(dtype).kind == "u" else -128
    high = 2**14 if np.dtype(dtype).itemsize > 1 else low + 256
    return np.random.default_rng(0).integers(low, high, shape).astype(dtype)


@pytest.fixture
def opened(tmp_path):
    def read(name, data):
        (tmp_path / name).write_bytes(data)
        return read_channels(tmp_path / name)

    return read


def assert_trace(channel, codes, units="V", skipped=0):
    assert channel.dims == ("repeat", "time")[-codes.ndim :]
    assert channel.units == units
    assert_allclose(channel, GAIN * codes.astype(float) + OFFSET, rtol=1e-12)
    assert_allclose(channel.time, START + STEP * (skipped + np.arange(codes.shape[-1])), rtol=1e-12)


@pytest.mark.parametrize(
    ("name", "channel", "channels", "shape", "step", "first", "last"),
    [
        ("tektronix.wfm", 0, 1, (50000,), 4e-11, -0.148, 0.144),
        ("tektronix.mat", 0, 1, (50000,), 4e-11, -0.148, 0.144),
        ("tektronix.isf", 0, 1, (10000,), 1e-6, -0.021015625, 0.01203125),
        ("lecroy.trc", 0, 1, (502,), 1e-9, -0.02395904, 0.07203712),
        ("lecroy_segments.trc", 0, 1, (20, 502), 1e-9, 0.00803968, 0.0400384),
        ("keysight.bin", 0, 2, (4000,), 5e-10, 0.1809044, 0.1809044),
        ("keysight.bin", 1, 2, (4000,), 5e-10, 1.5175879, -1.5778894),
        ("labview.tdms", 0, 7, (2000,), 2e-5, -0.18402661, 0.00091556),
    ],
)
def test_real_files(shared_data, name, channel, channels, shape, step, first, last):
    found = list(read_channels(shared_data / "formats" / name).values())
    trace = found[channel]
    assert (len(found), trace.shape, trace.units) == (channels, shape, "V")
    assert_allclose(trace.values.ravel()[[0, -1]], [first, last], rtol=1e-7, atol=1e-8)
    assert_allclose(np.diff(trace.time), step, rtol=1e-9)


def test_one_capture_reads_alike_from_wfm_and_mat(shared_data):
    (wfm,), (mat,) = (
        read_channels(shared_data / f"formats/tektronix.{end}").values() for end in ("wfm", "mat")
    )
    assert_allclose(wfm, mat, atol=1e-12)
    assert_allclose(wfm.time, mat.time, atol=4e-11)


@pytest.mark.parametrize("shape", [50, (4, 50)])
@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("version", [1, 2, 3])
def test_wfm_of_every_version(opened, version, order, shape):
    codes = draw(shape)
    assert_trace(opened("ch1.wfm", files.wfm(codes, version=version, order=order))["ch1"], codes)


@pytest.mark.parametrize("dtype", ["i1", "u1", "i4", "u4", "u8", "f4", "f8"])
def test_wfm_of_every_width(opened, dtype):
    codes = draw(50, dtype)
    assert_trace(opened("a.wfm", files.wfm(codes, label="probe", units="A"))["probe"], codes, "A")


@pytest.mark.parametrize(("options", "kept"), [({"summary": 1}, 4), ({"acquired": 3}, 3)])
def test_fastframe_keeps_only_frames_that_were_measured(opened, options, kept):
    codes = draw((5, 50))
    assert_trace(opened("a.wfm", files.wfm(codes, **options))["a"], codes[:kept])


def test_iq_capture_is_two_channels(opened):
    codes = draw(50)
    channels = opened("a.wfm", files.wfm(codes, tail=b"tekmeta!IQ_centerFrequency"))
    assert_trace(channels["I"], codes[::2])
    assert_trace(channels["Q"], codes[1::2])


@pytest.mark.parametrize("short", [False, True])
@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "f4"])
def test_isf_of_every_spelling(opened, dtype, order, short):
    # The last code is also a line feed.
    codes = np.append(draw(50, dtype), 10).astype(dtype)
    assert_trace(opened("a.isf", files.isf(codes, order=order, short=short))["CH1"], codes, "A")


def test_isf_with_several_channels_one_of_them_in_text(opened):
    one, two = draw((2, 50))
    channels = opened("a.isf", files.isf(one, ascii=True) + b";" + files.isf(two, name="Ch2") + b"\n")
    assert_trace(channels["CH1"], one, "A")
    assert_trace(channels["CH2"], two, "A")


def test_isf_drops_padding_but_not_half_an_envelope(opened, caplog):
    codes = draw(50)
    assert_trace(opened("a.isf", files.isf(codes, points=25))["CH1"], codes[:25], "A")
    assert_trace(opened("a.isf", files.isf(codes, points=25, point_format="ENV"))["CH1"], codes, "A")
    assert "envelope" in caplog.text


@pytest.mark.parametrize("shape", [50, (4, 50)])
@pytest.mark.parametrize("dtype", ["i1", "i2"])
@pytest.mark.parametrize("options", [{}, {"order": ">"}, {"prefix": False, "note": b"a remark"}])
def test_trc_of_every_kind(opened, options, dtype, shape):
    codes = draw(shape, dtype)
    assert_trace(opened("a.trc", files.trc(codes, **options))["C3"], codes)


def test_trc_keeps_only_valid_points(opened):
    codes = draw((4, 50))
    assert_trace(opened("a.trc", files.trc(codes[0], valid=(3, 44)))["C3"], codes[0, 3:45], skipped=3)
    stopped = np.where(np.arange(150).reshape(3, 50) < 140, codes[:3], np.nan)
    assert_trace(opened("a.trc", files.trc(codes, valid=(0, 139)))["C3"], stopped)


def test_spectrum_has_no_time_base(opened):
    assert "time" not in opened("a.trc", files.trc(draw(50), step_units=b"Hz")).coords


@pytest.mark.parametrize(("version", "padding"), [("01", 0), ("10", 0), ("03", 4)])
def test_keysight_segments_are_repeats(opened, version, padding):
    codes = draw((2, 3, 50))
    volts = (GAIN * codes + OFFSET).astype("f4")
    waveforms = [(name, n + 1, {1: volts[c, n]}) for n in range(3) for c, name in enumerate("14")]
    channels = opened("a.bin", files.keysight_bin(waveforms, version=version, padding=padding))
    assert_trace(channels["1"], codes[0])
    assert_trace(channels["4"], codes[1])


def test_keysight_peak_detect_logic_and_overflow(opened):
    high, low, logic = np.float32([2, 9.9e37, 4]), np.float32([1, 2, 3]), np.uint8([0, 1, 1, 0])
    channels = opened("a.bin", files.keysight_bin([("1", 0, {2: high, 3: low}), ("EXT", 0, {6: logic})]))
    assert_array_equal(channels["1.max"], [2, np.nan, 4])
    assert_array_equal(channels["1.min"], low)
    assert_array_equal(channels["EXT"], logic)
    assert channels["EXT"].dims == ("time_2",)


def test_infiniium_scales_codes_but_not_volts(tmp_path):
    codes = draw(50)
    stored = {
        "Channel 1": codes,
        "Channel 2": (GAIN * codes + OFFSET).astype("f4"),
        "Channel 3": draw((12, 50)),
    }
    channels = read_channels(files.write_keysight_h5(tmp_path / "a.h5", stored))
    assert_trace(channels["Channel 1"], codes)
    assert_trace(channels["Channel 2"], codes)
    assert_trace(channels["Channel 3"], stored["Channel 3"])


def test_infiniium_counts_are_checked(tmp_path):
    codes = draw((3, 50))

    def read(**attrs):
        return read_channels(files.write_keysight_h5(tmp_path / "a.h5", {"Channel 1": codes}, **attrs))

    assert_trace(read(NumPoints=40)["Channel 1"], codes[:, :40])
    with pytest.raises(PhysrcError, match="claims 60 samples"):
        read(NumPoints=60)
    with pytest.raises(PhysrcError, match="claims 4 segments"):
        read(NumSegments=4)


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.wfm", files.wfm(draw(50, "i1"), data_type=6), "digital lines"),
        ("a.trc", files.trc(draw(50), record_type=2), "histogram"),
        ("a.isf", files.isf(draw(50), points=10**12), "claims 1,000,000,000,000 samples"),
        ("a.isf", files.isf(draw(50)).replace(b"YMULT", b"OTHER"), "YMU setting is missing"),
        ("a.wfm", bytes(2000), "not a Tektronix"),
        ("a.isf", bytes(2000), "not a Tektronix"),
        ("a.trc", bytes(2000), "not a LeCroy"),
        ("a.bin", bytes(2000), "not a Keysight"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_file_and_the_cause(opened, name, data, cause):
    with pytest.raises(PhysrcError, match=f"{name}: .*{cause}"):
        opened(name, data)
