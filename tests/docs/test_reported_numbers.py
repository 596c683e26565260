"""The numbers in README.md and docs/findings.md match those in results/."""

import re

import pandas as pd
import pytest

from tests.conftest import ROOT


def read_normalized_text(name):
    return " ".join((ROOT / name).read_text("utf-8").split())


README, FINDINGS = read_normalized_text("README.md"), read_normalized_text("docs/findings.md")


def read_result_tables(experiment):
    """Return the tables in the results page of ``experiment``, as text indexed by column 0."""
    text = (ROOT / "results" / experiment / f"{experiment}.md").read_text("utf-8")
    tables = []
    for block in re.findall(r"(?:^\|.*\n)+", text, re.M):
        header, _, *rows = (
            [cell.strip() for cell in line.split("|")[1:-1]] for line in block.splitlines()
        )
        tables.append(pd.DataFrame(rows, columns=header).set_index(header[0]))
    return tables


def parse_number(cell):
    return float(re.search(r"-?\d+\.?\d*(e-?\d+)?", cell)[0])


def test_readme_table_2_matches_results():
    table = read_result_tables("table2")[0]
    rows = re.findall(r"\| ([\d,]+) \| ([\d.]+ \(.*?\)) \| ([\d.]+ \(.*?\)) \|(.*?)\|", README)
    assert len(rows) == 6
    for index, (parameter_count, train_cell, test_cell, weights) in enumerate(rows):
        replicated_row, published_row = table.iloc[2 * index], table.iloc[2 * index + 1]
        assert parameter_count == replicated_row["parameters"]
        for cell, column in (train_cell, "training KL"), (test_cell, "test KL"):
            replicated_kl = parse_number(replicated_row[column])
            published_kl = parse_number(published_row[column])
            assert cell == f"{replicated_kl:.3f} ({published_kl:.3f})"
        expected_weights = [
            float(cell)
            for row in (replicated_row, published_row)
            for cell in row.filter(like="λ")
            if cell
        ]
        assert list(map(float, re.findall(r"[\d.]+", weights))) == expected_weights
    assert "Verdict: replicated" in read_normalized_text("results/table2/table2.md")


def test_protocol_kl_values_in_docs_match_results():
    paper_kl, corrected_kl, converged_kl = map(
        parse_number, read_result_tables("protocols")[1].loc["t5"].iloc[1:]
    )
    assert f"has a test KL of {converged_kl:.3f}" in README
    assert f"from {paper_kl:.3f} to {corrected_kl:.3f} to {converged_kl:.3f}" in FINDINGS


def test_geometry_gap_bounds_in_docs_hold_in_results():
    table = read_result_tables("geometry")[0].set_index("optimizer", append=True)
    gaps = table.map(lambda cell: parse_number(cell.partition("(")[2]))
    small_models = ["t = 2", "t = 3"]
    optimizers = ["conjugate-gradient", "l-bfgs", "trust-regions"]
    bounds = {
        name: float(re.search(pattern, FINDINGS)[1])
        for name, pattern in {
            "grassmann": r"comes within ([\d.]+) bits of the converged",
            "unpreconditioned": r"So does Bures–Wasserstein, within ([\d.]+) bits",
            "affine": r"stays at least ([\d.]+) bits above it",
            "paper": r"faulty one at least ([\d.]+\d)",
            "five_components": r"then stays ([\d.]+) bits or more above",
            "preconditioned": r"the gap is below ([\d.]+\d)",
        }.items()
    }
    assert (
        gaps.loc["Bures–Wasserstein"].loc[optimizers, small_models].max(axis=None)
        <= bounds["unpreconditioned"]
    )
    assert gaps.loc["affine-invariant", small_models].min(axis=None) >= bounds["affine"]
    assert gaps.loc["paper", small_models].min(axis=None) >= bounds["paper"]
    assert gaps.loc["Bures–Wasserstein", "t = 5"].min() >= bounds["five_components"]
    assert gaps.loc["B–W, preconditioned"].max(axis=None) < bounds["preconditioned"]
    assert gaps.loc["Grassmann"].loc[optimizers].max(axis=None) <= bounds["grassmann"]
    assert f"come within {bounds['grassmann']} bits" in README
    assert f"stay {bounds['affine']} bits or more above" in README
    assert gaps.loc["affine-invariant"].min(axis=None) >= bounds["affine"]


def test_geometry_controls_in_findings_match_results():
    *_, speeds, control = read_result_tables("geometry")
    first_ratio, second_ratio = map(parse_number, speeds["ratio (range)"])
    assert f"in {first_ratio:.0f} times fewer evaluations" in FINDINGS
    assert f"in {second_ratio:.0f} times fewer for t = 3" in FINDINGS
    assert set(control["zero eigenvalues of K¹"]) == {"9"}
    assert re.findall(r"\| (?:Yes|No) \| ([\d.]+) \|", FINDINGS) == list(control.gap)


