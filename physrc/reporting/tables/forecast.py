"""The table of a forecast."""

import xarray as xr

from physrc.reporting.summary import Summary, plus_minus, values_of


def summarize(forecast: xr.Dataset) -> Summary:
    attrs = forecast.attrs
    table = forecast if "averages" in forecast.dims else forecast.expand_dims("averages")
    quieter = f", with {attrs['noise_reduction_db']:g} dB less noise" if attrs["noise_reduction_db"] else ""
    columns = [f"{count:g} average{'s' * (count != 1)}" for count in table.averages.values.tolist()]
    header = ["degree", "measured", *columns, "limit", f"averages for {attrs['share']:.0%}"]
    rows = []
    for degree in forecast.degree.values:
        at, forecasts = forecast.sel(degree=degree), table.sel(degree=degree)
        needed = f"{float(at.averages_needed):,.0f}" if at.averages_needed else "not detected"
        cells = map(plus_minus, forecasts.capacity.values, forecasts.capacity_stderr.values)
        measured, limit = float(at.capacity_measured), float(at.capacity_limit)
        rows.append([str(degree), f"{measured:.2f}", *cells, f"{limit:.2f}", needed])
    totals = table.capacity.sum("degree").values
    measured, limit = float(forecast.capacity_measured.sum()), float(forecast.capacity_limit.sum())
    rows.append(["total", f"{measured:.2f}", *(f"{total:.2f}" for total in totals), f"{limit:.2f}", ""])
    notes = [
        "The limit is what this record shows once the noise is 40 dB down. A response too faint for the "
        "record cannot be forecast; the error bars grow to allow for it."
    ]
    lower = float(table.capacity_lower.sum("degree")[-1])
    if totals[-1] - lower > max(0.05 * totals[-1], 0.25 * (totals[-1] - measured)):
        notes.append(
            "This takes all that is unexplained as noise that averages away. If the noise is only what the "
            f"weakest mode shows, the total for {columns[-1]} is {lower:.2f}. Two or three repeats would "
            "tell which."
        )
    values = values_of(forecast, ["degree", "averages", *map(str, forecast.data_vars)])
    return Summary(
        f"{attrs['source']}\nforecast of C_d{quieter}".strip(), header, rows, notes=notes, values=values
    )
