"""`benchmark`: a task's input and target, and how that target travels with a recording."""

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from physrc.benchmarks.catalogue import FAMILIES, NAMES, find_benchmark
from physrc.core.errors import PhysrcError, check_number
from physrc.core.metadata import stamp
from physrc.core.options import MAX_SEED, MAX_STEPS
from physrc.core.recording import real_array


def benchmark(
    name: str,
    steps: int = 5000,
    *,
    low: float | None = None,
    high: float | None = None,
    seed: int = 0,
    horizon: int | None = None,
    snr_db: float | None = None,
) -> xr.Dataset:
    """Make the input of a benchmark task, and the target that goes with it.

    Parameters
    ----------
    name : str
        "mackey_glass", "lorenz", "santa_fe", "narma10" (or another order), "channel_equalization", "xor"
        ("xor3" for bits three steps apart) or "header" ("header0111" for another pattern than 10110).
    steps : int, default 5,000
        The length. A longer series begins with the values of a shorter one.
    low, high : float, optional
        The range that the input is moved and scaled to, such as a generator's volts. Left out, it keeps the
        task's own units. The target always does.
    seed : int, default 0
        Fixes the random input, or where a chaotic system starts. The Santa Fe series is a measurement.
    horizon : int, optional
        How many steps ahead a chaotic series is forecast; 1 by default. Also as in "lorenz_ahead5".
    snr_db : float, optional
        The channel's signal-to-noise ratio; 32 by default. Also as in "channel_equalization_20db".

    Returns
    -------
    xarray.Dataset
        `input(time)` and `target(time)`, which is NaN where the task has no answer. The attributes `task`,
        `description` and `citation` say what it is. `score_tasks` takes it as its `targets`.

    See Also
    --------
    write_stimulus, acquire, simulate : Play it, and keep its target with the recording.

    Examples
    --------
    >>> import physrc
    >>> task = physrc.benchmark("xor", steps=1000, low=-1, high=1)
    >>> changed = task.input.values[1:] != task.input.values[:-1]
    >>> bool((task.target.values[1:] == changed).all())
    True
    """
    given = {"horizon": horizon, "snr_db": snr_db}
    found = find_benchmark(name, **{key: value for key, value in given.items() if value is not None})
    if found is None:
        raise PhysrcError(f"There is no benchmark {name!r}. Choose from {NAMES}.")
    check_number("steps", steps, 1, MAX_STEPS, whole=True)
    check_number("seed", seed, 0, MAX_SEED, whole=True)
    if low is not None or high is not None:
        if low is None or high is None:
            raise PhysrcError("Give both low and high, or neither.")
        check_number("low", low)
        check_number("high", high)
        if low >= high:
            raise PhysrcError(f"The input's range is {low:g} to {high:g}. Give a low below the high.")
    values, target, (least, most) = FAMILIES[found.family].make(steps, found.value, seed)
    if low is None or high is None:
        low, high = least, most
    else:
        values = low + (high - low) * (values - least) / (most - least)
    return xr.Dataset(
        {"input": ("time", values.clip(low, high)), "target": ("time", target)},
        attrs={
            **stamp("benchmark"),
            "task": found.name,
            "description": found.description,
            "citation": found.citation,
            "seed": seed,
        },
    )


def with_task(recording: xr.Dataset, task: str, target: ArrayLike | None = None) -> xr.Dataset:
    """A copy that `score_tasks` scores on this task by default.

    Row t of `target` goes with row t of the recording's input. Without it the target is derived from that
    input, which serves every benchmark but the channel's.
    """
    if target is not None:
        values = real_array(target, "target").astype(np.float64)
        recording = recording.assign(target=("time", values))
    return recording.assign_attrs(task=task)
