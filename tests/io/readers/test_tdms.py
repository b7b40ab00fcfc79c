import struct

import numpy as np
import pytest
from nptdms import ChannelObject, TdmsWriter
from numpy.testing import assert_allclose, assert_array_equal

from physrc import PhysrcError, read_channels

CODES = np.arange(37, dtype="i2")


@pytest.fixture
def path(tmp_path):
    fast = {"wf_increment": 1e-3, "wf_start_offset": 2.0, "unit_string": "Volts"}
    with TdmsWriter(tmp_path / "a.tdms") as writer:
        for _ in range(2):
            writer.write_segment(
                [
                    ChannelObject("slow", "remarks", ["a", "b"]),
                    ChannelObject("slow", "ai0", CODES[:5], {"wf_increment": 0.5}),
                    ChannelObject("fast", "ai0", CODES, fast),
                    ChannelObject("fast", "ai1", -CODES, fast),
                ]
            )
    return tmp_path / "a.tdms"


def test_groups_keep_their_own_clocks(path):
    channels = read_channels(path)
    assert list(channels) == ["fast/ai0", "ai1", "slow/ai0"]
    assert channels.ai1.units == "V"
    assert_array_equal(channels.ai1, -np.tile(CODES, 2))
    assert_allclose(channels["slow/ai0"].time_2, 0.5 * np.arange(10))
    assert_allclose(channels.ai1.time, 2 + 1e-3 * np.arange(74))


def test_a_file_that_was_never_closed_is_refused(path):
    data = bytearray(path.read_bytes())
    data[12:20] = b"\xff" * 8
    path.write_bytes(data)
    with pytest.raises(PhysrcError, match="without closing"):
        read_channels(path)


def test_a_count_beyond_the_data_is_refused(path):
    path.write_bytes(path.read_bytes().replace(struct.pack("<Q", 37), struct.pack("<Q", 10**12)))
    with pytest.raises(PhysrcError, match="claims 1,000,000,000,000 values"):
        read_channels(path)
