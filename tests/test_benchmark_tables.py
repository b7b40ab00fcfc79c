"""`make bench` finds a table for every benchmark, and rewrites that table alone."""

import runpy
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[1] / "benchmarks"


@pytest.fixture
def runner(monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)
    return runpy.run_path(str(FOLDER / "run.py"))


def test_every_benchmark_has_a_table(runner):
    assert set(runner["find_pages"]()) == {path.stem for path in FOLDER.glob("*.py")} - {"run", "timing"}


def test_only_the_named_table_is_rewritten(runner):
    def page(first, second):
        head = "From `benchmarks/{}.py`:\n\n| Work | Measured |\n|---|---|\n".format
        return f"# Speed\n\n{head('fold')}{first}\nText.\n\n{head('folding')}{second}\nMore.\n"

    before = page("| old | 1 s |\n| older | 2 s |\n", "| other | 3 s |\n")
    after = runner["replace_rows"](before, "fold", [(r"C:\1", "4 s")])
    assert after == page("| C:\\1 | 4 s |\n", "| other | 3 s |\n")
