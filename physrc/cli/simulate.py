"""`physrc simulate`."""

from pathlib import Path
from typing import Any

import click

from physrc.cli.outputs import FILE, check_outputs, force_option


def _decibels(text: str) -> float | None:
    return None if text.lower() in ("none", "inf") else float(text)


@click.command(context_settings={"show_default": True})
@click.option("-o", "--output", type=FILE, required=True, metavar="FILE.nc", help="Where to save it.")
@click.option("--nodes", default=50, help="The network's size.")
@click.option("--steps", default=10_000, help="The length of the random input.")
@click.option("--spectral-radius", default=0.5, help="ρ.")
@click.option("--input-scaling", default=1.0, help="ι.")
@click.option("--bias-scaling", default=0.5, help="β.")
@click.option("--activation", default="tanh", metavar="NAME", help="tanh, sin2 or linear.")
@click.option("--leak-rate", default=1.0, help="The share of the state that each step renews.")
@click.option("--sparsity", default=0.0, help="The share of recurrent weights that are zero.")
@click.option("--weight-law", default="symmetric", metavar="NAME", help="symmetric, or the paper's tables.")
@click.option("--bias-law", default="uniform", metavar="NAME", help="uniform or constant.")
@click.option("--snr-db", default="30", type=_decibels, metavar="DB", help="The readout's SNR, or none.")
@click.option("--noise", default="equal", metavar="NAME", help="equal, unequal, bandlimited or common.")
@click.option("--noise-correlation", default=0.9, help="Between nodes, for bandlimited and common noise.")
@click.option("--multiplicative-noise", default=0.0, help="The standard deviation of the readout's gain.")
@click.option("--loop-noise", default=0.0, help="The standard deviation of noise inside the activation.")
@click.option("--bits", type=int, help="Quantise the states.")
@click.option("--repeats", default=1, help="How many times the input is played.")
@click.option("--seed", default=0, help="Fixes everything.")
@force_option
def command(output: Path, force: bool, **settings: Any) -> None:
    """Record a simulated echo state network."""
    import physrc
    from physrc.io.stored import store

    check_outputs(output, force=force)
    recording = physrc.simulate(**settings)
    store(recording, output, force)
    click.echo(f"Wrote {output}: {recording.sizes['node']:,} nodes × {recording.sizes['time']:,} steps.")
