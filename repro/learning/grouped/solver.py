"""The stochastic solver for grouped mixtures, which trains several networks concurrently."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from repro.data.weighted_baskets import WeightedBaskets
from repro.learning.convergence import make_divergence_error
from repro.learning.grouped.parameterization import Grouped
from repro.learning.grouped.training import NetworkTrainer, TrainingConfig, TrainingMetrics
from repro.learning.objectives.empirical_distribution import BITS_PER_NAT, EmpiricalDistribution
from repro.learning.problem import FitProblem
from repro.learning.result import FitResult, Recorder, StopReason
from repro.learning.solvers.base import Solver
from repro.resource_limits import get_worker_count

MIN_BASKET_COUNT = 2


@dataclass(frozen=True)
class StochasticSolver(Solver):
    """Averages networks with equal weights. Each has separate groups and validation baskets."""

    max_iterations: int | None = None
    jobs: int = 1
    network_count: int | None = None

    _is_stochastic = True
    accepts_init = False

    def _check_options(self) -> None:
        super()._check_options()
        get_worker_count(self.jobs)

    def check_problem(self, problem: FitProblem) -> None:
        if not isinstance(problem.parameterization, Grouped):
            raise ValueError(
                f"kernel must be 'grouped' for protocol='{self}', got {problem.parameterization}"
            )
        if problem.regularizer is not None or isinstance(problem.baskets, WeightedBaskets):
            raise ValueError(
                "regularizer and sample_weight must be None for kernel='grouped', which has no "
                "kernel matrices and trains on equally weighted batches; use another kernel"
            )
        if problem.shrinkage:
            raise ValueError(
                "shrinkage must be 0 for kernel='grouped', whose DPPs are diagonal, "
                f"got {problem.shrinkage}"
            )
        if (basket_count := len(problem.modeled_sets)) < MIN_BASKET_COUNT:
            unit = "non-empty baskets" if problem.separate_empty else "baskets"
            raise ValueError(
                f"train must contain at least {MIN_BASKET_COUNT} {unit} for kernel='grouped', "
                f"which holds out a validation set, got {basket_count}; use kernel='diagonal'"
            )

    def run(self, problem: FitProblem, rng: np.random.Generator, recorder: Recorder) -> FitResult:
        trainers = self._create_trainers(problem, rng)
        distribution = EmpiricalDistribution(problem.baskets, problem.separate_empty)
        for network_metrics in _train_concurrently(trainers, get_worker_count(self.jobs)):
            if not np.isfinite(network_metrics).all():
                raise make_divergence_error(problem)
            step_count = max(metrics.step_count for metrics in network_metrics)
            mean_metrics = TrainingMetrics(*np.mean(network_metrics, axis=0))
            kl = distribution.compute_kl_from_log_likelihood(mean_metrics.training_log_likelihood)
            validation_kl = distribution.compute_kl_from_log_likelihood(
                mean_metrics.validation_log_likelihood
            )
            objective = kl + BITS_PER_NAT * mean_metrics.penalty
            recorder.record(
                kl, objective, mean_metrics.gradient_norm, step_count, step_count, validation_kl
            )
            if recorder.is_stop_requested:
                break

        kernels = [trainer.build_kernel() for trainer in trainers]
        model = problem.build_model(kernels, np.zeros(len(trainers)))
        has_stopped_early = all(trainer.has_stopped_early for trainer in trainers)
        stop_reason: StopReason = "validation" if has_stopped_early else "max_iterations"
        return recorder.create_result(model, stop_reason)

    def __str__(self) -> str:
        return "stochastic"

    def _create_ensemble_solver(self, member_count: int, jobs: int) -> Solver:
        return replace(self, network_count=member_count, jobs=jobs)

    def _create_trainers(
        self, problem: FitProblem, rng: np.random.Generator
    ) -> list[NetworkTrainer]:
        """Return one trainer per network, and divide the components evenly among them."""
        parameterization = cast(Grouped, problem.parameterization)
        config = TrainingConfig(
            sets=problem.modeled_sets,
            n=problem.n,
            is_non_empty=problem.separate_empty,
            factor_count=parameterization.count_factors(problem.n),
            penalty=problem.penalty,
            max_steps=self.max_iterations or parameterization.compute_step_limit(problem.baskets),
        )
        network_count = self.network_count or parameterization.count_networks(problem.components)
        component_chunks = np.array_split(np.arange(problem.components), network_count)
        seeds = rng.integers(2**63, size=network_count)
        return [
            NetworkTrainer(config, len(chunk), np.random.default_rng(seed))
            for chunk, seed in zip(component_chunks, seeds, strict=True)
        ]


def _run_next_round(rounds: Iterator[TrainingMetrics]) -> TrainingMetrics | None:
    with np.errstate(all="ignore"):  # The solver detects an overflow from non-finite metrics.
        return next(rounds, None)


def _train_concurrently(
    trainers: list[NetworkTrainer], thread_count: int
) -> Iterator[list[TrainingMetrics]]:
    """Yield every trainer's metrics after each round. A finished trainer keeps its last metrics."""
    active_rounds = {index: trainer.run_rounds() for index, trainer in enumerate(trainers)}
    latest_metrics: dict[int, TrainingMetrics] = {}
    # The loops of a step are in Numba or NumPy, so they release the GIL.
    with ThreadPoolExecutor(thread_count) as executor:
        while active_rounds:
            results = executor.map(_run_next_round, active_rounds.values())
            new_metrics = {
                index: metrics
                for index, metrics in zip(active_rounds, results, strict=True)
                if metrics is not None
            }
            active_rounds = {index: active_rounds[index] for index in new_metrics}
            latest_metrics.update(new_metrics)
            if new_metrics:
                yield list(latest_metrics.values())
