"""The best model: selected by validation within the training set, then scored once on test data."""

import pandas as pd

import repro
from repro.study.published import BEST_TEST_KL
from repro.study.runs import RunSpec
from repro.study.study import Study

FULL_SETTINGS = {"max_average": 16, "folds": 2, "effort": 400}
QUICK_SETTINGS = {"max_average": 2, "folds": 1, "effort": 4}


def run_experiment(study: Study) -> None:
    settings = QUICK_SETTINGS if study.is_quick else FULL_SETTINGS
    run = RunSpec({}, *study.split_baskets(), {**settings, "rng": 0}, is_selection=True)
    runs_table, (result,) = study.execute_runs("Best model", [run])

    repro.save(result.model, study.get_result_path("best-model.npz"))
    study.write_csv("best_model/validation.csv", pd.DataFrame(result.history))
    study.write_provenance("best_model", [study.baskets], rng=0, **settings)
    table = (
        runs_table[["train_kl", "test_kl"]]
        .map("{:.3f}".format)
        .set_axis(["training KL", "test KL"], axis=1)
    )
    table.insert(0, "components", len(result.model.weights))
    if not study.simulated_baskets:
        table["the paper's best test KL"] = f"{BEST_TEST_KL:.3f}"
    note = f"Chosen among {len(result.history)} validated options: {runs_table.choice[0]}."
    study.write_tables("best_model/best_model.md", ("The best model, KL in bits", table, note))


if __name__ == "__main__":
    from repro.cli import run_script

    run_script(__file__)
