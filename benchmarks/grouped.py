"""Grouped mixtures: a training step against JAX, growth with size, and inference on a catalogue."""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness import (
    format_comparison,
    format_duration,
    measure_best_times,
    pin_to_one_core,
    publish_tables,
    run_python,
)

# isort: split

import numpy as np
from jax_grouped import create_loss, create_step_call

import repro
from repro.datasets.download import find_local_file
from repro.learning.grouped.adam import AdamOptimizer
from repro.learning.grouped.training import BATCH_SIZE, NetworkTrainer, TrainingConfig

# Bundles of four items, with a long tail of popularity.
SYNTHETIC_DATA_SCRIPT = """
import sys, time
import numpy as np
import repro
from repro.data.labels import Labels
from repro.numerics.subsets import Sets
n, count = map(int, sys.argv[1:3])
rng = np.random.default_rng(0)
popularity = 1 / np.arange(10, n // 4 + 10)
basket_indices = np.repeat(np.arange(count), rng.geometric(0.25, count))
bundles = rng.choice(n // 4, len(basket_indices), p=popularity / popularity.sum())
rows, columns = np.nonzero(rng.random((len(basket_indices), 4)) < 0.6)
sets = Sets.from_pairs(basket_indices[rows], 4 * bundles[rows] + columns, count)
baskets = repro.Baskets._from_sets(sets, Labels(range(n)))
"""
SCALING_SCRIPT = """
repro.fit(baskets[:2000], 512, "grouped", max_iterations=20)
start = time.perf_counter()
result = repro.fit(baskets, 512, "grouped", rng=0, max_iterations=250)
print(baskets.sizes.sum(), time.perf_counter() - start)
"""
WRITE_SCRIPT = """
with open(sys.argv[3], "w") as file:
    file.writelines(" ".join(f"i{item}" for item in basket) + "\\n" for basket in baskets if basket)
"""


def read_catalogue(name: str) -> repro.Baskets:
    path = find_local_file([name], None) or sys.exit(
        f"put {name} in the directory named by REPRO_DATA"
    )
    return repro.read_baskets(path)


def time_million_baskets() -> dict[str, str]:
    with tempfile.TemporaryDirectory() as directory:
        path, model_path = Path(directory) / "baskets.txt", Path(directory) / "model.npz"
        run_python("-c", SYNTHETIC_DATA_SCRIPT + WRITE_SCRIPT, 5_000, 1_010_000, path)
        _, elapsed_seconds, memory = run_python("-m", "repro", "fit", path, "--out", model_path)
        count = len(path.read_bytes().splitlines())
    return {
        "baskets": f"{count:,}",
        "time": format_duration(elapsed_seconds),
        "peak": f"{memory:.0f} MB",
    }


def time_synthetic_fit(n: int, count: int) -> dict[str, str]:
    output, _, memory = run_python("-c", SYNTHETIC_DATA_SCRIPT + SCALING_SCRIPT, n, count)
    occurrences, seconds = output.split()
    row = {"items": f"{n:,}", "item occurrences": f"{int(occurrences):,}"}
    return row | {"time": format_duration(float(seconds)), "peak": f"{memory:.0f} MB"}


def time_training_step(name: str, baskets: repro.Baskets) -> dict[str, str]:
    """Both sides start from the groups and parameters that a real fit has after 300 steps."""
    n, rng = len(baskets.items), np.random.default_rng(0)
    sets = baskets[baskets.sizes > 0]._sets
    trainer = NetworkTrainer(TrainingConfig(sets, n, True, 32, 1.0, 1000), 512, rng)
    next(progress for progress in trainer.run_rounds() if progress.step_count >= 300)
    likelihood, start = trainer.optimizer.likelihood, trainer.optimizer.parameters
    batch = sets.take(rng.permutation(len(sets))[:BATCH_SIZE]).map_indices(
        likelihood.partition.inverse_order
    )
    points, optimizer = trainer.sample_points(), AdamOptimizer(likelihood, start, 1e-4)
    loss = create_loss(likelihood.partition, trainer.frequencies, batch)
    np.testing.assert_allclose(
        -loss(start, points), likelihood.compute_value(start, points, batch), rtol=1e-4
    )
    times = measure_best_times(
        lambda: optimizer.step(points, batch, 1e-3),
        create_step_call(loss, start, points),
        min_seconds=0.5,
    )
    return {
        "data": name,
        "items": f"{n:,}",
        "a basket": f"{sets.sizes.mean():.1f}",
        **format_comparison(times[0], times[1]),
    }


