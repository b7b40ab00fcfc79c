"""NARMA-10 scores against scikit-learn's nested cross-validation, and forecasts against real averaging."""

from collections.abc import Iterator

import numpy as np
import xarray as xr
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from timing import Row, show

import physrc

# nodes, steps, SNR in dB, input scaling
NETWORKS = [
    (50, 5000, 20, 0.3),
    (50, 5000, 30, 0.1),
    (100, 5000, 25, 0.5),
    (30, 3000, 10, 0.2),
    (50, 2000, 20, 0.3),
]
SEEDS = 4


def nested_error(made: xr.Dataset, truth: np.ndarray) -> float:
    rows = np.isfinite(truth)
    readout = make_pipeline(StandardScaler(), RidgeCV(np.logspace(-8, 4, 25)))
    guess = cross_val_predict(readout, made.states.values[rows], truth[rows], cv=KFold(5))
    return float(np.mean((guess - truth[rows]) ** 2) / truth[rows].var())


def measure() -> Iterator[Row]:
    apart, misses, deviations = [], [], []
    for nodes, steps, snr_db, scaling in NETWORKS:
        for seed in range(SEEDS):
            settings = {"snr_db": snr_db, "input_scaling": scaling, "spectral_radius": 0.9, "seed": seed}
            made = physrc.simulate(nodes, steps, repeats=16, **settings)
            one = physrc.score_tasks(made.isel(repeat=0), "narma10", baselines=False).isel(target=0)
            apart.append(
                abs(one.nmse - nested_error(made.isel(repeat=0), one.truth.values)) / one.nmse_stderr
            )
            two = physrc.score_tasks(made.isel(repeat=[0, 1]), "narma10", baselines=False)
            real = physrc.score_tasks(physrc.average_repeats(made), "narma10", baselines=False).nmse.item()
            forecast = physrc.predict(two, averages=16).isel(target=0)
            misses.append(abs(forecast.nmse.item() / real - 1))
            deviations.append(misses[-1] * real / forecast.nmse_stderr.item())
    yield (
        f"NARMA-10's error against scikit-learn's nested cross-validation, {len(apart)} ESNs",
        f"at most {np.max(apart):.2f} standard errors apart",
    )
    yield (
        "Its forecast for 16 averages, from two repeats, against really averaging",
        f"within 4% in {np.sum(np.less(misses, 0.04))}, at worst {max(misses):.0%} "
        f"or {np.nanmax(deviations):.1f} standard errors off",
    )


if __name__ == "__main__":
    show(measure())
