"""Rig files: which instruments, what to play, and what the device may never see."""

import difflib
import json
import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, TypeVar

import numpy as np
from physrc_drivers.bench.devices import BenchSettings
from physrc_drivers.catalogue import DRIVERS
from physrc_drivers.interfaces import Digitiser, Source
from physrc_drivers.settings import SIMULATED, Connection, Limits, Positive, RigTable, Span
from physrc_drivers.simulated_esn import NetworkSettings
from pydantic import Field, ValidationError, field_validator

from physrc.core.errors import PhysrcError, check_choice
from physrc.core.writing import PathLike
from physrc.preprocessing import stimulus

MAX_STEPS = 100_000_000
LARGEST_FILE = 1_000_000
ESN, CUSTOM = "esn", "custom"

RigLike = PathLike | Mapping[str, Any]
T = TypeVar("T", bound=RigTable)


class StimulusSettings(RigTable):
    """The drive is offset + mask × input, and `rate` counts steps of the input a second."""

    range: Span
    rate: float = Field(ge=1e-5, le=1e12)
    law: str = "uniform"
    levels: int = Field(default=4, ge=2, le=65_536)
    seed: int = Field(default=0, ge=0)
    virtual_nodes: Annotated[int, Field(ge=1, le=10_000)] | None = None
    mask: str | list[float] | None = None
    offset: float = 0.0
    repeats: int = Field(default=1, ge=1, le=1_000)
    washout: int = Field(default=50, ge=0, le=100_000)
    block: Annotated[int, Field(ge=1, le=1_000_000)] | None = None
    settle: float = Field(default=0.5, ge=0, lt=1)

    @field_validator("law", "mask")
    @classmethod
    def _is_known(cls, name: Any, field: Any) -> Any:
        known = stimulus.LAWS if field.field_name == "law" else stimulus.MASKS
        if isinstance(name, str) and name not in known:
            raise ValueError(f"must be one of {', '.join(known)}")
        return name

    @cached_property
    def weights(self) -> np.ndarray:
        if isinstance(self.mask, list):
            if not any(self.mask) or self.virtual_nodes not in (None, len(self.mask)):
                raise PhysrcError("stimulus.mask must hold one weight for each virtual node, not all zero.")
            return stimulus.check_mask(self.mask)
        if (self.virtual_nodes or 1) == 1:
            return np.ones(1)
        return stimulus.make_mask(self.virtual_nodes or 1, kind=self.mask or "binary", seed=self.seed)

    @cached_property
    def extremes(self) -> tuple[float, float]:
        """The lowest and the highest level that the drive can take."""
        levels = self.offset + np.outer(self.range, self.weights)
        return float(levels.min()), float(levels.max())

    @property
    def reach(self) -> float:
        return max(map(abs, self.extremes))

    @property
    def level_rate(self) -> float:
        return self.rate * len(self.weights)

    def draw(self, steps: int, block: int) -> tuple[np.ndarray, np.ndarray]:
        """An input that no other `block` shares, and the levels that carry it."""
        low, high = self.range
        values = stimulus.draw_input(
            steps, law=self.law, low=low, high=high, levels=self.levels, seed=self.seed, block=block
        )
        return values, stimulus.masked_waveform(values, self.weights, offset=self.offset, sync=False).samples


class Goal(RigTable):
    """When a run ends: at `steps`, or once each γ up to `degree` is known to `precision` decibels."""

    steps: Annotated[int, Field(ge=1, le=MAX_STEPS)] | None = None
    precision: Positive | None = None
    degree: int = Field(default=3, ge=1)
    retries: int = Field(default=3, ge=0, le=1_000)


class _Tables(RigTable):
    source: dict[str, Any]
    digitiser: dict[str, Any] | None = None
    stimulus: StimulusSettings
    limits: Limits
    run: Goal = Goal()
    bench: BenchSettings | None = None


@dataclass(frozen=True)
class Part:
    """An instrument as the rig describes it."""

    role: str
    driver: str
    settings: RigTable

    @property
    def address(self) -> str | None:
        return self.settings.address if isinstance(self.settings, Connection) else None


@dataclass(frozen=True)
class Rig:
    """A rig file's tables, checked."""

    name: str
    text: str
    source: Part
    digitiser: Part | None
    stimulus: StimulusSettings
    limits: Limits
    goal: Goal
    # Set where physrc is to start the simulated bench.
    bench: BenchSettings | None

    @property
    def parts(self) -> list[Part]:
        return [self.source, *filter(None, [self.digitiser])]


