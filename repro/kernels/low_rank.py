"""L = diag(d) + BBᵀ with B of shape n×r, in the r×r dual representation.

Kulesza and Taskar (2012) describe the dual representation for d = 0.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from repro.kernels.base import Elimination, Kernel
from repro.kernels.lazy_gains import LazyGains
from repro.kernels.likelihood import LikelihoodKernel
from repro.numerics.arrays import Array, log
from repro.numerics.linalg import MAX_CONDITION_NUMBER, MIN_RELATIVE_PIVOT
from repro.numerics.low_rank_linalg import (
    RowElimination,
    compute_complex_log_dets,
    compute_low_rank_log_det,
    compute_squared_norms,
    compute_weighted_svd,
    eliminate_rows,
)
from repro.numerics.simd.low_rank_minors import AlignedFactors, compute_low_rank_minors
from repro.numerics.subsets import Sets, complement_indices
from repro.numerics.validation import check_real_array
from repro.sampling.bernoulli import IndependentBernoulli
from repro.sampling.spectral import SpectralSampler

# Rounding a row of norm √1e25 changes it by 7e-4, and probabilities by the square of that.
MAX_DEPENDENT_SQUARED_NORM = 1e25
# The maximum size of the array of column products in ``compute_addition_odds``.
_MAX_COLUMN_PRODUCT_ENTRIES = 4e7
# The rounding error of that expansion is relative to |b_i|², and must be small compared with d_i.
_MIN_RELATIVE_DIAGONAL = 1e-8


def check_stored_factor(diagonal: Array, factor: Array) -> None:
    diagonal = check_real_array(diagonal, "'diagonal'", 1)
    factor = check_real_array(factor, "'factor'", 2)
    if len(diagonal) != len(factor):
        raise ValueError(
            f"'diagonal' must have {len(factor)} entries, one per row of 'factor', got "
            f"{len(diagonal)}"
        )
    if np.any(diagonal < 0):
        raise ValueError(f"'diagonal' must not be negative, got {diagonal.min():.3g}")


@dataclass(frozen=True, eq=False)
class _ScaledLowRankMatrix:
    """diag(d) ± BBᵀ, scaled to a diagonal of zeros and ones for ``compute_low_rank_minors``."""

    log_scales: Array
    signed_diagonal: Array
    """0 where d is 0, and elsewhere the sign of the term BBᵀ."""
    factor: AlignedFactors

    @classmethod
    def from_factor(cls, diagonal: Array, factor: Array, sign: float = 1.0) -> _ScaledLowRankMatrix:
        squared_norms = compute_squared_norms(factor)
        scales = np.where(diagonal > 0, diagonal, np.where(squared_norms > 0, squared_norms, 1.0))
        scaled_factor = AlignedFactors.from_array((factor / np.sqrt(scales)[:, None])[None])
        return cls(np.log(scales), np.where(diagonal > 0, sign, 0.0), scaled_factor)

    def compute_log_minors(self, sets: Sets) -> tuple[Array, Array]:
        """Return the log principal minors of ``sets``, and the rows that need recomputation."""
        rank = self.factor.rank
        order = sets.argsort_by_size()
        zero_diagonal_counts = sets.sum_values(self.signed_diagonal == 0)
        has_fast_path = (sets.sizes <= rank) | (zero_diagonal_counts == 0)
        log_coefficients = sets.sum_values(self.log_scales)[:, None]
        log_minors, relative_pivots, _, _ = compute_low_rank_minors(
            self.factor, self.signed_diagonal, log_coefficients, sets, order[has_fast_path[order]]
        )
        is_accurate = (relative_pivots > MIN_RELATIVE_PIVOT) & np.isfinite(log_minors)
        log_minors[zero_diagonal_counts > rank] = -np.inf
        return log_minors, np.flatnonzero(~is_accurate & (zero_diagonal_counts <= rank))


@dataclass(frozen=True, eq=False)
class LowRankKernel(Kernel):
    """Y is the union of independent items with the odds ``diagonal`` and a DPP of rank r."""

    diagonal: Array
    factor: Array

    @property
    def representation_name(self) -> str:
        return f"low-rank ({self.factor.shape[1]})"

    def check_fields(self) -> None:
        check_stored_factor(self.diagonal, self.factor)

    def split_factor(self) -> tuple[Array, Array]:
        """Return the factors of the symmetric part and of the skew part, which has no columns."""
        return self.factor, self.factor[:, :0]

    @property
    def n(self) -> int:
        return len(self.factor)

    @cached_property
    def _squared_norms(self) -> Array:
        return compute_squared_norms(self.factor)

    @cached_property
    def _full_elimination(self) -> RowElimination:
        """The elimination of all items from L + I, applied to the rows of B."""
        return eliminate_rows(1 + self.diagonal, self.factor, self.factor)

    @property
    def _log_normalizer(self) -> float:
        return self._full_elimination.log_det

    @cached_property
    def _marginal_factor(self) -> Array:
        """U in K = diag(d / (1 + d)) + UUᵀ."""
        return self._full_elimination.transformed_rows / (1 + self.diagonal)[:, None]

    @cached_property
    def spectral_sampler(self) -> SpectralSampler:
        row_weights = (1 + self.diagonal) ** -0.5
        singular_vectors, singular_values = compute_weighted_svd(self.factor, row_weights)
        return SpectralSampler(singular_vectors, 2 * log(singular_values))

    @cached_property
    def diagonal_sampler(self) -> IndependentBernoulli | None:
        return IndependentBernoulli(log(self.diagonal)) if self.diagonal.any() else None

    @cached_property
    def _scaled_matrix(self) -> _ScaledLowRankMatrix:
        return _ScaledLowRankMatrix.from_factor(self.diagonal, self.factor)

    def _eliminate_members(self, members: Array, other_rows: Array | None = None) -> RowElimination:
        return eliminate_rows(self.diagonal[members], self.factor[members], other_rows)

    def log_probs(self, sets: Sets) -> Array:
        log_minors, inaccurate_rows = self._scaled_matrix.compute_log_minors(sets)
        for row in inaccurate_rows:
            log_minors[row] = compute_low_rank_log_det(
                self.diagonal[sets[row]], self.factor[sets[row]]
            )
        return log_minors - self._log_normalizer

    def log_inclusion_probs(self, sets: Sets, present: bool) -> Array:
        unique_items, local_indices = np.unique(sets.indices, return_inverse=True)
        local_sets = Sets.from_sizes(local_indices, sets.sizes)
        odds = self.diagonal[unique_items]
        diagonal = (odds if present else 1.0) / (1 + odds)
        marginal_matrix = _ScaledLowRankMatrix.from_factor(
            diagonal, self._marginal_factor[unique_items], 1.0 if present else -1.0
        )
        log_probs, inaccurate_rows = marginal_matrix.compute_log_minors(local_sets)
        if not present:  # 1 − |U_i|² can cancel before the first pivot is measured
            log_relative_minors = log_probs - local_sets.sum_values(np.log(diagonal))
            has_cancellation = log_relative_minors < np.log(MIN_RELATIVE_PIVOT)
            inaccurate_rows = np.union1d(inaccurate_rows, np.flatnonzero(has_cancellation))
        for row in inaccurate_rows:
            members = sets[row]
            shifted_diagonal = self.diagonal + 1
            shifted_diagonal[members] = self.diagonal[members]
            pivots = slice(None) if present else complement_indices(self.n, members)
            elimination = eliminate_rows(shifted_diagonal[pivots], self.factor[pivots])
            log_probs[row] = elimination.log_det - self._log_normalizer
        return log_probs

    def compute_marginal_matrix(self, present: bool = True) -> Array:
        if present:
            low_rank_term = self._marginal_factor @ self._marginal_factor.T
            return np.diag(self.diagonal / (1 + self.diagonal)) + low_rank_term
        # Marginalizing the last r items of the bordered matrix gives L without rounding BBᵀ.
        rank = self.factor.shape[1]
        bordered_matrix = np.block(
            [[np.diag(self.diagonal), self.factor], [-self.factor.T, np.zeros((rank, rank))]]
        )
        bordered_kernel = LikelihoodKernel(bordered_matrix, False)
        complement_matrix = bordered_kernel.compute_marginal_matrix(present=False)
        return self._symmetrize(complement_matrix[: self.n, : self.n])

    @cached_property
    def marginals(self) -> Array:
        low_rank_term = compute_squared_norms(self._marginal_factor)
        return np.minimum(self.diagonal / (1 + self.diagonal) + low_rank_term, 1.0)

    def check_precision(self) -> None:
        is_large = self._squared_norms > MAX_DEPENDENT_SQUARED_NORM * (1 + self.diagonal)
        large_rows = np.flatnonzero(is_large)
        if not len(large_rows):
            return
        # A large row that is linearly independent of the others has probability 1 despite rounding.
        singletons = Sets.singletons(len(large_rows)).map_indices(large_rows)
        absent_log_probs = self.log_inclusion_probs(singletons, False)
        sensitivity = np.max(self._squared_norms[large_rows] * np.exp(absent_log_probs))
        if sensitivity > MAX_DEPENDENT_SQUARED_NORM:
            raise ValueError(
                "B is too ill-conditioned for double precision: linearly dependent rows have a "
                f"squared norm of {sensitivity:.0e}, which exceeds the limit of "
                f"{MAX_DEPENDENT_SQUARED_NORM:.0e}; scale B down"
            )

    def compute_likelihood_matrix(self) -> Array:
        return np.diag(self.diagonal) + self.factor @ self.factor.T

    def log_generating_function(self, x: Array, y: Array) -> Array:
        factor, transform = self._marginal_factor, self._full_elimination.transform
        return compute_complex_log_dets(
            (y + x * self.diagonal) / (1 + self.diagonal),
            x * (1 + self.diagonal),
            factor,
            factor,
            transform.T @ transform,
        )

    def eliminate(self, include: Array, exclude: Array, ignore: Array) -> Elimination:
        pivots = np.concatenate([include, ignore])
        kept_indices = complement_indices(self.n, include, exclude, ignore)
        pivot_diagonal = np.concatenate([self.diagonal[include], self.diagonal[ignore] + 1])
        result = eliminate_rows(pivot_diagonal, self.factor[pivots], self.factor[kept_indices])
        kernel = LowRankKernel(self.diagonal[kept_indices], result.transformed_rows)
        if not len(include) + len(exclude):
            return Elimination(0.0, kernel)
        log_prob = result.log_det + kernel._log_normalizer - self._log_normalizer
        return Elimination(log_prob, kernel, result.relative_pivot)

    def thin(self, gamma: float, present: bool) -> Kernel:
        if present:
            diagonal = (self.diagonal + (1 - gamma)) / gamma
            return LowRankKernel(diagonal, self.factor / np.sqrt(gamma))
        # γL(I + (1 − γ)L)⁻¹ is a multiple of the marginal matrix of (1 − γ)L.
        scaled_kernel = LowRankKernel((1 - gamma) * self.diagonal, np.sqrt(1 - gamma) * self.factor)
        factor = scaled_kernel._marginal_factor * np.sqrt(gamma / (1 - gamma))
        return LowRankKernel(gamma * self.diagonal / (1 + scaled_kernel.diagonal), factor)

    def tilt(self, scores: Array) -> tuple[float, Kernel]:
        tilted_kernel = LowRankKernel(
            self.diagonal * np.exp(scores), self.factor * np.exp(scores / 2)[:, None]
        )
        return tilted_kernel._log_normalizer - self._log_normalizer, tilted_kernel

    def rearrange(self, order: Array, signs: Array, is_transposed: bool) -> Kernel:
        return LowRankKernel(self.diagonal[order], self.factor[order] * signs[:, None])

    def sample(self, count: int, rng: np.random.Generator, k: int | None = None) -> Sets:
        samples = self.spectral_sampler.sample(count, rng, k)
        if self.diagonal_sampler is None:
            return samples
        return samples.union(self.diagonal_sampler.sample(count, rng))

    @property
    def satisfies_hadamard_inequality(self) -> bool:
        return True

    @property
    def gram_rank(self) -> int | None:
        return self.factor.shape[1] if self.diagonal_sampler is None else None

    def compute_gram_matrices(self, groups: Array) -> Array:
        blocks = (self.factor[groups == group] for group in range(groups.max() + 1))
        return np.array([block.T @ block for block in blocks])

    @property
    def size_logits(self) -> Array | None:
        return self.spectral_sampler.bernoulli.logits if self.diagonal_sampler is None else None

    def log_size_prob(self, k: int) -> float | None:
        if self.diagonal_sampler is not None:
            return None
        return self.spectral_sampler.bernoulli.log_count_prob(k)

    @cached_property
    def size_range(self) -> tuple[int, int]:
        has_zero_diagonal = self.diagonal == 0
        if has_zero_diagonal.all():
            return super().size_range
        rows = self.factor[has_zero_diagonal]
        _, singular_values = compute_weighted_svd(rows, np.ones(len(rows)))
        return 0, int(np.count_nonzero(~has_zero_diagonal)) + len(singular_values)

    def compute_addition_odds(self, sets: Sets) -> tuple[Array, Array]:
        """Return factors of d_i + b_i C b_iᵀ, with C the covariance of ``eliminate_rows``."""
        rank = self.factor.shape[1]
        if (
            self.n * rank * rank <= _MAX_COLUMN_PRODUCT_ENTRIES
            and len(sets) >= rank
            and np.all(self.diagonal > _MIN_RELATIVE_DIAGONAL * self._squared_norms)
        ):
            return self._compute_odds_by_expansion(sets)
        return np.eye(len(sets)), self._compute_odds_by_elimination(sets)

    def _compute_odds_by_elimination(self, sets: Sets) -> Array:
        """Return the addition odds as sets × items, with one elimination per set."""
        odds = np.tile(self.diagonal, (len(sets), 1))
        for row, members in enumerate(sets):
            if not len(members):
                odds[row] += self._squared_norms
                continue
            other_rows = self.factor.copy()
            other_rows[members] = 0.0
            elimination = self._eliminate_members(members, other_rows)
            odds[row] += compute_squared_norms(elimination.transformed_rows)
        return odds

    def _compute_odds_by_expansion(self, sets: Sets) -> tuple[Array, Array]:
        """Expand b_i C b_iᵀ over pairs of columns, so that all odds are one matrix product."""
        rank = self.factor.shape[1]
        i, j = np.triu_indices(rank)
        columns = np.ascontiguousarray(self.factor.T)
        column_products = np.vstack([self.diagonal, columns[i] * columns[j]])
        scaled_factor = self.factor / np.sqrt(self.diagonal)[:, None]
        blocks = (scaled_factor[members] for members in sets)
        gram_matrices = np.array([block.T @ block for block in blocks])
        covariances = np.linalg.inv(gram_matrices + np.eye(rank))
        is_ill_conditioned = np.einsum("sii->s", gram_matrices) > MAX_CONDITION_NUMBER
        for row in np.flatnonzero(is_ill_conditioned).tolist():
            transform = self._eliminate_members(sets[row]).transform
            covariances[row] = transform @ transform.T
        coefficients = covariances[:, i, j] * np.where(i == j, 1, 2)
        return np.column_stack([np.ones(len(sets)), coefficients]), column_products

    def create_lazy_gains(self, selection_size: int) -> LazyGains | None:
        if selection_size > min(self.n, np.count_nonzero(self.diagonal) + self.factor.shape[1]):
            return None
        return LazyGains(self.diagonal + self._squared_norms, self.factor, selection_size)

    def compute_removal_odds(self, members: Array) -> Array:
        """Return the diagonal of L_A⁻¹, which is (1 − b_i C b_iᵀ / d_i) / d_i."""
        elimination = self._eliminate_members(members, self.factor[members])
        diagonal = self.diagonal[members]
        residuals = diagonal - compute_squared_norms(elimination.transformed_rows)
        is_accurate = residuals > MIN_RELATIVE_PIVOT * diagonal
        odds = np.zeros(len(members))
        odds[is_accurate] = residuals[is_accurate] / diagonal[is_accurate] / diagonal[is_accurate]
        # The leverages sum to at most r, so this loop has at most r iterations.
        for index in np.flatnonzero(~is_accurate):
            subset_log_det = self._eliminate_members(np.delete(members, index)).log_det
            odds[index] = np.exp(subset_log_det - elimination.log_det)
        return odds
