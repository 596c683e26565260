"""``read_baskets`` on common variants of text files, and on in-memory inputs."""

import gzip

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from repro import read_baskets
from tests.io.reader_helpers import read_sets, to_sets

BASKETS = [
    {"007", "NA", "tea, green"},
    {"1e5"},
    {"NA", "whole milk"},
    {"007", "1e5", "NA", "whole milk"},
]
ITEMS = sorted(set().union(*BASKETS))
LONG_ROWS = [[f"b{index}", item] for index, basket in enumerate(BASKETS) for item in sorted(basket)]
ROWS_BY_LAYOUT = {
    "lines": [sorted(basket) for basket in BASKETS],
    "numbered lines": [["Order ID", "Item 1", "Item 2", "Item 3", "Item 4"]]
    + [[str(index), *sorted(basket)] for index, basket in enumerate(BASKETS)],
    "long": [["basket", "item"], *LONG_ROWS],
    "long with unused column": [
        ["Price", "InvoiceNo", "StockCode"],
        *(["2,50", *pair] for pair in LONG_ROWS),
    ],
    "matrix": [ITEMS, *([str(int(item in basket)) for item in ITEMS] for basket in BASKETS)],
    "indexed matrix": [
        ["", *ITEMS],
        *(
            [str(index), *(str(item in basket) for item in ITEMS)]
            for index, basket in enumerate(BASKETS)
        ),
    ],
}


def format_rows(rows, separator=",", padding=""):
    def format_cell(value):
        return padding + (f'"{value}"' if separator in value else value) + padding

    return "".join(separator.join(map(format_cell, row)) + "\n" for row in rows)


TEXT_FORMATTERS = {
    "default": format_rows,
    "byte-order mark": lambda rows: "\ufeff" + format_rows(rows),
    "CRLF": lambda rows: format_rows(rows).replace("\n", "\r\n"),
    "CR": lambda rows: format_rows(rows).replace("\n", "\r"),
    "semicolons": lambda rows: format_rows(rows, ";"),
    "tabs": lambda rows: format_rows(rows, "\t"),
    "padding": lambda rows: format_rows(rows, padding="  "),
    "blank rows": lambda rows: "\n" + format_rows(rows).replace("\n", "\n\n,,\n"),
    "trailing commas": lambda rows: format_rows(rows).replace("\n", ",,\n"),
    "separator hint": lambda rows: "sep=;\n" + format_rows(rows, ";"),
}


@pytest.fixture
def read_content(write_file):
    def write_and_read_sets(content, name="baskets.csv", **options):
        return read_sets(write_file(content, name), **options)

    return write_and_read_sets


@pytest.mark.parametrize("formatter_name", TEXT_FORMATTERS)
@pytest.mark.parametrize("layout", ROWS_BY_LAYOUT)
def test_read_baskets_gives_same_baskets_for_each_text_variant(
    read_content, layout, formatter_name
):
    assert read_content(TEXT_FORMATTERS[formatter_name](ROWS_BY_LAYOUT[layout])) == BASKETS


@pytest.mark.parametrize("layout", list(ROWS_BY_LAYOUT)[1:])
@pytest.mark.parametrize("title", ["Sales report\n", "Sales report,,\n\nExported 2026,,\n"])
def test_read_baskets_skips_title_above_header(read_content, layout, title):
    assert read_content(title + format_rows(ROWS_BY_LAYOUT[layout])) == BASKETS


@pytest.mark.parametrize("layout", ROWS_BY_LAYOUT)
def test_read_baskets_reads_each_layout_from_gzip_and_workbook(read_content, tmp_path, layout):
    assert (
        read_content(gzip.compress(format_rows(ROWS_BY_LAYOUT[layout]).encode()), "baskets.csv.gz")
        == BASKETS
    )
    frame = pd.DataFrame(dict(enumerate(row)) for row in ROWS_BY_LAYOUT[layout])
    frame.to_excel(tmp_path / "b.xlsx", index=False, header=False)
    assert read_sets(tmp_path / "b.xlsx") == BASKETS


def test_read_baskets_selects_columns_by_case_insensitive_name_or_number(read_content):
    assert (
        read_content(
            format_rows([["Visit", "THING"], *LONG_ROWS]),
            basket_column="visit",
            item_column="Thing",
        )
        == BASKETS
    )
    assert read_content(format_rows([["BASKET", "Item"], *LONG_ROWS])) == BASKETS
    assert read_content(format_rows(LONG_ROWS), basket_column=1, item_column=2) == BASKETS


def test_read_baskets_splits_on_whitespace_in_dat_and_txt_files(read_content):
    assert read_content("1 2 \n03\t4  5\n6\n", "b.dat") == [{"1", "2"}, {"03", "4", "5"}, {"6"}]
    assert read_content("1 2 3\n1 4 5\n", "b.dat") == [{"1", "2", "3"}, {"1", "4", "5"}]
    assert read_content("tea milk\nmilk\n", "b.txt") == [{"tea", "milk"}, {"milk"}]


