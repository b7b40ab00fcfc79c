"""The table of an analysis."""

import xarray as xr

from physrc.core.conventions import SHOWN_DEGREES
from physrc.core.findings import read_findings
from physrc.core.formatting import format_count, format_decibels, format_decibels_with_error, format_error
from physrc.core.results import shows_range
from physrc.reporting.summary import Summary, extract_values

HEADER = ("degree", "C_d", "C̄_d", "Φ_d", "γ_d (dB)", "C̄_d^γ")
INTERNAL = ("degree_targets", "degree_variance")


def build_table(result: xr.Dataset) -> Summary:
    """A row for each degree that is always shown or was detected."""
    attrs = result.attrs
    nodes = result.sizes["node"]
    repeats = f" × {attrs['plays']} repeats" if attrs["plays"] > 1 else ""
    title = (
        f"{attrs.get('source', 'recording')}\n{format_count(nodes, 'node')}, {attrs['steps_used']:,} of "
        f"{attrs['steps']:,} steps{repeats}, {attrs['estimator']} estimator"
    )
    shown = result.degree.values[(result.capacity > 0) | (result.degree <= SHOWN_DEGREES)]
    rows = [_build_row(result.sel(degree=degree), shows_range(result)) for degree in shown]
    names = [str(name) for name in result.data_vars if result[name].dims in ((), ("degree",))]
    values = extract_values(result, ["degree", *(name for name in names if name not in INTERNAL), "memory"])
    about = {name: attrs.get(name) for name in ("source", "estimator", "noise_source")}
    counts = {name: int(attrs[name]) for name in ("steps", "steps_used", "plays", "lag", "washout")}
    values |= {
        **about,
        **counts,
        "nodes": nodes,
        "findings": [finding._asdict() for finding in read_findings(result)],
    }
    return Summary(title, HEADER, rows, _list_facts(result), values=values)


def _build_row(at: xr.Dataset, as_range: bool) -> list[str]:
    degree = str(int(at.degree))
    if not at.capacity > 0:
        snr = float(at.snr_upper * (at.noise_floor / at.noise_floor_weakest_mode if as_range else 1))
        share = float(at.capacity_share_upper)
        limits = (
            f"{float(at.capacity_upper):.2g}",
            f"{share:.2g}",
            f"{float(at.representation_energy_upper):.1e}",
            format_decibels(snr),
            f"{share * snr / (1 + snr):.2g}",
        )
        return [degree, *(f"< {limit}" if at.capacity_upper > 0 else "0" for limit in limits)]
    snr, index = float(at.snr), float(at.noise_aware_capacity)
    if as_range:
        best_index = float(at.noise_aware_capacity_weakest_mode)
        noise_columns = (
            f"{format_decibels(snr)} … {format_decibels(at.snr_weakest_mode)}",
            f"{index:.3f} … {best_index:.3f}",
        )
    else:
        noise_columns = (
            format_decibels_with_error(snr, at.snr_stderr),
            format_error(index, at.noise_aware_capacity_stderr, 3),
        )
    energy = float(at.representation_energy)
    energy_error = float(at.representation_energy_stderr)
    percent = max(100 * energy_error / energy, 0.1)
    error = f"{percent:.{int(percent < 1)}f}%" if percent < 50 else f"{energy_error:.0e}"
    return [
        degree,
        format_error(at.capacity, at.capacity_stderr),
        f"{float(at.capacity_share):.3f}",
        f"{energy:{'.3f' if energy >= 0.1 else '.2e'}} ± {error}",
        *noise_columns,
    ]


def _list_facts(result: xr.Dataset) -> list[tuple[str, str]]:
    source = result.attrs["noise_source"]
    total = format_error(result.total_capacity, result.total_capacity_stderr)
    floors = [
        ("noise floor, as published", result.noise_floor_published, source == "weakest mode"),
        ("noise floor, weakest mode", result.noise_floor_weakest_mode, shows_range(result)),
        ("noise floor, unexplained energy", result.unexplained_energy, source == "residual"),
    ]
    if source in ("repeats", "constant drive"):
        floors.append((f"noise floor, from {source}", result.noise_floor, True))
    total = total if result.total_capacity > 0 else "0 detected,"
    facts = [
        ("total capacity", f"{total} of at most {int(result.capacity_bound):,}"),
        ("effective rank", f"{float(result.effective_rank):.2f}"),
        *((name, f"{format_decibels(floor)} dB{'  (used for γ_d)' * used}") for name, floor, used in floors),
    ]
    if source == "repeats":
        capacity = float(result.consistent_capacity)
        facts.append(
            ("consistency", f"{float(result.consistency):.4f}, with room for a capacity of {capacity:.2f}")
        )
    return facts
