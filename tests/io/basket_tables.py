"""Example baskets, and functions that convert baskets to the rows of a table in each layout."""

import csv
import io

import numpy as np
import pandas as pd

_BASKETS_TEXT = "oat pear kale|salt|pear milk|oat salt milk|kale|oat pear|milk|salt kale"
WORD_BASKETS = [text.split() for text in _BASKETS_TEXT.split("|")]
CODE_BASKETS = [[str(20 + len(word) + ord(word[0])) for word in basket] for basket in WORD_BASKETS]


def format_csv(rows, **dialect):
    stream = io.StringIO()
    csv.writer(stream, lineterminator="\n", **dialect).writerows(rows)
    return stream.getvalue()


def pad_rows(baskets, fill_value=""):
    width = max(map(len, baskets))
    return [[*basket, *[fill_value] * (width - len(basket))] for basket in baskets]


def prepend_ids(rows, first_id=7001):
    return [[str(row_id), *row] for row_id, row in enumerate(rows, first_id)]


def prepend_sizes(baskets):
    return [[str(len(basket)), *basket] for basket in baskets]


def list_items(baskets):
    return sorted({item for basket in baskets for item in basket})


def to_long_rows(baskets):
    return [[basket_id, item] for basket_id, *basket in prepend_ids(baskets) for item in basket]


def to_matrix_rows(baskets, present_value="1", absent_value="0"):
    items = list_items(baskets)
    return [
        [present_value if item in basket else absent_value for item in items] for basket in baskets
    ]


def to_list_rows(baskets, format_basket):
    """Return rows of an id and one cell that contains the whole basket."""
    return prepend_ids([format_basket(basket)] for basket in baskets)


def build_numbered_header(baskets, template, first_number=1):
    return [template.format(first_number + index) for index in range(max(map(len, baskets)))]


def build_one_hot_table(baskets):
    items = list_items(baskets)
    rows = [
        [basket_id, *(str(int(item == column_item)) for column_item in items)]
        for basket_id, item in to_long_rows(baskets)
    ]
    return [["order", *items], *rows]


def build_member_and_date_table(baskets):
    """Return a long table in which only the member and the date together identify a basket."""
    rows = [
        [str(int(basket_id) % 3), f"2031-03-{int(basket_id) // 3 % 28:02}", item]
        for basket_id, item in to_long_rows(baskets)
    ]
    return [["Member", "Date", "itemDescription"], *rows]


