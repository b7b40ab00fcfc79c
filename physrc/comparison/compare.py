"""`compare`: a device beside ESNs of its size and noise, or beside other devices."""

import json
from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import Any

import numpy as np
import xarray as xr

from physrc.analysis.analyze import analyze, analyze_checked
from physrc.analysis.arrays import diagnose_recording
from physrc.analysis.settings import Settings
from physrc.comparison import thresholds
from physrc.comparison.conditions import Conditions, Noise
from physrc.comparison.esn_search import Contest, Rival, setting_ranges
from physrc.comparison.evolution import RANGES
from physrc.comparison.fast_capacity import DEGREES, MEMORY
from physrc.comparison.measures import Measure, measure_named, score_recording
from physrc.comparison.stack import SHAPES_WITH_MODES, row_of, stacked
from physrc.comparison.task_errors import Errors, with_task_errors
from physrc.comparison.verdicts import with_verdicts
from physrc.core.conventions import CLEAR_DIFFERENCE
from physrc.core.errors import PhysrcError, check_choice, check_number
from physrc.core.findings import read_findings
from physrc.core.messages import progress
from physrc.core.metadata import kind_of, made_from, stamp
from physrc.core.options import AnalysisOptions, refuse_options
from physrc.core.ranges import least_floor, shows_range, whole_capacity
from physrc.core.recording import check_recording
from physrc.diagnostics.diagnose import CheckedRecord
from physrc.tasks.problem import Run, pose

MAX_NODES = 1000
MAX_VALUES = 200_000_000
STEPS_PER_NODE = 3


def compare(
    *systems: xr.Dataset,
    names: Sequence[str] | None = None,
    control: xr.Dataset | None = None,
    esn: bool = True,
    measure: str = "total_capacity",
    snr_db: float | None = None,
    seed: int = 0,
    **analysis: Any,
) -> xr.Dataset:
    """Set a device beside ESNs with its node count, input, length and noise, or beside other devices.

    Parameters
    ----------
    *systems : xarray.Dataset
        One recording, to compare with its twin and with the best ESN found. Or several recordings or results,
        of which the first is judged against the others.
    names : sequence of str, optional
        A name for each of `systems`. By default their files' names.
    control : xarray.Dataset, optional
        A recording or result with the device bypassed. What the modulator and the detector do alone is then
        not credited to the device.
    esn : bool, default True
        False sets one device beside its control alone.
    measure : str, default "total_capacity"
        What the best ESN has most of: "total_capacity", "linear_capacity", "nonlinear_capacity",
        "noise_aware_capacity", or one degree's, as in "capacity_3". Or a task, as in "narma10": the best ESN
        then has the least error on it, and every system, which must be a recording, gets its `nmse`.
    snr_db : float, optional
        Give the ESNs equal, independent noise at this SNR, in place of the device's own.
    seed : int, default 0
        Fixes the search.
    **analysis
        Keywords of `physrc.analyze`, for every recording and network. `noise` is the first recording's alone.

    Returns
    -------
    xarray.Dataset
        `capacity(system, degree)` and the results' other variables, with `verdict(system, degree)`. Against
        ESNs the systems are "device", "twin" and "best". docs/comparing.md lists the variables.

    See Also
    --------
    sweep : Many operating points of one device.

    Examples
    --------
    >>> import physrc
    >>> quiet, noisy = (physrc.simulate(nodes=4, steps=600, snr_db=snr_db) for snr_db in (40, 5))
    >>> found = physrc.compare(quiet, noisy, names=["quiet", "noisy"])
    >>> found.total_verdict.sel(system="noisy").item()
    'ahead'
    """
    chosen = measure_named(measure)
    check_number("seed", seed, 0, whole=True)
    if snr_db is not None:
        check_number("snr_db", snr_db, -30, 120)
    for name in analysis:
        check_choice("An option", name, AnalysisOptions.declared())
    everyone = [*systems, *([] if control is None else [control])]
    against_esn = esn and len(systems) == 1 and (control is None or kind_of(systems[0]) != "result")
    if not systems or (len(everyone) < 2 and not against_esn):
        raise PhysrcError("There is nothing to compare. Give one recording, or two systems, or a control.")
    if against_esn and kind_of(systems[0]) == "result":
        raise PhysrcError(
            "The ESNs need the device's input, which a result does not keep. Give its recording."
        )
    everyone = [system if kind_of(system) == "result" else check_recording(system) for system in everyone]
    labels = _labels(systems, names, ["twin", "best"] * against_esn + ["control"] * (control is not None))
    if against_esn:
        _check_size(everyone[0])

    if not against_esn:
        given = {
            "measure": measure != "total_capacity" and not chosen.is_task,
            "snr_db": snr_db is not None,
            "seed": seed and not analysis.get("surrogates"),
        }
        refuse_options([name for name in given if given[name]], "unless one recording is set beside ESNs")
    if all(kind_of(system) == "result" for system in everyone):
        refuse_options(analysis, "on stored results, which are analysed already")
    if analysis.get("surrogates"):
        analysis["seed"] = seed

    settings = Settings(**analysis)
    if chosen.is_task and any(kind_of(system) == "result" for system in everyone):
        raise PhysrcError(
            f"The measure {measure} needs the states, which a result does not keep. Give recordings."
        )
    errors = [
        score_recording(system, chosen, align=settings.align)[:2] for system in everyone * chosen.is_task
    ]
    analysis.pop("noise", None)
    others = [
        system if kind_of(system) == "result" else analyze(system, **analysis) for system in everyone[1:]
    ]
    first = everyone[0]
    if kind_of(first) == "result":
        refuse_options(["noise"] * (settings.noise is not None), "when the first system is a stored result")
        results = [first, *others]
    else:
        checked = diagnose_recording(first, settings.align)
        results = [analyze_checked(first, checked, settings), *others]
    if against_esn:
        table = _beside_esns(first, checked, results, labels, analysis, chosen, errors, snr_db, seed)
    else:
        table = _table(results, labels)
        table = with_task_errors(table, errors) if errors else table
    return with_verdicts(table, control is not None).assign_attrs(
        stamp("comparison") | made_from(*results),
        against="esn" if against_esn else "recordings",
        measure=measure,
        source=str(results[0].attrs.get("source", "")),
        settings=results[0].attrs["settings"],
        search_seed=seed,
    )


