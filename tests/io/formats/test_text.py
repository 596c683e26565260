"""Delimited text: encodings, long cells, quotes, and agreement of the csv and Arrow parsers."""

import csv

import pytest

from repro import read_baskets
from repro.io.formats import text as text_format
from repro.io.formats.columns import ArrowDictionaryTable
from repro.io.formats.files import read_file_table
from repro.io.options import ReadOptions
from tests.io.basket_tables import ALL_TABLES, CODE_BASKETS, WORD_BASKETS, format_csv
from tests.io.reader_helpers import get_error_message, iter_interpretations, read_sets


@pytest.mark.parametrize(
    ("label", "encoding"),
    [("绿茶", "gbk"), ("чай", "cp1251"), ("お茶", "cp932"), ("thé", "cp1252"), ("tea", "utf-16")],
)
def test_read_baskets_requires_encoding_for_non_utf8_text(tmp_path, label, encoding):
    path = tmp_path / "b.csv"
    path.write_text(f"order,item\n1,{label}\n1,jam\n2,{label}\n", encoding=encoding)
    message = get_error_message(path)
    assert "encoding=" in message and "`" not in message
    assert all(example in message for example in ["cp1252", "cp1251", "gbk", "cp932", "utf-16"])
    assert read_sets(path, encoding=encoding) == [{label, "jam"}, {label}]


@pytest.mark.parametrize("cell", ["x" * 200_000, '"' + "word, " * 500_000 + '"'], ids=len)
def test_read_baskets_reads_long_cell_and_keeps_csv_field_limit(tmp_path, request, cell):
    # Set the default explicitly, because importing scipy.io.arff raises the limit.
    previous_limit = csv.field_size_limit(131_072)
    request.addfinalizer(lambda: csv.field_size_limit(previous_limit))
    (tmp_path / "b.csv").write_text(f"order,item,note\n1,tea,\n1,jam,{cell}\n2,tea,\n")
    assert read_sets(tmp_path / "b.csv") == [{"tea", "jam"}, {"tea"}]
    assert csv.field_size_limit() == 131_072


def test_read_baskets_reports_line_of_unclosed_quote_in_long_file(tmp_path):
    (tmp_path / "b.csv").write_text('order,item\n1,tea\n1,"jam\n' + "2,tea\n" * 30_000)
    assert "expected a closing quote in the row that starts on line 3 " in get_error_message(
        tmp_path / "b.csv"
    )


@pytest.mark.parametrize("baskets", [WORD_BASKETS, CODE_BASKETS], ids=["words", "codes"])
@pytest.mark.parametrize("table_name", ALL_TABLES)
def test_read_baskets_gives_same_result_with_arrow_and_csv_parsers(
    write_file, monkeypatch, table_name, baskets
):
    path = write_file(ALL_TABLES[table_name](baskets))
    csv_results = list(iter_interpretations(path))
    monkeypatch.setattr(text_format, "MIN_ARROW_BYTES", 0)
    assert list(iter_interpretations(path)) == csv_results


@pytest.mark.parametrize(
    ("extra_lines", "is_arrow_expected"),
    [("", True), ("\n,\n", True), ('9, "a,b"\n', False), ('9,"two\nlines"\n', False)],
)
def test_read_file_table_uses_arrow_only_when_it_matches_csv_parser(
    write_file, monkeypatch, extra_lines, is_arrow_expected
):
    rows = [[number // 7, f" é {number % 11}"] for number in range(3000)]
    path = write_file(
        "Sales\n\n" + format_csv([["order", "item"], *rows]) + extra_lines + "order,item\n5,z\n"
    )
    expected = read_baskets(path)
    monkeypatch.setattr(text_format, "MIN_ARROW_BYTES", 0)
    monkeypatch.setattr(text_format, "_ARROW_BLOCK_BYTES", 4096)
    table = read_file_table(path, ReadOptions())
    assert isinstance(table, ArrowDictionaryTable) == is_arrow_expected
    actual_baskets = read_baskets(path)
    assert (list(actual_baskets), actual_baskets.ids) == (list(expected), expected.ids)
    assert actual_baskets.reading == expected.reading
