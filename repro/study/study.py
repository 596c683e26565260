"""``Study``, which gives an experiment its baskets, executes its runs and writes its output."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure

from repro import datasets
from repro.atomic_write import replace_atomically, write_text
from repro.data.baskets import Baskets
from repro.datasets.fingerprints import compute_fingerprint
from repro.learning.riemannian.geometries.compact import COMPACT_GEOMETRIES
from repro.learning.riemannian.solver import Riemannian
from repro.learning.solvers.base import Solver
from repro.study.provenance import describe_software
from repro.study.runner import execute_resumable_runs
from repro.study.runs import RunResult, RunSpec
from repro.study.settings import PAPER_ITEM_COUNT, TEST_FRACTION, StudySettings, parse_model_name
from repro.study.tables import TableSection, format_markdown

_TITLE_SUFFIXES = {
    "simulated": " (simulated data)",
    "quick": " (quick run)",
    "partial": " (partial run)",
}


@dataclass
class Study:
    output_directory: Path
    """The parent of results/ and figures/."""
    stored_results_directory: Path
    """The results/ directory to read Table 2's fits from, if ``output_directory`` has none."""
    resume_directory: Path
    data_path: Path | None = None
    simulated_baskets: Baskets | None = None
    """The replacement for Online Retail when that is unavailable."""
    requires_data: bool = False
    is_quick: bool = False
    jobs: int = -1
    scheduler: str | None = None
    settings: StudySettings = field(default_factory=StudySettings)
    custom_baskets: Baskets | None = None
    """A user's baskets, which replace Online Retail."""
    _worker_software: list[dict[str, Any]] = field(default_factory=list)
    """The distinct software of the runs since the last call of ``write_provenance``."""

    @property
    def request(self) -> dict[str, Any]:
        """The options that determine the results."""
        fingerprint = self.custom_baskets and compute_fingerprint(self.custom_baskets)
        return {"quick": self.is_quick, **self.settings.to_json_dict(), "baskets": fingerprint}

    @property
    def uses_paper_settings(self) -> bool:
        """Whether the request has the paper's settings and no custom baskets."""
        return self.settings == StudySettings() and self.custom_baskets is None

    @property
    def uses_paper_data(self) -> bool:
        """Whether the baskets are the paper's, so that the published results are comparable."""
        return (
            self.simulated_baskets is None
            and self.custom_baskets is None
            and self.settings.top == PAPER_ITEM_COUNT
        )

    @property
    def scope(self) -> str:
        """The category of the output. Only "full" output may replace the committed results."""
        if self.simulated_baskets:
            return "simulated"
        if self.is_quick:
            return "quick"
        return "full" if self.uses_paper_settings else "partial"

    @cached_property
    def baskets(self) -> Baskets:
        item_count = self.settings.top
        if self.custom_baskets is None:
            return self.simulated_baskets or datasets.online_retail(item_count, data=self.data_path)
        if len(self.custom_baskets.items) <= item_count:
            return self.custom_baskets
        # As in the paper, a basket that the restriction makes empty is dropped.
        restricted_baskets = self.custom_baskets.top(item_count)
        return restricted_baskets[(restricted_baskets.sizes > 0) | (self.custom_baskets.sizes == 0)]

    def split_baskets(self) -> tuple[Baskets, Baskets]:
        return self.baskets.split(TEST_FRACTION, rng=self.settings.split_seed)

    def restore_empty_baskets(self, baskets: Baskets) -> Baskets:
        """Return a part of ``self.baskets`` with its fraction of the invoices that were dropped."""
        empty_count = round(self._dropped_basket_ratio * len(baskets))
        return Baskets([*baskets, *[()] * empty_count], baskets._labels.items)

    @cached_property
    def _dropped_basket_ratio(self) -> float:
        if self.simulated_baskets or self.is_quick:
            return 1.0
        invoices = datasets.online_retail(self.settings.top, keep_empty=True, data=self.data_path)
        return len(invoices) / len(self.baskets) - 1

    def create_runs(
        self,
        train_test_split: tuple[Baskets, Baskets | None],
        protocol: str | Solver,
        model_names: Iterable[str],
        seeds: Sequence[int],
        penalty: float | None = 0.0,
        rank: int | None = None,
        **tags: Any,
    ) -> list[RunSpec]:
        """Return one run per model name and seed, by default for unpenalized maximum likelihood."""
        runs = []
        for model_name in model_names:
            model = parse_model_name(model_name)
            model_protocol = _match_compact_geometry(protocol, model.kernel)
            settings = {
                **model.fit_options,
                "protocol": model_protocol,
                "penalty": penalty,
                "rank": rank,
                "backend": self.settings.backend,
            }
            for seed in seeds:
                run_tags = {
                    **tags,
                    "protocol": str(model_protocol),
                    "model": model_name,
                    "seed": seed,
                }
                runs.append(RunSpec(run_tags, *train_test_split, settings | {"rng": seed}))
        return runs

    def create_requested_runs(self) -> list[RunSpec]:
        """Return the runs of Table 2 for ``self.settings``."""
        settings = self.settings
        seeds = settings.seeds[:2] if self.is_quick else settings.seeds
        return self.create_runs(
            self.split_baskets(),
            settings.solver,
            settings.models,
            seeds,
            settings.penalty,
            settings.rank,
        )

    def execute_runs(
        self, title: str, runs: Sequence[RunSpec]
    ) -> tuple[pd.DataFrame, list[RunResult]]:
        """Return a table with one row for each of ``runs``, and their results in the same order."""
        results = execute_resumable_runs(
            runs, self.format_title(title), self.resume_directory, self.jobs, self.scheduler
        )
        for result in results:
            if result.worker_software not in self._worker_software:
                self._worker_software.append(result.worker_software)
        return pd.DataFrame([result.row for result in results]), results

    def format_title(self, title: str, scope: str | None = None) -> str:
        return title + _TITLE_SUFFIXES.get(scope or self.scope, "")

    def get_result_path(self, relative_path: str) -> Path:
        return self.output_directory / "results" / relative_path

    def write_csv(self, relative_path: str, table: pd.DataFrame) -> None:
        write_text(
            self.get_result_path(relative_path),
            table.to_csv(index=False, float_format="%.10g", lineterminator="\n"),
        )

    def write_tables(self, relative_path: str, *sections: TableSection) -> None:
        """Write ``sections`` as one Markdown file, and print it."""
        markdown = "\n".join(
            format_markdown(self.format_title(title), table, note)
            for title, table, note in sections
        )
        write_text(self.get_result_path(relative_path), markdown)
        print(markdown)

    def write_figure(self, name: str, figure: Figure, title: str, scope: str | None = None) -> None:
        """Write ``figure`` as PNG and PDF. Pass ``scope`` if another study computed its fits."""
        figure.suptitle(self.format_title(title, scope), fontweight="bold")
        # Omitting the date makes the files reproducible. Publishers require TrueType (type 42).
        for extension, metadata in ("png", {}), ("pdf", {"CreationDate": None}):
            path = self.output_directory / "figures" / f"{name}.{extension}"
            with replace_atomically(path) as temporary_path, rc_context({"pdf.fonttype": 42}):
                figure.savefig(temporary_path, dpi=170, metadata=metadata, bbox_inches="tight")

    def write_provenance(
        self, experiment_name: str, input_data: Iterable[Baskets], **settings: Any
    ) -> None:
        record = {
            "scope": self.scope,
            "request": self.request,
            "data_fingerprints": [compute_fingerprint(baskets) for baskets in input_data],
            **describe_software(),
            "workers": list(self._worker_software),
            "settings": settings,
        }
        self._worker_software.clear()
        path = self.get_result_path(f"{experiment_name}/provenance.json")
        write_text(path, json.dumps(record, indent=2) + "\n")


def _match_compact_geometry(protocol: str | Solver, kernel: str) -> str | Solver:
    """Table 2 has both dense families, so either compact geometry selects that of ``kernel``."""
    compact_names = [str(geometry) for geometry in COMPACT_GEOMETRIES.values()]
    if isinstance(protocol, Riemannian) and protocol.geometry in compact_names:
        return replace(protocol, geometry=str(COMPACT_GEOMETRIES[kernel]))
    return protocol
