"""The noise that an ESN must be given to stand beside a device."""

import numpy as np
import xarray as xr

from physrc.analysis.analyze import analyze_checked
from physrc.analysis.settings import Settings
from physrc.core.errors import PhysrcError
from physrc.core.ranges import least_floor
from physrc.diagnostics.diagnose import CheckedRecord
from physrc.diagnostics.pilot import PILOT_ROWS, add_products, fit_linear
from physrc.numerics.record import Sample
from physrc.tasks.baselines import MAX_ESN_NODES

# These bound the cost, and keep the residual's covariance far from singular.
MAX_NODES = 200
STEPS_PER_NODE = 10


def choose_esn_noise(recording: xr.Dataset, checked: CheckedRecord) -> float:
    """What repeats measure, or else the least that a single run allows, which can be none.

    A fit leaves the response that it has missed beside the noise, and an ESN that was given that too would
    flatter the device.
    """
    if checked.record.repeats > 1:
        return estimate_noise(checked)
    if len(checked.whitening.nodes) > MAX_ESN_NODES:
        return np.nan
    try:
        least = least_floor(analyze_checked(recording, checked, Settings()))
    except PhysrcError:
        return 0.0
    return least and min(least, estimate_noise(checked))


def estimate_noise(checked: CheckedRecord) -> float:
    """The share of the states' variance that is noise of single nodes.

    What the nodes' residuals have in common is left out. It is mostly a response that the fit has missed, and
    noise that many nodes share costs a readout little. So the baseline gets no more noise than it should.
    """
    sample, read = checked.sample.head(PILOT_ROWS), checked.whitening.nodes
    rows = sample.history >= checked.depth
    count = int(np.clip(rows.sum() // STEPS_PER_NODE, 1, min(len(read), MAX_NODES)))
    nodes = read[np.linspace(0, len(read) - 1, count).astype(int)]
    states = checked.raw_sample.states[:, : len(rows)][:, :, nodes].astype(float)
    states = np.where(rows[:, None], states - states[:, rows].mean(axis=1, keepdims=True), 0)
    std = np.maximum(states[:, rows].std(axis=(0, 1)), 1e-300)
    states /= std
    if len(states) > 1:
        residual, dof = (states - states.mean(axis=0)).reshape(-1, count), (len(states) - 1) * int(rows.sum())
    else:
        own = Sample(sample.factors, states[0].astype(sample.factors.dtype), sample.history)
        fit = add_products(fit_linear(own, checked.depth), checked.basis.max_powers)
        residual, dof = fit.residual.astype(float), fit.dof
    gram = residual.T @ residual + 1e-14 * len(residual) * np.eye(count)
    # What no other node's residual explains, scaled until it fits inside the residual in every direction.
    private = 1 / np.linalg.inv(gram).diagonal() / max(dof - count + 1, 1)
    weakest = np.linalg.eigvalsh(gram / dof / np.sqrt(np.outer(private, private)))[0]
    private *= min(1, weakest / (1 - np.sqrt(min(count / dof, 0.5))) ** 2)
    return float(np.clip(np.average(private, weights=(std / std.max()) ** 2), 1e-14, 0.999))
