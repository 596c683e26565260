"""Refit the rows of Table 2, and the findings on protocols and geometries, on the real data."""

import numpy as np
import pytest

import repro
from repro.experiments import table2
from repro.study.published import TABLE_2
from repro.study.settings import TEST_FRACTION, parse_model_name
from tests.conftest import SHARED_DATA, needs_data

pytestmark = needs_data
SEEDS = range(4)


@pytest.fixture(scope="module")
def split():
    return repro.datasets.online_retail(data=SHARED_DATA).split(TEST_FRACTION, rng=0)


def fit_model(train, name, protocol, seed):
    return repro.fit(
        train, **parse_model_name(name).fit_options, protocol=protocol, penalty=0, rng=seed
    )


@pytest.mark.parametrize("name", TABLE_2)
def test_paper_protocol_reproduces_published_row(split, name):
    train, test = split
    models = [fit_model(train, name, "paper", seed).model for seed in SEEDS]
    published_row = TABLE_2[name]
    train_tolerance = table2.TRAIN_KL_TOLERANCE
    if name == "nonsymmetric":
        train_tolerance = table2.NONSYMMETRIC_TRAIN_KL_TOLERANCE
    train_kl = np.mean([repro.kl_divergence(train, model) for model in models])
    test_kl = np.mean([repro.kl_divergence(test, model) for model in models])
    weights = np.mean([model.weights for model in models], axis=0)
    assert train_kl == pytest.approx(published_row.train, abs=train_tolerance)
    assert test_kl == pytest.approx(published_row.test, abs=table2.TEST_KL_TOLERANCE)
    assert weights == pytest.approx(published_row.weights or [1.0], abs=table2.WEIGHT_TOLERANCE)


@pytest.mark.parametrize("name", TABLE_2)
def test_corrected_protocol_reaches_lower_kl_than_paper_protocol(split, name):
    paper_kl = fit_model(split[0], name, "paper", seed=0).trace[-1]
    corrected_kl = fit_model(split[0], name, "corrected", seed=0).trace[-1]
    assert corrected_kl < paper_kl - 0.05


def test_fit_reaches_converged_kl_only_in_bures_wasserstein_geometry(split):
    converged_kl = fit_model(split[0], "t2", "converged", seed=0).trace[-1]
    gaps = {}
    for geometry in "paper", "affine-invariant", "bures-wasserstein":
        protocol = repro.Riemannian(geometry, "conjugate-gradient", max_evaluations=1000)
        gaps[geometry] = fit_model(split[0], "t2", protocol, seed=0).trace[-1] - converged_kl
    assert [geometry for geometry, gap in gaps.items() if gap < 0.02] == ["bures-wasserstein"]
