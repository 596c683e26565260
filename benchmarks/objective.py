"""One value and gradient against autograd and JAX, and one whole `paper` iteration."""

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
from repro.learning.objectives.autograd_objective import AutogradObjective
from repro.learning.objectives.dense import DenseObjective
from repro.learning.objectives.low_rank import LowRankObjective
from repro.numerics.simd.dense_minors import compute_dense_minors
from repro.numerics.simd.prefix_sharing import PrefixOrder, compute_prefix_shared_minors
from repro.study.settings import MODELS, TEST_FRACTION, parse_model_name

pin_to_one_core()
rng = np.random.default_rng(0)
train = repro.datasets.online_retail().split(TEST_FRACTION, rng=0)[0]
LOG_DETS = jax_baseline.log_det_lu, jax_baseline.log_det_cholesky

dense_rows = []
for t in 1, 3, 5:
    factors = rng.normal(size=(t, 20, 30)) / 8
    point = factors @ factors.mT, np.full(t, -np.log(t))
    objectives = DenseObjective(train, True), AutogradObjective(train)
    calls = [partial(objective.evaluate, *point) for objective in objectives]
    baselines = [
        jax_baseline.create_gradient_call(jax_baseline.create_dense_kl(train, f), *point)
        for f in LOG_DETS
    ]
    for call in [*calls, *baselines]:
        np.testing.assert_allclose(call()[0], calls[0]()[0])
    our_seconds, autograd_seconds, *jax_seconds = measure_best_times(
        *calls, *baselines, round_count=9
    )
    dense_rows.append(
        {
            "t": t,
            "against": "autograd, batched by size",
            **format_comparison(our_seconds, autograd_seconds),
        }
    )
    dense_rows.append(
        {"t": t, "against": "jitted JAX", **format_comparison(our_seconds, min(jax_seconds))}
    )

sets, counts = train._distinct_counts
prefixes, order, sharing_rows = PrefixOrder.from_sets(sets, 20), np.arange(len(sets)), []
for t in 2, 4, 8, 32:
    factors, log_coefficients, weights = (
        rng.normal(size=(t, 20, 30)) / 8,
        np.zeros(t),
        counts / len(train),
    )
    kernels = factors @ factors.mT
    separate_seconds, shared_seconds = measure_best_times(
        partial(compute_dense_minors, kernels, log_coefficients, sets, order, True, weights),
        partial(compute_prefix_shared_minors, kernels, log_coefficients, prefixes, weights),
    )
    times = {"apart": format_duration(separate_seconds), "shared": format_duration(shared_seconds)}
    sharing_rows.append({"t": t, **times, "ratio": f"{separate_seconds / shared_seconds:.1f}×"})

iteration_rows = []
for name in MODELS:
    settings = parse_model_name(name).fit_options
    fit = partial(repro.fit, train, protocol="paper", max_iterations=50, rng=1, **settings)
    fits = [partial(fit, backend=backend) for backend in ("numba", "autograd")]
    our_seconds, autograd_seconds = (
        s / f().iterations
        for s, f in zip(measure_best_times(*fits, round_count=3), fits, strict=True)
    )
    iteration_rows.append({"model": name, **format_comparison(our_seconds, autograd_seconds)})

catalogue, low_rank_rows = repro.datasets.online_retail(top=None), []
for t, r in (1, 4), (8, 4), (4, 8), (2, 16):
    n = len(catalogue.items)
    low_rank_point = (
        rng.normal(-6, 1, (t, n)),
        rng.normal(0, 0.3, (t, n, r)),
        np.full(t, -np.log(t)),
    )
    call = partial(LowRankObjective(catalogue).evaluate, *low_rank_point)
    baselines = [
        jax_baseline.create_gradient_call(
            jax_baseline.create_low_rank_kl(catalogue, f), *low_rank_point
        )
        for f in LOG_DETS
    ]
    np.testing.assert_allclose(baselines[0]()[1][1], call().grad_factors, atol=1e-10)
    our_seconds, *jax_seconds = measure_best_times(call, *baselines, round_count=3)
    low_rank_rows.append({"t": t, "rank": r, **format_comparison(our_seconds, min(jax_seconds))})

publish_tables(
    __file__,
    (
        "Dense value and gradient, the paper's training set",
        dense_rows,
        "JAX takes the quicker of LU and Cholesky.",
    ),
    (
        "Our two ways to the baskets' determinants and their gradient",
        sharing_rows,
        "From four symmetric components on, a fit shares the factorisations of baskets that "
        "start with the same items.",
    ),
    ("One `paper` iteration against the autograd backend", iteration_rows, ""),
    (
        "Low-rank value and gradient against jitted JAX, all 4,070 Online Retail items",
        low_rank_rows,
        "",
    ),
)
