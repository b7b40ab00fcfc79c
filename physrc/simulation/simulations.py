"""Recordings from simulated devices: echo state networks and delay loops."""

import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from physrc.benchmarks.benchmark import with_task
from physrc.core.errors import PhysrcError, check_choice, check_number
from physrc.core.metadata import with_fingerprint, with_history
from physrc.core.options import (
    MAX_STEPS,
    DelayLoopOptions,
    ESNOptions,
    Options,
    SimulationOptions,
    refuse_options,
)
from physrc.core.recording import recording
from physrc.core.seeds import random_stream
from physrc.simulation.delay_loop import DelayLoop
from physrc.simulation.esn import ESN, as_channels, check_size, run_together
from physrc.simulation.noise import ReadoutNoise

# How many values of states and weights `simulate_many` holds at a time.
HELD_VALUES = 16_000_000
LEAD_IN_UNIT = 200
# What all the networks of one `simulate_many` have in common.
SHARED = ("steps", "repeats", "input")
DEVICE_OPTIONS: dict[str, type[Options]] = {"esn": ESNOptions, "delay_loop": DelayLoopOptions}

Device = ESN | DelayLoop


def simulate(
    nodes: int = SimulationOptions.nodes,
    steps: int = SimulationOptions.steps,
    *,
    device: str = SimulationOptions.device,
    spectral_radius: float = SimulationOptions.spectral_radius,
    input_scaling: float = SimulationOptions.input_scaling,
    bias_scaling: float = SimulationOptions.bias_scaling,
    activation: str = SimulationOptions.activation,
    leak_rate: float = SimulationOptions.leak_rate,
    sparsity: float = SimulationOptions.sparsity,
    weight_law: str = SimulationOptions.weight_law,
    bias_law: str = SimulationOptions.bias_law,
    feedback: float = SimulationOptions.feedback,
    bias: float = SimulationOptions.bias,
    response_time: float = SimulationOptions.response_time,
    coupling_time: float = SimulationOptions.coupling_time,
    detuning: int = SimulationOptions.detuning,
    laser_noise: float = SimulationOptions.laser_noise,
    mask_law: str = SimulationOptions.mask_law,
    snr_db: float | None = SimulationOptions.snr_db,
    noise: str = SimulationOptions.noise,
    noise_correlation: float = SimulationOptions.noise_correlation,
    multiplicative_noise: float = SimulationOptions.multiplicative_noise,
    loop_noise: float = SimulationOptions.loop_noise,
    bits: int | None = SimulationOptions.bits,
    repeats: int = SimulationOptions.repeats,
    input: ArrayLike | xr.Dataset | None = None,
    seed: int = SimulationOptions.seed,
) -> xr.Dataset:
    """Record a simulated device as a bench would, once its start-up transient has passed.

    The echo state network is x(t) = (1 − a) x(t−1) + a f(ρ W x(t−1) + ι w u(t) + β b + loop noise).
    `physrc.DelayLoop` describes the delay loop. A setting of the other device is refused.

    Parameters
    ----------
    nodes : int, default 50
        The number of nodes, at most 5,000.
    steps : int, default 10,000
        The length of the input, which is drawn from U(−1, 1). A given `input` has its own length.
    device : {"esn", "delay_loop"}, default "esn"
        An echo state network, or an optoelectronic delay loop.
    spectral_radius : float, default 0.5
        The scale ρ of the recurrent weights.
    input_scaling : float, default 1
        The scale ι of the input weights, or of the delay loop's mask.
    bias_scaling : float, default 0.5
        The scale β of the bias.
    activation : {"tanh", "sin2", "linear"}, default "tanh"
        The function f. "sin2" is sin² − ½.
    leak_rate : float, default 1
        The rate a, from 0.001 to 1. At 1 the network has no leak.
    sparsity : float, default 0
        The probability that an entry of W is zero.
    weight_law : {"symmetric", "tables"}, default "symmetric"
        The distribution of W and w: see `physrc.ESN`.
    bias_law : {"uniform", "constant"}, default "uniform"
        The distribution of b: see `physrc.ESN`.
    feedback, bias : float, default 0.8 and 0.5
        The delay loop's gain and its modulator's bias, in radians.
    response_time, coupling_time : float, default 0.25 and 2,000
        The time constants of the delay loop's low-pass and high-pass filters, in slots.
    detuning : int, default 1
        The slots by which the delay exceeds one step of the input.
    laser_noise : float, default 0.002
        The relative standard deviation of the delay loop's laser in one slot.
    mask_law : {"uniform", "binary"}, default "uniform"
        The distribution of the delay loop's mask.
    snr_db : float or None, default 30
        The states' total variance over the additive noise's, in dB. None adds no such noise.
    noise : {"equal", "unequal", "bandlimited", "common"}, default "equal"
        How that noise is spread over the nodes: equally; with standard deviations that span a factor of
        ten; as behind one slow detector; or shared by all, as a laser's is.
    noise_correlation : float, default 0.9
        The correlation of neighbouring nodes' noise ("bandlimited"), or of any two ("common").
    multiplicative_noise : float, default 0
        The standard deviation of a gain, drawn about 1 for every value of the states.
    loop_noise : float, default 0
        The standard deviation of noise inside the activation, which the network then remembers.
    bits : int, optional
        Quantise the states to 2^bits levels over their range.
    repeats : int, default 1
        How many times the input is repeated, with new noise each time.
    input : array_like or xarray.Dataset, optional
        Of shape (time,) or (time, channel), used unscaled. For a missing value the network gets the mean,
        and the recording keeps the NaN. Given a `physrc.benchmark`, the recording also keeps its target.
    seed : int, default 0
        Fixes the network, the input and the noise. The first two depend on no noise setting.

    Returns
    -------
    xarray.Dataset
        A recording: `states` ([repeat,] time, node) and `input`, with the settings as attributes.

    Raises
    ------
    PhysrcError
        If a setting is out of range or does not apply, or the states grow without bound.

    See Also
    --------
    ESN, DelayLoop : The same devices, stepped block by block.
    sweep : Many networks, each analysed.

    Examples
    --------
    >>> import physrc
    >>> physrc.simulate(nodes=20, steps=500, repeats=3).states.shape
    (3, 500, 20)
    """
    return next(simulate_many([{}], **locals()))


