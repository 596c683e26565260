"""The layout "matrix": a row per basket and a column per item, with indicators or quantities."""

from collections import Counter

import numpy as np

from repro.data.errors import ReadingError, Suggestion
from repro.io.formats.table import Table
from repro.io.layouts import candidates, headers
from repro.io.layouts.cell_values import (
    are_indicators,
    are_quantities,
    is_number,
    parse_boolean,
    parse_indicator,
    parse_number,
    parse_quantity_presence,
)
from repro.io.layouts.column_patterns import (
    is_count_column_name,
    is_id_column_name,
    is_item_column_name,
    is_recognized_column_name,
)
from repro.io.layouts.matrix_entries import extract_entries, is_present_value
from repro.io.layouts.schema import Header, TableSchema, get_first_row, get_widest_row
from repro.io.options import ReadOptions

# A table with this fraction of invalid cells still matches, so that the error can locate one.
_MAX_INVALID_FRACTION = 0.1
_MIN_ROWS_FOR_IDS = 3
_NO_ID_COLUMN_SUGGESTION = Suggestion("if no column contains ids", basket_column=False)


def match_indicator_matrix(table: Table, options: ReadOptions) -> TableSchema | None:
    """Match a table whose cells are 0 and 1, false and true, no and yes, or check marks."""
    if options.item_column is not None:
        return None
    if options.present_value is not None:
        return _build_present_value_schema(table, options)
    header = _infer_header(table, options)
    if options.layout is None and not is_indicator_matrix(header, options):
        return None
    id_columns = header.select_id_columns(options, _infer_id_columns(header, options))
    item_columns = header.get_unassigned_columns(options, id_columns, header.width)
    if options.layout is None and len(item_columns) < 2:
        name = header.get_name(item_columns[0]) if item_columns else None
        is_item_label = name is not None and not is_recognized_column_name(name)
        is_item_label &= table.has_header or not is_number(name)
        if options.id_columns or not is_item_label or not (id_columns or table.has_header):
            return None
    return TableSchema(header, id_columns, item_columns, extract_entries)


def _build_present_value_schema(table: Table, options: ReadOptions) -> TableSchema:
    """Identify the header row and the id column by the absence of ``present_value``."""
    header = get_widest_row(table)
    has_present_value = any(is_present_value(name, options) for name in header.names)
    is_data = has_present_value or header.data_values.issuperset(header.names[1:] or header.names)
    if options.header is False or (options.header is None and is_data):
        header = Header(table, None)
    named_id_columns = header.filter_columns(is_id_column_name)
    inferred_columns = []
    for column in [*named_id_columns, header.first_data_column]:
        cells = header.get_column_values(column)
        is_id_column = column in named_id_columns or len(set(cells)) == len(cells) > 2
        if is_id_column and not any(is_present_value(cell, options) for cell in cells):
            inferred_columns.append(column)
    id_columns = header.select_id_columns(options, inferred_columns[:1])
    item_columns = header.get_unassigned_columns(options, id_columns, header.width)
    return TableSchema(header, id_columns, item_columns, extract_entries)


def _infer_header(table: Table, options: ReadOptions) -> Header:
    """Return the widest row above the first row of booleans, unless that row is data too."""
    width_by_row = {}
    for row_index, row in table.leading_rows.items():
        is_boolean_row = None not in map(parse_boolean, row[1:] or row)
        if is_boolean_row and not options.header and row != [None, "0", "1"]:
            break
        width_by_row[row_index] = len(row)
    if options.header is False or not width_by_row:
        return Header(table, None)
    header = Header(table, max(width_by_row, key=width_by_row.__getitem__))
    if options.header:
        return header
    names = header.names[1:] or header.names
    is_indicator_row = all(parse_indicator(name) is not None for name in names)
    if is_indicator_row and header.data_values.issuperset(names):
        return Header(table, None)
    if are_quantities(names) and not are_indicators(header.values_after_first_column):
        is_first_row = header.row == get_first_row(table).row
        if not is_first_row or None in names or len(set(header.names)) < len(header.names):
            return Header(table, None)
        if options.layout and not is_id_column_name(header.names[0]):
            raise headers.build_ambiguous_header_error(header)
    return header if len(header.names) > 1 or table.width == 1 else Header(table, None)


