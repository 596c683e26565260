"""Coverage of ``bootstrap_fit``, error rate and power of ``assess_repulsion``, and times."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

from harness import format_duration, publish_tables, run_python  # isort: split

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import repro
from repro.analysis.refitting import ComponentStatistics, convert_to_lifts
from repro.study.simulation import create_correlations, create_separated_mixture

# The methods were designed on seeds below this one.
FIRST_SEED = 1000
ITEM_COUNT = 10
BASKET_COUNT = 6000
COVERAGE_TRIALS = 60
COVERAGE_RESAMPLES = 59
ERROR_RATE_TRIALS = 100
POWER_TRIALS = 40
TEST_RESAMPLES = 19
CORRELATION_STRENGTHS = {"nearly diagonal": 0.2, "moderate": 0.5, "strong": 0.8}
PLANTED_LIFTS = 0.8, 0.6, 0.4


def run_trials(trial: Callable[[int], dict[str, Any]], count: int) -> pd.DataFrame:
    seeds = range(FIRST_SEED, FIRST_SEED + count)
    return pd.DataFrame(Parallel(-1)(map(delayed(trial), seeds)))


def fit_sample(
    truth: repro.Mixture,
    rng: np.random.Generator,
    is_truncated: bool = False,
    separate_empty: bool = False,
) -> tuple[repro.Baskets, repro.Mixture]:
    """Return a sample, and its default fit with the components in the order of ``truth``."""
    train = repro.Baskets(truth.sample(BASKET_COUNT, rng=rng), truth.items)
    if is_truncated:
        train = train[train.sizes > 0]
    with warnings.catch_warnings(action="ignore", category=repro.ConvergenceWarning):
        model = repro.fit(train, 2, rng=rng, separate_empty=separate_empty).model
    return train, repro.align_components(model, truth)


def measure_coverage(strength: float, seed: int) -> dict[str, Any]:
    rng = np.random.default_rng([seed, round(100 * strength)])
    truth = create_separated_mixture(create_correlations(ITEM_COUNT, strength, rng), rng)
    intervals = repro.bootstrap_fit(*fit_sample(truth, rng), COVERAGE_RESAMPLES, rng, jobs=1)
    weights, item_probs, repulsions = ComponentStatistics.from_model(truth)
    true_values = {"weights": weights, "items": item_probs, "pairs": convert_to_lifts(repulsions)}
    coverages = {}
    for name, values in true_values.items():
        table = getattr(intervals, name)
        coverages[name] = np.mean((table.low <= values.ravel()) & (values.ravel() <= table.high))
    return coverages


def count_rejections(lift: float, seed: int, **options: bool) -> dict[str, Any]:
    """Test independent items, of which the first two have ``lift`` in the second component."""
    rng = np.random.default_rng([seed, round(100 * lift), *map(int, options.values())])
    truth = create_separated_mixture(create_correlations(ITEM_COUNT, 0.0, rng), rng)
    K = truth.component(1).marginal_kernel
    K[0, 0] = K[1, 1] = 0.3
    K[0, 1] = K[1, 0] = 0.3 * np.sqrt(1 - lift)
    truth = repro.Mixture([truth.component(0), repro.DPP.from_marginal(K)], truth.weights)
    tests = repro.assess_repulsion(*fit_sample(truth, rng, **options), TEST_RESAMPLES, rng, jobs=1)
    is_planted = (tests.component == 1) & (tests.second_item == 1) & (lift < 1)
    return {
        "the planted pair": tests.is_significant[is_planted].any(),
        "any other pair": tests.is_significant[~is_planted].any(),
    }


def format_rate(values: pd.Series) -> str:
    return f"{100 * values.mean():.1f} ± {100 * values.sem():.1f}"


def tabulate_coverage() -> list[dict[str, Any]]:
    tables = {
        name: run_trials(partial(measure_coverage, strength), COVERAGE_TRIALS)
        for name, strength in CORRELATION_STRENGTHS.items()
    }
    tables["all"] = pd.concat(tables.values())
    return [{"kernels": name, **table.apply(format_rate)} for name, table in tables.items()]


def tabulate_error_rates() -> list[dict[str, Any]]:
    conditions: dict[str, dict[str, bool]] = {
        "kept": {},
        "dropped": {"is_truncated": True},
        "dropped; `separate_empty`": {"is_truncated": True, "separate_empty": True},
    }
    tables = {
        name: run_trials(partial(count_rejections, 1.0, **options), ERROR_RATE_TRIALS)
        for name, options in conditions.items()
    }
    tables["all"] = pd.concat(tables.values())
    return [
        {"empty baskets": name, "any pair": format_rate(table["any other pair"])}
        for name, table in tables.items()
    ]


def tabulate_power() -> list[dict[str, Any]]:
    rows = []
    for lift in PLANTED_LIFTS:
        trials = run_trials(partial(count_rejections, lift, is_truncated=True), POWER_TRIALS)
        rows.append({"planted lift": lift, **trials.apply(format_rate)})
    return rows


def tabulate_times() -> list[dict[str, Any]]:
    """Time the first call in a new process, which includes starting the workers."""
    rows = []
    for function_name in "bootstrap_fit", "assess_repulsion":
        output, _, _ = run_python("-c", TIMING_SCRIPT, function_name)
        rows.append({"function": f"`{function_name}`", "time": format_duration(float(output))})
    return rows


TIMING_SCRIPT = """
import sys, time, repro
from repro.study.settings import TEST_FRACTION
train = repro.datasets.online_retail().split(TEST_FRACTION, rng=0)[0]
model = repro.fit(train, 2, rng=0).model
start_time = time.perf_counter()
getattr(repro, sys.argv[1])(train, model, rng=0)
print(time.perf_counter() - start_time)
"""

publish_tables(
    __file__,
    (
        "Time on the paper's training set",
        tabulate_times(),
        "t = 2, with the default 200 resamples on all cores, including the start of the workers.",
    ),
    (
        "Coverage of the 95% intervals of `bootstrap_fit`, in percent",
        tabulate_coverage(),
        f"Mean ± standard error over {COVERAGE_TRIALS} random mixtures for each row, of two DPPs "
        f"on {ITEM_COUNT} items. Each has one default fit to {BASKET_COUNT:,} baskets, and "
        f"{COVERAGE_RESAMPLES} resamples. The rows differ in the correlations of L.",
    ),
    (
        "Data sets without repulsion in which `assess_repulsion` finds some, in percent",
        tabulate_error_rates(),
        f"Mean ± standard error over {ERROR_RATE_TRIALS} such mixtures for each row, with "
        f"independent items and {TEST_RESAMPLES} simulated data sets. The nominal rate is 5%.",
    ),
    (
        "Data sets with one repelling pair in which it finds each kind of pair, in percent",
        tabulate_power(),
        f"{POWER_TRIALS} mixtures for each row, with the empty baskets dropped. Both items have "
        "the probability 0.3 in the component of smaller weight.",
    ),
)
