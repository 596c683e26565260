"""How well fits recover known mixtures, against the errors that asymptotic theory predicts."""

import warnings
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import repro
from repro import plots
from repro.numerics.arrays import Array
from repro.study.executor import execute_tasks
from repro.study.simulation import create_correlations, create_separated_mixture
from repro.study.study import Study
from repro.study.tables import TableSection

ITEM_COUNT = 8
CORRELATION_STRENGTH = 0.8
MIXTURE_COUNT = 12
SAMPLE_COUNTS = 10**3, 10**4, 10**5, 10**6
BASIN_HOPPING_STEPS = 30
THEORY = "asymptotic theory"
METRIC_LABELS = {
    "weight_error": "error in λ₁",
    "kernel_error": "root mean square error in K",
    "kl": "KL from the truth (bits)",
}
IS_MEMBER = np.array(list(product([False, True], repeat=ITEM_COUNT)))
SUBSETS = [tuple(np.flatnonzero(row).tolist()) for row in IS_MEMBER]
ROWS, COLUMNS = np.triu_indices(ITEM_COUNT)


class Errors(NamedTuple):
    weight_error: float
    kernel_error: float
    kl: float


def run_experiment(study: Study) -> None:
    seeds = range(1 if study.is_quick else MIXTURE_COUNT)
    step_count = 1 if study.is_quick else BASIN_HOPPING_STEPS
    tasks = [
        partial(measure_errors, seed, sample_count, step_count)
        for seed, sample_count in product(seeds, SAMPLE_COUNTS)
    ]
    title = study.format_title("Recovery")
    results = dict(execute_tasks(dict(enumerate(tasks)), title, study.jobs, 0.0, study.scheduler))
    runs_table = pd.DataFrame([row for index in sorted(results) for row in results[index]])
    study.write_csv("recovery/runs.csv", runs_table)
    study.write_provenance("recovery", [], mixtures=len(seeds), basin_hopping_steps=step_count)
    study.write_tables(
        "recovery/recovery.md", *map(partial(build_section, runs_table), METRIC_LABELS)
    )
    title = f"Recovery of {len(seeds)} known mixtures: median and quartiles"
    study.write_figure("recovery", plot_errors(runs_table), title)


def measure_errors(seed: int, sample_count: int, step_count: int) -> list[dict[str, Any]]:
    """Return a row for the theory and for each method, on one sample of one known mixture."""
    rng = np.random.default_rng(seed)
    truth = create_separated_mixture(
        create_correlations(ITEM_COUNT, CORRELATION_STRENGTH, rng), rng
    )
    probs = np.exp(truth.log_prob(SUBSETS))
    counts = np.random.default_rng([seed, sample_count]).multinomial(sample_count, probs)
    methods: dict[str, dict[str, Any]] = {
        "default fit": {},
        "basin hopping": {"basin_hopping_steps": step_count},
        "started at the truth": {"init": truth},
    }
    errors = {THEORY: predict_errors(truth, sample_count)}
    for method, settings in methods.items():
        with warnings.catch_warnings(action="ignore", category=repro.ConvergenceWarning):
            model = repro.fit(SUBSETS, 2, rng=seed, sample_weight=counts, **settings).model
        model = repro.align_components(model, truth)
        differences = (stack_kernels(model) - stack_kernels(truth))[:, ROWS, COLUMNS]
        errors[method] = Errors(
            abs(model.weights[0] - truth.weights[0]),
            np.sqrt(np.mean(differences**2)),
            repro.kl_divergence(dict(zip(SUBSETS, probs, strict=True)), model),
        )
    tags = {"seed": seed, "samples": sample_count}
    return [tags | {"method": method} | values._asdict() for method, values in errors.items()]


def stack_kernels(model: repro.Mixture) -> Array:
    return np.array([dpp.marginal_kernel for dpp in model.components])


def compute_fisher_information(model: repro.Mixture) -> Array:
    """Return it for λ₁ and the upper triangles of K¹ and K², by enumerating the subsets.

    With M = K − I_Ā, P_c(A) = |det M| has the derivative P_c(A)·M⁻¹ in K.
    """
    absence_matrices = np.eye(ITEM_COUNT) * ~IS_MEMBER[:, None, :]
    matrices = stack_kernels(model)[:, None] - absence_matrices
    component_probs = np.abs(np.linalg.det(matrices))
    entry_counts = np.where(ROWS == COLUMNS, 1, 2)
    log_derivatives = np.linalg.inv(matrices)[:, :, ROWS, COLUMNS] * entry_counts
    joint_probs = model.weights[:, None] * component_probs
    jacobian = np.column_stack(
        [component_probs[0] - component_probs[1], *(joint_probs[:, :, None] * log_derivatives)]
    )
    return jacobian.T @ (jacobian / joint_probs.sum(axis=0)[:, None])


def predict_errors(truth: repro.Mixture, sample_count: int) -> Errors:
    """Return the root mean square errors and the mean KL of an efficient estimator."""
    variances = np.linalg.inv(compute_fisher_information(truth)).diagonal() / sample_count
    kl = len(variances) / (2 * sample_count * np.log(2))
    return Errors(np.sqrt(variances[0]), np.sqrt(variances[1:].mean()), kl)


def build_section(runs_table: pd.DataFrame, metric: str) -> TableSection:
    power = 1 if metric == "kl" else 2
    averages = runs_table.pivot_table(
        metric,
        "method",
        "samples",
        lambda values: np.mean(values**power) ** (1 / power),
        sort=False,
    )
    table = averages.map("{:.2g}".format).rename(columns="N = {:,}".format)
    slopes = np.polyfit(np.log(averages.columns[-3:]), np.log(averages.T[-3:]), 1)[0]
    table["slope"] = [f"{slope:.2f}" for slope in slopes]
    last_values = averages.iloc[:, -1]
    table["over theory, at the last N"] = (last_values / last_values[THEORY]).map("{:.1f}".format)
    note = (
        f"The {'mean' if power == 1 else 'root mean square'} over {runs_table.seed.nunique()} "
        f"mixtures of two DPPs on {ITEM_COUNT} items, with one sample of each size N. The slope is "
        "that of the logarithms, over the last three sizes."
    )
    label = METRIC_LABELS[metric]
    return label[0].upper() + label[1:], table.reset_index(), note


def plot_errors(runs_table: pd.DataFrame) -> Figure:
    figure, axes = plots.panels(len(METRIC_LABELS))
    colors = "black", *plots.COLOURS
    for ax, (metric, label) in zip(axes, METRIC_LABELS.items(), strict=True):
        for (method, runs), color in zip(
            runs_table.groupby("method", sort=False), colors, strict=False
        ):
            low, median, high = (
                runs.groupby("samples")[metric].quantile(q) for q in (0.25, 0.5, 0.75)
            )
            ax.plot(median, ":" if method == THEORY else "o-", ms=4, color=color, label=method)
            ax.fill_between(median.index, low, high, color=color, alpha=0.15, lw=0)
        ax.set(xlabel="samples", ylabel=label, xscale="log", yscale="log")
    axes[-1].legend(frameon=False)
    return figure


if __name__ == "__main__":
    from repro.cli import run_script

    run_script(__file__)