# Each function converts baskets to the rows of a table that is read with no option.
UNAMBIGUOUS_TABLES = {
    "lines": lambda baskets: baskets,
    "padded lines": pad_rows,
    "item 1, item 2": lambda baskets: [
        ["id", *build_numbered_header(baskets, "Item {}")],
        *prepend_ids(baskets),
    ],
    "size column and numbered header": lambda baskets: [
        ["Size", *build_numbered_header(baskets, "Item {}")],
        *prepend_sizes(baskets),
    ],
    "pandas": lambda baskets: [build_numbered_header(baskets, "{}", 0), *pad_rows(baskets)],
    "pandas with its index": lambda baskets: [
        ["", *build_numbered_header(baskets, "{}", 0)],
        *prepend_ids(pad_rows(baskets), 0),
    ],
    "columns reversed": lambda baskets: [
        row[::-1]
        for row in [
            ["id", *build_numbered_header(baskets, "Item {}")],
            *prepend_ids(pad_rows(baskets)),
        ]
    ],
    "R": lambda baskets: [build_numbered_header(baskets, "V{}"), *pad_rows(baskets)],
    "R's write.table": lambda baskets: [
        build_numbered_header(baskets, "V{}"),
        *prepend_ids(pad_rows(baskets), 1),
    ],
    "R's row names": lambda baskets: [["", "itemList"], *prepend_ids(baskets, 1)],
    "long": lambda baskets: [["Order ID", "SKU"], *to_long_rows(baskets)],
    "long with column id": lambda baskets: [["id", "item"], *to_long_rows(baskets)],
    "long with plural name": lambda baskets: [["order", "items"], *to_long_rows(baskets)],
    "long with unused column": lambda baskets: [
        ["day", "product", "cart"],
        *(["5", item, basket_id] for basket_id, item in to_long_rows(baskets)),
    ],
    "Python lists": lambda baskets: [["order", "bought"], *to_list_rows(baskets, repr)],
    "NumPy lists": lambda baskets: [
        ["", "x"],
        *to_list_rows(baskets, lambda basket: repr(basket).replace(",", "")),
    ],
    "SQL lists": lambda baskets: [
        ["order", "items"],
        *to_list_rows(baskets, lambda basket: "{" + ",".join(basket) + "}"),
    ],
    "matrix": lambda baskets: [list_items(baskets), *to_matrix_rows(baskets)],
    "matrix with ids": lambda baskets: [
        ["receipt", *list_items(baskets)],
        *prepend_ids(to_matrix_rows(baskets, "True", "False")),
    ],
    "matrix with an index and ids": lambda baskets: [
        ["", "order", *list_items(baskets)],
        *prepend_ids(prepend_ids(to_matrix_rows(baskets)), 0),
    ],
    "matrix with ids last": lambda baskets: [
        [*list_items(baskets), "order"],
        *([*row, basket_id] for basket_id, *row in prepend_ids(to_matrix_rows(baskets))),
    ],
    "matrix from R": lambda baskets: [
        list_items(baskets),
        *prepend_ids(to_matrix_rows(baskets), 1),
    ],
    "matrix with blanks": lambda baskets: [
        list_items(baskets),
        *to_matrix_rows(baskets, absent_value=""),
    ],
    "yes and no": lambda baskets: [
        ["", *list_items(baskets)],
        *prepend_ids(to_matrix_rows(baskets, "Yes", "No")),
    ],
    "check marks": lambda baskets: [
        ["id", *list_items(baskets)],
        *prepend_ids(to_matrix_rows(baskets, "x", "")),
    ],
    "one-hot": build_one_hot_table,
}
# Reading one of these tables may raise an error, but must never give incorrect baskets.
AMBIGUOUS_TABLES = {
    "recognized one-cell header": lambda baskets: [["Transaction"], *baskets],
    "unrecognized one-cell header": lambda baskets: [["Einkauf"], *baskets],
    "unrecognized header": lambda baskets: [["First", "Second", "Third"], *pad_rows(baskets)],
    "leading comments": lambda baskets: [["# exported"], ["# by the till"], *baskets],
    "ids first": prepend_ids,
    "ids first, under a header": lambda baskets: [["customer", "bought"], *prepend_ids(baskets)],
    "sizes first": prepend_sizes,
    "IBM's generator": lambda baskets: prepend_ids(prepend_ids(prepend_sizes(baskets))),
    "-1 ends each line": lambda baskets: [[*basket, "-1"] for basket in baskets],
    "names as indicators": lambda baskets: [
        list_items(baskets),
        *([item * (item in basket) for item in list_items(baskets)] for basket in baskets),
    ],
    "NA as padding": lambda baskets: [
        build_numbered_header(baskets, "V{}"),
        *pad_rows(baskets, "NA"),
    ],
    "NA and no header": lambda baskets: pad_rows(baskets, "NA"),
    "0 as padding": lambda baskets: pad_rows(baskets, "0"),
    "long with no header": to_long_rows,
    "long, item first": lambda baskets: [row[::-1] for row in to_long_rows(baskets)],
    "long with unrecognized names": lambda baskets: [
        ["userId", "film", "stars"],
        *([*row, "4"] for row in to_long_rows(baskets)),
    ],
    "member and date": build_member_and_date_table,
    "incomplete rows": lambda baskets: [
        ["order", "sku"],
        *to_long_rows(baskets),
        ["7001", ""],
        ["", baskets[0][0]],
    ],
    "NULL for no basket": lambda baskets: [
        ["order", "sku"],
        *to_long_rows(baskets),
        ["NULL", baskets[0][0]],
    ],
    "commas in a cell": lambda baskets: [["order", "items"], *to_list_rows(baskets, ", ".join)],
    "spaces in a cell": lambda baskets: [["order", "products"], *to_list_rows(baskets, " ".join)],
    "pipes in a cell": lambda baskets: [
        ["who", "day", "items"],
        *(["al", "5", "|".join(basket)] for basket in baskets),
    ],
    "lists and no header": lambda baskets: to_list_rows(baskets, ";".join),
    "whole lines in quotes": lambda baskets: [[",".join(basket)] for basket in baskets],
    "counts": lambda baskets: [
        ["order", *list_items(baskets)],
        *prepend_ids(to_matrix_rows(baskets, "3")),
    ],
    "counts with blanks": lambda baskets: [list_items(baskets), *to_matrix_rows(baskets, "2", "")],
    "NA for absent": lambda baskets: [
        list_items(baskets),
        *to_matrix_rows(baskets, absent_value="NA"),
    ],
    "matrix with a date": lambda baskets: [
        [*list_items(baskets), "day"],
        *([*row, "5 May"] for row in to_matrix_rows(baskets)),
    ],
    "matrix with units": lambda baskets: [
        ["id", *list_items(baskets)],
        ["", *["yes/no"] * len(list_items(baskets))],
        *prepend_ids(to_matrix_rows(baskets)),
    ],
    "a footer": lambda baskets: [
        ["id", *build_numbered_header(baskets, "item {}")],
        *prepend_ids(baskets),
        ["End of report"],
    ],
    "a row of totals": lambda baskets: [
        ["id", *list_items(baskets)],
        *prepend_ids(to_matrix_rows(baskets, "2")),
        ["Total", *["9"] * len(list_items(baskets))],
    ],
    "one-hot with a blank id": lambda baskets: [
        *build_one_hot_table(baskets),
        ["", "1", *"0" * (len(list_items(baskets)) - 1)],
    ],
    "pivot with totals": lambda baskets: [
        ["Row Labels", *list_items(baskets), "Grand Total"],
        *prepend_ids(
            [*row, str(row.count("1"))] for row in to_matrix_rows(baskets, absent_value="")
        ),
        ["Grand Total", *["3"] * len(list_items(baskets)), "15"],
    ],
}
ALL_TABLES = UNAMBIGUOUS_TABLES | AMBIGUOUS_TABLES

