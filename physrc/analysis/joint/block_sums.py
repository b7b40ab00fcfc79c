"""The pass over the whole record: sums for each block of consecutive rows, which merge by adding."""

from dataclasses import dataclass

import numpy as np

from physrc.analysis.joint.search import SearchResult
from physrc.core.messages import progress
from physrc.core.parallel import in_parallel
from physrc.numerics.least_squares import gram_matrix
from physrc.numerics.polynomials import Basis
from physrc.numerics.products import TargetRows
from physrc.numerics.record import Record
from physrc.numerics.targets import Target
from physrc.numerics.weighted_fit import WeightedFit
from physrc.numerics.whitening import Whitening

# The variance between blocks gives the error bars. Correlated inputs need longer blocks.
BLOCKS = 32
ORDERED_BLOCKS = 16
READ_ROWS = 8192


@dataclass(frozen=True)
class BlockSums:
    """Z is the targets, fitted then weak, and E the residual. Each sum starts with the block."""

    edges: list[int]  # the rows at which the blocks begin, and the last ends
    rows: np.ndarray
    cross: np.ndarray  # ZᵀE; for a weighted fit, the sums that move a plain one as ZᵀWE moves it
    residual: np.ndarray  # EᵀE
    scatter: np.ndarray | None  # the repeats' deviations from their average, squared
    gram: np.ndarray | None  # ZᵀZ, for correlated targets
    moments: np.ndarray  # products of each channel's polynomials

    def deviations(self, sums: np.ndarray) -> np.ndarray:
        """Each block less its share of the total, in place, scaled so that squares sum to a variance."""
        total, blocks = sums.sum(axis=0), int(np.count_nonzero(self.rows))
        for block, share in enumerate(self.rows / self.rows.sum()):
            sums[block] -= share * total
        sums *= np.sqrt(blocks / max(blocks - 1, 1))
        return sums


def block_sums(
    record: Record,
    whitening: Whitening,
    basis: Basis,
    found: SearchResult,
    coefficients: np.ndarray,
    weak_targets: list[Target],
) -> BlockSums:
    """Read the record once, and sum the targets against what `coefficients` leave of it."""
    fit, dtype, rank = found.fit, found.fit.sample.modes.dtype, whitening.rank
    fitted, depth, targets = len(fit.targets), fit.depth, [*fit.targets, *weak_targets]
    powers = max((power for target in targets for _, _, power in target), default=1)
    build, coefficients = TargetRows(targets), coefficients.astype(dtype)
    known = record.history >= depth
    whole_in_memory = len(fit.valid) == record.steps
    rows = np.flatnonzero(fit.valid if whole_in_memory else known)
    blocks = int(np.clip(len(rows) // 6, 4, ORDERED_BLOCKS if found.ordered else BLOCKS))
    edges = [int(part[0]) for part in np.array_split(rows, blocks)] + [record.steps]
    weighted = fit if isinstance(fit, WeightedFit) else None
    if weighted:
        edges = weighted.block_edges(rows, record.steps)
        blocks = len(edges) - 1
    sums = BlockSums(
        edges=edges,
        rows=np.zeros(blocks),
        cross=np.zeros((blocks, len(targets), rank), dtype),
        residual=np.zeros((blocks, rank, rank)),
        scatter=np.zeros((blocks, rank, rank)) if record.repeats > 1 else None,
        gram=np.zeros((blocks, fitted, fitted)) if found.ordered else None,
        moments=np.zeros((blocks, len(basis.channels), powers + 1, powers + 1)),
    )

    def add(block: int, rows: slice) -> None:
        repeats, whole = whitening.repeats(record.read(rows), dtype)
        valid = np.append(np.zeros(depth, bool), whole & known[rows])
        repeats[:, ~valid[depth:]] = 0
        average = repeats.mean(axis=0)
        factors = basis.factors(record.input[rows.start - depth : rows.stop], dtype, powers)
        residual = average.copy()
        for part in build.blocks(depth, len(valid)):
            values = build(factors, part, valid)
            own, here = values[:fitted], residual[part.start - depth : part.stop - depth]
            here -= own.T @ coefficients
            if weighted:
                here = weighted.weigh(here, valid[part], rows.start + part.start - depth)
            sums.cross[block] += values @ here
            if sums.gram is not None:
                sums.gram[block] += own @ own.T
        sums.rows[block] += valid.sum()
        sums.residual[block] += gram_matrix(residual)
        if sums.scatter is not None:
            sums.scatter[block] += gram_matrix((repeats - average).reshape(-1, rank))
        if not basis.exact:
            polynomials = factors[..., valid].astype(np.float64)
            sums.moments[block] += polynomials @ polynomials.transpose(0, 2, 1)

    with progress(None, "fitting", record.steps, unit="step") as bar:

        def add_block(block: int) -> None:
            for start in range(edges[block], edges[block + 1], READ_ROWS):
                stop = min(start + READ_ROWS, edges[block + 1])
                add(block, slice(start, stop))
                bar.update(stop - start)

        in_parallel(add_block, range(blocks))
    if weighted:
        for cross in sums.cross:
            cross[:fitted] = weighted.as_unweighted(cross[:fitted])
    return sums
