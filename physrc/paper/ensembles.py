"""The four families of random networks behind Tables 1 and 2."""

import math
from typing import Any

import xarray as xr

from physrc.sweeps.run import sweep

# The paper states none of these three.
STEPS = 30_000
WINDOWS = {1: 40, 2: 14, 3: 10, 4: 7, 5: 4}
THRESHOLD = 0.1

NODES = 50
DRAWN = {"spectral_radius": (0.1, 1.0), "input_scaling": (0.1, 1.0), "sparsity": (0.0, 0.9)}
# What each family draws, and what it fixes.
FAMILIES: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "biased tanh": (DRAWN | {"bias_scaling": (0.1, 0.5)}, {"activation": "tanh"}),
    "unbiased tanh": (DRAWN, {"activation": "tanh", "bias_scaling": 0.0}),
    "biased sin²": (
        DRAWN | {"input_scaling": (0.0, 0.5)},
        {"activation": "sin2", "bias_law": "constant", "bias_scaling": math.pi / 4},
    ),
    "unbiased sin²": (DRAWN, {"activation": "sin2", "bias_scaling": 0.0}),
}
ESTIMATORS: dict[str, dict[str, Any]] = {
    "published": {"estimator": "published", "threshold": THRESHOLD},
    "joint": {"estimator": "joint"},
}


def ensemble(family: str, estimator: str, networks: int, steps: int = STEPS, **running: Any) -> xr.Dataset:
    """A sweep over the family's first `networks` networks, which are the same for either estimator."""
    drawn, fixed = FAMILIES[family]
    common = {"nodes": NODES, "steps": steps, "weight_law": "tables", "snr_db": None, **fixed}
    analysis = {"delays": WINDOWS, "align": False, **ESTIMATORS[estimator]}
    return sweep(draw=drawn, draws=networks, **common, **analysis, **running)
