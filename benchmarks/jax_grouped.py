"""A training step of the grouped model as a JAX user would write it: jitted, in single precision.

It is optimized: groups are batched by their number of states, so that none is padded,
and each basket is split by group before the timing starts.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.nn import log_softmax, relu, softplus
from jax.ops import segment_sum
from jax.scipy.special import logit, logsumexp

from repro.learning.grouped.parameters import FLOAT_DTYPE, Parameters
from repro.learning.grouped.partition import Partition
from repro.numerics.arrays import Array
from repro.numerics.subsets import Sets


def create_loss(partition: Partition, frequencies: Array, batch: Sets) -> Callable[..., Any]:
    """Return the negative mean log-likelihood given a non-empty basket."""
    base_logits = logit(frequencies[partition.order, None]).astype(FLOAT_DTYPE)
    item_groups, group_count = partition.group_indices, len(partition.state_counts)
    keys, segment_ids = np.unique(
        batch.rows * group_count + item_groups[batch.indices], return_inverse=True
    )
    blocks = []
    for states in np.unique(partition.state_counts):
        groups = np.flatnonzero(partition.state_counts == states)
        items = np.flatnonzero(partition.state_counts[item_groups] == states)
        blocks.append((states, groups, items, np.searchsorted(groups, item_groups[items])))
    # With few items, a matrix product beats gathering their rows.
    indicator_matrix = (
        batch.to_mask(len(base_logits)).astype(FLOAT_DTYPE) if len(base_logits) <= 500 else None
    )

    def compute_loss(parameters: Parameters, points: Any) -> Any:
        hidden = relu(
            relu(points @ parameters.first_layer[:-1] + parameters.first_layer[-1])
            @ parameters.second_layer[:-1]
            + parameters.second_layer[-1]
        )
        head = hidden @ parameters.output_layer[:-1] + parameters.output_layer[-1]
        theta = parameters.loadings @ head[:, :-2].T + head[:, -2] + points[:, 0]
        s = base_logits + parameters.offsets
        logits = parameters.state_logits - segment_sum(softplus(s), item_groups, group_count, True)
        log_w = log_softmax(jnp.where(partition.is_used, logits, -1e9))
        odds, factors, log_z = jnp.exp(theta), jnp.exp(s), jnp.zeros(len(points), FLOAT_DTYPE)
        for states, groups, items, group_indices in blocks:
            terms = jnp.log1p(factors[items, :states, None] * odds[items, None, :])
            state_log_sums = (
                segment_sum(terms, group_indices, len(groups), True) + log_w[groups, :states, None]
            )
            log_z += logsumexp(state_log_sums, axis=1).sum(axis=0)
        if indicator_matrix is None:
            log_joint = segment_sum(theta[batch.indices], batch.rows, len(batch), True)
        else:
            log_joint = indicator_matrix @ theta
        log_joint += log_softmax(head[:, -1]) - log_z - jnp.log(-jnp.expm1(-log_z))
        observed_log_weights = (
            segment_sum(s[batch.indices], segment_ids, len(keys), True) + log_w[keys % group_count]
        )
        return -(
            logsumexp(log_joint, axis=1).sum() + logsumexp(observed_log_weights, axis=1).sum()
        ) / len(batch)

    return compute_loss


def create_step_call(
    compute_loss: Callable[..., Any], start: Parameters, points: Array
) -> Callable[[], Any]:
    """Adam with a ridge and a running average, on buffers that are updated in place."""

    def update_state(state: Any, points: Any) -> Any:
        values, first_moment, second_moment, average = state
        tree_map = jax.tree.map
        gradients = tree_map(
            lambda g, x: g + 1e-4 * x, jax.grad(compute_loss)(values, points), values
        )
        first_moment = tree_map(lambda m, g: m + 0.1 * (g - m), first_moment, gradients)
        second_moment = tree_map(lambda q, g: q + 0.01 * (g * g - q), second_moment, gradients)
        values = tree_map(
            lambda x, m, q: x - 1e-5 * m / jnp.sqrt(q + 1e-14), values, first_moment, second_moment
        )
        return (
            values,
            first_moment,
            second_moment,
            tree_map(lambda a, x: a + 0.02 * (x - a), average, values),
        )

    jitted_step = jax.jit(update_state, donate_argnums=0)
    state = jax.tree.map(jnp.array, (start, start.create_zeros(), start.create_zeros(), start))

    def run_step() -> Any:
        nonlocal state
        state = jax.block_until_ready(jitted_step(state, points))

    return run_step
