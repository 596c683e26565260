"""The canonical form W·C·Wᵀ of a low-rank matrix with a positive semidefinite symmetric part.

W is [V, B], and C is the identity on V and has the blocks [[0, 1], [−1, 0]] on B. Every skew matrix
is congruent to such blocks (Youla, 1961), so B(D − Dᵀ)Bᵀ needs no separate D.
"""

import numpy as np
lazy from scipy.linalg import schur

from repro.numerics.arrays import Array

_RELATIVE_RANK_TOLERANCE = 1e-13


def create_core(rank: int, skew_rank: int) -> Array:
    """Return C for ``rank`` columns, of which the last ``skew_rank`` are those of B."""
    core = np.diag(1.0 * (np.arange(rank) < rank - skew_rank))
    first_columns = np.arange(rank - skew_rank, rank, 2)
    core[first_columns, first_columns + 1] = 1.0
    core[first_columns + 1, first_columns] = -1.0
    return core


def split_core(core: Array) -> tuple[Array, Array]:
    """Return P and Q such that [P, Q]·C·[P, Q]ᵀ is ``core``, with as few columns as possible."""
    tolerance = _RELATIVE_RANK_TOLERANCE * np.abs(core).max(initial=0.0)
    eigenvalues, eigenvectors = np.linalg.eigh((core + core.T) / 2)
    is_positive = eigenvalues > tolerance
    symmetric_factor = eigenvectors[:, is_positive] * np.sqrt(eigenvalues[is_positive])

    blocks, basis = schur((core - core.T) / 2)
    first_columns = np.flatnonzero(np.abs(blocks.diagonal(-1)) > tolerance)
    values = blocks[first_columns, first_columns + 1]
    skew_factor = np.empty((len(core), 2 * len(values)))
    skew_factor[:, 0::2] = basis[:, first_columns] * np.sqrt(np.abs(values)) * np.sign(values)
    skew_factor[:, 1::2] = basis[:, first_columns + 1] * np.sqrt(np.abs(values))
    return symmetric_factor, skew_factor
