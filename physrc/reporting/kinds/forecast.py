"""What `predict` returns, as a table and as a report."""

import xarray as xr

from physrc.core.formatting import format_count, format_error
from physrc.core.results import bracket_forecast, list_bracketed_degrees
from physrc.reporting.parts import Note, Page, Panel
from physrc.reporting.summary import Summary, extract_values
from physrc.reporting.wording import begin_methods, format_rounded, format_span

ROW_VARIABLE = "capacity"


def build_table(forecast: xr.Dataset) -> Summary:
    """A row for each degree, and a column for each number of averages."""
    attrs = forecast.attrs
    table = _along_averages(forecast)
    quieter = f", with {attrs['noise_reduction_db']:g} dB less noise" if attrs["noise_reduction_db"] else ""
    columns = [format_count(count, "average") for count in table.averages.values.tolist()]
    header = ["degree", "measured", *columns, "limit", f"averages for {attrs['share']:.0%}"]
    rows = []
    for degree in forecast.degree.values:
        at, forecasts = forecast.sel(degree=degree), table.sel(degree=degree)
        needed = f"{float(at.averages_needed):,.0f}" if at.averages_needed else "not detected"
        cells = map(format_error, forecasts.capacity.values, forecasts.capacity_stderr.values)
        measured, limit = float(at.capacity_measured), float(at.capacity_limit)
        rows.append([str(degree), f"{measured:.2f}", *cells, f"{limit:.2f}", needed])
    totals = table.capacity.sum("degree").values
    measured, limit = float(forecast.capacity_measured.sum()), float(forecast.capacity_limit.sum())
    rows.append(["total", f"{measured:.2f}", *(f"{total:.2f}" for total in totals), f"{limit:.2f}", ""])
    values = extract_values(forecast, ["degree", "averages", *map(str, forecast.data_vars)])
    return Summary(f"{attrs['source']}\nforecast of C_d{quieter}".strip(), header, rows, values=values)


def build_notes(forecast: xr.Dataset) -> list[Note]:
    """What the limit is, and how far the forecast rests on noise that was not measured."""
    notes = [
        Note(
            "limit",
            "The limit is what this record shows once the noise is 40 dB down. A response too faint for the "
            "record cannot be forecast; the error bars grow to allow for it.",
        )
    ]
    last = _along_averages(forecast).isel(averages=-1)
    measured, most, least = _sum_degrees(last)
    if most - least > max(0.05 * most, 0.25 * (most - measured)):
        text = (
            "The record does not show how much of what is unexplained would average away. The total for "
            f"{format_count(last.averages, 'average')} lies between {least:.2f} and {most:.2f}. Two or three "
            "repeats would tell where."
        )
        notes.append(Note("unmeasured_noise", text))
    return notes


def build_page(forecast: xr.Dataset) -> Page:
    """The answer is for the greatest number of averages."""
    attrs = forecast.attrs
    last = _along_averages(forecast).sortby("averages").isel(averages=-1)
    measured, most, least = _sum_degrees(last)
    quieter = f" and {attrs['noise_reduction_db']:g} dB less noise" if attrs["noise_reduction_db"] else ""
    change = format_count(last.averages, "average") + quieter
    methods = (
        f"{begin_methods(forecast)}, and to forecast it for {change} by scaling "
        "the noise's covariance in the fitted model of the states."
    )
    if not measured:
        answer = {"The forecast": ["The record shows no response to build a forecast on. Record more steps."]}
        return Page("No capacity was detected, so none can be forecast", answer, {}, methods)
    span = format_span(least, most)
    answer = {
        "The forecast": [
            f"A single run has a capacity of {format_rounded(measured)}. With {change}, expect {span}."
        ],
        "How far it can go": [
            f"With almost no noise, this record points to {format_rounded(forecast.capacity_limit.sum())}. A "
            "response too faint for the record cannot be forecast, and would come on top."
        ],
    }
    headline = f"With {change}, the capacity would go from {format_rounded(measured)} to {span}"
    return Page(headline, answer, {"The forecast by degree": [build_forecast_panel(forecast)]}, methods)


def build_forecast_panel(forecast: xr.Dataset) -> Panel:
    """The figure of a forecast, which the report of an analysis also shows."""
    dotted = " Dotted curves hold for the least and the most noise that the record allows."
    reading = (
        "Dots were measured; curves are the forecast for the average of several repeats of one input, with "
        "one standard error. A flat curve will not gain from less noise."
    )
    return Panel("forecast", forecast, "Averaging", reading + dotted * bool(list_bracketed_degrees(forecast)))


def _along_averages(forecast: xr.Dataset) -> xr.Dataset:
    return forecast if "averages" in forecast.dims else forecast.expand_dims("averages")


def _sum_degrees(at: xr.Dataset) -> list[float]:
    """The total as it was measured, and the most and the least that it is forecast to be."""
    least, most = bracket_forecast(at)
    return [float(each.sum()) for each in (at.capacity_measured, most, least)]
