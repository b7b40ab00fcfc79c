"""Everything works among accents and Chinese characters, with the output redirected as Windows does it."""

import json
import shutil

import h5py
import numpy as np
import polars as pl
import pytest
import scope_files
import tifffile
import xarray as xr
import xlsxwriter
from acquisition.rig_tables import esn_rig, write_rig
from nptdms import ChannelObject, TdmsWriter
from physrc_drivers.instruments.direct_esn import DirectEsn
from PIL import Image
from scipy.io import savemat

import physrc

CODES = np.random.default_rng(0).integers(1, 200, 60).astype("i2")
X = CODES.astype(float)
FRAMES = np.broadcast_to(CODES.astype("u1")[:, None, None], (60, 5, 6))


def write_hdf5(path):
    with h5py.File(path, "w") as file:
        file["x"] = X


def write_tdms(path):
    with TdmsWriter(path) as writer:
        writer.write_segment([ChannelObject("group", "x", X)])


def write_workbook(path):
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet().write_column(0, 0, ["x", *X])


def write_images(path):
    path.mkdir()
    for number, frame in enumerate(FRAMES):
        Image.fromarray(frame).save(path / f"图{number}.png")


WRITERS = {
    ".csv": lambda path: np.savetxt(path, X, header="x", comments=""),
    ".xlsx": write_workbook,
    ".parquet": lambda path: pl.DataFrame({"x": X}).write_parquet(path),
    ".npy": lambda path: np.save(path, X),
    ".npz": lambda path: np.savez(path, x=X),
    ".mat": lambda path: savemat(path, {"x": X}),
    ".h5": write_hdf5,
    ".nc": lambda path: xr.Dataset({"x": ("n", X)}).to_netcdf(path),
    ".cdf": lambda path: xr.Dataset({"x": ("n", X)}).to_netcdf(path, format="NETCDF3_CLASSIC"),
    ".tdms": write_tdms,
    ".wfm": lambda path: path.write_bytes(scope_files.wfm(CODES)),
    ".isf": lambda path: path.write_bytes(scope_files.isf(CODES)),
    ".trc": lambda path: path.write_bytes(scope_files.trc(CODES)),
    ".bin": lambda path: path.write_bytes(scope_files.keysight_bin([("1", 0, {1: X.astype("f4")})])),
    ".tif": lambda path: tifffile.imwrite(path, FRAMES, compression="lzw"),
    "": write_images,
}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "Müller 数据").mkdir()
    return tmp_path / "Müller 数据"


@pytest.fixture
def run(cli_process, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")

    def succeed(*arguments):
        done = cli_process(*arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return succeed


@pytest.mark.parametrize("suffix", WRITERS)
def test_every_reader(tmp_path, folder, suffix):
    WRITERS[suffix](tmp_path / f"plain{suffix}")
    path = (tmp_path / f"plain{suffix}").rename(folder / f"é样品{suffix}")
    (channel,) = physrc.read_channels(path).values()
    # A scope's file scales and shifts its codes.
    assert np.corrcoef(channel.values.reshape(len(X), -1)[:, 0], X)[0, 1] == pytest.approx(1)


def test_real_files_read_as_they_do_under_plain_names(shared_data, folder):
    for name in ("matlab_v73.mat", "labview_decimal_comma.lvm", "labview.tdms"):
        moved = shutil.copyfile(shared_data / "formats" / name, folder / f"样{name}")
        xr.testing.assert_equal(*map(physrc.read_channels, (moved, shared_data / "formats" / name)))


def test_the_main_job_and_a_sweep(run, folder):
    for nodes in (3, 5):
        run("simulate", "--nodes", nodes, "--steps", 1500, "-o", folder / f"样{nodes}.nc")
    answer = run("analyze", folder / "样3.nc", "-o", folder / "结果.nc", "--report", folder / "报告.html")
    assert "γ" in answer
    assert "样3.nc" in (folder / "报告.html").read_text(encoding="utf-8")
    assert "γ" in run("inspect", folder / "结果.nc")
    run("sweep", folder / "样*.nc", "-o", folder / "扫描.nc", "--workers", 2)
    swept = xr.load_dataset((folder / "扫描.nc").rename(folder.parent / "sweep.nc"))
    assert swept.node_count.values.tolist() == [3, 5]
    assert {path.name for path in folder.iterdir()} == {"样3.nc", "样5.nc", "结果.nc", "报告.html"}


def test_a_run_is_recorded_and_resumed_to_a_precision(run, folder, monkeypatch):
    rig, path = write_rig(esn_rig(run={"degree": 1}), folder / "装置.toml"), folder / "é记录.nc"
    first = physrc.acquire(rig, path, steps=2000)
    # Slowed, so that the run does not outgrow its analysis.
    play = DirectEsn.play
    monkeypatch.setattr(DirectEsn, "play", lambda network: (network.halt.sleep(0.1), play(network)))
    resumed = physrc.acquire(rig, path, resume=True, steps=300_000, precision=3)
    assert "γ" in run("watch", path)
    assert json.loads(resumed.sessions)[-1]["status"] == "reached its precision"
    np.testing.assert_array_equal(resumed.states[:2000], first.states)
