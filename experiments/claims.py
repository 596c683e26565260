"""Section 6's empirical claims, tested under each protocol on paired random splits."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

import repro
from repro.inspection import compute_mean_repulsion
from repro.study.settings import MODELS, PROTOCOLS, TEST_FRACTION
from repro.study.simulation import simulate_control
from repro.study.study import Study
from repro.study.tables import TableSection, compute_split_interval

# The range of values that supports each claim. The paper rounds percentages to integers. 0.03 bits
# is the published standard deviation for t = 3, within which the paper writes "≈".
CLAIMED_RANGES = {
    "t = 2 beats nonsymmetric: test KL gained, bits": (0, np.inf),
    "Three suffice: test KL gained from t = 3 to 5, bits (≤ 0.03)": (-np.inf, 0.03),
    "t = 4 is 7% below nonsymmetric, %": (6.5, 7.5),
    "Nonsymmetric is 19% below DPP, %": (18.5, 19.5),
    "Theorem 3's bound is ten times t = 3's test KL, ratio (≥ 9.5)": (9.5, np.inf),
    "Runs end at gradient norm 1e-6, % of runs (≥ 50)": (50, np.inf),
    "L¹ has lower lifts than L²: gap in mean 1 − lift, points": (0, np.inf),
    "L¹'s block is repulsion: mean 1 − lift above a control's without any, points": (0, np.inf),
    "L² is nearly independent: mean 1 − lift, % (≤ 5)": (-np.inf, 5),
}
REPULSION_COLUMNS = ["repulsion_1", "repulsion_2", "control_repulsion_1"]
TABLE_NOTE = (
    "Mean over splits ± the half-width of a 95% interval. *Holds*: the interval lies in the "
    "claimed range. *Fails*: it lies outside. *Open*: it straddles an end. The two percentages "
    "are *consistent* if the interval reaches them, and else *larger* or *smaller*. "
    "`converged` has its default penalty. The control is a fit to simulated baskets, from two sets "
    "of independent items and with the empty baskets dropped."
)


def run_experiment(study: Study) -> None:
    datasets = {"all rows": study.baskets}
    if not (study.simulated_baskets or study.is_quick):
        datasets["rows without cancellations or postage"] = repro.datasets.online_retail(
            cleaned=True, data=study.data_path
        )
    split_count = 2 if study.is_quick else 5
    seed_count = 1 if study.is_quick else 3
    seeds = range(seed_count)
    splits = {
        (name, split_seed): baskets.split(TEST_FRACTION, rng=split_seed)
        for name, baskets in datasets.items()
        for split_seed in range(split_count)
    }
    runs, control_runs = [], []
    for (name, split_seed), split in splits.items():
        control_split = simulate_control(split[0], 2, split_seed), None
        for protocol in PROTOCOLS:
            # Some unpenalized converged fits give a test basket probability 0, so an infinite KL.
            penalty = None if protocol == "converged" else 0.0
            tags: dict[str, Any] = {"data": name, "split": split_seed}
            runs += study.create_runs(split, protocol, MODELS, seeds, penalty, **tags)
            control_runs += study.create_runs(control_split, protocol, ["t2"], seeds, penalty)
    runs_table, results = study.execute_runs("Claims", runs)
    _, control_results = study.execute_runs("Their controls", control_runs)
    t2_indices = runs_table.index[runs_table.model == "t2"]
    for index, control_result in zip(t2_indices, control_results, strict=True):
        dpps = *results[index].model.components, control_result.model.component(0)
        runs_table.loc[index, REPULSION_COLUMNS] = list(map(compute_mean_repulsion, dpps))

    sections: list[TableSection] = []
    for name in datasets:
        table = build_claims_table(runs_table[runs_table.data == name], study.scope == "full")
        note = "" if sections else TABLE_NOTE  # only the first table has the note
        title = f"Claims on {name}, {split_count} splits of {seed_count} seeds"
        sections.append((title, table, note))
    study.write_csv(
        "claims/runs.csv", runs_table.drop(columns=["train_log_likelihood", "test_log_likelihood"])
    )
    study.write_provenance("claims", datasets.values(), splits=split_count, seeds=seed_count)
    study.write_tables("claims/claims.md", *sections)


def build_claims_table(runs_table: pd.DataFrame, include_outcome: bool) -> pd.DataFrame:
    """Return a table with one row per claim and one column per protocol."""
    table = pd.DataFrame({"claim": list(CLAIMED_RANGES)})
    for protocol in PROTOCOLS:
        statistics = compute_claim_statistics(runs_table[runs_table.protocol == protocol])
        table[protocol] = [
            format_claim_result(values, *claimed_range, include_outcome=include_outcome)
            for values, claimed_range in zip(statistics, CLAIMED_RANGES.values(), strict=True)
        ]
    return table


def compute_claim_statistics(runs_table: pd.DataFrame) -> Iterator[pd.Series]:
    """Yield one value per split for each claim, in the order of ``CLAIMED_RANGES``."""
    kl = runs_table.pivot_table("test_kl", "split", "model")
    repulsion = 100 * runs_table.groupby("split")[REPULSION_COLUMNS].mean()
    yield kl.nonsymmetric - kl.t2
    yield kl.t3 - kl.t5
    yield 100 * (1 - kl.t4 / kl.nonsymmetric)
    yield 100 * (1 - kl.nonsymmetric / kl.dpp)
    yield repro.theory.approximation_bound(20, 3) / kl.t3
    yield 100 * (runs_table.stop_reason == "gradient_norm").groupby(runs_table.split).mean()
    yield repulsion.repulsion_1 - repulsion.repulsion_2
    yield repulsion.repulsion_1 - repulsion.control_repulsion_1
    yield repulsion.repulsion_2


def format_claim_result(
    values: pd.Series, claimed_min: float, claimed_max: float, include_outcome: bool
) -> str:
    """Return the 95% interval of ``values``, and optionally its outcome for the claim."""
    if not np.isfinite(values).all():
        return "undefined: a test KL is infinite"
    mean, half_width = compute_split_interval(values, TEST_FRACTION)
    lower_bound = mean - half_width
    upper_bound = mean + half_width
    is_point_claim = np.isfinite([claimed_min, claimed_max]).all()
    if is_point_claim and lower_bound > claimed_max:
        outcome = "larger"
    elif is_point_claim and upper_bound < claimed_min:
        outcome = "smaller"
    elif is_point_claim:
        outcome = "consistent"
    elif lower_bound > claimed_max or upper_bound < claimed_min:
        outcome = "fails"
    else:
        outcome = "holds" if claimed_min < lower_bound <= upper_bound < claimed_max else "open"
    precision = 3 if abs(mean) + half_width < 1 and half_width else 1
    interval_text = f"{mean:.{precision}f} ± {half_width:.{precision}f}"
    return f"{outcome}: {interval_text}" if include_outcome else interval_text


if __name__ == "__main__":
    from repro.cli import run_script

    run_script(__file__)
