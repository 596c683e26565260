"""Cross-validation: the log-likelihood of candidates on baskets held out of the training set."""

from collections.abc import Sequence
from typing import NamedTuple, TypedDict

import numpy as np
from joblib import delayed

from repro.data.baskets import Baskets
from repro.learning.selection.candidate import Candidate
from repro.learning.selection.ensemble import EnsembleFitter
from repro.models.dpp import Mixture
from repro.numerics.arrays import Array, log_sum_exp
from repro.resource_limits import create_parallel

MAX_FOLDS = 5


class ValidationResult(TypedDict):
    """One row of ``Selection.table``."""

    candidate: str
    averaged: int
    log_likelihood: float


class Fold(NamedTuple):
    train: Baskets
    validation: Baskets


class _FitKey(NamedTuple):
    candidate: Candidate
    repeat_index: int
    fold_index: int


class CrossValidator:
    """Scores ensembles on the first ``fold_count`` folds of a 5-fold split, and caches each fit."""

    def __init__(self, baskets: Baskets, fold_count: int, fitter: EnsembleFitter) -> None:
        order = np.random.default_rng(fitter.seed).permutation(len(baskets))
        chunks = np.array_split(order, MAX_FOLDS)
        self.folds = [
            Fold(
                baskets.take(np.concatenate(chunks[:i] + chunks[i + 1 :])), baskets.take(chunks[i])
            )
            for i in range(fold_count)
        ]
        self.results: dict[tuple[tuple[Candidate, ...], int], ValidationResult] = {}
        self.total_cost = 0.0
        """The estimated seconds of all fits so far."""
        self._fitter = fitter
        self._log_prob_cache: dict[_FitKey, Array] = {}

    def estimate_cost(self, candidates: Sequence[Candidate], repeat_count: int) -> float:
        """Return the estimated seconds of the fits that ``score_ensemble`` would have to run."""
        return sum(
            key.candidate._estimate_seconds(self.folds[key.fold_index].train)
            for key in self._find_uncached_fits(candidates, repeat_count)
        )

    def score_ensemble(self, candidates: Sequence[Candidate], repeat_count: int) -> float:
        """Return the validation log-likelihood, in nats per basket, and record it in ``results``.

        The model is the uniform mixture of ``repeat_count`` fits of each of ``candidates``.
        """
        description = " + ".join(map(str, candidates))
        if uncached_keys := self._find_uncached_fits(candidates, repeat_count):
            suffix = f", {repeat_count} fits" if repeat_count > 1 else ""
            self._fitter.report_progress(description + suffix)
            self.total_cost += self.estimate_cost(candidates, repeat_count)
            self._run_fits(uncached_keys)
        score = self._score_cached_fits(candidates, repeat_count, range(len(self.folds)))
        self.results[tuple(candidates), repeat_count] = ValidationResult(
            candidate=description, averaged=repeat_count, log_likelihood=score
        )
        return score

    def compute_deficits(
        self, model: Mixture, candidates: Sequence[Candidate], repeat_count: int
    ) -> Array:
        """Return, for each fold, the score of the cached fits minus the score of ``model``."""
        deficits = []
        for fold_index, fold in enumerate(self.folds):
            cached_score = self._score_cached_fits(candidates, repeat_count, [fold_index])
            deficits.append(cached_score - float(model.log_prob(fold.validation).mean()))
        return np.array(deficits)

    def _find_uncached_fits(
        self, candidates: Sequence[Candidate], repeat_count: int
    ) -> list[_FitKey]:
        keys = [
            _FitKey(candidate, repeat_index, fold_index)
            for candidate in candidates
            for repeat_index in range(repeat_count)
            for fold_index in range(len(self.folds))
        ]
        return [key for key in keys if key not in self._log_prob_cache]

    def _run_fits(self, keys: Sequence[_FitKey]) -> None:
        """Run the fits ``keys``, and cache the log-probabilities of their validation baskets."""
        fitter = self._fitter
        tasks = (
            delayed(_evaluate_on_fold)(
                candidate,
                self.folds[fold_index],
                (fitter.seed, repeat_index),
                fitter.separate_empty,
            )
            for candidate, repeat_index, fold_index in keys
        )
        max_bytes = max(
            key.candidate._estimate_memory(self.folds[key.fold_index].train) for key in keys
        )
        # A single fit runs in this process, to avoid the cost of starting a worker.
        jobs = fitter.jobs if len(keys) > 1 else 1
        self._log_prob_cache.update(zip(keys, create_parallel(jobs, max_bytes)(tasks), strict=True))

    def _score_cached_fits(
        self, candidates: Sequence[Candidate], repeat_count: int, fold_indices: Sequence[int]
    ) -> float:
        """Return the mean log-likelihood of the fits' uniform mixture on ``fold_indices``."""
        log_probs_by_fit = []
        for candidate in candidates:
            for repeat_index in range(repeat_count):
                keys = [_FitKey(candidate, repeat_index, index) for index in fold_indices]
                log_probs_by_fit.append(np.concatenate([self._log_prob_cache[key] for key in keys]))
        log_probs = np.array(log_probs_by_fit)
        return float(log_sum_exp(log_probs).mean() - np.log(len(log_probs)))


def _evaluate_on_fold(
    candidate: Candidate, fold: Fold, seed: Sequence[int], separate_empty: bool
) -> Array:
    """Fit ``candidate`` to ``fold.train``, and return the validation log-probabilities."""
    model = candidate._fit_model(fold.train, seed, separate_empty=separate_empty).model
    return model.log_prob(fold.validation)
