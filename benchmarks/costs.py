"""Estimated against measured times. Samplers and searches plan with the estimates."""

from collections.abc import Callable
from functools import partial

from harness import format_duration, measure_best_times, pin_to_one_core, publish_tables  # isort: split

import numpy as np

import repro
from repro.constrained.feasibility import estimate_milp_seconds, is_infeasible
from repro.constrained.work_budget import WorkCounter, estimate_tilt_seconds
from repro.kernels.base import Kernel
from repro.kernels.cost_estimates import estimate_log_prob_seconds, estimate_sample_seconds
from repro.learning.parameterizations.registry import get_parameterization
from repro.models.constraints import build_linear_constraints

SAMPLE_COUNT, ITERATIONS = 200, 30
rng = np.random.default_rng(0)


def time_operation(
    operation: str, estimated_seconds: float, call: Callable[[], object], unit_count: int = 1
) -> dict[str, str]:
    measured_seconds = measure_best_times(call, round_count=1, min_seconds=0.02)[0] / unit_count
    cells = {
        "counted": format_duration(estimated_seconds),
        "timed": format_duration(measured_seconds),
    }
    return {
        "work": operation,
        **cells,
        "timed / counted": f"{measured_seconds / estimated_seconds:.1f}",
    }


def create_models(n: int) -> dict[str, repro.DPP]:
    B, d = rng.normal(size=(n, 12)) / np.sqrt(n), rng.exponential(4 / n, n)
    skew = B @ np.roll(B, 1, axis=1).T
    return {
        "diagonal": repro.DPP.from_likelihood(np.diag(d)),
        "low-rank": repro.DPP.from_factor(B, d),
        "symmetric": repro.DPP.from_likelihood(np.diag(d) + B @ B.T),
        "nonsymmetric": repro.DPP.from_likelihood(np.diag(d) + B @ B.T + skew - skew.T),
    }


def compute_tilted_marginals(kernel: Kernel) -> object:
    return kernel.tilt(np.full(kernel.n, 0.1))[1].marginals


def time_kernel(name: str, kernel: Kernel) -> list[dict[str, str]]:
    sets, title = kernel.sample(SAMPLE_COUNT, rng), f"{name}, n = {kernel.n}"
    sample_call, log_prob_call = (
        partial(kernel.sample, SAMPLE_COUNT, rng),
        partial(kernel.log_probs, sets),
    )
    return [
        time_operation(
            f"a sample: {title}", estimate_sample_seconds(kernel, None), sample_call, SAMPLE_COUNT
        ),
        time_operation(
            f"a probability: {title}",
            estimate_log_prob_seconds(kernel, sets.sizes.mean()),
            log_prob_call,
            SAMPLE_COUNT,
        ),
        time_operation(
            f"a tilt: {title}",
            estimate_tilt_seconds(kernel),
            partial(compute_tilted_marginals, kernel),
        ),
    ]


pin_to_one_core()
rows, models_by_kernel = [], create_models(300)
baskets = repro.Baskets(models_by_kernel["symmetric"].sample(5000, rng=0), range(300))
for name, model in models_by_kernel.items():
    rows += time_kernel(name, model._kernels[0])
for name, components in *((name, 2) for name in models_by_kernel), ("grouped", 512):
    fit = partial(repro.fit, baskets, components, name, rng=0, max_iterations=ITERATIONS)
    estimated_seconds = get_parameterization(name).estimate_seconds(baskets, components, ITERATIONS)
    rows.append(
        time_operation(f"{ITERATIONS} iterations: {components} {name}", estimated_seconds, fit)
    )
rows += time_kernel("grouped", fit().model._kernels[0])
for distinct_cost_count in 10, 300:
    item_costs = rng.permutation(300) % distinct_cost_count * 7 + 3
    constraints = build_linear_constraints(
        20, [repro.Budget(item_costs, exactly=int(item_costs[:20].sum()))], baskets._labels
    )
    solve = partial(is_infeasible, constraints, WorkCounter())
    rows.append(
        time_operation(
            f"an integer programme: {distinct_cost_count} prices",
            estimate_milp_seconds(constraints),
            solve,
        )
    )

publish_tables(
    __file__, ("Counted and timed work", rows, "Fits are to 5,000 baskets of 300 items.")
)
