"""Validate a user's matrix and choose the kernel representation for it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from repro.kernels.base import Kernel
from repro.kernels.independent import IndependentKernel
from repro.kernels.likelihood import MAX_SENSITIVITY, LikelihoodKernel, check_sensitivity
from repro.kernels.low_rank import LowRankKernel
from repro.kernels.low_rank_nonsymmetric import LowRankNonsymmetricKernel
from repro.kernels.marginal import MarginalKernel
from repro.numerics.arrays import EPSILON, Array, log
from repro.numerics.double_double import ZERO_TOLERANCE
from repro.numerics.linalg import compute_pivoted_cholesky, equilibrate_matrix
from repro.numerics.low_rank_linalg import compute_squared_norms, reduce_factor_width
from repro.numerics.rank_truncation import truncate_rank
from repro.numerics.row_scaling import rescale_rows
from repro.numerics.validation import check_real_array

# Products of three entries of L must not overflow.
MAX_ENTRY = 1e100
# Inverting a symmetric matrix leaves asymmetry below both tolerances, which changes no probability.
_RELATIVE_ASYMMETRY_TOLERANCE = 1e-12
_ABSOLUTE_ASYMMETRY_TOLERANCE = 1e-9
# The nonsymmetric low-rank kernel divides by d, which loses this many digits.
_MIN_RELATIVE_DIAGONAL = 1e-10


class FactorKernel(NamedTuple):
    """The kernel of L = diag(d) + BBᵀ, with the unmodified input B as ``factor``."""

    kernel: Kernel
    diagonal: Array
    factor: Array
    epsilon: float
    """The machine epsilon of the input dtype of B."""

    def remove_rounding_rank(self) -> Kernel:
        """Return the kernel with B truncated to its numerical rank at precision ``epsilon``."""
        truncated_factor = truncate_rank(self.factor, self.epsilon)
        if truncated_factor is None:
            return self.kernel
        return _create_low_rank_kernel(self.diagonal, truncated_factor)


def create_likelihood_kernel(values: ArrayLike) -> Kernel:
    """Return the kernel of the L-ensemble whose matrix L is ``values``."""
    matrix, epsilon, is_symmetric = _check_square_matrix(values, "L")
    if _is_diagonal(matrix) and np.all(np.diag(matrix) >= 0):
        return IndependentKernel(log(np.diag(matrix)))
    if not is_symmetric:
        # Rounding error in the symmetric part is relative to the entries, skew part included.
        min_eigenvalue = _compute_min_eigenvalue(equilibrate_matrix(matrix))
        if min_eigenvalue < -_compute_eigenvalue_tolerance(len(matrix), epsilon):
            _check_semidefinite(matrix, epsilon, "the symmetric part of L")
        return _create_dense_kernel(matrix, is_symmetric)
    factor = _factorize_if_singular(matrix, epsilon)
    if factor is None:
        return _create_dense_kernel(matrix, is_symmetric)
    kernel = LowRankKernel(np.zeros(len(matrix)), factor)
    if matrix.max() > MAX_SENSITIVITY:  # a truncated eigenvalue could then be significant
        check_sensitivity(np.max(np.diag(matrix) * kernel.complement().marginals))
    return kernel


def create_marginal_kernel(values: ArrayLike) -> Kernel:
    """Return the kernel of the DPP whose marginal matrix K is ``values``."""
    matrix, epsilon, is_symmetric = _check_square_matrix(values, "K")
    tolerance = min(max(100 * len(matrix) * epsilon, 1e-10), epsilon**0.5)
    if not is_symmetric:
        norm = np.linalg.norm(2 * matrix - np.eye(len(matrix)), 2)
        if norm > 1 + tolerance:
            raise ValueError(f"a nonsymmetric K must satisfy ‖2K − I‖₂ ≤ 1, got {norm:.6g}")
        return MarginalKernel(matrix, is_symmetric)

    is_diagonal = _is_diagonal(matrix)
    eigenvalues = np.diag(matrix) if is_diagonal else np.linalg.eigvalsh(matrix)
    min_eigenvalue = eigenvalues.min(initial=0.0)
    max_eigenvalue = eigenvalues.max(initial=0.0)
    if min_eigenvalue < -tolerance or max_eigenvalue > 1 + tolerance:
        invalid_eigenvalue = min_eigenvalue if min_eigenvalue < -tolerance else max_eigenvalue
        raise ValueError(
            f"the eigenvalues of K must be between 0 and 1, got {invalid_eigenvalue:.6g}"
        )
    if is_diagonal:
        return IndependentKernel.from_probabilities(eigenvalues.clip(0.0, 1.0))

    rounding_error = max(4 * epsilon, -2 * min_eigenvalue, 2 * (max_eigenvalue - 1))
    if rounding_error > ZERO_TOLERANCE:  # as for float32: restore the exact eigenvalues 0 and 1
        eigenvalues, eigenvectors = np.linalg.eigh(matrix)
        zero_threshold = max(4 * epsilon * max_eigenvalue, -2 * min_eigenvalue)
        eigenvalues[eigenvalues <= zero_threshold] = 0.0
        eigenvalues[eigenvalues >= 1 - rounding_error] = 1.0
        factor = eigenvectors * np.sqrt(eigenvalues)
        matrix = factor @ factor.T
    return MarginalKernel(matrix, is_symmetric)


def create_factor_kernel(values: ArrayLike, diagonal: ArrayLike | None) -> FactorKernel:
    """Return the kernel of L = diag(``diagonal``) + BBᵀ, where B is ``values``."""
    factor = check_real_array(values, "the factor B", 2)
    diagonal = _check_diagonal(diagonal, len(factor))
    if not factor.any():
        return FactorKernel(IndependentKernel(log(diagonal)), diagonal, factor, EPSILON)
    _check_magnitude(factor, "B", MAX_ENTRY**0.5)
    _check_magnitude(diagonal, "diagonal", MAX_ENTRY)
    kernel = _create_low_rank_kernel(diagonal, factor)
    return FactorKernel(kernel, diagonal, factor, _get_epsilon(values))


def create_core_kernel(values: ArrayLike, diagonal: ArrayLike | None, core: ArrayLike) -> Kernel:
    """Return the kernel of L = diag(``diagonal``) + B·``core``·Bᵀ, where B is ``values``."""
    factor = check_real_array(values, "the factor B", 2)
    diagonal = _check_diagonal(diagonal, len(factor))
    matrix, epsilon, _ = _check_square_matrix(core, "core")
    if len(matrix) != factor.shape[1] or not matrix.size:
        raise ValueError(
            f"core must have one row for each of the {factor.shape[1]} columns of B, and at least "
            f"1, got shape {matrix.shape}"
        )
    _check_semidefinite(matrix, epsilon, "the symmetric part of core")
    _check_magnitude(diagonal, "diagonal", MAX_ENTRY)
    min_diagonal = _MIN_RELATIVE_DIAGONAL * np.abs(matrix).max() * compute_squared_norms(factor)
    if len(invalid_rows := np.flatnonzero(~(diagonal > min_diagonal))):
        row = invalid_rows[0]
        raise ValueError(
            f"with core, diagonal must exceed {_MIN_RELATIVE_DIAGONAL:g} of each row's squared "
            f"norm times the largest entry of core, which is {min_diagonal[row]:.3g} for row "
            f"{row}, got {diagonal[row]:.3g}; for a singular L, use DPP.from_likelihood"
        )
    return LowRankNonsymmetricKernel(diagonal, factor, matrix)


def create_embedding_kernel(values: ArrayLike, quality: ArrayLike | None) -> FactorKernel:
    """Return the kernel of L = BBᵀ, with the rows of ``values`` scaled to the norms ``quality``.

    This is the quality-diversity decomposition of Kulesza and Taskar (2012).
    """
    embeddings = np.asarray(values)
    # A float array may be large, so it is validated from the norms of the single pass below.
    if embeddings.ndim != 2 or embeddings.dtype not in (np.float32, np.float64):
        embeddings = check_real_array(embeddings, "X", 2)
    n = len(embeddings)
    qualities = np.ones(n) if quality is None else check_real_array(quality, "quality", 1)
    if len(qualities) != n:
        raise ValueError(
            f"quality must have one entry per row of X ({n}), got {len(qualities)} entries"
        )
    if np.any(qualities < 0):
        raise ValueError(
            f"quality must not be negative, got {qualities.min():.3g}; convert scores to "
            "qualities with numpy.exp(scores)"
        )
    _check_magnitude(qualities, "quality", MAX_ENTRY**0.5)
    factor = np.empty(embeddings.shape)
    norms = rescale_rows(np.ascontiguousarray(embeddings), qualities, factor)
    invalid_rows = np.flatnonzero(~(np.isfinite(norms) & (norms > 0)))
    if len(invalid_rows):
        row = invalid_rows[0]
        raise ValueError(f"row {row} of X must have a finite length > 0, got length {norms[row]:g}")
    if not qualities.any():
        return create_factor_kernel(factor, None)
    diagonal = np.zeros(n)
    kernel = _create_low_rank_kernel(diagonal, factor)
    return FactorKernel(kernel, diagonal, factor, _get_epsilon(values))


def _create_dense_kernel(matrix: Array, is_symmetric: bool) -> Kernel:
    kernel = LikelihoodKernel(matrix, is_symmetric)
    kernel.check_precision()
    return kernel


def _create_low_rank_kernel(diagonal: Array, factor: Array) -> Kernel:
    if factor.shape[1] > len(factor):  # columns beyond n add cost, but no rank
        factor = reduce_factor_width(factor)
    kernel = LowRankKernel(diagonal, factor)
    kernel.check_precision()
    return kernel


def _get_epsilon(values: ArrayLike) -> float:
    """Return the machine epsilon of the dtype of ``values``, and at least that of float64."""
    dtype = np.asarray(values).dtype
    return max(float(np.finfo(dtype).eps), EPSILON) if dtype.kind == "f" else EPSILON


def _is_diagonal(matrix: Array) -> bool:
    return np.count_nonzero(matrix) == np.count_nonzero(np.diag(matrix))


def _check_square_matrix(values: ArrayLike, name: str) -> tuple[Array, float, bool]:
    """Return the float64 matrix, the input's epsilon, and whether it is symmetric within that."""
    epsilon = _get_epsilon(values)
    matrix = check_real_array(values, name, 2)
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"{name} must be square, got shape {matrix.shape}")
    if not _is_diagonal(matrix):
        _check_magnitude(matrix, name, MAX_ENTRY)
    item_scales = np.sqrt(np.abs(np.diag(matrix)))
    entry_scales = np.outer(item_scales, item_scales)
    tolerances = (
        np.minimum(_RELATIVE_ASYMMETRY_TOLERANCE * entry_scales, _ABSOLUTE_ASYMMETRY_TOLERANCE)
        + 16 * epsilon * entry_scales
    )
    is_symmetric = bool(np.all(np.abs(matrix - matrix.T) <= tolerances))
    if is_symmetric:
        matrix = matrix / 2 + matrix.T / 2
    return matrix, epsilon, is_symmetric


