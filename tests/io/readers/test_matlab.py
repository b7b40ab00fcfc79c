import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import savemat

from physrc import PhysrcError, read_channels

X, U = np.arange(60.0).reshape(5, 4, 3), np.arange(5.0)
EXPECTED = {
    "x": X,
    "row": U,
    "z.real": U,
    "z.imag": 2 * U,
    "rig.scope.column": U,
    "cells{1}": U,
    "cells{2}": X,
    "run(1).v": U,
    "run(2).v": -U,
}


def write_v5(path, compressed=True):
    cells, run = np.empty(2, object), np.array([(U,), (-U,)], [("v", object)])
    cells[:] = U, X
    rig = {"scope": {"column": U[:, None].astype("i2")}, "name": "bench", "rate": 5}
    savemat(
        path,
        {"x": X, "row": U, "z": U + 2j * U, "rig": rig, "cells": cells, "run": run},
        do_compression=compressed,
    )


def write_v73(path):
    with h5py.File(path, "w", userblock_size=512) as file:

        def put(name, values, kind="double"):
            file[name] = np.atleast_2d(values).T
            file[name].attrs["MATLAB_class"] = np.bytes_(kind)
            return file[name].ref

        put("x", X)
        put("row", U)
        put("z", np.rec.fromarrays([U, 2 * U], names="real,imag"))
        put("rig/scope/column", U[:, None].astype("i2"), "int16")
        put("rig/name", np.uint16(list(b"bench")), "char")
        put("rig/rate", 5.0)
        put("stamp", np.uint32([3707764736, 2, 1, 1, 1, 1]), "datetime")
        put("nothing", np.uint64([0, 0]))
        file["nothing"].attrs["MATLAB_empty"] = 1
        put("cells", np.array([put("#refs#/a", U), put("#refs#/b", X)], h5py.ref_dtype), "cell")
        file["run/v"] = np.array([[put("#refs#/c", U)], [put("#refs#/d", -U)]], h5py.ref_dtype)
        for struct in ("rig", "rig/scope", "run"):
            file[struct].attrs["MATLAB_class"] = np.bytes_("struct")
    with open(path, "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


@pytest.mark.parametrize("write", [write_v5, write_v73])
def test_both_versions_give_the_names_and_shapes_that_matlab_shows(tmp_path, write):
    write(tmp_path / "a.mat")
    channels = read_channels(tmp_path / "a.mat")
    assert set(channels) == set(EXPECTED)
    for name, values in EXPECTED.items():
        assert_array_equal(channels[name][1:4], values[1:4], strict=True)
        assert_array_equal(channels[name], values, strict=True)


@pytest.mark.parametrize("compressed", [False, True])
def test_mutated_files_do_not_crash_the_interpreter(tmp_path, compressed):
    path = tmp_path / "a.mat"
    write_v5(path, compressed)
    data, random, refused = np.fromfile(path, "u1"), np.random.default_rng(0), 0
    for _ in range(300):
        np.where(random.random(len(data)) < 0.001, random.integers(256), data).astype("u1").tofile(path)
        try:
            read_channels(path).load()
        except PhysrcError:
            refused += 1
    assert 0 < refused < 300


def test_version_4(tmp_path):
    savemat(tmp_path / "a.mat", {"x": X[0]}, format="4")
    assert_array_equal(read_channels(tmp_path / "a.mat").x, X[0])


@pytest.mark.parametrize("units", ["As", "sA"], ids=["scope", "swapped by its Python package"])
def test_tektronix_time_base_and_units(tmp_path, units):
    time = 1e-3 * U - 0.5
    settings = {"waveformSource": "ch2", "sampleInterval": 1e-3, "recordLength": 5}
    settings["verticalUnits"], settings["horizontalUnits"] = units
    savemat(tmp_path / "a.mat", {**settings, "time": time, "data": U}, oned_as="column")
    (channel,) = read_channels(tmp_path / "a.mat").values()
    assert (channel.name, channel.units) == ("ch2", "A")
    assert_allclose([channel.time, channel], [time, U])


def test_real_v73(shared_data):
    (channel,) = read_channels(shared_data / "formats/matlab_v73.mat").values()
    assert_allclose(channel, np.linspace(0, 2 * np.pi, 9))


def test_saved_object_is_refused(shared_data):
    with pytest.raises(PhysrcError, match=r"matlab_object\.mat: .*no readable array.*MATLAB object"):
        read_channels(shared_data / "formats/matlab_object.mat")
