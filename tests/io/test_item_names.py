"""The option ``names``."""

import pytest

from repro import read_baskets
from tests.io.basket_tables import WORD_BASKETS, to_long_rows


@pytest.mark.parametrize(
    "content",
    [
        '1 Oats, 7" tin\n2 Kale\n3 Unsold\n',
        '1\tOats, 7" tin\n2\tKale\n',
        'aisle,product_id,product_name\n1,1,"Oats, 7"" tin"\n1,2,Kale\n',
        'Name;Code\nOats, 7" tin;1\nKale;2\n',
    ],
)
def test_read_baskets_reads_item_names_from_file(write_file, content):
    baskets = read_baskets(write_file("1,2\n4\n"), names=write_file(content, "names.txt"))
    assert baskets.names == {"1": 'Oats, 7" tin', "2": "Kale"}


def test_read_baskets_rejects_unmatched_names_and_fit_does_not_overwrite_names_file(
    run_command, write_file
):
    path = write_file([["order", "item"], *to_long_rows(WORD_BASKETS)])
    names_path = write_file("1 Oats\n", "names.txt")
    assert read_baskets(path, names={"oat": "Oats", "x": "y"}).names == {"oat": "Oats"}
    with pytest.raises(ValueError, match="item names: names must contain item labels"):
        read_baskets(path, names=names_path)
    assert (
        "overwrite"
        in run_command(
            f"fit {path} --names {names_path} --out {names_path}", expect_success=False
        ).err
    )
