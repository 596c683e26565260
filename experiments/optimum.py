"""Table 2 at the optimum: each model solved on a compact manifold, and checked to second order."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import repro
from repro.study.executor import execute_tasks
from repro.study.published import TABLE_2
from repro.study.run_metrics import WEIGHT_COLUMN_PREFIX, get_weight_columns
from repro.study.runs import RunResult
from repro.study.settings import MODELS, parse_model_name
from repro.study.study import Study
from repro.study.tables import TableSection, format_mean_sd

SEED_COUNT = 5
QUICK_MODELS = "dpp", "nonsymmetric"
# An eigenvalue of K within this distance of 0 or 1 counts as equal to it.
BOUNDARY_TOLERANCE = 1e-8


def run_experiment(study: Study) -> None:
    split = train, _ = study.split_baskets()
    model_names = QUICK_MODELS if study.is_quick else MODELS
    seeds = range(1 if study.is_quick else SEED_COUNT)
    initial_runs = study.create_runs(split, "converged", model_names, seeds)
    initial_table, initial_results = study.execute_runs("Default solver", initial_runs)
    protocol = repro.Riemannian("grassmann", "trust-regions", precondition=True)
    runs = [
        replace(run, settings=run.settings | {"init": initial_result.model})
        for run, initial_result in zip(
            study.create_runs(split, protocol, model_names, seeds), initial_results, strict=True
        )
    ]
    runs_table, results = study.execute_runs("Optimum", runs)

    tasks = {
        index: partial(describe_optimum, train, result) for index, result in enumerate(results)
    }
    rows = dict(execute_tasks(tasks, "Certificates", study.jobs, 0.0, study.scheduler))
    runs_table = runs_table.drop(columns="gradient_norm").join(
        pd.DataFrame.from_dict(rows, "index")
    )
    runs_table["initial_train_kl"] = initial_table.train_kl
    best_runs = runs_table.loc[runs_table.groupby("model", sort=False).train_kl.idxmin()]
    for index, model_name in best_runs.model.items():
        repro.save(results[index].model, study.get_result_path(f"optimum/models/{model_name}.npz"))
    study.write_csv("optimum/runs.csv", runs_table)
    study.write_provenance("optimum", [study.baskets], seeds=len(seeds))
    study.write_tables(
        "optimum/optimum.md",
        build_kl_section(runs_table, best_runs, study.uses_paper_data),
        build_certificate_section(runs_table),
        build_spectrum_section(runs_table, best_runs, results),
    )


def describe_optimum(train: repro.Baskets, result: RunResult) -> dict[str, object]:
    with threadpool_limits(1):
        row: dict[str, object] = asdict(repro.check_optimality(train, result.model))
    eigenvalues = [np.linalg.eigvals(dpp.marginal_kernel) for dpp in result.model.components]
    for name, boundary in ("zero_eigenvalues", 0), ("unit_eigenvalues", 1):
        counts = np.sum(np.abs(np.array(eigenvalues) - boundary) < BOUNDARY_TOLERANCE, axis=1)
        row[name] = ", ".join(map(str, counts))
    row["evaluations"] = result.history["evaluations"][-1]
    return row | get_weight_columns(result.model)


def build_kl_section(
    runs_table: pd.DataFrame, best_runs: pd.DataFrame, has_published_rows: bool
) -> TableSection:
    rows = []
    for _, best_run in best_runs.iterrows():
        model_runs = runs_table[runs_table.model == best_run.model]
        weights = best_run.filter(like=WEIGHT_COLUMN_PREFIX).dropna()
        row = {
            "model": parse_model_name(best_run.model).label,
            "training KL": format_mean_sd(model_runs.train_kl),
            "test KL": format_mean_sd(model_runs.test_kl),
            "best: training": f"{best_run.train_kl:.5f}",
            "best: test": f"{best_run.test_kl:.3f}".replace("inf", "∞"),
            "best: λ": ", ".join(f"{weight:.3f}" for weight in weights),
        }
        if has_published_rows:
            published = TABLE_2[best_run.model]
            row["published: training, test"] = f"{published.train:.3f}, {published.test:.3f}"
        rows.append(row)
    note = (
        f"Mean ± standard deviation over {runs_table.seed.nunique()} seeds, with no penalty. Each "
        "run continues the default solver's fit by preconditioned trust regions, on the Grassmann "
        "manifold, or the Stiefel manifold for the nonsymmetric DPP. The best run has the lowest "
        "training KL."
    )
    return "Table 2 at the optimum: KL divergence in bits", pd.DataFrame(rows), note


def build_certificate_section(runs_table: pd.DataFrame) -> TableSection:
    rows = []
    for model_name, runs in runs_table.groupby("model", sort=False):
        rows.append(
            {
                "model": parse_model_name(model_name).label,
                "certified": f"{runs.is_second_order_stationary.sum()} of {len(runs)}",
                "largest gradient norm": f"{runs.gradient_norm.max():.1e}",
                "smallest Hessian eigenvalue": f"{runs.min_hessian_eigenvalue.min():.1e}",
                "largest gain in KL": f"{(runs.initial_train_kl - runs.train_kl).max():.1e}",
                "median evaluations": f"{runs.evaluations.median():,.0f}",
            }
        )
    note = (
        "A certified run has a gradient norm below 1e-6, and no Hessian eigenvalue below −1e-6. "
        "That makes it a second-order stationary point, and not necessarily the global minimum. "
        "The gain in training KL and the evaluations count from the default solver's fit."
    )
    return "Certificates", pd.DataFrame(rows), note


def build_spectrum_section(
    runs_table: pd.DataFrame, best_runs: pd.DataFrame, results: Sequence[RunResult]
) -> TableSection:
    rows = []
    for index, run in best_runs.iterrows():
        kernels = [dpp.marginal_kernel for dpp in results[index].model.components]
        eigenvalues = np.linalg.eigvals(kernels)
        distances = np.minimum(np.abs(eigenvalues), np.abs(eigenvalues - 1))
        boundary_distance = distances[distances < BOUNDARY_TOLERANCE].max(initial=0.0)
        interior_distance = distances[distances >= BOUNDARY_TOLERANCE].min(initial=1.0)
        rows.append(
            {
                "model": parse_model_name(run.model).label,
                "equal to 0": run.zero_eigenvalues,
                "equal to 1": run.unit_eigenvalues,
                "largest distance of these": f"{boundary_distance:.0e}",
                "smallest distance of the others": f"{interior_distance:.0e}",
            }
        )
    note = (
        "Counts for each component of the best run, in order of decreasing weight; runs.csv has "
        f"all {len(runs_table)} runs. An eigenvalue counts if its distance from 0 or 1 is below "
        f"{BOUNDARY_TOLERANCE:g}. The eigenvalue 1 makes L infinite."
    )
    return "Eigenvalues of K on the boundary", pd.DataFrame(rows), note


if __name__ == "__main__":
    from repro.cli import run_script

    run_script(__file__)
