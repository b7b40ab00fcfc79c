"""The whole reproduction, written into one folder."""

from pathlib import Path
from typing import Any

import xarray as xr

from physrc import plot
from physrc.core.errors import PhysrcError, check_number
from physrc.core.messages import progress, tell
from physrc.core.metadata import stamp
from physrc.core.writing import PathLike, guarding_files, make_folder, reserve_outputs, writing
from physrc.io.stored import store
from physrc.paper import tables
from physrc.paper.ensembles import ESTIMATORS, FAMILIES, STEPS, ensemble
from physrc.paper.figures import FIGURES
from physrc.reporting.summary import Summary
from physrc.sweeps.points import MAX_POINTS

MIN_STEPS = 2000
MAX_STEPS = 1_000_000
# The joint estimator is only set beside the published one, and takes three times as long.
JOINT_NETWORKS = 50
FORMATS = ("pdf", "png")
KEPT = ["capacity", "capacity_share", "representation_energy", "effective_rank"]


@guarding_files()
def reproduce(
    folder: PathLike, *, networks: int = 200, steps: int = STEPS, force: bool = False, **running: Any
) -> Summary:
    """Write the paper's Figures 1 to 4 and Tables 1 and 2 into a folder, and return the tables.

    Parameters
    ----------
    folder
        Made if it does not exist. An interrupted run into the same folder goes on where it was.
    networks
        How many of each family. The paper has 10,000.
    steps
        The length of each network's input.
    force
        Replace files that exist.
    **running
        `workers` or `scheduler`, as for `physrc.sweep`.
    """
    check_number("networks", networks, 2, MAX_POINTS, whole=True)
    check_number("steps", steps, MIN_STEPS, MAX_STEPS, whole=True)
    folder = Path(folder)
    make_folder(folder)
    for name in (*(f"{name}.{form}" for name in FIGURES for form in FORMATS), "tables.csv", "ensembles.nc"):
        reserve_outputs(folder / name, force=force)

    checkpoint = folder / "ensembles.checkpoint"
    ensembles = _ensembles(networks, steps, checkpoint=checkpoint, **running)
    figures = {name: draw(steps) for name, draw in progress(FIGURES.items(), "Drawing", unit="figure")}
    summary = tables.summarize(ensembles)
    try:
        for name, figure in figures.items():
            for form in FORMATS:
                plot.save(figure, folder / f"{name}.{form}", force=force)
        with writing(folder / "tables.csv", force) as scratch:
            tables.write_csv(ensembles, scratch)
        store(ensembles, folder / "ensembles.nc", force)
    except PhysrcError:
        tell(str(summary))
        raise
    checkpoint.unlink(missing_ok=True)
    return summary


def _ensembles(networks: int, steps: int, **running: Any) -> xr.Dataset:
    """Every network's figures, along estimator, family and network."""
    by_estimator = []
    for estimator, count in zip(ESTIMATORS, (networks, min(networks, JOINT_NETWORKS)), strict=True):
        by_family = []
        for family in FAMILIES:
            tell(f"{count:,} networks with {family}, by the {estimator} estimator")
            swept = ensemble(family, estimator, count, steps, **running)[KEPT].rename(point="network")
            fixed = {name: value for name, value in FAMILIES[family][1].items() if name == "bias_scaling"}
            by_family.append(swept.assign_coords(fixed).reset_coords())
        by_estimator.append(xr.concat(by_family, xr.Variable("family", list(FAMILIES))))
    together = xr.concat(by_estimator, xr.Variable("estimator", list(ESTIMATORS)), join="outer")
    return together.drop_attrs().assign_attrs(stamp("ensembles"), steps=steps)
