"""Each threshold of the checks has a case that comes out right with it, and wrong without it."""

from pathlib import Path

import numpy as np
import pytest
from drives import STEPS, in_step, predictable_drive, white
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter

import physrc
from physrc.analysis.arrays import diagnose_recording
from physrc.diagnostics import thresholds
from physrc.diagnostics.input import InputKind, barely_swings

TIME = np.arange(STEPS)
UNIFORM = np.random.default_rng(0).uniform(-1, 1, STEPS)


def line(drive, delays=range(4), noise=0.01):
    states = np.column_stack([np.roll(drive, delay) for delay in delays])
    return states + noise * np.random.default_rng(1).normal(size=states.shape)


def check(states, drive=UNIFORM):
    return diagnose_recording(physrc.recording(states, drive), True)


def under(drive):
    return check(line(drive), drive)


def codes(checked):
    return {finding.code for finding in checked.findings}


def keeps(node):
    return len(check(np.column_stack([line(UNIFORM), node])).whitening.nodes) == 5


def replaced(values, rows, value):
    values = values.copy()
    values[rows] = value
    return values


def anticipating_device():
    """It computes the next value of a chaotic map from the present one."""
    drive = predictable_drive("Chebyshev")
    return check(line(drive, [-1, 0]), drive).lag == 0


def noisily_measured():
    steps, noise = np.random.default_rng(0).normal(size=(2, 16_000))
    drive = lfilter([1], [1, -0.9], steps)
    return codes(check(line(drive), drive + 0.55 * noise)) == {"correlated_input"}


def fading_in():
    weights = np.array([0.02, 0.04, 0.06, 0.08, 0.12, 0.16, 0.2, 0.2])
    return check(lfilter(weights, [1], UNIFORM) + 0.6 * white(3)).lag == 0


def common_noise_reference():
    shared = 1e-3 * white(3)
    states = np.column_stack(
        [line(UNIFORM, [0, 1, 2, 0], 0) + np.outer(shared, [1, 1, 1, -1]), shared + 3e-4 * white(4)]
    )
    return len(check(states).whitening.nodes) == 5


def with_leak(lag):
    states = line(UNIFORM)
    states[:, 3] += 0.03 * np.roll(UNIFORM, -1)
    states[:, 2] = states[:, 0] + 0.03 * np.roll(UNIFORM, -1) + 0.001 * white(5)
    return check(np.roll(states, lag, axis=0)).lag == lag


def one_loud_node_ahead():
    return check(np.column_stack([line(UNIFORM, [0] * 12), np.roll(UNIFORM, -1)])).lag == 0


def decay(size):
    return check(line(UNIFORM) + size * np.exp(-TIME / 60)[:, None]).record.washout


LOOPED = np.tile(UNIFORM[:500], 4)
RAGGED_SQUARE = np.where(TIME % 41.3 < 20, 1, -1) * (1.3 + 0.65 * UNIFORM)
# name, a value that switches it off, whether the case comes out right
CASES = [
    ("FALSE_CORRELATION", 4, lambda: under(UNIFORM).input_kind is InputKind.INDEPENDENT),
    ("LOOP_MISMATCH", (0.02, 0.02), lambda: under(LOOPED + 0.1 * white()).loop),
    (
        "LOOP_MISMATCH",
        (0, 0),
        lambda: under(gaussian_filter1d(LOOPED, 9, mode="wrap") + 0.003 * white()).loop,
    ),
    ("TONAL_SHARE", 1, lambda: under(np.sin(0.37 * TIME)).tonal),
    ("SLOW_SHARE", 1, lambda: barely_swings(TIME[:, None] / STEPS)),
    ("HYSTERESIS", 0, lambda: under(np.sin(TIME / 15.5) + 0.12 * white()).input_kind is InputKind.PERIODIC),
    ("PERIODIC_SHARE", 0, lambda: under(RAGGED_SQUARE).input_kind is InputKind.CORRELATED),
    ("PREDICTABLE_CORRELATION", 1, anticipating_device),
    ("OUTLIER_RATIO", 1, lambda: not codes(under(replaced(UNIFORM, 700, 1.5)))),
    (
        "OUTLIER_GAP",
        0,
        lambda: (
            "input_outlier" not in codes(under(replaced(1 / UNIFORM, 700, 5 * np.abs(1 / UNIFORM).max())))
        ),
    ),
    ("MAX_LONE_OUTLIERS", 0, lambda: "input_outlier" in codes(under(replaced(UNIFORM, 700, -999)))),
    ("FALSE_RESPONSE", 10, lambda: not codes(check(line(white(2))))),
    ("EARLY_ENERGY", 0, one_loud_node_ahead),
    ("ONSET_ENERGY", 1e-9, lambda: with_leak(-3)),
    ("SHARP_EDGE", 0, lambda: check(*in_step("blurred", "exact", 5)).lag == 0),
    ("SHARP_EDGE", 0, fading_in),
    ("FADE_IN_STEPS", 0, fading_in),
    ("EARLY_INNOVATION_SHARE", 0, noisily_measured),
    ("COPY_MISMATCH", 0, lambda: not keeps(np.round(3 * line(UNIFORM)[:, 0], 6))),
    ("QUIET_SHARE", 1, lambda: keeps(0.1 * white(2))),
    ("USEFUL_SHARE", 0, lambda: not keeps(1e-5 * white(2))),
    ("USEFUL_SHARE", 1, common_noise_reference),
    ("MISSING_SHARE", 1, lambda: not keeps(np.where(TIME % 3, np.nan, UNIFORM**2))),
    ("TRANSIENT_POWER", 2, lambda: decay(0.04) == 0),
    ("TRANSIENT_POWER", np.inf, lambda: decay(1) > 200),
]


@pytest.mark.parametrize(("name", "off", "is_right"), CASES, ids=[case[0] for case in CASES])
def test_a_threshold_is_needed(monkeypatch, name, off, is_right):
    assert is_right()
    monkeypatch.setattr(thresholds, name, off)
    assert not is_right()


def test_every_threshold_has_a_case():
    of_replays = Path(__file__).with_name("test_recurring_stretches.py").read_text(encoding="utf-8")
    others = {name for name in vars(thresholds) if name.isupper() and f'"{name}"' not in of_replays}
    assert others == {case[0] for case in CASES}
