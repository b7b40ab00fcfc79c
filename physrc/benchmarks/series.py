"""Each benchmark's input and target, in its own units. A longer series begins with a shorter one."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from physrc.benchmarks.input_channel import InputChannel
from physrc.benchmarks.narma import USUAL_TOP, narma_as_published
from physrc.core.errors import PhysrcError, check_number, require
from physrc.core.seeds import random_stream

# Chaotic series are integrated in Python, at some 20,000 steps a second.
MAX_CHAOTIC_STEPS = 1_000_000
# Steps that are dropped while a chaotic system falls onto its attractor.
TRANSIENT = 500
LORENZ_INTERVAL = 0.02
MACKEY_GLASS_SUBSTEPS = 10

SYMBOLS = np.array([-3.0, -1.0, 1.0, 3.0])
# The weights of the symbols d(n + 2) down to d(n − 7).
CHANNEL_TAPS = np.array([0.08, -0.12, 1.0, 0.18, -0.1, 0.091, -0.05, 0.04, 0.03, 0.01])
# The channel's noise is cut off this many standard deviations beyond the signal, so the input has a range.
NOISE_REACH = 4


class Series(NamedTuple):
    """`span` holds every input, however many steps are drawn."""

    input: np.ndarray
    target: np.ndarray
    span: tuple[float, float]


def mackey_glass(steps: int, horizon: int, seed: int) -> Series:
    check_number("steps", steps, 1, MAX_CHAOTIC_STEPS, whole=True)
    values = require("reservoirpy.datasets", "The Mackey-Glass series").mackey_glass(
        (TRANSIENT + steps + horizon) * MACKEY_GLASS_SUBSTEPS,
        # reservoirpy integrates correctly only with a step of 1, so time is stretched instead.
        tau=17 * MACKEY_GLASS_SUBSTEPS,
        a=0.2 / MACKEY_GLASS_SUBSTEPS,
        b=0.1 / MACKEY_GLASS_SUBSTEPS,
        x0=random_stream(seed, "input").uniform(0.5, 1.3),
        seed=random_stream(seed, "stimulus", 0),
    )
    return _forecast(values[::MACKEY_GLASS_SUBSTEPS, 0][TRANSIENT:], horizon, (0.4, 1.33))


def lorenz(steps: int, horizon: int, seed: int) -> Series:
    check_number("steps", steps, 1, MAX_CHAOTIC_STEPS, whole=True)
    count = TRANSIENT + steps + horizon
    values = require("reservoirpy.datasets", "The Lorenz series").lorenz(
        count,
        # reservoirpy spreads its samples over count × h, both ends included.
        h=LORENZ_INTERVAL * (count - 1) / count,
        x0=1 + random_stream(seed, "input").random(3),
        method="DOP853",
        rtol=1e-7,
        atol=1e-7,
    )
    return _forecast(values[TRANSIENT:, 0], horizon, (-20.0, 20.0))


def santa_fe(steps: int, horizon: int, seed: int) -> Series:
    values = require("reservoirpy.datasets", "The Santa Fe series").santafe_laser().ravel().astype(float)
    if steps + horizon > len(values):
        raise PhysrcError(
            f"The Santa Fe laser series has {len(values):,} values. Ask for at most "
            f"{len(values) - horizon:,} steps."
        )
    return _forecast(values[: steps + horizon], horizon, (0.0, 255.0))


def _forecast(values: np.ndarray, horizon: int, span: tuple[float, float]) -> Series:
    return Series(values[:-horizon], values[horizon:], span)


def narma(steps: int, order: int, seed: int) -> Series:
    values = USUAL_TOP * random_stream(seed, "stimulus", 0).random(steps)
    return Series(values, narma_as_published(InputChannel(values, np.arange(steps)), order), (0.0, USUAL_TOP))


def channel_equalization(steps: int, snr_db: float, seed: int) -> Series:
    sent = SYMBOLS[(4 * random_stream(seed, "stimulus", 0).random(steps + len(CHANNEL_TAPS) - 1)).astype(int)]
    # Every word of ten symbols gives the signal's power and range exactly, whatever is drawn.
    every = _distort(reduce(np.add.outer, np.outer(CHANNEL_TAPS, SYMBOLS)))
    noise = every.std() * 10 ** (-snr_db / 20)
    received = _distort(np.convolve(sent, CHANNEL_TAPS, "valid"))
    received += random_stream(seed, "readout").normal(0, noise, steps)
    span = (float(every.min() - NOISE_REACH * noise), float(every.max() + NOISE_REACH * noise))
    # Step n has d(n + 2) as sent[n + 9], so d(n − 2) is sent[n + 5].
    return Series(received, sent[5 : 5 + steps], span)


def _distort(mixed: np.ndarray) -> np.ndarray:
    return mixed * (1 + mixed * (0.036 - 0.011 * mixed))


def xor(steps: int, delay: int, seed: int) -> Series:
    bits = _draw_bits(steps, seed)
    return Series(bits.values, delayed_xor(bits, delay), (0.0, 1.0))


def header(steps: int, pattern: str, seed: int) -> Series:
    bits = _draw_bits(steps, seed)
    return Series(bits.values, find_header(bits, pattern), (0.0, 1.0))


def _draw_bits(steps: int, seed: int) -> InputChannel:
    return InputChannel(np.floor(2 * random_stream(seed, "stimulus", 0).random(steps)), np.arange(steps))


def delayed_xor(drive: InputChannel, delay: int) -> np.ndarray:
    """1 where the newest bit differs from the one `delay` steps before it."""
    return np.abs(drive.bits - drive.shifted(drive.bits, delay))


def find_header(drive: InputChannel, pattern: str) -> np.ndarray:
    """1 at each step that completes the pattern, which is written oldest bit first."""
    matches = (1 - np.abs(drive.shifted(drive.bits, k) - int(bit)) for k, bit in enumerate(pattern[::-1]))
    return reduce(np.multiply, matches)
