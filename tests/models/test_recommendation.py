"""Recommendation tables: their scores, basket ids, item names and unknown items."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import repro
from tests.models.named_model import ITEM_NAMES, create_named_model
from tests.oracles.enumeration import ALL_EXAMPLES, create_example, list_subsets, seeds


@pytest.mark.parametrize("example_name", ALL_EXAMPLES)
@given(st.integers(2, 5), seeds)
def test_recommend_scores_equal_next_item_probabilities(example_name, n, seed):
    model, distribution = create_example(example_name, n, seed)
    partial_baskets = list_subsets(model.items)
    table = model.recommend(partial_baskets, top=n)
    for basket_index, basket in enumerate(partial_baskets):
        extensions = {i: frozenset([*basket, i]) for i in model.items if i not in basket}
        weights = {item: distribution[extension] for item, extension in extensions.items()}
        if not any(weights.values()):  # no single item completes the basket
            weights = {
                item: sum(prob for subset, prob in distribution.items() if subset >= extension)
                for item, extension in extensions.items()
            }
        total_weight = sum(weights.values())
        expected = {item: weight / total_weight for item, weight in weights.items() if weight > 0}
        rows = table[table["basket"] == basket_index]
        nonzero_rows = rows[rows["score"] > 1e-11]
        actual = dict(zip(nonzero_rows["item"], nonzero_rows["score"], strict=True))
        assert actual == pytest.approx(expected)
        assert list(rows["rank"]) == list(range(1, len(rows) + 1))
        assert rows["score"].is_monotonic_decreasing


def test_recommend_returns_basket_ids_and_item_names():
    model = create_named_model()
    table = model.recommend({"monday": ["a"], "tuesday": ["b", "c"]}, top=2)
    assert list(table.columns) == ["basket", "rank", "item", "name", "score"]
    assert list(table["basket"]) == ["monday"] * 2 + ["tuesday"] * 2
    assert list(table["name"]) == [ITEM_NAMES.get(item, item) for item in table["item"]]


def test_recommend_returns_empty_table_for_no_baskets_or_full_basket():
    model = create_named_model()
    assert model.recommend([]).empty
    assert model.recommend([model.items]).empty


def test_recommend_and_score_reject_unknown_items_unless_drop_unknown():
    model = create_named_model()
    baskets = [["a", "x"], ["x", "y"], ["b", "c"]]
    filtered_baskets = [["a"], [], ["b", "c"]]
    expected_counts = {"unknown_items": 2, "unknown_occurrences": 3}
    message = r"'x', 'y'.*drop_unknown=True"
    with pytest.raises(ValueError, match=message):
        model.recommend(baskets)
    with pytest.raises(ValueError, match=message):
        repro.score(baskets, model)
    expected_scores = repro.score(filtered_baskets, model) | expected_counts
    assert repro.score(baskets, model, drop_unknown=True) == expected_scores
    table = model.recommend(baskets, drop_unknown=True)
    assert table.equals(model.recommend(filtered_baskets))
    assert table.attrs == expected_counts
