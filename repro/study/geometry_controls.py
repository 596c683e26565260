"""The two controlled comparisons of the geometry experiment, each with its own runs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from repro.learning.riemannian.solver import Riemannian
from repro.study.runs import RunResult
from repro.study.settings import parse_model_name
from repro.study.study import Study
from repro.study.tables import TableSection

KL_MARGIN = 1e-3
_ZERO_TOLERANCE = 1e-6


def compare_convergence_speeds(
    study: Study, seeds: Sequence[int], max_evaluations: int
) -> tuple[pd.DataFrame, TableSection]:
    """Count the evaluations that each geometry takes to come within ``KL_MARGIN`` of its end."""
    split, runs = study.split_baskets(), []
    for geometry in "grassmann", "bures-wasserstein":
        protocol = Riemannian(
            geometry, "trust-regions", precondition=True, max_evaluations=max_evaluations
        )
        runs += study.create_runs(split, protocol, ("t2", "t3"), seeds, geometry=geometry)
    runs_table, results = study.execute_runs("Convergence speed", runs)
    runs_table["evaluations_to_margin"] = list(map(_count_evaluations_to_margin, results))

    rows = []
    for model_name, model_runs in runs_table.groupby("model", sort=False):
        by_seed = model_runs.pivot_table(
            ["evaluations_to_margin", "train_kl", "gradient_norm"], "seed", "geometry"
        )
        counts = by_seed.evaluations_to_margin
        ratios = counts["bures-wasserstein"] / counts["grassmann"]
        row = {"model": parse_model_name(model_name).label}
        for label, geometry in ("Grassmann", "grassmann"), ("B–W", "bures-wasserstein"):
            row[f"{label}: evaluations"] = f"{counts[geometry].median():,.0f}"
            row[f"{label}: final KL"] = f"{by_seed.train_kl[geometry].median():.4f}"
            row[f"{label}: gradient norm"] = f"{by_seed.gradient_norm[geometry].median():.0e}"
        row["ratio (range)"] = f"{ratios.median():.1f} ({ratios.min():.1f} to {ratios.max():.1f})"
        rows.append(row)
    note = (
        f"Preconditioned trust regions from the paper's start; medians over {len(seeds)} seeds. A "
        f"run ends at a gradient norm of 1e-6, or at its first step past {max_evaluations:,} "
        "evaluations. The ratio is that of the two counts for one seed."
    )
    title = f"Evaluations to come within {KL_MARGIN:g} bits of a run's own end"
    return runs_table, (title, pd.DataFrame(rows), note)


def measure_affine_invariant_gaps(
    study: Study, seeds: Sequence[int], max_evaluations: int
) -> tuple[pd.DataFrame, TableSection]:
    """Measure the affine-invariant gap with and without the need to rule out the empty basket."""
    train, test = study.split_baskets()
    conditions = {
        "the paper's data": (train, False),
        "`separate_empty=True`": (train, True),
        "empty baskets restored": (study.restore_empty_baskets(train), False),
    }
    protocol = Riemannian("affine-invariant", "trust-regions", max_evaluations=max_evaluations)
    runs = [
        replace(run, settings=run.settings | {"separate_empty": separate_empty})
        for condition, (baskets, separate_empty) in conditions.items()
        for run in study.create_runs((baskets, test), protocol, ["t2"], seeds, data=condition)
    ]
    runs_table, results = study.execute_runs("Affine-invariant control", runs)
    # Each run is continued from its own end, so that a gap is never that of another local optimum.
    protocol = Riemannian(
        "grassmann", "trust-regions", precondition=True, max_evaluations=10 * max_evaluations
    )
    continued_runs = [
        replace(run, settings=run.settings | {"protocol": protocol, "init": result.model})
        for run, result in zip(runs, results, strict=True)
    ]
    optima_table, optima = study.execute_runs("Its optima", continued_runs)
    kernels = [optimum.model.unconditioned().component(0).marginal_kernel for optimum in optima]
    eigenvalues = np.linalg.eigvalsh(kernels)
    runs_table = runs_table[["data", "seed", "train_kl"]].assign(
        gap=runs_table.train_kl - optima_table.train_kl,
        zero_eigenvalues=np.sum(eigenvalues < _ZERO_TOLERANCE, axis=1),
        largest_eigenvalue=eigenvalues[:, -1],
    )

    groups = runs_table.groupby("data", sort=False)
    gaps = groups.gap
    table = pd.DataFrame(
        {
            "zero eigenvalues of K¹": groups.zero_eigenvalues.median().map("{:.0f}".format),
            "largest eigenvalue of K¹": groups.largest_eigenvalue.median().map("{:.4f}".format),
            "gap": gaps.median().map("{:.4f}".format),
            "range": gaps.min().map("{:.4f} to ".format) + gaps.max().map("{:.4f}".format),
        }
    )
    note = (
        f"t = 2; medians over {len(seeds)} seeds. The gap, in bits of training KL, is from trust "
        f"regions after {max_evaluations:,} evaluations to the optimum that the Grassmann geometry "
        "reaches from there. K¹ is that optimum's kernel of larger weight, and an eigenvalue below "
        f"{_ZERO_TOLERANCE:g} counts as zero. The last row adds empty baskets in the proportion of "
        "the invoices that the paper drops."
    )
    return runs_table, ("Why the affine-invariant metric lags", table.reset_index(), note)


def _count_evaluations_to_margin(result: RunResult) -> int:
    history = pd.DataFrame(result.history)
    is_within_margin = history.kl <= history.kl.iloc[-1] + KL_MARGIN
    return int(history.evaluations[is_within_margin].iloc[0])
