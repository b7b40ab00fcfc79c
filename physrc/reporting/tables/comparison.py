"""The table of a comparison, and what it means in words."""

import json
import math

import xarray as xr

from physrc.reporting.summary import Summary, decibels, plus_minus, values_of

SHOWN_DEGREES = 5
# Higher degrees get a row only if some system has this much there.
WORTH_A_ROW = 0.05
SYMBOLS = {"spectral_radius": "ρ", "input_scaling": "ι", "bias_scaling": "β", "leak_rate": "leak"}
NOISES = {
    "equal": "equal and independent on every node, as the device's is",
    "shaped": "with the device's own SNR on each node, and its correlations",
    "given": "equal and independent on every node, as asked",
}
DIFFERENCES = {
    "node_count": "number of live nodes, which bounds the total",
    "estimator": "estimator: analyse them alike",
    "input_law": "input's law, on which capacities by degree depend",
}


def summarize(comparison: xr.Dataset) -> Summary:
    first, *others = names = comparison.system.values.tolist()
    against_esn = comparison.attrs["against"] == "esn"
    header = ["degree", first, *(cell for name in others for cell in (name, f"{first} is"))]
    shown = (comparison.degree <= SHOWN_DEGREES) | (comparison.capacity.max("system") >= WORTH_A_ROW)
    rows = [_row(str(d), comparison.sel(degree=d), "") for d in comparison.degree.values[shown.values]]
    rows.append(_row("total", comparison, "total_"))
    facts = _esn_facts(comparison) if against_esn else [_about(comparison.sel(system=name)) for name in names]
    notes = [_standing(comparison, name) for name in others]
    notes += _esn_notes(comparison) if against_esn else _unlike(comparison)
    notes += _control_notes(comparison) if "capacity_credited" in comparison else []
    notes.append(
        "Entries are C_d ± one standard error; < is a 95% limit on an undetected degree."
        + " In brackets is the standard deviation over other networks at those settings." * against_esn
        + " Ahead and behind mean by more than twice these, combined."
    )
    for system in (
        comparison.sel(system=name) for name in names if not against_esn or name not in names[1:3]
    ):
        if codes := dict.fromkeys(finding["code"] for finding in json.loads(system.findings.item() or "[]")):
            notes.append(f"The checks found in {system.system.item()}: {', '.join(codes)}. See its analysis.")
    kept = [
        str(name) for name, v in comparison.data_vars.items() if "mode" not in v.dims and name != "findings"
    ]
    values = values_of(comparison, ["system", "degree", "setting", *kept])
    values |= {name: comparison.attrs[name] for name in ("against", "measure")}
    title = f"{first} against {', '.join(others)}"
    if against_esn:
        nodes, steps = int(comparison.node_count[0]), int(comparison.steps_used[0])
        title = (
            f"{comparison.attrs['source']}\nagainst ESNs of {_nodes(nodes)}, on its {steps:,} steps of input"
        )
    return Summary(title, header, rows, facts, notes, values)


def _row(label: str, at: xr.Dataset, prefix: str) -> list[str]:
    row = [label]
    for index in range(at.sizes["system"]):
        system = at.isel(system=index)
        value, spread = (
            float(system[f"{prefix}capacity"]),
            float(system.get(f"{prefix}capacity_spread", math.nan)),
        )
        if value > 0:
            cell = plus_minus(value, float(system[f"{prefix}capacity_stderr"]))
        else:
            limit = 0.0 if prefix else float(system.capacity_upper)
            cell = "" if math.isnan(value) else f"< {limit:.2g}" if limit > 0 else "none found"
        row.append(cell + f" ({spread:.2f})" * (spread >= 0))
        row += [system[f"{prefix}verdict"].item()] * (index > 0)
    return row


def _nodes(count: int) -> str:
    return f"{count:,} node{'s' * (count != 1)}"


def _about(system: xr.Dataset) -> tuple[str, str]:
    size = f"{_nodes(int(system.node_count))}, {int(system.steps_used):,} steps"
    return system.system.item(), f"{size}, noise floor {decibels(float(system.noise_floor))} dB"


def _degrees(comparison: xr.Dataset, name: str, verdict: str) -> str:
    degrees = comparison.degree.values[comparison.verdict.sel(system=name).values == verdict]
    return f"degree{'s' * (len(degrees) > 1)} {', '.join(map(str, degrees))}" if len(degrees) else ""


def _standing(comparison: xr.Dataset, name: str) -> str:
    parts = [
        f"{word} at {where}" for word in ("ahead", "behind") if (where := _degrees(comparison, name, word))
    ]
    first, other = comparison.isel(system=0), comparison.sel(system=name)
    by_degree = " and ".join(parts) or "neither ahead nor behind at any degree"
    totals = f"{float(first.total_capacity):.2f} against {float(other.total_capacity):.2f}"
    in_total = f"in total, {other.total_verdict.item()} ({totals})"
    return f"Against {name}, {first.system.item()} is {by_degree}; {in_total}."


