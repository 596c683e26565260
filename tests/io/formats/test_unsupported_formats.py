"""Unsupported formats raise an error instead of being parsed as baskets."""

import pytest

from repro import read_baskets


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("b.txt", "@CONVERTED_FROM_TEXT\n@ITEM=1=oat\n1 2\n"),
        ("b.txt", "1 2:9:4 5\n3:1:1\n"),
        ("b.txt", "1 2 -1 3 -1 -2\n3 -1 -2\n"),
        ("b.txt", "1 2 #SUP: 3\n"),
        ("b.dat", "0 1:1 7:1\n1 3:1\n"),
        ("b.data", 'A,1,1,"oat"\nC,"10",10\nV,1,1\n'),
        ("b.csv", "% shop\n@RELATION shop\n@data\nt,?\n"),
        ("b.txt", '{"order": 1, "items": ["oat"]}\n'),
        ("b.csv", "<!DOCTYPE html>\n<p>Not found</p>\n"),
        ("b.pkl", "a,b\nc\n"),
        ("b.tar", "a,b\nc\n"),
    ],
)
def test_read_baskets_rejects_unsupported_formats(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    with pytest.raises(ValueError, match="expected a supported file format"):
        read_baskets(tmp_path / name)
