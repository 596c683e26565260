"""The penalty: pseudo-counts of independent items, and shrinkage towards diagonal kernels.

Each component receives ``penalty`` pseudo-observations of independent items with the data's item
frequencies. The components also share min(``penalty``, 1) pseudo-observations in which each item
is Bernoulli(½), which is the usual half count for each item. If a component has a
pseudo-observations in total, with frequencies p and entropy H, its penalty is

    a · [log det(L + I) − Σ p_i log v_i − H]  +  shrinkage · [Σ log L_ii − log det L].

v_i is the residual variance of item i given all other items: 1 / (L⁻¹)_ii, or d_i in
diag(d) + BBᵀ. Since det L_A ≥ ∏_A v_i, the first term is an upper bound on the KL divergence of the
pseudo-observations, and while it is finite every basket has a positive probability. The second is
−log det of L's correlation matrix. Both are nonnegative. For a nonsymmetric L = S + A, v is
computed from S, and the penalty also includes shrinkage · [log det L − log det S]. A low-rank
nonsymmetric kernel has the penalty of diag(d) + VVᵀ + BBᵀ, which shrinks both of its factors.
"""

from typing import NamedTuple

import numpy as np

from repro.data.baskets import Baskets
from repro.learning.objectives.dense import DenseEvaluation, differentiate_inverse
from repro.learning.objectives.empirical_distribution import BITS_PER_NAT
from repro.learning.objectives.low_rank import LowRankEvaluation, compute_dual_log_dets
from repro.numerics.arrays import Array, get_diagonals
from repro.numerics.simd.log_det import log_det_and_gradient


class PenalizedEvaluation(NamedTuple):
    """The objective at L = S + A, and its gradients in S and in A as unconstrained matrices."""

    objective: float
    grad_symmetric: Array
    grad_skew: Array


