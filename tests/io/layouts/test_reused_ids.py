"""Ids that are unique only per date, customer or store."""

import pytest

from tests.io.basket_tables import RANDOM_BASKETS, RANDOM_SETS, build_scoped_rows, to_long_rows
from tests.io.reader_helpers import get_suggested_options, iter_interpretations, read_sets


@pytest.mark.parametrize(
    ("name", "template"),
    [
        ("date", "May {}"),
        ("Datum", "1{}.05.2031"),
        ("created", "2031-05-1{}T09:30:00"),
        ("customer_id", "C{}"),
        ("Store", "{}"),
    ],
)
def test_read_baskets_suggests_both_keys_when_ids_recur_across_scopes(write_file, name, template):
    path = write_file([[name, "receipt", "item"], *build_scoped_rows(template.format)])
    expected_options = [{"basket_column": "receipt"}, {"basket_column": ["receipt", name]}]
    assert get_suggested_options(path) == expected_options
    sets_by_id, sets_by_composite_key = iter_interpretations(path)
    assert len(sets_by_id) == 6 and sets_by_composite_key == RANDOM_SETS


@pytest.mark.parametrize(
    "dates",
    [
        {"time": "2031-05-01 09:{row}"},
        {"ship_date": "2{row:03}-05-01"},
        {"ship_date": "2031-05-0{parity}", "order_date": "2031-04-30"},
    ],
)
def test_read_baskets_accepts_dates_that_describe_rows(write_file, dates):
    rows = [
        [*pair, *(template.format(row=row, parity=row % 2 + 1) for template in dates.values())]
        for row, pair in enumerate(to_long_rows(RANDOM_BASKETS))
    ]
    assert read_sets(write_file([["order", "item", *dates], *rows])) == RANDOM_SETS
