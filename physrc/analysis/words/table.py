"""Readings gathered by word: each word's mean response, and the scatter about it."""

from dataclasses import dataclass, replace

import numpy as np

# A repeat's offset and the words' means depend on each other only where readings are missing.
OFFSET_ROUNDS = 20


@dataclass(frozen=True)
class WordTable:
    """In coordinates in which the readings have about unit variance."""

    means: np.ndarray  # (word, mode)
    counts: np.ndarray  # the readings of each word
    word_of: np.ndarray  # for each reading
    scatter: np.ndarray  # (reading, mode): each reading less its word's mean
    noise: np.ndarray  # the covariance of one reading, without the offset that a whole repeat shares
    dof: int  # of the noise

    @classmethod
    def of(cls, readings: np.ndarray, word_of: np.ndarray, repeat_of: np.ndarray) -> "WordTable":
        """From (reading, mode) values. Words and repeats are numbered from 0, and none is left out."""
        levelled = readings
        for _ in range(OFFSET_ROUNDS):
            scatter = levelled - _group_means(levelled, word_of)[word_of]
            offsets = _group_means(scatter, repeat_of)
            levelled = levelled - offsets[repeat_of]
            if np.abs(offsets).max() < 1e-12:
                break
        means, counts = _group_means(levelled, word_of), np.bincount(word_of)
        residual, dof = levelled - means[word_of], len(readings) - len(counts) - int(repeat_of.max())
        noise = residual.T @ residual / max(dof, 1)
        scatter = readings - _group_means(readings, word_of)[word_of]
        return cls(means, counts, word_of, scatter, noise, max(dof, 0))

    @property
    def readings(self) -> float:
        """As many readings, shared evenly among the words, would give the means the same noise."""
        return len(self.counts) / float(np.mean(1 / self.counts))

    def rotated(self, rotation: np.ndarray) -> "WordTable":
        """The table in other coordinates, which may be fewer."""
        noise = rotation.T @ self.noise @ rotation
        return replace(self, means=self.means @ rotation, scatter=self.scatter @ rotation, noise=noise)

    def covariance(self) -> np.ndarray:
        """Of one reading, with every word equally likely."""
        centred = self.means - self.means.mean(axis=0)
        return centred.T @ centred / len(centred) + self.noise * (1 - len(centred) / self.readings)


def _group_means(values: np.ndarray, group_of: np.ndarray) -> np.ndarray:
    sums = np.zeros((group_of.max() + 1, values.shape[1]))
    np.add.at(sums, group_of, values)
    return sums / np.bincount(group_of)[:, None]
