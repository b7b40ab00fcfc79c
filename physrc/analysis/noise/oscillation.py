"""Telling a device's own oscillation from pick-up: the input shifts only the oscillation's phase."""

import numpy as np
from scipy.special import betaincc

from physrc.analysis.noise import thresholds as tuned
from physrc.analysis.noise.lines import Line
from physrc.analysis.noise.structure import Structure
from physrc.numerics.least_squares import gram_matrix

# The phase is read once in each window of this many steps.
WINDOW_STEPS = 16


def is_oscillation(structure: Structure, drive: np.ndarray) -> bool:
    """Whether the lines are the device's own. `drive` is (row, series): the input's first polynomials."""
    sizes = np.array([np.sum(root**2) for root in structure.line_roots])
    driven = [_input_shifts_phase(structure, line, drive) for line in structure.lines]
    # The weaker lines of an oscillator are sums and differences of its frequencies, and show it less well.
    return bool(sizes @ driven > tuned.DRIVEN_LINE_SHARE * sizes.sum())


def _input_shifts_phase(structure: Structure, line: Line, drive: np.ndarray) -> bool:
    """A kick moves an oscillator's phase for good, by an amount that depends on its phase at the time."""
    windows = len(drive) // WINDOW_STEPS

    def in_windows(values: np.ndarray) -> np.ndarray:
        return values[: windows * WINDOW_STEPS].reshape(windows, WINDOW_STEPS, -1)

    carrier = np.exp(-2j * np.pi * line.frequency * np.arange(len(drive)))[:, None]
    # The readout that holds this line most purely, and so shuts out the other oscillators.
    bands, reach = structure.bands, line.width + 1 / len(drive)
    near = bands.components[np.abs(bands.frequencies - line.frequency) <= reach, : len(line.readouts)]
    waveform = bands.to_series(bands.along(np.linalg.eigh(gram_matrix(near))[1][:, -1:]))
    phase = np.exp(1j * np.angle(np.hanning(WINDOW_STEPS + 2)[1:-1] @ in_windows(waveform * carrier)))
    turned = in_windows(drive * carrier) * phase[:, None].conj()
    kicks = np.concatenate([turned.real, turned.imag, in_windows(drive)], axis=2)
    # From the middle of one window to that of the next.
    rising = (np.arange(WINDOW_STEPS) + 0.5) / WINDOW_STEPS
    kicks = rising @ kicks[:-1] + rising[::-1] @ kicks[1:]
    whole = in_windows(structure.valid).mean(axis=1)[:, 0] > 0.5
    used = whole[1:] & whole[:-1]
    shifts, kicks = np.angle(phase[1:, 0] / phase[:-1, 0])[used], kicks[used]
    if (dof := len(shifts) - kicks.shape[1] - 1) < 1:
        return False
    shifts, kicks = shifts - shifts.mean(), kicks - kicks.mean(axis=0)
    share = float(shifts @ kicks @ np.linalg.lstsq(kicks, shifts)[0] / (shifts @ shifts + 1e-300))
    p_value = betaincc(kicks.shape[1] / 2, dof / 2, np.clip(share, 0, 1))
    return bool(p_value < tuned.FALSE_OSCILLATION and share > tuned.MIN_DRIVEN_PHASE)
