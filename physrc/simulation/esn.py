"""The echo state network, stepped alone or many at once."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from physrc.core.errors import PhysrcError, check_number
from physrc.core.messages import progress
from physrc.core.options import MAX_NODES, ESNOptions
from physrc.core.recording import real_array
from physrc.core.seeds import random_stream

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
WEIGHT_RANGES = {"symmetric": ((-1.0, 1.0), (-1.0, 1.0)), "tables": ((0.0, 1.0), (-0.25, 0.75))}
BIAS_RANGES = {"uniform": (-1.0, 1.0), "constant": (1.0, 1.0)}


@dataclass(eq=False)
class ESN(ESNOptions):
    """An echo state network that keeps its state from one block of input to the next.

    x(t) = (1 − a) x(t−1) + a f(ρ W x(t−1) + ι w u(t) + β b + noise), where W has spectral radius 1.

    Parameters
    ----------
    nodes : int, default 50
        The length of x, at most 5,000.
    spectral_radius : float, default 0.5
        The scale ρ of the recurrent weights.
    input_scaling : float, default 1
        The scale ι of the input weights.
    bias_scaling : float, default 0.5
        The scale β of the bias.
    activation : {"tanh", "sin2", "linear"}, default "tanh"
        The function f. "sin2" is sin² − ½.
    leak_rate : float, default 1
        The rate a, from 0.001 to 1. At 1 the network has no leak, as in the paper.
    sparsity : float, default 0
        The probability that an entry of W is zero.
    weight_law : {"symmetric", "tables"}, default "symmetric"
        The weights' distribution. "symmetric" draws W and w from U(−1, 1); "tables" draws them from U(0, 1)
        and U(−0.25, 0.75), as the paper's tables do.
    bias_law : {"uniform", "constant"}, default "uniform"
        The bias's distribution. "uniform" draws b from U(−1, 1); "constant" makes every entry 1.
    loop_noise : float, default 0
        The standard deviation of the Gaussian noise inside f.
    channels : int, default 1
        The number of inputs.
    seed : int, default 0
        Fixes the weights and the noise.

    Attributes
    ----------
    weights : numpy.ndarray
        ρW, of shape (node, node).
    input_weights : numpy.ndarray
        ιw, of shape (node, channel).
    bias : numpy.ndarray
        βb, of shape (node,).
    state : numpy.ndarray
        x after the last step, of shape (node,).

    See Also
    --------
    simulate : A recording of such a network, with readout noise and no start-up transient.

    References
    ----------
    H. Jaeger, "The 'echo state' approach to analysing and training recurrent neural networks", GMD Report 148
    (2001).

    Examples
    --------
    >>> import numpy as np
    >>> import physrc
    >>> physrc.ESN(nodes=20, seed=1).run(np.linspace(-1, 1, 100)).shape
    (100, 20)
    """

    channels: int = 1
    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("channels", self.channels, 1, MAX_NODES, whole=True)
        weight_range, input_range = WEIGHT_RANGES[self.weight_law]
        input_weights = random_stream(self.seed, "input_weights").uniform(
            *input_range, (self.channels, self.nodes)
        )
        bias = random_stream(self.seed, "bias").uniform(*BIAS_RANGES[self.bias_law], self.nodes)
        self.weights = self.spectral_radius * self._unit_radius_weights(*weight_range)
        self.input_weights = self.input_scaling * input_weights.T
        self.bias = self.bias_scaling * bias
        self._noise = random_stream(self.seed, "loop")
        self.reset()

    def run(self, input: ArrayLike) -> np.ndarray:
        """Drive the network, from the state that it is in.

        Parameters
        ----------
        input : array_like
            Of shape (time,) or (time, channel).

        Returns
        -------
        numpy.ndarray
            The states, of shape (time, node). Row t is what input t has just caused.
        """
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
    networks : sequence of ESN
        Of any sizes and settings.
    input : array_like
        Of shape (time,) or (time, channel). It drives all of them.

    Returns
    -------
    list of numpy.ndarray
        Each network's states, of shape (time, node).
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
