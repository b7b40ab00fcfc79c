"""The recorded drive, offset + mask × input: where its steps begin, and which input it carries."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from physrc.core.errors import PhysrcError
from physrc.preprocessing.folding import thresholds as tuned
from physrc.preprocessing.folding.averaging import Slots
from physrc.preprocessing.folding.clock import Clock, find_busiest, values_at
from physrc.preprocessing.folding.missing import centre, zero_missing
from physrc.preprocessing.folding.onset import find_edge


@dataclass(frozen=True)
class RecordedDrive:
    """The input in each step, its noise, the mask that carried it, and the steps that do not fit the mask."""

    input: np.ndarray
    noise: float
    mask: np.ndarray
    misfits: np.ndarray


def find_boundary(drive: np.ndarray, clock: Clock, slots: int, mask: np.ndarray | None) -> Clock:
    """Move the clock's origin to a step's first edge.

    Within one step every sample follows the same input value, so the step is the window of samples that
    are most strongly correlated.
    """
    count = min(math.ceil(4 * clock.period - 0.5), max(16 * slots, 512))
    grid = np.arange(count) * clock.period / count
    starts = clock.starts(clock.steps_in(find_busiest(drive[:, None], clock.period)))
    values = values_at(
        drive, _most_active(drive, starts, clock.period, max(64, 2**20 // count))[:, None] + grid
    )
    deviations = centre(values)
    limit = _span(np.abs(deviations).max(1) * np.resize([1, -1], len(values)))
    deviations = centre(np.where(np.abs(deviations) > tuned.GLITCH_SPANS * limit, np.nan, values))
    covariances = [_covary(deviations, third) for third in np.array_split(np.arange(count), 3)]
    covariance = max(
        covariances, key=lambda covariance: np.ptp(_window_sums(covariance**2, count)[: 2 * count])
    )
    energies = _window_sums(covariance**2, count)
    first = _middle_of_peak(energies)
    # Zero weights at a mask's ends could belong to either step. Starting early lets no later input in.
    top = _top(energies, tuned.ZERO_WEIGHT / slots)
    if len(top) > tuned.VAGUE_BOUNDARY * count / slots:
        first = top[0]

    if _is_unmasked(covariance, round(first), count):
        # With no mask the step has one edge, which stands out even where the input hardly changes.
        half = max(1, round(count / clock.period / 2))
        line = values.ravel()
        sizes = (
            np.pad(np.abs(zero_missing(line[2 * half :] - line[: -2 * half])), half).reshape(-1, count).sum(0)
        )
        turn = count // 2 - int(sizes.argmax())
        return clock.shifted(
            (_middle_of_peak(np.roll(sizes, turn), tuned.EDGE_DEPTH) - turn) * clock.period / count
        )
    if mask is not None and np.ptp(mask):
        template = mask[np.arange(count) * len(mask) // count]
        fits = np.correlate(covariance, template / np.linalg.norm(template)) ** 2
        if fits.max() > tuned.MIN_MASK_FIT * energies.max():
            return clock.shifted((_middle_of_peak(fits) - 0.5) * clock.period / count)
    # Weak weights at the ends leave that vague within a slot, where the slots' own edges settle it.
    shift = (first - 0.5) * clock.period / count
    edge = find_edge(drive[:, None], starts + shift, Slots(clock.period, slots, 0))
    return clock.shifted(shift + (edge.position if edge else 0))


def read_drive(means: np.ndarray, mask: np.ndarray | None) -> RecordedDrive:
    """Split the drive's (step, slot) averages into mask and input."""
    rows = means[:: max(1, len(means) // tuned.EXAMINED_ROWS)].astype(np.float64)
    rows = _drop_marker(rows[np.isfinite(rows).mean(1) > 0.5])
    if len(rows) < 3 or not np.any(centre(rows)):
        raise PhysrcError(
            "The drive is constant, or nearly all missing. Name the channel that holds the input."
        )
    swings = np.abs(zero_missing(rows - np.nanmedian(rows))).max(1)
    rows = rows[swings <= tuned.GLITCH_STEP_SPANS * _span(np.append(swings, -swings))]
    shape = _leading_shape(centre(rows))
    inner = _inner_slots(shape)
    # Slots that miss different steps would differ in their mean input, and so bend the offset.
    rows = rows[whole] if (whole := np.isfinite(rows).all(1)).mean() > 0.5 else rows
    level = np.nansum(rows, 0) / np.maximum(np.isfinite(rows).sum(0), 1)
    if np.ptp(shape[inner]) < tuned.FLAT_MASK:
        mask = np.ones(len(shape))
    elif mask is None:
        mask = shape * _orientation(shape, level, float(np.abs(centre(rows)).max()))
    elif (
        agreement := abs(shape @ mask) / np.linalg.norm(shape) / np.linalg.norm(mask)
    ) < tuned.MIN_MASK_AGREEMENT:
        raise PhysrcError(
            f"The drive does not follow the given mask (they agree to {agreement:.0%}). "
            "Check the mask and its order, or give virtual_nodes instead and physrc will estimate it."
        )
    weights = mask[inner]
    # A mask of one sign leaves the offset and the input's mean nearly alike: both then count as input.
    is_signed = np.ptp(weights) > tuned.SIGNED_MASK * np.abs(weights).max()
    offset = np.polyfit(weights, level[inner], 1)[1] if is_signed else 0.0

    reader = _reader(mask, inner, centre(rows)[:, inner])
    values, errors = np.empty(len(means)), np.empty(len(means))
    for first in range(0, len(means), tuned.EXAMINED_ROWS):
        block = means[first : first + tuned.EXAMINED_ROWS].astype(np.float64)
        values[first : first + tuned.EXAMINED_ROWS] = _project(block[:, inner] - offset, weights, reader)
        deviations = zero_missing(block[:, inner] - level[inner])
        along = np.outer(deviations @ shape[inner], shape[inner]) / (shape[inner] @ shape[inner])
        errors[first : first + tuned.EXAMINED_ROWS] = np.sum((deviations - along) ** 2, 1) / max(
            1, len(weights) - 1
        )
    typical = float(np.median(errors))
    strength = np.mean(centre(rows)[:, inner] ** 2)
    misfits = (
        errors > tuned.MISFIT_ERRORS * np.quantile(errors, 0.75) + tuned.MISFIT_SHARE * strength
    ) | _has_second_input(centre(rows)[:, inner], shape[inner])
    return RecordedDrive(values, math.sqrt(typical * reader @ reader), mask, misfits)


def find_driven_steps(drive: RecordedDrive) -> slice:
    """The steps between the idle spans that a capture often has before and after the stimulus."""
    known = np.flatnonzero(np.isfinite(drive.input))
    values = drive.input[known]
    tolerance = min(
        tuned.IDLE_SIGMAS * drive.noise + tuned.IDLE_SHARE * _span(values),
        tuned.MAX_IDLE_SHARE * _span(values),
    )

    def count_idle(values: np.ndarray) -> int:
        run = int(np.argmax(np.abs(values - values[0]) > tolerance))
        # A binary input holds a value for a few steps by chance.
        share = np.mean(np.abs(values[run:] - values[0]) <= tolerance)
        return run if run > 1 and min(share, 0.5) ** (run - 1) < tuned.IDLE_P_VALUE else 0

    return slice(known[count_idle(values)], known[-1 - count_idle(values[::-1])] + 1)


def snap_to_levels(values: np.ndarray, noise: float) -> tuple[np.ndarray, int]:
    """An input of a few levels without the drive's noise, and their number; any other as it is, and 0."""
    ordered = np.sort(values[np.isfinite(values)])
    gaps = np.diff(ordered)
    cuts = np.flatnonzero(gaps > tuned.LEVEL_GAP * gaps.max(initial=0))
    if not 0 < len(cuts) < min(tuned.MAX_LEVELS, len(ordered) / 10):
        return values, 0
    groups = np.split(ordered, cuts + 1)
    if max(group.std() for group in groups) > min(
        tuned.LEVEL_SIGMAS * noise + tuned.LEVEL_WIDTH * gaps[cuts].min(), gaps[cuts].min() / 2
    ):
        return values, 0
    levels = np.array([np.median(group) for group in groups])
    return np.where(np.isfinite(values), levels[np.searchsorted(ordered[cuts], values)], np.nan), len(levels)


def _is_unmasked(covariance: np.ndarray, first: int, count: int) -> bool:
    """Whether all the samples of the step that begins at `first` follow the input alike."""
    weakest, usual = tuned.FLAT_DRIVE
    shape, sizes = covariance[first : first + count], np.abs(covariance)
    # An alternating input correlates as well across a boundary, and changes sign just once in each step.
    alternates = (
        np.count_nonzero(np.diff(covariance > 0)) <= 3 and np.quantile(sizes, 0.2) > usual * sizes.max()
    )
    return bool(
        alternates or (shape.min() > weakest * shape.max() and np.quantile(shape, 0.2) > usual * shape.max())
    )


def _most_active(signal: np.ndarray, starts: np.ndarray, period: float, count: int) -> np.ndarray:
    """The starts of the run of `count` steps in which a one-channel signal changes most."""
    probes = values_at(signal, starts[:, None] + np.linspace(0, period, 8, endpoint=False))
    change = np.abs(zero_missing(np.diff(probes, axis=0))).sum(1)
    first = int(_window_sums(change, min(count, len(change))).argmax())
    return starts[first : first + count + 1]


def _covary(deviations: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """How far each column of three steps in a row moves with the strongest of some middle columns."""
    strengths = np.sqrt(np.sum(deviations**2, 0))
    reference = deviations[1:-1, candidates[strengths[candidates].argmax()]]
    reference = reference / (np.linalg.norm(reference) or 1)
    steps = (deviations[:-2], deviations[1:-1], deviations[2:])
    return np.concatenate(
        [reference @ step * strengths / (np.linalg.norm(step, axis=0) + 1e-300) for step in steps]
    )


def _window_sums(values: np.ndarray, length: int) -> np.ndarray:
    sums = np.append(0, np.cumsum(values))
    return sums[length:] - sums[:-length]


def _middle_of_peak(values: np.ndarray, depth: float = 1e-6) -> float:
    """The centre of the highest peak, over the part within `depth` of its top."""
    top = _top(values, depth)
    return float(np.average(top, weights=values[top] - values.max() + depth * np.ptp(values) + 1e-300))


def _top(values: np.ndarray, depth: float) -> np.ndarray:
    peak = int(values.argmax())
    low = np.r_[-1, np.flatnonzero(values - values[peak] + depth * np.ptp(values) < 0), len(values)]
    return np.arange(low[low < peak].max() + 1, low[low > peak].min())


def _span(values: np.ndarray) -> float:
    """From the least to the greatest, but for a few glitches."""
    ordered, skipped = np.sort(values), min(tuned.MAX_GLITCHES, len(values) // 20)
    return float(ordered[-1 - skipped] - ordered[skipped]) or float(np.ptp(values))


def _drop_marker(rows: np.ndarray) -> np.ndarray:
    """Leave out the few steps of a masked drive that are flat at an extreme, as a sync marker's are."""
    if not len(rows):
        return rows
    swings, levels = np.ptp(np.nan_to_num(rows, nan=np.nanmean(rows)), axis=1), np.nanmean(rows, 1)
    swing = np.quantile(swings, 0.9)
    marked = (swings < tuned.MARKER[0] * swing) & (
        np.abs(levels - np.median(levels)) > tuned.MARKER[1] * swing
    )
    return rows[~marked] if marked.sum() <= tuned.MAX_MARKER_SHARE * len(rows) else rows


def _leading_shape(rows: np.ndarray) -> np.ndarray:
    """The first right singular vector, scaled so that its largest entry is 1."""
    shape = rows.T @ rows[:, np.sum(rows**2, 0).argmax()]
    for _ in range(8):
        shape = rows.T @ (rows @ (shape / np.abs(shape).max()))
    return shape / shape[np.abs(shape).argmax()]


def _has_second_input(rows: np.ndarray, shape: np.ndarray) -> bool:
    """Whether more than one value varies in a step, as when the steps are cut in the wrong places."""
    along = rows @ shape / np.linalg.norm(shape)
    rest = rows - np.outer(along, shape / np.linalg.norm(shape))
    if np.sum(rest**2) <= tuned.SECOND_INPUT * along @ along:
        return False
    second = _leading_shape(rest)
    return bool(np.sum((rest @ second) ** 2) / (second @ second) > tuned.SECOND_INPUT * along @ along)


def _inner_slots(shape: np.ndarray) -> slice:
    """The slots that the neighbouring steps' inputs do not reach, if they carry enough of this one."""
    count = len(shape)
    inner = slice(math.ceil(count * tuned.INNER_SLOTS[0]), count - math.ceil(count * tuned.INNER_SLOTS[1]))
    return (
        inner
        if count >= 4 and shape[inner] @ shape[inner] > tuned.MIN_INNER_SHARE * shape @ shape
        else slice(None)
    )


def _orientation(shape: np.ndarray, level: np.ndarray, swing: float) -> float:
    """−mask × −input is the same drive. Prefer a positive mask, then input, then first weight."""
    if shape.min() > -tuned.CLEAR_WEIGHT:
        return 1.0
    mean_input = np.polyfit(shape, level, 1)[0]
    if abs(mean_input) > tuned.CLEAR_MEAN * swing:
        return float(np.sign(mean_input))
    return float(np.sign(shape[np.abs(shape) > tuned.CLEAR_WEIGHT][0]))


def _reader(mask: np.ndarray, inner: slice, rows: np.ndarray) -> np.ndarray:
    """Weights on the inner slots that give the input, however much each slot leaks into its neighbours.

    The leak changes as the samples drift through soft edges, and would change the input's gain with it.
    `rows` are centred averages of the inner slots.
    """
    reader = mask[inner] / (mask[inner] @ mask[inner])
    for _ in range(2):
        values = rows @ reader
        errors = np.mean((rows - np.outer(values, values @ rows / (values @ values or 1))) ** 2, 0)
        scales = np.sqrt(errors / (errors.mean() or 1) + tuned.SLOT_ERROR_FLOOR)
        for reach in (0, 1, 2):
            shifted = sliding_window_view(np.pad(mask, reach, "edge"), len(mask))[:, inner] / scales
            weights = np.linalg.lstsq(shifted, np.ones(len(shifted)), rcond=1e-6)[0]
            # Some masks, such as an alternating one, allow no such weights, or only very noisy ones.
            if reach == 0:
                reader, min_noise = weights / scales, weights @ weights
            elif (
                np.allclose(shifted @ weights, 1)
                and weights @ weights * scales.min() ** 2 < tuned.MAX_READER_NOISE * min_noise
            ):
                reader = weights / scales
    return reader


def _project(rows: np.ndarray, weights: np.ndarray, reader: np.ndarray) -> np.ndarray:
    """The input in each row; missing where most of the row is."""
    known = np.isfinite(rows)
    # Working from one slot's own answer keeps an exactly held input exact to the last bit.
    strongest = np.abs(weights).argmax()
    guess = zero_missing(rows[:, strongest] / weights[strongest])
    rest = zero_missing(rows - np.outer(guess, weights))
    share = known @ weights**2
    partial = rest @ weights / np.where(share > tuned.MIN_INNER_SHARE * weights @ weights, share, np.nan)
    return guess + np.where(known.all(1), rest @ reader, partial)
