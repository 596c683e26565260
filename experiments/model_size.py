"""Held-out KL against model size, with diagonal mixtures as a control without repulsion."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import repro
from repro import plots
from repro.learning.parameterizations.registry import get_parameterization
from repro.study.published import BEST_TEST_KL
from repro.study.runs import RunSpec
from repro.study.study import Study

COMPONENT_COUNTS = {
    "symmetric": (1, 2, 3, 5, 8, 16),
    "nonsymmetric": (1, 2, 3, 5, 8, 16),
    "diagonal": (1, 2, 3, 5, 8, 16, 32, 64),
}
NONEMPTY_LABEL = "diagonal, given nonempty"
X_AXIS_LABELS = {"t": "components t", "parameters": "parameters"}


def run_experiment(study: Study) -> None:
    train, test = study.split_baskets()
    seed_count = 1 if study.is_quick else 5
    max_iterations = 100 if study.is_quick else 1000
    runs = [
        RunSpec(
            {
                "kernel": kernel,
                "t": t,
                "parameters": get_parameterization(kernel).count_parameters(20, t),
                "seed": seed,
            },
            train,
            test,
            {"components": t, "kernel": kernel, "max_iterations": max_iterations, "rng": seed},
        )
        for kernel, component_counts in COMPONENT_COUNTS.items()
        for t in component_counts
        for seed in range(seed_count)
    ]
    runs_table, results = study.execute_runs("Model size", runs)
    runs_table["empty_probability"] = [np.exp(result.model.log_prob([()])[0]) for result in results]
    # The data has no empty basket. A DPP can learn that, so the control is conditioned on it too.
    control_runs = runs_table[runs_table.kernel == "diagonal"].assign(kernel=NONEMPTY_LABEL)
    control_runs["test_kl"] += np.log2(1 - control_runs.empty_probability)
    mean_kl = (
        pd.concat([runs_table, control_runs])
        .groupby(["kernel", "t", "parameters"], sort=False)
        .test_kl.agg(test_kl="mean", min_kl="min", max_kl="max")
        .reset_index()
    )
    # Even the true distribution has a positive KL on a finite sample. A parametric bootstrap from a
    # flexible fit estimates that KL.
    is_reference_run = (runs_table.kernel == "diagonal") & (runs_table.t == 32)
    reference_model = results[runs_table.index[is_reference_run][0]].model
    bootstrap_kls = [
        repro.kl_divergence(reference_model.sample(len(test), rng=seed), reference_model)
        for seed in range(50)
    ]

    title = f"Test KL in bits, default penalty, mean of {seed_count} seeds"
    note = (
        f"Sampling floor: {np.mean(bootstrap_kls):.3f} ± {np.std(bootstrap_kls):.3f} bits, "
        "a fitted model scored on its own draws."
    )
    study.write_csv("model_size/runs.csv", runs_table)
    study.write_provenance(
        "model_size", [study.baskets], seeds=seed_count, max_iterations=max_iterations
    )
    study.write_tables("model_size/model_size.md", (title, build_kl_table(mean_kl), note))
    figure = plot_test_kl(mean_kl, bootstrap_kls, include_published=not study.simulated_baskets)
    title = "Held-out KL of converged mixtures: mean and range over seeds"
    study.write_figure("model_size", figure, title)


def build_kl_table(mean_kl: pd.DataFrame) -> pd.DataFrame:
    kl = mean_kl.pivot_table("test_kl", "t", "kernel", sort=False)
    kl["gain from mixing"] = kl.diagonal[1] - kl.diagonal
    kl["further gain from symmetric kernels"] = kl.diagonal - kl.symmetric
    kl["of which ruling out ∅"] = kl.diagonal - kl[NONEMPTY_LABEL].where(kl.symmetric.notna())
    return kl.map("{:.3f}".format, na_action="ignore").reset_index()


def plot_test_kl(
    mean_kl: pd.DataFrame, bootstrap_kls: list[float], include_published: bool
) -> Figure:
    figure, axes = plots.panels(2, 5.2, 3.9)
    kernel_groups = mean_kl.groupby("kernel", sort=False)
    for ax, (column, x_label) in zip(axes, X_AXIS_LABELS.items(), strict=True):
        for (kernel, group), color_index in zip(kernel_groups, (0, 1, 2, 2), strict=True):
            line_style = "--" if kernel == NONEMPTY_LABEL else "o-"
            color = plots.COLOURS[color_index]
            ax.plot(group[column], group.test_kl, line_style, ms=4, color=color, label=kernel)
            ax.fill_between(group[column], group.min_kl, group.max_kl, color=color, alpha=0.2, lw=0)
        if include_published:
            ax.axhline(BEST_TEST_KL, color="black", ls=":", lw=1, label="the paper's best")
        ax.axhspan(*np.percentile(bootstrap_kls, [5, 95]), color="0.88", label="sampling floor")
        ax.set(xlabel=x_label, ylabel="test KL (bits)")
        plots.log_axis(ax, [1, 2, 3, 5, 8, 16, 32, 64] if column == "t" else [20, 100, 1000, 6000])
    axes[0].legend(frameon=False)
    return figure


if __name__ == "__main__":
    from repro.cli import run_script

    run_script(__file__)
