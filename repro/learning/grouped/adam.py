"""Adam (Kingma and Ba, 2015) on minibatches, with a moving average of the parameters."""

import math

import numpy as np

from repro.learning.grouped import compiled_loops
from repro.learning.grouped.likelihood import GroupedLikelihood
from repro.learning.grouped.parameters import Parameters
from repro.numerics.arrays import Array
from repro.numerics.subsets import Sets

# The keys of both dicts are field names of ``Parameters``.
_LEARNING_RATES = {"loadings": 0.03, "offsets": 0.12, "state_logits": 0.12}
# The precisions of the normal priors at penalty=1.
_PRIOR_PRECISIONS = {"loadings": 20.0, "offsets": 0.5}
_NETWORK_LEARNING_RATE = 0.007
_AVERAGING_WINDOW_STEPS = 50


class AdamOptimizer:
    """Updates ``parameters``, and keeps its exponential moving average in ``moving_average``."""

    def __init__(
        self,
        likelihood: GroupedLikelihood,
        initial_parameters: Parameters,
        penalty_per_basket: float,
    ) -> None:
        self.likelihood = likelihood
        self.parameters = initial_parameters.copy()
        self.moving_average = initial_parameters.copy()
        self._penalty_per_basket = penalty_per_basket
        self._gradient = initial_parameters.create_zeros()
        self._first_moment = initial_parameters.create_zeros()
        self._second_moment = initial_parameters.create_zeros()
        self._step_count = 0

    def step(self, points: Array, batch: Sets, learning_rate_scale: float) -> float:
        """Update the parameters once, and return the mean log-likelihood of ``batch``."""
        log_likelihood = self.likelihood.compute_value_and_gradient(
            self.parameters, points, batch, self._gradient
        )
        self._step_count += 1
        # Bias correction for the second moment, which is initialized to 0.
        beta2 = 1 - compiled_loops.ONE_MINUS_BETA2
        learning_rate_scale *= math.sqrt(1 - beta2**self._step_count)
        averaging_rate = max(1 / _AVERAGING_WINDOW_STEPS, 5 / (self._step_count + 4))
        state = (
            self.parameters,
            self._gradient,
            self._first_moment,
            self._second_moment,
            self.moving_average,
        )
        for field_name, *arrays in zip(Parameters._fields, *state, strict=True):
            values, gradient, first_moment, second_moment, moving_average = map(np.ravel, arrays)
            compiled_loops.apply_adam_update(
                values,
                gradient,
                first_moment,
                second_moment,
                moving_average,
                learning_rate_scale * _LEARNING_RATES.get(field_name, _NETWORK_LEARNING_RATE),
                self._penalty_per_basket * _PRIOR_PRECISIONS.get(field_name, 0.0),
                averaging_rate,
            )
        return log_likelihood

    @property
    def penalty(self) -> float:
        """The L2 penalty of ``parameters``, in nats per basket."""
        weighted_squared_norm = sum(
            precision * np.square(getattr(self.parameters, field_name)).sum()
            for field_name, precision in _PRIOR_PRECISIONS.items()
        )
        return self._penalty_per_basket * float(weighted_squared_norm) / 2

    @property
    def gradient_norm(self) -> float:
        """The norm of the log-likelihood's gradient on the last batch."""
        return math.sqrt(sum(np.square(array).sum() for array in self._gradient))
