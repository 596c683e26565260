"""Numerical checks of the theorems: constructions against enumeration, and fits against bounds."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import repro
from repro import plots, theory
from repro.study.runs import RunSpec
from repro.study.study import Study
from repro.study.tables import TableSection

ITEM_COUNT = 6
# Both distributions are uniform on their support, so the support serves as the training data.
HARD_SUPPORTS = {
    f"Theorem 2's distribution, n = {ITEM_COUNT}": list(theory.hard_distribution(ITEM_COUNT)),
    "The triangle's cut process": [
        subset for size in (1, 2) for subset in combinations(range(3), size)
    ],
}
KERNELS = "symmetric", "nonsymmetric"


def run_experiment(study: Study) -> None:
    seed_count = 2 if study.is_quick else 10
    bounds_table = compute_theorem3_table(study)
    best_kl = fit_hard_distributions(study, seed_count)
    constructions_section = build_constructions_section()

    within_bound_count = sum(bounds_table.construction <= bounds_table.bound)
    bounds_note = (
        f"The construction is within the bound for {within_bound_count} of {len(bounds_table)} "
        "sizes."
    )
    study.write_provenance("theorems", [study.baskets], seeds=seed_count)
    study.write_tables(
        "theorems/theorems.md",
        constructions_section,
        (
            "Theorem 3 on the training set, KL in bits",
            bounds_table.set_index("t").map("{:.3f}".format, na_action="ignore").reset_index(),
            bounds_note,
        ),
        (
            f"Best fitted KL in bits of {seed_count} starts, by t",
            best_kl.map("{:.4f}".format).reset_index(),
            "",
        ),
    )
    figure = plot_kl_by_component_count(bounds_table, best_kl)
    study.write_figure("theorems", figure, "What t components can represent")


def compute_theorem3_table(study: Study) -> pd.DataFrame:
    """Return, for each t, Theorem 3's bound and the training KL of its construction and a fit."""
    train, _ = study.split_baskets()
    component_counts = [1, 2, 4] if study.is_quick else [1, 2, 4, 8, 16]
    runs = [
        RunSpec({"t": t}, train, None, {"components": t, "penalty": 0, "rng": 0})
        for t in component_counts
    ]
    runs_table, _ = study.execute_runs("Theorem 3", runs)
    q = {basket: count / len(train) for basket, count in Counter(train).items()}
    table = pd.DataFrame({"t": 2 ** np.arange(11)})
    table["bound"] = [theory.approximation_bound(20, t) for t in table.t]
    table["construction"] = [
        repro.kl_divergence(q, theory.approximate_mixture(q, train.items, t)) for t in table.t
    ]
    table["fitted"] = table.t.map(runs_table.set_index("t").train_kl)
    return table


def fit_hard_distributions(study: Study, seed_count: int) -> pd.DataFrame:
    """Return the lowest training KL over seeds, by distribution and kernel (rows) and t."""
    runs = [
        RunSpec(
            {"law": distribution_name, "kernel": kernel, "t": t},
            repro.Baskets(support),
            None,
            {"components": t, "kernel": kernel, "penalty": 0, "rng": seed, "max_iterations": 500},
        )
        for distribution_name, support in HARD_SUPPORTS.items()
        for kernel in KERNELS
        for t in range(1, 5)
        for seed in range(seed_count)
    ]
    runs_table, _ = study.execute_runs("Hard distributions", runs)
    best_kl = runs_table.pivot_table("train_kl", ["law", "kernel"], "t", aggfunc="min", sort=False)
    return best_kl.clip(lower=0)


