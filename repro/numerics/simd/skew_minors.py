"""The steps of ``low_rank_minors`` that differ when the factor W = [V, B] has a skew part.

With the rotated factor X = W·Cᵀ, a set's primal matrix is I + W_A·X_Aᵀ. Its rows are copied to one
lane of a buffer, so that each product serves all the sets of a batch.
"""

from typing import NamedTuple

import numpy as np

from repro.numerics.arrays import Array
from repro.numerics.jit import jit_inline, jit_subroutine
from repro.numerics.simd.factorization import multiply_by_transpose
from repro.numerics.simd.vector import LANES, allocate_aligned, load, splat, store


class SkewBuffers(NamedTuple):
    """Vectors for one batch of sets of m items, with r = ``rank`` columns."""

    rows: Array
    """W_A as m×r, and later the transpose of its gradient."""
    rotated_rows: Array
    """X_A as m×r."""
    rotated_columns: Array
    """The transpose of X_A for each component."""
    rank: int
    symmetric_rank: int


@jit_subroutine
def allocate_skew_buffers(t: int, max_size: int, rank: int, skew_rank: int) -> SkewBuffers:
    arrays = allocate_aligned(t + 2, max_size * rank if skew_rank else 0)
    return SkewBuffers(arrays[0], arrays[1], arrays[2:], rank, rank - skew_rank)


@jit_inline
def gather_rows(buffers: SkewBuffers, lane: int, factor: Array, items: Array) -> None:
    r = buffers.rank
    for i, item in enumerate(items):
        for k in range(r):
            entry = factor[np.uint64(item), np.uint64(k)]
            buffers.rows[np.uint64((i * r + k) * LANES + lane)] = entry


@jit_inline
def fill_skew_primal_matrices(block: Array, m: int, buffers: SkewBuffers, c: int) -> None:
    """Write I + W_A·X_Aᵀ to ``block``, from the gathered rows of component ``c``."""
    rows, rotated_rows, rotated_columns, r, symmetric_rank = buffers
    for i in range(m):
        for k in range(r):
            if k < symmetric_rank:
                entry = load(rows, i * r + k)
            elif (k - symmetric_rank) % 2 == 0:
                entry = load(rows, i * r + k + 1)
            else:
                entry = splat(0.0) - load(rows, i * r + k - 1)
            store(rotated_rows, i * r + k, entry)
            store(rotated_columns[c], k * m + i, entry)
    multiply_by_transpose(rows, rotated_rows, (m, m, r), False, block)
    for i in range(m):
        store(block, i * m + i, load(block, i * m + i) + splat(1.0))


@jit_inline
def complete_skew_dual_matrix(block: Array, lane: int, core: Array) -> None:
    """Turn the lower triangle of I + WᵀW in one ``lane`` of ``block`` into all of Cᵀ + WᵀW."""
    r = len(core)
    for i in range(r):
        for j in range(i):
            entry = block[np.uint64((i * r + j) * LANES + lane)]
            block[np.uint64((i * r + j) * LANES + lane)] = entry + core[j, i]
            block[np.uint64((j * r + i) * LANES + lane)] = entry + core[i, j]
        block[(i * r + i) * LANES + lane] += core[i, i] - 1.0


@jit_inline
def compute_skew_row_gradients(inverse: Array, m: int, buffers: SkewBuffers, c: int) -> None:
    """Write (Gᵀ ± G)·X_A to ``buffers``, with + on V and − on B.

    ``inverse`` contains G followed by Gᵀ, and is overwritten.
    """
    sums, differences = inverse, inverse[m * m * LANES :]
    for slot in range(m * m):
        entry, transposed_entry = load(sums, slot), load(differences, slot)
        store(sums, slot, transposed_entry + entry)
        store(differences, slot, transposed_entry - entry)
    columns, out, symmetric_rank = buffers.rotated_columns[c], buffers.rows, buffers.symmetric_rank
    multiply_by_transpose(columns, sums, (symmetric_rank, m, m), False, out)
    skew_start, skew_shape = symmetric_rank * m * LANES, (buffers.rank - symmetric_rank, m, m)
    multiply_by_transpose(columns[skew_start:], differences, skew_shape, False, out[skew_start:])


@jit_inline
def add_row_gradients(
    gradient: Array, weight: float, buffers: SkewBuffers, lane: int, items: Array
) -> None:
    """Add ``weight`` times one ``lane`` of ``compute_skew_row_gradients`` to the rows ``items``."""
    m = len(items)
    for i, item in enumerate(items):
        for k in range(buffers.rank):
            entry = buffers.rows[np.uint64((k * m + i) * LANES + lane)]
            gradient[np.uint64(item), np.uint64(k)] += weight * entry
