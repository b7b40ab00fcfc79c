"""The echo state network, stepped alone or many at once."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from physrc.core.errors import PhysrcError, check_choice, check_number
from physrc.core.messages import progress
from physrc.core.recording import real_array
from physrc.core.seeds import random_stream

MAX_NODES = 5_000
MAX_VALUES = 500_000_000
# A batch's weights, and the block of steps that it works on, should stay in the processor's cache.
BATCH_WEIGHTS = 100_000
BLOCK_VALUES = 16_000


def _sin2(values: np.ndarray, out: np.ndarray) -> np.ndarray:
    """sin² − ½, by way of the tangent, which numpy vectorises where it does not the sine."""
    return np.subtract(0.5, 1 / (1 + np.tan(values) ** 2), out)


ACTIVATIONS: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "tanh": np.tanh,
    "sin2": _sin2,
    "linear": np.positive,
}
# The ranges of the recurrent weights and of the input weights.
WEIGHT_LAWS = {"symmetric": ((-1.0, 1.0), (-1.0, 1.0)), "tables": ((0.0, 1.0), (-0.25, 0.75))}
BIAS_LAWS = {"uniform": (-1.0, 1.0), "constant": (1.0, 1.0)}


@dataclass(eq=False)
class ESN:
    """An echo state network that keeps its state from one block of input to the next.

    x(t) = (1 − a) x(t−1) + a f(ρ W x(t−1) + ι w u(t) + β b + noise)

    Parameters
    ----------
    nodes
        The length of x.
    spectral_radius, input_scaling, bias_scaling
        ρ, ι and β.
    activation
        f: "tanh", "sin2" (sin² − ½) or "linear".
    leak_rate
        a. At 1 the network has no leak, as in the paper.
    sparsity
        The chance that an entry of W is zero.
    weight_law
        "symmetric" draws W and w from U(−1, 1); "tables" draws them from U(0, 1) and U(−0.25, 0.75),
        as the paper's tables do.
    bias_law
        "uniform" draws b from U(−1, 1); "constant" makes every entry 1.
    loop_noise
        The standard deviation of the Gaussian noise inside f.
    channels
        How many inputs the network has.
    seed
        Fixes the weights and the noise.

    Attributes
    ----------
    weights, input_weights, bias, state
        ρW (node, node), ιw (node, channel), βb (node,) and x (node,).

    Examples
    --------
    >>> ESN(nodes=20, seed=1).run(np.linspace(-1, 1, 100)).shape
    (100, 20)
    """

    nodes: int = 50
    spectral_radius: float = 0.5
    input_scaling: float = 1.0
    bias_scaling: float = 0.5
    activation: str = "tanh"
    leak_rate: float = 1.0
    sparsity: float = 0.0
    weight_law: str = "symmetric"
    bias_law: str = "uniform"
    loop_noise: float = 0.0
    channels: int = 1
    seed: int = 0

    def __post_init__(self) -> None:
        check_number("nodes", self.nodes, 1, MAX_NODES, whole=True)
        check_number("channels", self.channels, 1, MAX_NODES, whole=True)
        for name in ("spectral_radius", "input_scaling", "bias_scaling", "loop_noise"):
            check_number(name, getattr(self, name), 0)
        check_number("leak_rate", self.leak_rate, 0.001, 1)
        check_number("sparsity", self.sparsity, 0, 1)
        check_choice("activation", self.activation, ACTIVATIONS)
        check_choice("weight_law", self.weight_law, WEIGHT_LAWS)
        check_choice("bias_law", self.bias_law, BIAS_LAWS)

        weight_range, input_range = WEIGHT_LAWS[self.weight_law]
        input_weights = random_stream(self.seed, "input_weights").uniform(
            *input_range, (self.channels, self.nodes)
        )
        bias = random_stream(self.seed, "bias").uniform(*BIAS_LAWS[self.bias_law], self.nodes)
        self.weights = self.spectral_radius * self._unit_radius_weights(*weight_range)
        self.input_weights = self.input_scaling * input_weights.T
        self.bias = self.bias_scaling * bias
        self._noise = random_stream(self.seed, "loop")
        self.reset()

    def run(self, input: ArrayLike) -> np.ndarray:
        """Play `input`, (time,) or (time, channel). Row t of the states is what input t has just caused."""
        return run_together([self], input)[0]

    def reset(self) -> None:
        """Put the state back to zero. Loop noise goes on with new values, as a device's would."""
        self.state = np.zeros(self.nodes)

    def _unit_radius_weights(self, low: float, high: float) -> np.ndarray:
        random = random_stream(self.seed, "weights")
        dense = random.uniform(low, high, (self.nodes, self.nodes))
        weights = dense * (random.random(dense.shape) >= self.sparsity)
        radius = np.abs(np.linalg.eigvals(weights)).max()
        if radius == 0:
            # So sparse that no loop is left, and there is no radius to scale. One self-loop gives it one.
            weights[0, 0] = radius = 1.0
        return weights / radius