_RNG = np.random.default_rng(3)
RANDOM_ITEMS = ["ale", "bun", "cod", "dill", "egg", "fig", "gin"]
RANDOM_BASKETS = [
    sorted(_RNG.choice(RANDOM_ITEMS, _RNG.integers(1, 5), False).tolist()) for _ in range(30)
]
RANDOM_SETS = list(map(set, RANDOM_BASKETS))
# The basket count, item count and median size that a suggestion shows for RANDOM_BASKETS.
RANDOM_SUMMARY = 30, 7, np.median(list(map(len, RANDOM_BASKETS)))

# 24 baskets, 6 items and 62 occurrences.
INDICATOR_MATRIX = np.random.default_rng(0).permutation(np.arange(24 * 6) < 62).reshape(24, 6)
INDEX_LISTS = [np.flatnonzero(row).tolist() for row in INDICATOR_MATRIX]
INDEX_SETS = [set(map(str, indices)) for indices in INDEX_LISTS]


def build_scoped_rows(format_scope):
    """Return RANDOM_BASKETS as rows of a scope, an id that restarts in each scope, and an item."""
    return [
        [format_scope(index // 6), index % 6 + 1, item]
        for index, basket in enumerate(RANDOM_BASKETS)
        for item in basket
    ]


def build_rows_with_sparse_ids():
    """Return RANDOM_BASKETS as long rows with an id in each basket's first row only."""
    return [
        [f"A{basket_index}" if item_index == 0 else "", item]
        for basket_index, basket in enumerate(RANDOM_BASKETS)
        for item_index, item in enumerate(basket)
    ]


def to_frame(rows):
    """Return a frame whose column names are the first of ``rows``, with None for a blank."""
    return pd.DataFrame([[cell or None for cell in row] for row in rows[1:]], columns=rows[0])