class Penalty:
    """The penalty of a fit with ``t`` components, in bits per basket like the objective.

    The objectives add the term in log det(L + I), whose coefficient is ``smoothing``. The methods
    of this class add the other terms to their result, ``data_term``.
    """

    def __init__(self, baskets: Baskets, t: int, penalty: float, shrinkage: float) -> None:
        uniform_pseudo_count = min(penalty, 1.0) / t
        pseudo_count = penalty + uniform_pseudo_count
        uniform_fraction = uniform_pseudo_count / pseudo_count if penalty else 0.0
        self.frequencies = baskets._smoothed_frequencies
        self.target_probs = p = (1 - uniform_fraction) * self.frequencies + uniform_fraction / 2
        self.pseudo_count_fraction = pseudo_count / baskets._total_weight
        self.smoothing = BITS_PER_NAT * self.pseudo_count_fraction
        self.shrinkage_strength = BITS_PER_NAT * shrinkage / baskets._total_weight
        self._entropy = -p @ np.log(p) - (1 - p) @ np.log1p(-p)
        self._grad_log_residuals = -self.smoothing * p

    @property
    def _is_active(self) -> bool:
        return bool(self.smoothing or self.shrinkage_strength)

    def add_to_low_rank(
        self, data_term: LowRankEvaluation, logits: Array, factors: Array, squared_norms: Array
    ) -> LowRankEvaluation:
        """Add the penalty of L = D^½ (I + WWᵀ) D^½.

        ``logits`` is log D, ``factors`` is W, and ``squared_norms`` are those of the rows of W.
        """
        strength = self.shrinkage_strength
        objective = data_term.objective + self._sum_residual_terms(logits)
        grad_logits = data_term.grad_logits + self._grad_log_residuals
        grad_factors = data_term.grad_factors
        if strength and factors.shape[2]:
            diagonals = 1 + squared_norms
            log_dets, log_det_gradients = compute_dual_log_dets(factors, factors)
            objective += strength * (np.log(diagonals).sum() - log_dets.sum())
            grad_shrinkage = (2 / diagonals)[:, :, None] * factors - log_det_gradients
            grad_factors = grad_factors + strength * grad_shrinkage
        return data_term._replace(
            objective=objective, grad_logits=grad_logits, grad_factors=grad_factors
        )

    def add_to_dense(
        self, data_term: DenseEvaluation, symmetric_parts: Array, kernels: Array, is_symmetric: bool
    ) -> PenalizedEvaluation:
        """Add the penalty of L = S + A, where ``symmetric_parts`` is S and ``kernels`` is L."""
        objective = data_term.objective
        grad_skew = data_term.grad_kernels
        if not self._is_active:
            return PenalizedEvaluation(objective, data_term.grad_kernels, grad_skew)
        log_dets, inverses = log_det_and_gradient(symmetric_parts, True)
        precisions = get_diagonals(inverses)
        objective += self._sum_residual_terms(-np.log(precisions))
        # _grad_log_residuals is negative. BLAS computes a product XXᵀ with half the operations.
        scaled_inverses = inverses * np.sqrt(-self._grad_log_residuals / precisions)[:, None, :]
        grad_symmetric = data_term.grad_kernels - scaled_inverses @ scaled_inverses.mT
        strength = self.shrinkage_strength
        if strength:
            diagonals = get_diagonals(symmetric_parts)
            log_det_coefficient = 1 if is_symmetric else 2
            objective += strength * (np.log(diagonals).sum() - log_det_coefficient * log_dets.sum())
            get_diagonals(grad_symmetric)[:] += strength / diagonals
            grad_symmetric -= log_det_coefficient * strength * inverses
        if strength and not is_symmetric:
            log_dets, inverses = log_det_and_gradient(kernels, False)
            objective += strength * log_dets.sum()
            grad_symmetric += strength * inverses
            grad_skew = grad_skew + strength * inverses
        return PenalizedEvaluation(objective, grad_symmetric, grad_skew)

    def add_to_dense_hessian_product(
        self,
        hvp_kernels: Array,
        symmetric_parts: Array,
        kernels: Array,
        symmetric_steps: Array,
        kernel_steps: Array,
    ) -> tuple[Array, Array]:
        """Return the derivatives of the two gradients of ``add_to_dense`` along the steps.

        ``hvp_kernels`` is the derivative of the data term's gradient along the same steps.
        """
        if not self._is_active:
            return hvp_kernels, hvp_kernels
        _, inverses = log_det_and_gradient(symmetric_parts, True)
        inverse_steps = differentiate_inverse(inverses, symmetric_steps)
        precisions = get_diagonals(inverses)[:, :, None]
        # The residual terms have the gradient S⁻¹ diag(coefficients) S⁻¹.
        coefficients = self._grad_log_residuals[:, None] / precisions
        coefficient_steps = -coefficients * get_diagonals(inverse_steps)[:, :, None] / precisions
        cross_term = inverse_steps @ (coefficients * inverses)
        hvp_symmetric = (
            hvp_kernels + cross_term + cross_term.mT + inverses @ (coefficient_steps * inverses)
        )
        # The shrinkage term is Σ log S_ii − 2 log det S + log det L, which is also valid if L = S.
        strength = self.shrinkage_strength
        hvp_diagonals = -get_diagonals(symmetric_steps) / get_diagonals(symmetric_parts) ** 2
        _, kernel_inverses = log_det_and_gradient(kernels, False)
        kernel_inverse_steps = differentiate_inverse(kernel_inverses, kernel_steps)
        get_diagonals(hvp_symmetric)[:] += strength * hvp_diagonals
        hvp_symmetric += strength * (kernel_inverse_steps - 2 * inverse_steps)
        return hvp_symmetric, hvp_kernels + strength * kernel_inverse_steps

    def _sum_residual_terms(self, log_residuals: Array) -> float:
        """Return Σ −a · [Σ p_i log v_i + H] over the components, given log v as a t×n array."""
        entropy_term = self.smoothing * self._entropy * len(log_residuals)
        return (log_residuals @ self._grad_log_residuals).sum() - entropy_term