def is_indicator_matrix(header: Header, options: ReadOptions) -> bool:
    """Return whether nearly all sampled cells below ``header``, except ids, are indicators."""
    if not header.data_rows or not all(map(header.find_columns, options.referenced_columns)):
        return False
    width = header.width
    excluded_columns = {*header.get_reserved_columns(options), *header.index_columns}
    id_columns = _find_named_id_columns(header)[:1]
    if width - len(excluded_columns) > 1 and options.basket_column is None:
        # The first column may contain ids under any name.
        excluded_columns.update(id_columns or [header.first_data_column])
    rows = header.data_rows
    if id_columns:  # a row with no id, such as a row of units, raises a separate error
        rows = [row for row in rows if row[id_columns[0] : id_columns[0] + 1] != [None]]
    value_counts = Counter(
        cell for row in rows for column, cell in enumerate(row) if column not in excluded_columns
    )
    del value_counts[None]
    invalid_count = sum(count for cell, count in value_counts.items() if not are_indicators([cell]))
    present_tokens = {
        cell.casefold()
        for cell in value_counts
        if parse_boolean(cell) is None and parse_indicator(cell)
    }
    has_many_invalid_cells = invalid_count > _MAX_INVALID_FRACTION * value_counts.total()
    if has_many_invalid_cells or len(present_tokens) > 1 or not value_counts:
        return False
    is_rectangular = bool(np.median(header.data_row_lengths) >= width)
    if header.row is None:  # short lines of the item codes 0 and 1 are baskets
        return is_rectangular and (width > 2 or header.table.suffix != ".dat")
    # Rows often end at their last check mark. Unlike baskets, they then have interior blanks.
    return is_rectangular or (not invalid_count and any(None in row for row in rows))


def _find_named_id_columns(header: Header) -> list[int]:
    return [
        column
        for column in header.named_columns
        if is_id_column_name(header.get_name(column))
        and not are_indicators(header.get_column_values(column))
    ]


def _infer_id_columns(header: Header, options: ReadOptions) -> list[int]:
    """Return the first column with an id name, or else the first column, if it contains ids."""
    if options.basket_column is not None or not header.data_rows:
        return []
    column = next(iter(_find_named_id_columns(header)), header.first_data_column)
    if column in header.get_reserved_columns(options):
        return []
    name = header.get_name(column)
    cells = header.get_column_values(column)
    has_id_name = name is not None and is_id_column_name(name)
    is_unique = len(set(cells)) == len(header.data_rows)
    if not are_indicators(cells):
        could_be_counts = are_quantities(cells) and not is_unique
        if (
            has_id_name
            and could_be_counts
            and _count_absences(header, column) > 1
            and options.layout
        ):
            raise ReadingError(
                f"basket_column is ambiguous: the column {name!r} could contain ids or counts",
                _NO_ID_COLUMN_SUGGESTION,
                _suggest_id_column(header, column),
            )
        return [column] if has_id_name or _has_ids_in_first_column(header, is_unique) else []
    if has_id_name and list(map(parse_number, cells)) in ([0], [1], [0, 1]):
        return [column]
    if has_id_name and options.layout is None:
        raise ReadingError(
            f"basket_column is ambiguous: the column {name!r} has the name of an id column, but "
            "contains only indicators",
            _NO_ID_COLUMN_SUGGESTION,
            _suggest_id_column(header, column),
        )
    return []


def _count_absences(header: Header, column: int) -> int:
    cells = header.get_column_values(column)
    return len(header.data_rows) - sum(bool(parse_quantity_presence(cell)) for cell in cells)


def _has_ids_in_first_column(header: Header, is_unique: bool) -> bool:
    """Classify a first column that has no id name, and has values other than indicators."""
    column = header.first_data_column
    name = header.get_name(column)
    cells = header.get_column_values(column)
    if is_item_column_name(name) and is_unique:
        raise ReadingError(
            f"expected one basket per row, got the item column {name!r} with a distinct value in "
            "each row; if the rows are items, transpose the matrix",
            _suggest_id_column(header, column),
        )
    if are_quantities(cells) and not are_indicators(header.values_after_first_column):
        # The column contains counts, like the other columns.
        is_never_absent = not _count_absences(header, column)
        if len(cells) >= _MIN_ROWS_FOR_IDS and (is_never_absent or is_unique):
            raise ReadingError(
                f"basket_column is ambiguous: the first column, which starts with {cells[:3]}, "
                "could contain ids or counts",
                _suggest_id_column(header, column),
                _NO_ID_COLUMN_SUGGESTION,
            )
        return False
    if is_unique and header.row is not None and not is_count_column_name(name):
        return True
    invalid_cells = [cell for cell in cells if not are_indicators([cell])]
    if len(invalid_cells) <= max(1, len(cells) / 2):
        return False  # an item column, whose invalid cell raises a separate error
    raise ReadingError(
        "expected unique ids or indicators such as 0 and 1 in the first column of the matrix, got "
        f"{invalid_cells[0]!r}",
        *candidates.propose_count_column(header, column),
        _suggest_id_column(header, column),
        Suggestion("if it contains an item's quantities", layout="matrix", basket_column=False),
        *candidates.propose_present_values(header),
    )


def _suggest_id_column(header: Header, column: int) -> Suggestion:
    reference = header.get_reference(column)
    return Suggestion(f"if column {reference!r} contains ids", basket_column=reference)
