"""Time to a given training KL: against JAX with L-BFGS-B, and against the paper's method."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from harness import format_comparison, measure_best_times, pin_to_one_core, publish_tables  # isort: split

import jax
import jax_baseline
import numpy as np
import pandas as pd
from jax.flatten_util import ravel_pytree
from scipy.optimize import minimize

import repro
from repro.learning.parameterizations.registry import get_parameterization
from repro.learning.problem import FitProblem
from repro.study.published import TABLE_2
from repro.study.settings import MODELS, TEST_FRACTION, parse_model_name

pin_to_one_core()
train = repro.datasets.online_retail().split(TEST_FRACTION, rng=0)[0]
SEEDS = range(5)


class TargetReachedError(Exception):
    pass


def time_to_target(target: float, solve: Callable[..., object]) -> tuple[float, bool]:
    """Return the seconds until the objective reaches ``target`` or the solver stops, and which."""

    def check_target(value: float) -> None:
        if value <= target:
            raise TargetReachedError

    times: list[float] = []
    while len(times) < 10 and sum(times) < 1:  # a single short run would time cold caches
        start, is_reached = time.perf_counter(), True
        with suppress(TargetReachedError):
            solve(callback=check_target)
            is_reached = False
        times.append(time.perf_counter() - start)
    return min(times), is_reached


def create_jax_solver(t: int, kernel: str) -> Callable[..., object]:
    """Optimize factors and softmax weights from our initial points. The set-up is not timed."""
    problem = FitProblem(train, get_parameterization(kernel), t)
    objective = problem.parameterization._create_objective(problem)
    starts = [objective.create_random_point(t, np.random.default_rng(seed)) for seed in SEEDS]
    unravel = ravel_pytree(starts[0])[1]

    def compile_gradient(log_det: Callable[[Any], Any]) -> Any:
        kl = jax_baseline.create_dense_kl(train, log_det)

        def compute_loss(flat_point: Any) -> Any:
            (factor, *skew), logits = unravel(flat_point)
            return kl(factor @ factor.mT + sum(a - a.mT for a in skew), jax.nn.log_softmax(logits))

        return jax.jit(jax.value_and_grad(compute_loss))

    flat_starts = [np.asarray(ravel_pytree(start)[0]) for start in starts]
    gradient_functions = [
        compile_gradient(f)
        for f in (jax_baseline.log_det_lu, jax_baseline.log_det_cholesky)[
            : 1 + (kernel == "symmetric")
        ]
    ]
    seconds = measure_best_times(
        *(lambda f=f: jax.block_until_ready(f(flat_starts[0])) for f in gradient_functions)
    )
    fastest_gradient = gradient_functions[int(np.argmin(seconds))]

    def solve(rng: int, callback: Callable[[float], None]) -> None:
        def record_iteration(intermediate_result: Any) -> None:
            callback(intermediate_result.fun)

        def evaluate(flat_point: Any) -> Any:
            return tuple(map(np.asarray, fastest_gradient(flat_point)))

        minimize(
            evaluate,
            flat_starts[rng],
            jac=True,
            method="L-BFGS-B",
            callback=record_iteration,
            options={"maxiter": 2000},
        )

    return solve


def compare_solvers(
    target: float, our_solver: Callable[..., object], baseline: Callable[..., object]
) -> dict[str, str]:
    times = np.array(
        [
            [time_to_target(target, partial(f, rng=seed)) for f in (our_solver, baseline)]
            for seed in SEEDS
        ]
    )
    success_counts = "{:.0f} and {:.0f} of {}".format(*times[:, :, 1].sum(axis=0), len(SEEDS))
    our_seconds, baseline_seconds = np.median(times[:, :, 0], axis=0)
    return {
        "KL": f"{target:.3f}",
        "seeds that reach it": success_counts,
        **format_comparison(our_seconds, baseline_seconds),
    }


stored_runs = pd.read_csv(Path(__file__).parents[1] / "results" / "protocols" / "runs.csv")
min_train_kl = stored_runs.groupby("model").train_kl.min()
converged_rows, published_rows = [], []
for name in MODELS:
    model = parse_model_name(name)
    fit = partial(repro.fit, train, penalty=0, **model.fit_options)
    baseline = create_jax_solver(model.components, model.kernel)
    converged_rows.append(
        {"model": name, **compare_solvers(min_train_kl[name] + 0.02, fit, baseline)}
    )
    paper_fit = partial(fit, protocol="paper", backend="autograd")
    published_rows.append({"model": name, **compare_solvers(TABLE_2[name].train, fit, paper_fit)})

NOTE = (
    "Medians over seeds; on both sides, a run under a second is repeated and its best time kept. "
    "A run that never gets there counts until it stops. JAX gets its start and compiling for free."
)
publish_tables(
    __file__,
    (
        "Within 0.02 bits of the best converged KL, against jitted JAX with L-BFGS-B",
        converged_rows,
        NOTE,
    ),
    ("To the published training KL, against the `paper` protocol on autograd", published_rows, ""),
)
