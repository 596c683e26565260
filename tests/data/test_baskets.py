"""Indexing, restricting and splitting ``Baskets``."""

import pytest

import repro

ITEMS_BY_ID = {"w": ["c", "a"], "x": ["c"], "y": ["b"], "z": ["c", "b"]}


@pytest.fixture
def baskets():
    return repro.read_baskets(ITEMS_BY_ID, names={"a": "Ale", "c": "Cod"})


def test_getitem_selects_rows_and_preserves_ids(baskets):
    assert list(baskets[1::2]) == [("c",), ("b", "c")]
    assert baskets[1::2].ids == ("x", "z")
    assert baskets[baskets.sizes > 1].ids == baskets[[0, -1]].ids == ("w", "z")
    assert list(baskets[9:]) == []
    assert baskets[-1] == ("b", "c")


def test_getitem_uses_original_row_indices_as_default_ids():
    assert repro.Baskets([[0, 2]] * 10)[3:][:2].ids == (3, 4)


def test_top_keeps_most_frequent_items_and_their_names(baskets):
    top_baskets = baskets.top(2)
    assert top_baskets.items == ("c", "b")
    assert list(top_baskets) == [("c",), ("c",), ("b",), ("c", "b")]
    assert top_baskets.names == {"c": "Cod"}
    assert len(baskets.top(99).items) == 3


def test_restrict_preserves_item_order_and_ids(baskets):
    restricted_baskets = baskets.restrict(["c", "a"])
    assert restricted_baskets.items == ("a", "c")
    assert list(restricted_baskets) == [("a", "c"), ("c",), (), ("c",)]
    assert restricted_baskets.ids == baskets.ids


def test_split_preserves_ids_and_names(baskets):
    for split in baskets.split(2, rng=0):
        assert list(map(set, split)) == [set(ITEMS_BY_ID[basket_id]) for basket_id in split.ids]
        assert split.names == baskets.names
