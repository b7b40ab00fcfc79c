import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from physrc import PhysrcError, read_channels

VALUES = np.arange(120).reshape(10, 4, 3)


class Trap:
    """Leaves a file behind if it is ever unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


@pytest.mark.parametrize("dtype", ["<f8", ">f8", "f4", "f2", ">i2", "u1", "?"])
@pytest.mark.parametrize("order", "CF")
def test_npy_of_every_type(tmp_path, dtype, order):
    stored = VALUES.astype(dtype, order=order)
    np.save(tmp_path / "x.npy", stored)
    x = read_channels(tmp_path / "x.npy").x
    assert x.dtype == (np.float32 if dtype in ("f4", "f2") else np.float64)
    assert_array_equal(x, stored)


@pytest.mark.parametrize(
    "key",
    [np.s_[3], np.s_[-1, 2, 0], np.s_[2:9:3, :, 1], np.s_[::-2], np.s_[[7, 1, 1]], np.s_[5:5], np.s_[8:99]],
)
def test_parts_are_read_as_numpy_would_index_them(tmp_path, key):
    np.save(tmp_path / "x.npy", VALUES)
    assert_array_equal(read_channels(tmp_path / "x.npy").x[key], VALUES[key].astype(float), strict=True)


def test_values_are_read_late_and_from_the_right_place(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", [1, 9.9e37, -9.91e37, 4])
    channels = read_channels("x.npy")
    monkeypatch.chdir(tmp_path.parent)
    assert_array_equal(pickle.loads(pickle.dumps(channels)).x, [1, np.nan, np.nan, 4])
    (tmp_path / "x.npy").write_bytes(b"gone")
    with pytest.raises(PhysrcError, match=r"x\.npy"):
        channels.load()


def test_records_and_complex_numbers_are_split(tmp_path):
    np.save(
        tmp_path / "x.npy",
        np.array([(1, 2 + 3j, "a"), (4, 5 + 6j, "b")], [("u", "i4"), ("z", "c16"), ("s", "U1")]),
    )
    found = {name: list(values.values) for name, values in read_channels(tmp_path / "x.npy").items()}
    assert found == {"u": [1, 4], "z.real": [2, 5], "z.imag": [3, 6]}


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz_gives_its_arrays_and_never_opens_settings(tmp_path, save, caplog):
    save(
        tmp_path / "a.npz",
        x=VALUES,
        u=np.arange(10),
        rate=5,
        names=["a", "b"],
        meta={1: Trap(tmp_path / "ran")},
    )
    channels = read_channels(tmp_path / "a.npz")
    assert list(channels) == ["x", "u"]
    assert_array_equal(channels.x, VALUES)
    assert "meta is a pickled" in caplog.text
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["array.npy", "array.npz", "bare.npy"])
def test_pickles_are_refused(tmp_path, name):
    objects = np.array([Trap(tmp_path / "ran")])
    np.save(tmp_path / "array.npy", objects)
    np.savez(tmp_path / "array.npz", u=np.arange(5), x=objects)
    (tmp_path / "bare.npy").write_bytes(pickle.dumps(objects))
    with pytest.raises(PhysrcError, match=f"{name}: .*pickled"):
        read_channels(tmp_path / name)
    assert not (tmp_path / "ran").exists()


def test_a_header_that_claims_terabytes_is_refused(tmp_path):
    with open(tmp_path / "x.npy", "wb") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "<f8", "fortran_order": False, "shape": (10**12,)}
        )
        file.write(bytes(80))
    with pytest.raises(PhysrcError, match="claims 8,000,000,000,000 bytes for x, but the file holds 80"):
        read_channels(tmp_path / "x.npy")
