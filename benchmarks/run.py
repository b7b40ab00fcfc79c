"""Run every benchmark, or the named ones, and rewrite their tables in the manual.

To add one, write a script here whose `measure` yields rows, and put its caption above a table on one of the
pages.
"""

import importlib
import logging
import re
import sys
from collections.abc import Iterable
from pathlib import Path

from timing import Row

PAGES = [Path(__file__).parents[1] / "docs" / name for name in ("speed.md", "accuracy.md")]
TABLE = re.compile(r"(?P<head>^From `benchmarks/(?P<topic>\w+)\.py`:\n\n\|.*\n\|-.*\n)(?:\|.*\n)*", re.M)


def find_pages() -> dict[str, Path]:
    """The page that holds each benchmark's table."""
    return {table["topic"]: page for page in PAGES for table in TABLE.finditer(page.read_text("utf-8"))}


def replace_rows(text: str, topic: str, rows: Iterable[Row]) -> str:
    lines = "".join(f"| {work} | {measured} |\n" for work, measured in rows)
    return TABLE.sub(lambda table: table["head"] + lines if table["topic"] == topic else table[0], text)


def main(topics: list[str]) -> None:
    pages = find_pages()
    if unknown := set(topics) - set(pages):
        sys.exit(f"No table is named {', '.join(sorted(unknown))}. Choose from: {' '.join(pages)}")
    logging.getLogger("physrc").setLevel(logging.ERROR)
    for topic in topics or pages:
        rows = []
        for row in importlib.import_module(topic).measure():
            print(*row, sep=" | ", flush=True)
            rows.append(row)
        page = pages[topic]
        page.write_text(replace_rows(page.read_text("utf-8"), topic, rows), "utf-8")


if __name__ == "__main__":
    main(sys.argv[1:])
