"""``compute_log_prob`` in each array library, against enumeration and finite differences."""

import autograd
import numpy as np
import pytest

import repro
from repro.differentiable import compute_log_prob
from tests.oracles.enumeration import enumerate_likelihood, list_subsets

RNG = np.random.default_rng(0)
FACTORS, SKEW_FACTORS = RNG.normal(size=(2, 3, 4, 4))
KERNELS = FACTORS @ FACTORS.mT + SKEW_FACTORS - SKEW_FACTORS.mT
WEIGHTS = np.array([0.7, 0.3, 0.0])
SUBSETS = [list_subsets(range(4))[index] for index in RNG.permutation(16)]


def differentiate_with_autograd(function, *arguments):
    return autograd.grad(function, (0, 1))(*arguments)


def differentiate_with_jax(function, *arguments):
    import jax

    with jax.enable_x64():
        return list(map(np.asarray, jax.jit(jax.grad(function, (0, 1)))(*arguments)))


def differentiate_with_torch(function, *arguments):
    torch = pytest.importorskip("torch")
    tensors = [torch.tensor(argument, requires_grad=True) for argument in arguments]
    return [gradient.numpy() for gradient in torch.autograd.grad(function(*tensors), tensors)]


def test_compute_log_prob_matches_enumeration():
    distributions = [enumerate_likelihood(L, range(4)) for L in KERNELS]
    expected_probs = [WEIGHTS @ [d[frozenset(subset)] for d in distributions] for subset in SUBSETS]
    np.testing.assert_allclose(np.exp(compute_log_prob(KERNELS, WEIGHTS, SUBSETS)), expected_probs)


@pytest.mark.parametrize("is_conditional", [False, True])
@pytest.mark.parametrize(
    "differentiate", [differentiate_with_autograd, differentiate_with_jax, differentiate_with_torch]
)
def test_compute_log_prob_has_the_gradient_of_finite_differences(differentiate, is_conditional):
    def compute_loss(kernels, weights):
        return compute_log_prob(kernels, weights, SUBSETS).sum()

    rng = np.random.default_rng(1)
    point = KERNELS, WEIGHTS
    if is_conditional:
        point = KERNELS * rng.uniform(1, 2, (16, 3, 1, 1)), rng.dirichlet(np.ones(3), 16)
    steps = [1e-6 * rng.normal(size=array.shape) for array in point]
    losses = [
        compute_loss(*map(lambda x, h: x + sign * h, point, steps, strict=True)) for sign in (1, -1)
    ]
    gradients = differentiate(compute_loss, *point)
    derivative = sum(map(np.vdot, gradients, steps, strict=True))
    assert derivative == pytest.approx((losses[0] - losses[1]) / 2, rel=1e-6)


def test_compute_log_prob_gives_each_subset_its_own_kernels():
    kernels = KERNELS * np.arange(1, 17)[:, None, None, None]
    expected = [compute_log_prob(L, WEIGHTS, [A])[0] for L, A in zip(kernels, SUBSETS, strict=True)]
    np.testing.assert_allclose(compute_log_prob(kernels, WEIGHTS, SUBSETS), expected)


def test_compute_log_prob_accepts_baskets_and_masks_and_preserves_float32():
    expected = compute_log_prob(KERNELS, WEIGHTS, [[0, 3], []])
    for subsets in repro.Baskets([["z", "a"], []], "zyxa"), np.array([[1, 0, 0, 1], [0] * 4], bool):
        np.testing.assert_array_equal(compute_log_prob(KERNELS, WEIGHTS, subsets), expected)
    log_probs = compute_log_prob(np.float32(KERNELS), np.float32(WEIGHTS), SUBSETS)
    assert log_probs.dtype == np.float32


def test_compute_log_prob_of_an_impossible_subset_is_minus_infinity():
    with np.errstate(divide="ignore"):
        assert compute_log_prob(np.ones((1, 2, 2)), [1.0], [[0, 1]])[0] == -np.inf


@pytest.mark.parametrize(
    ("kernels", "weights", "subsets", "message"),
    [
        (KERNELS[0], WEIGHTS, SUBSETS, r"t×n×n or m×t×n×n, got \(4, 4\)"),
        (KERNELS[None], WEIGHTS, SUBSETS, "one entry for each of the 16 subsets"),
        (KERNELS, WEIGHTS[:2], SUBSETS, r"weights must have shape \(3,\)"),
        (KERNELS, WEIGHTS, [[4]], "4"),
        (KERNELS, WEIGHTS, [[-1]], "-1"),
        (KERNELS, WEIGHTS, [], "at least 1 subset"),
    ],
)
def test_compute_log_prob_rejects_invalid_shapes_and_indices(kernels, weights, subsets, message):
    with pytest.raises(ValueError, match=message):
        compute_log_prob(kernels, weights, subsets)
