"""Where a stimulus plays a stretch of its input again, so that the noise can be measured from one pass."""

from collections.abc import Iterator
from itertools import chain, count, pairwise
from math import isqrt
from typing import Any

import numpy as np
import xarray as xr

from physrc.core.recording import has_input
from physrc.numerics.stretches import Stretch
from physrc.preprocessing.stimulus import draw_input

# Of all steps, replays included: 7.5% more than the distinct ones.
REPLAYED_SHARE = 0.07
# A device's memory spoils the start of every stretch, so a few long ones measure more than many short ones.
SHORTEST, USUAL, LONGEST = 40, 110, 2000
MAX_STRETCHES = 4
# A run's replays end at these rows, and then at each doubling. Stored runs are resumed by this layout.
_RUN_ENDS = (1000, 2000, 3600)
_RUN_DOUBLES_FROM = 5000
# Rows that lie this share of a record apart differ under a steady drift as two rows drawn at random do.
_TYPICAL_DISTANCE = 0.4
# The stretches of a run are drawn as blocks that no run reaches.
_FIRST_BLOCK = 2**40
# Of the input's variance. Two copies differ by the noise of a measured drive, and unrelated steps by 2.
_MAX_MISFIT = 0.2


def replays_after(steps: int) -> list[Stretch]:
    """The replays that follow an input of so many steps. One of a few hundred gets none."""
    budget = int(steps * REPLAYED_SHARE / (1 - REPLAYED_SHARE))
    if budget < SHORTEST:
        return []
    stretches = int(np.clip(round(budget / USUAL), 1, MAX_STRETCHES))
    length = min(budget // stretches, LONGEST)
    # The farthest source comes first, and the distances are spread about the typical one.
    shares = _TYPICAL_DISTANCE * (1 + 1.5 * (0.5 - (np.arange(stretches) + 0.5) / stretches))
    starts = range(steps, steps + stretches * length, length)
    return [_replay(start, int(share * steps), length) for start, share in zip(starts, shares, strict=True)]


def append_replays(input: np.ndarray) -> np.ndarray:
    """The (step[, channel]) input as it is, and after it a few of its stretches again."""
    replays = replays_after(len(input))
    return np.concatenate([input, *(input[each.source : each.source + each.length] for each in replays)])


def pad_over_replays(values: np.ndarray, recording: xr.Dataset, blank: float = np.nan) -> np.ndarray:
    """Values for the steps of a user's own input, and `blank` for the replays that the stimulus added.

    Copies would be wrong: a target that depends on the past is another just after each join. Values of any
    other length come back as they are.
    """
    steps, extra = len(values), recording.sizes["time"] - len(values)
    if not has_input(recording) or not 0 < extra <= sum(each.length for each in replays_after(steps)):
        return values
    input = recording.input.values.reshape(steps + extra, -1).astype(float)
    misfit = (input - append_replays(input[:steps])[: len(input)])[steps:] ** 2
    known = np.isfinite(misfit)
    if not known.any() or misfit[known].mean() > _MAX_MISFIT * np.nanvar(input):
        return values
    padding = np.full((extra, *values.shape[1:]), blank)
    return np.concatenate([values if values.dtype.kind in "biuf" else values.astype(object), padding])


def replays_in_run(rows: int) -> Iterator[Stretch]:
    """The replays whose source begins within the first rows of a run, however long that goes on."""
    ends = chain([0], _RUN_ENDS, (_RUN_DOUBLES_FROM << doubling for doubling in count()))
    for before, end in pairwise(ends):
        length = min(int(REPLAYED_SHARE * (end - before)), LONGEST)
        replay = _replay(end - length, int(_TYPICAL_DISTANCE * end), length)
        if replay.source >= rows:
            return
        yield replay


def draw_run_input(steps: int, first_row: int, *, block: int, **distribution: Any) -> np.ndarray:
    """`draw_input` for one block of a run, with whatever part of the run's replays falls in it.

    A stretch depends only on the seed and its rows, so a run may be cut into any blocks, stopped and resumed.
    Wherever it stops, the replays have cost under 8% more than its distinct steps.

    Parameters
    ----------
    steps : int
        How many values.
    first_row : int
        The row of the run at which the first of them is stored. A washout counts back from the block's first
        stored row, so this may be negative.
    block : int
        Selects the values outside the stretches, as for `draw_input`.
    **distribution
        The `law`, `low`, `high`, `levels` and `seed` of `draw_input`.

    Returns
    -------
    numpy.ndarray
        One value for each step.
    """
    values = draw_input(steps, block=block, **distribution)
    for number, replay in enumerate(replays_in_run(first_row + steps)):
        for start in (replay.source - first_row, replay.start - first_row):
            low, high = max(start, 0), min(start + replay.length, steps)
            if low < high:
                stretch = draw_input(replay.length, block=_FIRST_BLOCK + number, **distribution)
                values[low:high] = stretch[low - start : high - start]
    return values


def _replay(start: int, distance: int, length: int) -> Stretch:
    """At a prime distance, so that no short cycle of the bench is in step with both copies."""
    while any(distance % factor == 0 for factor in range(2, isqrt(distance) + 1)):
        distance += 1
    return Stretch(start - distance, start, length)
