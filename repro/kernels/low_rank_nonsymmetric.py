"""L = diag(d) + Z·C·Zᵀ, with Z of shape n×r and C + Cᵀ ⪰ 0 (Gartrell and others, 2021).

Conditioning, restriction and thinning change only d, the scale of Z's rows, and C. Every operation
works on r×r matrices, so its cost is linear in n. d must be positive, so that every set is possible
and no determinant is singular.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from repro.kernels.base import Elimination, Kernel
from repro.kernels.dense import check_stored_matrix
from repro.kernels.low_rank import check_stored_factor
from repro.numerics.arrays import Array, compute_row_dot_products, get_diagonals
from repro.numerics.low_rank_linalg import compute_complex_log_dets
from repro.numerics.skew_factors import split_core
from repro.numerics.subsets import Sets, complement_indices
from repro.sampling.bernoulli import IndependentBernoulli
from repro.sampling.dual import DualSampler

_MAX_BATCH_ENTRIES = 2_000_000


class _SchurComplement(NamedTuple):
    log_det: float
    """That of the eliminated block."""
    core: Array
    """C for the remaining items."""


def _eliminate_rows(diagonal: Array, rows: Array, core: Array) -> _SchurComplement:
    """Eliminate the block diag(``diagonal``) + ``rows``·C·``rows``ᵀ, in its smaller form."""
    scaled_rows = rows / np.sqrt(diagonal)[:, None]
    left_rows = scaled_rows @ core
    if len(rows) <= len(core):
        matrix = np.eye(len(rows)) + left_rows @ scaled_rows.T
        new_core = core - core @ scaled_rows.T @ np.linalg.solve(matrix, left_rows)
    else:
        matrix = np.eye(len(core)) + core @ (scaled_rows.T @ scaled_rows)
        new_core = np.linalg.solve(matrix, core)
    return _SchurComplement(np.log(diagonal).sum() + np.linalg.slogdet(matrix)[1], new_core)


def _compute_log_minors(diagonal: Array, factor: Array, core: Array, sets: Sets) -> Array:
    """Return the log principal minors of diag(``diagonal``) + ``factor``·``core``·``factor``ᵀ."""
    log_minors = np.empty(len(sets))
    for set_rows, members in sets.iter_equal_size_batches(_MAX_BATCH_ENTRIES // len(core)):
        diagonals = diagonal[members]
        rows = factor[members] / np.sqrt(diagonals)[:, :, None]
        left_rows = rows @ core
        matrices = left_rows @ rows.mT if members.shape[1] <= len(core) else rows.mT @ left_rows
        get_diagonals(matrices)[:] += 1.0
        signs, log_dets = np.linalg.slogdet(matrices)
        log_minors[set_rows] = np.where(signs > 0, log_dets, -np.inf) + np.log(diagonals).sum(1)
    return log_minors


@dataclass(frozen=True, eq=False)
class LowRankNonsymmetricKernel(Kernel):
    diagonal: Array
    factor: Array
    core: Array

    symmetric = False

    @property
    def representation_name(self) -> str:
        return f"low-rank-nonsymmetric ({split_core(self.core)[0].shape[1]})"

    def check_fields(self) -> None:
        check_stored_factor(self.diagonal, self.factor)
        if not self.diagonal.all():
            raise ValueError("'diagonal' of a low-rank-nonsymmetric kernel must be positive, got 0")
        if self.core.shape != (expected_shape := self.factor.shape[1:] * 2) or not self.core.size:
            raise ValueError(
                f"'core' must have the nonempty shape {expected_shape}, got {self.core.shape}"
            )
        check_stored_matrix(self.core, False)

    def split_factor(self) -> tuple[Array, Array]:
        """Return V and B of the canonical form in ``numerics.skew_factors``."""
        factor, core = self.factor, self.core
        if self.n < len(core):  # neither part needs more than n columns
            Q, R = np.linalg.qr(factor.T)
            factor, core = R.T, Q.T @ core @ Q
        symmetric_factor, skew_factor = split_core(core)
        return factor @ symmetric_factor, factor @ skew_factor

    @property
    def n(self) -> int:
        return len(self.factor)

    @cached_property
    def _full_elimination(self) -> _SchurComplement:
        """log det(L + I), and M in K = diag(d / (1 + d)) + U·M·Uᵀ."""
        return _eliminate_rows(1 + self.diagonal, self.factor, self.core)

    @cached_property
    def _marginal_factor(self) -> Array:
        """U."""
        return self.factor / (1 + self.diagonal)[:, None]

    def _get_marginal_terms(self, present: bool) -> tuple[Array, Array, Array]:
        """Return the diagonal, the factor and the core of K, or of I − K if not ``present``."""
        diagonal = (self.diagonal if present else 1.0) / (1 + self.diagonal)
        core = self._full_elimination.core
        return diagonal, self._marginal_factor, core if present else -core

    def log_probs(self, sets: Sets) -> Array:
        log_minors = _compute_log_minors(self.diagonal, self.factor, self.core, sets)
        return log_minors - self._full_elimination.log_det

    def log_inclusion_probs(self, sets: Sets, present: bool) -> Array:
        return _compute_log_minors(*self._get_marginal_terms(present), sets)

    def compute_marginal_matrix(self, present: bool = True) -> Array:
        diagonal, factor, core = self._get_marginal_terms(present)
        return np.diag(diagonal) + factor @ core @ factor.T

    def compute_likelihood_matrix(self) -> Array:
        return np.diag(self.diagonal) + self.factor @ self.core @ self.factor.T

    @cached_property
    def marginals(self) -> Array:
        diagonal, factor, core = self._get_marginal_terms(True)
        return (diagonal + compute_row_dot_products(factor @ core, factor)).clip(0.0, 1.0)

    def log_generating_function(self, x: Array, y: Array) -> Array:
        log_dets = compute_complex_log_dets(
            y + x * self.diagonal, x, self.factor @ self.core, self.factor, np.eye(len(self.core))
        )
        return log_dets - self._full_elimination.log_det

    def eliminate(self, include: Array, exclude: Array, ignore: Array) -> Elimination:
        pivots = np.concatenate([include, ignore])
        pivot_diagonal = np.concatenate([self.diagonal[include], self.diagonal[ignore] + 1])
        log_det, core = _eliminate_rows(pivot_diagonal, self.factor[pivots], self.core)
        kept_indices = complement_indices(self.n, pivots, exclude)
        kernel = type(self)(self.diagonal[kept_indices], self.factor[kept_indices], core)
        if not len(include) + len(exclude):
            return Elimination(0.0, kernel)
        log_normalizer_ratio = kernel._full_elimination.log_det - self._full_elimination.log_det
        return Elimination(log_det + log_normalizer_ratio, kernel)

    def thin(self, gamma: float, present: bool) -> Kernel:
        if present:
            return type(self)((self.diagonal + (1 - gamma)) / gamma, self.factor, self.core / gamma)
        # This is γL(I + (1 − γ)L)⁻¹.
        shifted_diagonal = 1 + (1 - gamma) * self.diagonal
        _, core = _eliminate_rows(shifted_diagonal, np.sqrt(1 - gamma) * self.factor, self.core)
        factor = self.factor / shifted_diagonal[:, None]
        return type(self)(gamma * self.diagonal / shifted_diagonal, factor, gamma * core)

    def tilt(self, scores: Array) -> tuple[float, Kernel]:
        scales = np.exp(scores / 2)
        kernel = type(self)(self.diagonal * scales**2, self.factor * scales[:, None], self.core)
        return kernel._full_elimination.log_det - self._full_elimination.log_det, kernel

    def rearrange(self, order: Array, signs: Array, is_transposed: bool) -> Kernel:
        core = self.core.T.copy() if is_transposed else self.core
        return type(self)(self.diagonal[order], self.factor[order] * signs[:, None], core)

    @cached_property
    def dual_sampler(self) -> DualSampler:
        factor = self.factor / np.sqrt(1 + self.diagonal)[:, None]
        return DualSampler(factor, self._full_elimination.core)

    @cached_property
    def _diagonal_sampler(self) -> IndependentBernoulli:
        return IndependentBernoulli(np.log(self.diagonal))

    def sample(self, count: int, rng: np.random.Generator, k: int | None = None) -> Sets:
        """Y is the union of independent items with the odds d, and a DPP of rank r."""
        return self.dual_sampler.sample(count, rng).union(self._diagonal_sampler.sample(count, rng))

    @cached_property
    def size_range(self) -> tuple[int, int]:
        return 0, self.n

    def compute_addition_odds(self, sets: Sets) -> tuple[Array, Array]:
        """Return the identity, and the diagonal of the Schur complement of each L_A."""
        left_factor = self.factor @ self.core
        odds = np.tile(compute_row_dot_products(left_factor, self.factor), (len(sets), 1))
        for row, members in enumerate(sets):
            if 2 * len(members) < len(self.core):  # two products with m columns beat one with r
                rows, left_rows = self.factor[members], left_factor[members]
                block = np.diag(self.diagonal[members]) + left_rows @ rows.T
                solutions = self.factor @ np.linalg.solve(block, left_rows).T
                odds[row] -= compute_row_dot_products(left_factor @ rows.T, solutions)
            else:
                _, core = _eliminate_rows(self.diagonal[members], self.factor[members], self.core)
                odds[row] = compute_row_dot_products(self.factor @ core, self.factor)
        return np.eye(len(sets)), self.diagonal + odds.clip(0.0)

    def compute_removal_odds(self, members: Array) -> Array:
        """Return the diagonal of L_A⁻¹.

        With Z_A / √d = QR, the scaled inverse is I − QQᵀ + Q(I + RCRᵀ)⁻¹Qᵀ. Woodbury's identity
        would lose twice as many digits where d is small.
        """
        diagonal = self.diagonal[members]
        Q, R = np.linalg.qr(self.factor[members] / np.sqrt(diagonal)[:, None])
        inverse = np.linalg.inv(np.eye(len(R)) + R @ self.core @ R.T)
        scaled_odds = compute_row_dot_products(Q @ inverse, Q)
        if len(members) > len(R):
            scaled_odds += 1 - compute_row_dot_products(Q, Q)
        return scaled_odds.clip(0.0) / diagonal
