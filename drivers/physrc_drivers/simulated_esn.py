"""The simulated device: an ESN whose input and nodes are in volts, read with noise."""

import numpy as np
from pydantic import Field

from physrc.simulation.esn import ESN
from physrc_drivers.settings import RigTable


class NetworkSettings(RigTable):
    """As for `physrc.ESN`. `noise` is the deviation, in volts, that each reading gains."""

    nodes: int = Field(default=20, ge=1, le=5_000)
    spectral_radius: float = Field(default=0.5, ge=0)
    input_scaling: float = Field(default=1.0, ge=0)
    bias_scaling: float = Field(default=0.5, ge=0)
    activation: str = Field(default="tanh", pattern="^(tanh|sin2|linear)$")
    leak_rate: float = Field(default=1.0, ge=0.001, le=1)
    seed: int = Field(default=0, ge=0)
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
