"""Ensembles: uniform mixtures of several fits of each selected candidate."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count

import numpy as np
from joblib import delayed

from repro.data.baskets import Baskets
from repro.learning.selection.candidate import Candidate
from repro.learning.solvers.base import Solver
from repro.learning.warm_start import add_missing_items
from repro.models.dpp import Mixture
from repro.numerics.arrays import log_sum_exp
from repro.resource_limits import create_parallel

_ROUNDS_PER_REPORT = 5


@dataclass(frozen=True, eq=False)
class Ensemble:
    candidates: tuple[Candidate, ...]
    fits: list[list[Mixture]]
    """The fits of each candidate. A grouped candidate has one, which averages its networks."""

    @cached_property
    def model(self) -> Mixture:
        candidate_models = [_average_models(models) for models in self.fits]
        return _merge_empty_components(_average_models(candidate_models))


@dataclass(frozen=True)
class EnsembleFitter:
    """Fits ensembles with the settings that are common to one call of ``select``."""

    seed: int
    separate_empty: bool
    jobs: int
    callback: Callable[[str], object] | None

    def report_progress(self, message: str) -> None:
        if self.callback is not None:
            self.callback(message)

    def fit_ensemble(
        self, candidates: Sequence[Candidate], repeat_count: int, baskets: Baskets
    ) -> Ensemble:
        """Fit each candidate from ``repeat_count`` random initializations."""
        fits = []
        for candidate in candidates:
            base_solver = candidate._create_config().solver
            solver = base_solver._create_ensemble_solver(repeat_count, self.jobs)
            if solver is not None:
                fits.append([self._fit_jointly(candidate, solver, repeat_count, baskets)])
            else:
                fits.append(self._fit_separately(candidate, baskets, [None] * repeat_count))
        return Ensemble(tuple(candidates), fits)

    def replace_fits(
        self, ensemble: Ensemble, baskets: Baskets, initial_ensemble: Ensemble | None
    ) -> Ensemble:
        """Repeat the fits of ``ensemble`` on ``baskets``, warm-started from ``initial_ensemble``.

        If that is None, the initializations are random. The fits of a candidate that accepts no
        ``init`` are kept.
        """
        fits = list(ensemble.fits)
        for index, candidate in enumerate(ensemble.candidates):
            if not candidate._create_config().accepts_init:
                continue
            initial_models: Sequence[Mixture | None] = [None] * len(fits[index])
            if initial_ensemble is not None:
                initial_models = [
                    add_missing_items(model, baskets) for model in initial_ensemble.fits[index]
                ]
            fits[index] = self._fit_separately(candidate, baskets, initial_models)
        return Ensemble(ensemble.candidates, fits)

    def _fit_separately(
        self, candidate: Candidate, baskets: Baskets, initial_models: Sequence[Mixture | None]
    ) -> list[Mixture]:
        tasks = (
            delayed(candidate._fit_model)(
                baskets, (self.seed, repeat_index), init=init, separate_empty=self.separate_empty
            )
            for repeat_index, init in enumerate(initial_models)
        )
        executor = create_parallel(self.jobs, candidate._estimate_memory(baskets))
        return [result.model for result in executor(tasks)]

    def _fit_jointly(
        self, candidate: Candidate, solver: Solver, repeat_count: int, baskets: Baskets
    ) -> Mixture:
        """Fit with a ``solver`` that averages ``repeat_count`` members in one run."""
        round_counter = count()

        def report_round(objective: float) -> None:
            round_index = next(round_counter)
            if round_index and round_index % _ROUNDS_PER_REPORT == 0:
                self.report_progress(
                    f"{repeat_count} {candidate.kernel} network(s), round {round_index}: "
                    f"KL {objective:.3f} bits"
                )

        result = candidate._fit_model(
            baskets,
            (self.seed, 0),
            components=repeat_count * candidate.components,
            protocol=solver,
            separate_empty=self.separate_empty,
            callback=report_round,
        )
        # The callback raised StopIteration. Propagate it, to return no partially trained model.
        if result.stop_reason == "callback":
            raise StopIteration
        return result.model


def _average_models(models: Sequence[Mixture]) -> Mixture:
    return Mixture(models, np.full(len(models), 1 / len(models)))


def _merge_empty_components(mixture: Mixture) -> Mixture:
    """Merge the components for the empty basket, at most one per fit, into a last component."""
    is_empty = np.array([kernel.is_always_empty for kernel in mixture._kernels])
    if not is_empty.any():
        return mixture
    kept_indices = [*np.flatnonzero(~is_empty), np.argmax(is_empty)]
    log_weights = mixture._log_weights[kept_indices]
    log_weights[-1] = log_sum_exp(mixture._log_weights[is_empty])
    kernels = [mixture._kernels[index] for index in kept_indices]
    return Mixture._from_kernels(kernels, log_weights, mixture._labels)
