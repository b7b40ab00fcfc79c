"""The simulated hardware, driven as `physrc stimulus` would drive it."""

import numpy as np
from devices import KINDS, LEAD_IN, draw_input, respond

from physrc.preprocessing.replays import append_replays


def record_with_replays(name, seed, steps=5000):
    """The (time, node) states, and the input."""
    generator = np.random.default_rng([seed, 5])
    drawn = draw_input(KINDS[name].distribution, (LEAD_IN + steps, 1), generator)
    played = np.concatenate([drawn[:LEAD_IN], append_replays(drawn[LEAD_IN:])])
    return respond(name, played, generator)[LEAD_IN:, 0], played[LEAD_IN:, 0]
