"""The notes below the table of an analysis."""

from collections.abc import Iterator

import xarray as xr

from physrc.core.conventions import CLEAR_DIFFERENCE, RESOLVED_DEGREES, SHOWN_DEGREES
from physrc.core.findings import read_findings
from physrc.core.ranges import capacity_headroom, least_floor, shows_range
from physrc.reporting.parts import FINDING, SYMBOLS, Note

# In characters: about a dozen lines.
SCREEN_OF_FINDINGS = 1100
# Findings after which the data stay as they were.
REMARKS = (
    "missed_response",
    "unusable_replays",
    "spectral_line",
    "signal_dependent_noise",
    "structured_residual",
    "dominant_node",
    "changing_device",
    "drift",
)


def build_notes(result: xr.Dataset) -> list[Note]:
    """What the symbols mean, why a figure needs care, and the findings."""
    symbols = Note(
        SYMBOLS,
        "C_d is the information processing capacity, C̄_d its share, Φ_d the share of the states' energy, γ_d "
        "that over the noise floor, and C̄_d^γ the noise-aware index. ± is one standard error; < is a 95% "
        "upper limit on a degree that was not detected.",
    )
    return [symbols, *_list_cautions(result), *_list_findings(result)]


def _list_findings(result: xr.Dataset) -> Iterator[Note]:
    """Where there is much to say, remarks on the device are cut to their first sentence."""
    findings = read_findings(result)
    is_crowded = sum(len(message) for _, message in findings) > SCREEN_OF_FINDINGS
    cut = {code for code, _ in findings if is_crowded and code in REMARKS}
    for code, message in findings:
        first, stop, _ = message.partition(". ")
        yield Note(FINDING, f"{code}: {first + stop.strip() if code in cut else message}")
    if cut:
        yield Note(FINDING, "The report (--report) has these findings in full, with what to do about each.")


def exceeds_bound(result: xr.Dataset) -> bool:
    """Whether the total is more than the nodes can hold, beyond rounding."""
    return bool(result.total_capacity > result.capacity_bound * (1 + 1e-6))


def _list_cautions(result: xr.Dataset) -> Iterator[Note]:
    if shows_range(result):
        reason = "the noise was measured only roughly. A longer record narrows it"
        if result.attrs["noise_source"] == "residual":
            reason = (
                "the record does not show how much of the unexplained energy is noise. Repeats measure it"
            )
        yield Note(
            "ranges", f"γ_d is {'a range' if least_floor(result) else 'a lower limit'}, because {reason}."
        )
    if capacity_headroom(result) > 0:
        yield Note(
            "open_shares",
            "C̄_d is a range, because the whole capacity is. What was missed lies mostly above degree "
            f"{RESOLVED_DEGREES}, so C_d and C̄_d may be higher there.",
        )
    is_vague = result.representation_energy < CLEAR_DIFFERENCE * result.representation_energy_stderr
    if vague := result.degree.values[
        is_vague & (result.capacity > 0) & (result.degree <= SHOWN_DEGREES)
    ].tolist():
        yield Note(
            "vague_energy",
            f"Φ_d is within two standard errors of zero for d = {', '.join(map(str, vague))}, so γ_d is "
            "only a rough guide there.",
        )
    if result.attrs["estimator"] == "published":
        yield Note(
            "published_bias",
            "The published estimator does not subtract chance, and its errors leave that bias out: on short "
            "records it overstates C_d and, by up to tens of dB, Φ_d of the higher degrees.",
        )
    if exceeds_bound(result):
        yield Note(
            "above_bound", "The total exceeds its bound, so it is partly chance. Use the joint estimator."
        )
