"""Capacity and energy by degree from a complete table of words, by its Walsh expansion.

With each bit written as ±1, the products of bits are orthonormal over the table and span every function of
it. So nothing is searched for or fitted, and without noise the answer is exact.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import comb, fdtrc

from physrc.analysis.words.table import WordTable

# The chance that a degree with no response is reported, in each of its two tests.
FALSE_ALARM = 0.001
# Of the states' variance. Less is the rounding of doubles.
NEGLIGIBLE = 1e-22


@dataclass(frozen=True)
class Degrees:
    """One value for each degree from 1, less what noise adds by chance. Errors are standard errors."""

    capacity: np.ndarray
    energy: np.ndarray
    detected: np.ndarray
    capacity_stderr: np.ndarray
    energy_stderr: np.ndarray
    snr_stderr: np.ndarray
    total_stderr: float


def walsh_coefficients(table: np.ndarray) -> np.ndarray:
    """(product, mode) from (word, mode). Both are numbered by their bits: a product's 1s are its factors."""
    bits = len(table).bit_length() - 1
    values = table.reshape(*[2] * bits, -1)
    for axis in range(bits):
        low, high = np.split(values, 2, axis)
        values = np.concatenate([high + low, high - low], axis) / 2
    return values.reshape(table.shape)


def count_products(bits: int) -> np.ndarray:
    """How many products there are of each degree from 1."""
    return comb(bits, np.arange(1, bits + 1))


def expand(table: WordTable, energies: np.ndarray, read: int) -> Degrees:
    """The table is in order, and in modes of unit variance that hold these shares of the states' energy.

    Capacity counts the first `read` modes, and energy all of them.
    """
    coefficients = walsh_coefficients(table.means)
    degree_of = np.bitwise_count(np.arange(len(coefficients)))
    sizes = count_products(int(degree_of[-1]))
    parts = [coefficients[degree_of == degree] for degree in range(1, len(sizes) + 1)]
    seen = np.array([part.T @ part for part in parts])
    noise, readings = table.noise, table.readings
    signal = seen - sizes[:, None, None] * noise / readings
    capacity, energy = np.einsum("dii->d", seen[:, :read, :read]), np.einsum("dii,i->d", signal, energies)
    if (floor := float(np.diag(noise) @ energies)) < NEGLIGIBLE:
        zeros = np.zeros(len(sizes))
        return Degrees(capacity, energy, capacity > NEGLIGIBLE, zeros, zeros, zeros, 0.0)

    # First-order errors need a covariance, which subtracting the noise can leave with negative directions.
    levels, shapes = np.linalg.eigh(signal)
    sound = shapes * np.maximum(levels, 0)[:, None] @ shapes.swapaxes(1, 2)

    def stderr(by_signal: np.ndarray, by_noise: np.ndarray) -> float:
        """Of a quantity with these gradients, for Gaussian noise that is alike for all words."""
        turned = by_signal @ noise
        mixed = 4 * np.einsum("dij,dji->", turned, by_signal @ sound) / readings
        pure = 2 * np.einsum("d,dij,dji->", sizes, turned, turned) / readings**2
        own = by_noise @ noise - np.tensordot(sizes, turned, 1) / readings
        return float(np.sqrt(max(mixed + pure + 2 * np.sum(own * own.T) / table.dof, 0)))

    metric, unit = np.diag(energies), np.diag(np.arange(len(energies)) < read).astype(float)
    held = unit @ sound @ unit
    errors = []
    for index, own in enumerate(np.eye(len(sizes))[:, :, None, None]):
        share = max(energy[index], 0)
        errors.append(
            (
                stderr(own * unit - held[index], -held[index]),
                stderr((own - share) * metric, -share * metric),
                stderr(own * metric / floor, -share / floor**2 * metric),
            )
        )
    total = held.sum(axis=0)
    detected = [
        _exceeds_noise(part * readings, int(size), table, energies, read)
        for part, size in zip(seen, sizes, strict=True)
    ]
    capacity_stderr, energy_stderr, snr_stderr = np.transpose(errors)
    return Degrees(
        _without_chance(capacity, sizes, read, readings - 1),
        energy,
        np.array(detected),
        capacity_stderr,
        energy_stderr,
        snr_stderr,
        stderr(np.broadcast_to(unit - total, signal.shape), -total),
    )


def _without_chance(capacity: np.ndarray, sizes: np.ndarray, modes: int, dof: float) -> np.ndarray:
    """The modes that hold no signal spread evenly over the degrees of freedom that the signal leaves.

    So a true c_d, with the sum c, is seen as c_d + (modes − c)·(size_d − c_d)/(dof − c). This solves for it.
    """
    seen, products = capacity.sum(), sizes.sum()
    total = (seen * dof - modes * products) / (seen + dof - modes - products)
    spread = (modes - total) / (dof - total)
    return (capacity - spread * sizes) / (1 - spread)


def _exceeds_noise(squares: np.ndarray, size: int, table: WordTable, energies: np.ndarray, read: int) -> bool:
    """By Pillai's test, which sees a quiet mode, or by the energy, which is surer among many modes."""
    levels, shapes = np.linalg.eigh((squares + table.noise * table.dof)[:read, :read])
    moving = levels > 1e-12 * levels[-1]
    trace = np.sum((shapes.T @ squares[:read, :read] @ shapes).diagonal()[moving] / levels[moving])
    modes = int(moving.sum())
    least = min(modes, size)
    top, bottom = modes * size, least * max(table.dof - modes + least, 1)
    by_trace = fdtrc(top, bottom, trace / max(least - trace, 1e-300) * bottom / top)

    weighted = table.noise * energies
    directions = np.trace(weighted) ** 2 / np.sum(weighted * weighted.T)
    ratio = np.diag(squares) @ energies / size / np.trace(weighted)
    return bool(min(by_trace, fdtrc(size * directions, table.dof * directions, ratio)) < FALSE_ALARM)