def _check_diagonal(values: ArrayLike | None, n: int) -> Array:
    """Return ``values`` as ``n`` nonnegative floats. A scalar is broadcast, and None means 0."""
    diagonal = np.asarray(0.0 if values is None else values)
    if diagonal.ndim == 0:
        diagonal = np.full(n, diagonal)
    diagonal = check_real_array(diagonal, "diagonal", 1)
    if len(diagonal) != n:
        raise ValueError(f"diagonal must have {n} entries, one per row of B, got {len(diagonal)}")
    if np.any(diagonal < 0):
        raise ValueError(f"diagonal must not be negative, got {diagonal.min():.3g}")
    return diagonal


def _check_magnitude(values: Array, name: str, limit: float) -> None:
    max_magnitude = np.abs(values).max(initial=0.0)
    if max_magnitude > limit:
        raise ValueError(
            f"{name} has an entry of magnitude {max_magnitude:.3g}, which exceeds the limit of "
            f"{limit:.0e}; scale {name} down"
        )


def _compute_eigenvalue_tolerance(n: int, epsilon: float) -> float:
    return min(100 * n * epsilon, epsilon**0.5)


def _compute_min_eigenvalue(matrix: Array) -> float:
    """Return the minimum eigenvalue of the symmetric part of ``matrix``."""
    return np.linalg.eigvalsh(matrix + matrix.T)[0] / 2