def _labels(systems: Sequence[xr.Dataset], names: Sequence[str] | None, others: list[str]) -> list[str]:
    if names is None:
        names = [PurePath(str(system.attrs.get("source", ""))).stem for system in systems]
        if len(systems) == 1:
            names = ["device"]
        elif len({"", *names, *others}) <= len(names) + len(others):
            names = [f"system {number}" for number in range(1, len(systems) + 1)]
    labels = [*map(str, [names] if isinstance(names, str) else names), *others]
    if not len(set(labels)) == len(labels) == len(systems) + len(others):
        taken = f", none of them {' or '.join(others)}" if others else ""
        raise PhysrcError(f"names is {names!r}. Give each of the {len(systems)} systems its own name{taken}.")
    return labels


def _check_size(recording: xr.Dataset) -> None:
    nodes, steps = recording.sizes["node"], recording.sizes["time"]
    if nodes * STEPS_PER_NODE > steps:
        raise PhysrcError(
            f"{steps:,} steps are too few to compare {nodes:,} nodes with an ESN: that takes "
            f"{STEPS_PER_NODE} steps a node. Select fewer nodes, or record for longer."
        )
    if nodes > MAX_NODES or recording.states.size > MAX_VALUES:
        raise PhysrcError(
            f"ESNs are searched for up to {MAX_NODES:,} nodes and {MAX_VALUES:,} values; this recording has "
            f"{nodes:,} and {recording.states.size:,}. Select or bin the nodes, or crop it."
        )


def _table(results: Sequence[xr.Dataset], labels: list[str]) -> xr.Dataset:
    rows = [row_of(result, SHAPES_WITH_MODES) for result in results]
    return stacked(rows, "system").assign_coords(system=labels)


