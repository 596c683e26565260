"""``select`` on data for which the grouped model has the best validation score."""

import repro
from tests.learning.grouped.synthetic_data import create_bundle_splits


def test_select_returns_grouped_ensemble_and_reports_rounds():
    train, _ = create_bundle_splits()
    messages = []
    selection = repro.select(
        train, rng=0, folds=1, effort=3, max_average=2, callback=messages.append
    )
    assert [candidate.kernel for candidate in selection.candidates] == ["grouped"]
    assert selection.averaged == 2
    assert len(selection.model.weights) == 2 * 512 + 1
    assert any("round" in message for message in messages)
