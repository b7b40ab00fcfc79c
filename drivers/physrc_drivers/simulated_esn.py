"""The simulated device: an ESN whose input and nodes are in volts, read with noise."""

from typing import Any

import numpy as np
from pydantic import Field

from physrc.core.options import MAX_SEED, ESNOptions
from physrc.simulation.esn import ESN
from physrc_drivers.settings import RigTable


def _declared(name: str, default: Any = None) -> Any:
    """A rig file's field with the range and, unless another is given, the default of that ESN setting."""
    option = ESNOptions.declared()[name]
    default = option.default if default is None else default
    if option.choices:
        return Field(default=default, pattern=f"^({'|'.join(option.choices)})$")
    return Field(default=default, ge=option.low, le=option.high if option.high < np.inf else None)


class NetworkSettings(RigTable):
    """As for `physrc.ESN`. `noise` is the standard deviation, in volts, that each reading gains."""

    # Fewer than an ESN's usual, as a bench has few channels.
    nodes: int = _declared("nodes", 20)
    spectral_radius: float = _declared("spectral_radius")
    input_scaling: float = _declared("input_scaling")
    bias_scaling: float = _declared("bias_scaling")
    activation: str = _declared("activation")
    leak_rate: float = _declared("leak_rate")
    seed: int = Field(default=ESN.seed, ge=0, le=MAX_SEED)
    noise: float = Field(default=0.003, ge=0)


class SimulatedNetwork:
    """`session` gives a resumed run noise of its own."""

    def __init__(self, settings: NetworkSettings, session: int = 0) -> None:
        self.esn = ESN(**settings.model_dump(include=set(NetworkSettings.model_fields) - {"noise"}))
        self.noise = settings.noise
        self.restart_noise(session)

    def restart_noise(self, session: int) -> None:
        self._random = np.random.default_rng([self.esn.seed, session, 0x6E6F])

    def read(self, states: np.ndarray) -> np.ndarray:
        return states + self.noise * self._random.standard_normal(states.shape, np.float32)
