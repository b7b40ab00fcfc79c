"""`predict`: what averaging, or a quieter readout, would recover."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from physrc.analysis.averaging_model import Model
from physrc.analysis.task_forecast import predict_tasks
from physrc.core.errors import PhysrcError, check_number
from physrc.core.findings import read_findings
from physrc.core.metadata import kind_of, made_from, stamp
from physrc.core.options import refuse_options
from physrc.core.recording import check_recording

MAX_AVERAGES = 1e6
# The gains in signal-to-noise ratio over which the averages that a degree needs are sought.
GAINS = np.geomspace(1, 1e4, 25)


def predict(
    result: xr.Dataset,
    averages: float | Sequence[float] = 1,
    *,
    noise_reduction_db: float = 0,
    share: float = 0.9,
) -> xr.Dataset:
    """Forecast the capacity, or a task's error, after averaging several repeats or with less readout noise.

    Parameters
    ----------
    result : xarray.Dataset
        From `physrc.analyze` with the joint estimator. A recording is analysed first. Or from
        `physrc.score_tasks`, on a recording with repeats.
    averages : float or sequence of float, default 1
        How many repeats of one input are averaged. A list adds a dimension of that name.
    noise_reduction_db : float, default 0
        How much quieter the readout is made, on top of averaging.
    share : float, default 0.9
        The share of `capacity_limit` that `averages_needed` repeats are to recover.

    Returns
    -------
    xarray.Dataset
        By degree: `capacity` and `capacity_stderr`; `capacity_lower` and `capacity_upper`, the forecasts with
        the least and the most noise that the result allows; `capacity_measured`; `capacity_limit`, what this
        record shows with the noise 40 dB down; and `averages_needed`. If the result has the finding
        ``missed_response`` and no measured noise, `capacity` promises only the gain from the least noise.
        For task scores, by target: `nmse`, `nmse_stderr`, `nmse_upper` and `nmse_measured`.

    See Also
    --------
    average_repeats : Average repeats that were recorded.

    Examples
    --------
    One node holds the input under noise as strong, so C_1 is 1/2. Four averages should give 4/5.

    >>> import numpy as np
    >>> import physrc
    >>> random = np.random.default_rng(0)
    >>> u = random.uniform(-1, 1, 4000)
    >>> result = physrc.analyze(physrc.recording(u + random.normal(0, u.std(), 4000), u))
    >>> physrc.predict(result, averages=[1, 4]).capacity.sel(degree=1).round(1).values
    array([0.5, 0.8])
    """
    if kind_of(result) == "recording":
        from physrc.analysis.analyze import analyze

        result = analyze(check_recording(result))
    counts = np.atleast_1d(averages)
    for count in counts.tolist() or [None]:
        check_number("averages", count, 1, MAX_AVERAGES)
    check_number("noise_reduction_db", noise_reduction_db, 0, 60)
    check_number("share", share, 0.01, 0.999)
    if kind_of(result) == "tasks":
        refuse_options(["share"] * (share != 0.9), "on task scores, which have no capacity to recover")
        errors = predict_tasks(result, counts, noise_reduction_db)
        return errors if np.ndim(averages) else errors.squeeze("averages")
    if kind_of(result) in ("modes", "words"):
        raise PhysrcError(
            "predict needs the input that drove the device step by step, and this result had none."
        )
    if kind_of(result) != "result" or "degree_covariance" not in result:
        raise PhysrcError("predict needs a result of physrc.analyze from the joint estimator, the default.")

    measured, quieter = result.capacity.values, 10 ** (noise_reduction_db / 10)
    hopeful, cautious = _models(result)
    is_open = any(finding.code == "missed_response" for finding in read_findings(result))
    model = cautious if is_open else hopeful
    detected = measured > 0

    def forecast(model: Model, gains: np.ndarray) -> np.ndarray:
        # The model gives the change, and the measurement the starting point.
        changes = np.array([model.capacity(1 / gain) for gain in gains]) - model.capacity(1)
        capacity = np.maximum(measured + changes, 0) * detected
        return capacity / np.maximum(capacity.sum(axis=1, keepdims=True) / int(result.capacity_bound), 1)

    gains = counts * quieter
    capacity = forecast(model, gains)
    ends = forecast(cautious, gains), forecast(hopeful, gains)
    lower, upper = np.minimum(*ends), np.maximum(*ends)
    variance = np.array([model.stderr(1 / gain) ** 2 for gain in gains]) - model.stderr(1) ** 2
    variance = result.capacity_stderr.values**2 + np.maximum(variance, 0) + ((upper - lower) / 2) ** 2
    concealed = np.array([model.concealed(1 / gain) for gain in gains]) - model.concealed(1)
    # What is concealed is weak, so it is laid on the degrees that averaging helps.
    weights = (capacity - measured).clip(0) + 1e-12
    variance += (concealed[:, None] * weights / weights.sum(axis=1, keepdims=True) / 2) ** 2
    # A degree that was not detected may lie just under its limit, where the noise falls most.
    limit, room = result.capacity_upper.values * ~detected, int(result.capacity_bound) - capacity.sum(axis=1)
    unseen = np.outer([hopeful.gains(1 / gain).max() - 1 for gain in gains], limit)
    unseen /= 1 + unseen / np.maximum(room[:, None], 1e-12)
    variance += (unseen / 2) ** 2

    curve = forecast(model, GAINS)
    needed = [_gain_for(column, share) / quieter for column in curve.T]
    by_averages = ("averages", "degree")
    prediction = xr.Dataset(
        {
            "capacity": (by_averages, capacity),
            "capacity_stderr": (by_averages, np.sqrt(variance)),
            "capacity_lower": (by_averages, lower),
            "capacity_upper": (by_averages, upper + limit + unseen),
            "capacity_measured": ("degree", measured),
            "capacity_limit": ("degree", curve[-1]),
            "averages_needed": ("degree", np.ceil(np.array(needed) - 1e-9).clip(1) * detected),
        },
        {"averages": counts, "degree": result.degree.values},
        {
            **stamp("forecast"),
            **made_from(result),
            **{name: result.attrs.get(name, "") for name in ("source", "noise_source")},
            "noise_reduction_db": noise_reduction_db,
            "share": share,
        },
    )
    return prediction if np.ndim(averages) else prediction.squeeze("averages")


def _models(result: xr.Dataset) -> tuple[Model, Model]:
    """With the most that the noise can be, and with the least."""
    residual, rows, repeats = (
        result.residual_covariance.values,
        result.attrs["steps_used"],
        result.attrs["plays"],
    )

    def model(noise: np.ndarray, error: float) -> Model:
        signal, targets, variance = (
            result[f"degree_{part}"].values for part in ("covariance", "targets", "variance")
        )
        return Model.of(signal, residual, noise, error, targets, variance, rows)

    if "noise_covariance" in result:
        error = (
            1 / (rows * repeats * (repeats - 1))
            if repeats > 1
            else 1 / rows + 1 / result.attrs["noise_steps"]
        )
        return (model(result.noise_covariance.values, error),) * 2
    # A result of an earlier release never tested its residual, so none of it is shown to be noise.
    least = result.noise_covariance_lower.values if "noise_covariance_lower" in result else 0 * residual
    return model(residual, 0), model(least, 0)


def _gain_for(curve: np.ndarray, share: float) -> float:
    """The least gain at which a degree reaches its share of the limit."""
    best = np.maximum.accumulate(curve)
    if best[0] >= share * curve[-1]:
        return 1
    return float(np.exp(np.interp(share * curve[-1], best, np.log(GAINS))))