def create_operations(
    model: repro.Mixture, baskets: repro.Baskets
) -> dict[str, Callable[[Any], Any]]:
    frequent_items = [model.items[i] for i in np.argsort(-baskets.frequencies)[:200]]
    constraints = [repro.Quota(frequent_items[:10], exactly=2)]
    return {
        "log_prob of 1,000 baskets": lambda m: m.log_prob(baskets[:1000]),
        "next_item_probs of 100": lambda m: m.next_item_probs(baskets[:100]),
        "item_probs": lambda m: m.item_probs(),
        "condition on 2 items": lambda m: m.condition(frequent_items[:2]),
        "restrict to 10 items": lambda m: m.restrict(frequent_items[:10]),
        "size_distribution": lambda m: m.size_distribution(),
        "greedy(5)": lambda m: m.greedy(5),
        "1,000 samples": lambda m: m.sample(1000, rng=0),
        "100 samples of 5 items": lambda m: m.sample(100, 5, rng=0),
        "10 of those, with a quota": lambda m: m.sample(10, 5, constraints, rng=0),
    }


def time_first_call(call: Callable[[Any], Any], model_path: Path) -> float:
    models = iter([repro.load(model_path) for _ in range(3)])
    return measure_best_times(lambda: call(next(models)), round_count=2, min_seconds=0)[0]


def time_inference(data: dict[str, repro.Baskets]) -> list[dict[str, str]]:
    """Each call is the first on a newly loaded model, so its caches are empty."""
    rows: dict[str, dict[str, str]] = {}
    for name, baskets in data.items():
        model = repro.fit(baskets, kernel="grouped", rng=0, separate_empty=True, jobs=-1).model
        with tempfile.TemporaryDirectory() as directory:
            repro.save(model, path := Path(directory) / "model.npz")
            rows.setdefault("file", {})[name] = f"{path.stat().st_size / 1e6:.1f} MB"
            for title, call in create_operations(model, baskets).items():
                seconds = time_first_call(call, path)
                rows.setdefault(title, {})[name] = format_duration(seconds)
    return [{"": title, **row} for title, row in rows.items()]


catalogues = {
    "Online Retail": read_catalogue("online-retail.csv.gz"),
    "Belgian retail": read_catalogue("belgian-retail.dat.gz"),
}
million_rows, inference_rows = [time_million_baskets()], time_inference(catalogues)
pin_to_one_core()
scaling_rows = [
    time_synthetic_fit(n, count) for n in (2_000, 20_000) for count in (20_000, 200_000)
]
small_datasets = {
    name: repro.datasets.density_benchmark(name).train for name in ("amzn_apparel", "baudio")
}
step_rows = [
    time_training_step(name, baskets) for name, baskets in (small_datasets | catalogues).items()
]
publish_tables(
    __file__,
    (
        "A training step against jitted JAX",
        step_rows,
        "1,024 baskets and 128 components, with Adam's update, in single precision on one core.",
    ),
    (
        "A fit of 250 steps at ten times the size",
        scaling_rows,
        "One network on synthetic baskets. Peaks include Python and its libraries.",
    ),
    ("`repro fit` on a million synthetic baskets of 5,000 items", million_rows, "On all cores."),
    (
        "Using a default grouped fit",
        inference_rows,
        "2,048 components. Each call is the first on a freshly loaded model.",
    ),
)
