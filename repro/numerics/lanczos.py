"""The smallest eigenvalue of a symmetric operator, by the Lanczos method (Lanczos, 1950)."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import eigh_tridiagonal

from repro.numerics.arrays import Array

_STEPS_PER_CONVERGENCE_CHECK = 10


def find_min_eigenvalue(
    apply_operator: Callable[[Array], Array],
    project: Callable[[Array], Array],
    initial_vector: Array,
    tolerance: float,
    max_steps: int,
) -> tuple[float, float]:
    """Return the smallest Ritz value on the range of ``project``, and its residual norm.

    It stops at a residual norm of ``tolerance``, or after ``max_steps``. The basis is fully
    reorthogonalized, so the result is exact once the basis spans the range.
    """
    basis = np.empty((max_steps, len(initial_vector)))
    diagonal, off_diagonal = np.empty(max_steps), np.empty(max_steps)
    vector = project(initial_vector)
    vector /= np.linalg.norm(vector)
    for step in range(max_steps):
        basis[step] = vector
        product = apply_operator(vector)
        diagonal[step] = product @ vector
        product -= diagonal[step] * vector
        if step:
            product -= off_diagonal[step - 1] * basis[step - 1]
        product = project(product - (basis[: step + 1] @ product) @ basis[: step + 1])
        off_diagonal[step] = np.linalg.norm(product)
        is_exhausted = off_diagonal[step] <= tolerance or step + 1 == max_steps
        if is_exhausted or (step + 1) % _STEPS_PER_CONVERGENCE_CHECK == 0:
            values, vectors = eigh_tridiagonal(
                diagonal[: step + 1], off_diagonal[:step], select="i", select_range=(0, 0)
            )
            residual_norm = abs(off_diagonal[step] * vectors[-1, 0])
            if is_exhausted or residual_norm <= tolerance:
                break
        vector = product / off_diagonal[step]
    return float(values[0]), float(residual_norm)
