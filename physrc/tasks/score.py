"""`score_tasks`: from a recording and targets to a labelled Dataset."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import xarray as xr

from physrc.analysis.arrays import diagnose_recording
from physrc.analysis.settings import Settings
from physrc.benchmarks.input_channel import InputChannel
from physrc.core.errors import PhysrcError, check_choice, check_number
from physrc.core.findings import encode_findings, read_findings
from physrc.core.messages import progress
from physrc.core.metadata import stamp, without_stale_command
from physrc.core.recording import check_recording
from physrc.diagnostics.diagnose import CheckedRecord
from physrc.diagnostics.input import InputKind
from physrc.numerics.whitening import mode_span
from physrc.tasks import thresholds
from physrc.tasks.components import Components
from physrc.tasks.mode_scores import mode_scores
from physrc.tasks.rank import generalization_rank_upper, kernel_rank
from physrc.tasks.ridge import Features, HeldOut, hold_out, split
from physrc.tasks.targets import Targets, Task, make_targets, usual_targets

MIN_STEPS = 30


def score_tasks(
    recording: xr.Dataset,
    targets: Targets | None = None,
    *,
    channel: str | None = None,
    folds: int = 5,
    estimator: str = "joint",
    align: bool = True,
    onset_threshold: float = 0.01,
    offset_threshold: float = 0.01,
    rank_threshold: float = 0.01,
    recent_inputs: int = 3,
) -> xr.Dataset:
    """Say how well a linear readout computes each target, and which modes it draws on.

    Parameters
    ----------
    recording
        Where it holds repeats, the scores describe one repeat.
    targets
        {name: one value for each step}, with NaN for steps to leave out, or the names of built-in tasks:
        narmaN, parityN, delayN, forecastN, sine and, for a periodic input, square, triangle, sawtooth,
        cosine and double. A mapping may hold both. Left out: the usual tasks for this kind of input.
    channel
        The input channel that built-in tasks derive from, where there are several. Left out: the first.
    folds
        The record is cut into this many parts, and each is predicted from the others.
    estimator
        "joint" takes the null bias out of the mode scores and capacities; "published" is the paper's formula.
    align
        Correct a lag between the input and the states, as `analyze` does.
    onset_threshold, offset_threshold
        The paper's δ_on and δ_off.
    rank_threshold
        The ranks count singular values above this share of the states' largest.
    recent_inputs
        The generalisation rank compares histories that share this many last inputs.

    Returns
    -------
    xarray.Dataset
        Along `target`: `nmse` and `nmse_stderr` on held-out steps; the same error from the input alone
        (`nmse_input`) and from a delay line (`nmse_delay_line`); `target_capacity`, `mode_score`,
        `onset_mode`, `offset_mode` and `modes_used`. Also `kernel_rank` and `generalization_rank_upper`.

    Examples
    --------
    >>> import physrc
    >>> score_tasks(physrc.simulate(steps=1000), ["narma10", "parity2"]).mode_score.dims
    ('target', 'mode')
    """
    check_number("folds", folds, 3, 20, whole=True)
    check_number("recent_inputs", recent_inputs, 1, 50, whole=True)
    check_number("rank_threshold", rank_threshold, 0, 1)
    settings = Settings.pick(locals())
    recording = without_stale_command(check_recording(recording))
    checked = diagnose_recording(recording, settings.align)
    record = checked.timeline
    names = recording.channel.values if "channel" in recording.input.dims else ["input"]
    drives = {
        str(name): InputChannel(u, record.position) for name, u in zip(names, record.input.T, strict=True)
    }
    channel = next(iter(drives)) if channel is None else str(channel)
    check_choice("channel", channel, drives)
    chosen = (
        usual_targets(drives[channel], checked.input_kind, 2 * MIN_STEPS)
        if targets is None
        else make_targets(targets, drives[channel])
    )
    usable, place = (
        np.flatnonzero(checked.settled_rows() & (record.history >= checked.depth)),
        _places(checked),
    )
    groups = _group_by_steps(chosen, usable, place, max(MIN_STEPS, 4 * folds))
    components = Components(checked, usable)
    taps = max(2, min(len(components.energy) // len(drives), checked.depth + 1))
    baselines = {"input": _delay_line(drives, 1), "delay_line": _delay_line(drives, taps)}
    parts = [
        _score_group(
            group, split(steps, place, folds), len(_distinct(steps, place)), components, baselines, estimator
        )
        for steps, group in progress(groups, "Scoring tasks")
    ]
    if checked.lag:
        remark = (
            f"was not moved with the input. If it was made from the input, shift it by {checked.lag:+d} rows"
        )
        chosen = [target if target.built_in else replace(target, remark=remark) for target in chosen]
    remarks = json.dumps({target.name: target.remark for target in chosen if target.remark})
    result = xr.concat(parts, "target").sel(target=[target.name for target in chosen])
    result.attrs["remarks"] = remarks
    spans = mode_span(result.mode_score.values, onset_threshold, offset_threshold)
    for name, values in zip(("onset_mode", "offset_mode", "modes_used"), spans, strict=True):
        result[name] = "target", values
    result["mode_energy"] = "mode", components.energy
    result["kernel_rank"] = kernel_rank(components.energy, rank_threshold)
    result["generalization_rank_upper"] = float(
        np.nan
        if checked.correlated
        else generalization_rank_upper(
            components, checked, _distinct(usable, place), recent_inputs, rank_threshold
        )
    )
    result.attrs |= {
        **stamp("tasks"),
        **{name: recording.attrs.get(name, "") for name in ("source", "history")},
        "onset_threshold": onset_threshold,
        "offset_threshold": offset_threshold,
        "rank_threshold": rank_threshold,
        **({"channel": channel} if len(drives) > 1 else {}),
        "folds": folds,
        "estimator": estimator,
        "recent_inputs": recent_inputs,
        "align": int(bool(align)),
        "lag": checked.lag,
        "washout": record.washout,
        "nodes": len(checked.whitening.nodes),
        "taps": taps,
        "findings": encode_findings([*read_findings(recording), *checked.findings]),
    }
    time = {"time": recording.time.variable} if "time" in recording.coords else {}
    return result.assign_coords(mode=np.arange(len(components.energy)), **time)


def _places(checked: CheckedRecord) -> np.ndarray:
    """The same number for steps at which a looping input comes round again. A wave is meant to loop."""
    steps = np.arange(checked.timeline.steps)
    return (
        steps % checked.loop.period
        if checked.loop and checked.input_kind is not InputKind.PERIODIC
        else steps
    )


def _distinct(steps: np.ndarray, place: np.ndarray) -> np.ndarray:
    """Of steps at the same place in a loop, only the first."""
    return np.sort(steps[np.unique(place[steps], return_index=True)[1]])


def _group_by_steps(
    targets: Sequence[Task], usable: np.ndarray, place: np.ndarray, min_steps: int
) -> list[tuple[np.ndarray, list[Task]]]:
    """Each target is scored on all the steps that it has; those that have the same ones share the work."""
    groups = defaultdict(list)
    for target in targets:
        known = np.isfinite(target.values[usable])
        if (count := len(_distinct(usable[known], place))) < min_steps:
            raise PhysrcError(
                f"The target {target.name!r} has {count} usable steps and needs {min_steps}. "
                "Record for longer without gaps or breaks, or choose a task with a shorter memory."
            )
        if np.ptp(target.values[usable[known]]) == 0:
            raise PhysrcError(f"The target {target.name!r} is constant, so there is nothing to compute.")
        groups[known.tobytes()].append(target)
    return [(usable[np.frombuffer(known, bool)], group) for known, group in groups.items()]


def _delay_line(drives: dict[str, InputChannel], taps: int) -> Features:
    def features(steps: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for rows in np.array_split(steps, 1 + len(steps) // 16_384):
            yield rows, np.hstack([drive.taps(rows, taps) for drive in drives.values()])

    return features


def _score_group(
    group: Sequence[Task],
    folds: list[list[np.ndarray]],
    distinct: int,
    components: Components,
    baselines: dict[str, Features],
    estimator: str,
) -> xr.Dataset:
    batches = [batch for fold in folds for batch in fold]
    steps = np.concatenate(batches)
    truth = np.full((len(group[0].values), len(group)), np.nan)
    truth[steps] = np.column_stack([target.values[steps] for target in group])
    mean, scale = truth[steps].mean(axis=0), np.ptp(truth[steps], axis=0)
    targets = (truth - mean) / scale
    held = hold_out(components.principal(), targets, folds)

    modes = len(components.energy)
    # With nearly as many modes as steps any target fits, so only the strongest can be judged.
    scored = modes if estimator == "published" else min(modes, distinct // thresholds.STEPS_PER_MODE)
    scores, null_bias = mode_scores(components.modes(scored), targets, batches, distinct)
    if estimator == "joint":
        scores = _cap_by_held_out_error(scores - null_bias, held, scored / (distinct * (1 - 1 / len(folds))))
    two_valued = (truth[steps] == truth[steps].min(axis=0)) | (truth[steps] == truth[steps].max(axis=0))
    per_target = {
        "nmse": held.nmse,
        "nmse_stderr": held.stderr,
        "accuracy": np.where(two_valued.all(axis=0), held.accuracy, np.nan),
        "ridge": held.ridge,
        **{f"nmse_{name}": hold_out(features, targets, folds).nmse for name, features in baselines.items()},
        "target_capacity": scores.sum(axis=1),
        "modes_scored": np.full(len(group), scored),
        "steps_scored": np.full(len(group), len(steps)),
    }
    return xr.Dataset(
        {
            **{name: ("target", values) for name, values in per_target.items()},
            "mode_score": (("target", "mode"), np.pad(scores, ((0, 0), (0, modes - scored)))),
            "truth": (("time", "target"), truth),
            "prediction": (("time", "target"), held.prediction * scale + mean),
        },
        {"target": [target.name for target in group]},
    )


def _cap_by_held_out_error(scores: np.ndarray, held: HeldOut, modes_per_step: float) -> np.ndarray:
    """Scale a target's scores down to the most that its held-out error allows.

    A smooth or drifting record has fewer independent steps than any correction can tell from the fit alone.
    """
    # Learning its weights from a finite record raises a readout's error by up to 1 / (1 − modes_per_step).
    most = np.where(held.nmse < 1, 1 - (held.nmse - 2 * held.stderr) * (1 - modes_per_step), 0)
    capacity = scores.sum(axis=1)
    shares = np.divide(np.clip(capacity, 0, most), capacity, out=np.zeros_like(most), where=capacity > 0)
    return scores * shares[:, None] + 0.0
