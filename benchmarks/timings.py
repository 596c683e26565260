"""Every public function and command, on small and large inputs. It has no baseline."""

import os
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, cast

from harness import format_duration, measure_best_times, publish_tables, run_python  # isort: split

import numpy as np
import pandas as pd
from scipy import sparse

import repro
from repro import DPP, plots, theory

rng = np.random.default_rng(0)
temporary_directory = tempfile.TemporaryDirectory()
directory = Path(temporary_directory.name)
os.environ["REPRO_CACHE"] = (
    temporary_directory.name
)  # so that a data set's first call really parses it


def time_first_and_warm(name: str, call: Callable[[], object]) -> str:
    """Time the first call, which fills caches, and a later one if that is much faster."""
    start = time.perf_counter()
    call()
    first_seconds = time.perf_counter() - start
    warm_seconds = (
        measure_best_times(call, round_count=1, min_seconds=0.02)[0]
        if first_seconds < 5
        else first_seconds
    )
    text = (
        format_duration(warm_seconds)
        if first_seconds < 3 * warm_seconds + 0.01
        else f"{format_duration(first_seconds)}, then {format_duration(warm_seconds)}"
    )
    print(name, text, file=sys.stderr)
    return text


def create_mixture(kernel: str, n: int, t: int, size: float) -> repro.Mixture:
    def create_component() -> DPP:
        B = rng.normal(size=(n, 8)) * np.sqrt(size / n / 32)
        diagonal = rng.exponential(0.75 * size / n, n)
        if kernel == "low-rank":
            return DPP.from_factor(B, diagonal)
        skew = B @ np.roll(B, 1, axis=1).T * (kernel == "nonsymmetric")
        return DPP.from_likelihood(np.diag(diagonal) + B @ B.T + (skew - skew.T))

    return repro.Mixture([create_component() for _ in range(t)], np.full(t, 1 / t))


