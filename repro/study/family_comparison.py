"""Mixtures against a nonsymmetric DPP with as many parameters, on whole catalogues."""

from functools import partial
from itertools import product
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from repro.data.baskets import Baskets
from repro.evaluation import Ranker, ease_ranker, hit_rate, model_ranker
from repro.evaluation.ranking import rank_held_out_items
from repro.learning.parameterizations.registry import get_parameterization
from repro.learning.selection.candidate import Candidate
from repro.models.dpp import Mixture
from repro.numerics.arrays import Array
from repro.resource_limits import limit_blas_threads
from repro.study.executor import execute_tasks
from repro.study.runs import RunSpec
from repro.study.study import Study
from repro.study.tables import TableSection

HELD_OUT_FRACTION = 0.2
# A nonsymmetric DPP of rank r has 2r + 1 parameters per item. The published one has r = 30.
_RANKS = 10, 30
_MIXTURE_RANK = 2
_PENALTIES = 1, 30
_DIAGONAL_PENALTIES = 0.1, 1, 10, 30, 100
_SHRINKAGES = 0.5, 2, 8, 32
_EASE_RIDGES = 10, 100, 300, 1000, 10_000
_MAX_ITERATIONS = 150
_QUICK_MAX_ITERATIONS = 2
_REFERENCE_FAMILY = "nonsymmetric DPP"
_METRIC_LABELS = {
    "log_likelihood": "log-likelihood",
    "percentile_rank": "percentile rank",
    "hit_rate": "top-10 hit rate, %",
}


class Splits(NamedTuple):
    train: Baskets
    validation: Baskets
    test: Baskets


class BasketScores(NamedTuple):
    """One value for each scored test basket, in an order that all models share."""

    log_likelihood: Array
    percentile_rank: Array
    hit_rate: Array


