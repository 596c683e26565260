"""The published DPP learning methods beside ours: solvers, and families at catalogue scale."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.figure import Figure

import repro
from repro import plots
from repro.plots.style import move_legend_below
from repro.study.family_comparison import build_family_section, compare_families
from repro.study.published import REGISTRY_LOG_LIKELIHOODS
from repro.study.runs import RunResult
from repro.study.solver_comparison import (
    check_published_values,
    compare_solver_times,
    compute_log_likelihoods,
)
from repro.study.study import Study

MAX_ITERATIONS = 2000
CHECK_SEED_COUNT = 10


def run_experiment(study: Study) -> None:
    categories = ["furniture"] if study.is_quick else list(REGISTRY_LOG_LIKELIHOODS)
    registries = {
        category: repro.datasets.baby_registry(category, data=study.data_path)
        for category in categories
    }
    catalogues = {categories[0]: registries[categories[0]]}
    if not study.is_quick:
        catalogues["Online Retail"] = repro.datasets.online_retail(None, data=study.data_path)

    max_iterations = 50 if study.is_quick else MAX_ITERATIONS
    solver_runs, results, time_section = compare_solver_times(study, registries, max_iterations)
    seeds = range(1 if study.is_quick else CHECK_SEED_COUNT)
    published_runs, published_section = check_published_values(study, registries, seeds)
    comparisons = {name: compare_families(study, name, data) for name, data in catalogues.items()}
    validation_tables, score_tables = zip(*comparisons.values(), strict=True)

    study.write_csv("baselines/solvers.csv", solver_runs)
    study.write_csv("baselines/published.csv", published_runs)
    study.write_csv("baselines/validation.csv", pd.concat(validation_tables))
    study.write_csv("baselines/scores.csv", pd.concat(score_tables))
    study.write_provenance(
        "baselines", (registries | catalogues).values(), max_iterations=max_iterations
    )
    family_sections = map(build_family_section, catalogues, score_tables, strict=True)
    study.write_tables("baselines/baselines.md", time_section, published_section, *family_sections)
    title = "Training log-likelihood below the best solver's, from one shared start"
    study.write_figure("baselines", plot_solvers(solver_runs, results), title)


def plot_solvers(runs_table: pd.DataFrame, results: Sequence[RunResult]) -> Figure:
    categories = runs_table.groupby("category", sort=False)
    column_count = min(len(categories), 5)
    figure, axes = plots.panels(len(categories), 2.7, 2.3, column_count)
    for ax, (category, runs) in zip(axes, categories, strict=True):
        histories = {}
        for index, protocol in runs.protocol.items():
            history = pd.DataFrame(results[index].history)
            history["kl"] = -compute_log_likelihoods(results[index])
            histories[protocol] = history.iloc[1:]  # a log axis cannot show the start, at 0 s
        plots.convergence(histories, ax=ax, optimum=-runs.train_log_likelihood.max())
        ax.set(title=category, xscale="log", xlim=(1e-3, 50), ylim=(1e-4, 30), ylabel="gap (nats)")
        ax.label_outer()
    for ax in axes[-column_count:]:  # the last row may be incomplete
        ax.set_xlabel("seconds")
        ax.tick_params(labelbottom=True)
    move_legend_below(figure, axes, runs_table.protocol.nunique())
    return figure


if __name__ == "__main__":
    from repro.cli import run_script

    run_script(__file__)
