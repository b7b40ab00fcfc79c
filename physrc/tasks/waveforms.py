"""Other waveforms with the phase of a periodic input."""

from collections.abc import Callable

import numpy as np

# Functions of the phase in cycles, which is 0 where the input rises through its middle.
WAVEFORMS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "square": lambda phase: 1 - 2 * np.floor(2 * phase),
    "triangle": lambda phase: 1 - 4 * np.abs((phase + 0.25) % 1 - 0.5),
    "sawtooth": lambda phase: 2 * phase - 1,
    "cosine": lambda phase: np.cos(2 * np.pi * phase),
    "double": lambda phase: np.sin(4 * np.pi * phase),
}
