"""Exponential tilting (Siegmund, 1976): find θ such that typical samples satisfy the constraints.

Let C be the costs, b the targets and g the probability generating function. With scores s = Cᵀθ,
P(Y = A) = exp(F) · P_θ(A) · exp(θ·(b − C·1_A)), where F = log g(eˢ) − θ·b. The last factor is at
most 1 on feasible sets if θ ≤ 0 on the ``≤`` rows and θ ≥ 0 on the ``≥`` rows. So exp(F) is a
Chernoff bound on the event's probability, and any such θ gives exact results. The θ that minimizes
F has the highest acceptance rate.
"""

import numpy as np
lazy from scipy.optimize import minimize

from repro.constrained.linear_constraints import LinearConstraints
from repro.constrained.work_budget import (
    WorkCounter,
    estimate_operation_seconds,
    estimate_tilt_seconds,
)
from repro.kernels.base import Kernel
from repro.kernels.cost_estimates import estimate_determinant_operations
from repro.numerics.arrays import Array

# F is nearly linear far from its minimum, where an unbounded line search would overflow. So a step
# changes each row's score of its highest-cost item by at most this many nats.
_TRUST_RADIUS = 4.0
# This many steps reach odds of 1e±100.
MAX_TILT_STEPS = 60
# The tolerance on the expected totals, as a fraction of the smallest nonzero cost.
_RELATIVE_GRADIENT_TOLERANCE = 0.1
_TYPICAL_EVALUATION_COUNT = 12
# With fewer operations, a tilt takes about a millisecond, and Gram matrices would save no time.
_MIN_OPERATIONS_FOR_GRAM_MATRICES = 1e7
# Summing Gram matrices is memory-bound: an entry takes as long as this many multiply-adds.
_OPERATIONS_PER_ENTRY = 20


def estimate_optimization_seconds(kernel: Kernel, system: LinearConstraints) -> float:
    """Estimate the time to optimize θ, and to build the tilted kernel and its sampler."""
    evaluation_seconds = _estimate_gram_seconds(kernel, system) or estimate_tilt_seconds(kernel)
    return _TYPICAL_EVALUATION_COUNT * evaluation_seconds + 3 * estimate_tilt_seconds(kernel)


def _estimate_gram_seconds(kernel: Kernel, system: LinearConstraints) -> float | None:
    """Estimate the time to evaluate F from one Gram matrix per cost class.

    Return None if ``kernel`` has no Gram matrices, or if tilting it directly is as fast.
    """
    rank = kernel.gram_rank
    class_count = system.cost_classes.costs.shape[1]
    if (
        rank is None
        or estimate_determinant_operations(kernel) < _MIN_OPERATIONS_FOR_GRAM_MATRICES
        or class_count * rank > kernel.n
    ):
        return None
    return estimate_operation_seconds(rank**3 + _OPERATIONS_PER_ENTRY * class_count * rank**2)


class TiltOptimizer:
    """Minimizes F by L-BFGS-B (Byrd, Lu, Nocedal and Zhu, 1995) in a sequence of trust regions.

    Internally, each row of ``system`` is scaled so that its largest cost is 1.
    """

    def __init__(
        self, kernel: Kernel, system: LinearConstraints, work_counter: WorkCounter
    ) -> None:
        self._kernel = kernel
        self._system = system
        self._work_counter = work_counter
        self._row_scales = system.costs.max(axis=1)
        self._costs = system.cost_classes.costs / self._row_scales[:, None]
        self._targets = system.targets / self._row_scales
        self._tolerance = _RELATIVE_GRADIENT_TOLERANCE * self._costs[self._costs > 0].min()
        self._evaluation_seconds = estimate_tilt_seconds(kernel)
        self._gram_matrices = None
        if gram_seconds := _estimate_gram_seconds(kernel, system):
            work_counter.add_work(self._evaluation_seconds / 2)
            self._evaluation_seconds = gram_seconds
            self._gram_matrices = kernel.compute_gram_matrices(system.cost_classes.class_indices)
            untilted_matrix = self._compute_dual_matrix(np.zeros(len(self._gram_matrices)))
            self._untilted_log_det = np.linalg.slogdet(untilted_matrix)[1]
        self._best_theta = np.zeros(len(self._row_scales))
        self._min_value = 0.0
        self.has_converged = False
        self.has_stalled = False

    @property
    def theta(self) -> Array:
        """The best θ so far, in the units of the unscaled costs."""
        return self._best_theta / self._row_scales

    def take_step(self) -> None:
        """Minimize F within ``_TRUST_RADIUS`` of the best θ so far."""
        initial_theta = self._best_theta
        initial_value = self._min_value
        min_theta = np.where(self._system.has_upper_bound, -np.inf, 0.0)
        max_theta = np.where(self._system.has_lower_bound, np.inf, 0.0)
        lower_bounds = np.maximum(initial_theta - _TRUST_RADIUS, min_theta)
        upper_bounds = np.minimum(initial_theta + _TRUST_RADIUS, max_theta)
        minimize(
            self._evaluate_objective,
            initial_theta,
            jac=True,
            bounds=list(zip(lower_bounds, upper_bounds, strict=True)),
            method="L-BFGS-B",
            options={"gtol": self._tolerance / 2, "ftol": 1e-14, "maxfun": 60},
        )
        self.has_stalled = self._min_value >= initial_value

    def _evaluate_objective(self, theta: Array) -> tuple[float, Array]:
        """Return F and its gradient at ``theta``, and record ``theta`` if it is the best so far."""
        self._work_counter.add_work(self._evaluation_seconds)
        try:
            with np.errstate(all="ignore"):
                log_normalizer, mean_counts = self._compute_moments(theta @ self._costs)
                gradient = self._costs @ mean_counts - self._targets
        except np.linalg.LinAlgError:
            log_normalizer, gradient = np.nan, np.zeros_like(theta)
        value = log_normalizer - theta @ self._targets
        if not np.isfinite(value + gradient.sum()):
            return 1e3, np.zeros_like(theta)  # far above F(0) = 0, so the line search backtracks
        if value <= self._min_value + 1e-9:
            self._best_theta = theta.copy()
            self._min_value = value
            is_inactive = (theta == 0) & (self._system.senses * gradient > 0)
            self.has_converged = bool(np.all(is_inactive | (np.abs(gradient) <= self._tolerance)))
        return value, gradient

    def _compute_moments(self, scores: Array) -> tuple[float, Array]:
        """Return log g(eˢ) and the tilted mean count of each cost class, given class ``scores``."""
        class_indices = self._system.cost_classes.class_indices
        if self._gram_matrices is None:
            log_normalizer, tilted_kernel = self._kernel.tilt(scores[class_indices])
            return log_normalizer, np.bincount(class_indices, tilted_kernel.marginals)
        dual_matrix = self._compute_dual_matrix(scores)
        mean_counts = np.exp(scores) * np.tensordot(self._gram_matrices, np.linalg.inv(dual_matrix))
        return np.linalg.slogdet(dual_matrix)[1] - self._untilted_log_det, mean_counts

    def _compute_dual_matrix(self, scores: Array) -> Array:
        """Return I plus the sum of the Gram matrices, weighted by exp(``scores``)."""
        assert self._gram_matrices is not None
        identity = np.eye(self._gram_matrices.shape[1])
        return identity + np.tensordot(np.exp(scores), self._gram_matrices, 1)
