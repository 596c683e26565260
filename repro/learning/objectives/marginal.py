"""The compiled Eq. (1) for marginal kernels K, exact also at eigenvalues 0 and 1.

The mixture's probability of a set A is Σ_c exp(coefficient_c) · minor_cA. The minors are those of
``numerics.marginal_pivot``, and a coefficient is log λ_c + log P_c(B). With ``separate_empty`` it
also has the term −log(1 − P_c(∅)), and P_c(∅) comes from one more minor, the first.
"""

from functools import lru_cache, partial

import numpy as np

from repro.data.baskets import Baskets
from repro.learning.objectives.dense import DenseEvaluation
from repro.learning.objectives.empirical_distribution import (
    MIN_NONEMPTY_PROB,
    EmpiricalDistribution,
)
from repro.numerics.arrays import Array, log
from repro.numerics.last_call_cache import LastCallCache
from repro.numerics.marginal_pivot import (
    PivotedKernels,
    compute_symmetric_differences,
    find_probable_sets,
)
from repro.numerics.responsibilities import Responsibilities
from repro.numerics.simd.minor_derivatives import SignedMinors
from repro.numerics.simd.submatrices import OrderedSets
from repro.numerics.subsets import EMPTY_INDICES, Sets

# Probable sets change rarely during a fit, so their symmetric differences are reused.
_MAX_CACHED_PIVOT_SETS = 32


class MarginalObjective(EmpiricalDistribution):
    """The interface of ``DenseObjective`` for a t×n×n array of K, without a smoothing term."""

    def __init__(self, baskets: Baskets, is_symmetric: bool, separate_empty: bool = False) -> None:
        super().__init__(baskets, separate_empty)
        self.is_symmetric = is_symmetric
        sets = self.sets
        if separate_empty:
            sets = Sets.concatenate([Sets.repeat(EMPTY_INDICES), sets])
        self.get_signed_sets = lru_cache(_MAX_CACHED_PIVOT_SETS)(partial(_create_signed_sets, sets))
        # Trust regions take many Hessian-vector products at one point.
        self._get_expansion = LastCallCache(partial(_LocalExpansion, self))

    def evaluate(self, kernels: Array, log_weights: Array) -> DenseEvaluation:
        return self._get_expansion(kernels, log_weights).evaluation

    def compute_hessian_product(
        self, kernels: Array, log_weights: Array, kernel_steps: Array, log_weight_steps: Array
    ) -> tuple[Array, Array]:
        """Return the derivatives of ``grad_kernels`` and ``grad_log_weights`` along the steps."""
        expansion = self._get_expansion(kernels, log_weights)
        return expansion.compute_hessian_product(kernel_steps, log_weight_steps)


def _create_signed_sets(sets: Sets, pivot_mask: bytes) -> tuple[OrderedSets, Array]:
    """Return the symmetric differences Δ of ``sets`` with B, and the signs det S_Δ."""
    is_pivot = np.frombuffer(pivot_mask, bool)
    differences = compute_symmetric_differences(sets, is_pivot)
    ordered_sets = OrderedSets(
        differences.indices, differences.offsets, differences.argsort_by_size()
    )
    return ordered_sets, (-1.0) ** differences.sum_values(is_pivot)


