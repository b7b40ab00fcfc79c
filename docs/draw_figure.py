"""Draw the README's figure again: python docs/draw_figure.py"""

from pathlib import Path

from matplotlib.figure import Figure

import physrc
from physrc.plot.style import apply_style

if __name__ == "__main__":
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
    figure.savefig(Path(__file__).with_name("figure.png"), dpi=200)
