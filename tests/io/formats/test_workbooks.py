"""Workbook sheets, and cells that contain an error or an unevaluated formula."""

import openpyxl
import pandas as pd
import pytest

from tests.io.basket_tables import CODE_BASKETS, UNAMBIGUOUS_TABLES, WORD_BASKETS, to_frame
from tests.io.reader_helpers import iter_interpretations, read_sets, to_sets


@pytest.mark.parametrize(("cell", "message"), [("#N/A", "error #N/A"), ("=1-1", "formula")])
def test_read_baskets_reports_coordinate_of_invalid_workbook_cell(tmp_path, cell, message):
    def read_workbook_rows(rows):
        workbook = openpyxl.Workbook()
        for row in rows:
            workbook.active.append(row)
        workbook.save(tmp_path / "b.xlsx")
        return read_sets(tmp_path / "b.xlsx")

    for rows in [["a", "b"], [1, cell], [0, 1]], [["a"], ["b", cell], ["a"]]:
        with pytest.raises(ValueError, match=f"{message}.* B2"):
            read_workbook_rows(rows)
    assert read_workbook_rows([["order", "item", "price"], [1, "a", cell]]) == [{"a"}]


def test_read_baskets_suggests_each_nonempty_sheet(tmp_path):
    with pd.ExcelWriter(tmp_path / "b.xlsx") as workbook:
        for name, baskets in ("May '31", WORD_BASKETS), ("2", CODE_BASKETS):
            to_frame(UNAMBIGUOUS_TABLES["long"](baskets)).to_excel(
                workbook, sheet_name=name, index=False
            )
    assert list(iter_interpretations(tmp_path / "b.xlsx")) == [
        to_sets(WORD_BASKETS),
        to_sets(CODE_BASKETS),
    ]
