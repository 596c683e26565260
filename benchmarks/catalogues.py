"""`repro fit` on whole catalogues: quality, time and memory, and the time of queries on the fit."""

import json
import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from harness import format_duration, publish_tables, run_python  # isort: split

import numpy as np
from threadpoolctl import threadpool_limits

import repro
from repro import evaluation
from repro.datasets.download import find_local_file

FILES = "groceries.csv", "online-retail.csv.gz", "belgian-retail.dat.gz"
FIT_OPTIONS = (), ("--kernel", "diagonal")
EASE_RIDGES = 10, 30, 100, 300, 1000, 3000
SAMPLE_COUNT = 20_000
SCALING_SCRIPT = """
import resource, sys, time
import numpy as np
import repro
n, count = map(int, sys.argv[1:])
rng = np.random.default_rng(0)
popularity = 1 / np.arange(10, n + 10)
sizes = rng.geometric(0.1, count)
items = rng.choice(n, sizes.sum(), p=popularity / popularity.sum())
baskets = repro.Baskets(np.split(items, np.cumsum(sizes)[:-1]), range(n))
repro.fit([[0], [0, 1]], 2, "low-rank")
start = time.perf_counter()
result = repro.fit(baskets, 4, "low-rank", rank=8, max_iterations=50, rng=0)
print(baskets.sizes.sum(), (time.perf_counter() - start) / result.iterations)
"""


def create_ease_ranker(train: repro.Baskets, ridge: float) -> evaluation.Ranker:
    with threadpool_limits(os.cpu_count()):  # this part is not timed
        return evaluation.ease_ranker(train, ridge)


def evaluate_ease(train: repro.Baskets, test: repro.Baskets) -> dict[str, str]:
    inner_train, validation = train.split(0.2, rng=0)
    ridge = max(
        EASE_RIDGES,
        key=lambda r: evaluation.hit_rate(validation, create_ease_ranker(inner_train, r)),
    )
    ranker = create_ease_ranker(train, ridge)
    scores = evaluation.ranking_scores(test, ranker)
    scores["half_basket_recall"] = evaluation.half_basket_recall(test, ranker)
    return format_scores(f"EASE, ridge {ridge} by validation", scores)


def format_scores(method: str, scores: dict[str, float]) -> dict[str, str]:
    likelihood = f"{scores['log_likelihood']:.3f}" if "log_likelihood" in scores else ""
    return {
        "method": method,
        "log-likelihood": likelihood,
        "top-10 hit rate": f"{scores['hit_rate']:.1f}%",
        "half-basket recall": f"{scores['half_basket_recall']:.1f}%",
        "mean percentile rank": f"{scores['mean_percentile_rank']:.2f}",
    }


def benchmark_catalogue(path: Path, default_fit: Path) -> tuple[str, list[dict[str, str]], str]:
    rows, choices = [], []
    for options in FIT_OPTIONS:
        model_path = default_fit.with_name("pinned.npz") if options else default_fit
        call = "-m", "repro", "fit", path, "--json", "--out", model_path
        output, elapsed_seconds, memory = run_python(*call, *options)
        result, size = json.loads(output), f"{model_path.stat().st_size / 1e6:.1f} MB"
        measurements = {
            "time": format_duration(elapsed_seconds),
            "peak": f"{memory:.0f} MB",
            "file": size,
        }
        rows.append(
            format_scores(f"`{' '.join(['repro fit', *options])}`", result["model"]) | measurements
        )
        choices.append(result["choice"])
    independent_scores = result["independent"] | result["popularity"]
    rows.append(format_scores("independent items, or popularity", independent_scores))
    rows.append(format_scores("item co-occurrence", result["cooccurrence"]))
    rows.append(
        evaluate_ease(*repro.read_baskets(path).split(0.2, rng=0))
    )  # the command's own split
    title = f"{path.name}: {result['baskets']:,} baskets, {result['items']:,} items"
    return title, rows, f"`repro fit` chose {choices[0]}."