def compare_families(
    study: Study, name: str, baskets: Baskets
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the validation score of every setting, and the test scores of each family's best."""
    held_out_count = round(HELD_OUT_FRACTION * len(baskets))
    remaining_baskets, test = baskets.split(held_out_count, rng=0)
    splits = Splits(*remaining_baskets.split(held_out_count, rng=0), test)
    runs_table, results = study.execute_runs(name, _create_runs(splits, study.is_quick))
    runs_table = runs_table.rename(columns=lambda column: column.replace("test_", "validation_"))
    runs_table["seconds"] = [result.seconds for result in results]
    groups = runs_table.groupby(["size", "family"], sort=False)
    best_runs = runs_table.loc[groups.validation_log_likelihood.idxmax()]

    tasks: list[Any] = [partial(_score_model, results[i].model, test) for i in best_runs.index]
    tasks.append(partial(_select_and_score_ease, splits))
    outputs = dict(
        execute_tasks(dict(enumerate(tasks)), "Scores", study.jobs, 0.0, study.scheduler)
    )
    ease_row, ease_scores = outputs.pop(len(best_runs))
    rows = [*best_runs[["size", "family", "settings", "seconds"]].to_dict("records"), ease_row]
    scores = [*(outputs[index] for index in sorted(outputs)), ease_scores]
    references = {
        row["size"]: row_scores
        for row, row_scores in zip(rows, scores, strict=True)
        if row["family"] == _REFERENCE_FAMILY
    }
    for row, row_scores in zip(rows, scores, strict=True):
        reference = references.get(row["size"], references[max(references)])
        row |= _summarize_scores(row_scores, reference)
    return runs_table.assign(data=name), pd.DataFrame(rows).assign(data=name)


def _create_runs(splits: Splits, is_quick: bool) -> list[RunSpec]:
    runs = []
    for rank in _RANKS[:1] if is_quick else _RANKS:
        size = 2 * rank + 1
        families = {
            _REFERENCE_FAMILY: ("low-rank-nonsymmetric", rank),
            "mixture of nonsymmetric DPPs": ("low-rank-nonsymmetric", _MIXTURE_RANK),
            "mixture of symmetric DPPs": ("low-rank", _MIXTURE_RANK),
            "mixture of independent items": ("diagonal", None),
        }
        for family, (kernel, kernel_rank) in families.items():
            n = len(splits.train.items)
            parameter_count = get_parameterization(kernel, kernel_rank).count_parameters(n, 1) or n
            components = size // round(parameter_count / n)
            grid: list[tuple[float, ...]] = list(product(_PENALTIES, _SHRINKAGES))
            if kernel == "diagonal":
                grid = list(product(_DIAGONAL_PENALTIES, [0.0]))
            for penalty, shrinkage in grid[:1] if is_quick else grid:
                candidate = Candidate(kernel, components, penalty, shrinkage, kernel_rank)
                max_iterations = _QUICK_MAX_ITERATIONS if is_quick else _MAX_ITERATIONS
                settings = vars(candidate) | {"max_iterations": max_iterations}
                tags = {"size": size, "family": family, "settings": str(candidate)}
                runs.append(_create_run(tags, splits, settings))
    settings = {"kernel": "grouped"} | ({"components": 4, "max_iterations": 2} if is_quick else {})
    tags = {"size": 0, "family": "grouped mixture", "settings": "defaults"}
    return [*runs, _create_run(tags, splits, settings)]


def _create_run(tags: dict[str, Any], splits: Splits, settings: dict[str, Any]) -> RunSpec:
    shared_settings = {"separate_empty": True, "rng": 0}
    return RunSpec(tags, splits.train, splits.validation, settings | shared_settings)


def _score_ranker(ranker: Ranker, test: Baskets, log_likelihoods: Array) -> BasketScores:
    ranks = rank_held_out_items(test, ranker, rng=0)
    return BasketScores(log_likelihoods, ranks.compute_percentile_ranks(), ranks.compute_hits())


def _score_model(model: Mixture, test: Baskets) -> BasketScores:
    with limit_blas_threads(1):
        return _score_ranker(model_ranker(model), test, model.log_prob(test))


def _select_and_score_ease(splits: Splits) -> tuple[dict[str, Any], BasketScores]:
    """EASE has no likelihood, so its ridge is chosen by the validation hit rate."""
    with limit_blas_threads(1):
        ridge = max(
            _EASE_RIDGES,
            key=lambda ridge: hit_rate(splits.validation, ease_ranker(splits.train, ridge)),
        )
        start_time = perf_counter()
        ranker = ease_ranker(splits.train, ridge)
        seconds = perf_counter() - start_time
        row = {"size": 0, "family": "EASE", "settings": f"ridge {ridge}", "seconds": seconds}
        return row, _score_ranker(ranker, splits.test, np.full(len(splits.test), np.nan))


def _summarize_scores(scores: BasketScores, reference: BasketScores) -> dict[str, float]:
    """Return each mean and its paired gain, with the half-widths of their 95% intervals."""
    summary: dict[str, float] = {}
    for metric, values, reference_values in zip(scores._fields, scores, reference, strict=True):
        for key, sample in (metric, values), (f"{metric}_gain", values - reference_values):
            summary[key] = sample.mean()
            summary[f"{key}_half_width"] = 1.96 * sample.std(ddof=1) / np.sqrt(len(sample))
    return summary


def build_family_section(name: str, scores_table: pd.DataFrame) -> TableSection:
    def format_interval(row: Any, key: str, sign: str = "") -> str:
        return f"{row[key]:{sign}.2f} ± {row[f'{key}_half_width']:.2f}"

    rows = []
    for _, scores in scores_table.iterrows():
        row = {"model": scores.family, "parameters per item": scores["size"] or ""}
        for metric, label in _METRIC_LABELS.items():
            if np.isnan(scores[metric]):
                continue
            row[label] = format_interval(scores, metric)
            if scores.family != _REFERENCE_FAMILY:
                row[label] += f" ({format_interval(scores, f'{metric}_gain', '+')})"
        rows.append(row | {"fit": f"{scores.seconds:.1f} s", "settings": scores.settings})
    note = (
        "One random split: 60% to fit, 20% to choose the settings by log-likelihood, and 20% to "
        "score. Intervals are 95% over the test baskets. In brackets is the paired gain over the "
        "nonsymmetric DPP with as many parameters, or over the larger one. A mixture has at most "
        f"the stated number. Fits use `separate_empty`, one seed and at most {_MAX_ITERATIONS} "
        "iterations; the grouped model has its defaults."
    )
    return f"{name}: held-out scores, with log-likelihoods in nats", pd.DataFrame(rows), note
