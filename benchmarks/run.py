"""Run every benchmark, or the named ones, and write their rows into the table in docs/speed.md."""

import importlib
import logging
import re
import sys
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs" / "speed.md"


def main(topics: list[str]) -> None:
    """The table itself lists the benchmarks, each as a bold row."""
    topics = topics or re.findall(r"\*\*(\w+)\.py\*\*", PAGE.read_text(encoding="utf-8"))
    logging.getLogger("physrc").setLevel(logging.ERROR)
    for topic in topics:
        rows = [f"| **{topic}.py** | | |"]
        for row in importlib.import_module(topic).measure():
            rows.append(f"| {' | '.join(row)} |")
            print(rows[-1], flush=True)
        page = PAGE.read_text(encoding="utf-8")
        old = re.search(rf"\| \*\*{topic}\.py\*\* .*\n(?:\| (?!\*\*).*\n)*", page)
        PAGE.write_text(page.replace(old[0], "\n".join(rows) + "\n"), encoding="utf-8")


if __name__ == "__main__":
    main(sys.argv[1:])
