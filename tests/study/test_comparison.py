"""``compare``."""

import threading
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import repro
from tests.conftest import ROOT
from tests.oracles.enumeration import create_example


@pytest.fixture(scope="module")
def split():
    components = [create_example("L", 5, 1)[0], create_example("L", 5, 2)[0].complement()]
    mixture = repro.Mixture(components, [0.7, 0.3])
    return repro.Baskets(mixture.sample(400, rng=0), mixture.items).split(rng=0)


def test_compare_returns_table2_columns_independently_of_jobs(split, capsys):
    def fit_uniform_model(train, rng):
        return SimpleNamespace(
            items=train.items,
            log_prob=lambda subsets: [-5 * np.log(2)] * len(subsets),
            lock=threading.Lock(),  # unpicklable, so a worker cannot return this model
        )

    settings = {"components": 6, "protocol": repro.Riemannian(), "max_iterations": 5}
    models = {
        "t6": settings,
        "function": lambda train, rng: repro.fit(train, rng=rng, **settings),
        "uniform": fit_uniform_model,
    }
    runs = repro.compare(*split, models, seeds=[4, 7], jobs=1)
    capsys.readouterr()  # discard any compilation notice
    pd.testing.assert_frame_equal(runs, repro.compare(*split, models, seeds=[4, 7], jobs=2))
    assert capsys.readouterr() == ("", "")
    stored_runs = pd.read_csv(ROOT / "results" / "table2" / "runs.csv")
    assert list(runs) == [*stored_runs, "lambda_6"]
    assert runs.model.tolist() == ["t6", "t6", "function", "function", "uniform", "uniform"]
    assert runs.protocol[[0, 2]].tolist() == ["bures-wasserstein conjugate-gradient", "custom"]
    train, test = split
    model = repro.fit(train, rng=7, **settings).model
    assert runs.test_kl[1] == runs.test_kl[3] == repro.kl_divergence(test, model)
    np.testing.assert_array_equal(runs.filter(like="lambda").loc[1], model.weights)
    assert runs.loc[4, ["iterations", "lambda_1"]].isna().all()


@pytest.mark.parametrize(
    ("models", "seeds", "expected_message"),
    [
        ({"a": {"component": 2}}, 1, r"keys of models\['a'\] .* got 'component'"),
        ({"a": {"rng": 2}}, 1, r"keys of models\['a'\] .* got 'rng'"),
        ({"a": 6}, 1, "dict of fit's arguments"),
        ({"a": lambda train, rng: pytest.fail("ran"), "b": {"kernel": "x"}}, 1, "kernel must be"),
        ({"a": lambda train, rng: None}, 1, r"NoneType\n.* of 'a' with seed 0"),
        ({}, 1, "models must be a non-empty dict"),
        ({"a": {}}, 0, "seeds must be"),
        ({"a": {}}, [], "seeds must contain at least one seed"),
    ],
)
def test_compare_rejects_invalid_models_and_seeds(split, models, seeds, expected_message):
    with pytest.raises(ValueError, match=expected_message):
        repro.compare(*split, models, seeds, jobs=1)
