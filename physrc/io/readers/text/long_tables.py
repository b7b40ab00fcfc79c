"""Tables with a row for each time and channel, as databases and many loggers write them."""

import polars as pl

from physrc.io.names import names_channels

# Spikes leave most times and channels without a row. A log that lost some readings still fills this share.
MIN_FILLED = 0.8
MIN_STAMPS = 10


def widen(columns: dict[str, pl.Series], clock: str) -> dict[str, tuple[str, pl.Series]] | None:
    """A row for each time, as {name: (the column that it came from, cells)}. None for any other table."""
    for label in filter(names_channels, columns):
        table = pl.DataFrame(columns).drop_nulls([clock, label])
        stamps, channels = table[clock].n_unique(), table[label].n_unique()
        if channels < 2 or stamps < MIN_STAMPS or len(table) < MIN_FILLED * stamps * channels:
            continue
        if len(table.unique([clock, label])) < len(table):
            continue
        others = [name for name in columns if name not in (clock, label)]
        counts = table.group_by(clock).agg(pl.col(others).n_unique()).max() if others else None
        shared = [name for name in others if counts is not None and counts[name].item() == 1]
        measured = [name for name in others if name not in shared and table[name].dtype.is_numeric()]
        if not measured:
            continue
        rows = table.unique(clock, keep="first", maintain_order=True)
        wide = {name: (name, rows[name]) for name in (clock, *shared)}
        for (channel,), part in table.partition_by(label, as_dict=True).items():
            own = rows.select(clock).join(part, clock, "left", maintain_order="left")
            title = channel if isinstance(channel, str) else f"{label}{channel:g}"
            for name in measured:
                plain = len(measured) == 1 and title not in wide
                wide[title if plain else f"{title}/{name}"] = (name, own[name])
        return wide
    return None
