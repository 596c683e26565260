"""What dropping the empty baskets does to Figure 1 and Table 2, and which pairs repel anyway."""

from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import repro
from repro import plots
from repro.analysis.component_alignment import stack_aligned_kernels
from repro.inspection import compute_cluster_order, compute_mean_repulsion, compute_similarity
from repro.plots.heatmaps import draw_heatmap
from repro.study.runs import RunSpec
from repro.study.settings import MODELS, parse_model_name
from repro.study.simulation import simulate_control
from repro.study.study import Study
from repro.study.tables import TableSection, format_mean_sd

SEED_COUNT = 5
RESAMPLE_COUNT = 199
QUICK_RESAMPLE_COUNT = 3
NULL_COMPONENT_COUNTS = 2, 32
PAPER_DATA, CONTROL, ALL_INVOICES = "the paper's data", "no-repulsion control", "all invoices"


class Method(NamedTuple):
    protocol: str
    separate_empty: bool = False

    @property
    def label(self) -> str:
        return f"`{self.protocol}`" + ", `separate_empty`" * self.separate_empty


PAPER, CONVERGED, SEPARATE_EMPTY = Method("paper"), Method("converged"), Method("converged", True)
BLOCK_CONDITIONS = (
    *product((PAPER_DATA, CONTROL, ALL_INVOICES), (PAPER, CONVERGED)),
    *product((PAPER_DATA, CONTROL), (SEPARATE_EMPTY,)),
)
TABLE_2_CONDITIONS = (
    (PAPER_DATA, CONVERGED),
    (PAPER_DATA, SEPARATE_EMPTY),
    (ALL_INVOICES, PAPER),
    (ALL_INVOICES, CONVERGED),
)
TESTED_CONDITIONS = (PAPER_DATA, CONVERGED), (PAPER_DATA, SEPARATE_EMPTY), (ALL_INVOICES, CONVERGED)


def run_experiment(study: Study) -> None:
    train, test = study.split_baskets()
    seeds = range(1 if study.is_quick else SEED_COUNT)
    splits = {
        PAPER_DATA: (train, test),
        ALL_INVOICES: (study.restore_empty_baskets(train), study.restore_empty_baskets(test)),
    }
    runs = []
    for (data, method), seed in product(BLOCK_CONDITIONS, seeds):
        split = (simulate_control(train, 2, seed), None) if data == CONTROL else splits[data]
        is_table_2 = (data, method) in TABLE_2_CONDITIONS
        model_names = ("t2",) if not is_table_2 else MODELS[:3] if study.is_quick else MODELS
        runs += create_runs(study, split, data, method, model_names, seed)
    runs_table, results = study.execute_runs("Truncation", runs)

    t2_runs = runs_table[runs_table.model == "t2"]
    dpps = pd.Series({i: results[i].model.unconditioned().component(0) for i in t2_runs.index})
    runs_table["largest_eigenvalue"] = dpps.map(
        lambda dpp: np.linalg.eigvalsh(dpp.marginal_kernel)[-1]
    )
    runs_table["repulsion"] = dpps.map(compute_mean_repulsion)

    pair_tables = []
    resample_count = QUICK_RESAMPLE_COUNT if study.is_quick else RESAMPLE_COUNT
    for (data, method), null_components in product(TESTED_CONDITIONS, NULL_COMPONENT_COUNTS):
        best_index = select_runs(t2_runs, data, method).train_kl.idxmin()
        pair_table = repro.assess_repulsion(
            splits[data][0],
            results[best_index].model,
            resample_count,
            rng=0,
            null_components=null_components,
            jobs=study.jobs,
        )
        tags = {"data": data, "method": method.label, "null_components": null_components}
        pair_tables.append(pair_table.assign(**tags))
    pairs_table = pd.concat(pair_tables, ignore_index=True)

    study.write_csv("truncation/runs.csv", runs_table)
    study.write_csv("truncation/pairs.csv", pairs_table[pairs_table.is_significant])
    study.write_provenance(
        "truncation", [study.baskets], seeds=len(seeds), resample_count=resample_count
    )
    names = {item: name.capitalize() for item, name in train.names.items()}
    study.write_tables(
        "truncation/truncation.md",
        build_block_section(runs_table[runs_table.model == "t2"]),
        build_kl_section(runs_table),
        build_count_section(pairs_table, resample_count),
        build_pair_section(pairs_table, names),
    )
    title = f"The kernel of larger weight for t = 2: mean of {len(seeds)} aligned fits"
    study.write_figure("truncation", plot_kernels(t2_runs, dpps, names), title)


def create_runs(
    study: Study,
    split: tuple[repro.Baskets, repro.Baskets | None],
    data: str,
    method: Method,
    model_names: tuple[str, ...],
    seed: int,
) -> list[RunSpec]:
    # Some unpenalized converged fits give a test basket probability 0, so an infinite KL.
    penalty = None if method.protocol == "converged" else 0.0
    runs = study.create_runs(
        split, method.protocol, model_names, [seed], penalty, data=data, method=method.label
    )
    option = {"separate_empty": method.separate_empty}
    return [replace(run, settings=run.settings | option) for run in runs]