def _settings(system: xr.Dataset) -> str:
    numbers = ", ".join(f"{symbol} = {float(system[name]):g}" for name, symbol in SYMBOLS.items())
    return f"{system.activation.item()}, {numbers}, seed {int(system.seed)}"


def _esn_facts(comparison: xr.Dataset) -> list[tuple[str, str]]:
    matching, nodes = int(comparison.matching_nodes), int(comparison.node_count[0])
    noiseless = ", ".join(f"{value:.2f}" for value in comparison.capacity_noiseless.values[:SHOWN_DEGREES])
    at_least = "at least " * bool(comparison.get("noiseless_truncated", False))
    facts = [
        ("twin" if comparison.twin_fits else "nearest ESN (no fit)", _settings(comparison.isel(system=1))),
        (
            "twin without noise",
            f"{at_least}{float(comparison.total_capacity_noiseless):.2f} in total; by degree {noiseless}",
        ),
        (f"best by {comparison.attrs['measure']}", _settings(comparison.isel(system=2))),
        (
            "the ESNs' noise",
            f"{float(comparison.snr_db):.1f} dB SNR, {NOISES[comparison.attrs['esn_noise']]}",
        ),
    ]
    if comparison.total_capacity[0] > 0:
        reached = f"{_nodes(matching)}, with a total of {float(comparison.matching_capacity):.2f}"
        facts.append(
            ("smallest ESN that matches", reached if matching else f"none found of up to {_nodes(nodes)}")
        )
    return facts


def _esn_notes(comparison: xr.Dataset) -> list[str]:
    if not comparison.total_capacity[0] > 0:
        return ["The device shows no capacity, so no ESN is its twin. Check that this input drove it."]
    apart = (
        f"from the device by {float(comparison.twin_misfit):.0%} of its total over the degrees, and by "
        f"{float(comparison.twin_memory_misfit):.0%} along the memory curve"
    )
    if comparison.twin_fits:
        notes = [f"The twin differs {apart}. {_ranges(comparison)}"]
    else:
        tried = comparison.attrs["networks_tried"]
        notes = [f"No ESN fits. The nearest of {tried:,} differs {apart}, so its settings mean little."]
    if "total_capacity_least_noise" in comparison:
        twin, best = comparison.total_capacity_least_noise.values[1:3]
        least = decibels(float(comparison.noise_floor_weakest_mode[0]))
        notes.append(
            "One play only brackets the device's noise, and the ESNs got the most that it can be. With the "
            f"least, a floor of {least} dB, the twin totals {twin:.2f} and the best {best:.2f}. Ahead and "
            "behind hold at both ends. Two or three repeats would measure the noise."
        )
    return notes


def _ranges(comparison: xr.Dataset) -> str:
    ranges: dict[bool, list[str]] = {False: [], True: []}
    for name, symbol in SYMBOLS.items():
        at = comparison.sel(setting=name)
        ranges[bool(at.setting_open)].append(
            f"{symbol} ({float(at.setting_low):.2g} to {float(at.setting_high):.2g})"
        )
    ranges[True] += ["the activation"] * bool(comparison.activation_open)
    said = (
        ("the data narrow down", ranges[False]),
        ("they leave open" if ranges[False] else "the data leave open", ranges[True]),
    )
    told = "; ".join(f"{words} {', '.join(settings)}" for words, settings in said if settings)
    caution = " With less noise the ranges would move." * ("capacity_least_noise" in comparison)
    return f"Its settings are one choice of many that fit, not measurements: {told}.{caution}"


def _unlike(comparison: xr.Dataset) -> list[str]:
    systems = comparison.isel(system=slice(-1)) if "capacity_credited" in comparison else comparison
    notes = [
        f"The systems differ in their {why}."
        for name, why in DIFFERENCES.items()
        if len(set(systems[name].values)) > 1
    ]
    if systems.steps_used.max() > 2 * systems.steps_used.min():
        notes.append("The records differ in length, and a longer one shows fainter targets. Crop them alike.")
    return notes


def _control_notes(comparison: xr.Dataset) -> list[str]:
    credited = comparison.capacity_credited
    parts = [f"{float(value):.2f} at degree {int(value.degree)}" for value in credited if value > 0]
    notes = [f"Beyond the control, the device is credited with {', '.join(parts) or 'nothing'}."]
    if inherited := _degrees(comparison, "control", "inherited"):
        notes.append(
            f"The capacity at {inherited} is not credited: the control distorts about as much, and a linear "
            "memory behind the modulator, or before the detector, would multiply that into as many targets."
        )
    return notes
