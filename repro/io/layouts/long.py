"""The layout "long": a row for each basket and item, or for each basket and list of items."""

import numpy as np

from repro.data.errors import ReadingError, Suggestion
from repro.io.formats.table import Cells, Table
from repro.io.layouts import headers, list_cells, reused_ids
from repro.io.layouts.cell_values import is_word
from repro.io.layouts.column_patterns import (
    is_basket_column_name,
    is_description_column_name,
    is_index_column_name,
    is_item_column_name,
    is_item_list_column_name,
)
from repro.io.layouts.row_filter import RowFilter
from repro.io.layouts.schema import Header, TableSchema, get_widest_row, list_candidate_headers
from repro.io.options import ReadOptions


def match_named_columns(table: Table, options: ReadOptions) -> TableSchema | None:
    """Match a table in which a leading row names a basket column and an item column."""
    if options.basket_column is False or _are_columns_given_by_number(options):
        return None
    for header in list_candidate_headers(table, options):
        candidate_keys, item_columns = _find_candidate_columns(header, options)
        if candidate_keys and item_columns:
            _check_rows_above_header(header, options)
            return _build_schema(header, options, candidate_keys, item_columns)
    return None


def match_columns_by_number(table: Table, options: ReadOptions) -> TableSchema | None:
    """Match if ``options`` give both columns by number, or one column of a table with two."""
    if not _are_columns_given_by_number(options):
        return None
    header = get_widest_row(table)
    if options.id_columns and options.item_column is not None:
        candidate_keys = [header.get_column_indices(options.id_columns)]
        item_columns = [header.get_column_index(options.item_column)]
    else:
        candidate_keys, item_columns = _find_candidate_columns(header, options)
    if not (candidate_keys and item_columns):
        return None
    has_header = options.header
    if has_header is None:
        has_column_name = any(isinstance(column, str) for column in options.referenced_columns)
        has_header = has_column_name or _is_header(header, (*candidate_keys[0], item_columns[0]))
    if not has_header:
        header = Header(table, None)
    return _build_schema(header, options, candidate_keys, item_columns)


def _are_columns_given_by_number(options: ReadOptions) -> bool:
    """Return whether ``basket_column`` or ``item_column`` is set, and neither contains a name."""
    references = list(options.id_columns)
    if options.item_column is not None:
        references.append(options.item_column)
    return bool(references) and not any(isinstance(reference, str) for reference in references)


def _find_candidate_columns(
    header: Header, options: ReadOptions
) -> tuple[list[tuple[int, ...]], list[int]]:
    """Return the candidate keys, each a tuple of id columns, and the candidate item columns."""
    if not all(map(header.find_columns, options.referenced_columns)):
        return [], []
    item_columns = _find_item_columns(header, options)
    used_columns = (*item_columns, *header.get_reserved_columns(options))
    if options.id_columns:
        return [header.get_column_indices(options.id_columns)], item_columns
    id_columns = [
        column
        for column in header.filter_columns(is_basket_column_name)
        if column not in used_columns
    ]
    if item_columns and not id_columns and not header.has_wider_rows:
        id_columns = _find_remaining_id_column(
            header, used_columns, allow_any_name=options.item_column is not None
        )
    return [(column,) for column in id_columns], item_columns


def _find_item_columns(header: Header, options: ReadOptions) -> list[int]:
    if options.item_column is not None:
        return header.find_columns(options.item_column)
    reserved_columns = header.get_reserved_columns(options)

    def exclude_reserved_columns(columns: list[int]) -> list[int]:
        return [column for column in columns if column not in reserved_columns]

    item_columns = exclude_reserved_columns(header.filter_columns(is_item_column_name))
    if item_columns or header.has_wider_rows:
        return item_columns
    if list_columns := exclude_reserved_columns(header.filter_columns(is_item_list_column_name)):
        return list_columns
    remaining_columns = exclude_reserved_columns(header.named_columns)
    if len(remaining_columns) != 1:
        return []
    is_unnamed_series = str(header.get_name(remaining_columns[0])) == "0"  # pandas' default name
    return remaining_columns if is_unnamed_series or options.id_columns else []


def _find_remaining_id_column(
    header: Header, used_columns: tuple[int, ...], allow_any_name: bool
) -> list[int]:
    """Return the only column outside ``used_columns`` if it can contain ids, or else no column."""
    columns = [column for column in header.named_columns if column not in used_columns]
    if not columns:
        columns = [column for column in header.index_columns if header.get_column_values(column)]
    if len(columns) == 1 and (allow_any_name or is_index_column_name(header.get_name(columns[0]))):
        return columns
    return []


