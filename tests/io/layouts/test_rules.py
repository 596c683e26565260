"""Each layout gives the expected baskets, directly or through a suggestion in its error."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import repro
from repro import read_baskets
from repro.io.layouts.rules import RULES
from tests.conftest import ROOT
from tests.io.basket_tables import (
    ALL_TABLES,
    AMBIGUOUS_TABLES,
    CODE_BASKETS,
    UNAMBIGUOUS_TABLES,
    WORD_BASKETS,
    format_csv,
)
from tests.io.reader_helpers import iter_interpretations, read_sets, to_sets


@pytest.mark.parametrize("baskets", [WORD_BASKETS, CODE_BASKETS], ids=["words", "codes"])
@pytest.mark.parametrize("table_name", UNAMBIGUOUS_TABLES)
@pytest.mark.parametrize("delimiter", ",;\t")
def test_read_baskets_reads_unambiguous_table_with_default_options(
    write_file, table_name, baskets, delimiter
):
    path = write_file(format_csv(UNAMBIGUOUS_TABLES[table_name](baskets), delimiter=delimiter))
    options = {"separator": delimiter} if "lists" in table_name and delimiter != "," else {}
    assert read_sets(path, **options) == to_sets(baskets)


@pytest.mark.parametrize("baskets", [WORD_BASKETS, CODE_BASKETS], ids=["words", "codes"])
@pytest.mark.parametrize("table_name", AMBIGUOUS_TABLES)
def test_read_baskets_suggests_options_that_give_expected_baskets(write_file, table_name, baskets):
    """A file that raises no error has one interpretation, which must equal ``baskets``."""
    assert to_sets(baskets) in list(
        iter_interpretations(write_file(AMBIGUOUS_TABLES[table_name](baskets)))
    )


@settings(max_examples=25)
@given(st.integers(0, 2**32), st.sampled_from([WORD_BASKETS, CODE_BASKETS]))
def test_read_baskets_recovers_random_baskets_from_every_table(
    tmp_path_factory, seed, example_baskets
):
    rng = np.random.default_rng(seed)
    items = repro.Baskets(example_baskets).items
    baskets = [rng.choice(items, rng.integers(1, 4), replace=False).tolist() for _ in range(25)]
    path = tmp_path_factory.getbasetemp() / "random.csv"
    for table_name, build_rows in ALL_TABLES.items():
        path.write_text(format_csv(build_rows(baskets)))
        assert any(result == to_sets(baskets) for result in iter_interpretations(path)), table_name


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("7,8.0,9.0\n8,,\n9,7.0,\n", {}, ["7 8 9", "8", "7 9"]),
        ("0,1,2\n0,1.0,2.0\n1,,\n2,0.0,\n", {}, ["0 1 2", "1", "0 2"]),
        ("1.0,1\n2\n1\n", {}, ["1 1.0", "2", "1"]),
        ("items\na,b\nitems\nc\n", {}, ["a b", "c"]),
        ("a,b\nitems\nc\n", {}, ["a b", "items", "c"]),
        ("9,27\n11,\n9,1\n", {}, ["27 9", "11", "1 9"]),
        ("Basket\n1,2\n2\n3,1\n", {"header": True}, ["1 2", "2", "1 3"]),
        (
            "x,a;b\ny,c\n",
            {"layout": "lines", "item_column": 2, "item_separator": ";"},
            ["a b", "c"],
        ),
        ("n1,items\ny,c\n", {"layout": "lines", "item_column": 2}, ["c"]),
        ("V1,V7\nV2\nV1\n", {}, ["V1 V7", "V2", "V1"]),
        (",0\n0,a\n0,b\n1,a\n", {}, ["a b", "a"]),
        ("sample,item 1,item 2\n1,1,1\n2,0,1\n", {}, ["item_1 item_2", "item_2"]),
        ("a,b,c\nx\n,x\nx,,x\n", {}, ["a", "b", "a c"]),
        ("id,a,b\n1,1,1\n1,0,1\n", {"layout": "matrix"}, ["a b id", "b id"]),
        (",a,b\n0,1,1\n1,0,1\n,a,b\n0,1,0\n", {}, ["a b", "b", "a"]),
        ("u,f,stars\n1,7,4\n1,8,4\n2,7,1\n", {"basket_column": 1, "item_column": 2}, ["7 8", "7"]),
        (
            "order,item\n1,a\n",
            {"basket_column": 1, "item_column": 2, "header": False},
            ["item", "a"],
        ),
        ("order,item\n1,a\n", {"layout": "lines", "header": False}, ["item order", "1 a"]),
        ("order,item\n1,a;b\n2,a\n", {"layout": "long"}, ["a;b", "a"]),
        ("order,item\n1,a;b\n2,a\n1,c\n", {"item_separator": ";"}, ["a b c", "a"]),
        ("a,b\n\nc\n", {"keep_blank_rows": True, "header": False}, ["a b", "", "c"]),
        ("['a', \"b'c\"]\n[]\n[np.str_('a')]\n", {}, ["a b'c", "", "a"]),
        ("caf\u00e9,a\u00a0b\ncafe\u0301\na b\n", {}, ["a_b café", "café", "a_b"]),
        ("\ufeffa,b\na\n", {"encoding": "utf-8"}, ["a b", "a"]),
    ],
)
def test_read_baskets_returns_expected_baskets_for_edge_cases(
    write_file, content, options, expected
):
    actual_baskets = read_baskets(write_file(content), **options)
    label_lists = [sorted(item.replace(" ", "_") for item in basket) for basket in actual_baskets]
    assert list(map(" ".join, label_lists)) == expected


@pytest.mark.parametrize(
    ("content", "message", "expected_interpretations"),
    [
        ("bill,hat\n1,0\n0,1\n1,1\n", "name of an id column", [["bill", "hat", "bill hat"]]),
        (
            "cart,oat,sku\n1,0,1\n0,1,0\n",
            "'named columns' and 'marks'",
            [["cart sku", "oat"], ["1", "0"]],
        ),
        (
            "a,b\nc\nsku,cart\nb,a\na,c\n",
            "has the column names of a long table",
            [["a b", "c", "sku cart", "a b", "a c"]],
        ),
        ("a,b\n1,\n,\n,1\n", "row 3 is blank", [["a", "", "b"], ["a", "b"]]),
        ("order,a,b,c\n5,1,1,0\n5,0,0,1\n", "'order' has duplicate ids", [["a b c"], ["a b", "c"]]),
        ('order,item\n1,"7in\n2,b\n3,9"\n', "quote on line 2", [['"7in', "b", '9"']]),
        ('"7in,a\nb\n9"\nb\n', "quote in row 1", [['"7in a', "b", '9"', "b"]]),
        (
            "items,count\n[],1\n\"['a']\",2\n",
            "could contain basket counts",
            [["", "a", "a"], ["", "a"]],
        ),
        ('basket,count\n"a,b",2\nc,1\n', "equal lengths", [["a b", "a b", "c"], ["a b", "c"]]),
        ('"a,b",2\nc,1\n', "equal lengths", [["a b", "a b", "c"], ["a b", "c"]]),
        ("cart,items,freq\n5,['a'],2\n", "could contain basket counts", [["a", "a"], ["a"]]),
        ("cart,items\n5,a\n5,b|c\n", "could be lists", [["a b c"], ["a b|c"]]),
        ("a,b,c,n\n1,0,0,2\n0,1,1,3\n", "each column is an item", [["a"] * 2 + ["b c"] * 3]),
        (
            "2,a,b\n1,c\n1,a\n2,b,c,a\n1,b\n",
            "first column",
            [["a b"] * 2 + ["c", "a"] + ["a b c"] * 2 + ["b"]],
        ),
        ("order,items\n1,\"['a']\"\n2,\n", "row 3 has no item", [["a"], ["a", ""]]),
        ("order,cart,item\n1,5,a\n1,6,b\n", "could contain the basket id", [["a b"], ["a", "b"]]),
        ("1,2,3\n2,3,\n1,,\n", "header or data", [["1 2 3", "2 3", "1"], ["2 3", "1"]]),
    ],
)
def test_read_baskets_suggests_each_interpretation_of_ambiguous_file(
    write_file, content, message, expected_interpretations
):
    with pytest.raises(ValueError, match=message):
        read_baskets(write_file(content))
    interpretations = list(iter_interpretations(write_file(content)))
    for basket_texts in expected_interpretations:
        assert to_sets(map(str.split, basket_texts)) in interpretations


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("product,o1,o2\noat,1,0\nkale,1,1\n", {}, "transpose"),
        ("order,item\n1,a\n", {"item_column": "thing"}, "no column 'thing'"),
        ("order,item\n1,a\n", {"item_column": 3}, "no column 3"),
        ("order,item\n1,a\n", {"basket_column": 2, "item_column": 2}, "different columns"),
        (
            "order,item,q\n1,a,1\n1,b,2\n",
            {"count_column": "q"},
            "constant within a basket, got 2 in row 3 after 1",
        ),
        (
            "order,item,q\n1,a,1.500\n",
            {"count_column": "q"},
            "non-negative integers, got '1.500' in row 2",
        ),
        ("order,item,q\n1,a,1000000000000\n", {"count_column": "q"}, "scale them down"),
        ("order,items\n1,\"['a' ... 'z']\"\n", {}, "truncated list"),
        ("order,items\n1,['a']\n2,['b']\n3,\"['a', 'b\"\n", {}, "truncated list"),
        ("a,b,c\n1,0,1\n0,1,1\n1,0", {}, "row 4 is shorter"),
        ("a,b\nc\n", {"header": 0}, "True or False"),
    ],
)
def test_read_baskets_reports_cause_of_invalid_table_or_option(
    write_file, content, options, message
):
    with pytest.raises(ValueError, match=message):
        read_baskets(write_file(content), **options)


def test_formats_page_documents_every_layout_rule():
    manual_text = Path(ROOT, "docs", "formats.md").read_text(encoding="utf-8")
    assert [rule.name for rule in RULES if f"| {rule.name} |" not in manual_text] == []
