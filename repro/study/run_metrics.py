"""The row of metrics for one fit, and the columns of Table 2's runs.csv."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from repro.data.baskets import Baskets
from repro.evaluation import kl_divergence, log_likelihood
from repro.learning.result import FitResult
from repro.models.dpp import Mixture
from repro.models.external_model import ScorableModel

RUN_COLUMNS = [
    "protocol",
    "model",
    "seed",
    "train_kl",
    "test_kl",
    "iterations",
    "gradient_norm",
    "stop_reason",
]
WEIGHT_COLUMN_PREFIX = "lambda_"
# The paper's Table 2 has this many weight columns. A larger mixture adds more.
_MIN_WEIGHT_COLUMN_COUNT = 5


def build_run_row(
    fit_output: FitResult | ScorableModel,
    train: Baskets,
    test: Baskets | None,
    *,
    choice: str | None = None,
    include_weights: bool = False,
) -> dict[str, Any]:
    """Return the KL divergence and the log-likelihood of ``fit_output`` on ``train`` and ``test``.

    A ``FitResult`` adds its convergence columns. ``choice`` describes a selected model, and
    ``include_weights`` appends the mixture weights.
    """
    model = fit_output.model if isinstance(fit_output, FitResult) else fit_output
    splits = {"train": train} if test is None else {"train": train, "test": test}
    row: dict[str, Any] = {}
    for split_name, baskets in splits.items():
        row[f"{split_name}_kl"] = kl_divergence(baskets, model)
    if isinstance(fit_output, FitResult):
        row["iterations"] = fit_output.iterations
        row["gradient_norm"] = fit_output.gradient_norm
        row["stop_reason"] = fit_output.stop_reason
    if choice is not None:
        row["choice"] = choice
    for split_name, baskets in splits.items():
        row[f"{split_name}_log_likelihood"] = log_likelihood(baskets, model)
    if include_weights:
        row |= get_weight_columns(model)
    return row


def get_weight_columns(model: ScorableModel) -> dict[str, float]:
    """Return the weights in descending order, or no columns if ``model`` is not a ``Mixture``."""
    weights = sorted(model.weights, reverse=True) if isinstance(model, Mixture) else []
    return {f"{WEIGHT_COLUMN_PREFIX}{rank}": weight for rank, weight in enumerate(weights, 1)}


def build_runs_table(rows: Iterable[Mapping[str, Any]]) -> pd.DataFrame:
    """Return ``rows`` as a table with the columns of Table 2's runs.csv."""
    table = pd.DataFrame(rows)
    is_weight_column = table.columns.str.startswith(WEIGHT_COLUMN_PREFIX)
    weight_count = max(_MIN_WEIGHT_COLUMN_COUNT, is_weight_column.sum())
    weight_columns = [f"{WEIGHT_COLUMN_PREFIX}{index + 1}" for index in range(weight_count)]
    return table.reindex(columns=RUN_COLUMNS + weight_columns)