def read_rig(rig: RigLike) -> Rig:
    """Read and check a rig file, or a dict with the same tables."""
    if isinstance(rig, Mapping):
        # By way of JSON, tuples and numpy's values become what a file would hold.
        name, text = "The rig", json.dumps(dict(rig), default=_plain)
        tables = json.loads(text)
    elif isinstance(rig, str | os.PathLike):
        name, text = str(rig), _text_of(Path(rig))
        try:
            tables = tomllib.loads(text)
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise PhysrcError(f"{name} is not valid TOML: {error}. Correct that line.") from None
    else:
        raise PhysrcError(f"A rig is a TOML file or a dict, not a {type(rig).__name__}.")
    try:
        return _checked(name, text, _validated(_Tables, tables))
    except PhysrcError as error:
        raise PhysrcError(f"{name}: {error}") from None


def tables_of(text: str) -> dict[str, Any]:
    """The unchecked tables in a `Rig.text`, as a run's file keeps it."""
    return dict(json.loads(text) if text.startswith("{") else tomllib.loads(text))


def _plain(value: object) -> object:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


def _text_of(path: Path) -> str:
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise PhysrcError(
                f"{path} is over {LARGEST_FILE:,} bytes, too large for a rig. Give the TOML file."
            )
        return path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", "it is not UTF-8 text")
        raise PhysrcError(f"Cannot read the rig {path}: {cause}. Give a TOML file, saved as UTF-8.") from None


def _checked(name: str, text: str, tables: _Tables) -> Rig:
    source = _part("source", tables.source, Source)
    digitiser = None if tables.digitiser is None else _part("digitiser", tables.digitiser, Digitiser)
    simulated = {part.address == SIMULATED for part in (source, digitiser) if part}
    if len(simulated) > 1:
        raise PhysrcError(f'source.address and digitiser.address must both be "{SIMULATED}", or neither.')
    if tables.bench is not None and simulated != {True}:
        raise PhysrcError(f'[bench] applies only where each address is "{SIMULATED}". Remove it.')
    if digitiser and digitiser.address not in (None, SIMULATED) and digitiser.address == source.address:
        raise PhysrcError(
            "digitiser.address is the source's. A source meter that reads itself needs no [digitiser]."
        )
    if isinstance(tables.stimulus.mask, str) and tables.stimulus.virtual_nodes is None:
        raise PhysrcError("stimulus.virtual_nodes is missing. A named mask needs it.")
    bench = (tables.bench or BenchSettings()) if simulated == {True} else None
    return Rig(name, text, source, digitiser, tables.stimulus, tables.limits, tables.run, bench)


def _part(role: str, table: dict[str, Any], interface: type) -> Part:
    models: dict[str, type[RigTable]] = {
        name: driver.Settings
        for name, driver in DRIVERS.items()
        if issubclass(driver, interface) and (interface is Source or not issubclass(driver, Source))
    }
    models |= {ESN: NetworkSettings, CUSTOM: RigTable} if interface is Source else {CUSTOM: RigTable}
    settings = dict(table)
    if (driver := settings.pop("driver", None)) is None:
        raise PhysrcError(f"{role}.driver is missing. Choose one of {', '.join(models)}.")
    check_choice(f"{role}.driver", driver, models)
    return Part(role, driver, _validated(models[driver], settings, role))


def _validated(model: type[T], table: dict[str, Any], *within: str) -> T:
    try:
        return model.model_validate(table)
    except ValidationError as failure:
        # A misspelt key also shows as a missing one, and is the better thing to report.
        errors = sorted(failure.errors(), key=lambda error: error["type"] != "extra_forbidden")
    first = errors[0]
    keys, owner = _keys(model, first["loc"])
    key = ".".join([*within, *keys])
    if first["type"] == "missing":
        raise PhysrcError(f"{key} is missing. Add it.")
    if first["type"] == "extra_forbidden":
        known = list(owner.model_fields)
        close = difflib.get_close_matches(keys[-1].lower(), known, 1)
        remedy = (
            f"Did you mean {close[0]}?"
            if close
            else f"The keys there are {', '.join(known) or 'only driver'}."
        )
        raise PhysrcError(f"{key} is not a setting. {remedy}")
    # A key that takes either of two types fails once for each.
    rules = [error["msg"] for error in errors if _keys(model, error["loc"])[0] == keys]
    wanted = ", or ".join(
        dict.fromkeys(rule.removeprefix("Value error, ").removeprefix("Input ") for rule in rules)
    )
    given = "" if isinstance(first["input"], dict) else f" is {first['input']!r:.60}; it"
    raise PhysrcError(f"{key}{given} {wanted}.")


def _keys(model: type[RigTable], location: tuple[int | str, ...]) -> tuple[list[str], type[RigTable]]:
    """The keys in one of pydantic's locations, without its names for types, and the last key's table."""
    keys: list[str] = []
    inner: type[RigTable] | None = model
    for key in location:
        if isinstance(key, str) and inner is not None:
            model = inner
            keys.append(key)
            kind = model.model_fields[key].annotation if key in model.model_fields else None
            kinds = (kind, *getattr(kind, "__args__", ()))
            inner = next(
                (each for each in kinds if isinstance(each, type) and issubclass(each, RigTable)), None
            )
    return keys, model
