"""What is to be computed: the user's series, and built-in tasks derived from the recorded input."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from physrc.benchmarks.input_channel import InputChannel
from physrc.benchmarks.narma import narma
from physrc.core.errors import PhysrcError, check_number
from physrc.core.recording import real_array
from physrc.diagnostics.input import InputKind
from physrc.diagnostics.waves import find_phase
from physrc.tasks.waveforms import WAVEFORMS

Targets = Mapping[str, ArrayLike | str] | Collection[str] | str

# The least and the greatest number that each family of tasks takes.
FAMILIES = {"narma": (2, 1_000), "parity": (1, 100), "delay": (0, 1_000_000), "forecast": (1, 1_000_000)}
NAMES = ", ".join([*(f"{family}N" for family in FAMILIES), "sine", *WAVEFORMS])
MAX_TARGETS = 1_000
MAX_VALUES = 200_000_000


@dataclass(frozen=True)
class Task:
    """A value for each step, NaN where there is none, and anything that the user should know about it."""

    name: str
    values: np.ndarray
    remark: str = ""
    built_in: bool = True


def usual_targets(drive: InputChannel, kind: InputKind, min_steps: int) -> list[Task]:
    """The benchmarks that the field runs on this kind of input, but for those with too few steps."""
    usual = make_targets(_usual_tasks(drive, kind), drive)
    return [target for target in usual if np.isfinite(target.values).sum() >= min_steps] or usual[-1:]


def _usual_tasks(drive: InputChannel, kind: InputKind) -> list[str]:
    if kind is not InputKind.INDEPENDENT:
        return ["forecast1", "forecast5", "forecast10", "sine"] if _phase(drive) is None else list(WAVEFORMS)
    # Any function of a two-level input is a linear one.
    two_levels = np.isin(drive.unit[np.isfinite(drive.unit)], (-1, 1)).all()
    return ["narma2", "narma10", "parity2", "parity3", "parity4" if two_levels else "sine"]


def make_targets(wanted: Targets, drive: InputChannel) -> list[Task]:
    """The tasks that the user named or gave, checked."""
    if isinstance(wanted, str):
        wanted = [wanted]
    if hasattr(wanted, "items"):
        pairs = [(str(name), given) for name, given in wanted.items()]
    elif isinstance(wanted, Collection) and all(isinstance(name, str) for name in wanted):
        pairs = [(name, name) for name in dict.fromkeys(wanted)]
    else:
        raise PhysrcError('Targets need names. Give {"name": values}, or built-in tasks such as ["narma10"].')
    most = min(MAX_TARGETS, MAX_VALUES // len(drive.values))
    check_number("The number of targets", len(pairs), 1, most, whole=True)
    return [
        _built_in(name, given, drive) if isinstance(given, str) else _given(name, given, len(drive.values))
        for name, given in pairs
    ]


def _given(name: str, given: ArrayLike, steps: int) -> Task:
    values = real_array(given, f"target {name!r}").squeeze().astype(float)
    if values.shape != (steps,):
        raise PhysrcError(
            f"The target {name!r} has shape {values.shape} but the recording has {steps} steps. "
            "Give one value for each step, and NaN where there is none."
        )
    return Task(name, values, built_in=False)


def _built_in(name: str, task: str, drive: InputChannel) -> Task:
    return Task(name, *_derive(re.sub(r"[-_ ](?=\d+$)", "", task.lower()), drive))


def _derive(task: str, drive: InputChannel) -> tuple[np.ndarray, str]:
    if task == "sine":
        return np.sin(np.pi * drive.unit), ""
    if task in WAVEFORMS:
        if (phase := _phase(drive)) is None:
            raise PhysrcError(
                f"The task {task} needs two cycles or more of a periodic input, such as a sine."
            )
        return WAVEFORMS[task](phase), ""
    match = re.fullmatch(rf"({'|'.join(FAMILIES)})(\d{{1,9}})", task)
    if match is None:
        raise PhysrcError(f"There is no built-in task {task!r}. Choose from {NAMES}, where N is a number.")
    family, number = match[1], int(match[2])
    check_number(f"N in {family}N", number, *FAMILIES[family], whole=True)
    if family == "narma":
        return narma(drive, number)
    if family == "parity":
        bits = np.where(np.isfinite(drive.values), np.where(drive.centred > 0, 1.0, -1.0), np.nan)
        return np.multiply.reduce([drive.shifted(bits, delay) for delay in range(number)]), ""
    return drive.shifted(drive.values, number if family == "delay" else -number), ""


def _phase(drive: InputChannel) -> np.ndarray | None:
    return find_phase(drive.unit, drive.position)
