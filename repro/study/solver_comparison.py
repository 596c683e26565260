"""The published solvers beside the default, on the baby registries and from the same starts."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from repro.data.baskets import Baskets
from repro.models.dpp import DPP
from repro.numerics.arrays import Array
from repro.study.published import REGISTRY_SOLVER_LOG_LIKELIHOODS
from repro.study.runs import RunResult, RunSpec
from repro.study.study import Study
from repro.study.tables import TableSection

PUBLISHED_SOLVERS = "picard", "mm", "em"
DEFAULT_SOLVER = "converged"
# Kawashima and Hino stop at this relative change in the log-likelihood.
_PUBLISHED_TOLERANCE = 1e-4
_MAX_CHECK_ITERATIONS = 600


def create_run(
    category: str, baskets: Baskets, protocol: str, seed: int, max_iterations: int
) -> RunSpec:
    """Return an unpenalized fit of one DPP from Kawashima and Hino's Wishart start."""
    n = len(baskets.items)
    factor = np.random.default_rng(seed).normal(size=(n, n))
    settings = {
        "protocol": protocol,
        "init": DPP.from_likelihood(factor @ factor.T / n, baskets.items),
        "penalty": 0.0,
        "max_iterations": max_iterations,
        "rng": seed,
    }
    tags = {"category": category, "protocol": protocol, "seed": seed}
    return RunSpec(tags, baskets, None, settings)


def compute_log_likelihoods(result: RunResult) -> Array:
    """Return the mean training log-likelihood in nats at each iteration."""
    kls = np.array(result.history["kl"])
    return result.row["train_log_likelihood"] - np.log(2) * (kls - kls[-1])


def compare_solver_times(
    study: Study, datasets: Mapping[str, Baskets], max_iterations: int
) -> tuple[pd.DataFrame, list[RunResult], TableSection]:
    runs = [
        create_run(category, baskets, protocol, 0, max_iterations)
        for category, baskets in datasets.items()
        for protocol in (DEFAULT_SOLVER, *PUBLISHED_SOLVERS)
    ]
    runs_table, results = study.execute_runs("Solvers", runs)
    runs_table["seconds"] = [result.history["seconds"][-1] for result in results]
    rows = []
    for category, category_runs in runs_table.groupby("category", sort=False):
        default_index, *other_indices = category_runs.index
        default_result = results[default_index]
        row = {"category": category, DEFAULT_SOLVER: _format_final_value(default_result)}
        for index in other_indices:
            speedup = _compute_speedup(default_result, results[index])
            runs_table.loc[index, "default_speedup"] = speedup
            speedup_text = f"{speedup:,.0f}×" if speedup else "not reached"
            cell = f"{_format_final_value(results[index])}; {speedup_text}"
            row[runs_table.protocol[index]] = cell
        rows.append(row)
    note = (
        "One unpenalized symmetric DPP on all baskets of a category, from one Wishart start that "
        f"all solvers share. Each stops at {max_iterations:,} iterations, or when 50 of them gain "
        "less than 1e-5 bits. A ratio is the solver's time over the time at which `converged` "
        "first had that likelihood."
    )
    title = (
        "Final training log-likelihood in nats, time, and how much sooner the default gets there"
    )
    return runs_table, results, (title, pd.DataFrame(rows), note)


def check_published_values(
    study: Study, datasets: Mapping[str, Baskets], seeds: Sequence[int]
) -> tuple[pd.DataFrame, TableSection]:
    runs = [
        create_run(category, baskets, protocol, seed, _MAX_CHECK_ITERATIONS)
        for category, baskets in datasets.items()
        for protocol in REGISTRY_SOLVER_LOG_LIKELIHOODS[category]
        for seed in seeds
    ]
    runs_table, results = study.execute_runs("Published stopping rule", runs)
    runs_table = runs_table[["category", "protocol", "seed"]].join(
        pd.DataFrame(map(_apply_published_stopping_rule, results))
    )
    means = runs_table.pivot_table("log_likelihood", "category", "protocol", sort=False)
    published = pd.DataFrame(REGISTRY_SOLVER_LOG_LIKELIHOODS).T.loc[means.index]
    table = means.map("{:.3f}".format) + published.map(" ({:.3f})".format)
    note = (
        f"Means of {len(seeds)} Wishart starts, stopped at a relative change of "
        f"{_PUBLISHED_TOLERANCE:g} as Kawashima and Hino's are. In brackets is the mean of their "
        f"30 runs. The largest difference is {(means - published).abs().max(axis=None):.3f}."
    )
    title = "Picard and MM against their published log-likelihoods"
    return runs_table, (title, table[means.columns].reset_index(), note)


def _apply_published_stopping_rule(result: RunResult) -> dict[str, float]:
    log_likelihoods = compute_log_likelihoods(result)
    is_stopped = np.abs(np.diff(log_likelihoods) / log_likelihoods[:-1]) < _PUBLISHED_TOLERANCE
    iterations = 1 + int(np.argmax(is_stopped)) if is_stopped.any() else len(is_stopped)
    return {"iterations": iterations, "log_likelihood": log_likelihoods[iterations]}


def _format_final_value(result: RunResult) -> str:
    return f"{result.row['train_log_likelihood']:.3f} in {result.history['seconds'][-1]:.1f} s"


def _compute_speedup(default_result: RunResult, result: RunResult) -> float:
    """Return how many times sooner the default has the final KL of ``result``, or 0 if never."""
    history = pd.DataFrame(default_result.history)
    seconds = history.seconds[history.kl <= result.history["kl"][-1]]
    return result.history["seconds"][-1] / seconds.iloc[0] if len(seconds) else 0.0
