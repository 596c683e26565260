"""The dense defaults of ``Kernel``."""

from dataclasses import dataclass

import numpy as np
import pytest

import repro
from repro.data.labels import Labels
from repro.kernels.base import Kernel
from tests.oracles.enumeration import (
    assert_distribution,
    compute_p_value,
    create_example,
    map_distribution,
)


@dataclass(frozen=True, eq=False)
class MinimalKernel(Kernel):
    marginal_matrix: np.ndarray
    symmetric: bool

    def compute_marginal_matrix(self, present=True):
        identity = np.eye(len(self.marginal_matrix))
        return self.marginal_matrix if present else identity - self.marginal_matrix


def create_minimal_model(representation):
    dpp, distribution = create_example(representation, 4, seed=0)
    kernel = MinimalKernel(dpp.marginal_kernel, representation == "K")
    return repro.DPP._from_kernels([kernel], np.zeros(1), Labels(dpp.items)), distribution


@pytest.mark.parametrize("representation", ["K", "nonsymmetric K"])
def test_kernel_with_one_method_matches_enumeration(representation):
    model, distribution = create_minimal_model(representation)
    first_item = model.items[0]
    assert_distribution(model, distribution)
    assert_distribution(
        model.complement(), map_distribution(distribution, frozenset(model.items).difference)[0]
    )
    conditional_distribution, _ = map_distribution(
        distribution, lambda subset: subset - {first_item}, lambda subset: first_item in subset
    )
    assert_distribution(model.condition([first_item]), conditional_distribution)
    size_pmf, _ = map_distribution(distribution, len)
    np.testing.assert_allclose(model.size_distribution(), [size_pmf[k] for k in range(5)])
    np.testing.assert_allclose(model.scale(0.5).item_probs(), model.item_probs() / 2)
    pair_distribution, _ = map_distribution(
        distribution, lambda subset: subset, lambda subset: len(subset) == 2
    )
    assert compute_p_value(model.sample(2000, k=2, rng=0), pair_distribution) > 1e-3


def test_save_rejects_kernel_class_without_schema(tmp_path):
    with pytest.raises(ValueError, match="SCHEMAS, got MinimalKernel"):
        repro.save(create_minimal_model("K")[0], tmp_path / "model.npz")
