"""The compiled Eq. (1) for diagonal and diagonal-plus-low-rank kernels, symmetric or not."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from repro.data.baskets import Baskets
from repro.learning.objectives.empirical_distribution import BITS_PER_NAT, EmpiricalDistribution
from repro.numerics.arrays import Array, compute_row_dot_products, get_diagonals
from repro.numerics.jit import jit_entry_point
from repro.numerics.simd.dense_minors import compute_dense_minors
from repro.numerics.simd.log_det import log_det_and_gradient
from repro.numerics.simd.low_rank_minors import AlignedFactors, compute_low_rank_minors
from repro.numerics.skew_factors import create_core

# The exponentials of much lower values are subnormal, which is slow, and they are negligible.
_MIN_LOG_RATIO = -200.0
# Up to here, forming a nonsymmetric L takes less time than the baskets' own products of rows.
_MAX_DENSE_ITEMS = 256


class LowRankEvaluation(NamedTuple):
    objective: float
    kl: float
    grad_logits: Array
    grad_factors: Array
    grad_log_weights: Array


class LowRankObjective(EmpiricalDistribution):
    """The objective for L = D^½ (I + W·C·Wᵀ) D^½.

    ``logits`` is log D as t×n, and ``factors`` is W as t×n×r. If r = 0, L is diagonal. C is
    the identity, unless the last ``skew_rank`` columns form a skew part as in
    ``numerics.skew_factors``.
    """

    def __init__(self, baskets: Baskets, separate_empty: bool = False, skew_rank: int = 0) -> None:
        super().__init__(baskets, separate_empty)
        self.skew_rank = skew_rank

    @cached_property
    def _incidence_matrix(self) -> Any:
        return self.sets.to_sparse(self.n)

    @cached_property
    def _transposed_incidence_matrix(self) -> Any:
        return self._incidence_matrix.T

    def sum_over_baskets(self, values: Array) -> tuple[Array, Array]:
        """Sum ``values``, of shape baskets×t, over all baskets and over those with each item.

        The results have the shapes t and t×n.
        """
        component_sums = np.ones(len(values)) @ values
        item_sums = np.ascontiguousarray((self._transposed_incidence_matrix @ values).T)
        return component_sums, item_sums

    def run_e_step(self, logits: Array, log_coefficients: Array) -> tuple[float, Array]:
        """Return the KL divergence of a mixture of diagonal kernels, and the responsibilities.

        ``log_coefficients`` is each component's log-weight minus its log normalizer. The
        responsibilities have the shape baskets×t, and each row sums to its empirical probability.
        """
        log_joint = self._incidence_matrix @ logits.T
        row_maxima = _subtract_row_maxima(log_joint, log_coefficients)
        responsibilities = np.exp(log_joint, out=log_joint)
        row_sums = responsibilities @ np.ones(responsibilities.shape[1])
        responsibilities *= (self.empirical_probs / row_sums)[:, None]
        return self.compute_kl(row_maxima + np.log(row_sums)), responsibilities

    def evaluate(
        self, logits: Array, factors: Array, log_weights: Array, smoothing: float = 0.0
    ) -> LowRankEvaluation:
        # log det(L + I) = Σ log(1 + d) + log det(I + Wᵀ diag(d / (1 + d)) W), with its gradients.
        odds = np.exp(logits)
        probs = odds / (1 + odds)
        log_dets, grad_factors = compute_dual_log_dets(
            factors, factors * probs[:, :, None], self.skew_rank
        )
        log_dets += np.log1p(odds).sum(axis=1)
        log_det_grad_logits = (
            probs + (1 - probs) * compute_row_dot_products(grad_factors, factors) / 2
        )
        log_normalizers = self.compute_log_normalizers(log_dets)
        log_coefficients = log_weights - log_normalizers.values

        # The principal minors of the baskets, with their gradients.
        if self.skew_rank and self.n <= _MAX_DENSE_ITEMS:
            kl, grad_log_weights, minor_grad_logits, minor_grad_factors = self._sum_dense_minors(
                logits, factors, log_coefficients
            )
        elif factors.shape[2]:
            log_probs, _, minor_grad_factors, grad_log_joint = compute_low_rank_minors(
                AlignedFactors.from_array(factors, self.skew_rank),
                np.ones(self.n),
                self._incidence_matrix @ logits.T + log_coefficients,
                self.sets,
                self._set_indices,
                self.grad_log_probs,
            )
            kl = self.compute_kl(log_probs)
            grad_log_weights, minor_grad_logits = self.sum_over_baskets(grad_log_joint)
        else:
            kl, responsibilities = self.run_e_step(logits, log_coefficients)
            minor_grad_factors = grad_factors  # both have no columns
            component_sums, item_sums = self.sum_over_baskets(responsibilities)
            grad_log_weights = -BITS_PER_NAT * component_sums
            minor_grad_logits = -BITS_PER_NAT * item_sums

        grad_log_dets = smoothing - grad_log_weights * log_normalizers.derivatives
        grad_factors *= grad_log_dets[:, None, None]
        grad_factors += minor_grad_factors
        grad_logits = minor_grad_logits + grad_log_dets[:, None] * log_det_grad_logits
        objective = kl + smoothing * log_dets.sum()
        return LowRankEvaluation(objective, kl, grad_logits, grad_factors, grad_log_weights)

    def _sum_dense_minors(
        self, logits: Array, factors: Array, log_coefficients: Array
    ) -> tuple[float, Array, Array, Array]:
        """Return the KL divergence and the minors' three gradients, by forming each L."""
        core = create_core(factors.shape[2], self.skew_rank)
        row_scales = np.exp(logits / 2)[:, :, None]
        scaled_factors = row_scales * factors
        left_factors = scaled_factors @ core
        kernels = left_factors @ scaled_factors.mT
        get_diagonals(kernels)[:] += np.exp(logits)
        log_probs, _, grad_kernels, grad_log_weights = compute_dense_minors(
            kernels, log_coefficients, self.sets, self._set_indices, False, self.grad_log_probs
        )
        grad_logits = np.vecdot(grad_kernels, kernels)  # row and column sums are equal
        grad_factors = grad_kernels @ (scaled_factors @ core.T) + grad_kernels.mT @ left_factors
        return self.compute_kl(log_probs), grad_log_weights, grad_logits, row_scales * grad_factors


def compute_dual_log_dets(
    factors: Array, scaled_factors: Array, skew_rank: int = 0
) -> tuple[Array, Array]:
    """Return log det(I + C·WᵀSW) for each component, and its gradient with respect to W.

    ``factors`` is W, and ``scaled_factors`` is SW for a diagonal S.
    """
    dual_matrices = factors.mT @ scaled_factors + create_core(factors.shape[2], skew_rank).T
    log_dets, inverses = log_det_and_gradient(dual_matrices, not skew_rank)
    return log_dets, scaled_factors @ (inverses + inverses.mT)


@jit_entry_point
def _subtract_row_maxima(log_values: Array, log_offsets: Array) -> Array:
    """Add ``log_offsets`` to each row and subtract the row's maximum, in place.

    Return the maxima.
    """
    row_maxima = np.empty(len(log_values))
    for row in range(len(log_values)):
        row_max = -np.inf
        for c in range(len(log_offsets)):
            row_max = max(row_max, log_values[row, c] + log_offsets[c])
        for c in range(len(log_offsets)):
            log_values[row, c] = max(log_values[row, c] + log_offsets[c] - row_max, _MIN_LOG_RATIO)
        row_maxima[row] = row_max
    return row_maxima
