"""Running experiments by name: the output directory, its lock, and the simulated-data fallback."""

import sys
from collections.abc import Collection, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from repro.atomic_write import check_writable
from repro.data.baskets import Baskets
from repro.datasets.download import DataUnavailableError, find_checkout
from repro.models.storage import load
from repro.study.output_directories import (
    choose_output_directory,
    find_partial_table2_output,
    has_full_results,
    move_partial_results,
    read_provenance,
)
from repro.study.settings import PAPER_ITEM_COUNT, StudySettings
from repro.study.study import Study

# The number of baskets in the paper's data.
_SIMULATED_BASKET_COUNT = 12_375
# With the paper's settings, these experiments do not load the paper's 20 items.
_EXPERIMENTS_WITHOUT_RETAIL_DATA = {"figure1", "registries", "density", "baselines"}


def launch_experiments(
    experiment_names: Sequence[str],
    output_directory: Path | None,
    setting_overrides: dict[str, Any],
    **study_options: Any,
) -> None:
    """Run the experiments while holding the lock of ``output_directory``.

    ``setting_overrides`` contains the fields of ``StudySettings`` that the user specified, and
    ``study_options`` are fields of ``Study``.
    """
    default_directory = find_checkout() or Path.cwd()
    base_directory = output_directory or default_directory
    resume_directory = base_directory / ".resume"
    check_writable(resume_directory)
    lock = FileLock(resume_directory / "lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        _print_status(f"Another run is writing to {base_directory}; waiting for it to finish.")
        lock.acquire()
    try:
        has_table2 = has_full_results(base_directory, "table2")
        study = Study(
            base_directory,
            (base_directory if has_table2 else default_directory) / "results",
            resume_directory,
            settings=StudySettings(**setting_overrides),
            **study_options,
        )
        if list(experiment_names) == ["figure1"]:
            if table2_output := _find_fits_for_figure1(study, setting_overrides):
                study = replace(study, output_directory=table2_output)
                _import_experiment("figure1").run_experiment(study, study.get_result_path("table2"))
                _print_status(f"Wrote to {table2_output / 'figures'}.")
                return
            if not study.uses_paper_settings:  # no stored fit matches, so Figure 1 fits t2 itself
                study = replace(study, settings=replace(study.settings, models=("t2",)))
        _run_experiments(study, experiment_names, can_use_base=output_directory is not None)
    finally:
        lock.release()


def _find_fits_for_figure1(study: Study, setting_overrides: Collection[str]) -> Path | None:
    if study.is_quick:
        return None
    option_names = [*setting_overrides, *(["baskets"] if study.custom_baskets else [])]
    return find_partial_table2_output(study, study.output_directory, option_names)


def _run_experiments(study: Study, experiment_names: Sequence[str], can_use_base: bool) -> None:
    """Run the experiments in ``study.output_directory``, or in a subdirectory for their scope."""
    base_directory = study.output_directory
    study = replace(
        study, output_directory=choose_output_directory(study, base_directory, can_use_base)
    )
    if set(experiment_names) - _EXPERIMENTS_WITHOUT_RETAIL_DATA or not study.uses_paper_settings:
        study = _load_or_simulate_baskets(study, experiment_names, base_directory)
    if study.scope == "full":
        for old_path, new_path in move_partial_results(base_directory, experiment_names):
            _print_status(f"Moved the results of a smaller run from {old_path} to {new_path}.")
    elif study.output_directory != base_directory:
        _print_status(
            "This is not the full study, so its output goes to a separate directory: "
            f"{study.output_directory}."
        )
    results_directory = study.output_directory / "results"
    figures_directory = study.output_directory / "figures"
    check_writable(results_directory)
    check_writable(figures_directory)
    for name in experiment_names:
        _import_experiment(name).run_experiment(study)
    _print_status(f"Wrote to {results_directory} and {figures_directory}.")


def _load_or_simulate_baskets(
    study: Study, experiment_names: Sequence[str], base_directory: Path
) -> Study:
    """Return ``study`` with its baskets loaded, or with simulated ones if that fails."""
    try:
        _ = study.baskets
    except DataUnavailableError as error:
        model_path = study.stored_results_directory / "best-model.npz"
        if study.requires_data or study.settings.top != PAPER_ITEM_COUNT or not model_path.exists():
            raise DataUnavailableError(f"cannot get Online Retail: {error}") from None
        _print_status(f"Cannot get Online Retail: {error}.")
        table2_record = read_provenance(study.output_directory).get("table2")
        has_partial_table2 = table2_record is not None and table2_record["scope"] != "full"
        if "table2" in experiment_names and not has_partial_table2:
            _render_stored_fits(study)
        _print_status("Continuing with simulated baskets, sampled from the stored best model.")
        study = replace(study, simulated_baskets=_simulate_baskets(model_path))
        output_directory = choose_output_directory(study, base_directory, can_use_base=False)
        return replace(study, output_directory=output_directory)
    return study


def _render_stored_fits(study: Study) -> None:
    _print_status(
        "Redrawing Table 2 and Figure 1 from the stored fits; nothing is refitted for them."
    )
    full_study = Study(
        study.output_directory, study.stored_results_directory, study.resume_directory
    )
    table2_directory = study.stored_results_directory / "table2"
    _import_experiment("table2").render_table(full_study, table2_directory)
    _import_experiment("figure1").run_experiment(full_study, table2_directory)


def _simulate_baskets(model_path: Path) -> Baskets:
    model = load(model_path)
    samples = model.sample(2 * _SIMULATED_BASKET_COUNT, rng=0)
    nonempty_samples = [basket for basket in samples if basket]
    return Baskets(nonempty_samples[:_SIMULATED_BASKET_COUNT], model.items)


def _import_experiment(name: str) -> Any:
    return import_module(f"repro.experiments.{name}")


def _print_status(message: str) -> None:
    print(message, file=sys.stderr)
