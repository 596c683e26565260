"""The compiled Eq. (1) for dense kernels: the KL divergence in bits, and its derivatives.

The gradients treat the log-weights as unconstrained, so the caller projects them onto the simplex.
``smoothing`` is the coefficient of an added Σ_c log det(L_c + I), the penalty's slowest term.
The prefix ``hvp_`` marks a block of a Hessian-vector product, which is the directional derivative
of the corresponding ``grad_`` block.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from repro.data.baskets import Baskets
from repro.learning.objectives.empirical_distribution import EmpiricalDistribution
from repro.numerics.arrays import Array
from repro.numerics.simd.dense_minors import compute_dense_minors
from repro.numerics.simd.hessian_product import compute_dense_hessian_product
from repro.numerics.simd.log_det import log_det_and_gradient
from repro.numerics.simd.prefix_sharing import (
    PrefixOrder,
    compute_prefix_shared_minors,
    is_prefix_sharing_faster,
)

# With larger entries, the rounding error of det(L + I) exceeds 1e-7, and a solver would exploit it.
MAX_KERNEL_ENTRY = 1e9


class DenseEvaluation(NamedTuple):
    objective: float
    """The KL divergence plus the smoothing term. The gradients are those of this sum."""
    kl: float
    grad_kernels: Array
    grad_log_weights: Array


class DenseObjective(EmpiricalDistribution):
    """The objective for kernels that are stored as a t×n×n array."""

    def __init__(self, baskets: Baskets, is_symmetric: bool, separate_empty: bool = False) -> None:
        super().__init__(baskets, separate_empty)
        self.is_symmetric = is_symmetric
        self._identity = np.eye(self.n)

    @cached_property
    def _prefix_order(self) -> PrefixOrder:
        return PrefixOrder.from_sets(self.sets, self.n)

    def evaluate(
        self, kernels: Array, log_weights: Array, smoothing: float = 0.0
    ) -> DenseEvaluation:
        log_dets, inverses = log_det_and_gradient(kernels + self._identity, self.is_symmetric)
        log_normalizers = self.compute_log_normalizers(log_dets)
        log_coefficients = log_weights - log_normalizers.values
        if self.is_symmetric and is_prefix_sharing_faster(len(kernels), self.n):
            log_probs, grad_kernels, grad_log_weights = compute_prefix_shared_minors(
                kernels, log_coefficients, self._prefix_order, self.grad_log_probs
            )
        else:
            log_probs, _, grad_kernels, grad_log_weights = compute_dense_minors(
                kernels,
                log_coefficients,
                self.sets,
                self._set_indices,
                self.is_symmetric,
                self.grad_log_probs,
            )
        grad_log_dets = smoothing - grad_log_weights * log_normalizers.derivatives
        grad_kernels += grad_log_dets[:, None, None] * inverses
        kl = self.compute_kl(log_probs)
        return DenseEvaluation(kl + smoothing * log_dets.sum(), kl, grad_kernels, grad_log_weights)

    def compute_hessian_product(
        self,
        kernels: Array,
        log_weights: Array,
        kernel_steps: Array,
        log_weight_steps: Array,
        smoothing: float = 0.0,
    ) -> tuple[Array, Array]:
        """Return the derivatives of ``grad_kernels`` and ``grad_log_weights`` along the steps."""
        log_dets, inverses = log_det_and_gradient(kernels + self._identity, self.is_symmetric)
        log_normalizers, derivatives = self.compute_log_normalizers(log_dets)
        log_det_steps = np.einsum("cij,cij->c", inverses, kernel_steps)
        log_coefficients = log_weights - log_normalizers
        log_coefficient_steps = log_weight_steps - derivatives * log_det_steps
        hvp_kernels, grad_log_weights, hvp_log_weights = compute_dense_hessian_product(
            kernels,
            log_coefficients,
            kernel_steps,
            log_coefficient_steps,
            self.sets,
            self.is_symmetric,
            self.grad_log_probs,
        )
        # The product rule for the normalizers' term of the gradient, grad_log_dets · inverses.
        grad_log_dets = smoothing - grad_log_weights * derivatives
        derivative_steps = derivatives * (1 - derivatives) * log_det_steps
        hvp_log_dets = -(hvp_log_weights * derivatives + grad_log_weights * derivative_steps)
        hvp_kernels += grad_log_dets[:, None, None] * differentiate_inverse(inverses, kernel_steps)
        hvp_kernels += hvp_log_dets[:, None, None] * inverses
        return hvp_kernels, hvp_log_weights


def differentiate_inverse(inverses: Array, steps: Array) -> Array:
    """Return the derivative of ``inverses`` = M⁻ᵀ = ∇ log det M along ``steps`` in M."""
    return -inverses @ steps.mT @ inverses
