"""Each geometry with each Pymanopt optimizer, from the same initial points and on equal budgets."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import repro
from repro import plots
from repro.numerics.arrays import Array
from repro.plots.style import move_legend_below
from repro.study.geometry_controls import compare_convergence_speeds, measure_affine_invariant_gaps
from repro.study.runs import RunResult, group_histories
from repro.study.settings import parse_model_name
from repro.study.study import Study
from repro.study.tables import TableSection

MODELS = "t2", "t3", "t5"
OPTIMIZERS = "steepest-descent", "conjugate-gradient", "l-bfgs", "trust-regions"
SEED_COUNT = 5
MAX_EVALUATIONS = 1000
# The comparison of convergence speeds runs this many times as long.
LONG_RUN_FACTOR = 10
QUICK_SEED_COUNT = 1
QUICK_MAX_EVALUATIONS = 50
# An eigenvalue or a mixture weight below this counts as zero.
ZERO_TOLERANCE = 1e-8
EIGENVALUE_LOWER_BOUNDS = 1e-6, 1e-4, 1e-2
# Eigenvalues of K closer than this to 0 or 1 are rounding error.
EIGENVALUE_ROUNDING_ERROR = 1e-13


class GeometryVariant(NamedTuple):
    name: str
    geometry: str
    optimizers: Sequence[str] = OPTIMIZERS
    rank: int | None = None
    is_preconditioned: bool = False


def list_variants(max_basket_size: int) -> list[GeometryVariant]:
    return [
        GeometryVariant("paper", "paper"),
        GeometryVariant("affine-invariant", "affine-invariant"),
        GeometryVariant("Bures–Wasserstein", "bures-wasserstein"),
        GeometryVariant(
            f"B–W, rank {max_basket_size}",
            "bures-wasserstein",
            OPTIMIZERS[-1:],
            rank=max_basket_size,
        ),
        GeometryVariant(
            "B–W, preconditioned", "bures-wasserstein", OPTIMIZERS[1:], is_preconditioned=True
        ),
        GeometryVariant("Grassmann", "grassmann"),
        GeometryVariant(
            "Grassmann, preconditioned", "grassmann", OPTIMIZERS[1:], is_preconditioned=True
        ),
    ]


def run_experiment(study: Study) -> None:
    split = study.split_baskets()
    train = split[0]
    seeds = range(QUICK_SEED_COUNT if study.is_quick else SEED_COUNT)
    max_evaluations = QUICK_MAX_EVALUATIONS if study.is_quick else MAX_EVALUATIONS
    runs = []
    for variant in list_variants(int(train.sizes.max())):
        for optimizer in variant.optimizers:
            protocol = repro.Riemannian(
                variant.geometry,
                optimizer,
                precondition=variant.is_preconditioned,
                max_evaluations=max_evaluations,
            )
            tags = {"geometry": variant.name, "optimizer": optimizer}
            runs += study.create_runs(split, protocol, MODELS, seeds, 0.0, variant.rank, **tags)
    # The reference fits, which have a different initialization and stopping criterion.
    tags = {"geometry": "converged", "optimizer": "L-BFGS-B"}
    runs += study.create_runs(split, "converged", MODELS, seeds, 0.0, None, **tags)
    runs_table, results = study.execute_runs("Geometry", runs)

    runs_table = runs_table.join(pd.DataFrame([describe_final_point(result) for result in results]))
    converged_runs = runs_table[runs_table.geometry == "converged"]
    unused_columns = ["protocol", "train_log_likelihood", "test_log_likelihood"]
    study.write_csv("geometry/runs.csv", runs_table.drop(columns=unused_columns))
    speed_table, speed_section = compare_convergence_speeds(
        study, seeds, LONG_RUN_FACTOR * max_evaluations
    )
    study.write_csv("geometry/speed.csv", speed_table.drop(columns=unused_columns))
    control_table, control_section = measure_affine_invariant_gaps(study, seeds, max_evaluations)
    study.write_csv("geometry/control.csv", control_table)
    study.write_provenance(
        "geometry", [study.baskets], seeds=len(seeds), max_evaluations=max_evaluations
    )
    study.write_tables(
        "geometry/geometry.md",
        build_kl_section(runs_table, converged_runs, max_evaluations),
        build_final_point_section(runs_table),
        build_boundary_section(converged_runs, results, train),
        speed_section,
        control_section,
    )
    title = "Training KL above the converged fit's: median and range over seeds"
    figure = plot_kl_gaps(runs_table, converged_runs, results, max_evaluations)
    study.write_figure("geometry", figure, title)
    title = "Eigenvalues of the largest-weight kernel L, for each seed's best optimizer"
    study.write_figure("geometry_spectra", plot_spectra(runs_table, results), title)


def stack_likelihood_kernels(model: repro.Mixture) -> Array:
    return np.array([component.likelihood_kernel for component in model.components])


def compute_likelihood_spectra(model: repro.Mixture) -> Array:
    """Return the eigenvalues of each L from those of K, so that an infinite one is only large."""
    eigenvalues = np.linalg.eigvalsh([component.marginal_kernel for component in model.components])
    eigenvalues = eigenvalues.clip(EIGENVALUE_ROUNDING_ERROR, 1 - EIGENVALUE_ROUNDING_ERROR)
    return eigenvalues / (1 - eigenvalues)


def describe_final_point(result: RunResult) -> dict[str, float]:
    model = result.model
    min_eigenvalue = compute_likelihood_spectra(model)[model.weights > ZERO_TOLERANCE].min()
    return {
        "evaluations": result.history["evaluations"][-1],
        "smallest_eigenvalue": min_eigenvalue,
        "lightest_weight": model.weights.min(),
    }


def compute_median_kl(runs_table: pd.DataFrame) -> pd.DataFrame:
    """Return the median training KL by geometry and optimizer, with one column per model label."""
    table = runs_table.pivot_table(
        "train_kl", ["geometry", "optimizer"], "model", "median", sort=False
    )
    return table.rename(columns=lambda name: parse_model_name(name).label)


def build_kl_section(
    runs_table: pd.DataFrame, converged_runs: pd.DataFrame, max_evaluations: int
) -> TableSection:
    median_kl = compute_median_kl(runs_table)
    kl_gaps = median_kl - compute_median_kl(converged_runs).iloc[0]
    table = median_kl.map("{:.3f}".format) + kl_gaps.map(" ({:+.3f})".format)
    note = (
        f"Medians over {runs_table.seed.nunique()} seeds, with no penalty, and in brackets the gap "
        f"to `converged`. Each other run stops at its first step past {max_evaluations:,} "
        "evaluations, unless its line search fails before. B–W is Bures–Wasserstein."
    )
    return "Training KL in bits", table.reset_index(), note


def build_final_point_section(runs_table: pd.DataFrame) -> TableSection:
    group_keys = ["geometry", "optimizer"]
    min_eigenvalues = runs_table.groupby(group_keys, sort=False).smallest_eigenvalue.median()
    is_rounding_noise = min_eigenvalues < 2 * EIGENVALUE_ROUNDING_ERROR
    largest_model_runs = runs_table[runs_table.model == MODELS[-1]]
    min_weights = largest_model_runs.groupby(group_keys, sort=False).lightest_weight.median()
    eigenvalue_cells = min_eigenvalues.map("{:.0e}".format).mask(is_rounding_noise, "0")
    table = pd.DataFrame(
        {"smallest eigenvalue": eigenvalue_cells, "λ₅ for t = 5": min_weights.map("{:.4f}".format)}
    )
    note = (
        f"Medians over runs. An eigenvalue of L below {EIGENVALUE_ROUNDING_ERROR:g} is shown as 0."
    )
    return "Where the runs end", table.reset_index(), note


def build_boundary_section(
    converged_runs: pd.DataFrame, results: Sequence[RunResult], train: repro.Baskets
) -> TableSection:
    """Tabulate the increase in training KL when the eigenvalues are clipped from below."""
    rows = []
    for index, model_name in converged_runs.model.items():
        model = results[index].model
        eigenvalues, eigenvectors = np.linalg.eigh(stack_likelihood_kernels(model))
        row = {
            "model": parse_model_name(model_name).label,
            "zero eigenvalues": np.sum(eigenvalues < ZERO_TOLERANCE),
        }
        for lower_bound in EIGENVALUE_LOWER_BOUNDS:
            clipped_eigenvalues = np.maximum(eigenvalues, lower_bound)
            clipped_kernels = (eigenvectors * clipped_eigenvalues[:, None, :]) @ eigenvectors.mT
            components = [repro.DPP.from_likelihood(L, model.items) for L in clipped_kernels]
            clipped_kl = repro.kl_divergence(train, repro.Mixture(components, model.weights))
            row[f"rise at {lower_bound:g}"] = clipped_kl - converged_runs.train_kl[index]
        rows.append(row)
    table = pd.DataFrame(rows).groupby("model", sort=False).median().map("{:.2g}".format)
    note = (
        f"Medians over the `converged` fits. An eigenvalue below {ZERO_TOLERANCE:g} counts as "
        "zero. A rise is that of the training KL, in bits, when every eigenvalue is lifted to at "
        "least this floor. At a boundary optimum it grows in proportion to the floor."
    )
    return "Is the optimum on the boundary?", table.reset_index(), note


def assign_geometry_colors(runs_table: pd.DataFrame) -> dict[str, str]:
    return dict(
        zip(runs_table.geometry.unique(), [*plots.COLOURS, "#56b4e9", "black"], strict=True)
    )


def plot_kl_gaps(
    runs_table: pd.DataFrame,
    converged_runs: pd.DataFrame,
    results: Sequence[RunResult],
    max_evaluations: int,
) -> Figure:
    figure, axes = plots.panels(len(MODELS) * len(OPTIMIZERS), 3.4, 2.9, len(OPTIMIZERS))
    colors = assign_geometry_colors(runs_table)
    for ax, (model_name, optimizer) in zip(axes, product(MODELS, OPTIMIZERS), strict=True):
        converged_kl = converged_runs.train_kl[converged_runs.model == model_name].median()
        is_in_panel = (runs_table.model == model_name) & (runs_table.optimizer == optimizer)
        histories = group_histories(runs_table[is_in_panel], "geometry", results)
        plots.convergence(histories, "evaluations", ax=ax, optimum=converged_kl, colors=colors)
        title = f"{parse_model_name(model_name).label}, {optimizer}"
        ax.set(title=title, xlim=(0, max_evaluations), ylim=(1e-4, 20))
        ax.label_outer()
    move_legend_below(figure, axes, len(colors))
    return figure


def plot_spectra(runs_table: pd.DataFrame, results: Sequence[RunResult]) -> Figure:
    figure, axes = plots.panels(len(MODELS), 3.9, 3.6)
    colors = assign_geometry_colors(runs_table)
    legend_lines = {}
    for ax, model_name in zip(axes, MODELS, strict=True):
        model_runs = runs_table[runs_table.model == model_name]
        for index in model_runs.groupby(["geometry", "seed"], sort=False).train_kl.idxmin():
            geometry = runs_table.geometry[index]
            eigenvalues = compute_likelihood_spectra(results[index].model)[0, ::-1]
            ranks = np.arange(1, len(eigenvalues) + 1)
            line_style = ":" if geometry == "converged" else "-"
            (line,) = ax.plot(ranks, eigenvalues, line_style, color=colors[geometry], lw=1)
            legend_lines[geometry] = line
        ax.set(title=parse_model_name(model_name).label, xlabel="rank", yscale="log")
        ax.set(
            xticks=[1, 5, 10, 15, 20],
            ylim=(EIGENVALUE_ROUNDING_ERROR / 10, 10 / EIGENVALUE_ROUNDING_ERROR),
        )
    axes[0].set_ylabel("eigenvalue (clipped)")
    handles = list(legend_lines.values())
    labels = list(legend_lines)
    figure.legend(handles, labels, loc="outside lower center", ncols=4, frameon=False)
    return figure


if __name__ == "__main__":
    from repro.cli import run_script

    run_script(__file__)