def _check_semidefinite(matrix: Array, epsilon: float, name: str) -> None:
    """Raise ValueError unless negative eigenvalues are small rounding errors of the largest entry.

    The tolerance is not scaled per row, because a diagonal entry may itself be rounding error.
    """
    tolerance = _compute_eigenvalue_tolerance(len(matrix), epsilon) * np.abs(matrix).max()
    min_eigenvalue = _compute_min_eigenvalue(matrix)
    if tolerance <= epsilon**0.25 and min_eigenvalue >= -tolerance:
        return
    if min_eigenvalue < 0:
        description = f"the negative eigenvalue {min_eigenvalue:.3g}"
    else:
        description = "a negative eigenvalue after scaling to a unit diagonal"
    raise ValueError(f"{name} must be positive semidefinite, got {description}")


def _factorize_if_singular(matrix: Array, epsilon: float) -> Array | None:
    """Return B with BBᵀ = ``matrix``, or None if it is definite at precision ``epsilon``."""
    diagonal = np.diag(matrix)
    # Scaling to a unit diagonal preserves the relative accuracy of items with small entries.
    scales = np.where(diagonal > 0, diagonal, 1.0)
    eigenvalues = np.linalg.eigvalsh(matrix / np.sqrt(scales) / np.sqrt(scales)[:, None])
    has_invalid_diagonal = np.any((diagonal <= 0) & matrix.any(axis=1))
    if has_invalid_diagonal or eigenvalues[0] < -(epsilon**0.5) * eigenvalues[-1]:
        _check_semidefinite(matrix, epsilon, "L")
        scales = np.full(len(matrix), np.abs(matrix).max())
        eigenvalues = np.linalg.eigvalsh(matrix / scales[0])
    tolerance = max(4 * epsilon * max(eigenvalues[-1], len(matrix) ** 0.5), -2 * eigenvalues[0])
    if eigenvalues[0] > tolerance:
        return None
    rank = int(np.count_nonzero(eigenvalues > tolerance))
    return np.ascontiguousarray(compute_pivoted_cholesky(matrix, 1 / scales, rank))
