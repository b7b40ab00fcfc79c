"""The conditions that a device was measured under, for simulated networks to be measured under too."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr

from physrc.comparison import thresholds
from physrc.core.conventions import floors_disagree
from physrc.core.recording import recording as make_recording
from physrc.core.seeds import random_stream
from physrc.diagnostics.diagnose import CheckedRecord
from physrc.simulation.simulations import simulate_many

Settings = Mapping[str, Any]


@dataclass(frozen=True)
class Noise:
    """Readout noise, as a share of the measured states' energy and, unless it is equal, node by node.

    Capacity does not depend on a node's gain. So noise that has a shape is carried over as each node's own
    ratio of noise to signal, from the device's strongest node to the network's strongest, and so on down.
    """

    floor: float
    gains: np.ndarray | None = None  # each node's standard deviation of signal, strongest first
    covariance: np.ndarray | None = None

    @classmethod
    def of(cls, result: xr.Dataset) -> "Noise":
        """From a joint result. Where the noise was not measured, all that is unexplained counts."""
        floor = min(float(result.noise_floor), 0.999)
        loadings = (result.mode_shape * np.sqrt(result.mode_energy)).values
        covariance = loadings.T @ result.get("noise_covariance", result.residual_covariance).values @ loadings
        levels, variances = np.diag(covariance), np.sum(loadings**2, axis=0)
        if not floors_disagree(floor, result.noise_floor_weakest_mode):
            if levels.max() < thresholds.EQUAL_NOISE * levels.min():
                return cls(floor)
            covariance = np.diag(levels)
        signals = np.maximum(variances - levels, 1e-3 * variances)
        order = np.argsort(-signals)
        return cls(floor, np.sqrt(signals[order]), covariance[np.ix_(order, order)])

    @property
    def snr_db(self) -> float:
        return float(10 * np.log10(1 / self.floor - 1))

    def least(self, floor: float) -> "Noise":
        """Only so much of the noise, and independent from node to node."""
        if self.covariance is None:
            return Noise(floor)
        return Noise(floor, self.gains, np.diag(np.diag(self.covariance)) * floor / self.floor)

    def on(self, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For a network whose nodes have these variances: each node's gain, and the noise's covariance."""
        nodes = len(variances)
        if self.gains is None or self.covariance is None:
            return np.ones(nodes), np.eye(nodes) * variances.mean() * self.floor / (1 - self.floor)
        # A smaller network takes an even choice of the device's nodes.
        ranks = np.argsort(np.argsort(-variances))
        partners = ((ranks + 0.5) * len(self.gains) / nodes).astype(int)
        return self.gains[partners] / np.sqrt(variances + 1e-300), self.covariance[np.ix_(partners, partners)]


@dataclass(frozen=True)
class Conditions:
    """A device's input, missing steps, segments, repeats and noise."""

    drive: np.ndarray  # (time, channel), scaled to the mean and variance of U(−1, 1)
    offset: np.ndarray
    scale: np.ndarray
    missing: np.ndarray  # the steps that the device's states lack
    segment: np.ndarray | None
    repeats: int
    nodes: int
    noise: Noise | None

    @classmethod
    def of(cls, checked: CheckedRecord, noise: Noise) -> "Conditions":
        """From the device's checked record, so that its lag, bad nodes and wild samples are allowed for."""
        record, nodes = checked.timeline, len(checked.whitening.nodes)
        offset, scale = np.nanmean(record.input, axis=0), np.sqrt(3) * np.nanstd(record.input, axis=0)
        segment = np.cumsum(record.position == 0)
        drive, segments = (record.input - offset) / scale, segment if segment[-1] > 1 else None
        return cls(drive, offset, scale, ~checked.settled_rows(), segments, record.repeats, nodes, noise)

    def with_noise(self, noise: Noise | None) -> "Conditions":
        """The same conditions with other noise, or none."""
        return replace(self, noise=noise, repeats=self.repeats if noise else 1)

    def record(self, networks: Iterable[Settings]) -> Iterator[xr.Dataset]:
        """Each network, as the device's bench would have recorded it."""
        equal = self.noise is not None and self.noise.covariance is None
        snr_db = self.noise.snr_db if self.noise and equal else None
        common = {"input": self.drive, "nodes": self.nodes, "repeats": self.repeats, "snr_db": snr_db}
        for made in simulate_many(networks, **common):
            states = made.states.values
            if self.noise and not equal:
                gains, covariance = self.noise.on(states.reshape(-1, states.shape[-1]).var(axis=0))
                levels, shapes = np.linalg.eigh(covariance)
                white = random_stream(made.attrs["seed"], "readout").standard_normal(states.shape)
                states = states * gains + white @ (shapes * np.sqrt(np.maximum(levels, 0))).T
            states[..., self.missing, :] = np.nan
            yield make_recording(states, self.drive, segment=self.segment, source="simulated ESN")