def compare_small_baskets(path: Path, model_file: Path) -> dict[str, str]:
    observed_sizes = repro.read_baskets(path).sizes
    sampled_sizes = np.array(list(map(len, repro.load(model_file).sample(SAMPLE_COUNT, rng=0))))
    row = {"data": path.name}
    for name, size in ("empty", 0), ("single", 1):
        row[f"{name}: data"] = f"{np.mean(observed_sizes == size):.1%}"
        row[f"{name}: drawn"] = f"{np.mean(sampled_sizes == size):.1%}"
    return row


def time_queries(path: Path, model_file: Path) -> dict[str, str]:
    """Time each query, in Python and as a command."""
    baskets, model, directory = repro.read_baskets(path), repro.load(model_file), model_file.parent
    item, frequent_items = baskets[0][0], baskets.top(100).items
    constraints = [
        repro.Quota(frequent_items, at_most=3),
        repro.Quota(model.items[-100:], at_least=2),
    ]
    incidence = baskets._sets.to_sparse(len(baskets.items))
    estimator = repro.estimator.DPPMixture(8, kernel="diagonal", max_iter=20, random_state=0)
    segmentations = []
    calls: dict[str, Callable[[], object]] = {
        "`recommend`, the first basket": lambda: model.recommend([[item]]),
        "`recommend`, one more": lambda: model.recommend([[item]]),
        "`recommend`, 1,000 baskets": lambda: model.recommend(baskets[:1000]),
        "`pairs`": lambda: repro.pairs(model, baskets),
        "`segments`": lambda: segmentations.append(repro.segments(baskets)),
        "`greedy(10)` with two quotas": lambda: model.greedy(10, constraints),
        "`DPPMixture`, 8 diagonal, 20 iterations": lambda: estimator.fit(incidence).score(
            incidence
        ),
    }
    times = {}
    for name, call in calls.items():
        start = time.perf_counter()
        call()
        times[name] = format_duration(time.perf_counter() - start)
    commands = {
        "complete": (model_file, item),
        "pairs": (model_file, path),
        "segments": (path,),
        "score": (model_file, path, "--drop-unknown"),
        "report": (model_file, "--data", path, "--out", directory / "report.html"),
    }
    for name, arguments in commands.items():
        times[f"`repro {name}`"] = format_duration(run_python("-m", "repro", name, *arguments)[1])
    return times | {
        "segments found (stability)": f"{len(segmentations[0])} ({segmentations[0].stability:.2f})"
    }


sections, size_rows, measurements = [], [], {}
for name in FILES:
    path = find_local_file([name], None) or sys.exit(
        f"put {name} in the directory named by REPRO_DATA"
    )
    with tempfile.TemporaryDirectory() as directory:
        default_fit = Path(directory) / "model.npz"
        sections.append(benchmark_catalogue(path, default_fit))
        size_rows.append(compare_small_baskets(path, default_fit))
        measurements[name] = time_queries(path, default_fit)
cost_rows = [
    {"": call} | {name: measurements[name][call] for name in FILES}
    for call in measurements[FILES[0]]
]

scaling_rows = []
for n, count in (2_000, 20_000), (20_000, 20_000), (2_000, 200_000), (20_000, 200_000):
    output, _, memory = run_python("-c", SCALING_SCRIPT, n, count)
    occurrences, seconds = output.split()
    row = {"items": f"{n:,}", "item occurrences": f"{int(occurrences):,}"}
    scaling_rows.append(
        row | {"an iteration": format_duration(float(seconds)), "peak": f"{memory:.0f} MB"}
    )

NOTE = "Four components of rank 8 on synthetic baskets. Peaks include Python and its libraries."
publish_tables(
    __file__,
    *sections,
    (
        "The fraction of empty and single-item baskets",
        size_rows,
        f"{SAMPLE_COUNT:,} draws of the default fit.",
    ),
    ("Answers from the default fit", cost_rows, "Each is timed once, on one core."),
    ("Low-rank fits at ten times the size", scaling_rows, NOTE),
)