def simulate_many(settings: Iterable[Mapping[str, Any]], **common: Any) -> Iterator[xr.Dataset]:
    """Yield `simulate(**common, **own)` for each of `settings`, several times sooner, on one input.

    Parameters
    ----------
    settings : iterable of dict
        Each network's own arguments of `simulate`.
    **common
        Arguments of `simulate` for all of them. `steps`, `repeats` and `input` can only be given here.
        Without `input`, all hear the one that the `seed` given here draws.

    Yields
    ------
    xarray.Dataset
        Each network's recording, in order.
    """
    if isinstance(task := common.get("input"), xr.Dataset):
        if "task" not in task.attrs or "target" not in task:
            raise PhysrcError("input is a Dataset that is no benchmark. Give its variable `input`.")
        for made in simulate_many(settings, **common | {"input": task.input.values}):
            yield with_task(made, task.attrs["task"], task.target.values)
        return
    declared = SimulationOptions.declared()
    for name in common:
        check_choice("A setting", name, [*declared, "input"])
    shared = SimulationOptions.pick(common)
    repeats, drive = shared.repeats, _make_input(common.get("input"), shared.steps, shared.seed)
    check_number("steps × repeats", len(drive) * repeats, 1, MAX_STEPS, whole=True)
    # The seed that drew the input. Only a network of that seed can be made again from its settings alone.
    input_seed = shared.seed if common.get("input") is None else None
    batch: list[tuple[Device, ReadoutNoise]] = []
    held = 0
    for own in settings:
        for name in own:
            check_choice("A network's own setting", name, [name for name in declared if name not in SHARED])
        chosen = asdict(SimulationOptions.pick({**common, **own}))
        # Drawing a large network takes a while, so its size is refused first.
        check_size(len(drive) * repeats * chosen["nodes"])
        readout = ReadoutNoise.pick(chosen)
        network = _make_device(chosen, drive.shape[1])
        batch.append((network, readout))
        held += (len(drive) * repeats + network.nodes) * network.nodes
        if held >= HELD_VALUES:
            yield from _record(batch, drive, repeats, input_seed)
            batch, held = [], 0
    if batch:
        yield from _record(batch, drive, repeats, input_seed)


