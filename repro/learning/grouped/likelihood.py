"""The log-likelihood of a batch of baskets under a grouped mixture, and its gradient."""

from typing import NamedTuple

import numpy as np

from repro.kernels.grouped.kernel import GroupedKernel
from repro.kernels.grouped.log_odds import LogOdds
from repro.learning.grouped import compiled_loops
from repro.learning.grouped.parameters import (
    FLOAT_DTYPE,
    ForwardPass,
    Parameters,
    backpropagate_network,
    evaluate_network,
)
from repro.learning.grouped.partition import Partition
from repro.numerics.arrays import Array, log, log_sum_exp
from repro.numerics.subsets import EMPTY_INDICES, Sets

_MAX_STATE_LOGIT = 14.0
_MIN_NON_EMPTY_PROB = 1e-9
_MIN_LOG_WEIGHT = -100.0
# Training clips the log-odds, but a model stores only their factors. Larger values would overflow.
_MAX_MODEL_LOG_ODDS = 70.0


class GroupStates(NamedTuple):
    """The state parameters in the formula of docs/grouped.md."""

    logits: Array
    """The log-odds s, with shape (items, states)."""
    odds: Array
    """exp(``logits``)."""
    weights: Array
    """w: each state's probability given that no item of its group occurs; (groups, states)."""


class _EStepResult(NamedTuple):
    log_likelihood: float
    """The sum over the baskets, without the term that depends only on the states."""
    responsibilities: Array
    """The posteriors divided by the number of baskets, with shape (baskets, components)."""
    responsibility_sums: Array
    """The column sums of ``responsibilities``."""
    loadings: Array
    """The loadings, with a last column of ones for the components' intercepts."""
    odds: Array
    state_probs: Array
    non_empty_probs: Array
    """Each component's probability of a non-empty basket if it is conditioned on one, or else 1."""
    weights: Array


