"""Sampling against DPPy, log-probabilities against NumPy, and the dual form at 100,000 items."""

import contextlib
import io
import resource
import time
from functools import partial
from typing import Any

from harness import (
    format_comparison,
    format_duration,
    measure_best_times,
    pin_to_one_core,
    publish_tables,
)

# isort: split

import numpy as np
from dppy.finite_dpps import FiniteDPP
from scipy.optimize import brentq

import repro

pin_to_one_core()
rng, random_state = np.random.default_rng(0), np.random.RandomState(0)


def create_factor(n: int, rank: int, mean_size: float) -> Any:
    """A Gaussian factor, scaled to the mean size."""
    B = rng.normal(size=(n, rank))
    eigenvalues = np.linalg.eigvalsh(B.T @ B)
    return B * np.exp(
        brentq(lambda s: np.sum(1 / (1 + np.exp(-s) / eigenvalues)) - mean_size, -40, 40) / 2
    )


def compute_log_probs_in_loop(L: Any, baskets: list[Any]) -> list[float]:
    log_normalizer = np.linalg.slogdet(L + np.eye(len(L)))[1]
    return [np.linalg.slogdet(L[np.ix_(b, b)])[1] - log_normalizer for b in baskets]


scaling_rows = []
for n in 1_000, 10_000, 100_000:
    B, start = create_factor(n, 50, 10), time.perf_counter()
    dpp = repro.DPP.from_factor(B)
    dpp.sample(1, rng=rng)
    setup_seconds, (batch_seconds,) = (
        time.perf_counter() - start,
        measure_best_times(partial(dpp.sample, 1000, rng=rng)),
    )
    peak_memory = f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB"
    scaling_rows.append(
        {
            "n": f"{n:,}",
            "set-up": format_duration(setup_seconds),
            "a sample": format_duration(batch_seconds / 1000),
            "peak memory": peak_memory,
        }
    )

batch_rows, single_rows = [], []
for n, rank, size in (20, 20, 3), (500, 500, 10), (500, 500, 50), (2000, 50, 10), (2000, 100, 50):
    B = create_factor(n, rank, size)
    dpp = repro.DPP.from_factor(B) if rank < n else repro.DPP.from_likelihood(B @ B.T)
    vectors, roots, _ = np.linalg.svd(B, full_matrices=False)
    with contextlib.redirect_stdout(io.StringIO()):
        baseline = FiniteDPP("likelihood", L_eig_dec=(roots**2, vectors))
    for k in None, size:
        baseline_sampler = partial(baseline.sample_exact_k_dpp, k) if k else baseline.sample_exact
        modes = [
            partial(baseline_sampler, mode=mode, random_state=random_state)
            for mode in ("GS", "GS_bis", "KuTa12")
        ]
        calls = (partial(dpp.sample, count, k, rng=rng) for count in (1000, 1))
        batch_seconds, single_seconds, *baseline_seconds = measure_best_times(
            *calls, *modes, round_count=3, min_seconds=0.25
        )
        case = {"n, rank, mean size": f"{n}, {rank}, {size}", "size": "fixed" if k else "free"}
        batch_rows.append(case | format_comparison(batch_seconds / 1000, min(baseline_seconds)))
        single_rows.append(case | format_comparison(single_seconds, min(baseline_seconds)))

scoring_rows = []
for size in 3, 8:
    B = create_factor(20, 20, size)
    dpp = repro.DPP.from_likelihood(B @ B.T)
    baskets = [basket for basket in dpp.sample(10_000, rng=rng) if basket]
    loop_call = partial(compute_log_probs_in_loop, B @ B.T, baskets)
    np.testing.assert_allclose(dpp.log_prob(baskets), loop_call())
    for name, subsets in ("tuples", baskets), ("Baskets", repro.Baskets(baskets, dpp.items)):
        our_seconds, numpy_seconds = (
            s / len(baskets) for s in measure_best_times(partial(dpp.log_prob, subsets), loop_call)
        )
        scoring_rows.append(
            {"mean size": size, "given as": name, **format_comparison(our_seconds, numpy_seconds)}
        )

NOTE = "DPPy has its eigendecomposition, and takes the quickest of its three spectral modes."
publish_tables(
    __file__,
    ("A sample in batches of 1,000, against DPPy", batch_rows, NOTE),
    ("A sample in single calls, against DPPy", single_rows, ""),
    ("`log_prob` of a basket at n = 20, against a `slogdet` loop", scoring_rows, ""),
    (
        "A pure factor of rank 50 and mean size 10",
        scaling_rows,
        "The first set-up includes loading compiled code.",
    ),
)
