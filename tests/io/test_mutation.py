"""Damaged text is read, or refused in physrc's own words. No parser here may stumble."""

import numpy as np
import pytest
from table_files import KEITHLEY_WITH_DATES, LAYOUTS

from physrc import PhysrcError, load
from physrc.analysis.inspection import inspect_files

TEXTS = {name: text for name, (text, _, _) in LAYOUTS.items()} | {"dates.csv": KEITHLEY_WITH_DATES}
SPLICES = [
    b"",
    b",",
    b"\t",
    b" ",
    b'"',
    b"\n",
    b"\r",
    b"#",
    b"\0",
    b"\xff",
    b"-",
    b"9" * 30,
    b"1e999",
    b"nan",
]
ROUNDS = 20


def mutated(data, random):
    for _ in range(random.integers(1, 4)):
        # Headers decide the most, so most of the damage goes there.
        at = int(len(data) * random.uniform() ** 3)
        end = len(data) if random.uniform() < 0.1 else at + random.choice([0, 1, 5, 40])
        data = data[:at] + SPLICES[random.integers(len(SPLICES))] + data[end:]
    return data


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["esn.csv", "electrodes.csv", "scope.csv", *TEXTS])
def test_damaged_text_never_gives_a_traceback(tmp_path, sample_data, name):
    whole = TEXTS[name].encode() if name in TEXTS else (sample_data / name).read_bytes()
    original, path = b"".join(whole.splitlines(keepends=True)[:100]), tmp_path / name
    random = np.random.default_rng(list(name.encode()))
    for _ in range(ROUNDS):
        path.write_bytes(mutated(original, random))
        for use in (load, inspect_files):
            try:
                use(path)
            except PhysrcError as error:
                cause = error
                while cause.__cause__:
                    cause = cause.__cause__
                assert isinstance(cause, PhysrcError), repr(cause)
                assert len(str(error).splitlines()) <= 2  # noqa: PT017
