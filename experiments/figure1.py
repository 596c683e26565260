"""Figure 1: both kernels of Table 2's t = 2 fit with the lowest training KL."""

from pathlib import Path
from typing import NamedTuple, cast

import numpy as np
import pandas as pd

import repro
from repro.atomic_write import write_text
from repro.io.sample_csv import unescape_label
from repro.study.output_directories import find_table2_directory, read_provenance
from repro.study.study import Study

# If the ratio of the two largest eigenvalues of L exceeds this, a heatmap of L shows only the
# leading eigenvector.
MAX_EIGENVALUE_RATIO = 50


class Figure1Fit(NamedTuple):
    model: repro.Mixture
    protocol: str
    item_names: dict[str, str]
    """The name of each item, keyed by the string form of its label."""
    scope: str


def run_experiment(study: Study, table2_directory: Path | None = None) -> None:
    if table2_directory is None and not study.uses_paper_settings:
        best_fit = compute_best_fit(study)
    else:
        best_fit = load_best_fit(study, table2_directory or find_table2_directory(study))
    model = best_fit.model
    display_names = {
        item: format_item_name(str(item), best_fit.item_names[str(item)]) for item in model.items
    }

    kernel = "K" if any(map(has_dominant_eigenvalue, model.components)) else "L"
    figure = repro.plots.kernel_heatmaps(model, display_names, kernel)
    if kernel == "K":
        note = "These are the marginal kernels K = L(L + I)⁻¹, since one huge direction drowns L."
        figure.supxlabel(note, fontsize=10)
    title = f"Figure 1: the kernels of the size-2 mixture, protocol “{best_fit.protocol}”"
    study.write_figure("figure1", figure, title, best_fit.scope)


def load_best_fit(study: Study, table2_directory: Path) -> Figure1Fit:
    runs_path = table2_directory / "runs.csv"
    runs_table = pd.read_csv(runs_path).query("model == 't2'")
    if runs_table.empty:
        raise ValueError(
            f"{runs_path} must have a row with model t2, but has no t2 fit; run table2 with that "
            "model first"
        )
    best_run = runs_table.loc[runs_table.train_kl.idxmin()]
    items_table = pd.read_csv(table2_directory / "items.csv", dtype=str, keep_default_na=False)
    items_table = items_table.map(unescape_label)
    item_names = dict(zip(items_table["item"], items_table["name"], strict=True))
    scope = read_provenance(table2_directory.parents[1])["table2"]["scope"]
    if scope != "full":
        # With this record, a later full run moves this figure instead of overwriting it.
        write_text(
            study.get_result_path("figure1/provenance.json"),
            (table2_directory / "provenance.json").read_text(),
        )
    model = cast(repro.Mixture, repro.load(table2_directory / "models" / f"t2-{best_run.seed}.npz"))
    return Figure1Fit(model, best_run.protocol, item_names, scope)


def compute_best_fit(study: Study) -> Figure1Fit:
    runs_table, results = study.execute_runs("Figure 1", study.create_requested_runs())
    best_index = runs_table.train_kl.idxmin()
    study.write_provenance("figure1", [study.baskets], best_seed=int(runs_table.seed[best_index]))
    names_by_item = study.baskets.names
    item_names = {str(item): names_by_item.get(item, str(item)) for item in study.baskets.items}
    protocol = runs_table.protocol[best_index]
    return Figure1Fit(results[best_index].model, protocol, item_names, study.scope)


def format_item_name(label: str, name: str) -> str:
    """Convert an uppercase ``name`` to sentence case, unless it equals ``label``."""
    return name.capitalize() if name.isupper() and name != label else name


def has_dominant_eigenvalue(component: repro.Component) -> bool:
    """Return whether one eigenvalue of L, which may be infinite, dwarfs all the others."""
    if len(component.items) == 1:
        return component.item_probs()[0] > 1 - 1e-9
    second, first = np.linalg.eigvalsh(component.marginal_kernel)[-2:].clip(max=1 - 1e-9)
    return second > 1 - 1e-6 or first / (1 - first) > MAX_EIGENVALUE_RATIO * second / (1 - second)


if __name__ == "__main__":
    from repro.cli import run_script

    run_script(__file__)
