"""Whether capacities that are recorded through the drivers agree with those of the bare ESN."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from acquisition import NETWORK, NOISE, RATE, SCOPES, recorded, rig_of
from timing import Row, show

import physrc

DELAYS = {1: 12, 2: 5, 3: 4}


def worst_error(path: Path) -> float:
    """The largest difference at any degree, in the recording's standard errors, from 100,000 bare steps."""
    random = np.random.default_rng(0)
    drive = random.uniform(-1, 1, 100_000)
    states = physrc.ESN(**NETWORK).run(drive)
    direct = {**rig_of("esn", None), "source": {"driver": "esn", **NETWORK, "noise": NOISE}, "bench": None}
    cases = [
        *((rig_of("keysight_33500b", scope), [1, 2]) for scope in SCOPES),
        *((rig_of(meter, None), [0]) for meter in ("keithley_2400", "keithley_2450")),
        (rig_of("keithley_2450", "keysight_daq970a"), [0, 1, 2]),
        (direct, list(range(10))),
    ]
    errors = []
    for rig, nodes in cases:
        recording, captures = recorded(rig, path, 2_000)
        noise = NOISE
        if captures:
            # A scope adds its steps of about 2 V / 200, and averages the settled 70% of each level.
            noise = np.hypot(NOISE, 0.01 / 12**0.5) / (0.7 / RATE / captures[0][1]) ** 0.5
        bare = physrc.recording(states[:, nodes] + random.normal(0, noise, (len(drive), len(nodes))), drive)
        found, expected = (physrc.analyze(each, delays=DELAYS) for each in (recording, bare))
        errors.append(float((abs(found.capacity - expected.capacity) / found.capacity_stderr).max()))
    return max(errors)


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        worst = worst_error(Path(folder, "run.nc"))
    yield (
        "21 capacities through the drivers, against the bare ESN",
        f"at most {worst:.1f} standard errors off",
    )


if __name__ == "__main__":
    show(measure())
