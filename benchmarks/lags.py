"""How often a lag is invented under a predictable drive, and how often a real one is corrected."""

import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.signal import lfilter
from timing import Row, show

import physrc
from physrc.analysis.arrays import diagnose_recording

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from drives import FLAWS, RULES, STEPS, in_step, random_device

DEVICES = 20
LAGS = (-40, -1, 0, 2, 150)
RANDOM = {
    "uniform": lambda generator: generator.uniform(-1, 1, STEPS),
    "binary": lambda generator: generator.choice([-1.0, 1.0], STEPS),
    "heavy-tailed": lambda generator: generator.standard_t(3, STEPS),
    "sparse": lambda generator: 1.0 * (generator.random(STEPS) < 0.03),
    "filtered": lambda generator: lfilter([0.4], [1, -0.9], generator.normal(size=STEPS)),
}


def found_lag(states: np.ndarray, drive: np.ndarray) -> int:
    return diagnose_recording(physrc.recording(states, drive), align=True).lag


def measure() -> Iterator[Row]:
    lags = [
        found_lag(*in_step(name, flaw, seed)) for name in RULES for flaw in FLAWS for seed in range(DEVICES)
    ]
    yield (
        f"Lags invented under {len(RULES)} predictable drives",
        f"{np.count_nonzero(lags)} of {len(lags):,}",
    )
    for name, draw in RANDOM.items():
        outcomes: Counter[str] = Counter()
        for seed in range(DEVICES):
            drive = draw(np.random.default_rng(seed))
            states = random_device(drive, seed)
            for lag in LAGS:
                found = found_lag(np.roll(states, lag, axis=0), drive)
                outcomes["right" if found == lag else "wrong" if found else "left as given"] += 1
        yield f"Lags under a {name} input", ", ".join(f"{n} {what}" for what, n in outcomes.items())


if __name__ == "__main__":
    show(measure())
