"""JSON documents in each supported structure, and the errors for the others."""

import json

import pandas as pd
import pytest

from repro import read_baskets
from tests.io.reader_helpers import read_sets


@pytest.mark.parametrize(
    "document",
    [
        [["oat", 7], [], ["7"]],
        {"a": ["oat", 7], "b": [], "c": ["7"]},
        {"version": 2, "orders": [{"items": ["oat", 7]}, {"items": []}, {"items": ["7"]}]},
        [{"oat": 1, "7": True}, {}, {"oat": 0, "7": 1}],
    ],
)
def test_read_baskets_reads_each_json_structure(tmp_path, document):
    (tmp_path / "b.json").write_text(json.dumps(document))
    assert read_sets(tmp_path / "b.json") == [{"oat", "7"}, set(), {"7"}]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[["a"], ["b"', "truncated"),
        ('[{"order": 1, "items": [{"sku": "a"}]}]', "nested object"),
        ('{"a": ["x"], "a": ["y", "z"]}', "got 'a' 2 times"),
        ('["a", "b"]', "all lists or all objects"),
        ('{"a": [1, 2], "b": [3, 4]}', "every list in the JSON object has length 2"),
    ],
)
def test_read_baskets_rejects_invalid_or_ambiguous_json(tmp_path, content, message):
    (tmp_path / "b.json").write_text(content)
    with pytest.raises(ValueError, match=message):
        read_baskets(tmp_path / "b.json")


def test_read_baskets_ignores_unused_list_of_objects(tmp_path):
    (tmp_path / "b.json").write_text(json.dumps([{"order": 1, "sku": "tea", "taxes": [{"a": 1}]}]))
    assert read_sets(tmp_path / "b.json") == [{"tea"}]


@pytest.mark.parametrize(
    ("name", "options"), [("sku", {}), ("film", {"basket_column": "order", "item_column": "film"})]
)
def test_read_baskets_reads_object_of_objects_with_item_column(tmp_path, name, options):
    pd.DataFrame({"order": [1, 1, 2], name: ["a", "b", "a"]}).to_json(tmp_path / "b.json")
    assert read_sets(tmp_path / "b.json", **options) == [{"a", "b"}, {"a"}]
