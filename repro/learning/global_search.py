"""Better local optima from repeated runs of a solver: restarts, and basin hopping over signs."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from repro.kernels.marginal import MarginalKernel
from repro.learning.problem import FitProblem
from repro.learning.result import FitResult
from repro.learning.warm_start import WarmStart
from repro.numerics.arrays import Array
from repro.progress import count_with_progress

type LocalSolver = Callable[[FitProblem], FitResult]

_FLIP_PROB = 0.3
# The eigenvalues of a perturbed K stay this far from 0 and 1, so that every basket is possible.
_EIGENVALUE_MARGIN = 1e-4


def run_restarts(solve: LocalSolver, problem: FitProblem, start_count: int) -> FitResult:
    """Return the best of ``start_count`` runs. Only the first uses the warm start, if any."""
    best_result = None
    for _ in count_with_progress(start_count, "Starts"):
        result = solve(problem)
        best_result = _select_better_result(best_result or result, result)
        if result.stop_reason == "callback":
            break
        problem = replace(problem, warm_start=None)
    assert best_result is not None
    return best_result


def run_basin_hopping(
    solve: LocalSolver,
    problem: FitProblem,
    best_result: FitResult,
    step_count: int,
    rng: np.random.Generator,
) -> FitResult:
    """Improve ``best_result`` by monotonic basin hopping (Wales and Doye, 1997; Leary, 2000).

    The data determines |K_ij| well and the signs around cycles poorly, so local optima differ
    mainly in signs. Each step flips some signs, refits, and keeps the result if it is better.
    """
    for _ in count_with_progress(step_count, "Basin hopping steps"):
        if best_result.stop_reason == "callback":
            break
        warm_start = _flip_signs(problem.create_warm_start(best_result.model), rng)
        result = solve(replace(problem, warm_start=warm_start))
        best_result = _select_better_result(best_result, result)
    return best_result


def _select_better_result(best_result: FitResult, result: FitResult) -> FitResult:
    """Return the one with the lower objective. It reports a callback's stop in either case."""
    if result.trace[-1] < best_result.trace[-1]:
        return result
    if result.stop_reason == "callback":
        return replace(best_result, stop_reason="callback")
    return best_result


def _flip_signs(warm_start: WarmStart, rng: np.random.Generator) -> WarmStart:
    """Negate random entries in the row and column of one item, in one component's K."""
    kernels = list(warm_start.kernels)
    c = int(rng.integers(len(kernels)))
    matrix = kernels[c].compute_marginal_matrix().copy()
    item = rng.integers(len(matrix))
    signs = np.where(rng.random(len(matrix)) < _FLIP_PROB, -1.0, 1.0)
    matrix[item] *= signs
    matrix[:, item] *= signs
    is_symmetric = kernels[c].symmetric
    kernels[c] = MarginalKernel(_project_marginal_kernel(matrix, is_symmetric), is_symmetric)
    return warm_start._replace(kernels=tuple(kernels))


def _project_marginal_kernel(matrix: Array, is_symmetric: bool) -> Array:
    """Return the nearest K for which I − 2K is a strict contraction."""
    identity = np.eye(len(matrix))
    U, singular_values, Vt = np.linalg.svd(identity - 2 * matrix, hermitian=is_symmetric)
    contraction = (U * singular_values.clip(max=1 - 2 * _EIGENVALUE_MARGIN)) @ Vt
    kernel = (identity - contraction) / 2
    return (kernel + kernel.T) / 2 if is_symmetric else kernel
