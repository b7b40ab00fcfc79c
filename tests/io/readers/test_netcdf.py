import netCDF4
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

from physrc import PhysrcError, read_channels
from physrc.io.readers.netcdf import check_complete

KINDS = ["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF4"]
VOLTS = np.arange(12).reshape(6, 2) / 4 + 100


def write(path, kind, length=None):
    with netCDF4.Dataset(path, "w", format=kind) as file:
        file.createDimension("t", length)
        file.createDimension("probe", 2)
        clock, packed = file.createVariable("t", "i4", "t"), file.createVariable("v", "i2", ("t", "probe"))
        clock.units = "milliseconds since 2020-01-01"
        packed.setncatts({"units": "V", "scale_factor": 0.25, "add_offset": 100.0})
        clock[:6], packed[:6] = 500 + 2 * np.arange(6), VOLTS
        file.createVariable("u", "f8", "t")[:4] = [1, 2, 9.9e37, 4]
    return path


@pytest.mark.parametrize("kind", KINDS)
def test_values_are_unpacked_and_padding_is_missing(tmp_path, kind):
    channels = read_channels(write(tmp_path / "a.nc", kind))
    assert (channels.v.dims, channels.v.units) == (("time", "probe"), "V")
    assert_allclose(channels.time, 0.002 * np.arange(6))
    assert_array_equal(channels.v, VOLTS)
    assert_array_equal(channels.u, [1, 2, np.nan, 4, np.nan, np.nan])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("length", [None, 6])
def test_a_few_missing_bytes_are_not_read_as_zeros(tmp_path, kind, length):
    path = write(tmp_path / "a.nc", kind, length)
    path.write_bytes(path.read_bytes()[:-8])
    with pytest.raises(PhysrcError, match="truncated"):
        read_channels(path)


@pytest.mark.parametrize("kind", KINDS[:2])
def test_mutated_classic_headers_pass_or_are_refused(tmp_path, kind):
    path = write(tmp_path / "a.nc", kind)
    data, random, refused = np.fromfile(path, "u1"), np.random.default_rng(0), 0
    for _ in range(300):
        np.where(random.random(len(data)) < 0.005, random.integers(256), data).astype("u1").tofile(path)
        try:
            check_complete(path)
        except PhysrcError:
            refused += 1
    assert 0 < refused < 300


def test_what_cannot_be_checked_for_a_cut_is_refused_with_a_remedy(tmp_path):
    stored = xr.Dataset({"x": ("n", np.arange(5, dtype="i2")), "y": ("m", [1.0, 2.0])})
    stored.to_netcdf(tmp_path / "lone.nc", format="NETCDF3_CLASSIC", unlimited_dims="n")
    for path in (tmp_path / "lone.nc", write(tmp_path / "cdf5.nc", "NETCDF3_64BIT_DATA")):
        with pytest.raises(PhysrcError, match="nccopy -k nc4"):
            read_channels(path)


def test_groups_labels_and_bright_pixels(tmp_path):
    pixels = np.uint8([[0, 255], [255, 7], [1, 2]])
    run = xr.Dataset(
        {"x": (("step", "node"), pixels), "remark": ("step", list("abc"))}, {"node": ["left", "right"]}
    )
    run.to_netcdf(tmp_path / "a.nc", group="run")
    channels = read_channels(tmp_path / "a.nc")
    assert list(channels) == ["run/x"]
    assert_array_equal(channels["run/x"], pixels)
    assert_array_equal(channels["run/node"], ["left", "right"])
