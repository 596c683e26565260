"""Eq. (1) from ``repro.differentiable``, differentiated by autograd.

The tests compare the compiled objective with it.
"""

from typing import Any

import autograd.numpy as np
from autograd import make_hvp, value_and_grad

from repro.data.baskets import Baskets
from repro.differentiable import SubsetBatches, compute_log_prob
from repro.learning.objectives.dense import DenseEvaluation
from repro.learning.objectives.empirical_distribution import estimate_empty_prob
from repro.numerics.arrays import Array


class AutogradObjective:
    """The interface of ``DenseObjective``, without support for a penalty."""

    def __init__(self, baskets: Baskets, separate_empty: bool = False) -> None:
        sets, counts = baskets._distinct_counts
        self._batches = SubsetBatches.from_sets(sets)
        self._empirical_probs = counts / baskets._total_weight
        self._is_empty = sets.sizes == 0
        self._empty_prob = estimate_empty_prob(baskets) if separate_empty else None

    def compute_kl(self, kernels: Any, log_weights: Any) -> Any:
        """Return Σ_A q_A log₂(q_A / p_A), for the empirical q and the mixture's p."""
        weights = np.exp(log_weights)
        if self._empty_prob is None:
            log_probs = self._compute_log_probs(kernels, weights)
        else:  # each component is conditioned on a nonempty basket
            weights = weights * (1 - self._empty_prob) / (1 - self._compute_empty_probs(kernels))
            nonempty_log_probs = self._compute_log_probs(kernels, weights)
            log_probs = np.where(self._is_empty, np.log(self._empty_prob), nonempty_log_probs)
        q = self._empirical_probs
        return np.dot(q, np.log(q) - log_probs) / np.log(2)

    def _compute_log_probs(self, kernels: Any, weights: Any) -> Any:
        return compute_log_prob(kernels, weights, self._batches)

    def _compute_empty_probs(self, kernels: Any) -> Any:
        return 1 / np.linalg.det(kernels + np.eye(kernels.shape[1]))

    def evaluate(
        self, kernels: Array, log_weights: Array, smoothing: float = 0.0
    ) -> DenseEvaluation:
        assert not smoothing, f"smoothing must be 0 for AutogradObjective, got {smoothing}"
        kl, gradients = value_and_grad(self.compute_kl, (0, 1))(kernels, log_weights)
        return DenseEvaluation(kl, kl, *gradients)

    def compute_hessian_product(
        self,
        kernels: Array,
        log_weights: Array,
        kernel_steps: Array,
        log_weight_steps: Array,
        smoothing: float = 0.0,
    ) -> tuple[Array, Array]:
        assert not smoothing, f"smoothing must be 0 for AutogradObjective, got {smoothing}"
        apply_hessian, _ = make_hvp(self.compute_kl, (0, 1))(kernels, log_weights)
        return apply_hessian((kernel_steps, log_weight_steps))


class AutogradMarginalObjective(AutogradObjective):
    """The same for marginal kernels K. Its derivatives fail where a determinant is exactly 0."""

    def _compute_log_probs(self, kernels: Any, weights: Any) -> Any:
        """Return log Σ_c λ_c |det(K_c − I_Ā)| for each distinct basket A."""
        identity = np.eye(kernels.shape[1])
        is_absent = np.concatenate([1 - identity[batch].sum(1) for batch in self._batches.members])
        log_dets = np.linalg.slogdet(kernels[:, None] - is_absent[:, None] * identity)[1]
        return np.log(np.dot(weights, np.exp(log_dets)))[self._batches.inverse_order]

    def _compute_empty_probs(self, kernels: Any) -> Any:
        return np.linalg.det(np.eye(kernels.shape[1]) - kernels)
