"""Extraction of the present items from a table with the layout "matrix", column by column."""

from collections import Counter
from functools import partial
from typing import Any

import numpy as np

from repro.data.errors import ReadingError, Suggestion
from repro.io.formats.table import CODE_DTYPE, Cells, as_text, normalize_cell
from repro.io.layouts import candidates
from repro.io.layouts.cell_values import (
    PresenceParser,
    is_missing_token,
    is_number,
    parse_indicator,
    parse_number,
    parse_quantity_presence,
)
from repro.io.layouts.column_patterns import (
    is_basket_column_name,
    is_count_column_name,
    is_total_label,
)
from repro.io.layouts.row_filter import FILL_DOWN_SUGGESTION, RowFilter
from repro.io.layouts.schema import get_first_row
from repro.io.options import Column, ReadOptions


def extract_entries(row_filter: RowFilter) -> Cells:
    """Return a cell for each present item. Its ``values`` are all items, in column order."""
    table, options = row_filter.table, row_filter.options
    id_columns = row_filter.schema.id_columns
    row_filter.skip_repeated_headers()
    row_filter.check_row_widths()
    item_columns = _exclude_totals(row_filter)
    if options.fill_down:
        row_filter.skip_rows(row_filter.find_blank_rows(row_filter.get_cells(id_columns)), "blank")
        row_filter.resolve_missing_ids()
    has_absent_token = False in map(parse_indicator, row_filter.header.values_after_first_column)
    if has_absent_token and item_columns:  # otherwise a row may end at its last check mark
        short_rows = np.flatnonzero(row_filter.is_active & (table.row_lengths <= item_columns[-1]))
        row_filter.drop_incomplete_rows(
            table.find_nonblank_rows(short_rows),
            f"is shorter than the {item_columns[-1] + 1} columns of the matrix",
        )
    if options.drop_incomplete and id_columns:
        rows_without_id = row_filter.find_rows_without(row_filter.get_cells(id_columns))
        row_filter.drop_incomplete_rows(
            table.find_nonblank_rows(rows_without_id), "has no basket id"
        )
    entries = _find_present_items(row_filter, item_columns)
    row_filter.resolve_blank_rows(entries, could_be_baskets=not has_absent_token)
    row_filter.drop_annotation_rows(entries)
    row_filter.is_grouped_by_id = _is_grouped_by_id(row_filter, entries)
    if row_filter.is_grouped_by_id:
        row_filter.resolve_missing_ids()
    # Keep all values: every column is an item, even if no remaining basket contains it.
    is_active = row_filter.is_active[entries.rows]
    return Cells(entries.rows[is_active], entries.codes[is_active], entries.values)


def is_present_value(cell: Any, options: ReadOptions) -> bool:
    """Return whether ``cell`` equals ``present_value``, numerically or case-insensitively."""
    present_value = normalize_cell(options.present_value)
    if is_number(present_value):
        return parse_number(cell) == parse_number(present_value)
    return cell is not None and as_text(cell).casefold() == str(present_value).casefold()


def _select_presence_parser(row_filter: RowFilter, item_columns: tuple[int, ...]) -> PresenceParser:
    options = row_filter.options
    if options.present_value is None:
        return parse_quantity_presence if options.layout else parse_indicator
    is_present = partial(is_present_value, options=options)
    column_cells = [row_filter.get_cells([column]) for column in item_columns]
    indicator_cells = [cells for cells in column_cells if any(map(is_present, cells.values))]
    if not indicator_cells:
        raise ReadingError(
            f"present_value must occur in the matrix, got {options.present_value!r}",
            *candidates.propose_present_values(row_filter.header),
        )
    value_counts: Counter[str] = Counter()
    for cells in indicator_cells:
        for cell, count in zip(cells.values, np.bincount(cells.codes), strict=True):
            if not is_present(cell):
                value_counts[as_text(cell).casefold()] += int(count)
    absent_value = max(value_counts, key=value_counts.__getitem__, default=None)

    def parse_presence(cell: Any) -> bool | None:
        """Return None for a third value, which could be a misspelling of either of the two."""
        if is_present(cell):
            return True
        is_absent = as_text(cell).casefold() == absent_value or parse_indicator(cell) is False
        return False if is_absent else None

    return parse_presence


def _suggest_ignoring_columns(references: list[Column]) -> Suggestion:
    return Suggestion("if the ignored columns are not items", ignore_columns=references)


