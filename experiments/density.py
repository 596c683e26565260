"""``select`` with its defaults on 35 density-estimation benchmarks, against published models."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, StrMethodFormatter

import repro
from repro.datasets.download import DataUnavailableError
from repro.numerics.subsets import Sets
from repro.study import published
from repro.study.runs import RunSpec
from repro.study.study import Study

DEFAULT_MODEL_LABEL = "ours"
EQUATION_1_MODEL_LABEL = "ours by Eq. (1)"
QUICK_DATASETS = "nltcs", "amzn_moms"


class SuiteComparison(NamedTuple):
    """The negative test log-likelihoods on one benchmark suite, with one row per data set."""

    title: str
    measured_losses: pd.DataFrame
    published_losses: pd.DataFrame
    """The published values, as strings."""

    @property
    def baseline_losses(self) -> pd.DataFrame:
        """The published values as numbers, with NaN for the outlier."""
        losses = self.published_losses.astype(float)
        dataset_name, model_name = published.DENSITY_OUTLIER
        if dataset_name in losses.index and model_name in losses.columns:
            losses.loc[dataset_name, model_name] = np.nan
        return losses

    @property
    def best_losses(self) -> pd.Series:
        return self.baseline_losses.min(axis=1)


def run_experiment(study: Study) -> None:
    twenty_losses = published.load_density_losses("twenty_datasets")
    amazon_losses = published.load_density_losses("amazon_splits")
    names = QUICK_DATASETS if study.is_quick else [*twenty_losses.index, *amazon_losses.index]
    splits = {name: _load_train_and_test(name, study) for name in names}
    settings = {"rng": 0, **({"effort": 2, "max_average": 1} if study.is_quick else {})}
    runs = []
    for name in names:
        tags = {"data": name, "model": DEFAULT_MODEL_LABEL}
        runs.append(RunSpec(tags, *splits[name], settings, is_selection=True))
    # No Amazon basket is empty, and the published models do not exploit that.
    equation_1_settings = settings | {"separate_empty": False}
    for name in amazon_losses.index.intersection(names):
        tags = {"data": name, "model": EQUATION_1_MODEL_LABEL}
        runs.append(RunSpec(tags, *splits[name], equation_1_settings, is_selection=True))
    runs_table, _ = study.execute_runs("Density estimation", runs)
    study.write_csv("density/runs.csv", runs_table)
    study.write_provenance(
        "density", [baskets for split in splits.values() for baskets in split], **settings
    )

    losses = -runs_table.pivot_table("test_log_likelihood", "data", "model", sort=False)
    amazon_columns = [DEFAULT_MODEL_LABEL, EQUATION_1_MODEL_LABEL]
    comparisons = [
        _build_comparison("Twenty Datasets", losses[[DEFAULT_MODEL_LABEL]], twenty_losses),
        _build_comparison("Amazon baby registries", losses[amazon_columns], amazon_losses),
    ]
    selected_models = runs_table[runs_table.model == DEFAULT_MODEL_LABEL].set_index("data").choice
    _write_tables(study, comparisons, selected_models)
    figure = Figure(figsize=(11, 6), layout="constrained")
    for axes, comparison in zip(figure.subplots(1, 2), comparisons, strict=True):
        _plot_comparison(axes, comparison)
    study.write_figure("density", figure, "Test loss beside the best published model of each row")


def _load_train_and_test(name: str, study: Study) -> tuple[repro.Baskets, repro.Baskets]:
    """Merge the validation file into the training set, since ``select`` makes its own folds."""
    try:
        train, validation, test = repro.datasets.density_benchmark(name, data=study.data_path)
    except DataUnavailableError as error:
        raise DataUnavailableError(f"cannot get {name}: {error}") from None
    merged_sets = Sets.concatenate([train._sets, validation._sets])
    return repro.Baskets._from_sets(merged_sets, train._labels), test


def _build_comparison(
    title: str, measured_losses: pd.DataFrame, published_losses: pd.DataFrame
) -> SuiteComparison:
    names = published_losses.index.intersection(measured_losses.index)
    return SuiteComparison(title, measured_losses.loc[names], published_losses.loc[names])


def _write_tables(
    study: Study, comparisons: list[SuiteComparison], selected_models: pd.Series
) -> None:
    sections = []
    for comparison in comparisons:
        title = f"{comparison.title}: negative test log-likelihood in nats"
        table = _build_summary_table(comparison, selected_models)
        sections.append((title, table, format_win_counts(comparison)))
    for comparison in comparisons:
        note = ""
        if comparison.baseline_losses.isna().any(axis=None):
            dataset_name, model_name = published.DENSITY_OUTLIER
            note = (
                f"{model_name}'s value for {dataset_name} is far below every other paper's, "
                "perhaps on other data. The comparison and the figure exclude it."
            )
        table = comparison.published_losses.reset_index(names="data")
        sections.append((f"{comparison.title}: every published column", table, note))
    study.write_tables("density/density.md", *sections)


def _build_summary_table(comparison: SuiteComparison, selected_models: pd.Series) -> pd.DataFrame:
    losses = comparison.measured_losses.assign(**{"best published": comparison.best_losses})
    losses.loc["mean"] = losses.mean()
    table = losses.map("{:.3f}".format)
    table["its model"] = comparison.baseline_losses.idxmin(axis=1)
    table["selected model"] = selected_models
    return table.reset_index(names="data")


def format_win_counts(comparison: SuiteComparison) -> str:
    """Describe the wins, ties and losses against the best published values.

    Most published values have two decimals, so losses that round to the same value tie.
    """
    baseline_count = comparison.published_losses.shape[1]
    sentences = []
    for column, losses in comparison.measured_losses.items():
        gaps = losses.round(2) - comparison.best_losses.round(2)
        tied_datasets = ", ".join(gaps.index[gaps == 0]) or "none"
        worse_datasets = ", ".join(gaps.index[gaps > 0]) or "none"
        sentences.append(
            f"“{column}” is better than all {baseline_count} published columns in "
            f"{sum(gaps < 0)} of {len(gaps)} rows. Tied: {tied_datasets}. Worse: {worse_datasets}."
        )
    return " ".join(sentences)


def _plot_comparison(axes: Axes, comparison: SuiteComparison) -> None:
    """Plot each loss as a percentage above the best published loss on its data set."""
    best_losses = comparison.best_losses
    measured_gaps = 100 * (comparison.measured_losses.div(best_losses, axis=0) - 1)
    measured_gaps = measured_gaps.sort_values(DEFAULT_MODEL_LABEL, ascending=False)
    baseline_gaps = 100 * (comparison.baseline_losses.div(best_losses, axis=0) - 1)
    baseline_gaps = baseline_gaps.loc[measured_gaps.index]
    rows = np.arange(len(measured_gaps))
    baseline_rows = np.repeat(rows, baseline_gaps.shape[1])
    label = f"{baseline_gaps.shape[1]} published models"
    axes.plot(baseline_gaps.to_numpy().ravel(), baseline_rows, "|", color="0.5", label=label)
    axes.plot(measured_gaps[DEFAULT_MODEL_LABEL], rows, "o", color="C0", label=DEFAULT_MODEL_LABEL)
    if EQUATION_1_MODEL_LABEL in measured_gaps:
        label = EQUATION_1_MODEL_LABEL
        axes.plot(measured_gaps[label], rows, "o", color="C1", fillstyle="none", label=label)
    if baseline_gaps.max(axis=None) > 20:  # a few published losses are far above the others
        axes.set_xscale("symlog", linthresh=5, linscale=2)
        axes.set_xticks([-5, -2.5, 0, 2.5, 5, 20, 100])
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axes.xaxis.set_minor_locator(NullLocator())
    axes.axvline(0, color="black", linewidth=0.8)
    axes.set_yticks(rows, measured_gaps.index.str.removeprefix("amzn_"))
    axes.grid(axis="y", color="0.92")
    axes.set(title=comparison.title, xlabel="% above the best published loss (left is better)")
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.1), ncols=3, frameon=False)


if __name__ == "__main__":
    from repro.cli import run_script

    run_script(__file__)
