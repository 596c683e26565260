"""The trainable parameters, and the multilayer perceptron that maps latent points to components."""

import math
from typing import NamedTuple

import numpy as np

from repro.numerics.arrays import Array

# Single precision doubles the speed, and minibatch noise is far larger than its rounding error.
FLOAT_DTYPE = np.float32
LATENT_DIMENSION = 6
HIDDEN_UNIT_COUNT = 64


class Parameters(NamedTuple):
    """The parameters of one network, or their gradient. The last row of each layer is its bias."""

    first_layer: Array
    """The first hidden layer."""
    second_layer: Array
    """The second hidden layer."""
    output_layer: Array
    """The output layer: a component's latent factors, then its intercept and its log-weight."""
    loadings: Array
    """The loadings on the latent factors, with shape (items, factors)."""
    offsets: Array
    """An item's logit in each state minus the logit of its frequency; shape (items, states)."""
    state_logits: Array
    """The logits of the states' prior probabilities, with shape (groups, states)."""

    @classmethod
    def create_random(
        cls, factor_count: int, n: int, group_count: int, rng: np.random.Generator
    ) -> Parameters:
        """Return initial parameters for ``n`` items, with one state per group.

        The network's outputs for the intercept and the log-weight start at 0.
        """
        first_layer = _initialize_layer(LATENT_DIMENSION, HIDDEN_UNIT_COUNT, rng)
        second_layer = _initialize_layer(HIDDEN_UNIT_COUNT, HIDDEN_UNIT_COUNT, rng)
        head = _initialize_layer(HIDDEN_UNIT_COUNT, factor_count + 2, rng)
        first_layer[-1] = rng.normal(0, 0.5, HIDDEN_UNIT_COUNT)
        head[:, -2:] = 0
        loadings = rng.normal(0, 0.05, (n, factor_count)).astype(FLOAT_DTYPE)
        offsets = np.zeros((n, 1), FLOAT_DTYPE)
        state_logits = np.zeros((group_count, 1), FLOAT_DTYPE)
        return cls(first_layer, second_layer, head, loadings, offsets, state_logits)

    def create_zeros(self) -> Parameters:
        """Return zero arrays with the same shapes and dtypes."""
        return Parameters(*map(np.zeros_like, self))

    def copy(self) -> Parameters:
        return Parameters(*map(np.copy, self))


class ForwardPass(NamedTuple):
    """The network's activations and outputs. Each row is one latent point, or component."""

    points: Array
    first_activations: Array
    second_activations: Array
    latent_factors: Array
    intercepts: Array
    """The term in the log-odds of every item, which controls the component's basket size."""
    log_weights: Array


def evaluate_network(parameters: Parameters, points: Array) -> ForwardPass:
    first_activations = np.maximum(_apply_layer(parameters.first_layer, points), 0)
    second_activations = np.maximum(_apply_layer(parameters.second_layer, first_activations), 0)
    outputs = _apply_layer(parameters.output_layer, second_activations)
    return ForwardPass(
        points,
        first_activations,
        second_activations,
        latent_factors=outputs[:, :-2],
        intercepts=outputs[:, -2] + points[:, 0],
        log_weights=outputs[:, -1],
    )


def backpropagate_network(
    parameters: Parameters, forward_pass: ForwardPass, grad_outputs: Array, gradient: Parameters
) -> None:
    """Backpropagate ``grad_outputs``, and write the three layers of ``gradient``."""
    activations = forward_pass.second_activations
    grad_hidden = _backpropagate_layer(
        parameters.output_layer, activations, grad_outputs, gradient.output_layer
    )
    grad_hidden = grad_hidden * (activations > 0)
    activations = forward_pass.first_activations
    grad_hidden = _backpropagate_layer(
        parameters.second_layer, activations, grad_hidden, gradient.second_layer
    )
    grad_hidden = grad_hidden * (activations > 0)
    _backpropagate_layer(
        parameters.first_layer, forward_pass.points, grad_hidden, gradient.first_layer
    )


def _initialize_layer(input_count: int, output_count: int, rng: np.random.Generator) -> Array:
    """Return weights with He initialization (He et al., 2015), and a last row of zero biases."""
    weights = rng.normal(0, math.sqrt(2 / input_count), (input_count, output_count))
    return np.vstack([weights, np.zeros(output_count)]).astype(FLOAT_DTYPE)


def _apply_layer(layer: Array, inputs: Array) -> Array:
    return inputs @ layer[:-1] + layer[-1]


def _backpropagate_layer(
    layer: Array, inputs: Array, grad_outputs: Array, grad_layer: Array
) -> Array:
    """Write ``grad_layer``, and return the gradient with respect to ``inputs``."""
    np.matmul(inputs.T, grad_outputs, out=grad_layer[:-1])
    grad_outputs.sum(axis=0, out=grad_layer[-1])
    return grad_outputs @ layer[:-1].T
