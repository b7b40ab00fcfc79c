"""The checks that come before any fit, in order, and the record as they leave it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from physrc.analysis.checks.drives import is_tonal, loop_period, strongest_dependence, unlooped
from physrc.analysis.checks.findings import Finding, counted
from physrc.analysis.checks.nodes import clipping, dead_finding, live_nodes
from physrc.analysis.checks.timing import response_lag, settling_steps
from physrc.analysis.numerics.bases import Basis
from physrc.analysis.numerics.records import Record, Sample, Stretch
from physrc.analysis.numerics.whitening import Whitening, of_nodes
from physrc.core.errors import PhysrcError

MIN_STEPS = 50
MAX_MODES = 2000
# The fit starts by giving every row this much input history, if that costs at most a twentieth of them.
FIRST_DEPTH = 32
SHORT_STEPS_PER_NODE = 10
SHORT_STEPS = 300


@dataclass(frozen=True)
class Review:
    record: Record
    sample: Sample
    whitening: Whitening
    basis: Basis
    stretch: Stretch
    depth: int
    correlated: bool
    lag: int
    findings: list[Finding]


def review(
    record: Record,
    names: Sequence[str],
    *,
    align: bool = True,
    lag: int | None = None,
    one_play: bool = False,
    max_depth: int = FIRST_DEPTH,
    silent: Sequence[int] = (),
) -> Review:
    """Check a record and put right what can be. `lag` and the `silent` nodes come from an earlier fit."""
    check_input(record.input)
    tonal = is_tonal(record.input)
    record, findings = (record, []) if tonal else _without_loops(record)
    if one_play:
        record = replace(record, read=lambda rows, read=record.read: read(rows)[:1], plays=1)  # type: ignore[misc]
    sample = Sample.of(record)
    nodes, node_findings = live_nodes(sample.states, names)
    findings += node_findings
    if len(silent):
        findings.append(dead_finding([names[node] for node in silent], "held only faint noise"))
        nodes = np.setdiff1d(nodes, silent)
    if not len(nodes):
        raise PhysrcError("Every node is constant or missing, so there is nothing to analyse. Check `nodes`.")
    whole = np.isfinite(of_nodes(sample.states, nodes)).all(axis=(0, 2))
    drive = record.input[sample.rows]
    check_input(drive)
    basis, dependence = Basis.of(drive), strongest_dependence(drive)
    correlated = tonal or dependence is not None
    # Correlated targets are nearly dependent, which float32 cannot resolve.
    dtype = np.float64 if correlated else np.float32

    def prepared(record: Record) -> tuple[Whitening, Stretch]:
        history = np.where(whole, sample.history(record), -1)
        usable = history >= 0
        if usable.sum() < MIN_STEPS:
            raise too_few_steps(int(usable.sum()), record.steps)
        whitening = Whitening.of(sample.states, usable, nodes, min(int(usable.sum()) // 3, MAX_MODES))
        modes = np.empty((len(usable), whitening.rank), dtype)
        whitening.average_into(modes, sample.states)
        modes[~usable] = 0
        return whitening, Stretch(basis.factors(record.input[sample.rows], dtype), modes, history)

    whitening, stretch = prepared(record)
    findings += _holes(whole, drive)
    if lag is None:
        lag = response_lag(stretch, basis.max_powers, correlated) if align and not tonal else 0
    if lag:
        record = record.aligned(lag)
        whitening, stretch = prepared(record)
        findings.append(_misaligned(lag))
    depth = stretch.deepest(0.95, max_depth)
    if washout := settling_steps(stretch, record.position[sample.rows], depth):
        record = replace(record, washout=washout)
        whitening, stretch = prepared(record)
        findings.append(_transient(washout))

    findings += _correlation(tonal, dependence)
    findings += clipping(sample.states, nodes, names)
    findings += _shortness(round(record.steps * np.mean(stretch.history >= 0)), whitening)
    return Review(record, sample, whitening, basis, stretch, depth, correlated, lag, findings)


def too_few_steps(usable: int, steps: int) -> PhysrcError:
    seen = (
        f"has {counted(steps, 'step')}" if usable == steps else f"leaves {usable} of {steps:,} steps usable"
    )
    return PhysrcError(f"Too few steps: the record {seen}, and {MIN_STEPS} are the least. Record for longer.")


def check_input(input: np.ndarray) -> None:
    known = input[np.isfinite(input).all(axis=1)]
    if len(known) < MIN_STEPS:
        raise too_few_steps(len(known), len(input))
    constant = np.flatnonzero(np.ptp(known, axis=0) <= 1e-14 * np.abs(known[0]))
    if len(constant):
        which = "The input" if input.shape[1] == 1 else f"Input channel {constant[0]}"
        raise PhysrcError(
            f"{which} is constant, so nothing can be computed from it. Choose the one that varies."
        )


def _without_loops(record: Record) -> tuple[Record, list[Finding]]:
    period = loop_period(record.input)
    if period is None:
        return record, []
    if period < MIN_STEPS:
        raise PhysrcError(
            f"The input repeats every {period} steps. Any response with that period would pass for a "
            f"function of it, so memory and degree cannot be known. Drive with at least {MIN_STEPS} "
            "distinct random steps."
        )
    looped = unlooped(record, period)
    message = (
        f"The input loops every {period:,} steps. Only distinct steps count, so the record is taken as "
        f"{counted(looped.plays, 'play')} of those steps. A longer sequence would narrow the error bars."
    )
    return looped, [Finding("repeating_input", message)]


def _holes(whole: np.ndarray, drive: np.ndarray) -> list[Finding]:
    unknown = ~np.isfinite(drive).all(axis=1)
    holes = int(np.sum(~whole | unknown))
    if not holes:
        return []
    also = ", with the steps whose delays reach a missing input" if unknown.any() else ""
    message = (
        f"Values are missing in {holes:,} of {len(whole):,} steps checked. Those steps are left out{also}; "
        "the others keep their delays. Look for overflow or dropped samples."
    )
    return [Finding("missing_values", message)]


def _misaligned(lag: int) -> Finding:
    seen = "before the input that causes them" if lag < 0 else "after the input, with nothing sooner"
    message = (
        f"The states respond {counted(abs(lag), 'step')} {seen}. The input was moved to match, and delays "
        "count from there; align=False (--no-align) keeps the rows as given. Check the trigger and the "
        "latency."
    )
    return Finding("misaligned", message)


def _transient(washout: int) -> Finding:
    message = (
        f"The states begin with a transient. The first {washout:,} steps of each segment are left out. Let "
        "the drive run for that long before recording."
    )
    return Finding("drift", message)


def _correlation(tonal: bool, dependence: tuple[float, int] | None) -> list[Finding]:
    if tonal:
        message = (
            "The input is little more than a sine, whose past follows from its present. The capacity of "
            "degree d tells only whether the states hold that harmonic, at most 2 for each; memory, and "
            "the capacity under any other drive, cannot be known. Drive with independent random values."
        )
    elif dependence is not None:
        correlation, lag = dependence
        between = f"steps {lag} apart" if lag else "its channels"
        message = (
            f"The input is correlated ({correlation:.2f} between {between}). Each target counts only for "
            "what it adds to lower degrees and shorter delays, so the input's own memory is not credited "
            "to the device, and the figures hold for this input alone. Independent random values give "
            "figures that carry over."
        )
    else:
        return []
    return [Finding("correlated_input", message)]


def _shortness(steps: int, whitening: Whitening) -> list[Finding]:
    nodes = len(whitening.nodes)
    wanted = max(SHORT_STEPS_PER_NODE * nodes, SHORT_STEPS)
    if whitening.left_out:
        done = f"Only the {whitening.rank:,} strongest modes can be read, so capacities are lower limits."
    elif steps < wanted:
        done = "Chance is subtracted, but weak targets go unseen, so capacities may be low."
    else:
        return []
    message = (
        f"{counted(steps, 'step')} are few for {counted(nodes, 'node')}. {done} Record at least {wanted:,} "
        "steps, or read fewer nodes."
    )
    return [Finding("short_record", message)]
