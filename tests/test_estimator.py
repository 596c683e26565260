"""The scikit-learn estimator."""

import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import repro
from repro.estimator import DPPMixture

RNG = np.random.default_rng(0)
TRUE_COMPONENTS = RNG.integers(2, size=240)
ITEM_PROBS = np.array([[0.7] * 4 + [0.05] * 4 + [0], [0.05] * 4 + [0.7] * 4 + [0]])
INDICATORS = RNG.random((240, 9)) < ITEM_PROBS[TRUE_COMPONENTS]
INDICATORS[0, 8] = True  # this item is absent from the training set of the first fold
LABEL_LISTS = [[f"i{item}" for item in np.flatnonzero(row)] for row in INDICATORS]
INPUTS = {
    "booleans": INDICATORS,
    "integers": INDICATORS.astype(int),
    "floats": INDICATORS.astype(float),
    "sparse": sparse.csr_matrix(INDICATORS),
    "frame": pd.DataFrame(INDICATORS.astype(int), columns=list("abcdefghi")),
    "lists": LABEL_LISTS,
    "series": pd.Series(LABEL_LISTS),
}


@pytest.mark.parametrize("input_format", INPUTS)
def test_grid_search_selects_two_components(input_format):
    search = GridSearchCV(DPPMixture(random_state=0), {"n_components": [1, 2]}, cv=3)
    search.fit(INPUTS[input_format])
    assert search.best_params_ == {"n_components": 2}
    assert np.all(search.cv_results_["split0_test_score"] > -10)


@pytest.mark.parametrize("kernel", ["symmetric", "nonsymmetric", "diagonal", "low-rank", "grouped"])
def test_score_is_finite_for_an_unobserved_column_with_every_kernel(kernel):
    estimator = DPPMixture(2, kernel=kernel, max_iter=20, random_state=0)
    dense_scores = cross_val_score(estimator, INPUTS["floats"], cv=2)
    sparse_scores = cross_val_score(estimator, INPUTS["sparse"], cv=2)
    assert np.isfinite(dense_scores).all() and np.allclose(dense_scores, sparse_scores)


def test_cloned_and_pickled_estimator_matches_repro_fit():
    estimator = pickle.loads(pickle.dumps(clone(DPPMixture(2, random_state=3)).fit(LABEL_LISTS)))
    model = repro.fit(LABEL_LISTS, 2, rng=3).model
    np.testing.assert_allclose(estimator.score_samples(LABEL_LISTS), model.log_prob(LABEL_LISTS))
    np.testing.assert_allclose(estimator.predict_proba(LABEL_LISTS), model.posterior(LABEL_LISTS))
    assert estimator.score([["i0", "new"]]) == pytest.approx(model.log_prob([["i0"]])[0])


def test_transform_gives_accurate_classifier_features_in_a_pipeline():
    steps = CountVectorizer(binary=True), DPPMixture(2, random_state=0), LogisticRegression()
    texts = list(map(" ".join, LABEL_LISTS))
    assert cross_val_score(make_pipeline(*steps), texts, TRUE_COMPONENTS, cv=3).mean() > 0.9


def test_predict_raises_before_fit():
    with pytest.raises(NotFittedError):
        DPPMixture().predict(INDICATORS)


def test_fit_rejects_a_nonbinary_matrix():
    with pytest.raises(ValueError, match="X > 0"):
        DPPMixture().fit(2 * INDICATORS)


def test_score_rejects_a_different_column_count():
    with pytest.raises(ValueError, match="9"):
        DPPMixture(1).fit(INDICATORS).score(INDICATORS[:, :5])


FRAME = INPUTS["frame"]
METHODS = "score_samples", "score", "predict", "predict_proba", "transform", "aic", "bic"


@pytest.mark.parametrize("method", METHODS)
def test_estimator_methods_warn_and_match_by_position_if_only_one_side_has_names(method):
    array_fit_method = getattr(DPPMixture(2, random_state=0).fit(INDICATORS), method)
    frame_fit_method = getattr(DPPMixture(2, random_state=0).fit(FRAME), method)
    with pytest.warns(UserWarning, match="X has feature names"):
        np.testing.assert_allclose(array_fit_method(FRAME), array_fit_method(INDICATORS))
    with pytest.warns(UserWarning, match="X does not have valid feature names"):
        np.testing.assert_allclose(frame_fit_method(INDICATORS), array_fit_method(INDICATORS))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("frame", "expected"),
    [
        (FRAME.rename(columns=str.upper), "unseen at fit time"),
        (FRAME.iloc[:, ::-1], "same order"),
        (FRAME.drop(columns="a"), "now missing"),
    ],
    ids=["renamed", "reordered", "missing"],
)
def test_estimator_methods_reject_changed_columns(method, frame, expected):
    estimator = DPPMixture(1, random_state=0).fit(FRAME)
    with pytest.raises(ValueError, match=expected):
        getattr(estimator, method)(frame)


