"""The report of a forecast."""

import xarray as xr

from physrc.reporting.pages.layout import Page
from physrc.reporting.pages.methods import opening
from physrc.reporting.pages.result import forecast_panel
from physrc.reporting.pages.words import between, rounded


def page_of(forecast: xr.Dataset) -> Page:
    attrs = forecast.attrs
    last = forecast.sortby("averages").isel(averages=-1) if "averages" in forecast.dims else forecast
    measured, most, least = (
        float(last[name].sum()) for name in ("capacity_measured", "capacity", "capacity_lower")
    )
    count = float(last.averages)
    quieter = f" and {attrs['noise_reduction_db']:g} dB less noise" if attrs["noise_reduction_db"] else ""
    change = f"{count:g} play{'s' * (count != 1)}{quieter}"
    methods = (
        f"{opening(forecast)}, and to forecast it for {change} by scaling "
        "the noise's covariance in the fitted model of the states."
    )
    if not measured:
        answer = {"The forecast": ["The record shows no response to build a forecast on. Record more steps."]}
        return Page(forecast, "No capacity was detected, so none can be forecast", answer, {}, methods)
    span = between(least, most)
    answer = {
        "The forecast": [f"One play has a capacity of {rounded(measured)}. With {change}, expect {span}."],
        "How far it can go": [
            f"With almost no noise, this record points to {rounded(forecast.capacity_limit.sum())}. A "
            "response too faint for the record cannot be forecast, and would come on top."
        ],
    }
    headline = f"With {change}, the capacity would go from {rounded(measured)} to {span}"
    return Page(forecast, headline, answer, {"The forecast by degree": [forecast_panel(forecast)]}, methods)
