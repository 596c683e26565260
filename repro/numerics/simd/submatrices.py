"""Gather and scatter of principal submatrices, for batches of equal-sized sets, one per lane."""

from typing import NamedTuple

import numpy as np

from repro.numerics.arrays import Array
from repro.numerics.jit import jit_inline
from repro.numerics.simd.vector import LANES


class OrderedSets(NamedTuple):
    """The arrays of a ``Sets``, and the rows to process in ``order``.

    The functions of this module require ``order`` to be sorted by increasing set size.
    """

    indices: Array
    offsets: Array
    order: Array


@jit_inline
def get_set_size(sets: OrderedSets, position: int) -> int:
    """Return the size of the set at ``position`` in ``sets.order``."""
    row = sets.order[position]
    return sets.offsets[row + 1] - sets.offsets[row]


@jit_inline
def get_max_set_size(sets: OrderedSets) -> int:
    return get_set_size(sets, len(sets.order) - 1) if len(sets.order) else 0


@jit_inline
def find_next_batch(sets: OrderedSets, batch_start: int, max_size: int) -> tuple[int, int]:
    """Return the size of the set at ``batch_start``, and how many consecutive sets have that size.

    Sizes are capped at ``max_size``, and the count at ``LANES``.
    """
    m = min(get_set_size(sets, batch_start), max_size)
    lane_count = 1
    while lane_count < LANES and batch_start + lane_count < len(sets.order):
        if min(get_set_size(sets, batch_start + lane_count), max_size) != m:
            break
        lane_count += 1
    return m, lane_count


@jit_inline
def count_batch_slots(sets: OrderedSets) -> int:
    """Return the vector slots that one m×m matrix for each batch takes in total."""
    max_size = get_max_set_size(sets)
    batch_start = slot_count = 0
    while batch_start < len(sets.order):
        m, lane_count = find_next_batch(sets, batch_start, max_size)
        slot_count += m * m
        batch_start += lane_count
    return slot_count


@jit_inline
def gather_members(
    sets: OrderedSets, batch_start: int, m: int, lane_count: int, members: Array
) -> None:
    """Write the ``m`` items of each set of the batch to ``members[:, lane]``."""
    for lane in range(lane_count):
        start = sets.offsets[sets.order[batch_start + lane]]
        for i in range(m):
            members[i, lane] = sets.indices[start + i]


@jit_inline
def gather_submatrices(
    matrix: Array, members: Array, m: int, is_symmetric: bool, block: Array
) -> None:
    """Write each lane's submatrix to ``block``; only its lower triangle if ``is_symmetric``."""
    for i in range(m):
        for j in range(i + 1 if is_symmetric else m):
            offset = np.uint64((i * m + j) * LANES)
            for lane in range(LANES):
                block[offset + np.uint64(lane)] = matrix[members[i, lane], members[j, lane]]


@jit_inline
def scatter_submatrix(
    out: Array, members: Array, m: int, is_symmetric: bool, block: Array, lane: int, weight: float
) -> None:
    """Add ``weight`` times the transpose of one ``lane`` of ``block`` to its submatrix of ``out``.

    If ``is_symmetric``, only the upper triangle of ``out`` is updated.
    """
    for i in range(m):
        for j in range(i + 1 if is_symmetric else m):
            entry = block[np.uint64((i * m + j) * LANES + lane)]
            out[members[j, lane], members[i, lane]] += weight * entry


@jit_inline
def scatter_batch(
    out: Array, members: Array, m: int, is_symmetric: bool, block: Array, weights: Array
) -> None:
    """Call ``scatter_submatrix`` for each lane that has one of ``weights``, with fewer branches."""
    for i in range(m):
        for j in range(i + 1 if is_symmetric else m):
            offset = np.uint64((i * m + j) * LANES)
            for lane in range(len(weights)):
                out[members[j, lane], members[i, lane]] += (
                    weights[lane] * block[offset + np.uint64(lane)]
                )


@jit_inline
def copy_upper_to_lower(matrices: Array) -> None:
    """Copy the upper triangle of each of ``matrices`` to its lower triangle."""
    for c in range(len(matrices)):
        for i in range(matrices.shape[1]):
            for j in range(i):
                matrices[c, i, j] = matrices[c, j, i]