def test_optimum_table_in_findings_matches_results():
    kls, _, spectra = read_result_tables("optimum")
    for model in kls.index:
        cells = *kls.loc[model, ["best: training", "best: test"]], *spectra.loc[model].iloc[:2]
        assert " | ".join([model, *cells]) in FINDINGS
    runs = pd.read_csv(ROOT / "results" / "optimum" / "runs.csv")
    assert len(runs) == runs.is_second_order_stationary.sum() == 30
    assert (runs.initial_train_kl - runs.train_kl).max() < 1e-4


def test_claim_outcomes_in_findings_match_results():
    claims, cleaned_claims = (table.map(parse_number) for table in read_result_tables("claims"))
    for phrase in (
        f"five are {claims.converged.iloc[1]:.2f} bits better",
        f"The gap is larger, {claims.converged.iloc[2]:.0f}%",
        f"larger, {claims.paper.iloc[3]:.0f}% | Larger, {claims.converged.iloc[3]:.0f}%",
        f"the 7% shrinks to {cleaned_claims.paper.iloc[2]:.0f}%",
    ):
        assert phrase in FINDINGS
    outcomes = read_result_tables("claims")[0].map(lambda cell: cell.partition(":")[0])
    assert list(outcomes.paper.iloc[[0, 1, 2, 4, 5]]) == [
        "open",
        "holds",
        "consistent",
        "holds",
        "fails",
    ]
    assert list(outcomes.converged.iloc[[0, 1, 4, 5]]) == ["holds", "fails", "holds", "fails"]


def test_truncation_numbers_in_docs_match_results():
    blocks, _, counts, _ = read_result_tables("truncation")
    for method, cells in blocks["mean of 1 − lift"].groupby(level=0):
        assert " | ".join([method, *cells]) in FINDINGS
    pair_counts = counts.filter(regex="null of 2$").astype(int).sum(axis=1)
    assert "finds {}, {} and {} of the 380 pairs".format(*pair_counts) in FINDINGS
    assert pair_counts.iloc[0] == 4 and "four stand out" in README
    assert not counts.filter(like="null of 32").astype(int).any(axis=None)

    runs = pd.read_csv(ROOT / "results" / "truncation" / "runs.csv")
    kl = runs[runs.protocol == "converged"].pivot_table("test_kl", ["data", "method"], "model")
    all_invoices, paper_data, separate_empty = kl.nonsymmetric - kl.t2
    assert f"by {paper_data:.2f} bits on the paper's data, by {separate_empty:.2f} with" in FINDINGS
    assert f"by {all_invoices:.2f} on all invoices" in FINDINGS

    runs = pd.read_csv(ROOT / "results" / "claims" / "runs.csv")
    runs = runs[(runs.data == "all rows") & (runs.protocol == "paper")]
    assert f"has {runs.control_repulsion_1.mean() / runs.repulsion_1.mean():.0%} of its" in FINDINGS


def test_recovery_table_in_findings_matches_results():
    ratios = pd.concat([table.iloc[1:, -1] for table in read_result_tables("recovery")], axis=1)
    for method, cells in ratios.iterrows():
        assert " | ".join([method, *cells]) in FINDINGS


def test_readme_counts_the_splits_on_which_t2_loses_to_the_nonsymmetric_dpp():
    runs = pd.read_csv(ROOT / "results" / "claims" / "runs.csv")
    runs = runs[(runs.data == "all rows") & (runs.protocol == "paper")]
    kl = runs.pivot_table("test_kl", "split", "model")
    gains = kl.nonsymmetric - kl.t2
    assert (len(gains), sum(gains < -0.005), sum(gains.abs() <= 0.005)) == (5, 3, 2)
    assert "loses on three, and is within 0.005 bits on the other two" in README
    assert "loses on three of the five splits, and is within 0.005 bits" in FINDINGS
    table2_kl = (
        pd.read_csv(ROOT / "results" / "table2" / "runs.csv").groupby("model").test_kl.mean()
    )
    assert f"is only {table2_kl.nonsymmetric - table2_kl.t2:.2f} bits ahead" in README


