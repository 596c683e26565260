"""Diagnostics of a finished fit: an error if it diverged, and warnings if it did not converge."""

import numpy as np

from repro.learning.problem import FitProblem
from repro.learning.result import FitResult
from repro.models.dpp import Mixture
from repro.numerics.arrays import Array

LIMIT_STOP_REASONS = "max_iterations", "max_evaluations"
# Softmax weights never reach 0 exactly, so a weight is 0 if it expects fewer training baskets.
_MIN_EXPECTED_BASKET_COUNT = 0.01


class ConvergenceWarning(UserWarning):
    """A fit stopped at its iteration or evaluation limit, or left a component with weight 0.

    Parameters
    ----------
    message
        The cause and the remedy.
    """

    def __init__(self, message: str) -> None:
        super().__init__(message)


class DivergenceError(ValueError):
    """A solver's arithmetic overflowed, so there is no valid model to return."""


def make_divergence_error(problem: FitProblem) -> DivergenceError:
    return DivergenceError(
        f"the {problem.parameterization} fit overflowed to NaN or infinity with "
        f"penalty={problem.penalty:g} and shrinkage={problem.shrinkage:g}; use a positive penalty, "
        f"and keep both below the number of baskets ({len(problem.baskets):,})"
    )


def check_finite_model(model: Mixture, problem: FitProblem) -> None:
    # A probability depends on every parameter through the normalizer, so one basket suffices.
    largest_basket = problem.baskets._sets.take(problem.baskets.sizes.argmax(keepdims=True))
    with np.errstate(all="ignore"):
        log_probs = model._log_prob_sets(largest_basket)
    if np.isnan(model._log_weights).any() or not np.all(log_probs < np.inf):
        raise make_divergence_error(problem)


def list_convergence_warnings(
    result: FitResult,
    problem: FitProblem,
    limit_name: str = "max_iterations",
) -> list[str]:
    """Return the warning messages. ``limit_name`` is the caller's name for its iteration limit."""
    messages = []
    if result.stop_reason in LIMIT_STOP_REASONS:
        parameter = limit_name if result.stop_reason == "max_iterations" else result.stop_reason
        messages.append(
            f"the fit reached {parameter} after {result.iterations:,} iteration(s) without "
            f"converging; increase {parameter}"
        )
    basket_count = problem.baskets._total_weight
    zero_count = _count_zero_weights(result.model._log_weights, basket_count)
    initial_zero_count = 0
    if problem.warm_start is not None:
        initial_zero_count = _count_zero_weights(problem.warm_start.log_weights, basket_count)
    if zero_count > initial_zero_count:
        messages.append(
            f"{zero_count} of {problem.components} components ended with weight 0 (below "
            f"{_MIN_EXPECTED_BASKET_COUNT / basket_count:.1g}); use fewer components or "
            "another seed"
        )
    return messages


def _count_zero_weights(log_weights: Array, basket_count: float) -> int:
    expected_counts = basket_count * np.exp(log_weights)
    return int(np.count_nonzero(expected_counts < _MIN_EXPECTED_BASKET_COUNT))
