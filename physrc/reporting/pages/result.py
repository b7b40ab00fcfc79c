"""The report of an analysis."""

import xarray as xr

from physrc import plot
from physrc.analysis.predict import predict
from physrc.plot.forecasts import AVERAGES, bracketed_degrees
from physrc.plot.labels import shows_range
from physrc.reporting.pages.captions import CAPTIONS
from physrc.reporting.pages.layout import Page, Panel, panel_of
from physrc.reporting.pages.methods import command_of, methods_of
from physrc.reporting.pages.verdicts import verdict_of


def page_of(res: xr.Dataset) -> Page:
    found, several = bool(res.total_capacity > 0), res.sizes["mode"] > 1
    recalls = bool(res.memory.any())
    # With fewer modes than nodes, the curve along the nodes would end early.
    by_node = several and res.sizes["mode"] > 0.9 * res.sizes["node"]
    forecast = predict(res, AVERAGES) if found and "degree_covariance" in res else None
    verdict = verdict_of(res, forecast)
    answer = {
        "What it computes": verdict.computes,
        "What limits it": verdict.limits,
        "What to try next": verdict.next_steps,
    }

    def panels(**wanted: bool) -> list[Panel]:
        """A figure that would be empty, or one block of colour, is left out."""
        return [_panel(name, res, _additions(res).get(name, "")) for name in wanted if wanted[name]]

    sections = {
        "What it computes, and above what noise": panels(
            capacity=True, memory=recalls, snr=True, noise_aware_capacity=found
        ),
        "What would help": [forecast_panel(forecast), *panels(capacity_by_nodes=by_node)] if forecast else [],
        "Which modes hold it" if found else "The modes": panels(
            spectrum=several,
            mode_shapes=several,
            mode_usage=several and found,
            degree_energy=several and found,
            mode_scores=several and recalls,
            cumulative_scores=several and recalls,
            eigentasks=several and "eigentask_snr" in res and bool(res.eigentask_snr.any()),
        ),
        "The recording": panels(recording=True, folding="folding" in res.attrs),
    }
    return Page(res, verdict.headline, answer, sections, methods_of(res), command_of(res))


def forecast_panel(forecast: xr.Dataset) -> Panel:
    dotted = " Dotted curves hold if the noise is only the least that it can be."
    return _panel("forecast", forecast, dotted if bracketed_degrees(forecast) else "")


def _panel(name: str, dataset: xr.Dataset, addition: str) -> Panel:
    title, reading = CAPTIONS[name]
    return panel_of(getattr(plot, name), dataset, title, reading + addition)


def _additions(res: xr.Dataset) -> dict[str, str]:
    """What a caption says of marks that only some results have."""
    loose, limits = shows_range(res), bool(((res.capacity == 0) & (res.capacity_upper > 0)).any())
    return {
        "capacity": " Triangles are 95% limits on degrees that were not detected." * limits,
        "memory": " The input is correlated, so each delay counts only for what it adds to newer ones."
        * (res.attrs["input_law"] == "correlated"),
        "snr": " Pale bars run up to the value at the least that the noise can be." * loose,
        "spectrum": " The band reaches down to the least that it can be." * loose
        + " Where the two curves meet, a mode holds little of the input." * ("residual_covariance" in res),
        "recording": " The pale trace is the input where it was recorded." * bool(res.attrs["lag"]),
    }
