"""Constrained sampling against plain rejection sampling, and the time to reject a request."""

import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from harness import format_duration, measure_best_times, pin_to_one_core, publish_tables  # isort: split

import numpy as np

import repro
from repro import DPP, Budget, Quota

pin_to_one_core()
rng = np.random.default_rng(0)
CATEGORY_COUNT = 20


class ConstraintSpec(NamedTuple):
    costs: Any
    target: int
    is_exact: bool

    def as_constraint(self) -> Any:
        bound = {"exactly" if self.is_exact else "at_most": self.target}
        if self.costs.max() > 1:
            return Budget(self.costs, **bound)
        return Quota(np.flatnonzero(self.costs), **bound)


def create_quotas(n: int, count: int, target: int, is_exact: bool) -> list[ConstraintSpec]:
    return [
        ConstraintSpec(1 * (np.arange(n) % CATEGORY_COUNT == c), target, is_exact)
        for c in range(count)
    ]


def create_embedding_dpp(n: int, rank: int, category_fraction: float = 0.0) -> DPP:
    """Use unit rows, with ``category_fraction`` of their variance along a category's direction."""
    rows = rng.normal(size=(n, rank)) * np.sqrt(1 - category_fraction)
    rows += rng.normal(size=(CATEGORY_COUNT, rank))[np.arange(n) % CATEGORY_COUNT] * np.sqrt(
        category_fraction
    )
    return DPP.from_factor(rows / np.linalg.norm(rows, axis=1, keepdims=True))


def create_dense_dpp(n: int, size: float, skew: float = 0.0) -> DPP:
    Y, A = rng.normal(size=(2, n, n)) / np.sqrt(n)
    return DPP.from_likelihood((Y @ Y.T + skew * (A - A.T)) * size / n)


def create_rejection_baseline(
    model: Any, k: int | None, specs: Sequence[ConstraintSpec]
) -> Callable[[int], Any]:
    """Return a function that draws unconstrained samples, and filters them in NumPy."""
    direct_size = k if model._kernels[0].log_size_prob(k or 0) is not None else None
    costs = np.array([spec.costs for spec in specs]).T
    costs = np.vstack([costs, np.zeros(len(specs), int)])
    targets = np.array([spec.target for spec in specs])
    lower_bounds = np.array([spec.target * spec.is_exact for spec in specs])

    def run_rejection(sample_count: int) -> list[Any]:
        samples = [
            s for s in model.sample(sample_count, direct_size, rng=rng) if k is None or len(s) == k
        ]
        if not samples:
            return []
        # Each sample ends with a sentinel item of cost 0, so that an empty one has a sum too.
        flat_items = np.array([item for sample in samples for item in (*sample, -1)])
        ends = np.flatnonzero(flat_items < 0)
        total_costs = np.add.reduceat(costs[flat_items], np.concatenate([[0], ends[:-1] + 1]))
        is_feasible = np.all((lower_bounds <= total_costs) & (total_costs <= targets), axis=1)
        return [samples[row] for row in np.flatnonzero(is_feasible)]

    return run_rejection


def compare_with_rejection(
    title: str, model: Any, k: int | None, specs: list[ConstraintSpec]
) -> dict[str, str]:
    run_rejection, constraints = (
        create_rejection_baseline(model, k, specs),
        [spec.as_constraint() for spec in specs],
    )
    sample_count = 1000
    while (accepted_count := len(run_rejection(sample_count))) < 150:
        sample_count *= 2
    row = {
        "request": title,
        "free samples that pass": f"{100 * accepted_count / sample_count:.2g}%",
    }
    for count in 1, 100:
        our_seconds, baseline_seconds = measure_best_times(
            partial(model.sample, count, k, constraints, rng),
            partial(run_rejection, round(count * sample_count / accepted_count)),
            round_count=3,
            min_seconds=0.5,
        )
        row[f"{count}: ours"], row[f"{count}: filter"] = (
            format_duration(our_seconds),
            format_duration(baseline_seconds),
        )
        row[f"{count}: speed"] = f"{baseline_seconds / our_seconds:.2f}×"
    print(row, file=sys.stderr)
    return row


def time_rare_request(
    title: str, model: Any, k: int | None, specs: list[ConstraintSpec]
) -> dict[str, str]:
    constraints, start = [spec.as_constraint() for spec in specs], time.perf_counter()
    try:
        model.sample(10, k, constraints, rng=0)
        outcome = "sampled"
    except ValueError as error:
        outcome = "impossible" if "no set" in str(error) else "rejected"
        print(error, file=sys.stderr)
    row = {
        "request": title,
        "outcome": outcome,
        "time": format_duration(time.perf_counter() - start),
    }
    print(row, file=sys.stderr)
    return row


