"""What measuring does to a network's states: noise, then quantisation."""

from dataclasses import dataclass

import numpy as np

from physrc.core.options import ReadoutOptions, refuse_options
from physrc.core.seeds import random_stream

CORRELATED_NOISES = ("bandlimited", "common")
BLOCK_VALUES = 1_000_000


@dataclass(eq=False)
class ReadoutNoise(ReadoutOptions):
    """The measuring chain. `physrc.simulate` describes each setting."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.noise_correlation != ReadoutOptions.noise_correlation and self.noise not in CORRELATED_NOISES:
            refuse_options(["noise_correlation"], f"with {self.noise} noise, only with bandlimited or common")

    def measure(self, states: np.ndarray, seed: int) -> None:
        """Turn clean (repeat, time, node) states into measured ones, in place."""
        nodes = states.shape[-1]
        blocks = np.array_split(states.reshape(-1, nodes), 1 + states.size // BLOCK_VALUES)
        mean = states.mean(axis=(0, 1))
        variance = sum(((block - mean) ** 2).sum() for block in blocks) / states.size
        gains, additive = random_stream(seed, "multiplicative"), random_stream(seed, "readout")
        levels = self._node_levels(nodes, seed)
        for block in blocks:
            if self.multiplicative_noise:
                block *= gains.normal(1, self.multiplicative_noise, block.shape)
            if self.snr_db is not None:
                deviations = levels * np.sqrt(variance) * 10 ** (-self.snr_db / 20)
                block += deviations * self._unit_noise(additive, *block.shape)
        if self.bits is not None:
            _quantise(states, self.bits)

    def _node_levels(self, nodes: int, seed: int) -> np.ndarray:
        """Each node's standard deviation of noise, with a mean square of 1."""
        ratio = 10 if self.noise == "unequal" else 1
        levels = random_stream(seed, "node_noise").permutation(np.geomspace(1, ratio, nodes))
        return levels / np.sqrt(np.mean(levels**2))

    def _unit_noise(self, random: np.random.Generator, steps: int, nodes: int) -> np.ndarray:
        """Noise that is white in time and has unit variance at every node."""
        correlation = self.noise_correlation
        if self.noise == "common":
            white = random.standard_normal((steps, nodes + 1))
            return np.sqrt(correlation) * white[:, :1] + np.sqrt(1 - correlation) * white[:, 1:]
        noise = random.standard_normal((steps, nodes))
        if self.noise == "bandlimited":
            noise[:, 1:] *= np.sqrt(1 - correlation**2)
            for node in range(1, nodes):
                noise[:, node] += correlation * noise[:, node - 1]
        return noise


def _quantise(states: np.ndarray, bits: int) -> None:
    """One converter for all nodes, whose levels just span the record."""
    low = states.min()
    step = (states.max() - low) / (2**bits - 1)
    if step > 0:
        states -= low
        states /= step
        np.rint(states, out=states)
        states *= step
        states += low
