"""A recording that still reads from its file is never saved over it."""

import copy
import os
import pickle
import shutil
from pathlib import Path

import h5py
import netCDF4
import numpy as np
import pytest
import scipy.io
import xarray as xr

import physrc
from physrc import PhysrcError

STATES, INPUT = np.random.default_rng(0).random((200, 3)), np.random.default_rng(1).random(200)
STREAM = Path(__file__).parents[1] / "io" / "stored" / "stream_v1.nc"


@pytest.fixture(autouse=True)
def _every_file_is_large(monkeypatch):
    for name in ("columns.EAGER_VALUES", "stored.EAGER_VALUES", "stream.EAGER_VALUES"):
        monkeypatch.setattr(f"physrc.io.{name}", 1)


def stored(kind, folder):
    """A file, and the keywords that load it."""
    path = folder / f"run.{kind.split()[0]}"
    if kind == "nc stream":
        return Path(shutil.copy(STREAM, path)), {}
    if kind in ("nc", "nc classic"):
        physrc.recording(STATES, INPUT).to_netcdf(path, format="NETCDF4" if kind == "nc" else "NETCDF3_64BIT")
        return path, {}
    if kind == "npy":
        np.save(path, STATES)
    elif kind == "mat":
        scipy.io.savemat(path, {"x": STATES})
    elif kind == "h5":
        with h5py.File(path, "w") as file:
            file["x"] = STATES
    else:
        xr.Dataset({"x": (("row", "column"), STATES)}).to_netcdf(path)
    return path, {"input": INPUT}


@pytest.mark.parametrize("kind", ["nc", "nc classic", "nc foreign", "nc stream", "npy", "h5", "mat"])
@pytest.mark.parametrize(
    "derive",
    [
        lambda recording: recording,
        lambda recording: physrc.crop(recording, 1),
        lambda recording: recording.isel(node=[1, 0]).states,
        copy.deepcopy,
    ],
)
@pytest.mark.parametrize("saving", [{}, {"engine": "scipy"}, {"mode": "a"}])
def test_saving_over_the_source_is_refused_with_the_file_whole(tmp_path, kind, derive, saving):
    path, options = stored(kind, tmp_path)
    before, derived = path.read_bytes(), derive(physrc.load(path, **options))
    with pytest.raises(PhysrcError, match="still reads its states"):
        derived.to_netcdf(tmp_path / "." / path.name, **saving)
    assert path.read_bytes() == before


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX links")
@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_a_link_is_no_way_round(tmp_path, link):
    path, _ = stored("nc stream", tmp_path)
    link(path, tmp_path / "link.nc")
    with pytest.raises(PhysrcError, match="still reads its states"):
        pickle.loads(pickle.dumps(physrc.load(path))).to_netcdf(tmp_path / "link.nc")


@pytest.mark.parametrize("kind", ["nc", "nc classic", "nc foreign"])
def test_what_the_refusal_advises_works(tmp_path, kind):
    path, options = stored(kind, tmp_path)
    cropped = physrc.crop(physrc.load(path, **options), 50)
    cropped.to_netcdf(tmp_path / "other.nc")
    cropped.load().to_netcdf(path)
    for name in (path, tmp_path / "other.nc"):
        np.testing.assert_array_equal(physrc.load(name).states, STATES[50:])


def test_states_are_not_read_from_a_file_that_has_changed(tmp_path):
    path, options = stored("npy", tmp_path)
    recording = physrc.load(path, **options)
    np.save(path, np.zeros((300, 3)))
    with pytest.raises(PhysrcError, match="has changed since it was loaded"):
        recording.load()


def test_a_stream_may_grow_meanwhile(tmp_path):
    path, _ = stored("nc stream", tmp_path)
    recording = physrc.load(path, nodes="a")
    with netCDF4.Dataset(path, "a") as file:
        file["input"][50] = 1
    np.testing.assert_array_equal(recording.states[0, :, 0], np.arange(6))
