"""Training one network and its groups, in rounds of Adam steps with early stopping."""

from collections.abc import Generator, Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri
lazy from scipy.stats import qmc

from repro.kernels.grouped.kernel import GroupedKernel
from repro.learning.grouped.adam import AdamOptimizer
from repro.learning.grouped.grouping import find_partition
from repro.learning.grouped.initialization import initialize_states
from repro.learning.grouped.likelihood import GroupedLikelihood
from repro.learning.grouped.parameters import FLOAT_DTYPE, LATENT_DIMENSION, Parameters
from repro.learning.grouped.partition import Partition
from repro.numerics.arrays import Array
from repro.numerics.subsets import Sets

BATCH_SIZE = 1024
POINTS_PER_STEP = 128
_STEPS_PER_ROUND = 50
_VALIDATION_FRACTION = 0.1
_MAX_VALIDATION_BASKETS = 5_000
# The number of steps before the groups are found.
_MAX_UNGROUPED_STEPS = 200
# After early stopping, fine-tuning uses all baskets, including the validation baskets.
_MAX_FINE_TUNING_STEPS = 50
_FINE_TUNING_RATE_SCALE = 0.3
# A round that does not improve the validation score multiplies the learning rate by this factor.
_LEARNING_RATE_DECAY = 0.6
_MAX_ROUNDS_WITHOUT_IMPROVEMENT = 3


class TrainingConfig(NamedTuple):
    sets: Sets
    """The baskets, without the empty ones if ``is_non_empty``."""
    n: int
    is_non_empty: bool
    factor_count: int
    penalty: float
    max_steps: int


class TrainingMetrics(NamedTuple):
    """The metrics after a round. The log-likelihoods and ``penalty`` are in nats per basket."""

    step_count: int
    training_log_likelihood: float
    validation_log_likelihood: float
    penalty: float
    gradient_norm: float


