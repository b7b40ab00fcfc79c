import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from physrc import PhysrcError, read_channels

VALUES = np.arange(1.0, 301).reshape(100, 3)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.h5"


def test_springmass(shared_data):
    channels = read_channels(shared_data / "springmass/sample_0_experiment.h5")
    positions = channels["time_series/nodes/positions"].values
    assert positions.shape == (899, 16, 3)
    assert np.ptp(positions[..., 2], axis=0).max() == 0
    assert channels["time_series/actuation_signals/0"].size == 899


def test_datasets_come_by_path_with_their_units(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("a/b/x", data=VALUES.astype(">i2"), compression="gzip").attrs["Unit"] = b"volts"
        file["table"] = np.array([(1, 2.5), (3, 4.5)], [("u", "i4"), ("v", "f4")])
        file["rate"], file["names"], file["nothing"] = 5, ["a", "b"], h5py.Empty("f4")
        file["a/loop"], file["alias"] = file["a"], h5py.SoftLink("/a/b/x")
        file["Waveforms/remark"] = "not a scope's"
    channels = read_channels(path)
    assert list(channels) == ["a/b/x", "table.u", "table.v"]
    assert channels["a/b/x"].units == "V"
    assert_array_equal(channels["a/b/x"][10:20, 1], VALUES[10:20, 1])
    assert_array_equal(channels["table.v"], [2.5, 4.5])


def test_nothing_is_read_from_other_files(path, tmp_path, caplog):
    VALUES.tofile(tmp_path / "other.raw")
    with h5py.File(tmp_path / "other.h5", "w") as other:
        other["x"] = VALUES
        layout = h5py.VirtualLayout(VALUES.shape, float)
        layout[:] = h5py.VirtualSource(other["x"])
    with h5py.File(path, "w") as file:
        file["own"] = VALUES
        file["Waveforms"] = h5py.ExternalLink(tmp_path / "other.h5", "/")
        file["through"] = h5py.SoftLink("/Waveforms/x")
        file.create_dataset("stored", VALUES.shape, float, external=str(tmp_path / "other.raw"))
        file.create_virtual_dataset("virtual", layout)
    assert list(read_channels(path)) == ["own"]
    assert caplog.text.count("points to another file") == 3
    with pytest.raises(PhysrcError, match="points to another file"):
        read_channels(path.rename(tmp_path / "run.nc"))


@pytest.mark.parametrize("fill", [0, -999, np.nan])
@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("declared", [150, 10**12])
def test_room_that_a_stopped_run_never_filled_is_dropped(path, declared, transposed, fill):
    order = slice(None, None, -1 if transposed else 1)
    with h5py.File(path, "w") as file:
        x = file.create_dataset("x", (declared, 3)[order], float, chunks=(16, 2)[order], fillvalue=fill)
        x[:100, :100] = VALUES.T if transposed else VALUES
    assert_array_equal(read_channels(path).x, VALUES.T if transposed else VALUES)


def test_a_file_that_is_being_written_is_not_called_corrupt(path):
    fcntl = pytest.importorskip("fcntl")
    with h5py.File(path, "w") as file:
        file["x"] = VALUES
    with open(path, "rb") as writer:
        fcntl.flock(writer, fcntl.LOCK_EX)
        with pytest.raises(PhysrcError, match="still writing"):
            read_channels(path)


def test_fill_values_are_holes(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", (4,), "i2", fillvalue=-999)[:2] = [0, 7]
    assert_array_equal(read_channels(path).x, [0, 7, np.nan, np.nan])


def test_data_that_were_never_written_are_refused(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("empty", (10**12,), float)
        gaps = file.create_dataset("gaps", (100,), float, chunks=(10,))
        gaps[0] = gaps[99] = 1
    with pytest.raises(PhysrcError, match=r"empty was declared.*gaps was declared"):
        read_channels(path)
