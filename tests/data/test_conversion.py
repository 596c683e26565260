"""Every function accepts the same input formats for baskets, with equal results."""

from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

import repro
from repro import DPP, Baskets, Mixture, Quota, evaluation, plots

ROWS = [(0, 2)] * 4 + [(1,)] * 3 + [(0, 1, 2), (2,), (2,)]
INDICATORS = Baskets(ROWS)._sets.to_mask(3)
MODEL = Mixture(
    [DPP.from_likelihood(np.diag([1.0, 2, 3]) * scale + 0.5) for scale in (1, 4)], [0.3, 0.7]
)
LONG_FRAME = pd.DataFrame(
    [(order_id, item) for order_id, row in enumerate(ROWS) for item in row],
    columns=["order", "item"],
)
BASKET_FACTORIES = {
    "Baskets": lambda: Baskets(ROWS),
    "generator": lambda: map(set, ROWS),
    "booleans": lambda: INDICATORS,
    "integers": lambda: INDICATORS.astype(int),
    "floats": lambda: INDICATORS.astype(float),
    "sparse": lambda: sparse.coo_array(INDICATORS),
    "indicator frame": lambda: pd.DataFrame(INDICATORS),
    "long frame": lambda: LONG_FRAME,
    "polars": lambda: pl.from_pandas(LONG_FRAME),
    "Arrow": lambda: pa.table(LONG_FRAME),
    "Arrow lists": lambda: pa.array(ROWS),
    "polars lists": lambda: pl.Series(list(map(list, ROWS))),
    "Series of lists": lambda: LONG_FRAME.groupby("order").item.agg(list),
    "Series of items": lambda: LONG_FRAME.set_index("order").item,
    "dict by id": lambda: dict(zip("abcdefghij", ROWS, strict=True)),
}
COUNT_FACTORIES = {
    "dict of counts": lambda: Counter(ROWS),
    "Series of counts": lambda: pd.Series(ROWS).value_counts(sort=False),
}
PER_SUBSET_FUNCTIONS = {
    name: getattr(MODEL, name) for name in ("log_prob", "inclusion_prob", "posterior")
}
PER_SUBSET_FUNCTIONS["next_item_probs"] = MODEL.next_item_probs
AGGREGATE_FUNCTIONS = {
    "Baskets": lambda data: Baskets(data)._sets.to_mask(3),
    "fit": lambda data: repro.fit(data, 1, "diagonal", rng=0).model.item_probs(),
    "score": lambda data: list(repro.score(data, MODEL).values()),
    "kl_divergence": lambda data: repro.kl_divergence(data, MODEL),
    "auc": lambda data: evaluation.auc(data, MODEL),
    "baseline": lambda data: evaluation.independent_baseline(data).item_probs(),
    "rank": lambda data: evaluation.mean_percentile_rank(data, evaluation.model_ranker(MODEL)),
    "fit_quality": lambda data: (
        repro.fit_quality(data, [np.eye(3)] * 10, MODEL.components[0]).theta
    ),
}


@pytest.mark.parametrize("input_format", BASKET_FACTORIES | COUNT_FACTORIES)
def test_basket_functions_return_equal_results_for_each_input_format(input_format):
    create_input = (BASKET_FACTORIES | COUNT_FACTORIES)[input_format]
    for name, function in AGGREGATE_FUNCTIONS.items():
        np.testing.assert_allclose(function(create_input()), function(ROWS), err_msg=name)
    expected_subsets = ROWS if input_format in BASKET_FACTORIES else list(Counter(ROWS))
    for name, function in PER_SUBSET_FUNCTIONS.items():
        np.testing.assert_allclose(
            function(create_input()), function(expected_subsets), err_msg=name
        )


@pytest.mark.parametrize("plot_function", [plots.basket_sizes, plots.item_frequencies])
def test_plots_draw_equal_points_for_each_input_format(plot_function):
    def get_plotted_points(data):
        return [line.get_xydata().tolist() for line in plot_function(MODEL, data).axes[0].lines]

    expected = get_plotted_points(Baskets(ROWS))
    assert get_plotted_points(INDICATORS) == get_plotted_points(Counter(ROWS)) == expected


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (INDICATORS.astype(int).tolist(), "indicators"),
        (INDICATORS.tolist(), "indicators"),
        (list(INDICATORS), "indicators"),
        (INDICATORS * np.array([2, 1, 2]), "counts"),
        (sparse.csr_array(2 * INDICATORS), "counts"),
        ([{0: 1, 1: 0}], "DataFrame"),
        ({"order": [0, 0, 1], "item": [2, 1, 2]}, "DataFrame"),
        (None, "expected baskets"),
        ("baskets.csv", "read_baskets"),
        (pd.DataFrame({"a": [0, 0, 1], "b": [2, 1, 2]}), "read_baskets.*basket_column"),
    ],
)
def test_basket_functions_reject_invalid_or_ambiguous_baskets(data, message):
    for function in (AGGREGATE_FUNCTIONS | PER_SUBSET_FUNCTIONS).values():
        with pytest.raises(ValueError, match=message):
            function(data)


@pytest.mark.parametrize("mask", [[1, 0, 1], np.array([True, False, False])])
def test_subset_arguments_reject_indicator_vectors(mask):
    for function in MODEL.condition, MODEL.restrict, Baskets(ROWS).restrict:
        with pytest.raises(ValueError, match="indicators"):
            function(mask)
    with pytest.raises(ValueError, match="indicators"):
        MODEL.sample(1, constraints=[Quota(mask, exactly=1)])


def test_log_prob_distinguishes_label_arrays_from_indicator_arrays():
    for rows in [[0, 2], [1, 2]], [[0, 1]], [[0], [1]]:
        np.testing.assert_array_equal(MODEL.log_prob(np.array(rows)), MODEL.log_prob(rows))
    with pytest.raises(ValueError, match="could be indicators or the labels"):
        MODEL.restrict([0, 1]).log_prob(np.array([[0, 1]]))
    with pytest.raises(ValueError, match="4 columns"):
        MODEL.log_prob(np.eye(4))
    labeled_model = DPP.from_likelihood(np.diag([1.0, 2]), "ba")
    assert labeled_model.log_prob(np.array([[0, 1]])) == labeled_model.log_prob([["a"]])


def test_fit_rejects_fractional_counts_and_counts_exceeding_memory():
    with pytest.raises(ValueError, match="integer counts"):
        repro.fit({("a",): 0.4, ("b",): 0.6})
    with pytest.raises(ValueError, match="scale them down"):
        repro.fit({("a",): 10**15})
