"""``segments``: recovery of planted segments, stability and input validation."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

import repro
from tests.analysis.planted_segments import ITEMS_PER_SEGMENT, sample_planted_segments


@pytest.mark.parametrize("segment_count", [1, 2, 4])
def test_segments_recovers_planted_segments(segment_count):
    baskets, true_segments = sample_planted_segments(segment_count, 900, seed=segment_count)
    result = repro.segments(baskets)
    is_nonempty = baskets.sizes > 0
    segment_numbers = result.assignments["segment"].to_numpy()
    assert len(result) == segment_count and result.stability > 0.95
    assert adjusted_rand_score(true_segments[is_nonempty], segment_numbers[is_nonempty]) > 0.9
    assert np.array_equal(segment_numbers == 0, ~is_nonempty)
    assert list(result.table["baskets"]) == sorted(np.bincount(segment_numbers)[1:], reverse=True)
    if segment_count > 1:
        for segment_number, row in result.table.iterrows():
            true_segment = np.bincount(true_segments[segment_numbers == segment_number]).argmax()
            listed_items = *row.telling_items, *row.typical_basket
            assert {item // ITEMS_PER_SEGMENT for item in listed_items} == {true_segment}


def test_segments_has_low_stability_when_count_exceeds_true_count():
    baskets, _ = sample_planted_segments(1, 900, seed=0)
    assert repro.segments(baskets, 5).stability < 0.8


def test_segments_returns_one_segment_when_baskets_differ_only_in_size():
    rng = np.random.default_rng(0)
    indicators = rng.random((1500, 60)) < rng.choice([0.03, 0.3], (1500, 1))
    assert len(repro.segments(indicators)) == 1


@pytest.mark.parametrize(
    ("baskets", "count", "expected_message"),
    [
        (repro.Baskets([[], []], "ab"), None, "a nonempty basket, got 2 empty"),
        ([["a"], ["a"], ["b"]], 3, r"distinct nonempty baskets \(2\), got 3"),
        ([["a"], ["b"]], 0, "count"),
    ],
)
def test_segments_raises_for_empty_baskets_or_invalid_count(baskets, count, expected_message):
    with pytest.raises(ValueError, match=expected_message):
        repro.segments(baskets, count)


def test_segments_includes_empty_baskets_in_overall_frequencies():
    baskets = [["tea", "jam"]] * 60 + [["beer", "nuts"]] * 40 + [[]] * 100
    frequencies = repro.segments(baskets, 2).items.set_index("item")["overall"].to_dict()
    assert frequencies == pytest.approx({"tea": 0.3, "jam": 0.3, "beer": 0.2, "nuts": 0.2})


def test_segments_repr_html_escapes_item_names():
    result = repro.segments([["<b>tea", "jam"]] * 60 + [["beer", "nuts"]] * 40, 2)
    assert "<b>" in str(result) and "<b>" not in result._repr_html_()
