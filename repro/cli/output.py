"""The output of the commands: progress messages, JSON, score tables and spreadsheet-safe CSV."""

import json
import math
import sys
from collections.abc import Mapping
from typing import Any

lazy import pandas as pd

lazy from repro.io.sample_csv import escape_label

LIKELIHOOD_SCORE_TITLES = {
    "log_likelihood": "log-likelihood (nats)",
    "kl": "KL divergence (bits)",
    "auc": "AUC",
}
RANKING_SCORE_TITLES = {
    "mean_percentile_rank": "mean percentile rank",
    "hit_rate": "top-10 hit rate (%)",
}


def print_progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def print_json(result: dict[str, Any]) -> None:
    print(json.dumps(_replace_nonfinite_values(result), default=str))  # basket ids may be dates


def _replace_nonfinite_values(value: Any) -> Any:
    """Return ``value`` with ``None`` for each infinity and NaN, which JSON cannot represent."""
    if isinstance(value, dict):
        return {key: _replace_nonfinite_values(entry) for key, entry in value.items()}
    if isinstance(value, list):
        return list(map(_replace_nonfinite_values, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def print_scores(
    scores_by_column: Mapping[str, Mapping[str, float]], row_titles: Mapping[str, str]
) -> None:
    """Print a table with one row for each score key in ``row_titles``."""
    print(" " * 22 + "".join(f"{column_title:>19}" for column_title in scores_by_column))
    for key, row_title in row_titles.items():
        cells = [f"{scores[key]:>19.3f}" for scores in scores_by_column.values()]
        print(f"{row_title:<22}" + "".join(cells))


def escape_nonprintable(text: object) -> str:
    """Escape the non-printable characters of ``text``, which a terminal could interpret."""
    return "".join(
        character if character.isprintable() else repr(character)[1:-1] for character in str(text)
    )


def format_csv(table: pd.DataFrame) -> str:
    """Return ``table`` as CSV, escaping non-numeric cells so that no spreadsheet evaluates them."""
    escaped_table = table.copy()
    for column in table.select_dtypes(exclude="number"):
        escaped_cells = {value: escape_label(str(value)) for value in set(table[column])}
        escaped_table[column] = list(map(escaped_cells.__getitem__, table[column]))
    return str(escaped_table.to_csv(index=False, float_format="%.6g", lineterminator="\n"))
