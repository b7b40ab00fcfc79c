"""`predict` for task scores, which hold their errors against the number of averages."""

import numpy as np
import xarray as xr

from physrc.core.errors import PhysrcError
from physrc.core.metadata import made_from, stamp


def predict_tasks(scores: xr.Dataset, counts: np.ndarray, noise_reduction_db: float) -> xr.Dataset:
    """Along `averages` and `target`: `nmse`, `nmse_stderr` and `nmse_upper`."""
    if "nmse_averaged" not in scores:
        raise PhysrcError(
            "These scores come from a single run, in which noise cannot be told from a response that is too "
            "intricate to fit. Record the same input twice, and score the recording with both repeats."
        )
    gains, known = np.log(counts * 10 ** (noise_reduction_db / 10)), np.log(scores.averages.values)
    curves = scores.transpose("target", ...)

    def read(name: str, beyond: float | None = None) -> tuple[tuple[str, str], np.ndarray]:
        values = [np.interp(gains, known, curve, right=beyond) for curve in curves[name].values]
        return ("averages", "target"), np.transpose(values)

    return xr.Dataset(
        {
            "nmse": read("nmse_averaged"),
            "nmse_stderr": read("nmse_averaged_stderr", np.nan),
            "nmse_upper": read("nmse_averaged_upper"),
            "nmse_measured": ("target", curves.nmse_averaged.values[:, 0]),
        },
        {"averages": counts, "target": scores.target.values},
        {
            **stamp("task_forecast"),
            **made_from(scores),
            "source": scores.attrs["source"],
            "noise_reduction_db": noise_reduction_db,
        },
    )