class GroupedLikelihood:
    """The likelihood for one ``partition``. Baskets and parameters index items in its ``order``.

    ``is_non_empty`` conditions each component on a non-empty basket.
    """

    def __init__(self, partition: Partition, frequencies: Array, is_non_empty: bool) -> None:
        self.partition = partition
        self._is_non_empty = is_non_empty
        frequency_logits = np.log(frequencies / (1 - frequencies))
        self._baseline_logits = frequency_logits[partition.order, None].astype(FLOAT_DTYPE)
        self._membership_matrix = partition.build_membership_matrix().astype(FLOAT_DTYPE)

    def compute_value(self, parameters: Parameters, points: Array, sets: Sets) -> float:
        """Return the mean log-likelihood of ``sets``, in nats."""
        states = self._compute_states(parameters)
        e_step = self._run_e_step(parameters, evaluate_network(parameters, points), states, sets)
        state_term, _, _ = self._compute_state_term(states, sets)
        return (e_step.log_likelihood + state_term) / len(sets)

    def compute_value_and_gradient(
        self, parameters: Parameters, points: Array, sets: Sets, gradient: Parameters
    ) -> float:
        """Return the mean log-likelihood; write the gradient of its negative to ``gradient``."""
        partition = self.partition
        forward_pass = evaluate_network(parameters, points)
        states = self._compute_states(parameters)
        e_step = self._run_e_step(parameters, forward_pass, states, sets)
        state_term, grad_logits, grad_state_logits = self._compute_state_term(states, sets)

        # Each gradient is an expected count minus an observed count.
        grad_log_weights = e_step.weights - e_step.responsibility_sums
        grad_log_odds = e_step.odds  # The next call overwrites the odds with this gradient.
        compiled_loops.accumulate_expected_counts(
            grad_log_odds,
            states.odds,
            partition.starts,
            partition.state_counts,
            e_step.state_probs,
            (e_step.responsibility_sums / e_step.non_empty_probs).astype(FLOAT_DTYPE),
            grad_logits,
            grad_state_logits,
        )
        compiled_loops.subtract_from_items(
            e_step.responsibilities, sets.indices, sets.offsets, grad_log_odds
        )

        # Backpropagate through ``_compute_states``.
        group_sums = grad_state_logits @ np.ones(grad_state_logits.shape[1])
        grad_state_logits -= states.weights * group_sums[:, None]
        gradient.state_logits[:] = grad_state_logits
        item_probs = states.odds / (1 + states.odds)
        grad_item_states = gradient.state_logits.take(partition.group_indices, axis=0)
        np.subtract(grad_logits, item_probs * grad_item_states, out=gradient.offsets)

        np.matmul(grad_log_odds, forward_pass.latent_factors, out=gradient.loadings)
        grad_outputs = np.empty(
            (len(points), parameters.output_layer.shape[1]), grad_log_odds.dtype
        )
        grad_outputs[:, :-1] = grad_log_odds.T @ e_step.loadings
        grad_outputs[:, -1] = grad_log_weights
        backpropagate_network(parameters, forward_pass, grad_outputs, gradient)
        return (e_step.log_likelihood + state_term) / len(sets)

    def estimate_ungrouped_mixture(
        self, parameters: Parameters, points: Array, sets: Sets
    ) -> tuple[Array, Array]:
        """Return the item probabilities of each component, and its weight estimated from ``sets``.

        Every group of the partition must have one state.
        """
        states = self._compute_states(parameters)
        e_step = self._run_e_step(parameters, evaluate_network(parameters, points), states, sets)
        odds = e_step.odds * states.odds
        return odds / (1 + odds), e_step.responsibility_sums / e_step.non_empty_probs

    def build_kernel(self, parameters: Parameters, points: Array) -> GroupedKernel:
        """Return the mixture of the components at ``points``, with the original item order.

        With ``is_non_empty``, its weights are those before conditioning on a non-empty basket.
        """
        partition = self.partition
        forward_pass = evaluate_network(parameters, points)
        states = self._compute_states(parameters)
        e_step = self._run_e_step(parameters, forward_pass, states, Sets.repeat(EMPTY_INDICES))
        log_weights = np.log(e_step.weights / e_step.non_empty_probs)
        latent_factors = np.column_stack([forward_pass.latent_factors, forward_pass.intercepts])
        latent_factors = latent_factors.astype(float)
        max_log_odds = np.abs(e_step.loadings @ latent_factors.T).max(axis=0)
        latent_factors /= np.maximum(max_log_odds / _MAX_MODEL_LOG_ODDS, 1.0)[:, None]
        return GroupedKernel(
            log_weights=log_weights - log_sum_exp(log_weights),
            log_odds=LogOdds(latent_factors, e_step.loadings),
            state_logits=np.where(partition.is_used[partition.group_indices], states.logits, 0),
            state_log_weights=log(states.weights),
            group_offsets=partition.starts,
            output_indices=partition.order,
            channel=GroupedKernel.create_identity_channel(len(partition.order)),
        )

    def _compute_states(self, parameters: Parameters) -> GroupStates:
        logits = self._baseline_logits + parameters.offsets
        logits = logits.clip(-_MAX_STATE_LOGIT, _MAX_STATE_LOGIT)
        odds = np.exp(logits)
        # ``state_logits`` parameterize the prior probabilities, which barely depend on ``offsets``.
        log_weights = parameters.state_logits - self._membership_matrix @ np.log(1 + odds)
        weights = np.exp(log_weights, dtype=float) * self.partition.is_used
        return GroupStates(logits, odds, weights / (weights @ np.ones(weights.shape[1]))[:, None])

    def _run_e_step(
        self, parameters: Parameters, forward_pass: ForwardPass, states: GroupStates, sets: Sets
    ) -> _EStepResult:
        """Compute the components' responsibilities for ``sets``."""
        partition = self.partition
        ones = np.ones((len(parameters.loadings), 1), FLOAT_DTYPE)
        loadings = np.concatenate([parameters.loadings, ones], axis=1)
        log_odds = loadings @ np.vstack([forward_pass.latent_factors.T, forward_pass.intercepts])
        scores = compiled_loops.sum_log_odds(log_odds, sets.indices, sets.offsets)
        odds = log_odds  # The conversion is in place.
        compiled_loops.convert_to_odds(odds.ravel())
        state_probs = np.empty((*states.weights.shape, odds.shape[1]), odds.dtype)
        group_normalizers = compiled_loops.compute_group_normalizers(
            odds, states.odds, states.weights, partition.starts, partition.state_counts, state_probs
        )
        log_normalizers = np.log(group_normalizers).sum(axis=0)

        log_weights = forward_pass.log_weights - forward_pass.log_weights.max()
        weights = np.exp(np.maximum(log_weights, _MIN_LOG_WEIGHT), dtype=float)
        weights /= weights.sum()
        non_empty_probs = np.ones(len(weights))
        if self._is_non_empty:  # The empty set contributes 1 to each normalizer.
            non_empty_probs = np.maximum(-np.expm1(-log_normalizers), _MIN_NON_EMPTY_PROB)
        log_coefficients = np.log(weights / non_empty_probs) - log_normalizers
        responsibility_sums = np.zeros(len(weights), FLOAT_DTYPE)
        log_likelihood = compiled_loops.convert_to_responsibilities(
            scores, log_coefficients.astype(FLOAT_DTYPE), responsibility_sums
        )
        return _EStepResult(
            log_likelihood=log_likelihood,
            responsibilities=scores,
            responsibility_sums=responsibility_sums,
            loadings=loadings,
            odds=odds,
            state_probs=state_probs,
            non_empty_probs=non_empty_probs,
            weights=weights,
        )

    def _compute_state_term(self, states: GroupStates, sets: Sets) -> tuple[float, Array, Array]:
        """Return the term of the log-likelihood that depends only on ``states``, and two gradients.

        They are those of its negative mean, with respect to the logits and the log-weights.
        """
        grad_logits = np.zeros_like(states.odds)
        grad_log_weights = np.zeros_like(states.weights)
        state_term = compiled_loops.accumulate_observed_counts(
            states.odds,
            states.weights,
            self.partition.group_indices,
            self.partition.state_counts,
            sets.indices,
            sets.offsets,
            grad_logits,
            grad_log_weights,
        )
        return state_term, grad_logits, grad_log_weights
