"""The table of an analysis."""

import math

import xarray as xr

from physrc.core.metadata import findings_of
from physrc.plot.labels import shows_range
from physrc.reporting.summary import Summary, decibels, plus_minus, values_of

HEADER = ("degree", "C_d", "C̄_d", "Φ_d", "γ_d (dB)", "C̄_d^γ")
# Above this degree, one that was not detected gets no row.
ALWAYS_SHOWN = 5
INTERNAL = ("degree_targets", "degree_variance")


def summarize(result: xr.Dataset) -> Summary:
    attrs = result.attrs
    nodes = result.sizes["node"]
    plays = f" × {attrs['plays']} plays" if attrs["plays"] > 1 else ""
    title = (
        f"{attrs.get('source', 'recording')}\n{nodes:,} node{'s' * (nodes > 1)}, {attrs['steps_used']:,} of "
        f"{attrs['steps']:,} steps{plays}, {attrs['estimator']} estimator"
    )
    shown = result.degree.values[(result.capacity > 0) | (result.degree <= ALWAYS_SHOWN)]
    rows = [_row(result.sel(degree=degree), shows_range(result)) for degree in shown]
    names = [str(name) for name in result.data_vars if result[name].dims in ((), ("degree",))]
    values = values_of(result, ["degree", *(name for name in names if name not in INTERNAL), "memory"])
    about = {name: attrs.get(name) for name in ("source", "estimator", "noise_source")}
    counts = {name: int(attrs[name]) for name in ("steps", "steps_used", "plays", "lag", "washout")}
    values |= {**about, **counts, "nodes": nodes, "findings": findings_of(result)}
    findings = [f"{finding['code']}: {finding['message']}" for finding in findings_of(result)]
    return Summary(title, HEADER, rows, _facts(result), [*_notes(result), *findings], values)


def _row(at: xr.Dataset, as_range: bool) -> list[str]:
    degree = str(int(at.degree))
    if not at.capacity > 0:
        snr = float(at.snr_upper * (at.noise_floor / at.noise_floor_weakest_mode if as_range else 1))
        share = float(at.capacity_share_upper)
        limits = (
            f"{float(at.capacity_upper):.2g}",
            f"{share:.2g}",
            f"{float(at.representation_energy_upper):.1e}",
            decibels(snr),
            f"{share * snr / (1 + snr):.2g}",
        )
        return [degree, *(f"< {limit}" if at.capacity_upper > 0 else "0" for limit in limits)]
    snr, index = float(at.snr), float(at.noise_aware_capacity)
    if as_range:
        best_index = float(at.noise_aware_capacity_weakest_mode)
        noise_columns = (
            f"{decibels(snr)} … {decibels(float(at.snr_weakest_mode))}",
            f"{index:.3f} … {best_index:.3f}",
        )
    else:
        snr_error = 10 / math.log(10) * float(at.snr_stderr) / snr
        noise_columns = (
            f"{decibels(snr)} ± {max(snr_error, 0.1):.1f}",
            f"{index:.3f} ± {max(float(at.noise_aware_capacity_stderr), 0.001):.3f}",
        )
    energy = float(at.representation_energy)
    energy_error = float(at.representation_energy_stderr)
    percent = max(100 * energy_error / energy, 0.1)
    error = f"{percent:.{int(percent < 1)}f}%" if percent < 50 else f"{energy_error:.0e}"
    return [
        degree,
        plus_minus(float(at.capacity), float(at.capacity_stderr)),
        f"{float(at.capacity_share):.3f}",
        f"{energy:{'.3f' if energy >= 0.1 else '.2e'}} ± {error}",
        *noise_columns,
    ]


def _facts(result: xr.Dataset) -> list[tuple[str, str]]:
    source = result.attrs["noise_source"]
    total = plus_minus(float(result.total_capacity), float(result.total_capacity_stderr))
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
        *((name, f"{decibels(float(floor))} dB{'  (used for γ_d)' * used}") for name, floor, used in floors),
    ]
    if source == "repeats":
        capacity = float(result.consistent_capacity)
        facts.append(
            ("consistency", f"{float(result.consistency):.4f}, with room for a capacity of {capacity:.2f}")
        )
    return facts


def _notes(result: xr.Dataset) -> list[str]:
    notes = [
        "C_d is the capacity, C̄_d its share, Φ_d the share of the states' energy, γ_d that over the noise "
        "floor, and C̄_d^γ the noise-aware index. ± is one standard error; < is a 95% upper limit on a "
        "degree that was not detected."
    ]
    if shows_range(result):
        notes.append(
            "γ_d and C̄_d^γ are ranges because the floors disagree: the unexplained energy is the most "
            "that the noise can be and the weakest mode the least, and one play cannot tell shared noise "
            "from a response that the targets miss. Repeats, or a recording under a constant drive "
            "(--noise), close the range."
        )
    vague = result.degree.values[
        result.representation_energy_stderr * (result.capacity > 0) > result.representation_energy / 2
    ]
    if len(vague):
        notes.append(
            f"Φ_d is within two standard errors of zero for d = {', '.join(map(str, vague))}, although the "
            "capacity there is detected. γ_d is then only a rough guide, which a longer record would sharpen."
        )
    remainders = float((result.mode_score @ result.mode_energy).where(result.target_delay < 0).sum())
    if result.attrs["noise_source"] == "residual" and remainders > 0.5 * result.noise_floor:
        notes.append(
            "Many weak responses were found only as a group, and more probably remain in the residual. "
            "Every floor here may then overstate the noise, and γ_d is a lower limit. Repeats measure the "
            "noise itself."
        )
    if result.attrs["estimator"] == "published":
        notes.append(
            "The published estimator does not subtract chance, and its errors leave that bias out: on short "
            "records it overstates C_d and, by up to tens of dB, Φ_d of the higher degrees."
        )
    if result.total_capacity > result.capacity_bound * (1 + 1e-6):
        notes.append("The total exceeds its bound, so it is partly chance. Use the joint estimator.")
    return notes
