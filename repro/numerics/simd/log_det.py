"""Log-determinants of a batch of matrices, with their gradients."""

import numpy as np
lazy from scipy.linalg import lapack

from repro.numerics.arrays import Array, log
from repro.numerics.jit import jit_entry_point
from repro.numerics.simd.factorization import factorize_ldu, invert_ldu
from repro.numerics.simd.scaled_float import LOG_2
from repro.numerics.simd.vector import LANES, allocate_aligned, splat, store

# Up to this many rows, LAPACK's call overhead makes it slower than the SIMD code.
_MAX_SIMD_ROWS = 40


def log_det_and_gradient(matrices: Array, is_symmetric: bool) -> tuple[Array, Array]:
    """Return log det M and M⁻ᵀ for t×n×n ``matrices`` with positive definite symmetric parts."""
    if matrices.shape[1] <= _MAX_SIMD_ROWS:
        return _compute_simd_log_dets(matrices, is_symmetric)
    log_dets = np.empty(len(matrices))
    gradient = np.empty(matrices.shape)
    for c, matrix in enumerate(matrices):  # NumPy would factorize twice, and never by Cholesky
        if is_symmetric:
            factor, error_code = lapack.dpotrf(matrix.T)
            log_det = 2 * log(np.diag(factor).clip(0.0)).sum()
            inverse_triangle = lapack.dpotri(factor, overwrite_c=True)[0]
            np.add(inverse_triangle.T, inverse_triangle, out=gradient[c])
            np.fill_diagonal(gradient[c], np.diag(inverse_triangle))
        else:
            factor, pivot_indices, error_code = lapack.dgetrf(matrix.T)
            log_det = log(np.abs(np.diag(factor))).sum()
            gradient[c] = lapack.dgetri(factor, pivot_indices, lwork=64 * len(matrix))[0]
        log_dets[c] = np.nan if error_code else log_det
    return log_dets, gradient


@jit_entry_point
def _compute_simd_log_dets(matrices: Array, is_symmetric: bool) -> tuple[Array, Array]:
    """Return log det M and M⁻ᵀ, computed with one of ``matrices`` in each lane."""
    t, m = len(matrices), matrices.shape[1]
    log_dets = np.empty(t)
    gradient = np.empty((t, m, m))
    block = allocate_aligned(1, m * m)[0]
    workspace = allocate_aligned(1, m * m)[0]
    inverse = allocate_aligned(1, 2 * m * m)[0]
    scaled_det = np.empty(2 * LANES)
    for batch_start in range(0, t, LANES):
        for i in range(m):
            for j in range(m):
                store(block, i * m + j, splat(matrices[batch_start, i, j]))
                for lane in range(1, min(LANES, t - batch_start)):
                    block[(i * m + j) * LANES + lane] = matrices[batch_start + lane, i, j]
        scaled_det[:LANES], scaled_det[LANES:] = 1.0, 0.0
        factorize_ldu(block, m, is_symmetric, workspace, scaled_det, splat(1.0))
        invert_ldu(block, m, is_symmetric, workspace, inverse)
        for lane in range(min(LANES, t - batch_start)):
            # A numerically singular matrix gives NaN: an optimizer would treat −∞ as an optimum.
            log_det = np.log(scaled_det[lane]) + LOG_2 * scaled_det[LANES + lane]
            log_dets[batch_start + lane] = log_det if scaled_det[lane] > 0 else np.nan
            for i in range(m):
                for j in range(m):
                    gradient[batch_start + lane, j, i] = inverse[(i * m + j) * LANES + lane]
    return log_dets, gradient
