"""Validation of input matrices, their numerical rank, and the immutability of kernels."""

import numpy as np
import pytest

from repro import DPP, Mixture
from tests.oracles.enumeration import assert_distribution, enumerate_likelihood


@pytest.mark.parametrize(("rank", "scale", "dtype"), [(5, 1, "float32"), (3, 1e9, "float64")])
def test_from_likelihood_preserves_rank_of_gram_matrix(rank, scale, dtype):
    factor = np.random.default_rng(0).normal(size=(50, rank)).astype(dtype)
    model = DPP.from_likelihood(scale * (factor @ factor.T))
    assert len(model.sample(1, k=rank, rng=0)[0]) == rank
    assert model.log_prob([range(rank + 1)])[0] == -np.inf
    assert model.sample(2, k=0) == [(), ()]
    with pytest.raises(ValueError, match=f"rank is {rank}"):
        model.greedy(rank + 1)
    with pytest.raises(ValueError, match=f"rank is {rank}"):
        model.sample(1, k=rank + 1)


def test_from_marginal_gives_fixed_size_for_float32_projection():
    basis = np.linalg.qr(np.random.default_rng(0).normal(size=(30, 4)))[0].astype("float32")
    assert DPP.from_marginal(basis @ basis.T).size_distribution()[4] == 1


def test_model_copies_input_and_output_arrays():
    L = np.array([[2.0, 1], [1, 2]])
    model = DPP.from_likelihood(L)
    distribution = enumerate_likelihood(L, [0, 1])
    L[:] = model.likelihood_kernel[:] = model.marginal_kernel[:] = model.item_probs()[:] = 0
    assert_distribution(model, distribution)


def test_assignment_to_kernel_array_raises_read_only_error():
    components = [DPP.from_likelihood(np.eye(2) + 1), DPP.from_factor([[1], [2]], 1)]
    for model in Mixture(components, [0.5, 0.5]), Mixture(components, [0.5, 0.5]).scale(0.5):
        dense_kernel, low_rank_kernel = model._kernels
        kernel_arrays = dense_kernel.matrix, low_rank_kernel.factor, low_rank_kernel.diagonal
        for array in model._log_weights, *kernel_arrays:
            with pytest.raises(ValueError, match="read-only"):
                array[0] = 0


@pytest.mark.parametrize(
    ("create_model", "message"),
    [
        (lambda: DPP.from_likelihood([[1, 2], [2, 1]]), "negative eigenvalue -1"),
        (lambda: DPP.from_likelihood(np.diag([1e10, -1])), "negative eigenvalue"),
        (lambda: DPP.from_likelihood([[1, 5], [0, 1]]), "symmetric part"),
        (lambda: DPP.from_likelihood([[np.nan]]), "NaN"),
        (lambda: DPP.from_likelihood(np.ones((2, 3))), "square"),
        (lambda: DPP.from_likelihood([[1j]]), "real"),
        (lambda: DPP.from_marginal([[2]]), "between 0 and 1"),
        (lambda: DPP.from_marginal([[0.5, 0.9], [-0.9, 0.5]]), "2K − I"),
        (lambda: DPP.from_factor(np.ones((2, 1)), [1, -1]), "negative"),
    ],
)
def test_constructor_raises_value_error_for_invalid_matrix(create_model, message):
    with pytest.raises(ValueError, match=message):
        create_model()
