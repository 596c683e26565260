"""Dense L-ensembles (Borodin and Rains, 2005), stored as the matrix L, and their batch.

Where L + I is ill-conditioned in float64, an operation is delegated to the equivalent
``ParticleHoleKernel``.
"""

from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import cast

import numpy as np

from repro.kernels.base import Elimination, Kernel, compute_pair_probs
from repro.kernels.batch import MIN_BATCH_SIZE, KernelBatch
from repro.kernels.dense import DenseKernel
from repro.numerics.arrays import EPSILON, Array, log
from repro.numerics.double_double import MAX_DOUBLE_DOUBLE_WORK, compute_principal_pivot_transform
from repro.numerics.linalg import (
    MAX_CHAINED_CONDITION,
    MAX_CONDITION_NUMBER,
    MAX_EIGENVALUE_RATIO,
    MAX_SIMD_SIZE,
    compute_float64_minors,
    compute_float64_schur,
    compute_log_minors,
    compute_rank,
    compute_schur_diagonals,
    invert_if_well_conditioned,
)
from repro.numerics.low_rank_linalg import compute_accurate_spectrum
from repro.numerics.simd.dense_minors import compute_dense_minors
from repro.numerics.simd.log_det import log_det_and_gradient
from repro.numerics.subsets import EMPTY_INDICES, Sets, complement_indices
from repro.sampling.bernoulli import compute_poisson_binomial_pmf
from repro.sampling.spectral import SpectralSampler
lazy from repro.kernels.particle_hole import ParticleHoleKernel

# Rounding L changes probabilities by about 1e-16 times the sensitivity, max |L_ij (L + I)⁻¹_ji|.
MAX_SENSITIVITY = 1e11
# ``compute_accurate_spectrum`` takes about 0.1 seconds at this size.
_MAX_ACCURATE_SPECTRUM_SIZE = 400
_MAX_BATCH_ENTRIES = 200_000


