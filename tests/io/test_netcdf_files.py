"""netCDF files under names that Windows' library cannot take as they are."""

import sys

import numpy as np
import pytest
import xarray as xr

from physrc import PhysrcError
from physrc.io import netcdf_files
from physrc.io.netcdf_files import check_netcdf_name, open_dataset, open_netcdf, write_dataset

DATA = xr.Dataset(
    {"x": ("n", [1.5, np.nan], {"units": "µA"}), "good": ("n", [True, False])},
    {"n": np.array(["ü", "数"], object)},
    {"sample": "样品"},
)


@pytest.fixture
def no_short_names(monkeypatch):
    """A drive that keeps no 8.3 aliases, on a Western system."""
    monkeypatch.setattr(netcdf_files, "_short_name", str)
    monkeypatch.setattr(netcdf_files, "_NAME_ENCODING", "cp1252")


@pytest.mark.parametrize("name", ["plain/a.nc", "Müller/a.nc", "数据/é 数.nc", "plain/ü.nc"])
def test_a_file_is_written_and_read_under_its_own_name(tmp_path, name):
    path = tmp_path / name
    path.parent.mkdir()
    check_netcdf_name(path)
    write_dataset(DATA, path)
    assert list(path.parent.iterdir()) == [path]
    with open_dataset(path) as read:
        xr.testing.assert_identical(read, DATA)
    with xr.open_dataset(path.rename(tmp_path / "moved.nc")) as read:
        xr.testing.assert_identical(read, DATA)


def test_dask_arrays_are_written(tmp_path):
    write_dataset(DATA.chunk(), tmp_path / "a.nc")
    xr.testing.assert_identical(xr.load_dataset(tmp_path / "a.nc"), DATA)


@pytest.mark.skipif(sys.platform != "win32", reason="only Windows names files by a code page")
@pytest.mark.usefixtures("no_short_names")
def test_the_systems_own_letters_need_no_short_name(tmp_path):
    path = tmp_path / "Müller.nc"
    write_dataset(DATA, path)
    assert list(tmp_path.iterdir()) == [path]
    with open_dataset(path) as read:
        xr.testing.assert_identical(read, DATA)
    path.write_bytes(b"damaged")
    with pytest.raises(OSError, match="cannot open"):
        open_netcdf(path)


@pytest.mark.usefixtures("no_short_names")
def test_a_name_that_the_library_cannot_be_given_is_refused(tmp_path):
    for use in (check_netcdf_name, open_netcdf):
        with pytest.raises(PhysrcError, match=r"数据\.nc.*plain letters"):
            use(tmp_path / "数据.nc")
    assert not list(tmp_path.iterdir())
