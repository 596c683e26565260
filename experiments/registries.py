"""The 13 Amazon baby registry categories: one DPP against published fits, and held-out scores."""

from typing import Any

import pandas as pd

import repro
from repro.datasets.download import DataUnavailableError
from repro.study.published import REGISTRY_LOG_LIKELIHOODS
from repro.study.runs import RunSpec
from repro.study.study import Study

# The kernel and the number of components of each model.
MODELS = {
    "independent": ("diagonal", 1),
    "DPP": ("symmetric", 1),
    "nonsymmetric": ("nonsymmetric", 1),
    "4 diagonal": ("diagonal", 4),
    "4 symmetric": ("symmetric", 4),
}
PENALTIES = 1, 10, 100, 1000
TEST_FRACTION = 0.25


def run_experiment(study: Study) -> None:
    categories = ["furniture", "safety"] if study.is_quick else list(REGISTRY_LOG_LIKELIHOODS)
    try:
        datasets = {
            category: repro.datasets.baby_registry(category, data=study.data_path)
            for category in categories
        }
    except DataUnavailableError as error:
        if study.requires_data:
            raise
        print(f"The baby registries experiment was skipped: {error}.")
        return
    fit_settings = {"components": 1, "penalty": 0, "rng": 0}
    full_data_runs = [
        RunSpec({"category": category}, baskets, None, fit_settings)
        for category, baskets in datasets.items()
    ]
    full_data_table, _ = study.execute_runs("Registries", full_data_runs)
    held_out_runs = []
    for category, baskets in datasets.items():
        split = baskets.split(TEST_FRACTION, rng=0)
        for model_name, (kernel, components) in MODELS.items():
            tags = {"category": category, "model": model_name}
            settings = create_selection_settings(kernel, components)
            held_out_runs.append(RunSpec(tags, *split, settings, is_selection=True))
    held_out_table, _ = study.execute_runs("Registries, held out", held_out_runs)

    published_scores = {category: REGISTRY_LOG_LIKELIHOODS[category] for category in datasets}
    train_scores = pd.DataFrame({"best published": published_scores})
    train_scores["ours"] = full_data_table.train_log_likelihood.to_numpy()
    win_count = sum(train_scores["ours"] > train_scores["best published"])
    note = f"Ours beats the best published value in {win_count} of {len(train_scores)} categories."
    test_scores = held_out_table.pivot_table("test_log_likelihood", "category", "model", sort=False)
    test_scores.loc["mean"] = test_scores.mean()
    study.write_csv("registries/fits.csv", full_data_table)
    study.write_csv("registries/held-out.csv", held_out_table)
    study.write_provenance(
        "registries", datasets.values(), penalties=PENALTIES, test_share=TEST_FRACTION
    )
    train_title = "One DPP on all baskets: training log-likelihood in nats"
    test_title = "Held-out log-likelihood in nats, penalty chosen by validation"
    study.write_tables(
        "registries/registries.md",
        (train_title, format_scores(train_scores), note),
        (test_title, format_scores(test_scores), ""),
    )


def create_selection_settings(kernel: str, components: int) -> dict[str, Any]:
    """Return the arguments of ``select`` that choose among ``PENALTIES`` for one model."""
    return {
        "candidates": [
            repro.Candidate(kernel, components, penalty, max_iterations=150)
            for penalty in PENALTIES
        ],
        "separate_empty": False,
        "max_average": 1,
        "folds": 1,
        "rng": 0,
    }


def format_scores(scores: pd.DataFrame) -> pd.DataFrame:
    return scores.map("{:.3f}".format).reset_index(names="category")


if __name__ == "__main__":
    from repro.cli import run_script

    run_script(__file__)
