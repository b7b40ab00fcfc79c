"""The noise that a record's replayed stretches measure, where the rest of the record bears that out."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from physrc.analysis.noise.structure import Structure
from physrc.analysis.noise_floor import MeasuredNoise
from physrc.core.findings import Finding
from physrc.diagnostics.diagnose import CheckedRecord
from physrc.diagnostics.replays import UnusableReplays, measure_noise
from physrc.diagnostics.thresholds import LASTING_SHARE

# The earlier copy stays in the fit and the later one does not, so half of each difference is fitted too.
FITTED_SHARE = 0.5
# The pass overrules the replays only by more than their own error of up to 0.5 dB.
CLEARLY_MORE = 1.12


class Replays(NamedTuple):
    """The noise that they measure, if they do, and what the result says of them."""

    noise: MeasuredNoise | None
    attrs: dict[str, int]
    findings: list[Finding]


def use_replays(checked: CheckedRecord, structure: Structure, least_floor: Callable[[], float]) -> Replays:
    """Measure the noise from the replays. `least_floor` gives the least noise that the pass alone allows."""
    loadings = checked.whitening.loadings

    def energy(covariance: np.ndarray) -> float:
        return float(np.sum(covariance @ loadings * loadings))

    # Between two copies a steady line cancels or doubles, by chance. The whole record measures it better.
    lines = [] if structure.oscillates else [line.frequency for line in structure.lines]
    try:
        samples, memory = measure_noise(checked.record, checked.replays, checked.whitening, lines)
        noise = MeasuredNoise(samples, "replays", FITTED_SHARE, structure.line_covariance if lines else 0.0)
        floor, rare = energy(noise.covariance), structure.glitch_covariance + structure.wander_covariance
        if energy(rare) > LASTING_SHARE * floor and least_floor() > CLEARLY_MORE * floor:
            raise UnusableReplays("they miss glitches or drift that the rest of the record shows")
    except UnusableReplays as reason:
        message = (
            f"The input's replayed stretches do not measure the noise: {reason}. The floor and its range "
            "come from the residual alone. Play the whole input twice or more, which measures slow noise "
            "and a long memory too."
        )
        return Replays(None, {}, [Finding("unusable_replays", message)])
    return Replays(noise, {"replay_memory": memory}, [])
