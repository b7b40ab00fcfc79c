"""The parsers are called directly, so that no general handler can hide an exception."""

import tracemalloc

import numpy as np
import pytest
import scope_files as files

from physrc import PhysrcError
from physrc.io.formats import import_reader, readers_for

CODES = np.arange(120, dtype="i2").reshape(3, 40)
SAMPLES = {
    "single.wfm": files.wfm(CODES[0], version=1, order=">")[:-8],
    "frames.wfm": files.wfm(CODES)[:-8],
    "binary.isf": files.isf(CODES[0]),
    "segments.trc": files.trc(CODES),
    "segments.bin": files.keysight_bin([("1", n, {1: row.astype("f4")}) for n, row in enumerate(CODES, 1)]),
}
REAL = ["tektronix.wfm", "tektronix.isf", "lecroy.trc", "lecroy_segments.trc", "keysight.bin"]
EXTREMES = [
    b"\xff\xff\xff\xff",
    b"\xff\xff\xff\x7f",
    b"\x00\x00\x00\x80",
    bytes(4),
    b"\x01\0\0\0",
    b"e999",
    b"nan;",
]


def parse(path, data):
    path.write_bytes(data)
    return import_reader(readers_for(path)[0])(path)


def survive_mutations(path, data, rounds):
    random = np.random.default_rng(len(data))
    refused = 0
    tracemalloc.start()
    try:
        for _ in range(rounds):
            damaged = bytearray(data)
            for place in random.integers(0, min(len(data), 1000), random.integers(1, 6)):
                patch = random.bytes(1) if random.random() < 0.5 else EXTREMES[random.integers(len(EXTREMES))]
                damaged[place : place + len(patch)] = patch
            try:
                channels = parse(path, damaged)
            except PhysrcError:
                refused += 1
            else:
                assert 0 < sum(channel.size for channel in channels.values()) <= len(data)
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()
    assert 0 < refused < rounds


@pytest.mark.parametrize("name", SAMPLES)
def test_every_truncation_is_refused(tmp_path, name):
    for length in range(len(SAMPLES[name])):
        with pytest.raises(PhysrcError):
            parse(tmp_path / name, SAMPLES[name][:length])


@pytest.mark.parametrize("name", SAMPLES)
def test_mutated_files_are_read_or_refused(tmp_path, name):
    survive_mutations(tmp_path / name, SAMPLES[name], 200)


@pytest.mark.parametrize("name", REAL)
def test_mutated_real_files_are_read_or_refused(tmp_path, shared_data, name):
    data = (shared_data / "formats" / name).read_bytes()
    survive_mutations(tmp_path / name, data, 100)
    with pytest.raises(PhysrcError, match="truncated"):
        parse(tmp_path / name, data[: len(data) * 9 // 10])
