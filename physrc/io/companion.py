"""The companion of a waveform file, and the folding of a capture by it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from physrc.core.errors import PhysrcError, check_number
from physrc.core.messages import tell
from physrc.core.metadata import __version__
from physrc.core.recording import real_array
from physrc.core.writing import PathLike
from physrc.io.names import fitting, listed
from physrc.preprocessing.folding.fold import fold_channels
from physrc.preprocessing.folding.sync import Known, drive_misfit
from physrc.preprocessing.stimulus import Waveform, check_mask

COMPANION_VERSION = 1
_KIND = "physrc_stimulus"
_MOST_CHANNELS = 16


@dataclass(frozen=True)
class Companion:
    """What a companion says. It stores the input, not a seed, so no library's version can change it."""

    input: np.ndarray
    mask: np.ndarray
    rate: float
    cycle: int


def companion_text(
    input: np.ndarray, mask: np.ndarray, waveform: Waveform, rate: float, offset: float
) -> str:
    description = {
        _KIND: COMPANION_VERSION,
        "physrc_version": __version__,
        "rate": float(rate),
        "samples_per_step": int(waveform.samples_per_step),
        "offset": float(offset),
        "sync_steps": waveform.sync_steps,
        "washout_steps": int(waveform.washout_steps),
        "mask": mask.tolist(),
        "input": input.tolist(),
    }
    return json.dumps(description, separators=(",", ":")) + "\n"


def find_companion(trace: PathLike) -> Path | None:
    """The companion that lies beside a trace under the same stem, if there is one."""
    path = Path(trace).with_suffix(".json")
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return path if _KIND.encode() in file.read(4096) else None


def read_stimulus(path: PathLike) -> Companion:
    try:
        found = json.loads(Path(path).read_bytes())
        if found[_KIND] > COMPANION_VERSION:
            raise PhysrcError("it comes from a newer physrc. Upgrade physrc.")
        input = real_array(found["input"], "input")
        for name in ("sync_steps", "washout_steps"):
            check_number(name, found[name], 0, whole=True)
        check_number("rate", found["rate"], 1e-9)
        cycle = found["sync_steps"] + found["washout_steps"] + len(input)
        return Companion(input, check_mask(found["mask"]), found["rate"], cycle)
    except OSError as error:
        raise PhysrcError(f"Cannot read {path}: {error.strerror}.") from error
    except PhysrcError as error:
        raise PhysrcError(f"Cannot use {path}: {error}") from error
    except (KeyError, TypeError, ValueError, RecursionError) as error:
        raise PhysrcError(
            f"{path} is not a whole companion. Give the .json file that physrc stimulus wrote."
        ) from error


def fold_capture(
    channels: xr.Dataset,
    companion: PathLike,
    *,
    input: str | None = None,
    nodes: str | Sequence[str] | None = None,
    exclude: str | Sequence[str] = (),
    any_units: bool = False,
    **options: Any,
) -> xr.Dataset:
    """Fold what `read_channels` found in the capture of a stimulus. `options` are those of `fold`."""
    stimulus = read_stimulus(companion)
    traces = _traces(channels)
    options = {"mask": stimulus.mask} | options
    if "samples_per_step" not in options:
        options["samples_per_step"] = _samples_per_step(traces, stimulus, Path(companion))
    names = [str(name) for name in traces.data_vars]
    wanted = [name for name in _named(nodes or "*", names) if name not in _named(exclude, names)]
    if input is not None:
        drive: str | None = _named(input, names)[0]
    else:
        drive = _find_drive(traces, wanted, bool(nodes), stimulus, options["samples_per_step"])
    wanted = [name for name in wanted if name != drive]
    if not wanted:
        raise PhysrcError(
            f"No channel is left to fold: the trace has {listed(names)}. Check --nodes and --input."
        )
    if input is None:
        tell(
            f"Folding {listed(wanted)} by {Path(companion).name}, with {drive or 'no channel'} as the drive."
        )
    units = {traces[name].attrs.get("units", "") for name in wanted}
    if len(units - {""}) > 1 and not any_units:
        raise PhysrcError(
            f"Nodes in different units have no common energy ({listed(sorted(units))}). "
            "Choose one kind with --nodes, or add --standardize."
        )
    states = traces[wanted].to_dataarray("node")
    states.attrs = {"units": units.pop() if len(units) == 1 else ""}
    recorded = None if drive is None else traces[drive]
    folded = fold_channels(states, recorded, input=stimulus.input, cycle=stimulus.cycle, **options)
    return folded.assign(input=folded.input.assign_attrs(units="V")).assign_attrs(
        stimulus=Path(companion).name
    )


def _traces(channels: xr.Dataset) -> xr.Dataset:
    """The channels that run along the first one's time base."""
    first = next(iter(channels.data_vars.values()))
    along = [dim for dim in first.dims if dim != "repeat" and first.sizes[dim] > 1]
    if len(along) != 1:
        raise PhysrcError(
            f"{first.name} has shape {first.shape}. A stimulus folds traces of one value a sample."
        )
    kept = channels[[name for name, values in channels.items() if values.dims == first.dims]]
    kept = kept.squeeze([dim for dim in first.dims if dim not in (*along, "repeat")], drop=True)
    return kept.rename({along[0]: "time"}) if along[0] != "time" else kept


def _named(patterns: str | Sequence[str], names: list[str]) -> list[str]:
    found = []
    for pattern in [patterns] if isinstance(patterns, str) else patterns:
        if not (fits := fitting(pattern, names)):
            raise PhysrcError(f"The trace has no channel {pattern!r}. Choose from {listed(names)}.")
        found += fits
    return list(dict.fromkeys(found))


def _samples_per_step(traces: xr.Dataset, stimulus: Companion, companion: Path) -> float:
    span = float(traces.time[-1] - traces.time[0]) if "time" in traces.coords else 0
    if not span > 0:
        raise PhysrcError(
            f"The trace has no time base, so {companion.name} cannot tell its samples per step. Give "
            "--samples-per-step. (If this is the generator's own file, give its capture instead.)"
        )
    return (traces.sizes["time"] - 1) / span / stimulus.rate


def _find_drive(
    traces: xr.Dataset, wanted: list[str], named: bool, stimulus: Companion, period: float
) -> str | None:
    """The channel that shows the waveform itself. Taken for nodes, it would flatter the device."""
    check_number("samples_per_step", period, 2)
    names = [str(name) for name in traces.data_vars if not (named and name in wanted)][:_MOST_CHANNELS]
    if len(traces) == 1 or not names:
        return None
    known = Known(stimulus.input, stimulus.cycle)
    misfits = {
        name: drive_misfit(np.atleast_2d(traces[name])[0], period, stimulus.mask, known) for name in names
    }
    best, *rest = sorted(misfits, key=misfits.__getitem__)
    # The input is known, so a channel that is no node only keeps time, and a wrong guess costs nothing.
    if best not in wanted and misfits[best] < 0.5:
        return best
    if named or len(wanted) == 1:
        return None
    if misfits[best] < 0.1 and misfits[rest[0]] > 5 * misfits[best] + 0.02:
        return best
    cause = "Cannot lock on a drive: no channel shows" if misfits[best] > 0.5 else "No one channel clearly is"
    raise PhysrcError(
        f"{cause} the stimulus, of {listed(names)}. "
        "Name the drive with --input, or the responses with --nodes."
    )
