import h5py
import numpy as np
import polars as pl
import pytest
import xarray as xr
from nptdms import ChannelObject, TdmsWriter
from scipy.io import savemat

from physrc import PhysrcError, read_channels

X = np.random.default_rng(0).normal(size=300)


def write_hdf5(path):
    with h5py.File(path, "w") as file:
        file["x"] = X


def write_tdms(path):
    with TdmsWriter(path) as writer:
        for half in np.split(X, 2):
            writer.write_segment([ChannelObject("group", "x", half)])


WRITERS = {
    "x.npy": lambda path: np.save(path, X),
    "x.npz": lambda path: np.savez(path, x=X),
    "x.mat": lambda path: savemat(path, {"u": X, "x": X}),
    "x.parquet": lambda path: pl.DataFrame({"x": X}).write_parquet(path),
    "x.nc": lambda path: xr.Dataset({"x": ("n", X)}).to_netcdf(path, format="NETCDF3_CLASSIC"),
    "x.h5": write_hdf5,
    "x.tdms": write_tdms,
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_cut_anywhere_is_refused_on_opening(tmp_path, name):
    path = tmp_path / name
    WRITERS[name](path)
    np.testing.assert_array_equal(read_channels(path).x, X)
    data = path.read_bytes()
    for length in [len(data) - 1, *np.random.default_rng(1).integers(1, len(data), 40)]:
        path.write_bytes(data[:length])
        with pytest.raises(PhysrcError, match=f"{name}: .*(truncated|corrupt)"):
            read_channels(path)