def _find_present_items(row_filter: RowFilter, item_columns: tuple[int, ...]) -> Cells:
    """Return a cell with the column's name for each matrix cell that means present."""
    header = row_filter.header
    parse_presence = _select_presence_parser(row_filter, item_columns)
    is_zero_present = parse_presence(0)
    column_by_name: dict[Any, int] = {}
    rows_by_item = []
    for column in item_columns:
        if is_zero_present:
            cells = row_filter.get_cells([column])
        else:
            cells = row_filter.table.get_nonzero_cells(column, row_filter.rows)
        if match := cells.find_first_cell(lambda cell: parse_presence(cell) is None):
            raise _build_invalid_cell_error(row_filter, parse_presence, column, *match)
        name = str(len(column_by_name)) if header.row is None else header.get_name(column)
        if name in column_by_name:
            raise ReadingError(
                f"expected a distinct name for each item, got {name!r} for columns "
                f"{column_by_name[name] + 1} and {column + 1}",
                Suggestion(
                    f"if column {column + 1}, a second {name!r}, is not needed (else rename it)",
                    ignore_columns=[column + 1],
                ),
            )
        if name is not None:
            column_by_name[name] = column
            rows_by_item.append(cells.rows[cells.compute_mask(parse_presence)])
        elif len(cells.rows):
            raise ReadingError(
                f"expected an item name in the header of column {column + 1}, got a blank",
                _suggest_ignoring_columns([column + 1]),
            )
    item_codes = np.arange(len(column_by_name), dtype=CODE_DTYPE)
    codes = np.repeat(item_codes, list(map(len, rows_by_item)))
    rows = np.concatenate([np.empty(0, CODE_DTYPE), *rows_by_item])
    return Cells(rows, codes, list(column_by_name))


def _exclude_totals(row_filter: RowFilter) -> tuple[int, ...]:
    """Skip a pivot table's row of totals, and return the item columns without its column of totals.

    The row's id equals the name of the last column.
    """
    header, options = row_filter.header, row_filter.options
    id_columns, item_columns = row_filter.schema.id_columns, row_filter.schema.item_columns
    last_name = header.get_name(item_columns[-1]) if item_columns else None
    if not (id_columns and is_total_label(last_name)):
        return item_columns
    id_cells = row_filter.get_cells(id_columns[:1])
    total_rows = id_cells.rows[id_cells.compute_mask(lambda cell: cell == last_name)]
    row_filter.skip_rows(total_rows, "of totals")
    if len(total_rows):
        return item_columns[:-1]
    if options.layout and not options.id_columns:
        id_references = list(map(header.get_reference, id_columns))
        raise ReadingError(
            f"the last column, {last_name!r}, is ambiguous: it could be totals or an item",
            Suggestion("if it is totals", ignore_columns=header.get_reference(item_columns[-1])),
            Suggestion("if it is an item", basket_column=id_references),
        )
    return item_columns


def _build_invalid_cell_error(
    row_filter: RowFilter, parse_presence: PresenceParser, column: int, row: int, cell: Any
) -> ReadingError:
    header, table, options = row_filter.header, row_filter.table, row_filter.options
    id_columns, item_columns = row_filter.schema.id_columns, row_filter.schema.item_columns
    suggestions = []
    if id_columns and row in row_filter.find_rows_without(row_filter.get_cells(id_columns)):
        suggestions.append(Suggestion("to skip rows with no id", drop_incomplete=True))
        suggestions.append(FILL_DOWN_SUGGESTION)
    elif parse_quantity_presence(cell) is not None and not options.layout:
        if is_count_column_name(header.get_name(column)):
            suggestions += candidates.propose_count_column(header, column)
        suggestions.append(Suggestion("if a cell above 0 means present", layout="matrix"))
    elif header.row is None and row == get_first_row(table).row:
        suggestions.append(Suggestion("if it is a title", skip_rows=row + table.first_row_number))
    if options.present_value is None:
        expected_values = "0 or 1, yes or no, or a check mark"
        if not is_missing_token(cell):
            suggestions += candidates.propose_present_values(header)
    else:
        expected_values = f"present_value {options.present_value!r} or one value for absence"
    invalid_columns = [
        item_column
        for item_column in item_columns
        if set(map(parse_presence, header.get_column_values(item_column))) == {None}
    ]
    if column in invalid_columns and len(item_columns) - len(invalid_columns) > 1:
        references = list(map(header.get_reference, invalid_columns))
        suggestions.append(_suggest_ignoring_columns(references))
    elif isinstance(cell, str) and not (suggestions or options.missing):
        suggestions.append(Suggestion("if it means that the item is absent", missing=cell))
    return ReadingError(
        f"{table.describe_row(row)} contains {cell!r} in column {header.get_reference(column)!r}, "
        f"but a matrix cell must be {expected_values}",
        *suggestions,
    )


def _is_grouped_by_id(row_filter: RowFilter, entries: Cells) -> bool:
    """Return whether rows with the same id are one basket, as in a one-hot encoded long table."""
    header, options = row_filter.header, row_filter.options
    id_columns = row_filter.schema.id_columns
    if not id_columns or options.id_columns or options.fill_down:
        return bool(id_columns)
    id_cells = row_filter.get_cells(id_columns[:1])
    if len(id_cells.values) == len(id_cells.rows):
        return False
    if np.bincount(entries.rows).max(initial=0) <= 1:
        return True
    if is_basket_column_name(header.get_name(id_columns[0])):
        reference = header.get_reference(id_columns[0])
        raise ReadingError(
            f"basket_column is ambiguous: the column {reference!r} has duplicate ids, with "
            f"{len(id_cells.values):,} distinct in {len(id_cells.rows):,} rows",
            Suggestion("if rows with the same id are one basket", basket_column=reference),
            Suggestion("if each row is a basket", ignore_columns=reference),
        )
    return False