def _make_device(chosen: Mapping[str, Any], channels: int) -> Device:
    kind = chosen["device"]
    own = asdict(DEVICE_OPTIONS[kind].pick(chosen))
    foreign = [name for group in DEVICE_OPTIONS.values() for name in group.changed(chosen) if name not in own]
    refuse_options(foreign, f"with the device {kind}")
    if kind == "esn":
        return ESN(**own, channels=channels, seed=chosen["seed"])
    return DelayLoop(**own, seed=chosen["seed"])


def _make_input(given: ArrayLike | None, steps: int, seed: int) -> np.ndarray:
    if given is None:
        return random_stream(seed, "input").uniform(-1, 1, (steps, 1))
    drive = as_channels(given)
    if drive.size == 0 or np.isfinite(drive).sum(axis=0).min() < 2:
        raise PhysrcError(f"The input, of shape {drive.shape}, has under two steps. Give (time[, channel]).")
    if steps not in (SimulationOptions.steps, len(drive)):
        refuse_options(["steps"], f"with an input, which has its own length of {len(drive):,}")
    return drive


def _record(
    batch: Sequence[tuple[Device, ReadoutNoise]], drive: np.ndarray, repeats: int, input_seed: int | None
) -> Iterator[xr.Dataset]:
    networks = [network for network, _ in batch]
    known = np.isfinite(drive)
    filled = np.where(known, drive, drive.mean(axis=0, where=known))
    # Without loop noise every repeat has the same clean states.
    noisy = any(isinstance(network, DelayLoop) or network.loop_noise for network in networks)
    runs = [_run_repeat(networks, filled) for _ in range(repeats if noisy else 1)]
    for network, readout in batch:
        own = [run.pop(0) for run in runs]
        states = own[0][None] if repeats == 1 else np.array(own if noisy else own * repeats)
        readout.measure(states, network.seed)
        chosen = asdict(network) | asdict(readout) | {"steps": len(drive), "repeats": repeats}
        source = "simulated ESN"
        if isinstance(network, DelayLoop):
            chosen["device"], source = "delay_loop", "simulated delay loop"
        attrs = {name: value for name, value in chosen.items() if value is not None}
        made = recording(states if repeats > 1 else states[0], drive.copy(), source=source)
        made = with_history(made.assign_attrs(attrs), "simulated")
        if network.seed == input_seed:
            changed = json.dumps(SimulationOptions.changed(chosen), default=lambda number: number.item())
            made = with_fingerprint(made.assign_attrs(simulate_options=changed))
        yield made


def _run_repeat(networks: Sequence[Device], drive: np.ndarray) -> list[np.ndarray]:
    """One repeat, after a lead-in that mirrors the input's start, so that even a smooth input has no jump."""
    lengths = [_lead_in_steps(network) for network in networks]
    longest = max(lengths)
    lead_in = np.pad(drive[: longest + 1], ((longest, 0), (0, 0)), mode="reflect")[:longest]
    for network in networks:
        network.reset()
    # Each network joins when its own lead-in begins, so that its states do not depend on its company.
    for left in range(longest, 0, -LEAD_IN_UNIT):
        joined = [network for network, length in zip(networks, lengths, strict=True) if length >= left]
        _run_all(joined, lead_in[-left:][:LEAD_IN_UNIT])
    return _run_all(networks, drive)


def _run_all(devices: Sequence[Device], drive: np.ndarray) -> list[np.ndarray]:
    shared = iter(run_together([device for device in devices if isinstance(device, ESN)], drive))
    return [next(shared) if isinstance(device, ESN) else device.run(drive) for device in devices]


def _lead_in_steps(network: Device) -> int:
    """Twenty time constants of the device's slowest linear mode."""
    if isinstance(network, ESN):
        forgetting = network.leak_rate * max(1 - network.spectral_radius, 0.02)
    else:
        loss = max(1 - abs(network.feedback * math.sin(2 * network.bias)), 0.02)
        round_trip = network.nodes + network.detuning + network.response_time
        forgetting = network.nodes / max(round_trip / loss, network.coupling_time)
    return LEAD_IN_UNIT * math.ceil(min(20 / forgetting, 100_000) / LEAD_IN_UNIT)