def test_score_rejects_reordered_integer_columns():
    frame = FRAME.set_axis(range(10, 19), axis=1)
    with pytest.raises(ValueError, match="same order"):
        DPPMixture(1).fit(frame).score(frame.iloc[:, ::-1])


def test_score_rejects_unknown_labels_after_a_fit_to_a_matrix():
    with pytest.raises(ValueError, match="unknown item"):
        DPPMixture(1).fit(INDICATORS).score(LABEL_LISTS)


def test_score_matches_columns_by_name_after_a_fit_to_lists():
    estimator = DPPMixture(1).fit(FRAME).fit(LABEL_LISTS)
    frame = FRAME.set_axis([f"i{index}" for index in range(9)], axis=1)
    assert not hasattr(estimator, "feature_names_in_")
    assert estimator.score(frame.iloc[:, ::-1]) == pytest.approx(estimator.score(LABEL_LISTS))
    with pytest.raises(ValueError, match="lacks"):
        estimator.score(FRAME)


@pytest.mark.parametrize("convert_frame", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_fit_uses_column_names_as_items(convert_frame):
    estimator = DPPMixture(1).fit(convert_frame(FRAME))
    assert list(estimator.feature_names_in_) == list(estimator.model_.items) == list("abcdefghi")
    assert estimator.score(convert_frame(FRAME)) == pytest.approx(
        estimator.score(repro.Baskets(FRAME))
    )


@pytest.mark.parametrize(
    ("options", "parameter_count"),
    [
        ({"kernel": "diagonal"}, 2 * 9 + 1),
        ({"kernel": "symmetric"}, 2 * 45 + 1),
        ({"kernel": "diagonal", "separate_empty": True}, 2 * 9 + 2),
    ],
)
def test_aic_and_bic_count_free_parameters(options, parameter_count):
    estimator = DPPMixture(2, random_state=0, **options).fit(INDICATORS)
    deviance = -2 * estimator.model_.log_prob(INDICATORS[:100]).sum()
    assert estimator.aic(INDICATORS[:100]) == pytest.approx(deviance + 2 * parameter_count)
    assert estimator.bic(INDICATORS[:100]) == pytest.approx(
        deviance + np.log(100) * parameter_count
    )


def test_bic_raises_for_a_grouped_model():
    with pytest.raises(ValueError, match="held-out"):
        DPPMixture(2, kernel="grouped", max_iter=5, random_state=0).fit(INDICATORS).bic(INDICATORS)


@pytest.mark.parametrize("category", [ConvergenceWarning, repro.ConvergenceWarning])
def test_fit_warning_matches_both_convergence_warning_filters(category):
    estimator = DPPMixture(2, max_iter=1, random_state=0)
    with pytest.warns(category, match="increase max_iter$"):
        assert not estimator.fit(INDICATORS).converged_
    with warnings.catch_warnings(action="error"):
        warnings.simplefilter("ignore", category)
        estimator.fit(INDICATORS)


CLASSIFIER_TAGS_REASON = (
    "after fitting, it reads classifier tags from any estimator with predict_proba"
)
NON_BINARY_REASON = "it does not adapt its data to the estimator, so X is not binary"
EXPECTED_FAILED_CHECKS = {
    "check_estimator_sparse_array": CLASSIFIER_TAGS_REASON,
    "check_estimator_sparse_matrix": CLASSIFIER_TAGS_REASON,
    "check_transformer_data_not_an_array": "it passes a matrix as lists, which here contain labels",
    "check_sample_weight_equivalence_on_dense_data": NON_BINARY_REASON,
    "check_sample_weight_equivalence_on_sparse_data": NON_BINARY_REASON,
    "check_sample_weights_not_overwritten": NON_BINARY_REASON,
    "check_sample_weights_shape": NON_BINARY_REASON,
}


def test_check_estimator_passes_on_binary_data(monkeypatch):
    def binarize_inputs(estimator, X, X_test=None, kernel=None):
        threshold = np.median(X, axis=0)
        X_binary = np.greater(X, threshold).astype(X.dtype)
        return (
            X_binary
            if X_test is None
            else (X_binary, np.greater(X_test, threshold).astype(X.dtype))
        )

    # scikit-learn has no tag for binary input. This is where its checks adapt their data to tags.
    monkeypatch.setattr(estimator_checks, "_enforce_estimator_tags_X", binarize_inputs)
    estimator = DPPMixture(2, random_state=0)
    results = estimator_checks.check_estimator(estimator, on_fail=None, on_skip=None)
    errors = {
        result["check_name"]: result["exception"]
        for result in results
        if result["status"] == "failed"
    }
    assert errors.keys() == EXPECTED_FAILED_CHECKS.keys()
    estimator_checks.check_dataframe_column_names_consistency("DPPMixture", estimator)
