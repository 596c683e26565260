"""The errors that models and constraints raise for invalid arguments."""

import numpy as np
import pandas as pd
import pytest

from repro import DPP, Budget, Mixture, Quota

MODEL = DPP.from_likelihood(np.eye(2), ["tea", "milk"])


@pytest.mark.parametrize(
    ("invalid_call", "message"),
    [
        (lambda: DPP.from_factor(np.ones((2, 1)), items=[1, 1]), "distinct"),
        (lambda: DPP.from_factor(np.ones((2, 1)), items=[1]), "1 labels"),
        (lambda: DPP.from_factor(np.ones((30_000, 1))).marginal_kernel, "restrict"),
        (lambda: DPP.from_likelihood(np.eye(2), ["a", pd.NA]), "NA"),
        (lambda: Mixture([MODEL, MODEL], [0.5, 0.6]), "sum to 1"),
        (lambda: Mixture([MODEL, MODEL], [1.5, -0.5]), "negative"),
        (lambda: Mixture([MODEL, MODEL.restrict(["tea"])], [0.5, 0.5]), "same items"),
        (lambda: Mixture([np.eye(2)], [1]), "not a DPP"),
        (
            lambda: Mixture([MODEL], [1]).sample_with(print, 10**23),
            "size must be an integer of at most",
        ),
        (lambda: MODEL.log_prob([["Milk"]]), "unknown item 'Milk' .did you mean 'milk'"),
        (lambda: MODEL.log_prob(["tea", "milk"]), "single label"),
        (lambda: MODEL.log_prob([[pd.NA]]), "unknown item"),
        (lambda: MODEL.condition(["tea"], ["tea"]), "both"),
        (lambda: MODEL.scale(2), "gamma"),
        (lambda: MODEL.sample(-1), "size"),
        (lambda: MODEL.sample(10**23), "size must be an integer of at most"),
        (lambda: MODEL.sample(10**12), "GB of memory"),
        (lambda: MODEL.sample(1, k=1.5), "k must"),
        (lambda: MODEL.sample(1, constraints=[Quota(["beer"], exactly=1)]), "beer"),
        (
            lambda: MODEL.sample(1, constraints=[Budget({"tea": 1}, at_most=1)]),
            "no value for item 'milk'",
        ),
        (lambda: Quota(["tea"]), "either exactly"),
        (lambda: Budget([1.5, 1], at_most=2), "cents"),
    ],
)
def test_model_api_raises_value_error_for_invalid_argument(invalid_call, message):
    with pytest.raises(ValueError, match=message):
        invalid_call()
