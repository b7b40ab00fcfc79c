"""Lists of text in NumPy, MATLAB and HDF5 files. They are no channels, but may be labels."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from physrc.core.patterns import match
from physrc.io.readers import numpy_files
from physrc.io.reading import blaming

Arrays = Iterator[tuple[str, np.ndarray]]


def read_text_arrays(path: Path, pattern: str) -> dict[str, np.ndarray]:
    """Those whose names fit the pattern. A file of another format has none."""
    suffix = path.suffix.lower()
    if path.is_dir():
        return {}
    with blaming(path):
        if suffix in (".npy", ".npz"):
            found = dict(numpy_files.read_texts(path))
        elif suffix in (".mat", ".h5", ".hdf5", ".hdf", ".nc"):
            import h5py

            found = dict(
                _in_hdf5(path) if h5py.is_hdf5(path) else _in_matlab(path) if suffix == ".mat" else ()
            )
        else:
            return {}
    # The one array of a .npy file has no name of its own.
    names = list(found) if suffix == ".npy" else match(pattern, list(found))
    return {name: found[name] for name in names if found[name].size > 1}


def _in_matlab(path: Path) -> Arrays:
    from scipy.io import matlab

    from physrc.io.readers import matlab_v5

    if matlab.matfile_version(path, appendmat=False)[0]:
        for name, value in matlab_v5.variables(path):
            yield from _in_variable(name, value)


def _in_variable(name: str, value: Any) -> Arrays:
    """A matrix of characters, a cell array of words, or those in a struct."""
    if type(value) is not np.ndarray:
        return
    if value.dtype.kind == "U":
        yield name, value.ravel()
    elif value.dtype.names and value.size == 1:
        for field in value.dtype.names:
            yield from _in_variable(f"{name}.{field}", value.flat[0][field])
    elif value.dtype == object:
        cells = list(map(np.ravel, value.ravel(order="F")))
        if all(cell.size == 0 or (cell.size == 1 and cell.dtype.kind == "U") for cell in cells):
            yield name, np.array(["".join(cell) for cell in cells])


def _in_hdf5(path: Path) -> Arrays:
    import h5py

    from physrc.io.readers import hdf5

    def kind_of(item: Any) -> str:
        return hdf5.text(item.attrs.get("MATLAB_class", ""))

    def spell(item: Any) -> list[str]:
        """MATLAB keeps a row of UTF-16 characters in each column."""
        rows = [] if "MATLAB_empty" in item.attrs else item[()].T
        return [row.astype("<u2").tobytes().decode("utf-16-le", "replace") for row in rows]

    with hdf5.open_file(path) as file:
        for name, dataset in hdf5.datasets(file):
            if dataset is None or not dataset.shape or name.startswith("#"):
                continue
            if h5py.check_string_dtype(dataset.dtype):
                yield name, dataset.asstr("utf-8", "replace")[()].squeeze()
            elif kind_of(dataset) == "char":
                yield name.replace("/", "."), np.array(spell(dataset))
            elif kind_of(dataset) == "cell" and h5py.check_ref_dtype(dataset.dtype):
                cells = [file[reference] for reference in dataset[()].ravel()]
                if all(kind_of(cell) == "char" or "MATLAB_empty" in cell.attrs for cell in cells):
                    yield name.replace("/", "."), np.array(["".join(spell(cell)) for cell in cells])