def run_together(networks: Sequence[ESN], input: ArrayLike) -> list[np.ndarray]:
    """What `run` would give for each network, several times sooner: like networks share each step.

    Parameters
    ----------
    networks
        Of any sizes and settings.
    input
        (time,) or (time, channel), played to all of them.
    """
    drive = as_channels(input)
    if not np.isfinite(drive).all():
        raise PhysrcError("The input holds NaN or infinity. A network needs a value at every step.")
    check_size(len(drive) * sum(network.nodes for network in networks))
    alike = defaultdict(list)
    for network in networks:
        if network.channels != drive.shape[1]:
            raise PhysrcError(
                f"The input has shape {drive.shape} but the network has channels={network.channels}. "
                "Give (time, channel), and as many channels as the network has."
            )
        alike[network.nodes, network.activation].append(network)
    states: dict[ESN, np.ndarray] = {}
    for (nodes, _), group in alike.items():
        size = max(1, BATCH_WEIGHTS // nodes**2)
        for start in range(0, len(group), size):
            batch = group[start : start + size]
            states.update(zip(batch, _run_batch(batch, drive), strict=True))
    return [states[network] for network in networks]


def as_channels(input: ArrayLike) -> np.ndarray:
    """An input as (time, channel)."""
    drive = real_array(input, "input")
    if drive.ndim not in (1, 2):
        raise PhysrcError(f"The input has shape {drive.shape}. Give (time,) or (time, channel).")
    return drive[:, None] if drive.ndim == 1 else drive


def check_size(values: int) -> None:
    if values > MAX_VALUES:
        raise PhysrcError(
            f"That is {values:,} values of states, and the limit is {MAX_VALUES:,} at a time. "
            "Use fewer steps, nodes or repeats, or step a physrc.ESN block by block."
        )


@np.errstate(over="ignore", invalid="ignore")
def _run_batch(batch: Sequence[ESN], drive: np.ndarray) -> np.ndarray:
    """The (network, time, node) states of networks that have one size and one activation."""
    activate = ACTIVATIONS[batch[0].activation]
    # Each state is a row vector, so that one stacked product advances them all.
    weights = np.array([network.weights.T for network in batch])
    state = np.array([network.state for network in batch])[:, None]
    leak = np.array([np.full((1, network.nodes), network.leak_rate) for network in batch])
    leaky, kept = (leak < 1).any(), 1 - leak
    states = np.empty((len(batch), len(drive), batch[0].nodes))
    for rows, block in _forcings(batch, drive):
        for row in block[:, :, None]:
            row += state @ weights
            activate(row, row)
            if leaky:
                row *= leak
                row += kept * state
            state = row
        if not np.abs(state).max() < 1e100:
            raise PhysrcError("The states grow without bound. Use a spectral_radius below 1, or tanh.")
        states[:, rows] = block.swapaxes(0, 1)
    for network, last in zip(batch, state, strict=True):
        network.state = last[0].copy()
    return states


def _forcings(batch: Sequence[ESN], drive: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """Blocks (time, network, node) of all that enters the activation but the state."""
    gains = np.vstack([np.column_stack([network.input_weights, network.bias]) for network in batch]).T.copy()
    length = max(16, BLOCK_VALUES // gains.shape[1])
    noisy = [(index, network) for index, network in enumerate(batch) if network.loop_noise]
    drive = np.column_stack([drive, np.ones(len(drive))])
    for start in progress(range(0, len(drive), length), "Simulating", unit="block"):
        rows = slice(start, start + length)
        # Unlike BLAS, einsum rounds alike whatever the block's shape, and chaos would amplify a difference.
        block = np.einsum("tc,cn->tn", drive[rows], gains).reshape(-1, len(batch), batch[0].nodes)
        for index, network in noisy:
            block[:, index] += network._noise.normal(0, network.loop_noise, (len(block), network.nodes))
        yield rows, block
