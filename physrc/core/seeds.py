"""One random stream for each purpose, so that changing an option never disturbs another's draws."""

import numpy as np

from physrc.core.errors import check_number
from physrc.core.options import MAX_SEED

# The keys fix what a seed gives, and stored stimuli and resumed runs depend on that: only ever add to them.
_KEYS = {
    "weights": (0,),
    "input_weights": (1,),
    "bias": (2,),
    "input": (3,),
    "loop": (4,),
    "multiplicative": (5,),
    "readout": (6,),
    "node_noise": (7,),
    "stimulus": (0,),  # Always with a block, which sets it apart from "weights".
    "mask": (1, 0),
}


def random_stream(seed: int, purpose: str, block: int | None = None) -> np.random.Generator:
    """The generator for one purpose, and for one block of a run where the purpose has blocks."""
    check_number("seed", seed, 0, MAX_SEED, whole=True)
    key: tuple[int, ...] = _KEYS[purpose]
    if block is not None:
        check_number("block", block, 0, whole=True)
        key += (block,)
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))
