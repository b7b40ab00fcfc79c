"""Recordings from simulated echo state networks."""

import inspect
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, fields
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from physrc.core.errors import PhysrcError, check_choice, check_number
from physrc.core.metadata import with_history
from physrc.core.recording import recording
from physrc.core.seeds import random_stream
from physrc.simulation.esn import ESN, MAX_NODES, as_channels, check_size, run_together
from physrc.simulation.noise import ReadoutNoise

MAX_STEPS = 50_000_000
MAX_REPEATS = 100_000
# How many values of states and weights `simulate_many` holds at a time.
HELD_VALUES = 16_000_000
LEAD_IN_UNIT = 200


def simulate(
    nodes: int = 50,
    steps: int = 10_000,
    *,
    spectral_radius: float = 0.5,
    input_scaling: float = 1.0,
    bias_scaling: float = 0.5,
    activation: str = "tanh",
    leak_rate: float = 1.0,
    sparsity: float = 0.0,
    weight_law: str = "symmetric",
    bias_law: str = "uniform",
    snr_db: float | None = 30,
    noise: str = "equal",
    noise_correlation: float = 0.9,
    multiplicative_noise: float = 0.0,
    loop_noise: float = 0.0,
    bits: int | None = None,
    repeats: int = 1,
    input: ArrayLike | None = None,
    seed: int = 0,
) -> xr.Dataset:
    """Record an echo state network as a bench would, once its start-up transient has passed.

    Parameters
    ----------
    nodes, spectral_radius, input_scaling, bias_scaling, activation, leak_rate, sparsity, weight_law, bias_law
        The network: see `physrc.ESN`.
    steps
        The length of the input, which is drawn from U(−1, 1). A given `input` has its own length.
    snr_db
        The states' total variance over the additive noise's, in dB. None adds no such noise.
    noise
        How that noise is spread over the nodes: "equal"; "unequal", with standard deviations that span a
        factor of ten; "bandlimited", as behind one slow detector; or "common", as a laser's is.
    noise_correlation
        The correlation of neighbouring nodes' noise ("bandlimited"), or of any two ("common").
    multiplicative_noise
        The standard deviation of a gain, drawn about 1 for every value of the states.
    loop_noise
        The standard deviation of noise inside the activation, which the network then remembers.
    bits
        Quantise the states to 2^bits levels over their range.
    repeats
        How many times the input is played, with new noise each time.
    input
        (time,) or (time, channel), played as it is. A hole is played as the mean, and stays a hole.
    seed
        Fixes everything. The network and the input depend on no noise setting.

    Examples
    --------
    >>> simulate(nodes=20, steps=500, repeats=3).states.shape
    (3, 500, 20)
    """
    return next(simulate_many([{}], **locals()))


DEFAULTS = {name: parameter.default for name, parameter in inspect.signature(simulate).parameters.items()}
SHARED = ("steps", "repeats", "input")


def simulate_many(settings: Iterable[Mapping[str, Any]], **common: Any) -> Iterator[xr.Dataset]:
    """Yield `simulate(**common, **own)` for each of `settings`, several times sooner, on one input.

    Parameters
    ----------
    settings
        Each network's own arguments of `simulate`.
    **common
        Arguments of `simulate` for all of them. `steps`, `repeats` and `input` can only be given here.
        Without `input`, all hear the one that the `seed` given here draws.
    """
    for name in common:
        check_choice("A setting", name, DEFAULTS)
    common = DEFAULTS | common
    repeats = common["repeats"]
    check_number("repeats", repeats, 1, MAX_REPEATS, whole=True)
    drive = _input(common["input"], common["steps"], common["seed"])
    check_number("steps × repeats", len(drive) * repeats, 1, MAX_STEPS, whole=True)
    batch: list[tuple[ESN, ReadoutNoise]] = []
    held = 0
    for own in settings:
        for name in own:
            check_choice("A network's own setting", name, [name for name in DEFAULTS if name not in SHARED])
        chosen = {**common, **own, "channels": drive.shape[1]}
        # Drawing a large network takes a while, so its size is refused first.
        check_number("nodes", chosen["nodes"], 1, MAX_NODES, whole=True)
        check_size(len(drive) * repeats * chosen["nodes"])
        readout, network = _build(ReadoutNoise, chosen), _build(ESN, chosen)
        batch.append((network, readout))
        held += (len(drive) * repeats + network.nodes) * network.nodes
        if held >= HELD_VALUES:
            yield from _record(batch, drive, repeats)
            batch, held = [], 0
    if batch:
        yield from _record(batch, drive, repeats)


def _build(kind: type, settings: Mapping[str, Any]) -> Any:
    return kind(**{field.name: settings[field.name] for field in fields(kind)})


def _input(given: ArrayLike | None, steps: int, seed: int) -> np.ndarray:
    if given is None:
        check_number("steps", steps, 2, MAX_STEPS, whole=True)
        return random_stream(seed, "input").uniform(-1, 1, (steps, 1))
    drive = as_channels(given)
    if drive.size == 0 or np.isfinite(drive).sum(axis=0).min() < 2:
        raise PhysrcError(f"The input, of shape {drive.shape}, has under two steps. Give (time[, channel]).")
    return drive


def _record(
    batch: Sequence[tuple[ESN, ReadoutNoise]], drive: np.ndarray, repeats: int
) -> Iterator[xr.Dataset]:
    networks = [network for network, _ in batch]
    known = np.isfinite(drive)
    played = np.where(known, drive, drive.mean(axis=0, where=known))
    # Without loop noise every play has the same clean states.
    noisy = any(network.loop_noise for network in networks)
    plays = [_play(networks, played) for _ in range(repeats if noisy else 1)]
    for network, readout in batch:
        own = [play.pop(0) for play in plays]
        states = own[0][None] if repeats == 1 else np.array(own if noisy else own * repeats)
        readout.measure(states, network.seed)
        chosen = asdict(network) | asdict(readout) | {"steps": len(drive), "repeats": repeats}
        attrs = {name: value for name, value in chosen.items() if value is not None}
        made = recording(states if repeats > 1 else states[0], drive.copy(), source="simulated ESN")
        yield with_history(made.assign_attrs(attrs), "simulated")


def _play(networks: Sequence[ESN], drive: np.ndarray) -> list[np.ndarray]:
    """One play, after a lead-in that mirrors the input's start, so that even a smooth input has no jump."""
    lengths = [_lead_in_steps(network) for network in networks]
    longest = max(lengths)
    lead_in = np.pad(drive[: longest + 1], ((longest, 0), (0, 0)), mode="reflect")[:longest]
    for network in networks:
        network.reset()
    # Each network joins when its own lead-in begins, so that its states do not depend on its company.
    for left in range(longest, 0, -LEAD_IN_UNIT):
        joined = [network for network, length in zip(networks, lengths, strict=True) if length >= left]
        run_together(joined, lead_in[-left:][:LEAD_IN_UNIT])
    return run_together(networks, drive)


def _lead_in_steps(network: ESN) -> int:
    """Twenty time constants of the network's slowest linear mode."""
    forgetting = network.leak_rate * max(1 - network.spectral_radius, 0.02)
    return LEAD_IN_UNIT * math.ceil(min(20 / forgetting, 100_000) / LEAD_IN_UNIT)
