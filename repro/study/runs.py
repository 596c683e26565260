"""One seeded run: its specification, its execution, and the checkpoint of its result."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Any, cast

import joblib
import pandas as pd
from threadpoolctl import threadpool_limits

from repro.atomic_write import write_text
from repro.data.baskets import Baskets
from repro.learning.config import FitConfig
from repro.learning.selection.model_selection import select
from repro.learning.selection.search import MAX_SEARCH_BYTES
from repro.models.dpp import Mixture
from repro.models.storage import load, save
from repro.study.provenance import compute_code_fingerprint, describe_software, get_library_versions
from repro.study.run_metrics import build_run_row


@dataclass(frozen=True, eq=False)
class RunSpec:
    """The specification of one call of ``fit`` or ``select``, and the baskets to score it on."""

    tags: dict[str, Any]
    """The columns that identify this run in a table."""
    train: Baskets
    test: Baskets | None
    settings: dict[str, Any]
    """The arguments, including ``rng``, of ``select`` if ``is_selection`` and else of ``fit``."""
    is_selection: bool = False

    def estimate_memory(self) -> float:
        """Return the approximate peak memory of this run in bytes."""
        if self.is_selection:
            candidates = self.settings.get("candidates") or ()
            estimates = [candidate._estimate_memory(self.train) for candidate in candidates]
            return max(estimates, default=MAX_SEARCH_BYTES)
        return self.create_config().create_problem(self.train).memory_bytes

    def create_config(self) -> FitConfig:
        settings = {name: value for name, value in self.settings.items() if name != "rng"}
        return FitConfig(**settings)

    @property
    def cache_key(self) -> str:
        """A hash of the library versions, the source code, the settings and the baskets."""
        basket_data = [
            baskets and (baskets.items, baskets._sets.indices, baskets._sets.offsets)
            for baskets in (self.train, self.test)
        ]
        versions_text = repr(get_library_versions())
        settings_text = repr(sorted(self.settings.items()))
        fingerprint = compute_code_fingerprint()
        return joblib.hash(
            (versions_text, fingerprint, settings_text, self.is_selection, basket_data)
        )


@dataclass(frozen=True, eq=False)
class RunResult:
    row: dict[str, Any]
    model: Mixture
    history: Any
    """Data for a DataFrame: the KL and the counters of a fit, or the table of a selection."""
    worker_software: dict[str, Any]
    """The software of the process that computed the result, which may be a cluster's worker."""
    seconds: float
    """The time of the fit or the selection, without scoring."""

    def save_checkpoint(self, path_stem: Path) -> None:
        save(self.model, path_stem.with_suffix(".npz"))
        json_text = json.dumps([self.row, self.history, self.worker_software, self.seconds])
        write_text(path_stem.with_suffix(".json"), json_text)

    @classmethod
    def load_checkpoint(cls, path_stem: Path) -> RunResult | None:
        """Return the result saved at ``path_stem``, or ``None`` if it is missing or corrupt."""
        try:
            row, *other_fields = json.loads(path_stem.with_suffix(".json").read_bytes())
            model = cast(Mixture, load(path_stem.with_suffix(".npz")))
            return cls(row, model, *other_fields)
        except OSError, ValueError, TypeError:
            return None


def group_histories(
    runs_table: pd.DataFrame, column: str, results: Sequence[RunResult]
) -> dict[str, list[pd.DataFrame]]:
    """Return the histories for each value of ``column``. The table's index is into ``results``."""
    return {
        str(value): [pd.DataFrame(results[index].history) for index in runs.index]
        for value, runs in runs_table.groupby(column, sort=False)
    }


def execute_run(run: RunSpec, jobs: int = 1) -> RunResult:
    """Execute ``run`` with one BLAS thread. Only a model selection uses ``jobs``."""
    history: Any
    with threadpool_limits(1):
        start_time = perf_counter()
        if run.is_selection:
            selection = select(run.train, jobs=jobs, **run.settings)
            seconds = perf_counter() - start_time
            model = selection.model
            history = selection.table
            row = build_run_row(model, run.train, run.test, choice=str(selection))
        else:
            config = run.create_config()
            fit_result = config.solve(config.create_problem(run.train), run.settings["rng"])
            seconds = perf_counter() - start_time
            model = fit_result.model
            history = fit_result.history[["iteration", "seconds", "kl", "evaluations"]].to_dict(
                "list"
            )
            row = build_run_row(fit_result, run.train, run.test)
    return RunResult(row, model, history, describe_software(), seconds)