def main() -> None:
    large_model, small_model = create_embedding_dpp(50_000, 384), create_embedding_dpp(500, 384)
    dense_20, dense_1000, nonsymmetric_model = (
        create_dense_dpp(20, 6),
        create_dense_dpp(1000, 30),
        create_dense_dpp(100, 12, skew=1),
    )
    mixture = repro.Mixture([create_dense_dpp(20, 6) for _ in range(512)], np.full(512, 1 / 512))
    low_rank_model = DPP.from_factor(rng.normal(size=(16_000, 8)) / 150, 8 / 16_000)

    def create_budget(n: int, target: int, is_exact: bool) -> list[ConstraintSpec]:
        return [ConstraintSpec(1 + np.arange(n) % 7, target, is_exact)]

    frequent_requests = [
        (
            "50,000 × 384, k = 20, twenty `at_most=2`",
            large_model,
            20,
            create_quotas(50_000, 20, 2, False),
        ),
        (
            "50,000 × 384, k = 20, two `exactly=3`",
            large_model,
            20,
            create_quotas(50_000, 2, 3, True),
        ),
        ("50,000 × 384, k = 20, a budget", large_model, 20, create_budget(50_000, 60, False)),
        (
            "500 × 384, k = 20, twenty `at_most=2`",
            small_model,
            20,
            create_quotas(500, 20, 2, False),
        ),
        ("500 × 384, k = 20, three `exactly=2`", small_model, 20, create_quotas(500, 3, 2, True)),
        ("dense 20, one `at_most=0`", dense_20, None, create_quotas(20, 1, 0, False)),
        ("dense 20, an exact budget", dense_20, None, create_budget(20, 33, True)),
        ("512 dense of 20, an exact budget", mixture, None, create_budget(20, 25, True)),
        ("dense 1,000, a budget", dense_1000, None, create_budget(1000, 70, False)),
        (
            "nonsymmetric 100, k = 10, a quota",
            nonsymmetric_model,
            10,
            create_quotas(100, 1, 1, True),
        ),
        (
            "16,000 × 8 with a diagonal, k = 8, a quota",
            low_rank_model,
            8,
            create_quotas(16_000, 1, 2, True),
        ),
    ]
    rows = [compare_with_rejection(*request) for request in frequent_requests]
    create_single_quotas, pair_quota_arguments = (
        partial(create_quotas, count=20, target=1, is_exact=True),
        (20, 2, True),
    )
    rare_requests = [
        (
            "50,000 × 384, one of each category",
            create_embedding_dpp(50_000, 384),
            20,
            create_single_quotas(50_000),
        ),
        (
            "the same, clustered",
            create_embedding_dpp(50_000, 384, 0.5),
            20,
            create_single_quotas(50_000),
        ),
        (
            "500 × 384, one of each category",
            create_embedding_dpp(500, 384),
            20,
            create_single_quotas(500),
        ),
        (
            "50,000 × 384, k = 20, one `exactly=12`",
            large_model,
            20,
            create_quotas(50_000, 1, 12, True),
        ),
        (
            "50,000 × 384, k = 20, twenty `at_most=1`",
            large_model,
            20,
            create_quotas(50_000, 20, 1, False),
        ),
        (
            "50,000 × 384, k = 21, twenty `at_most=1`",
            large_model,
            21,
            create_quotas(50_000, 20, 1, False),
        ),
        (
            "50,000 × 40, two of each category",
            create_embedding_dpp(50_000, 40),
            40,
            create_quotas(50_000, *pair_quota_arguments),
        ),
        ("dense 1,000, k = 20, a tight budget", dense_1000, 20, create_budget(1000, 25, False)),
        (
            "dense 3,000, k = 20, a tight budget",
            create_dense_dpp(3000, 30),
            20,
            create_budget(3000, 25, False),
        ),
        (
            "nonsymmetric 100, one of each category",
            nonsymmetric_model,
            20,
            create_single_quotas(100),
        ),
        ("512 dense of 20, k = 17, a budget", mixture, 17, create_budget(20, 57, False)),
    ]
    publish_tables(
        __file__,
        (
            "1 and 100 samples, against a filter",
            rows,
            "The filter is told how many free samples it needs on average, and draws them in one "
            "call, at size k where the kernel can. Both sides have read the rules before. A speed "
            "below 0.5× would be twice as slow.",
        ),
        (
            "Ten samples that no filter would find",
            [time_rare_request(*request) for request in rare_requests],
            "Each is timed once. A model's first row includes setting it up.",
        ),
    )


main()
