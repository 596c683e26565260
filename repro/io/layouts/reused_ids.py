"""Detection of ids that are unique only per date or customer, which would merge baskets."""

import re
from typing import Any

import numpy as np

from repro.data.errors import ReadingError, Suggestion
from repro.io.layouts.column_patterns import is_customer_or_store_column_name, is_date_column_name
from repro.io.layouts.row_filter import RowFilter

_DATE_PATTERN = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d{4}|\d\d))(?![\d.-])"
)
_TIME_OF_DAY_PATTERN = re.compile(r"[ T]*\d\d?:\d\d.*")
# A column that makes nearly every row a separate basket describes rows, as a shipping date does.
_MAX_BASKETS_PER_ROW = 0.9


def check_ids_are_unique(row_filter: RowFilter) -> None:
    """Raise if most ids occur with several dates, customers or stores."""
    header, schema = row_filter.header, row_filter.schema
    (id_column,) = schema.id_columns
    unused_columns = header.get_unassigned_columns(
        row_filter.options, (id_column, *schema.item_columns), header.width
    )
    date_columns = [column for column in unused_columns if _is_date_column(row_filter, column)]
    # One date that is constant within each id, such as the order date, confirms the ids.
    are_all_dates_scopes = all(_is_id_scope(row_filter, column) for column in date_columns)
    scope_columns = date_columns[:1] if are_all_dates_scopes else []
    scope_columns += [
        column
        for column in unused_columns
        if is_customer_or_store_column_name(header.get_name(column))
        and _is_id_scope(row_filter, column)
    ]
    if scope_columns:
        id_reference = header.get_reference(id_column)
        scope_references = list(map(header.get_reference, scope_columns))
        raise ReadingError(
            f"most ids in column {id_reference!r} occur with several values of "
            f"{scope_references[0]!r}",
            Suggestion("if a basket is the id alone", basket_column=id_reference),
            Suggestion(
                "if it is those columns together", basket_column=[id_reference, *scope_references]
            ),
        )


def _is_date_column(row_filter: RowFilter, column: int) -> bool:
    values = row_filter.header.get_column_values(column)
    are_dates = all(_DATE_PATTERN.match(str(value)) for value in values)
    return bool(values) and (are_dates or is_date_column_name(row_filter.header.get_name(column)))


def _strip_time(cell: Any) -> str | None:
    return None if cell is None else _TIME_OF_DAY_PATTERN.sub("", str(cell)).strip() or None


def _is_id_scope(row_filter: RowFilter, column: int) -> bool:
    """Return whether most ids occur with several values of ``column``, but not one per row."""
    rows = row_filter.rows
    # Use raw cells, because an invalid cell in an unused column must not raise.
    cells = row_filter.table.get_raw_cells([column], rows).map_values(_strip_time)
    codes = cells.get_codes_at(rows)
    value_count = max(len(cells.values), 1)
    pair_codes = (row_filter.id_codes.astype(np.int64) * value_count + codes)[codes >= 0]
    # np.unique hashes integers, which is many times slower than sorting for millions of rows.
    pair_codes.sort()
    is_first_occurrence = np.ones(len(pair_codes), bool)
    is_first_occurrence[1:] = pair_codes[1:] != pair_codes[:-1]
    pair_codes = pair_codes[is_first_occurrence]
    values_per_id = np.bincount(pair_codes // value_count)
    are_most_ids_split = 2 * np.count_nonzero(values_per_id > 1) > len(values_per_id)
    return bool(are_most_ids_split and len(pair_codes) <= _MAX_BASKETS_PER_ROW * len(rows))