def test_read_baskets_normalizes_unicode_labels_and_float_indicators(read_content, tmp_path):
    assert read_content("caf\u00e9,tea\ncafe\u0301\n") == [{"café", "tea"}, {"café"}]
    np.savetxt(tmp_path / "b.txt", [[1, 0, 1], [0, 1, 0]])
    assert read_sets(tmp_path / "b.txt") == [{"0", "2"}, {"1"}]


def test_read_baskets_reads_frames_parquet_and_matrices(tmp_path):
    long_frame = pd.DataFrame(LONG_ROWS, columns=["order_id", "product"])
    indicator_frame = pd.DataFrame(
        [[item in basket for item in ITEMS] for basket in BASKETS], columns=ITEMS
    )
    for frame in (
        long_frame,
        indicator_frame,
        indicator_frame.astype(int).reset_index(names="basket"),
    ):
        frame.to_parquet(tmp_path / "b.parquet")
        assert read_sets(frame) == read_sets(tmp_path / "b.parquet") == BASKETS
    for matrix in indicator_frame.to_numpy(), sparse.coo_array(indicator_frame.to_numpy()):
        assert read_sets(matrix, items=ITEMS) == BASKETS
    assert list(read_baskets(np.array([[0, 0], [0, 1]]))) == [(), (1,)]


@pytest.mark.parametrize("rows", [[["a", "b"], ["c"]], [["a"], ["c"]], [[0, 1], [1]]])
def test_read_baskets_reads_nested_lists_as_baskets(rows):
    assert read_sets(rows) == to_sets(rows)


def test_read_baskets_applies_options_to_in_memory_rows():
    rows = [(5, 1), (5, 0), (6, 1)]
    for source in rows, np.array(rows), pl.DataFrame(rows, orient="row").lazy():
        assert list(read_baskets(source, 1, 2)) == [(0, 1), (1,)]
    assert list(read_baskets(np.array(rows), layout="matrix")) == [(0, 1), (0,), (0, 1)]


def test_read_baskets_converts_numeric_cells_of_files_to_text(tmp_path):
    frame = pd.DataFrame({"basket": [1, 1, 2], "item": [22423, 7, 7]})
    frame.to_excel(tmp_path / "b.xlsx", index=False)
    frame.to_parquet(tmp_path / "b.parquet")
    for name in "b.xlsx", "b.parquet":
        assert read_sets(tmp_path / name) == [{"22423", "7"}, {"7"}]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (format_rows(LONG_ROWS), "basket_column=1, item_column=2.*layout=.lines"),
        (format_rows([["who", "what"], *LONG_ROWS]), "long table"),
        ("Title\n" + format_rows([["who", "what", "note"], *LONG_ROWS]), "long table"),
        ("1 10\n1 11\n2 10\n", "long table"),
        ("order,product_id,product_name\n1,2,tea\n", "item_column="),
        ('order,items\n1,"tea,milk"\n2,tea\n', "could be lists"),
        ('order,item\n1,"tea,milk"\n2,tea\n', "could be lists"),
        ('"tea,milk"\n"tea"\n', "could be lists"),
        ("basket,item\n1,tea\n,milk\n", "row 3 has no basket"),
        ("basket,item\n1,tea, green\n", "row 2 has more cells"),
        ('basket,item,note\n1,tea,"open\n2,milk,x\n', "quote"),
        ("a,b,c\n1,0,1\n2,0,0\n0,1,3\n", "each column is an item"),
        ("a,b,c\n" + "1,0,1\n" * 6 + "0,n/a,1\n", "row 8 contains 'n/a'"),
        ("1 tea, green\n2 milk\n3 jam\n4 rice, green\n5 soap\n", "list of item names"),
        ("whole milk\ngreen tea\n", "separator="),
        ("a,b;c\nd;e,f\ng\n", "separator="),
        ("My baskets\n\ntea,milk\nmilk\ntea\n", "skip_rows=2"),
        ("café,tea\ntea\n".encode("cp1252"), "encoding="),
        ("tea,milk\ntea\n".encode("utf-16-le"), "utf-16"),
        ("\n\n", "no baskets"),
        ("basket,item\n", "no baskets"),
    ],
)
def test_read_baskets_reports_path_and_cause_for_ambiguous_or_invalid_file(
    read_content, content, message
):
    with pytest.raises(ValueError, match=f"baskets.csv.*{message}"):
        read_content(content)


def test_read_baskets_reads_ambiguous_file_with_explicit_options(read_content):
    assert read_content("a,b\nb,c\n", layout="lines") == [{"a", "b"}, {"b", "c"}]
    assert read_content(
        "Title\n\ncafé;x,y\nz\n".encode("cp1252"),
        skip_rows=1,
        encoding="cp1252",
        separator="semicolon",
    ) == [{"café", "x,y"}, {"z"}]


@pytest.mark.parametrize("name", ["b.csv.gz", "b.xlsx", "b.parquet"])
def test_read_baskets_reports_path_of_truncated_file(read_content, name):
    with pytest.raises(ValueError, match=f"cannot read .*{name}"):
        read_content(gzip.compress(b"tea,milk\n" * 100)[:-12], name)