def plot_kl_by_component_count(bounds_table: pd.DataFrame, best_kl: pd.DataFrame) -> Figure:
    figure, (bounds_ax, *distribution_axes) = plots.panels(3)
    for column, color in zip(["fitted", "construction", "bound"], plots.COLOURS[::2], strict=True):
        bounds_ax.plot(bounds_table.t, bounds_table[column], "o-", ms=4, color=color, label=column)
    bounds_ax.set(
        title="Theorem 3 on the training set",
        xlabel="components t",
        ylabel="KL (bits)",
        ylim=(0, 21),
    )
    plots.log_axis(bounds_ax, [1, 4, 16, 64, 256, 1024])
    bounds_ax.legend(frameon=False, reverse=True)
    for ax, distribution_name in zip(distribution_axes, HARD_SUPPORTS, strict=True):
        for kernel, color, line_style in zip(KERNELS, plots.COLOURS, ("o-", "s--"), strict=False):
            kl_by_t = best_kl.loc[distribution_name, kernel]
            ax.plot(kl_by_t, line_style, ms=5, color=color, label=kernel)
        ax.set(
            title=distribution_name,
            xlabel="components t",
            ylabel="best fitted KL (bits)",
            xticks=range(1, 5),
        )
        ax.legend(frameon=False)
    return figure


def build_constructions_section() -> TableSection:
    rows = [
        (name, len(model.weights), compute_max_error(model, set_function))
        for name, model, set_function in generate_constructions()
    ]
    table = pd.DataFrame(rows, columns=["construction", "components", "largest error"])
    table["below 1e-9"] = np.where(table["largest error"] < 1e-9, "yes", "NO")
    table["largest error"] = table["largest error"].map("{:.0e}".format)
    return "Constructions against enumeration of the target law", table, ""


def list_subsets(items: Sequence[Any]) -> list[tuple[Any, ...]]:
    return [subset for size in range(len(items) + 1) for subset in combinations(items, size)]


def compute_max_error(model: repro.Mixture, set_function: Callable[[Any], Any]) -> float:
    """Return the largest gap between the pmf of ``model`` and the normalized ``set_function``."""
    subsets = list_subsets(model.items)
    target_values = np.array([set_function(subset) for subset in subsets], float)
    return np.abs(np.exp(model.log_prob(subsets)) - target_values / target_values.sum()).max()


def generate_constructions() -> Iterator[tuple[str, repro.Mixture, Callable[[Any], Any]]]:
    """Yield the name, the mixture and the unnormalized target set function of each construction."""
    rng = np.random.default_rng(0)
    n = ITEM_COUNT
    items = range(n)
    subsets = list_subsets(items)
    q = dict(zip(subsets, rng.dirichlet(np.ones(2**n)), strict=True))
    hard_distribution = theory.hard_distribution(n)
    coefficients = {subset: rng.random() for subset in subsets if len(subset) <= 2}
    cover_probs = rng.random((n, 4))
    element_weights = rng.random(4)
    upper_edge_weights = np.triu(rng.random((n, n)), 1)
    edge_weights = upper_edge_weights + upper_edge_weights.T
    cover_matrix = cover_probs > 0.5
    section_3_2_values = {(): 4, (1,): 5, (2,): 1, (1, 2): 2}

    yield f"Theorem 1, a random law on {n} items", theory.exact_mixture(q, items), q.get
    yield (
        "Theorem 1 on Theorem 2's law",
        theory.exact_mixture(hard_distribution, items),
        lambda subset: subset in hard_distribution,
    )
    yield f"Theorem 3 with t = 2^{n}", theory.approximate_mixture(q, items, 2**n), q.get
    yield (
        "Pseudo-Boolean, degree 2",
        theory.pseudo_boolean(coefficients, items),
        lambda subset: sum(
            coefficient for term, coefficient in coefficients.items() if set(term) <= set(subset)
        ),
    )
    yield (
        "Weighted coverage",
        theory.coverage(cover_matrix, element_weights),
        lambda subset: element_weights @ cover_matrix[list(subset)].any(0),
    )
    yield (
        "Probabilistic coverage",
        theory.coverage(cover_probs, element_weights),
        lambda subset: element_weights @ (1 - (1 - cover_probs[list(subset)]).prod(0)),
    )
    yield (
        "Weighted cut",
        theory.cut(edge_weights),
        lambda subset: np.delete(edge_weights[list(subset)], list(subset), axis=1).sum(),
    )
    yield "Section 3.2", theory.section_3_2(), section_3_2_values.get
    for t in 3, 2:
        yield f"Triangle of size {t}", theory.triangle(t), lambda subset: 0 < len(subset) < 3


if __name__ == "__main__":
    from repro.cli import run_script

    run_script(__file__)