class _LocalExpansion:
    """The objective at one point, with the intermediate results that its Hessian reuses."""

    def __init__(self, objective: MarginalObjective, kernels: Array, log_weights: Array) -> None:
        is_pivot = find_probable_sets(kernels)
        self._separate_empty = objective.separate_empty
        self._data_columns = data_columns = slice(int(objective.separate_empty), None)
        self._pivoted = pivoted = PivotedKernels(kernels, is_pivot, objective.is_symmetric)
        self._minors = [
            SignedMinors(matrix, *objective.get_signed_sets(mask.tobytes()), objective.is_symmetric)
            for matrix, mask in zip(pivoted.matrices, is_pivot, strict=True)
        ]
        self._values = values = np.array([minors.values for minors in self._minors])
        log_scales = np.array([minors.log_scales for minors in self._minors])
        log_scales += pivoted.log_probs[:, None]  # P_c(A) = values · exp(log_scales)

        if self._separate_empty:
            self._empty_scales = np.exp(log_scales[:, 0])
            nonempty_probs = 1 - self._empty_scales * values[:, 0]
            self._nonempty_probs = np.where(
                nonempty_probs > MIN_NONEMPTY_PROB, nonempty_probs, np.nan
            )
            log_weights = log_weights - np.log(self._nonempty_probs)
        terms = Responsibilities.from_log_probs(log_scales[:, data_columns], log_weights)
        scaled_probs = np.einsum("cs,cs->s", terms.scaled_joint, values[:, data_columns])
        kl = objective.compute_kl(log(scaled_probs.clip(0.0)) + terms.log_scales)

        # The derivatives of each set's log-probability, and of the KL divergence, in ``values``.
        self._sensitivities = terms.scaled_joint / scaled_probs
        grad_values = np.empty(values.shape)
        grad_values[:, data_columns] = objective.grad_log_probs * self._sensitivities
        grad_log_weights = np.vecdot(grad_values[:, data_columns], values[:, data_columns])
        if self._separate_empty:
            grad_values[:, 0] = grad_log_weights / self._nonempty_probs * self._empty_scales
        self._grad_values, self._grad_value_rows = grad_values, list(grad_values)
        self._grad_log_probs = np.vecdot(grad_values, values)
        self._grad_matrices = np.array(
            list(
                map(SignedMinors.compute_gradient, self._minors, self._grad_value_rows, strict=True)
            )
        )
        grad_kernels = pivoted.pull_back(self._grad_matrices, self._grad_log_probs)
        self.evaluation = DenseEvaluation(kl, kl, grad_kernels, grad_log_weights)

    def compute_hessian_product(
        self, kernel_steps: Array, log_weight_steps: Array
    ) -> tuple[Array, Array]:
        values, grad_values, data_columns = self._values, self._grad_values, self._data_columns
        matrix_steps, log_prob_steps = self._pivoted.push_forward(kernel_steps)
        value_steps = np.array(
            list(map(SignedMinors.compute_derivatives, self._minors, matrix_steps, strict=True))
        )
        coefficient_steps = log_weight_steps + log_prob_steps
        if self._separate_empty:
            empty_steps = self._empty_scales * (log_prob_steps * values[:, 0] + value_steps[:, 0])
            conditioning_steps = empty_steps / self._nonempty_probs
            coefficient_steps = coefficient_steps + conditioning_steps

        term_steps = coefficient_steps[:, None] * values + value_steps
        mixture_steps = np.einsum("cs,cs->s", self._sensitivities, term_steps[:, data_columns])
        hvp_values = grad_values * coefficient_steps[:, None]
        hvp_values[:, data_columns] -= grad_values[:, data_columns] * mixture_steps
        hvp_terms = hvp_values * values + grad_values * value_steps
        hvp_log_weights = hvp_terms[:, data_columns].sum(axis=1)
        hvp_log_probs = hvp_log_weights
        if self._separate_empty:
            hvp_values[:, 0] = hvp_log_weights / self._nonempty_probs * self._empty_scales
            hvp_values[:, 0] += grad_values[:, 0] * (conditioning_steps + log_prob_steps)
            empty_terms = hvp_values[:, 0] * values[:, 0] + grad_values[:, 0] * value_steps[:, 0]
            hvp_log_probs = hvp_log_weights + empty_terms

        hvp_matrices = np.empty(matrix_steps.shape)
        for c, minors in enumerate(self._minors):
            hvp_matrices[c] = minors.compute_hessian_product(
                matrix_steps[c], value_steps[c], self._grad_value_rows[c], hvp_values[c]
            )
        hvp_kernels = self._pivoted.pull_back(hvp_matrices, hvp_log_probs)
        hvp_kernels += self._pivoted.bend(self._grad_matrices, self._grad_log_probs, matrix_steps)
        return hvp_kernels, hvp_log_weights
