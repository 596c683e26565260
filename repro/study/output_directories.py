"""The choice of output directory, so that no result replaces one computed with other settings."""

import json
from collections.abc import Collection, Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from repro.study.study import Study


def read_provenance(output_directory: Path) -> dict[str, dict[str, Any]]:
    """Return the ``scope`` and the ``request`` of each experiment in ``output_directory``."""
    records = {}
    for path in sorted(output_directory.glob("results/*/provenance.json")):
        try:
            record = json.loads(path.read_bytes())
            records[path.parent.name] = {"scope": record["scope"], "request": record.get("request")}
        except ValueError, KeyError, TypeError:
            raise ValueError(
                f"{path} is corrupt: it must be a JSON object with the key 'scope', which "
                f"identifies the results in {path.parent}; restore or delete that file, or choose "
                "another --out"
            ) from None
    return records


def has_full_results(output_directory: Path, experiment_name: str) -> bool:
    return read_provenance(output_directory).get(experiment_name, {}).get("scope") == "full"


def choose_output_directory(study: Study, base_directory: Path, can_use_base: bool) -> Path:
    """Return the first directory that has no results, or only results of ``study.request``.

    A full study always uses ``base_directory``. Another scope may use it only if ``can_use_base``.
    """
    if study.scope == "full":
        return base_directory
    record = {"scope": study.scope, "request": study.request}
    if can_use_base and _has_only_record(base_directory, record):
        return base_directory
    return next(
        directory
        for directory in _generate_numbered_directories(base_directory, study.scope)
        if _has_only_record(directory, record)
    )


def find_table2_directory(study: Study) -> Path:
    """Return the Table 2 directory in the output of ``study``, or else in the stored results."""
    for results_directory in study.output_directory / "results", study.stored_results_directory:
        record = read_provenance(results_directory.parent).get("table2")
        if record and (record["scope"] == "full" or record["request"] == study.request):
            return results_directory / "table2"
    raise ValueError(
        f"{study.get_result_path('table2')} must contain the fits of Table 2 for these settings, "
        "but there are no fits; run `repro run table2` first"
    )


def find_partial_table2_output(
    study: Study, base_directory: Path, option_names: Collection[str]
) -> Path | None:
    """Return an output directory with a non-full Table 2 from which Figure 1 can be drawn.

    If ``option_names`` is empty, any such table in ``base_directory`` matches. Otherwise the
    table's request must equal ``study.request``, except for ``models``, which must include t2, and
    for ``seeds`` unless that is in ``option_names``.
    """
    ignored_keys = {"models"} if "seeds" in option_names else {"models", "seeds"}
    expected_request = {
        key: value for key, value in study.request.items() if key not in ignored_keys
    }
    subdirectories = [] if study.uses_paper_settings else sorted(base_directory.glob("partial*"))
    for directory in base_directory, *subdirectories:
        record = read_provenance(directory).get("table2")
        if record is None or record["scope"] == "full":
            continue
        if not option_names:
            return directory
        stored_request = record["request"] or {}
        if expected_request.items() <= stored_request.items() and "t2" in stored_request["models"]:
            return directory
    return None


def move_partial_results(
    base_directory: Path, experiment_names: Sequence[str]
) -> Iterator[tuple[Path, Path]]:
    """Move non-full results of the experiments to subdirectories; yield each old and new path."""
    for name, record in read_provenance(base_directory).items():
        if name not in experiment_names or record["scope"] == "full":
            continue
        destination = next(
            directory
            for directory in _generate_numbered_directories(base_directory, record["scope"])
            if _has_only_record(directory, record) and not (directory / "results" / name).exists()
        )
        (destination / "results").mkdir(parents=True, exist_ok=True)
        for figure_path in sorted(base_directory.glob(f"figures/{name}*")):
            (destination / "figures").mkdir(exist_ok=True)
            figure_path.replace(destination / "figures" / figure_path.name)
        old_path = base_directory / "results" / name
        yield old_path, old_path.rename(destination / "results" / name)


def _has_only_record(directory: Path, expected_record: dict[str, Any]) -> bool:
    """Return whether every provenance record in ``directory`` equals ``expected_record``."""
    return all(record == expected_record for record in read_provenance(directory).values())


def _generate_numbered_directories(base_directory: Path, name: str) -> Iterator[Path]:
    yield base_directory / name
    yield from (base_directory / f"{name}-{number}" for number in count(2))
