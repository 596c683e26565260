"""L-ensembles after a particle-hole transformation (Borodin, Okounkov and Olshanski, 2000).

The transformation swaps "present" and "absent" for some items, which is a principal pivot transform
of L. Adding I to a large L loses I to rounding, and conditioning a skew L can give a larger L, or a
DPP without any L. Flipping the items that are almost always present gives the same distribution
with a matrix of bounded entries, for which none of these cases is special.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from repro.kernels.base import Elimination, Kernel
from repro.kernels.dense import check_stored_matrix
from repro.kernels.likelihood import LikelihoodKernel, compute_log_inclusion_probs
from repro.numerics.arrays import Array
from repro.numerics.double_double import MAX_DOUBLE_DOUBLE_WORK, compute_principal_pivot_transform
from repro.numerics.linalg import MAX_CONDITION_NUMBER, compute_rank
from repro.numerics.subsets import Sets, create_mask
from repro.sampling.sequential import SequentialSampler


@dataclass(frozen=True, eq=False)
class ParticleHoleKernel(Kernel):
    """Y is the symmetric difference of the mask ``flipped`` and Z, the L-ensemble of ``matrix``."""

    matrix: Array
    is_flipped: Array
    symmetric = False

    @classmethod
    def create_balanced(cls, matrix: Array, flipped: Array) -> tuple[float, ParticleHoleKernel]:
        """Pivot ``matrix`` until its entries are bounded, without changing the distribution.

        Return the log-determinant of the pivots, and the new kernel.
        """
        full_mask = np.ones(len(matrix), bool)
        result = compute_principal_pivot_transform(matrix, ~full_mask, full_mask)
        return result.log_det, cls(result.matrix, flipped ^ result.is_pivoted)

    def check_fields(self) -> None:
        check_stored_matrix(self.matrix, self.symmetric)
        if self.is_flipped.dtype != bool or self.is_flipped.shape != (self.n,):
            raise ValueError(
                f"'flipped' must be a boolean array of shape ({self.n},), got "
                f"{self.is_flipped.dtype} with shape {self.is_flipped.shape}"
            )

    @cached_property
    def inner(self) -> LikelihoodKernel:
        """The distribution of Z."""
        return LikelihoodKernel(self.matrix, False)

    def _simplify_representation(self) -> Kernel:
        return self if self.is_flipped.any() else self.inner

    @property
    def n(self) -> int:
        return len(self.matrix)

    def log_probs(self, sets: Sets) -> Array:
        return self.inner.log_probs(Sets.from_mask(sets.to_mask(self.n) ^ self.is_flipped))

    def log_inclusion_probs(self, sets: Sets, present: bool) -> Array:
        return compute_log_inclusion_probs(self, sets, present)

    def compute_marginal_matrix(self, present: bool = True) -> Array:
        unflipped_rows = self.inner.compute_marginal_matrix(present)
        flipped_rows = self.inner.compute_marginal_matrix(not present)
        return np.where(self.is_flipped[:, None], flipped_rows, unflipped_rows)

    @cached_property
    def marginals(self) -> Array:
        return np.diag(self.compute_marginal_matrix()).clip(0.0, 1.0)

    def compute_likelihood_matrix(self) -> Array:
        result = compute_principal_pivot_transform(
            self.matrix, self.is_flipped.copy(), np.zeros(self.n, bool)
        )
        self._check_likelihood_exists(result.log_det > -np.inf)
        return result.matrix

    def log_generating_function(self, x: Array, y: Array) -> Array:
        return self.inner.log_generating_function(
            np.where(self.is_flipped, y, x), np.where(self.is_flipped, x, y)
        )

    def eliminate(self, include: Array, exclude: Array, ignore: Array) -> Elimination:
        is_included = create_mask(self.n, include)
        is_excluded = create_mask(self.n, exclude)
        is_marginalized = create_mask(self.n, ignore)
        is_kept = ~(is_included | is_excluded | is_marginalized)
        # An item that must be absent from Z is deleted. One that must be in Z is pivoted first.
        is_pivot = is_marginalized | np.where(self.is_flipped, is_excluded, is_included)
        active_indices = np.flatnonzero(is_pivot | is_kept)
        result = compute_principal_pivot_transform(
            self.matrix[np.ix_(active_indices, active_indices)],
            is_pivot[active_indices],
            is_kept[active_indices],
            diagonal_shifts=1.0 * is_marginalized[active_indices],
        )
        kept_indices = np.flatnonzero(is_kept[active_indices])
        is_flipped = self.is_flipped[is_kept] ^ result.is_pivoted[kept_indices]
        kernel = ParticleHoleKernel(result.matrix[np.ix_(kept_indices, kept_indices)], is_flipped)
        if len(include) + len(exclude) and _is_rounding_noise(kernel.matrix):
            return Elimination(-np.inf, LikelihoodKernel(np.zeros_like(kernel.matrix), False))
        log_prob = result.log_det + kernel.inner._log_normalizer - self.inner._log_normalizer
        return Elimination(log_prob, kernel._simplify_representation(), result.relative_pivot)

    def thin(self, gamma: float, present: bool) -> Kernel:
        # Where items are added to Z, M becomes (M + (1 − γ)I) / γ. Where they are removed, the same
        # formula applies after flipping them, which gives γM(I + (1 − γ)M)⁻¹ without inverting M.
        is_added = self.is_flipped != present
        input_scales = np.where(is_added, 1.0, np.sqrt(1 - gamma))
        matrix = self.matrix * np.outer(input_scales, input_scales)
        matrix = _marginalize_duplicates(matrix, np.flatnonzero(~is_added))
        matrix = matrix + np.diag((1 - gamma) * is_added)
        output_scales = np.where(is_added, gamma**-0.5, np.sqrt(gamma / (1 - gamma)))
        matrix = matrix * np.outer(output_scales, output_scales)
        _, thinned_kernel = ParticleHoleKernel.create_balanced(matrix, self.is_flipped)
        return thinned_kernel._simplify_representation()

    def tilt(self, scores: Array) -> tuple[float, Kernel]:
        scales = np.exp(np.where(self.is_flipped, -scores, scores) / 2)
        log_det, tilted_kernel = ParticleHoleKernel.create_balanced(
            self.matrix * np.outer(scales, scales), self.is_flipped
        )
        log_ratio = log_det + tilted_kernel.inner._log_normalizer - self.inner._log_normalizer
        return log_ratio + scores[self.is_flipped].sum(), tilted_kernel

    @cached_property
    def sequential_sampler(self) -> SequentialSampler:
        return SequentialSampler(self.compute_marginal_matrix())

    def sample(self, count: int, rng: np.random.Generator, k: int | None = None) -> Sets:
        return self.sequential_sampler.sample(count, rng)

    @cached_property
    def size_range(self) -> tuple[int, int]:
        flipped_rank, unflipped_rank = (
            compute_rank(self.matrix[np.ix_(mask, mask)])
            for mask in (self.is_flipped, ~self.is_flipped)
        )
        flipped_count = int(self.is_flipped.sum())
        return flipped_count - flipped_rank, flipped_count + unflipped_rank

    def complement(self) -> Kernel:
        return ParticleHoleKernel(self.matrix, ~self.is_flipped)


def _is_rounding_noise(schur_complement: Array) -> bool:
    """Return whether the pivots of the balanced ``schur_complement`` were zero up to rounding.

    Its minors are ratios of L's minors to the pivots' determinant. A semidefinite symmetric part
    makes them nonnegative, and balancing then bounds the entries. So a diagonal entry below −1, or
    an entry above MAX_CONDITION_NUMBER, shows that the rounding error in L's minors exceeds that
    determinant.
    """
    has_negative_minor = np.any(np.diag(schur_complement) < -1)
    return bool(has_negative_minor or np.any(np.abs(schur_complement) > MAX_CONDITION_NUMBER))


def _marginalize_duplicates(matrix: Array, items: Array) -> Array:
    """Return M − M[:, S] (M_S + I)⁻¹ M[S, :] for M = ``matrix``, of bounded entries.

    This duplicates the ``items`` S, and marginalizes over the duplicates.
    """
    submatrix = matrix[np.ix_(items, items)]
    rows, columns = matrix[items], matrix[:, items]
    if len(matrix) ** 2 * len(items) > MAX_DOUBLE_DOUBLE_WORK:
        return matrix - columns @ np.linalg.solve(submatrix + np.eye(len(items)), rows)
    bordered_matrix = np.block([[submatrix, rows], [columns, matrix]])
    is_duplicate = np.arange(len(bordered_matrix)) < len(items)
    result = compute_principal_pivot_transform(
        bordered_matrix,
        is_duplicate,
        np.zeros_like(is_duplicate),
        diagonal_shifts=1.0 * is_duplicate,
    )
    return result.matrix[len(items) :, len(items) :]
