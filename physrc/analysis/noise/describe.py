"""The noise budget as variables and findings of a result."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from physrc.analysis.estimate import Estimate
from physrc.analysis.noise.budget import SOURCES, draw_up_budget
from physrc.analysis.noise.findings import REMEDIES, noise_findings
from physrc.analysis.noise.repeats import glitch_rows
from physrc.analysis.noise.structure import Structure
from physrc.core.findings import Finding
from physrc.core.metadata import sample_interval
from physrc.diagnostics.diagnose import CheckedRecord
from physrc.numerics.least_squares import Fit


def describe_noise(
    checked: CheckedRecord,
    fit: Fit,
    structure: Structure,
    estimate: Estimate,
    names: Sequence[str],
    step_seconds: float | None,
    noise_source: str,
) -> tuple[xr.Dataset, list[Finding]]:
    """`names` are those of the nodes that are read."""
    budget, lines = draw_up_budget(checked, fit, structure, estimate), structure.lines
    frequencies = np.array([line.frequency for line in lines], float)
    variables = {
        "noise_budget": ("source", budget.energy),
        "noise_cost": ("source", budget.cost),
        "noise_by_node": (("source", "node"), budget.node_energy),
        "noise_spectrum": ("frequency", budget.spectrum),
        "line_frequency": ("line", frequencies),
        "line_width": ("line", np.array([line.width for line in lines], float)),
        "line_energy": ("line", budget.line_energy),
        "line_shape": (("line", "node"), budget.line_shape),
    }
    coords = {
        "source": list(SOURCES),
        "noise_remedy": ("source", [REMEDIES[source] for source in SOURCES]),
        "frequency": budget.frequencies,
    }
    if step_seconds is not None:
        variables["line_frequency_hz"] = ("line", frequencies / step_seconds)
        coords["frequency_hz"] = ("frequency", budget.frequencies / step_seconds)
    glitch_steps = checked.raw_sample.rows[glitch_rows(structure, fit)]
    return xr.Dataset(variables, coords), noise_findings(
        budget, structure, glitch_steps, estimate, names, step_seconds, noise_source
    )


def mean_step_seconds(recording: xr.Dataset) -> float | None:
    """The mean time of a step, breaks apart. The median of rounded stamps is too rough for an alias."""
    usual = sample_interval(recording)
    if usual is None or not usual > 0 or recording.time.attrs.get("units") != "s":
        return None
    changes = np.diff(recording.time.values[:100_000])
    steady = changes[np.abs(changes - usual) <= usual / 2]
    return float(steady.mean()) if len(steady) else usual
