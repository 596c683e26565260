"""Time to a certified optimum against batched autograd, and against the default solver."""

import time
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from harness import format_comparison, format_duration, pin_to_one_core, publish_tables  # isort: split

import autograd.numpy as anp
import numpy as np
import pymanopt
from autograd.tracer import getval
from pymanopt.optimizers import TrustRegions

import repro
from repro.learning.riemannian.optimality import check_point_optimality
from repro.learning.riemannian.problem import ManifoldProblem
from repro.numerics.arrays import Array
from repro.numerics.marginal_pivot import compute_symmetric_differences, find_probable_sets
from repro.study.settings import TEST_FRACTION, parse_model_name

CERTIFIED_MODELS = "dpp", "nonsymmetric", "t2", "t5"
SEEDS = range(3)
# Autograd differentiates through an inverse, which a singular block does not have.
JITTER = 1e-11

pin_to_one_core()
train = repro.datasets.online_retail().split(TEST_FRACTION, rng=0)[0]
sets, counts = train._distinct_counts
n, empirical_probs = len(train.items), counts / len(train)


@cache
def group_differences(pivot_mask: bytes) -> tuple[list[Array], Array]:
    """Return the symmetric differences in batches of one size, and the order that undoes that."""
    differences = compute_symmetric_differences(sets, np.frombuffer(pivot_mask, bool))
    rows, batches = zip(*differences.iter_equal_size_batches(10**9), strict=True)
    return [batch.astype(int) for batch in batches], np.argsort(np.concatenate(rows))


def compute_probs(K: Any) -> Any:
    """Return P(A) for each distinct basket, from the same small blocks that we use."""
    (is_pivot,) = find_probable_sets(np.array(getval(K))[None])
    T, S = np.diag(1.0 * ~is_pivot) - K, np.diag(1.0 - 2 * is_pivot)
    matrix = anp.linalg.inv(T) @ S + (JITTER - 1) * np.eye(n)
    batches, order = group_differences(is_pivot.tobytes())
    log_minors = [
        anp.linalg.slogdet(matrix[batch[:, :, None], batch[:, None, :]])[1]
        if batch.size
        else np.zeros(1)
        for batch in batches
    ]
    return anp.exp(anp.concatenate(log_minors) + anp.linalg.slogdet(T)[1])[order]


def create_autograd_problem(
    problem: ManifoldProblem, t: int, is_symmetric: bool
) -> pymanopt.Problem:
    def compute_cost(*point: Any) -> Any:
        halves = anp.reshape(point[0], (t, 2 * n, n))[:, :n]
        kernels = halves @ anp.swapaxes(halves, 1, 2) if is_symmetric else (np.eye(n) - halves) / 2
        weights = point[1] ** 2 if t > 1 else np.ones(1)
        probs = sum(weights[c] * compute_probs(kernels[c]) for c in range(t))
        return anp.dot(empirical_probs, anp.log2(empirical_probs / probs))

    manifold = problem.manifold
    cost = pymanopt.function.autograd(manifold)(compute_cost)
    if t > 1:
        return pymanopt.Problem(manifold, cost, preconditioner=problem.preconditioner)
    # On a product of one factor, Pymanopt's autograd backend omits the list around a derivative.
    gradient, hessian = cost.get_gradient_operator(), cost.get_hessian_operator()
    wrap_function = pymanopt.function.numpy(manifold)
    return pymanopt.Problem(
        manifold,
        cost,
        euclidean_gradient=wrap_function(lambda x: [gradient(x)]),
        euclidean_hessian=wrap_function(lambda x, v: [hessian(x, v)]),
        preconditioner=problem.preconditioner,
    )


def time_certified_optimum(
    name: str, uses_autograd: bool, max_iterations: int = 200
) -> tuple[float, str]:
    """Return the seconds to build the problem, solve it and check the result, and the outcome."""
    model, start_time = parse_model_name(name), time.perf_counter()
    is_symmetric = model.kernel == "symmetric"
    geometry = "grassmann" if is_symmetric else "stiefel"
    problem = repro.manifold_problem(
        train, geometry=geometry, precondition=True, **model.fit_options
    )
    initial_point = problem.start(0)
    solved_problem = problem
    if uses_autograd:
        solved_problem = create_autograd_problem(problem, model.components, is_symmetric)
    optimizer = TrustRegions(verbosity=0, max_time=np.inf, max_iterations=max_iterations)
    result = optimizer.run(solved_problem, initial_point=initial_point)
    is_certified = check_point_optimality(solved_problem, result.point).is_second_order_stationary
    outcome = f"{result.cost:.5f}, {'certified' if is_certified else 'NOT certified'}"
    return time.perf_counter() - start_time, outcome


def compare_certified_optimum(name: str) -> dict[str, str]:
    our_seconds, our_outcome = time_certified_optimum(name, uses_autograd=False)
    baseline_seconds, baseline_outcome = time_certified_optimum(name, uses_autograd=True)
    outcomes = {"our KL": our_outcome, "baseline's KL": baseline_outcome}
    return {"model": name, **format_comparison(our_seconds, baseline_seconds), **outcomes}


def time_fits(fit: Callable[..., repro.FitResult]) -> str:
    seconds, kls = [], []
    for seed in SEEDS:
        start_time = time.perf_counter()
        kls.append(fit(rng=seed).trace[-1])
        seconds.append(time.perf_counter() - start_time)
    return f"{np.median(kls):.5f} in {format_duration(float(np.median(seconds)))}"


def compare_solvers() -> list[dict[str, str]]:
    solvers: dict[str, dict[str, Any]] = {"the default solver": {}}
    for optimizer, tolerance in ("l-bfgs", 1e-3), ("trust-regions", 1e-3), ("trust-regions", 1e-6):
        protocol = repro.Riemannian("grassmann", optimizer, precondition=True, tolerance=tolerance)
        solvers[f"Grassmann, {optimizer}, tolerance {tolerance:g}"] = {"protocol": protocol}
    rows = []
    for label, settings in solvers.items():
        fits = {t: partial(repro.fit, train, t, penalty=0, **settings) for t in (1, 2, 5)}
        rows.append({"solver": label} | {f"t = {t}": time_fits(fit) for t, fit in fits.items()})
    return rows


for warm_up_name in "dpp", "nonsymmetric":  # loads the compiled code
    time_certified_optimum(warm_up_name, uses_autograd=False, max_iterations=1)
publish_tables(
    __file__,
    (
        "Time to a certified optimum, against batched autograd",
        list(map(compare_certified_optimum, CERTIFIED_MODELS)),
        "Each is timed once, from the paper's start with seed 0. Both sides have the same "
        "manifold, preconditioner, trust-region optimizer and Lanczos check. The baseline also has "
        f"our small blocks, batched by size, with {JITTER:g} added to their diagonals.",
    ),
    (
        "Training KL and time, against the default solver",
        compare_solvers(),
        f"Medians over {len(SEEDS)} seeds, with no penalty. The Grassmann runs are preconditioned, "
        "and begin at the paper's start.",
    ),
)