class NetworkTrainer:
    """Trains one network. Exhaust ``run_rounds()``, then call ``build_kernel()``."""

    has_stopped_early = False

    def __init__(
        self, config: TrainingConfig, component_count: int, rng: np.random.Generator
    ) -> None:
        self._config = config
        self._rng = rng
        self._step_count = 0
        sobol_engine = qmc.Sobol(LATENT_DIMENSION, rng=rng)
        sobol_points = sobol_engine.random_base2((component_count - 1).bit_length())
        self._uniform_points = sobol_points[:POINTS_PER_STEP]
        self._component_points = _transform_to_normal(sobol_points[:component_count])
        basket_count = len(config.sets)
        item_counts = np.bincount(config.sets.indices, minlength=config.n)
        self.frequencies = (item_counts + 0.5) / (basket_count + 1)
        self._split_baskets(config.sets.take(rng.permutation(basket_count)))
        partition = Partition.from_groups([], config.n)
        initial_parameters = Parameters.create_random(
            config.factor_count, config.n, len(partition.state_counts), rng
        )
        self._reset_optimizer(self._create_likelihood(partition), initial_parameters)

    def run_rounds(self) -> Iterator[TrainingMetrics]:
        """Train the network, and yield the metrics after each round.

        The stages are training without groups, finding the groups, training with early stopping,
        and fine-tuning on all baskets.
        """
        yield from self._train_without_groups()
        self._initialize_groups()
        fine_tuning_steps = min(_MAX_FINE_TUNING_STEPS, self._config.max_steps // 20)
        last_step = self._config.max_steps - fine_tuning_steps
        best_parameters, best_score = yield from self._train_with_early_stopping(last_step)
        self._reset_optimizer(self.optimizer.likelihood, best_parameters)
        if fine_tuning_steps:
            rate_scales = np.full(fine_tuning_steps, _FINE_TUNING_RATE_SCALE)
            metrics = self._run_round(self._generate_batches(self._all_sets), rate_scales)
            # No baskets are held out in this stage, so the best validation score is reported.
            yield metrics._replace(validation_log_likelihood=best_score)

    def build_kernel(self) -> GroupedKernel:
        """Return the mixture at the moving average of the parameters."""
        return self.optimizer.likelihood.build_kernel(
            self.optimizer.moving_average, self._component_points
        )

    def sample_points(self) -> Array:
        """Return the latent points for one step.

        Up to ``POINTS_PER_STEP`` components are trained at their fixed points. For more components,
        each step shifts the Sobol points at random, modulo 1 (Cranley and Patterson, 1976).
        """
        if len(self._component_points) <= POINTS_PER_STEP:
            return self._component_points
        return _transform_to_normal((self._uniform_points + self._rng.random(LATENT_DIMENSION)) % 1)

    def _train_without_groups(self) -> Iterator[TrainingMetrics]:
        first_batch = self._training_sets.take_first(BATCH_SIZE)
        initial_log_likelihood = self.optimizer.likelihood.compute_value(
            self.optimizer.parameters, self._component_points, first_batch
        )
        yield self._compute_metrics(initial_log_likelihood)
        if step_count := min(_MAX_UNGROUPED_STEPS, self._config.max_steps // 5):
            yield self._run_round(self._generate_batches(self._training_sets), np.ones(step_count))

    def _initialize_groups(self) -> None:
        """Find the partition, reindex the items in its order, and initialize its states."""
        ungrouped_parameters = self.optimizer.parameters
        item_probs, weights = self.optimizer.likelihood.estimate_ungrouped_mixture(
            ungrouped_parameters,
            self.sample_points(),
            self._training_sets.take_first(20 * BATCH_SIZE),
        )
        partition = find_partition(self._training_sets, self.frequencies, item_probs, weights)
        self._split_baskets(self._all_sets.map_indices(partition.inverse_order))
        initial_parameters = initialize_states(
            ungrouped_parameters, partition, self._training_sets, self.frequencies, self._rng
        )
        self._reset_optimizer(self._create_likelihood(partition), initial_parameters)

    def _train_with_early_stopping(
        self, last_step: int
    ) -> Generator[TrainingMetrics, None, tuple[Parameters, float]]:
        """Train until ``last_step``, and return the best moving average and its validation score.

        The learning rate also decays linearly over the last third of the steps.
        """
        schedule = np.linspace(3.05, 0.05, last_step - self._step_count).clip(max=1.0)
        best_parameters = self.optimizer.moving_average.copy()
        best_score = -np.inf
        rounds_without_improvement = 0
        decay_factor = 1.0
        batches = self._generate_batches(self._training_sets)
        for start in range(0, len(schedule), _STEPS_PER_ROUND):
            rate_scales = decay_factor * schedule[start : start + _STEPS_PER_ROUND]
            metrics = self._run_round(batches, rate_scales)
            yield metrics
            if metrics.validation_log_likelihood > best_score:
                best_parameters = self.optimizer.moving_average.copy()
                best_score = metrics.validation_log_likelihood
                rounds_without_improvement = 0
            else:
                rounds_without_improvement += 1
                decay_factor *= _LEARNING_RATE_DECAY
            if rounds_without_improvement == _MAX_ROUNDS_WITHOUT_IMPROVEMENT:
                self.has_stopped_early = True
                break
        return best_parameters, best_score

    def _run_round(self, batches: Iterator[Sets], rate_scales: Array) -> TrainingMetrics:
        """Take one step for each learning-rate multiplier in ``rate_scales``."""
        self._step_count += len(rate_scales)
        log_likelihoods = [
            self.optimizer.step(self.sample_points(), next(batches), rate_scale)
            for rate_scale in rate_scales
        ]
        return self._compute_metrics(float(np.mean(log_likelihoods)))

    def _compute_metrics(self, training_log_likelihood: float) -> TrainingMetrics:
        optimizer = self.optimizer
        validation_log_likelihood = optimizer.likelihood.compute_value(
            optimizer.moving_average, self._component_points, self._validation_sets
        )
        return TrainingMetrics(
            self._step_count,
            training_log_likelihood,
            validation_log_likelihood,
            optimizer.penalty,
            optimizer.gradient_norm,
        )

    def _generate_batches(self, sets: Sets) -> Iterator[Sets]:
        """Yield minibatches of ``sets`` indefinitely, reshuffling in each epoch."""
        batch_count = -(-len(sets) // BATCH_SIZE)
        while True:
            order = self._rng.permutation(len(sets))
            for rows in np.array_split(order, batch_count):
                yield sets.take(rows)

    def _split_baskets(self, shuffled_sets: Sets) -> None:
        """Store ``shuffled_sets``, and hold out its first baskets for validation."""
        basket_count = len(shuffled_sets)
        validation_count = int(
            np.clip(_VALIDATION_FRACTION * basket_count, 1, _MAX_VALIDATION_BASKETS)
        )
        self._all_sets = shuffled_sets
        self._validation_sets = shuffled_sets.take_first(validation_count)
        self._training_sets = shuffled_sets.take(np.arange(validation_count, basket_count))

    def _create_likelihood(self, partition: Partition) -> GroupedLikelihood:
        return GroupedLikelihood(partition, self.frequencies, self._config.is_non_empty)

    def _reset_optimizer(self, likelihood: GroupedLikelihood, parameters: Parameters) -> None:
        penalty_per_basket = self._config.penalty / len(self._config.sets)
        self.optimizer = AdamOptimizer(likelihood, parameters, penalty_per_basket)


def _transform_to_normal(uniform_points: Array) -> Array:
    """Apply the inverse CDF of the standard normal distribution to each coordinate."""
    return ndtri(uniform_points.clip(1e-6, 1 - 1e-6)).astype(FLOAT_DTYPE)
