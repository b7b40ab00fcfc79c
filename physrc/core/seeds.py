"""One random stream for each purpose, so that changing an option never disturbs another's draws."""

import numpy as np

from physrc.core.errors import check_number

# A purpose's place in this list fixes what a seed gives: only ever append.
PURPOSES = ("weights", "input_weights", "bias", "input", "loop", "multiplicative", "readout", "node_noise")


def random_stream(seed: int, purpose: str) -> np.random.Generator:
    check_number("seed", seed, 0, 2**53, whole=True)
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(PURPOSES.index(purpose),)))
