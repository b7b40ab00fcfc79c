"""Each binary reader on a small file, and on one of ten times the usual size."""

import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import polars as pl
import tifffile
import xarray as xr
from nptdms import ChannelObject, TdmsWriter
from PIL import Image
from scipy.io import savemat
from timing import Row, command, in_seconds, show, timed

from physrc import read_channels

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import scope_files

SMALL, LARGE = 10_000, 10_000_000
FEW_FRAMES, MANY_FRAMES, SIDE = 100, 10_000, 128


def write_hdf5(path: Path, codes: np.ndarray) -> None:
    with h5py.File(path, "w") as file:
        file["x"] = table(codes)


def write_v73(path: Path, codes: np.ndarray) -> None:
    with h5py.File(path, "w", userblock_size=512) as file:
        file["x"] = table(codes).T
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def write_tdms(path: Path, codes: np.ndarray) -> None:
    with TdmsWriter(path) as writer:
        for part in np.split(codes, 100):
            writer.write_segment([ChannelObject("run", "x", part, {"wf_increment": 1e-6})])


def write_images(path: Path, frames: np.ndarray) -> None:
    path.mkdir()
    for number, frame in enumerate(frames):
        Image.fromarray(frame).save(path / f"{number}.png", compress_level=0)


def table(codes: np.ndarray) -> np.ndarray:
    return codes.reshape(-1, 50).astype(np.float64)


WRITERS: dict[str, tuple[str, Callable[[Path, np.ndarray], Any]]] = {
    "Tektronix .wfm": (".wfm", lambda path, codes: path.write_bytes(scope_files.wfm(codes))),
    "Tektronix .isf": (".isf", lambda path, codes: path.write_bytes(scope_files.isf(codes))),
    "LeCroy .trc": (".trc", lambda path, codes: path.write_bytes(scope_files.trc(codes))),
    "Keysight .bin": (
        ".bin",
        lambda path, codes: path.write_bytes(scope_files.keysight_bin([("1", 0, {1: codes.astype("f4")})])),
    ),
    "Infiniium .h5": (".h5", lambda path, codes: scope_files.write_keysight_h5(path, {"Channel 1": codes})),
    "TDMS": (".tdms", write_tdms),
    "Parquet": (".parquet", lambda path, codes: pl.DataFrame(table(codes)).write_parquet(path)),
    ".npy": (".npy", lambda path, codes: np.save(path, table(codes))),
    ".npz": (".npz", lambda path, codes: np.savez(path, x=table(codes))),
    "MATLAB v5": (".mat", lambda path, codes: savemat(path, {"x": table(codes)})),
    "MATLAB v7.3": (".mat", write_v73),
    "HDF5": (".h5", write_hdf5),
    "netCDF": (".nc", lambda path, codes: xr.Dataset({"x": (("n", "m"), table(codes))}).to_netcdf(path)),
}


def cost(
    write: Callable[[Path, np.ndarray], Any], suffix: str, sizes: list[np.ndarray], **options: Any
) -> str:
    """The time to read every value of a new file of each size, once the reader is imported."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"run{len(values)}{suffix}") for values in sizes]
        for path, values in zip(paths, sizes, strict=True):
            write(path, values)
        read_channels(paths[0], **options)
        times = [timed(lambda path: read_channels(path, **options).load(), path)[0] for path in paths]
    return ", ".join(f"{1000 * seconds:,.0f} ms" for seconds in times)


def inspection(codes: np.ndarray) -> str:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "run.trc")
        path.write_bytes(scope_files.trc(codes))
        return in_seconds(command("inspect", path).seconds)


def measure() -> Iterator[Row]:
    random = np.random.default_rng(0)
    codes = [random.integers(-2000, 2000, size, np.int16) for size in (SMALL, LARGE)]
    sizes = f"{SMALL:,} and {LARGE:,} values"
    for name, (suffix, write) in WRITERS.items():
        yield f"Read {name}, {sizes}", cost(write, suffix, codes)
    yield f"`physrc inspect` a .trc, {sizes}", ", ".join(map(inspection, codes))

    frames = [random.integers(0, 4000, (count, SIDE, SIDE), np.uint16) for count in (FEW_FRAMES, MANY_FRAMES)]
    sizes = f"{FEW_FRAMES} and {MANY_FRAMES:,} frames of {SIDE} × {SIDE}, binned by 8"
    yield f"Read a TIFF stack, {sizes}", cost(tifffile.imwrite, ".tif", frames, binning=8)
    yield f"Read a PNG folder, {sizes}", cost(write_images, "", frames, binning=8)


if __name__ == "__main__":
    show(measure())