def _beside_esns(
    recording: xr.Dataset,
    checked: CheckedRecord,
    results: list[xr.Dataset],
    labels: list[str],
    analysis: Mapping[str, Any],
    measure: Measure,
    errors: Errors,
    snr_db: float | None,
    seed: int,
) -> xr.Dataset:
    device = results[0]
    # The published estimator knows too little of the noise to copy it.
    joint = (
        device if device.attrs["estimator"] == "joint" else analyze_checked(recording, checked, Settings())
    )
    noise = Noise.of(joint) if snr_db is None else Noise(1 / (1 + 10 ** (snr_db / 10)))
    least, bracketed = least_floor(joint), snr_db is None and shows_range(joint)
    bench = Conditions.of(checked, noise)
    task = pose(Run(recording, checked), measure.task).tasks[0].values if measure.task else None

    with progress(None, "Searching ESNs", 5, "stage") as bar:

        def stage(outcome: Any) -> Any:
            bar.update()
            return outcome

        contest = stage(Contest(bench, device, analysis, seed, task))
        twin, best = stage(contest.twin()), stage(contest.best(measure))
        smallest = stage(contest.smallest())
        noiseless = stage(contest.analysed(twin.network, bench.with_noise(None)))
    rivals = dict(zip(labels[1:3], (twin, best), strict=True))
    table = _table([device, twin.result, best.result, *results[1:]], labels)
    table = table.merge(_about_rivals(rivals).reindex_like(table)).merge(
        setting_ranges(contest.plausible(twin))
    )
    table["activation"] = table.activation.fillna("")
    quieter = bench.with_noise(noise.least(least) if least else None)
    if errors:
        own = [contest.task_error(rival.network) for rival in (twin, best)]
        quiet = [contest.task_error(rival.network, quieter) for rival in (twin, best) if bracketed]
        table = with_task_errors(table, [errors[0], *own, *errors[1:]], quiet)
    if bracketed:
        # Less noise and other settings would fit as well.
        table["setting_open"][:] = True
        ends = _table([contest.analysed(rival.network, quieter) for rival in rivals.values()], list(rivals))
        ends = ends.reindex(degree=table.degree, fill_value=0).reindex(system=table.system)
        table = table.assign(
            capacity_least_noise=ends.capacity, total_capacity_least_noise=whole_capacity(ends)[0]
        )
    return table.assign(
        **_fit(table),
        capacity_noiseless=noiseless.capacity.reindex(degree=table.degree, fill_value=0),
        total_capacity_noiseless=noiseless.total_capacity,
        noiseless_truncated=any(finding.code == "search_truncated" for finding in read_findings(noiseless)),
        matching_nodes=smallest[0].nodes if smallest else 0,
        matching_capacity=smallest[1].total_capacity if smallest else np.nan,
        snr_db=noise.snr_db,
    ).assign_attrs(
        esn_noise="given" if snr_db is not None else "equal" if noise.covariance is None else "shaped",
        matching_network=json.dumps(smallest[0].settings if smallest else None),
        input_offset=json.dumps(bench.offset.tolist()),
        input_scale=json.dumps(bench.scale.tolist()),
        networks_tried=contest.networks_tried,
    )


def _about_rivals(rivals: Mapping[str, Rival]) -> xr.Dataset:
    settings = [rival.network.settings for rival in rivals.values()]
    shapes = {"capacity": ("degree",), "total_capacity": (), "memory": ("delay",)}
    return xr.Dataset(
        {name: ("system", [own[name] for own in settings]) for name in (*RANGES, "activation", "seed")}
        | {
            f"{name}_spread": (("system", *dims), [rival.spread[name] for rival in rivals.values()])
            for name, dims in shapes.items()
        },
        {"system": list(rivals), "degree": DEGREES, "delay": np.arange(MEMORY)},
    )


def _fit(table: xr.Dataset) -> dict[str, Any]:
    """The twin's total absolute differences from the device, as shares of the device's total capacity."""
    total = float(table.total_capacity[0])
    misfit, memory_misfit = (
        float(abs(table[name][0] - table[name][1]).sum()) for name in ("capacity", "memory")
    )
    # A short record's error bars alone put two like systems this far apart.
    pair = table.isel(system=[0, 1])
    scatter = (
        CLEAR_DIFFERENCE * np.hypot(*pair.capacity_stderr.values) * (pair.capacity > 0).any("system").values
    )
    allowed = np.maximum([np.nansum(scatter), scatter[0]], thresholds.FITTING_SHARE * total)
    return {
        "twin_misfit": misfit / total if total else np.nan,
        "twin_memory_misfit": memory_misfit / total if total else np.nan,
        "twin_fits": total > 0 and misfit <= allowed[0] and memory_misfit <= allowed[1],
    }