def _build_schema(
    header: Header,
    options: ReadOptions,
    candidate_keys: list[tuple[int, ...]],
    item_columns: list[int],
) -> TableSchema:
    if len(candidate_keys) > 1:
        id_columns = [column for (column,) in candidate_keys]
        references = list(map(header.get_reference, id_columns))
        raise ReadingError(
            "basket_column is ambiguous: any of the columns "
            f"{list(map(header.get_name, id_columns))} could contain the basket id",
            *(
                Suggestion("if that column does", basket_column=reference)
                for reference in references
            ),
            Suggestion("if they are a composite key", basket_column=references),
        )
    if len(item_columns) > 1:
        raise ReadingError(
            "item_column is ambiguous: any of the columns "
            f"{list(map(header.get_name, item_columns))} could contain the item",
            *(
                _suggest_item_column(header, options, column, item_columns)
                for column in item_columns
            ),
        )
    key_columns, item_column = candidate_keys[0], item_columns[0]
    if item_column in key_columns:
        raise ReadingError(
            "basket_column and item_column must be different columns, got "
            f"{header.get_reference(item_column)!r} for both"
        )
    return TableSchema(header, key_columns, (item_column,), _extract_entries)


def _suggest_item_column(
    header: Header, options: ReadOptions, column: int, candidate_columns: list[int]
) -> Suggestion:
    """Suggest ``column``, with the only description among ``candidate_columns`` as its names."""
    name_columns = [
        candidate_column
        for candidate_column in candidate_columns
        if is_description_column_name(header.get_name(candidate_column))
    ]
    reference = header.get_reference(column)
    if len(name_columns) != 1 or column in name_columns or options.name_column is not None:
        return Suggestion("if that column does", item_column=reference)
    return Suggestion(
        "for codes with their names",
        item_column=reference,
        name_column=header.get_reference(name_columns[0]),
    )


def _check_rows_above_header(header: Header, options: ReadOptions) -> None:
    """Raise if a row above ``header`` contains only items: the header could then be a basket."""
    if options.layout or options.header or options.id_columns or options.item_column:
        return
    if not header.row:
        return
    table = header.table
    rows_above = [row for index, row in table.leading_rows.items() if index < header.row]
    if any(header.data_values.issuperset(row) for row in rows_above):
        raise ReadingError(
            f"layout is ambiguous: {table.describe_row(header.row)}, {header.names[:8]}, has the "
            "column names of a long table, but a row above it contains items",
            Suggestion("if each row is a basket", layout="lines"),
            Suggestion("if it is a long table's header", layout="long"),
        )


def _is_header(header: Header, used_columns: tuple[int, ...]) -> bool:
    """Return whether the row is a header. It is data if its id or item recurs in its column."""
    if header.names == [str(column) for column in range(len(header.names))]:  # pandas' default
        if any(map(is_word, header.get_column_values(used_columns[-1]))):
            return True
        raise headers.build_ambiguous_header_error(header)
    if any(header.get_name(column) in header.get_column_values(column) for column in used_columns):
        return False
    if headers.is_probable_header(header):
        return True
    names = [header.get_name(column) for column in used_columns]
    if header.row is not None and all(map(is_word, names)):
        data_rows = np.arange(header.row + 1, header.table.height)
        if headers.is_outlier_row(names, header.table.get_cells(sorted(used_columns), data_rows)):
            raise headers.build_ambiguous_header_error(header)
    return False


def _extract_entries(row_filter: RowFilter) -> Cells:
    header, options = row_filter.header, row_filter.options
    (item_column,) = row_filter.schema.item_columns
    row_filter.is_grouped_by_id = True
    row_filter.skip_repeated_headers()
    lines_suggestions = (
        [] if options.layout else [Suggestion("if each row is one basket", layout="lines")]
    )
    row_filter.check_row_widths(*lines_suggestions)
    row_filter.skip_rows(row_filter.find_blank_rows(row_filter.get_cells([item_column])), "blank")
    row_filter.resolve_missing_ids()
    row_filter.check_missing_tokens(item_column)

    has_one_row_per_basket = row_filter.id_codes.max(initial=-1) + 1 == len(row_filter.rows)
    cells = row_filter.get_item_cells()
    entries = list_cells.split_lists(
        row_filter, cells, has_one_row_per_basket, detect_lists=options.layout is None
    )
    if row_filter.list_format and has_one_row_per_basket:
        id_columns = row_filter.schema.id_columns
        unused_columns = header.get_unassigned_columns(options, id_columns, header.width)
        header.check_unused_count_columns(options, unused_columns)

    reference = header.get_reference(item_column)
    suggestions = []
    if row_filter.list_format and not options.layout:
        suggestions.append(
            Suggestion("if they are empty baskets", layout="lines", item_column=reference)
        )
    row_filter.drop_incomplete_rows(
        row_filter.find_rows_without(cells), f"has no item in column {reference!r}", *suggestions
    )
    if not options.id_columns:
        reused_ids.check_ids_are_unique(row_filter)
    return row_filter.filter_cells(entries)
