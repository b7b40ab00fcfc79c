"""The netCDF files that physrc wrote itself: recordings, results, comparisons and so on."""

from pathlib import Path

import xarray as xr

from physrc.core.recordings import check_recording
from physrc.core.stamps import kind_of
from physrc.core.writing import PathLike
from physrc.io.channels import blaming, check_readable
from physrc.io.flattening import EAGER_VALUES

SIGNATURES = (b"CDF", b"\x89HD")
# Files with these suffixes begin as netCDF-4 does.
OTHER_HDF5 = (".h5", ".hdf5", ".hdf", ".mat")


def open_stored(path: PathLike) -> xr.Dataset | None:
    """A stored result of any kind, wholly in memory. None for a recording or any other file."""
    dataset = _open(Path(path))
    if dataset is None:
        return None
    with blaming(Path(path)), dataset:
        return dataset.load() if kind_of(dataset) not in (None, "recording") else None


def open_own(path: Path) -> xr.Dataset | None:
    """Whatever physrc stored, and any netCDF file that is laid out as a recording. Else None."""
    from physrc.io.streams import is_stream, read_stream

    if is_stream(path):
        return read_stream(path)
    if (dataset := _open(path)) is None:
        return None
    # Once closed, a file is opened again by xarray when its values are asked for.
    with blaming(path), dataset:
        if kind_of(dataset) not in (None, "recording"):
            return dataset.load()
        if "input" not in dataset or not {"time", "node"} <= set(getattr(dataset.get("states"), "dims", ())):
            return None
        dataset = dataset.assign(input=dataset.input.load())
        if dataset.states.size <= EAGER_VALUES:
            dataset.load()
        result = check_recording(dataset.drop_encoding())
        return result.assign_coords(node=result.node.values.astype(str))


def _open(path: Path) -> xr.Dataset | None:
    check_readable(path)
    if path.is_dir() or path.suffix.lower() in OTHER_HDF5:
        return None
    with blaming(path), path.open("rb") as file:
        if file.read(3) not in SIGNATURES:
            return None
    from physrc.io.arrays.netcdf_classic import check_complete
    from physrc.io.streams import OPENING, is_stream

    if is_stream(path):
        return None
    with blaming(path), OPENING:
        check_complete(path)
        return xr.open_dataset(path.resolve(), engine="netcdf4", decode_times=False, cache=False)