class LikelihoodKernel(DenseKernel):
    """P(Y = A) = det L_A / det(L + I), with L = ``matrix``. A symmetric L is positive definite."""

    @property
    def _absence_matrix(self) -> Array:
        return np.eye(self.n)

    @cached_property
    def _is_well_conditioned(self) -> bool:
        """Whether float64 arithmetic on L + I is accurate."""
        if np.abs(self.matrix).max(initial=0.0) <= MAX_CONDITION_NUMBER:
            return True
        shifted_matrix = self.matrix + self._absence_matrix
        return invert_if_well_conditioned(shifted_matrix, MAX_CONDITION_NUMBER) is not None

    @cached_property
    def _particle_hole_transform(self) -> tuple[float, ParticleHoleKernel]:
        """The log-determinant of the pivots, and the equivalent kernel with bounded entries."""
        log_det, kernel = ParticleHoleKernel.create_balanced(self.matrix, np.zeros(self.n, bool))
        # If no item is flipped, the inner kernel equals this one, which would recurse infinitely.
        if not (self._is_well_conditioned or kernel.is_flipped.any()):
            raise np.linalg.LinAlgError(
                "the symmetric part of L must be positive semidefinite, but rounding has made it "
                f"indefinite in entries up to {np.abs(self.matrix).max():.3g}; scale L down"
            )
        return log_det, kernel

    @property
    def _particle_hole_kernel(self) -> ParticleHoleKernel:
        return self._particle_hole_transform[1]

    @cached_property
    def _log_normalizer(self) -> float:
        if not self._is_well_conditioned:
            log_det, kernel = self._particle_hole_transform
            return log_det + kernel.inner._log_normalizer
        scales, _, shifted_matrix = self._equilibrate_matrices()
        return float(np.linalg.slogdet(shifted_matrix)[1] + 2 * np.log(scales).sum())

    def _equilibrate_matrices(self) -> tuple[Array, Array, Array]:
        """Return the scales that give L + I a unit diagonal, and the scaled L and L + I.

        The scaling preserves the relative accuracy of items of very different quality.
        """
        scales = np.sqrt(1 + np.abs(np.diag(self.matrix)))
        scaled_matrix = self.matrix / scales / scales[:, None]
        return scales, scaled_matrix, scaled_matrix + np.diag(scales**-2.0)

    @cached_property
    def spectral_sampler(self) -> SpectralSampler:
        eigenvalues, eigenvectors = np.linalg.eigh(self.matrix)
        if self.n == 0 or eigenvalues[0] * MAX_EIGENVALUE_RATIO > eigenvalues[-1]:
            return SpectralSampler(eigenvectors, log(eigenvalues))
        # With similar diagonal entries, the error of eigh is no larger than that of rounding L.
        diagonal = np.diag(self.matrix)
        is_well_scaled = diagonal.min() * MAX_CHAINED_CONDITION > diagonal.max()
        is_large = self.n > _MAX_ACCURATE_SPECTRUM_SIZE
        if is_large and is_well_scaled and eigenvalues[-1] < MAX_EIGENVALUE_RATIO:
            return SpectralSampler(eigenvectors, log(eigenvalues.clip(EPSILON * eigenvalues[-1])))
        eigenvectors, sqrt_eigenvalues = compute_accurate_spectrum(self.matrix)
        return SpectralSampler(eigenvectors, 2 * log(sqrt_eigenvalues))

    @cached_property
    def _marginal_matrices(self) -> tuple[Array, Array]:
        """I − K and K."""
        if self._is_well_conditioned:
            scales, scaled_matrix, shifted_matrix = self._equilibrate_matrices()
            inverse = np.linalg.inv(shifted_matrix)
            complement_matrix = inverse / scales / scales[:, None]
            # K_ii = 1 − (I − K)_ii cancels for a rare item, which uses Σ_j (L + I)⁻¹_ij L_ji.
            is_rare = np.diag(complement_matrix) > 0.5
            summands = inverse * scaled_matrix.T
            row_sums = summands.sum(axis=1)
            K = -complement_matrix
            np.fill_diagonal(K, np.where(is_rare, row_sums, 1 - np.diag(complement_matrix)))
            # That sum cancels for an item that a much more probable item almost excludes.
            is_inaccurate = row_sums * MAX_CHAINED_CONDITION < np.abs(summands).sum(axis=1)
            if not (
                np.any(is_rare & is_inaccurate) and self._particle_hole_kernel.is_flipped.any()
            ):
                return self._symmetrize(complement_matrix), self._symmetrize(K)
        complement_matrix = self._particle_hole_kernel.compute_marginal_matrix(present=False)
        K = self._particle_hole_kernel.compute_marginal_matrix()
        return self._symmetrize(complement_matrix), self._symmetrize(K)

    def check_precision(self) -> None:
        if np.abs(self.matrix).max(initial=0.0) <= MAX_SENSITIVITY:
            return
        sensitivity = np.abs(self.matrix * self.compute_marginal_matrix(present=False).T).max()
        check_sensitivity(sensitivity)

    def log_probs(self, sets: Sets) -> Array:
        return compute_log_minors(self.matrix, sets, self.symmetric) - self._log_normalizer

    def log_inclusion_probs(self, sets: Sets, present: bool) -> Array:
        return compute_log_inclusion_probs(self, sets, present)

    def compute_marginal_matrix(self, present: bool = True) -> Array:
        return self._marginal_matrices[present]

    def compute_likelihood_matrix(self) -> Array:
        return self.matrix

    def log_generating_function(self, x: Array, y: Array) -> Array:
        if self._is_well_conditioned:
            return super().log_generating_function(x, y)
        return self._particle_hole_kernel.log_generating_function(x, y)

    def eliminate(self, include: Array, exclude: Array, ignore: Array) -> Elimination:
        shifted_matrix = self.matrix.copy()
        shifted_matrix[ignore, ignore] += 1.0
        pivots = np.concatenate([include, ignore])
        kept_indices = complement_indices(self.n, pivots, exclude)
        # Only double-double arithmetic preserves the exact zeros of a singular skew part.
        work = self.n**2 * len(pivots)
        if self.symmetric or not 0 < work < MAX_DOUBLE_DOUBLE_WORK:
            float64_result = compute_float64_schur(shifted_matrix, pivots, kept_indices)
            if float64_result is not None:
                log_det, schur_complement = float64_result
                kernel = LikelihoodKernel(self._symmetrize(schur_complement), self.symmetric)
                return Elimination(log_det + kernel._log_normalizer - self._log_normalizer, kernel)
        if not self.symmetric:
            return self._particle_hole_kernel.eliminate(include, exclude, ignore)
        return self._eliminate_in_double_double(include, kept_indices, ignore)

    def _eliminate_in_double_double(
        self, include: Array, kept_indices: Array, ignore: Array
    ) -> Elimination:
        """Eliminate ``include`` and ``ignore`` from a symmetric L in double-double arithmetic."""
        order = np.concatenate([include, ignore, kept_indices])
        pivot_count = len(include) + len(ignore)
        is_pivot = np.arange(len(order)) < pivot_count
        is_marginalized = np.isin(order, ignore)
        submatrix = self.matrix[np.ix_(order, order)]
        result = compute_principal_pivot_transform(
            submatrix, is_pivot, np.zeros_like(is_pivot), diagonal_shifts=1.0 * is_marginalized
        )
        kernel = LikelihoodKernel(self._symmetrize(result.matrix[pivot_count:, pivot_count:]), True)
        log_prob = result.log_det + kernel._log_normalizer - self._log_normalizer
        return Elimination(log_prob, kernel, result.relative_pivot)

    def thin(self, gamma: float, present: bool) -> Kernel:
        if not self.symmetric:
            return self._particle_hole_kernel.thin(gamma, present)
        if present:
            return LikelihoodKernel((self.matrix + (1 - gamma) * np.eye(self.n)) / gamma, True)
        # γL(I + (1 − γ)L)⁻¹ is a multiple of the marginal matrix of (1 − γ)L.
        scaled_kernel = LikelihoodKernel((1 - gamma) * self.matrix, True)
        thinned_matrix = scaled_kernel.compute_marginal_matrix() * (gamma / (1 - gamma))
        return LikelihoodKernel(thinned_matrix, True)

    def tilt(self, scores: Array) -> tuple[float, Kernel]:
        scales = np.exp(scores / 2)
        tilted_kernel = LikelihoodKernel(self.matrix * np.outer(scales, scales), self.symmetric)
        return tilted_kernel._log_normalizer - self._log_normalizer, tilted_kernel

    @cached_property
    def size_range(self) -> tuple[int, int]:
        return super().size_range if self.symmetric else (0, compute_rank(self.matrix))

    @property
    def satisfies_hadamard_inequality(self) -> bool:
        return self.symmetric

    def compute_addition_odds(self, sets: Sets) -> tuple[Array, Array]:
        """Return the identity, and the diagonal of the Schur complement of each L_A."""
        odds = np.empty((len(sets), self.n))
        is_inaccurate = np.empty((len(sets), self.n), bool)
        for rows, members in sets.iter_equal_size_batches(_MAX_BATCH_ENTRIES // (self.n + 1)):
            odds[rows], is_inaccurate[rows] = compute_schur_diagonals(self.matrix, members)
        is_inaccurate[sets.rows, sets.indices] = False
        if is_inaccurate.any():
            set_indices, added_items = np.nonzero(is_inaccurate)
            singletons = Sets.singletons(len(added_items)).map_indices(added_items)
            extended_sets = sets.take(set_indices).union(singletons)
            log_odds = self.log_probs(extended_sets) - self.log_probs(sets)[set_indices]
            odds[is_inaccurate] = np.exp(log_odds)
        return np.eye(len(sets)), odds.clip(0.0)

    def compute_removal_odds(self, members: Array) -> Array | None:
        if not self.symmetric:
            return None
        submatrix = self.matrix[np.ix_(members, members)]
        inverse = invert_if_well_conditioned(submatrix, MAX_CONDITION_NUMBER)
        return None if inverse is None else np.diag(inverse)


def check_sensitivity(sensitivity: float) -> None:
    """Raise ValueError if ``sensitivity`` exceeds MAX_SENSITIVITY."""
    if sensitivity > MAX_SENSITIVITY:
        raise ValueError(
            f"L is too ill-conditioned for double precision: entries of magnitude "
            f"{sensitivity:.0e} cancel in L + I, which exceeds the limit of {MAX_SENSITIVITY:.0e}; "
            "scale L down, or pass its factor to DPP.from_factor or its K to DPP.from_marginal"
        )


def compute_log_inclusion_probs(kernel: Kernel, sets: Sets, present: bool) -> Array:
    """Return the log principal minors of K, or of I − K if not ``present``.

    Cancellation amplifies the rounding error of K, so ill-conditioned minors are computed from L.
    """
    log_probs, ill_conditioned_rows = compute_float64_minors(
        kernel.compute_marginal_matrix(present), sets, kernel.symmetric
    )
    for row in ill_conditioned_rows:
        members = sets[row].astype(np.int64)
        include, exclude = (members, EMPTY_INDICES) if present else (EMPTY_INDICES, members)
        log_probs[row] = kernel.eliminate(include, exclude, EMPTY_INDICES).log_prob
    return log_probs


class LikelihoodBatch(KernelBatch):
    """Well-conditioned L-ensembles as one array, with shape kernels × items × items.

    Their principal submatrices and Schur complements are well-conditioned too, so float64
    arithmetic is accurate.
    """

    def __init__(self, kernels: Sequence[Kernel], log_weights: Array) -> None:
        super().__init__(kernels, log_weights)
        self._matrices = _stack_matrices(kernels)
        self._is_symmetric = kernels[0].symmetric
        self._log_normalizers, self._inverses = self._invert_shifted_matrices(self._matrices)

    @staticmethod
    def get_key(kernel: Kernel) -> Hashable:
        return kernel.symmetric

    @staticmethod
    def select_supported(kernels: Sequence[Kernel]) -> Array:
        if len(kernels) < MIN_BATCH_SIZE or not 0 < kernels[0].n <= MAX_SIMD_SIZE:
            return KernelBatch.select_supported(kernels)
        matrices = _stack_matrices(kernels)
        with np.errstate(all="ignore"):  # NaN fails the comparisons below
            scales = np.sqrt(np.einsum("cii->ci", matrices))[:, :, None]
            scaled_matrices = matrices / scales / scales.mT
            symmetric_parts = (scaled_matrices + scaled_matrices.mT) / 2
            log_dets, inverses = log_det_and_gradient(symmetric_parts, True)
            scaled_norms = _compute_max_norms(scaled_matrices)
            condition_numbers = scaled_norms**2 * _compute_max_norms(inverses)
        return (
            np.isfinite(log_dets)
            & (condition_numbers < MAX_CONDITION_NUMBER)
            & (_compute_max_norms(matrices) < MAX_CONDITION_NUMBER)
        )

    def _invert_shifted_matrices(self, matrices: Array) -> tuple[Array, Array]:
        """Return log det(M + I) and (M + I)⁻¹ for each M in ``matrices``."""
        shifted_matrices = matrices + np.eye(matrices.shape[1])
        log_dets, transposed_inverses = log_det_and_gradient(shifted_matrices, self._is_symmetric)
        return log_dets, transposed_inverses.mT

    def _symmetrize(self, matrices: Array) -> Array:
        return (matrices + matrices.mT) / 2 if self._is_symmetric else matrices

    @cached_property
    def _marginal_matrices(self) -> Array:
        return self._symmetrize(self._matrices @ self._inverses)

    def _compute_log_minor_sums(
        self, matrices: Array, log_coefficients: Array, sets: Sets
    ) -> Array:
        """Return log Σ_c exp(``log_coefficients[c]``) det ``matrices[c]``_A for each set A."""
        order = sets.argsort_by_size()
        minors = compute_dense_minors(matrices, log_coefficients, sets, order, self._is_symmetric)
        return minors.log_sums

    def log_probs(self, sets: Sets) -> Array:
        log_coefficients = self.log_weights - self._log_normalizers
        return self._compute_log_minor_sums(self._matrices, log_coefficients, sets)

    def log_inclusion_probs(self, sets: Sets) -> Array:
        return self._compute_log_minor_sums(self._marginal_matrices, self.log_weights, sets)

    def compute_extension_log_probs(self, sets: Sets) -> Array:
        return sets.evaluate_one_item_extensions(self.n, self.log_probs)

    @property
    def marginals(self) -> Array:
        return np.exp(self.log_weights) @ np.einsum("cii->ci", self._marginal_matrices)

    def pair_probs(self) -> Array:
        kernel_pair_probs = compute_pair_probs(self._marginal_matrices)
        return np.tensordot(np.exp(self.log_weights), kernel_pair_probs, 1)

    def generating_function(self, x: Array) -> Array:
        with np.errstate(divide="ignore", invalid="ignore"):  # a determinant may be 0
            phases, log_magnitudes = np.linalg.slogdet(x[:, None] * self._matrices + np.eye(self.n))
        return phases @ np.exp(log_magnitudes + self.log_weights - self._log_normalizers)

    def compute_size_pmf(self) -> Array:
        if not self._is_symmetric:
            return super().compute_size_pmf()
        eigenvalues = np.linalg.eigvalsh(self._matrices).clip(0.0)
        return np.exp(self.log_weights) @ compute_poisson_binomial_pmf(log(eigenvalues))

    def eliminate(self, include: Array, exclude: Array, ignore: Array) -> list[Elimination]:
        pivots = np.concatenate([include, ignore])
        kept_indices = complement_indices(self.n, pivots, exclude)
        if not len(kept_indices):
            return super().eliminate(include, exclude, ignore)
        shifted_matrices = self._matrices.copy()
        shifted_matrices[:, ignore, ignore] += 1.0
        schur_complements = _take_submatrices(shifted_matrices, kept_indices, kept_indices)
        log_probs = -self._log_normalizers
        if len(pivots):
            pivot_blocks = _take_submatrices(shifted_matrices, pivots, pivots)
            log_dets, transposed_inverses = log_det_and_gradient(pivot_blocks, self._is_symmetric)
            pivot_columns = _take_submatrices(shifted_matrices, kept_indices, pivots)
            pivot_rows = _take_submatrices(shifted_matrices, pivots, kept_indices)
            updates = pivot_columns @ transposed_inverses.mT @ pivot_rows
            schur_complements = self._symmetrize(schur_complements - updates)
            log_probs = log_probs + log_dets
        log_probs += self._invert_shifted_matrices(schur_complements)[0]
        kernels = self._create_kernels(schur_complements)
        return list(map(Elimination, log_probs, kernels, strict=True))

    def thin(self, gamma: float) -> list[Kernel]:
        _, inverses = self._invert_shifted_matrices((1 - gamma) * self._matrices)
        return self._create_kernels(self._symmetrize(gamma * self._matrices @ inverses))

    def _create_kernels(self, matrices: Array) -> list[Kernel]:
        return [LikelihoodKernel(matrix, self._is_symmetric) for matrix in matrices]


def _stack_matrices(kernels: Sequence[Kernel]) -> Array:
    return np.array([cast(LikelihoodKernel, kernel).matrix for kernel in kernels])


def _compute_max_norms(matrices: Array) -> Array:
    return np.abs(matrices).max(axis=(1, 2))


def _take_submatrices(matrices: Array, rows: Array, columns: Array) -> Array:
    return matrices.take(rows, axis=1).take(columns, axis=2)
