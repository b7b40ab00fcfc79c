"""The checks that come before any fit, in order, and the record as they leave it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from physrc.core.errors import PhysrcError
from physrc.core.findings import Finding, counted, listed
from physrc.diagnostics.alignment import refined_lag, repeat_lags, response_lag, with_repeats_aligned
from physrc.diagnostics.bad_nodes import clipping, dead_finding, live_nodes, silent_nodes
from physrc.diagnostics.input import (
    barely_swings,
    loop_of,
    strongest_dependence,
    tonal_channels,
    unlooped,
)
from physrc.diagnostics.washout import settling_steps, starts_badly
from physrc.numerics.least_squares import Fit
from physrc.numerics.polynomials import Basis
from physrc.numerics.record import RawSample, Record, Sample
from physrc.numerics.whitening import Whitening, take_nodes

MIN_STEPS = 50
MAX_MODES = 2000
# The fit starts by giving every row this much input history, if that costs at most a twentieth of them.
FIRST_DEPTH = 32
SHORT_STEPS_PER_NODE = 10
SHORT_STEPS = 300


@dataclass(frozen=True)
class CheckedRecord:
    record: Record
    raw_sample: RawSample
    whitening: Whitening
    basis: Basis
    sample: Sample
    depth: int
    correlated: bool
    tonal: bool
    lag: int
    findings: list[Finding]


@dataclass(frozen=True)
class Hindsight:
    """What a fit has shown, which sees finer than the checks before it."""

    lag: int
    washout: int
    silent: list[int]  # nodes that hold only faint noise


def hindsight_from(checked: CheckedRecord, fit: Fit) -> Hindsight | None:
    """None where the fit confirms the review."""
    record, whitening = checked.record, checked.whitening
    position = record.position[checked.raw_sample.rows]
    lag = refined_lag(fit, whitening.loadings, checked.basis.max_powers, checked.lag, checked.correlated)
    washout, silent = record.washout, silent_nodes(fit, whitening).tolist()
    if not washout and starts_badly(fit, position):
        washout = settling_steps(checked.sample, position, fit.depth, fit.targets[1:])
    return (
        Hindsight(lag, washout, silent)
        if (lag, washout, silent) != (checked.lag, record.washout, [])
        else None
    )


def diagnose(
    record: Record,
    names: Sequence[str],
    *,
    align: bool = True,
    one_repeat: bool = False,
    max_depth: int = FIRST_DEPTH,
    hindsight: Hindsight | None = None,
) -> CheckedRecord:
    """Check a record and put right what can be."""
    check_input(record.input)
    if barely_swings(record.input):
        raise PhysrcError(
            "The input swings only a few times in all these steps, so any drift would pass for a response "
            "and nothing can be known. Drive with independent random values, or record for much longer."
        )
    tones = tonal_channels(record.input)
    tonal = bool(tones.any())
    record, findings = (record, []) if tones.all() else _without_loops(record)
    if one_repeat:
        record = record.first_repeat()
    raw_sample = RawSample.of(record)
    nodes, node_findings = live_nodes(raw_sample.states, names)
    findings += node_findings
    if hindsight and (silent := hindsight.silent):
        findings.append(dead_finding([names[node] for node in silent], "held only faint noise"))
        nodes = np.setdiff1d(nodes, silent)
    if not len(nodes):
        raise PhysrcError("Every node is constant or missing, so there is nothing to analyse. Check `nodes`.")
    whole, drive = (
        np.isfinite(take_nodes(raw_sample.states, nodes)).all(axis=(0, 2)),
        record.input[raw_sample.rows],
    )
    findings += _missing_values(whole, drive)
    if align and record.repeats > 1 and not tonal and (lags := repeat_lags(raw_sample.states, nodes)).any():
        record = with_repeats_aligned(record, lags)
        raw_sample = RawSample.of(record)
        whole = np.isfinite(take_nodes(raw_sample.states, nodes)).all(axis=(0, 2))
        findings.append(_repeats_misaligned(lags))
    check_input(drive)
    basis, dependence = Basis.of(drive), strongest_dependence(drive)
    correlated = tonal or dependence is not None
    # Correlated targets are nearly dependent, which float32 cannot resolve.
    dtype = np.float64 if correlated else np.float32

    def prepared(record: Record) -> tuple[Whitening, Sample]:
        history = np.where(whole, raw_sample.history(record), -1)
        usable = history >= 0
        if usable.sum() < MIN_STEPS:
            raise too_few_steps(int(usable.sum()), record.steps)
        whitening = Whitening.of(raw_sample.states, usable, nodes, min(int(usable.sum()) // 3, MAX_MODES))
        modes = np.empty((len(usable), whitening.rank), dtype)
        whitening.average_into(modes, raw_sample.states)
        modes[~usable] = 0
        return whitening, Sample(basis.factors(record.input[raw_sample.rows], dtype), modes, history)

    whitening, sample = prepared(record)
    if hindsight:
        lag = hindsight.lag
    else:
        lag = response_lag(sample, basis.max_powers, correlated) if align and not tones.all() else 0
    if lag:
        record = record.aligned(lag)
        whitening, sample = prepared(record)
        findings.append(_misaligned(lag))
    depth = sample.deepest(0.95, max_depth)
    washout = (
        hindsight.washout if hindsight else settling_steps(sample, record.position[raw_sample.rows], depth)
    )
    if washout:
        record = replace(record, washout=washout)
        whitening, sample = prepared(record)
        findings.append(_transient(washout))

    findings += _correlation(tonal, dependence)
    findings += clipping(raw_sample.states, nodes, names)
    findings += _shortness(round(record.steps * np.mean(sample.history >= 0)), whitening)
    return CheckedRecord(
        record, raw_sample, whitening, basis, sample, depth, correlated, tonal, lag, findings
    )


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
    if (loop := loop_of(record.input)) is None:
        return record, []
    rows, period = loop
    if period < MIN_STEPS:
        raise PhysrcError(
            f"The input repeats every {period} steps. Any response with that period would pass for a "
            f"function of it, so memory and degree cannot be known. Drive with at least {MIN_STEPS} "
            "distinct random steps."
        )
    looped = unlooped(record, rows, period)
    message = (
        f"The input loops every {period:,} steps. Only distinct steps count, so the record is taken as "
        f"{counted(looped.repeats, 'play')} of those steps. A longer sequence would narrow the error bars."
    )
    return looped, [Finding("repeating_input", message)]


def _missing_values(whole: np.ndarray, drive: np.ndarray) -> list[Finding]:
    unknown = ~np.isfinite(drive).all(axis=1)
    missing = int(np.sum(~whole | unknown))
    if not missing:
        return []
    also = ", with the steps whose delays reach a missing input" if unknown.any() else ""
    message = (
        f"Values are missing in {missing:,} of {len(whole):,} steps checked. Those steps are left out{also}; "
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


def _repeats_misaligned(lags: np.ndarray) -> Finding:
    seen = listed([f"play {repeat} by {lag:+d}" for repeat, lag in enumerate(lags) if lag])
    message = (
        f"The repeats are out of step with each other ({seen} steps). They were moved to match, which would "
        "otherwise count as noise. Trigger each capture from the generator."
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
