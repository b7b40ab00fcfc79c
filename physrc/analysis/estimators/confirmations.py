"""Confirming targets of a correlated input, where a slow residual resembles them by chance."""

import numpy as np
from scipy.special import betaincc

from physrc.analysis.numerics.fits import Fit
from physrc.analysis.numerics.products import TargetRows
from physrc.analysis.numerics.significance import Tests

SHIFTS = 24
MOST_BY_CHANCE = 0.4


def added_parts(fit: Fit, count: int) -> np.ndarray:
    """What each of the last targets adds to those before it, at unit norm, as (target, valid row)."""
    build, root = TargetRows(fit.targets), fit.inverse_root[-count:]
    blocks = build.blocks(0, len(fit.valid))
    parts = [(root @ build(fit.stretch.factors, rows, fit.valid)).astype(np.float32) for rows in blocks]
    return np.hstack(parts)[:, fit.valid]


def block_statistics(parts: np.ndarray, fit: Fit, loadings: np.ndarray) -> np.ndarray:
    """(target, test), against the spread between blocks of what is left once they are fitted.

    This allows for a residual that depends on the input.
    """
    tests = Tests.against(fit.residual_covariance, loadings)
    columns = tests.columns(fit.residual[fit.valid]).astype(np.float32)
    blocks = int(np.clip(fit.rows // 48, 8, 48))
    pairs = zip(np.array_split(parts, blocks, axis=1), np.array_split(columns, blocks), strict=True)
    spread = (
        sum((part @ column) ** 2 for part, column in pairs) * fit.rows / fit.freedom * blocks / (blocks - 1)
    )
    student = tests.columns(fit.inverse_root[-len(parts) :] @ fit.cross) ** 2 / np.maximum(spread, 1)
    # From Student's t², whose tail is long with few blocks, to about a χ² of the same probability.
    return (blocks - 1.5) * np.log1p(student / (blocks - 1)) @ tests.members


def shifted_chances(parts: np.ndarray, before: Fit, tests: Tests) -> np.ndarray:
    """(target, test): how often a residual as smooth as this one, but unrelated, would score as well.

    Two slow signals hold few independent steps and match easily. Moving the residual far in time keeps its
    spectrum and breaks any real link, so those scores show how many degrees of freedom there truly are.
    """
    columns = tests.columns(before.residual[before.valid]).astype(np.float32)
    rows = len(columns)
    twice = np.concatenate([columns, columns])
    shifts = np.linspace(rows / 8, 7 * rows / 8, SHIFTS).astype(int)
    scores = np.stack([parts @ twice[shift : shift + rows] for shift in shifts], axis=1).astype(np.float64)
    observed = tests.statistics(parts @ columns) / before.freedom
    chances = np.empty(observed.shape)
    for test, members in enumerate(tests.members.T.astype(bool)):
        products = scores[..., members] @ scores[..., members].transpose(0, 2, 1)
        mean = np.trace(products, axis1=1, axis2=2) / SHIFTS + 1e-30
        overlap = np.sum((products * (1 - np.eye(SHIFTS))) ** 2, axis=(1, 2)) / (SHIFTS * (SHIFTS - 1))
        directions = np.clip(mean**2 / (overlap + 1e-60), 1, members.sum())
        share = np.clip(mean / before.freedom, 1e-12, 0.999)
        chances[:, test] = betaincc(
            directions / 2, directions / 2 * (1 / share - 1), observed[:, test].clip(0, 1 - 1e-7)
        )
        # Where unrelated signals match this well, only the seam of the shift holds them back.
        chances[share > MOST_BY_CHANCE, test] = 1
    return chances
