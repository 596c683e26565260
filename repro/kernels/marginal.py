"""DPPs stored as the marginal matrix K, which may have the eigenvalues 0 and 1."""

from functools import cached_property

import numpy as np
lazy from scipy.special import log_expit

from repro.kernels.base import Elimination, Kernel
from repro.kernels.dense import DenseKernel, check_stored_matrix
from repro.numerics.arrays import Array, log
from repro.numerics.double_double import (
    MAX_DOUBLE_DOUBLE_WORK,
    ZERO_TOLERANCE,
    compute_double_double_minors,
    compute_principal_pivot_transform,
)
from repro.numerics.linalg import (
    MAX_CHAINED_CONDITION,
    MAX_EIGENVALUE_RATIO,
    compute_float64_minors,
    compute_float64_schur,
    compute_rank,
)
from repro.numerics.low_rank_linalg import compute_accurate_spectrum
from repro.numerics.marginal_pivot import (
    PivotedKernels,
    compute_symmetric_differences,
    find_probable_sets,
)
from repro.numerics.subsets import EMPTY_INDICES, Sets, complement_indices
from repro.sampling.spectral import SpectralSampler


class MarginalKernel(DenseKernel):
    """P(A ⊆ Y) = det K_A, with K = ``matrix``.

    The entries of I − K are differences, so their rounding error is relative to 1.
    """

    _log_normalizer = 0.0

    def check_fields(self) -> None:
        check_stored_matrix(self.matrix, self.symmetric, upper_bound=1.0)

    @property
    def _absence_matrix(self) -> Array:
        """I − K, with exact zeros in the rows and columns of items that are always present."""
        matrix = np.eye(self.n) - self.matrix
        is_always_present = np.diag(matrix) <= ZERO_TOLERANCE
        is_negligible = np.abs(matrix) <= ZERO_TOLERANCE
        is_zero = (is_always_present | is_always_present[:, None]) & is_negligible
        return np.where(is_zero, 0.0, matrix)

    @cached_property
    def spectral_sampler(self) -> SpectralSampler:
        eigenvalues, eigenvectors = np.linalg.eigh(self.matrix)
        marginals = np.diag(self.matrix).clip(0.0)
        min_marginal = marginals[marginals > 0].min(initial=1.0)
        max_eigenvalue = eigenvalues.max(initial=0.0)
        has_rare_item = min_marginal * MAX_CHAINED_CONDITION < max_eigenvalue
        if has_rare_item and eigenvalues[0] * MAX_EIGENVALUE_RATIO < max_eigenvalue:
            # A small eigenvalue may belong to the rare item, and need not be rounding error.
            entry_bounds = np.outer(np.sqrt(marginals), np.sqrt(marginals))
            clipped_matrix = self.matrix.clip(-entry_bounds, entry_bounds)
            eigenvectors, sqrt_eigenvalues = compute_accurate_spectrum(clipped_matrix)
            eigenvalues = sqrt_eigenvalues**2
        else:
            eigenvalues[eigenvalues <= ZERO_TOLERANCE * max_eigenvalue] = 0.0
        eigenvalues[eigenvalues >= 1 - ZERO_TOLERANCE] = 1.0
        return SpectralSampler(eigenvectors, log(eigenvalues) - log(1 - eigenvalues))

    @cached_property
    def _l_ensemble(self) -> tuple[Array, float] | None:
        """L and log P(Y = ∅), or None if I − K is ill-conditioned.

        With L, the probability of A needs a determinant of size |A| instead of n.
        """
        singular_values = np.linalg.svd(self._absence_matrix, compute_uv=False)
        if singular_values.min(initial=1.0) * MAX_CHAINED_CONDITION < 1:
            return None
        L = self._symmetrize(np.linalg.solve(self._absence_matrix, self.matrix))
        return L, np.log(singular_values).sum()

    def compute_likelihood_matrix(self) -> Array:
        if self._l_ensemble is None:
            return super().compute_likelihood_matrix()
        return self._l_ensemble[0]

    def log_probs(self, sets: Sets) -> Array:
        min_size, max_size = self.size_range
        sizes = sets.sizes
        log_probs = np.full(len(sets), -np.inf)
        # For a set of the maximum size, P(Y = A) = P(A ⊆ Y).
        max_size_rows = np.flatnonzero(sizes == max_size)
        log_probs[max_size_rows] = self.log_inclusion_probs(sets.take(max_size_rows), True)
        pending_rows = np.flatnonzero((min_size <= sizes) & (sizes < max_size))
        if len(pending_rows):
            pending_sets = sets.take(pending_rows)
            log_probs[pending_rows], ill_conditioned_rows = self._compute_float64_log_probs(
                pending_sets
            )
            pending_rows = pending_rows[ill_conditioned_rows]
        for row in pending_rows:
            members = sets[row].astype(np.int64)
            absent_indices = complement_indices(self.n, members)
            log_probs[row] = self.eliminate(members, absent_indices, EMPTY_INDICES).log_prob
        return log_probs

    @cached_property
    def _pivoted_kernel(self) -> tuple[Array, PivotedKernels]:
        (is_pivot,) = find_probable_sets(self.matrix[None].copy())
        return is_pivot, PivotedKernels(self.matrix[None], is_pivot[None], self.symmetric)

    def _compute_float64_log_probs(self, sets: Sets) -> tuple[Array, Array]:
        """Return log P(Y = A) from small minors, and the rows that need extended precision."""
        if self._l_ensemble is not None:
            L, empty_log_prob = self._l_ensemble
            log_minors, ill_conditioned_rows = compute_float64_minors(L, sets, self.symmetric)
            return log_minors + empty_log_prob, ill_conditioned_rows
        is_pivot, pivoted = self._pivoted_kernel
        differences = compute_symmetric_differences(sets, is_pivot)
        matrix = pivoted.matrices[0] * pivoted.signs[0]
        log_minors, ill_conditioned_rows = compute_float64_minors(matrix, differences, False)
        # The entries of this matrix have rounding errors relative to 1.
        near_zero_rows = np.flatnonzero(log_minors < np.log(ZERO_TOLERANCE) / 2)
        return log_minors + pivoted.log_probs[0], np.union1d(ill_conditioned_rows, near_zero_rows)

    def log_inclusion_probs(self, sets: Sets, present: bool) -> Array:
        matrix = self.compute_marginal_matrix(present)
        log_probs, ill_conditioned_rows = compute_float64_minors(matrix, sets, self.symmetric)
        if not present:
            near_zero_rows = np.flatnonzero(log_probs < np.log(ZERO_TOLERANCE) / 2)
            ill_conditioned_rows = np.union1d(ill_conditioned_rows, near_zero_rows)
        if len(ill_conditioned_rows):
            log_probs[ill_conditioned_rows] = compute_double_double_minors(
                matrix, sets.take(ill_conditioned_rows), float(not present)
            )
        return log_probs

    def compute_marginal_matrix(self, present: bool = True) -> Array:
        return self.matrix if present else self._absence_matrix

    def eliminate(self, include: Array, exclude: Array, ignore: Array) -> Elimination:
        kept_indices = complement_indices(self.n, include, exclude, ignore)
        order = np.concatenate([include, exclude, kept_indices])
        pivot_count = len(include) + len(exclude)
        is_pivot = np.arange(len(order)) < pivot_count
        is_excluded = np.isin(order, exclude)
        # The event's probability is a minor with rows of I − K for ``exclude``, and else of K.
        event_rows = np.where(is_excluded[:, None], self._absence_matrix[order], self.matrix[order])
        event_matrix = event_rows[:, order]
        is_expensive = len(order) ** 2 * pivot_count > MAX_DOUBLE_DOUBLE_WORK
        absence_probs = np.diag(event_matrix)[is_excluded]
        if pivot_count == 0 or (is_expensive and np.all(absence_probs * MAX_CHAINED_CONDITION > 1)):
            float64_result = compute_float64_schur(
                event_matrix, np.flatnonzero(is_pivot), np.flatnonzero(~is_pivot)
            )
            if float64_result is not None:
                log_det, schur_complement = float64_result
                kernel = MarginalKernel(self._symmetrize(schur_complement), self.symmetric)
                return Elimination(log_det, kernel)
        result = compute_principal_pivot_transform(
            event_matrix, is_pivot, np.zeros_like(is_pivot), min_error_scales=1.0 * is_excluded
        )
        schur_complement = result.matrix[pivot_count:, pivot_count:].copy()
        kernel = MarginalKernel(self._symmetrize(schur_complement), self.symmetric)
        return Elimination(result.log_det, kernel, result.relative_pivot)

    def thin(self, gamma: float, present: bool) -> Kernel:
        matrix = gamma * self.matrix
        if present:
            matrix += (1 - gamma) * np.eye(self.n)
        return MarginalKernel(matrix, self.symmetric)

    def tilt(self, scores: Array) -> tuple[float, Kernel]:
        x, y = np.exp(log_expit([scores, -scores]))
        scales = np.exp(scores / 2)
        weighted_matrix = x[:, None] * self.matrix + y[:, None] * self._absence_matrix
        solution = np.linalg.solve(weighted_matrix.T, self.matrix.T).T
        tilted_matrix = scales[:, None] * solution * (y * scales)
        log_normalizer = np.linalg.slogdet(weighted_matrix)[1] - np.log(y).sum()
        return log_normalizer, MarginalKernel(self._symmetrize(tilted_matrix), self.symmetric)

    @cached_property
    def size_range(self) -> tuple[int, int]:
        if self.symmetric:
            return super().size_range
        return self.n - compute_rank(self._absence_matrix, min_error_scales=1.0), compute_rank(
            self.matrix
        )