def select_runs(runs_table: pd.DataFrame, data: str, method: Method) -> pd.DataFrame:
    return runs_table[(runs_table.data == data) & (runs_table.method == method.label)]


def build_block_section(t2_runs: pd.DataFrame) -> TableSection:
    columns = {"largest_eigenvalue": "largest eigenvalue of K¹", "repulsion": "mean of 1 − lift"}
    table = t2_runs.groupby(["method", "data"], sort=False)[list(columns)].agg(format_mean_sd)
    table = table.loc[t2_runs.method.unique()].rename(columns=columns).reset_index()
    note = (
        f"The component of larger weight for t = 2; mean ± standard deviation over "
        f"{t2_runs.seed.nunique()} seeds. The control is simulated anew for each seed, from two "
        "sets of independent items that are fitted to the paper's data, with its empty baskets "
        "dropped. *All invoices* adds the dropped invoices to each split in proportion. "
        "`converged` has its default penalty."
    )
    return "Figure 1's block", table, note


def build_kl_section(runs_table: pd.DataFrame) -> TableSection:
    table = pd.DataFrame()
    for data, method in TABLE_2_CONDITIONS:
        test_kls = select_runs(runs_table, data, method).groupby("model", sort=False).test_kl
        table[f"{data}, {method.label}"] = test_kls.agg(format_mean_sd)
    table = table.rename(index=lambda name: parse_model_name(name).label).reset_index()
    note = (
        "Mean ± standard deviation over seeds, on the paper's split. Values are comparable only "
        "on the same data."
    )
    return "Table 2's test KL in bits, without the effect of the dropped baskets", table, note


def build_count_section(pairs_table: pd.DataFrame, resample_count: int) -> TableSection:
    table = pairs_table.pivot_table(
        "is_significant", ["data", "method"], ["null_components", "component"], "sum", sort=False
    )
    table.columns = [f"K{'¹²'[c]}, null of {t}" for t, c in table.columns]
    note = (
        f"`assess_repulsion` on the t = 2 fit with the lowest training KL, with {resample_count} "
        "simulated data sets and a family-wise error rate of 5%. A null is a mixture of that many "
        "sets of independent items. pairs.csv lists every significant pair."
    )
    return "The number of pairs that repel beyond the null", table.reset_index(), note


def build_pair_section(pairs_table: pd.DataFrame, names: dict) -> TableSection:
    """List the pairs that every condition finds against the smallest null."""
    tests = pairs_table[pairs_table.null_components == NULL_COMPONENT_COUNTS[0]]
    keys = ["component", "first_item", "second_item"]
    is_robust = tests.groupby(keys, sort=False).is_significant.transform("all")
    rows = []
    for (c, *items), pair_tests in tests[is_robust].groupby(keys, sort=False):
        row = {"kernel": f"K{'¹²'[c]}", "pair": " and ".join(names.get(i, str(i)) for i in items)}
        rows.append(row | {"lift": " / ".join(f"{lift:.2f}" for lift in pair_tests.lift)})
    note = "The lifts are those of the three fits, in the order of the table above."
    table = pd.DataFrame(rows, columns=["kernel", "pair", "lift"])
    return "Pairs that all three fits find against the null of 2", table, note


def plot_kernels(t2_runs: pd.DataFrame, dpps: pd.Series, names: dict) -> Figure:
    figure, axes = plots.panels(6, 4.6, 4.1)
    columns = PAPER_DATA, CONTROL, ALL_INVOICES
    item_order = None
    # L is Figure 1's matrix, and is too large to draw at convergence.
    for row_axes, method, kernel in (axes[:3], PAPER, "L"), (axes[3:], CONVERGED, "K"):
        panel_dpps = [list(dpps[select_runs(t2_runs, data, method).index]) for data in columns]
        reference = panel_dpps[0][0]
        means = [stack_aligned_kernels(fits, reference, kernel).mean(axis=0) for fits in panel_dpps]
        if item_order is None:
            item_order = compute_cluster_order(compute_similarity(means[0]))
        for ax, data, fits, mean in zip(row_axes, columns, panel_dpps, means, strict=True):
            is_first, is_last = ax is row_axes[0], ax is row_axes[-1]
            limit = np.abs(means).max()
            draw_heatmap(ax, mean, item_order, reference._labels, names, is_first, limit, is_last)
            spread = format_mean_sd(pd.Series(map(compute_mean_repulsion, fits)))
            ax.set_title(f"${kernel}^1$, {method.protocol}: {data}\nmean 1 − lift: {spread}")
    return figure


if __name__ == "__main__":
    from repro.cli import run_script

    run_script(__file__)
