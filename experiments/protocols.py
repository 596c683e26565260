"""Table 2 under all three protocols, their convergence, and the nonsymmetric initialization."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.figure import Figure

from repro import plots
from repro.plots.style import move_legend_below
from repro.study.published import TABLE_2
from repro.study.runs import RunResult, RunSpec, group_histories
from repro.study.settings import MODELS, PAPER_SEEDS, PROTOCOLS, parse_model_name
from repro.study.study import Study
from repro.study.tables import TableSection, format_mean_sd

SKEW_SCALES = {"0.05": 0.05, "1/√n (default)": 20**-0.5, "0.3": 0.3, "1": 1.0}


def run_experiment(study: Study) -> None:
    split = study.split_baskets()
    seeds = PAPER_SEEDS[:1] if study.is_quick else PAPER_SEEDS
    protocol_runs = [
        run for protocol in PROTOCOLS for run in study.create_runs(split, protocol, MODELS, seeds)
    ]
    runs_table, results = study.execute_runs("Protocols", protocol_runs)
    settings = {**parse_model_name("nonsymmetric").fit_options, "protocol": "paper"}
    skew_scale_runs = [
        RunSpec(
            {"start": label, "seed": seed}, *split, {**settings, "skew_scale": scale, "rng": seed}
        )
        for label, scale in SKEW_SCALES.items()
        for seed in seeds
    ]
    skew_scale_table, _ = study.execute_runs("Nonsymmetric starts", skew_scale_runs)

    include_published = not study.simulated_baskets
    stop_counts = pd.crosstab(runs_table.protocol, runs_table.stop_reason).loc[list(PROTOCOLS)]
    sections = [
        build_kl_section(runs_table, "train", "Training", include_published),
        build_kl_section(runs_table, "test", "Test", include_published),
        ("Stop reasons", stop_counts.reset_index(), ""),
        build_skew_scale_section(skew_scale_table),
    ]
    study.write_csv("protocols/runs.csv", runs_table)
    study.write_csv("protocols/starts.csv", skew_scale_table)
    study.write_provenance(
        "protocols", [study.baskets], seeds=len(seeds), skew_scales=list(SKEW_SCALES.values())
    )
    study.write_tables("protocols/protocols.md", *sections)
    figure = plot_convergence(runs_table, results, include_published)
    title = "Training KL above the best run's: median and range over seeds"
    study.write_figure("convergence", figure, title + "; dotted: published" * include_published)


def build_kl_section(
    runs_table: pd.DataFrame, split_name: str, split_title: str, include_published: bool
) -> TableSection:
    table = runs_table.pivot_table(
        f"{split_name}_kl", "model", "protocol", aggfunc=format_mean_sd, sort=False
    )
    if include_published:
        published_kls = [getattr(TABLE_2[model_name], split_name) for model_name in table.index]
        table.insert(0, "published", [f"{kl:.3f}" for kl in published_kls])
    return f"{split_title} KL in bits by protocol, no penalty", table.reset_index(), ""


def build_skew_scale_section(runs_table: pd.DataFrame) -> TableSection:
    table = (
        runs_table.groupby("start", sort=False)[["train_kl", "test_kl"]]
        .agg(format_mean_sd)
        .reset_index()
    )
    table.columns = ["standard deviation of B and C", "training KL", "test KL"]
    return "The nonsymmetric row by its start, `paper` protocol", table, ""


def plot_convergence(
    runs_table: pd.DataFrame, results: Sequence[RunResult], include_published: bool
) -> Figure:
    figure, axes = plots.panels(len(MODELS), 3.8, 2.9)
    for ax, model_name in zip(axes, MODELS, strict=True):
        model_runs = runs_table[runs_table.model == model_name]
        min_kl = model_runs.train_kl.min()
        histories = group_histories(model_runs, "protocol", results)
        plots.convergence(histories, "iteration", ax=ax, optimum=min_kl)
        if include_published:
            ax.axhline(TABLE_2[model_name].train - min_kl, color="black", ls=":", lw=1)
        plots.log_axis(ax, [1, 10, 100, 1000])
        ax.set(title=parse_model_name(model_name).label, xlim=(1, 2000), ylim=(1e-4, 20))
        ax.label_outer()
    move_legend_below(figure, axes, len(PROTOCOLS))
    return figure


if __name__ == "__main__":
    from repro.cli import run_script

    run_script(__file__)
