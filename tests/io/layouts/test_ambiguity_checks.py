"""Tables whose rows are not simply baskets."""

import pytest

from repro import read_baskets
from tests.io.basket_tables import (
    CODE_BASKETS,
    RANDOM_BASKETS,
    RANDOM_ITEMS,
    format_csv,
    prepend_ids,
    to_long_rows,
)
from tests.io.reader_helpers import get_error_message, iter_interpretations, read_sets, to_sets


def test_read_baskets_detects_ids_and_size_line_despite_dat_suffix(write_file):
    baskets = CODE_BASKETS * 4
    for rows in (
        prepend_ids(baskets),
        [[*row, "5"] for row in to_long_rows(baskets)],
        [["32", "5"], *baskets],
    ):
        path = write_file(format_csv(rows, delimiter=" "), "b.dat")
        with pytest.raises(ValueError, match="Pass"):
            read_baskets(path)
        assert to_sets(baskets) in iter_interpretations(path)
    path = write_file(
        format_csv([basket_id, "", item] for basket_id, item in to_long_rows(baskets)).replace(
            ",", ":"
        ),
        "b.dat",
    )
    assert to_sets(baskets) in iter_interpretations(path)


@pytest.mark.parametrize("title_rows", [[], [["#", "uncertain"]]])
@pytest.mark.parametrize("template", ["{index}(0.{index}5)", "{item}(0.5)", "{index}[3]"])
def test_read_baskets_rejects_spmf_items_with_probabilities(write_file, template, title_rows):
    rows = [
        [template.format(index=RANDOM_ITEMS.index(item), item=item) for item in basket]
        for basket in RANDOM_BASKETS
    ]
    message = get_error_message(write_file(title_rows + rows, "baskets.txt", delimiter=" "))
    assert "SPMF's item(probability)" in message and "Pass" not in message


def test_read_baskets_keeps_labels_with_a_year_in_brackets(write_file):
    rows = [[f"{item}(1995)" for item in basket] for basket in RANDOM_BASKETS]
    assert read_sets(write_file(rows)) == list(map(set, rows))