def test_model_size_numbers_in_docs_match_results():
    (table,) = read_result_tables("model_size")
    mixing_gain, symmetric_gain, empty_gain = map(float, table.loc["5"].iloc[-3:])
    sampling_kl = parse_number(
        read_normalized_text("results/model_size/model_size.md").partition("Sampling floor")[2]
    )
    assert f"reaches a test KL of {table.diagonal['32']}" in README
    assert (
        f"mixing gains {mixing_gain:.2f} bits" in FINDINGS
        and f"gain {symmetric_gain:.2f} more" in FINDINGS
    )
    assert (
        f"{empty_gain:.2f} bits could be had" in FINDINGS
        and f"scores {sampling_kl:.1f} on" in FINDINGS
    )


def test_best_model_kl_in_docs_matches_results():
    _, model_kl, published_kl = read_result_tables("best_model")[0].iloc[0]
    assert f"scores {model_kl}, against the paper's best of {published_kl}" in README
    assert f"{model_kl}, where the paper's best is {published_kl}" in FINDINGS


def test_density_figures_in_docs_match_the_results():
    twenty_table, amazon_table, twenty_published_table, amazon_published_table = read_result_tables(
        "density"
    )
    outcomes = re.findall(
        r"all (\d+) published columns in (\d+) of \d+ rows. Tied: (.*?)\. Worse: (.*?)\.",
        read_normalized_text("results/density/density.md").replace("amzn_", ""),
    )
    (column_count, win_count, tied_datasets, worse_datasets), amazon_outcome, equation_1_outcome = (
        outcomes
    )
    assert int(column_count) == twenty_published_table.shape[1]
    assert (
        f"all {column_count} published results that we list on {win_count} of the Twenty" in README
    )
    assert f"On {win_count} of the Twenty Datasets, the selected model is better" in FINDINGS
    *losses, last_loss = worse_datasets.split(", ")
    loss_list = f"{', '.join(losses)} and {last_loss}"
    assert f"ties on {tied_datasets}, and loses on {loss_list}." in FINDINGS
    assert len(losses) + 1 == 7 and "ties on one and loses on seven" in README
    model_mean, best_published_mean = twenty_table.loc["mean", ["ours", "best published"]].astype(
        float
    )
    assert f"is {model_mean:.2f}, against {best_published_mean:.2f} for" in FINDINGS

    model_mean, equation_1_mean, best_published_mean = amazon_table.loc["mean"].iloc[:3]
    assert f"mean of {model_mean} against {best_published_mean}" in FINDINGS
    losses = equation_1_outcome[3].replace(", ", " and ")
    assert f"our mean is {equation_1_mean}, and we lose on {losses}." in FINDINGS
    counts = amazon_published_table.shape[1], amazon_outcome[1], equation_1_outcome[1]
    assert "all {} on the {} Amazon splits, or on {} without".format(*counts) in README

    selected_models = pd.concat([twenty_table, amazon_table])["selected model"].drop("mean")
    *names, last_name = selected_models.index[
        ~selected_models.str.contains("grouped")
    ].str.removeprefix("amzn_")
    assert f"except on {', '.join(names)} and {last_name}." in FINDINGS


def test_registry_numbers_in_findings_match_results():
    fit_scores, held_out_scores = (
        table.astype(float) for table in read_result_tables("registries")
    )
    assert (
        f"In all {(fit_scores['ours'] > fit_scores['best published']).sum()} categories" in FINDINGS
    )
    assert held_out_scores.loc["mean"].idxmax() == "4 symmetric"
    assert held_out_scores.DPP["mean"] == pytest.approx(
        held_out_scores["4 diagonal"]["mean"], abs=0.05
    )


def test_solver_table_in_findings_matches_results():
    runs = pd.read_csv(ROOT / "results" / "baselines" / "solvers.csv")
    likelihoods = runs.pivot(index="category", columns="protocol", values="train_log_likelihood")
    for solver, speedups in runs.dropna().groupby("protocol").default_speedup:
        gaps = likelihoods.converged - likelihoods[solver]
        gap_cell = f"{gaps.min():.3f} to {gaps.max():.3f}"
        assert f"`{solver}` | {gap_cell} | {speedups.min():.0f} to {speedups.max():.0f}" in FINDINGS
    speedups = runs.default_speedup
    assert f"at least {speedups.min():.0f} times sooner" in FINDINGS
    assert f"EM | {speedups.min():.0f} to {speedups.max():.0f} |" in README


def test_family_table_in_findings_matches_results():
    scores = pd.read_csv(ROOT / "results" / "baselines" / "scores.csv").query("size != 21")
    assert scores.family.nunique() == 6
    for family, rows in scores.groupby("family"):
        cells = [
            f"{row.log_likelihood:.2f} | {row.percentile_rank:.1f} | {row.hit_rate:.1f}"
            for row in rows.itertuples()
        ]
        assert " | ".join([family, *cells]).replace("nan ", "").replace("-", "−") in FINDINGS
