"""The theory that the recovery experiment compares with."""

import numpy as np
import pytest

import repro
from repro.experiments import recovery
from repro.study.simulation import create_correlations, create_separated_mixture


def test_compute_fisher_information_is_the_curvature_of_the_kl_divergence():
    rng = np.random.default_rng(0)
    truth = create_separated_mixture(create_correlations(recovery.ITEM_COUNT, 0.5, rng), rng)
    information = recovery.compute_fisher_information(truth)
    step = 1e-5 * rng.normal(size=len(information))
    kernel_steps = np.zeros((2, recovery.ITEM_COUNT, recovery.ITEM_COUNT))
    kernel_steps[:, recovery.ROWS, recovery.COLUMNS] = step[1:].reshape(2, -1)
    kernel_steps += np.triu(kernel_steps, 1).mT
    dpps = map(repro.DPP.from_marginal, recovery.stack_kernels(truth) + kernel_steps)
    model = repro.Mixture(dpps, truth.weights + np.array([step[0], -step[0]]))
    probs = dict(zip(recovery.SUBSETS, np.exp(truth.log_prob(recovery.SUBSETS)), strict=True))
    expected_kl = step @ information @ step / (2 * np.log(2))
    assert repro.kl_divergence(probs, model) == pytest.approx(expected_kl, rel=0.01)