def create_operations(model: repro.Mixture, kernel: str) -> dict[str, Callable[[], object]]:
    n, k, path = len(model.items), round(model.mean_size()), directory / "model.npz"
    data = repro.Baskets(model.sample(1000, rng=0), model.items)
    quotas = [repro.Quota(range(n // 2), exactly=k // 2)]
    budget = [repro.Budget(1 + np.arange(n) % 5, at_most=2 * k)]
    t, load_model = min(len(model.weights), 8), partial(repro.load, path)
    return {
        "save": lambda: repro.save(model, path),
        "load": load_model,
        "load and first sample": lambda: load_model().sample(1, rng=0),
        "sample 1,000": lambda: model.sample(1000, rng=0),
        "sample 100, fixed size": lambda: model.sample(100, k, rng=0),
        "sample 100, quota and budget": lambda: model.sample(100, None, [*quotas, *budget], rng=0),
        "constraint_log_prob, quota": lambda: model.constraint_log_prob(None, quotas),
        "log_prob of 1,000": lambda: model.log_prob(data),
        "inclusion_prob of 1,000": lambda: model.inclusion_prob(data),
        "posterior of 1,000": lambda: model.posterior(data),
        "next_item_probs of 100": lambda: model.next_item_probs(data.take(range(100))),
        "recommend for 100": lambda: model.recommend(data.take(range(100))),
        "generating_function": lambda: model.generating_function(0.5),
        "size_distribution": model.size_distribution,
        "condition": lambda: model.condition([0], [1]),
        "restrict to half": lambda: model.restrict(range(n // 2)),
        "scale": lambda: model.scale(0.5),
        "complement, log_prob of one": lambda: model.complement().log_prob([range(n - k)]),
        "greedy, up to 10": lambda: model.greedy(min(k, 10)),
        "pairs in 1,000": lambda: repro.pairs(model, data),
        "segments of 1,000": lambda: repro.segments(data),
        "score on 1,000": lambda: repro.score(data, model),
        "fit, t ≤ 8, 20 iterations": lambda: repro.fit(data, t, kernel, max_iterations=20, rng=0),
        "notebook summary": model._repr_html_,
        "lift_heatmap as PNG": lambda: plots.png(plots.lift_heatmap(model)),
        "kernel_heatmaps as PNG": lambda: plots.png(plots.kernel_heatmaps(model)),
        "spectra as PNG": lambda: plots.png(plots.spectra(model)),
        "report_html": lambda: repro.report_html(model, data),
    }


def time_model_methods() -> list[dict[str, Any]]:
    for kernel in "symmetric", "nonsymmetric", "low-rank":  # imports and compiled code load once
        for call in create_operations(create_mixture(kernel, 6, 2, 3), kernel).values():
            call()
    table = {}
    for kernel, n, t, size in (
        ("symmetric", 5, 1, 3),
        ("symmetric", 100, 64, 5),
        ("symmetric", 1000, 2, 100),
        ("nonsymmetric", 300, 4, 10),
        ("low-rank", 16_000, 64, 10),
        ("low-rank", 4000, 4, 1000),
    ):
        model = create_mixture(kernel, n, t, size)
        title = f"{kernel}, n = {n:,}, t = {t}, size {model.mean_size():.0f}"
        calls = create_operations(model, kernel).items()
        table[title] = {name: time_first_and_warm(f"{title}: {name}", call) for name, call in calls}
    return pd.DataFrame(table).reset_index(names="operation").to_dict("records")


def time_other_functions() -> list[dict[str, Any]]:
    ids, items = np.sort(rng.integers(100_000, size=10**6)), rng.integers(16_000, size=10**6)
    long_table = pd.DataFrame({"basket": ids, "item": items.astype(str)})
    indicator_frame = pd.DataFrame(
        rng.random((10_000, 200)) < 0.05, columns=long_table.item.unique()[:200]
    )
    long_table.to_csv(directory / "long.csv", index=False)
    long_table.to_parquet(directory / "long.parquet")
    long_table[:100_000].to_excel(directory / "long.xlsx", index=False)
    indicator_frame.astype(int).add_prefix("sku ").to_csv(directory / "matrix.csv", index=False)
    (directory / "lines.dat").write_text("\n".join(long_table.groupby("basket").item.agg(" ".join)))
    graph = sparse.triu(sparse.random_array((1000, 1000), density=0.0205, rng=0), 1)
    q = dict.fromkeys(map(tuple, map(np.flatnonzero, np.ndindex((2,) * 14))), 2.0**-14)
    coverage_matrix, similarity = (
        rng.random((500, 200)) < 0.05,
        create_mixture("symmetric", 50, 1, 5).components[0],
    )
    observed_subsets, features = (
        similarity.sample(1000, rng=0),
        list(rng.normal(size=(1000, 50, 5))),
    )
    calls: dict[str, Callable[[], object]] = {
        f"read_baskets: {name}, {description}": partial(repro.read_baskets, directory / name)
        for name, description in (
            ("lines.dat", "a million items"),
            ("long.csv", "a million rows"),
            ("long.parquet", "a million rows"),
            ("long.xlsx", "100,000 rows"),
            ("matrix.csv", "10,000 × 200"),
        )
    }
    dense_dpp, B = (
        create_mixture("symmetric", 1000, 1, 50).components[0],
        rng.normal(size=(16_000, 50)),
    )
    L, K, small_mixture = (
        dense_dpp.likelihood_kernel,
        dense_dpp.marginal_kernel,
        create_mixture("symmetric", 20, 2, 4),
    )
    rows = list(repro.read_baskets(long_table))
    calls |= {
        "from_likelihood, n = 1,000": lambda: DPP.from_likelihood(L),
        "from_marginal, n = 1,000": lambda: DPP.from_marginal(K),
        "from_factor, 16,000 × 50": lambda: DPP.from_factor(B),
        "K from L, n = 1,000": lambda: DPP.from_likelihood(L).marginal_kernel,
        "L from K, n = 1,000": lambda: DPP.from_marginal(K).likelihood_kernel,
        "sample_with, 1,000 samples": lambda: small_mixture.sample_with(
            lambda dpp, rng: dpp.sample(1, rng=rng)[0], 1000, rng=0
        ),
        "Baskets and split, a million items": lambda: repro.Baskets(rows).split(rng=0),
        "online_retail": repro.datasets.online_retail,
        "online_retail_names": repro.datasets.online_retail_names,
        "baby_registry": lambda: repro.datasets.baby_registry("feeding"),
        "read_baskets: DataFrame, a million rows": lambda: repro.read_baskets(long_table),
        f"cut of 1,000 nodes and {graph.nnz:,} edges, and 1,000 samples": lambda: theory.cut(
            graph + graph.T
        ).sample(1000, rng=0),
        "coverage of 500 × 200": lambda: theory.coverage(coverage_matrix, np.ones(200)),
        "pseudo_boolean of 16,384 terms": lambda: theory.pseudo_boolean(q, range(14)),
        "exact_mixture on 14 items": lambda: theory.exact_mixture(q, range(14)),
        "approximate_mixture, t = 1,024": lambda: theory.approximate_mixture(q, range(14), 1024),
        "fit_quality, 1,000 × 50 items": lambda: repro.fit_quality(
            observed_subsets, features, cast(repro.DPP, similarity)
        ),
        "select, 1,000 baskets of 50 items": lambda: repro.select(observed_subsets, rng=0),
    }
    return [{"call": name, "time": time_first_and_warm(name, call)} for name, call in calls.items()]


def time_riemannian_functions() -> list[dict[str, Any]]:
    def create_calls(n: int, count: int) -> dict[str, Callable[[], object]]:
        model = create_mixture("symmetric", n, 3, 5)
        data = repro.Baskets(model.sample(count, rng=0), model.items)

        def create_fit_call(geometry: str, optimizer: str) -> Callable[[], object]:
            protocol = repro.Riemannian(geometry, optimizer, max_evaluations=100)
            return partial(repro.fit, data, 3, protocol=protocol, rng=0)

        short_fits = {"short": {"max_iterations": 20}}
        return {
            "manifold_problem and a model's point": lambda: repro.manifold_problem(data, 3).point(
                model
            ),
            "100 evaluations, Bures–Wasserstein CG": create_fit_call(
                "bures-wasserstein", "conjugate-gradient"
            ),
            "100 evaluations, affine-invariant TR": create_fit_call(
                "affine-invariant", "trust-regions"
            ),
            "fit from init, 20 iterations": lambda: repro.fit(data, init=model, max_iterations=20),
            "compare, 4 seeds of 20 iterations": lambda: repro.compare(
                data, data, short_fits, seeds=4
            ),
            "matched_kernels as PNG": lambda: plots.png(plots.matched_kernels(model, model)),
        }

    table = {}
    for n, count in (10, 1000), (30, 200_000), (300, 10_000):
        title = f"n = {n}, {count:,} baskets"
        named_calls = create_calls(n, count).items()
        table[title] = {
            name: time_first_and_warm(f"{title}: {name}", call) for name, call in named_calls
        }
    return pd.DataFrame(table).reset_index(names="operation").to_dict("records")


def time_commands() -> list[dict[str, Any]]:
    rows = []
    for kernel, n, t in ("symmetric", 20, 5), ("low-rank", 16_000, 32):
        model, path, data = (
            create_mixture(kernel, n, t, 5),
            directory / "model.npz",
            directory / "baskets.dat",
        )
        repro.save(model, path)
        data.write_text("\n".join(" ".join(map(str, b)) for b in model.sample(2000, rng=0)))
        command_lines: list[list[object]] = [
            ["--help"],
            ["sample", path, "--include", 0, "-k", 4],
            ["complete", path, 0, 1],
            ["score", path, data],
            ["report", path, "--data", data, "--out", directory / "report.html"],
        ]
        for arguments in command_lines[n > 20 :]:
            with tempfile.TemporaryDirectory() as cache_directory:
                cold_seconds, *warm_seconds = (
                    run_python("-m", "repro", *arguments, NUMBA_CACHE_DIR=cache_directory)[1]
                    for _ in range(3)
                )
            row = {"command": f"`repro {arguments[0]}`", "model": f"{kernel}, n = {n:,}, t = {t}"}
            rows.append(
                row
                | {
                    "cold": format_duration(cold_seconds),
                    "warm": format_duration(min(warm_seconds)),
                }
            )
    return rows


def time_notebooks() -> list[dict[str, Any]]:
    rows = []
    for path in sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb")):
        _, seconds, _ = run_python("-m", "jupyter", "execute", path)
        rows.append({"notebook": path.name, "time": format_duration(seconds)})
    return rows


publish_tables(
    __file__,
    ("Commands", time_commands(), "Cold includes compiling, which happens once after installing."),
    (
        "Models",
        time_model_methods(),
        "Two times are a first call, which fills caches, and a later one.",
    ),
    (
        "Geometries and comparisons, t = 3",
        time_riemannian_functions(),
        "CG is conjugate gradient, and TR trust regions. A first call may load Pymanopt or start "
        "workers.",
    ),
    ("Files, constructions and other learning", time_other_functions(), ""),
    ("Notebooks", time_notebooks(), "Each runs from its first cell to its last, in a new kernel."),
)
