"""Writing the report: its time and size against the record's length and the number of nodes."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from timing import Row, command, show

import physrc


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        page, stored = Path(folder, "report.html"), Path(folder, "result.nc")

        def cost(start: float) -> str:
            return f"{time.perf_counter() - start:.1f} s, {page.stat().st_size / 1e6:.2f} MB"

        usual = physrc.analyze(physrc.simulate(50, 10_000))
        usual.to_netcdf(stored)
        start = time.perf_counter()
        command("report", stored, "-o", page)
        yield "`physrc report` on a stored result, 50 nodes × 10,000 steps", cost(start)

        # The command above counts the imports; the rows below do not.
        start = time.perf_counter()
        physrc.report(usual, page, export=Path(folder, "figures"), force=True)
        yield "`report` with every export, 50 nodes × 10,000 steps", cost(start)
        for nodes, steps in ((50, 1_000), (50, 10_000), (50, 300_000), (500, 5_000)):
            result = physrc.analyze(physrc.simulate(nodes, steps))
            start = time.perf_counter()
            physrc.report(result, page, force=True)
            yield f"`report`, {nodes} nodes × {steps:,} steps", cost(start)


if __name__ == "__main__":
    show(measure())
