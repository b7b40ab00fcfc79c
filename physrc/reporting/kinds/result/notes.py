"""The notes below the table of an analysis."""

from collections.abc import Iterator

import xarray as xr

from physrc.core.conventions import CLEAR_DIFFERENCE
from physrc.core.findings import read_findings
from physrc.core.ranges import least_floor, shows_range
from physrc.reporting.parts import FINDING, SYMBOLS, Note


def build_notes(result: xr.Dataset) -> list[Note]:
    """What the symbols mean, why a figure needs care, and the findings."""
    symbols = Note(
        SYMBOLS,
        "C_d is the information processing capacity, C̄_d its share, Φ_d the share of the states' energy, γ_d "
        "that over the noise floor, and C̄_d^γ the noise-aware index. ± is one standard error; < is a 95% "
        "upper limit on a degree that was not detected.",
    )
    findings = [Note(FINDING, f"{code}: {message}") for code, message in read_findings(result)]
    return [symbols, *_list_cautions(result), *findings]


def exceeds_bound(result: xr.Dataset) -> bool:
    """Whether the total is more than the nodes can hold, beyond rounding."""
    return bool(result.total_capacity > result.capacity_bound * (1 + 1e-6))


def _list_cautions(result: xr.Dataset) -> Iterator[Note]:
    if shows_range(result):
        yield Note(
            "ranges",
            f"γ_d is {'a range' if least_floor(result) else 'a lower limit'}, because the record does not "
            "show how much of the unexplained energy is noise. Repeats, or a stimulus with replayed "
            "stretches, measure it.",
        )
    is_vague = result.representation_energy < CLEAR_DIFFERENCE * result.representation_energy_stderr
    if vague := result.degree.values[is_vague & (result.capacity > 0)].tolist():
        yield Note(
            "vague_energy",
            f"Φ_d is within two standard errors of zero for d = {', '.join(map(str, vague))}, although the "
            "capacity there is detected. γ_d is then only a rough guide, which a longer record would "
            "sharpen.",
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
