"""Table 2: six models on Online Retail's 20 most frequent items, by the paper's protocol."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import repro
from repro.atomic_write import write_text
from repro.io.sample_csv import escape_label
from repro.learning.parameterizations.registry import get_parameterization
from repro.study.published import TABLE_2, PublishedRow
from repro.study.run_metrics import WEIGHT_COLUMN_PREFIX, build_runs_table, get_weight_columns
from repro.study.settings import PAPER_ITEM_COUNT, parse_model_name
from repro.study.study import Study
from repro.study.tables import TableSection, format_latex, format_mean_sd, format_subscript

# The maximum gaps between a 20-seed mean and the published one; docs/replication.md explains them.
TRAIN_KL_TOLERANCE = 0.03
NONSYMMETRIC_TRAIN_KL_TOLERANCE = 0.10
TEST_KL_TOLERANCE = 0.10
WEIGHT_TOLERANCE = 0.015


class ReplicationCheck(NamedTuple):
    model: str
    quantity: str
    gap: float
    """The measured mean minus the published mean."""
    tolerance: float


def run_experiment(study: Study) -> None:
    runs = study.create_requested_runs()
    _, results = study.execute_runs("Table 2", runs)

    # The provenance is written first, so that it identifies the directory after an interruption.
    train, test = study.split_baskets()
    data_sizes = {"items": len(train.items), "train": len(train), "test": len(test)}
    study.write_provenance("table2", [study.baskets], runs=len(runs), **data_sizes)
    for result in results:
        file_name = "{model}-{seed}.npz".format(**result.row)
        repro.save(result.model, study.get_result_path("table2/models") / file_name)
    rows = [result.row | get_weight_columns(result.model) for result in results]
    study.write_csv("table2/runs.csv", build_runs_table(rows))
    names_by_item = train.names
    item_names = [names_by_item.get(item, item) for item in train.items]
    items_table = pd.DataFrame({"item": train.items, "name": item_names})
    study.write_csv("table2/items.csv", items_table.map(str).map(escape_label))
    size_counts = pd.Series(study.baskets.sizes, name="size").value_counts().sort_index()
    study.write_csv("table2/basket-sizes.csv", size_counts.reset_index())
    render_table(study, study.get_result_path("table2"))


def render_table(study: Study, table2_directory: Path) -> None:
    """Write table2.md and table2.tex from the CSV files in ``table2_directory``."""
    runs_table = pd.read_csv(table2_directory / "runs.csv")
    n = len(pd.read_csv(table2_directory / "items.csv"))
    weights = runs_table.filter(like=WEIGHT_COLUMN_PREFIX)
    rows = []
    checks = []
    for model_name, model_runs in runs_table.groupby("model", sort=False):
        model = parse_model_name(model_name)
        t = model.components
        parameterization = get_parameterization(model.kernel, study.settings.rank)
        parameter_count = f"{parameterization.count_parameters(n, t):,}"
        mean_weights = weights.loc[model_runs.index].mean().to_numpy()[:t] if t > 1 else []
        kl_cells = map(format_mean_sd, (model_runs.train_kl, model_runs.test_kl))
        rows.append(
            [model.label, "ours", parameter_count, *kl_cells, *format_weights(mean_weights)]
        )
        if study.uses_paper_data and model_name in TABLE_2:
            rows.append(format_published_row(TABLE_2[model_name]))
            checks += compare_with_published(model_name, model_runs, mean_weights)

    header = ["model", "source", "parameters", "training KL", "test KL"]
    header += [f"λ{format_subscript(index + 1)}" for index in range(weights.shape[1])]
    table = pd.DataFrame([dict(zip(header, row, strict=False)) for row in rows], columns=header)
    seed_count = runs_table.seed.nunique()
    title = f"Table 2: KL divergence in bits, mean ± standard deviation over {seed_count} seeds"
    sections = [(title, table, describe_deviations(study) + describe_convergence(runs_table))]
    if study.scope == "full":
        sections.append(build_agreement_section(checks))
    caption = study.format_title(title).removeprefix("Table 2: ")  # LaTeX adds the table number
    write_text(study.get_result_path("table2/table2.tex"), format_latex(caption, table))
    study.write_tables("table2/table2.md", *sections)


def format_weights(weights: Iterable[float]) -> list[str]:
    return [f"{weight:.3f}" for weight in weights]


def format_published_row(published_row: PublishedRow) -> list[str]:
    train_cell = f"{published_row.train:.3f} ± {published_row.train_sd:.3f}"
    test_cell = f"{published_row.test:.3f} ± {published_row.test_sd:.3f}"
    return ["", "published", "", train_cell, test_cell, *format_weights(published_row.weights)]


def compare_with_published(
    model_name: str, model_runs: pd.DataFrame, mean_weights: Sequence[float]
) -> list[ReplicationCheck]:
    model = parse_model_name(model_name)
    published_row = TABLE_2[model_name]
    is_nonsymmetric = model_name == "nonsymmetric"
    train_tolerance = NONSYMMETRIC_TRAIN_KL_TOLERANCE if is_nonsymmetric else TRAIN_KL_TOLERANCE
    train_gap = model_runs.train_kl.mean() - published_row.train
    test_gap = model_runs.test_kl.mean() - published_row.test
    checks = [
        ReplicationCheck(model.label, "training KL", train_gap, train_tolerance),
        ReplicationCheck(model.label, "test KL", test_gap, TEST_KL_TOLERANCE),
    ]
    if model.components > 1:
        weight_gap = max(np.subtract(mean_weights, published_row.weights), key=abs)
        checks.append(ReplicationCheck(model.label, "λ, largest gap", weight_gap, WEIGHT_TOLERANCE))
    return checks


def describe_convergence(runs_table: pd.DataFrame) -> str:
    stop_counts = runs_table.stop_reason.value_counts()
    stop_summary = ", ".join(f"{count} on {reason}" for reason, count in stop_counts.items())
    norms = runs_table.gradient_norm
    return (
        f"Protocol `{'` and `'.join(runs_table.protocol.unique())}`. Runs stopped: {stop_summary}. "
        f"Final gradient norms: {norms.min():.2g} to {norms.max():.2g}."
    )


def describe_deviations(study: Study) -> str:
    """Describe the settings that differ from the paper's, except protocol, models and seeds."""
    settings = study.settings
    sentences = []
    if (input_baskets := study.custom_baskets) is not None:
        sentences.append(
            f"Your own data: {len(study.baskets.items):,} of its {len(input_baskets.items):,} "
            f"items, and {len(study.baskets):,} of its {len(input_baskets):,} baskets."
        )
    elif settings.top != PAPER_ITEM_COUNT:
        sentences.append(f"The {len(study.baskets.items):,} commonest items of Online Retail.")
    if settings.split_seed:
        sentences.append(f"Split seed {settings.split_seed}.")
    if settings.rank:
        sentences.append(f"Rank {settings.rank}.")
    if settings.penalty:
        sentences.append(f"Penalty {settings.penalty:g}.")
    return "".join(f"{sentence} " for sentence in sentences)


def build_agreement_section(checks: list[ReplicationCheck]) -> TableSection:
    checks_table = pd.DataFrame(checks, columns=ReplicationCheck._fields)
    is_within_tolerance = checks_table.gap.abs() <= checks_table.tolerance
    checks_table["cell"] = [
        f"{check.gap:+.3f} ({'within' if has_passed else 'OUTSIDE'} {check.tolerance:g})"
        for check, has_passed in zip(checks, is_within_tolerance, strict=True)
    ]
    table = checks_table.pivot_table("cell", "model", "quantity", aggfunc="first", sort=False)
    note = (
        f"**Verdict: {'replicated' if is_within_tolerance.all() else 'not replicated'}.** "
        f"{is_within_tolerance.sum()} of {len(checks)} checks pass. The nonsymmetric row has more "
        "room because it depends on a start that the paper does not give."
    )
    return "Ours minus published", table.reset_index(), note


if __name__ == "__main__":
    from repro.cli import run_script

    run_script(__file__)
