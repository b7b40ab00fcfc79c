"""An input that is fixed beforehand, a benchmark's or the user's own, and the target that goes with it."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from physrc.acquisition.rig import Rig
from physrc.benchmarks.benchmark import benchmark
from physrc.core.errors import PhysrcError
from physrc.core.options import MAX_SEED
from physrc.core.recording import real_array
from physrc.io.sources import input_file, read_input

# The task of a run whose target is the user's own.
OWN_TASK = "target"


@dataclass(frozen=True)
class GivenInput:
    """Row t of the run's file is step t of this."""

    values: np.ndarray  # (step, channel)
    target: np.ndarray | None  # (step,)
    task: str | None
    # What a resumed run must keep. A benchmark may grow, so its mark is not made of its values.
    mark: str

    def take(self, rows: range) -> np.ndarray:
        """Before the first step come the last ones, as from a generator that loops."""
        return self.values.take(np.arange(rows.start, rows.stop), axis=0, mode="wrap")


def make_task(rig: Rig, steps: int, draw: int = 0) -> GivenInput:
    """The rig's benchmark, scaled to its range. Each `draw` gives another stretch of it."""
    stimulus = rig.stimulus
    (low, high), seed = stimulus.spans[0].tolist(), (stimulus.seed + draw) % (MAX_SEED + 1)
    task = benchmark(str(stimulus.task), steps, low=low, high=high, seed=seed)
    name = task.attrs["task"]
    return GivenInput(task.input.values[:, None], task.target.values, name, f"{name}, seed {seed}")


def read_own_input(rig: Rig, input: Any = None, target: Any = None) -> GivenInput | None:
    """From arrays, or else from the files that the rig names. None if there is neither."""
    stimulus, task = rig.stimulus, OWN_TASK
    if (input is not None and (stimulus.task or stimulus.input)) or (target is not None and stimulus.target):
        raise PhysrcError(f"{rig.name} names its input itself. Leave out input= and target=, or those keys.")
    if isinstance(input, xr.Dataset) and "input" in input:
        if target is None and "target" in input:
            target, task = input.target, input.attrs.get("task", task)
        input = input.input
    input = _read_file(rig.folder, stimulus.input) if stimulus.input else input
    target = _read_file(rig.folder, stimulus.target) if stimulus.target else target
    if input is None:
        if target is not None:
            raise PhysrcError("A target belongs to an input of your own. Give that input too.")
        return None
    values = _check_input(np.array(real_array(input, "input"), float), stimulus.spans)
    digest = hashlib.sha256(values.tobytes())
    if target is not None:
        target = np.array(real_array(target, "target"), float)
        if target.shape not in ((len(values),), (len(values), 1)):
            raise PhysrcError(
                f"The target has shape {target.shape}. Give one value for each of the {len(values):,} steps."
            )
        target = target.ravel()
        digest.update(np.nan_to_num(target).tobytes())
    return GivenInput(values, target, None if target is None else task, f"sha256 {digest.hexdigest()[:16]}")


def list_input_files(rig: Rig) -> list[Path]:
    """The rig's module and the files of its input and target, which a run must not replace."""
    names = filter(None, [rig.stimulus.input, rig.stimulus.target])
    return [*(_find_file(rig.folder, name)[0] for name in names), *filter(None, [rig.module])]


def _find_file(folder: Path, name: str) -> tuple[Path, list[str]]:
    if (found := input_file(str(folder / name), [])) is None:
        raise PhysrcError(f"There is no file {folder / name}. Give FILE or FILE:NAME, from the rig's folder.")
    return found


def _read_file(folder: Path, name: str) -> np.ndarray:
    return read_input(*_find_file(folder, name)).values


def _check_input(values: np.ndarray, spans: np.ndarray) -> np.ndarray:
    columns = values[:, None] if values.ndim == 1 else values
    if columns.ndim != 2 or not columns.size or columns.shape[1] != len(spans):
        raise PhysrcError(
            f"The input has shape {values.shape}. Give a row for each step, and a column for each of the "
            f"{len(spans)} in stimulus.range."
        )
    if not np.isfinite(columns).all():
        raise PhysrcError("The input has missing values. Give a number for each step.")
    for column, (low, high) in zip(columns.T, spans, strict=True):
        if column.min() < low or column.max() > high:
            raise PhysrcError(
                f"The input runs from {column.min():.9g} to {column.max():.9g}, beyond stimulus.range "
                f"[{low:g}, {high:g}]. It is played as given, so widen the range or scale the input."
            )
    return columns
