import h5py
import numpy as np
import polars as pl
import pytest
import xarray as xr
from numpy.testing import assert_array_equal
from scipy.io import savemat

from physrc import load

U, X = np.random.default_rng(0).uniform(size=40), np.random.default_rng(1).normal(size=(40, 3))


def write_hdf5(path):
    with h5py.File(path, "w") as file:
        file["run/u"], file["run/x"] = U[:, None], X


@pytest.mark.parametrize(
    ("name", "prefix", "write"),
    [
        ("a.npz", "", lambda path: np.savez(path, u=U, x=X)),
        ("a.mat", "run.", lambda path: savemat(path, {"run": {"u": U, "x": X.T, "rate": 5}})),
        ("a.h5", "run/", write_hdf5),
        ("a.nc", "", lambda path: xr.Dataset({"u": ("n", U), "x": (("m", "n"), X.T)}).to_netcdf(path)),
        ("a.parquet", "", lambda path: pl.DataFrame({"u": U, "x": X}).write_parquet(path)),
    ],
)
def test_every_container_gives_the_same_recording(tmp_path, name, prefix, write):
    write(tmp_path / name)
    recording = load(tmp_path / name, input=f"{prefix}u", nodes=f"{prefix}x")
    assert_array_equal(recording.states, X)
    assert_array_equal(recording.input, U)
