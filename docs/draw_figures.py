"""Draw the README's and the tutorial's figures again: python docs/draw_figures.py"""

import contextlib
import re
import shutil
import tempfile
from pathlib import Path

from matplotlib.figure import Figure

import physrc
from physrc.plot.style import apply_style

DOCS = Path(__file__).resolve().parent


def draw_overview() -> Figure:
    result = physrc.analyze(physrc.simulate(nodes=50, steps=10_000, snr_db=35))
    figure = Figure(figsize=(8.4, 2.5), layout="constrained")
    panels = {
        "What it computes": physrc.plot.capacity,
        "Which modes hold it": physrc.plot.mode_usage,
        "How far above the noise": physrc.plot.snr,
    }
    for (title, draw), ax in zip(
        panels.items(), figure.subplots(1, 3, gridspec_kw={"wspace": 0.08}), strict=True
    ):
        draw(result, apply_style(ax)).set_title(title, loc="left", fontsize=9, fontweight="bold", y=1, pad=16)
    return figure


def draw_tutorial() -> Figure:
    """By the tutorial's own code, so that a reader gets what the page shows."""
    code, names = re.findall(r"```python\n(.*?)```", (DOCS / "tutorial.md").read_text("utf-8"), re.S)[0], {}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        shutil.copytree(DOCS.parent / "sample_data", "sample_data")
        exec(code, names)
    return names["figure"]


if __name__ == "__main__":
    draw_overview().savefig(DOCS / "figure.png", dpi=200)
    draw_tutorial().savefig(DOCS / "tutorial.png", dpi=160)
