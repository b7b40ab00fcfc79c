"""Timing a capture, on signals with the soft edges that the bench's ESN lacks."""

from dataclasses import replace

import numpy as np
import pytest
from physrc_drivers.interfaces import Glitch, InstrumentError, Trace
from scipy.signal import lfilter

from physrc.acquisition.scope_levels import fold_levels

FINE = 200


def captured(seed, *, levels=3000, samples=12.3, noise=0.002, with_drive=True, sent=None):
    """A first-order device, half a level slow, on a scope whose clock is 80 ppm off."""
    random = np.random.default_rng(seed)
    sent = np.pad(random.uniform(-1, 1, levels) if sent is None else sent, 1)
    held = np.repeat(np.pad(sent, 200), FINE)
    drive, response = (lfilter([1 / slow], [1, 1 / slow - 1], held) for slow in (0.02 * FINE, 0.5 * FINE))
    start = -100 - random.random()
    times = (start + np.arange((levels + 200) * samples) / samples) * (1 + 80e-6)
    drive, response = (
        signal[((times + 200) * FINE).astype(int)] + random.normal(0, noise, len(times))
        for signal in (drive, response)
    )
    values = response[:, None]
    trace = Trace(
        values, np.zeros(values.shape, bool), start, 1 / samples, drive=drive if with_drive else None
    )
    return trace, sent


@pytest.mark.parametrize("with_drive", [True, False])
@pytest.mark.parametrize("seed", range(3))
def test_a_linear_device_stays_linear_and_causal(seed, with_drive):
    trace, sent = captured(seed, with_drive=with_drive)
    readings = fold_levels(trace, sent, 1.0).values[:, 0]
    inputs = np.column_stack([np.roll(sent, delay) for delay in range(-1, 8)])
    weights, (squares,), *_ = np.linalg.lstsq(inputs[10:-1], readings[10:-1])
    assert abs(weights[0]) < 5e-4
    # The mean of 1 − exp(−2t) from t = 0.24 to 0.9.
    assert weights[1] == pytest.approx(0.657, abs=0.03)
    assert np.sqrt(squares / len(sent)) < 0.004


@pytest.mark.parametrize("low", [0, 0.9])
@pytest.mark.parametrize("seed", range(3))
def test_a_masked_input_of_one_sign_is_not_taken_a_whole_step_late(seed, low):
    random = np.random.default_rng(seed)
    # It rises, so that later steps resemble the first ones more strongly than those do themselves.
    steps = np.sort(random.uniform(low, 1, 300))
    trace, sent = captured(seed, levels=6000, sent=np.outer(steps, random.uniform(-1, 1, 20)).ravel())
    shown = replace(trace, values=trace.drive[:, None])
    assert np.abs(fold_levels(shown, sent, 1.0).values[:, 0] - sent).max() < 0.01


def test_a_drive_channel_that_shows_something_else_is_a_glitch():
    (trace, _), (_, other) = captured(0), captured(1)
    with pytest.raises(Glitch, match="does not show what was played"):
        fold_levels(trace, other, 1.0)


@pytest.mark.parametrize(
    ("options", "words"), [({"noise": 3, "with_drive": False}, "shares_clock"), ({"samples": 2}, "2 samples")]
)
def test_a_capture_that_cannot_be_timed_is_refused(options, words):
    with pytest.raises(InstrumentError, match=words):
        fold_levels(*captured(0, **options), 1.0)
