"""Low-rank nonsymmetric kernels: the gradient against JAX, and exact samples at scale."""

import time
from functools import partial

from harness import (
    format_comparison,
    format_duration,
    measure_best_times,
    pin_to_one_core,
    publish_tables,
)

# isort: split

import jax_baseline
import numpy as np

import repro
from repro.learning.objectives.low_rank import LowRankObjective
from repro.numerics.skew_factors import create_core

SAMPLE_RANK = 30
LATER_SAMPLE_COUNT = 20

pin_to_one_core()
rng = np.random.default_rng(0)


def compare_gradients(baskets: repro.Baskets, t: int, rank: int) -> dict[str, object]:
    n = len(baskets.items)
    point = rng.normal(-6, 1, (t, n)), rng.normal(0, 0.2, (t, n, 2 * rank)), np.full(t, -np.log(t))
    call = partial(LowRankObjective(baskets, skew_rank=rank).evaluate, *point)
    core = create_core(2 * rank, rank)
    objectives = [jax_baseline.create_low_rank_kl(baskets, jax_baseline.log_det_lu, core)]
    if n <= 1000:
        objectives.append(jax_baseline.create_dense_product_kl(baskets, core))
    baselines = [jax_baseline.create_gradient_call(objective, *point) for objective in objectives]
    for baseline in baselines:
        np.testing.assert_allclose(baseline()[1][1], call().grad_factors, atol=1e-10)
    our_seconds, *jax_seconds = measure_best_times(call, *baselines)
    comparison = format_comparison(our_seconds, min(jax_seconds))
    return {"items": f"{n:,}", "t": t, "rank": f"{rank} + {rank}", **comparison}


def time_samples(n: int) -> dict[str, object]:
    factor = rng.normal(size=(n, 2 * SAMPLE_RANK)) / np.sqrt(3 * n)
    start_time = time.perf_counter()
    model = repro.DPP.from_factor(factor, 1 / n, core=create_core(2 * SAMPLE_RANK, SAMPLE_RANK))
    model.sample(1, rng=rng)
    first_time = time.perf_counter()
    sizes = [len(model.sample(1, rng=rng)[0]) for _ in range(LATER_SAMPLE_COUNT)]
    later_seconds = (time.perf_counter() - first_time) / LATER_SAMPLE_COUNT
    return {
        "items": f"{n:,}",
        "mean size": f"{np.mean(sizes):.0f}",
        "construction and first sample": format_duration(first_time - start_time),
        "each later sample": format_duration(later_seconds),
    }


time_samples(100)  # loads the compiled code
datasets = repro.datasets.baby_registry("apparel"), repro.datasets.online_retail(top=None)
publish_tables(
    __file__,
    (
        "Value and gradient against jitted JAX",
        [compare_gradients(data, t, rank) for data in datasets for t, rank in ((1, 30), (4, 4))],
        "The data is the apparel registry and all of Online Retail. JAX takes the smaller of the "
        "primal and dual forms, and at 100 items also tries forming L.",
    ),
    (
        f"One exact sample at rank {SAMPLE_RANK} + {SAMPLE_RANK}",
        [time_samples(10**exponent) for exponent in (4, 5, 6)],
        "",
    ),
)
