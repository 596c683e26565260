"""Scaling the rows of a large matrix in one pass."""

import numpy as np

from repro.numerics.arrays import Array
from repro.numerics.jit import jit_entry_point


@jit_entry_point
def rescale_rows(rows: Array, target_norms: Array, out: Array) -> Array:
    """Write ``rows`` scaled to ``target_norms`` to ``out``, and return the original norms."""
    norms = np.empty(len(rows))
    for i in range(len(rows)):
        squared_norm = 0.0
        for j in range(rows.shape[1]):
            squared_norm += np.float64(rows[i, j]) ** 2
        norms[i] = np.sqrt(squared_norm)
        scale = target_norms[i] / norms[i]
        for j in range(rows.shape[1]):
            out[i, j] = scale * rows[i, j]
    return norms
