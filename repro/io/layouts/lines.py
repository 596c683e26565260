"""The layout "lines": each row is a basket, and its cells are the items."""

import re
from collections.abc import Iterable

import numpy as np

from repro.data.errors import ReadingError, Suggestion
from repro.io import sample_csv
from repro.io.formats.table import Cells, Table, as_text
from repro.io.layouts import ambiguity_checks, headers, list_cells, matrix
from repro.io.layouts.cell_values import is_number, is_word
from repro.io.layouts.column_patterns import (
    is_basket_column_name,
    is_id_column_name,
    is_item_column_name,
    is_item_list_column_name,
    is_recognized_column_name,
    normalize_column_name,
)
from repro.io.layouts.row_filter import RowFilter
from repro.io.layouts.schema import (
    Header,
    TableSchema,
    get_first_row,
    get_widest_row,
    list_candidate_headers,
)
from repro.io.options import ReadOptions

_INTEGER_PATTERN = re.compile(r"-?\d+(\.0)?")


def match_sample_header(table: Table, options: ReadOptions) -> TableSchema | None:
    """Match the header that ``repro sample`` writes."""
    for header in list_candidate_headers(table, options):
        lowercase_names = [str(name).lower() for name in header.names]
        numbered_columns = headers.find_numbered_columns(header.names)
        if not (numbered_columns and set(sample_csv.LEADING_COLUMN_NAMES) <= set(lowercase_names)):
            continue
        # A matrix can have the same header, but a sample never contains an item twice.
        has_duplicates = any(len(set(row[1:])) < len(row[1:]) for row in header.data_rows)
        if has_duplicates and matrix.is_indicator_matrix(header, options):
            return None
        id_column = lowercase_names.index(sample_csv.LEADING_COLUMN_NAMES[0])
        item_columns = _get_item_columns(header, numbered_columns)
        return TableSchema(header, (id_column,), item_columns, _extract_sample_entries)
    return None


def _get_item_columns(header: Header, numbered_columns: headers.NumberedColumns) -> tuple[int, ...]:
    """Return the numbered columns. If they end the header, include all columns after it."""
    are_last_columns = numbered_columns.columns[-1] == len(header.names) - 1
    overflow_columns = range(len(header.names), header.table.width) if are_last_columns else ()
    return (*numbered_columns.columns, *overflow_columns)


def match_numbered_header(table: Table, options: ReadOptions) -> TableSchema | None:
    """Match a header such as "item 1, item 2", "V1, V2" or "0, 1", with any other columns."""
    if options.item_column is not None:
        return None
    for header in list_candidate_headers(table, options):
        numbered_columns = headers.find_numbered_columns(header.names)
        if numbered_columns is None and header.has_name_in_data:
            return None  # this row is a basket, so no header follows
        if numbered_columns is None:
            continue
        if options.layout is None and matrix.is_indicator_matrix(header, options):
            return None
        is_explicit_header = options.header and header == get_first_row(table)
        if not (is_explicit_header or headers.is_numbered_header(header, numbered_columns)):
            return None
        schema = _build_schema(header, options, _get_item_columns(header, numbered_columns))
        ambiguity_checks.check_numbered_columns(schema, options, numbered_columns.has_item_prefix)
        return schema
    return None


def match_items_header(table: Table, options: ReadOptions) -> TableSchema | None:
    """Match the header "items", alone or after an id column, above rows of any width."""
    for header in list_candidate_headers(table, options):
        *leading_names, last_name = header.names
        if table.has_header or options.item_column is not None or header.has_name_in_data:
            return None
        has_id_column = len(leading_names) == 1 and (
            is_id_column_name(leading_names[0]) or options.id_columns == leading_names
        )
        is_items_name = (
            is_item_list_column_name(last_name) or normalize_column_name(last_name) == "item"
        )
        if is_items_name and (has_id_column or not leading_names):
            return _build_schema(header, options, range(len(leading_names), table.width))
        if leading_names:
            return None  # only a title of one cell may precede the header
    return None


def match_list_column(table: Table, options: ReadOptions) -> TableSchema | None:
    """Match a table with a header, in which one column contains each row's list of items."""
    if isinstance(options.item_column, int):
        return None  # a column number does not imply a header
    for header in list_candidate_headers(table, options):
        if header.has_wider_rows:
            continue  # this row is a title
        if options.item_column is None:
            item_columns = header.filter_columns(is_item_list_column_name)
            item_columns = item_columns or header.filter_columns(is_item_column_name)
        elif not (item_columns := header.find_columns(options.item_column)):
            continue
        list_columns = [
            column
            for column in item_columns or header.named_columns
            if _is_list_column(header, column, options, is_item_column=column in item_columns)
        ]
        if len(list_columns) > 1:
            references = list(map(header.get_reference, list_columns))
            raise ReadingError(
                f"item_column is ambiguous: the columns {references} all contain lists",
                *(
                    Suggestion("to read that column", item_column=reference)
                    for reference in references
                ),
            )
        return _build_schema(header, options, list_columns) if list_columns else None
    return None


def _is_list_column(
    header: Header, column: int, options: ReadOptions, is_item_column: bool
) -> bool:
    """Return whether ``column`` contains lists. Only an item column may omit their brackets."""
    name = header.get_name(column)
    cells = header.get_column_values(column)
    is_column_name = is_word(name) and name not in cells and not list_cells.is_list_literal(name)
    if not (cells and (options.header or is_column_name)):
        return False
    if list_cells.are_explicit_lists(cells):
        return True
    if not is_item_column:
        return False
    if options.item_separator or all(isinstance(cell, tuple) for cell in cells):
        return True
    return list_cells.are_probable_lists(cells, is_item_list_column_name(name))


def match_plain_lines(table: Table, options: ReadOptions) -> TableSchema:
    """Match rows of varying length, and raise if a row or a column differs from the others."""
    header = _find_explicit_header(table, options)
    if options.item_column is None:
        schema = _build_schema(header, options, range(table.width))
    else:
        schema = _build_schema(header, options, header.get_column_indices([options.item_column]))
    ambiguity_checks.check_plain_lines(schema, options)
    return schema


def _find_explicit_header(table: Table, options: ReadOptions) -> Header:
    """Return a header only if ``options`` set it, name a column, or select a recognized name."""
    candidate_headers = list_candidate_headers(table, options)
    if not candidate_headers:
        return Header(table, None)
    if names := [column for column in options.referenced_columns if isinstance(column, str)]:
        for header in candidate_headers:
            if all(map(header.find_columns, names)):
                return header
        return get_widest_row(table)
    header = candidate_headers[0]
    if options.header:
        return header
    columns = header.get_column_indices(options.referenced_columns)
    if any(is_recognized_column_name(header.get_name(column)) for column in columns):
        return header
    return Header(table, None)


def _build_schema(header: Header, options: ReadOptions, columns: Iterable[int]) -> TableSchema:
    """Return a schema whose item columns are those of ``columns`` that have no other role."""
    candidate_columns = set(columns)
    id_columns = header.select_id_columns(options, _infer_id_columns(header, candidate_columns))
    unassigned_columns = header.get_unassigned_columns(options, id_columns, header.table.width)
    header.check_unused_count_columns(options, unassigned_columns)
    item_columns = tuple(column for column in unassigned_columns if column in candidate_columns)
    return TableSchema(header, id_columns, item_columns, _extract_entries)


def _infer_id_columns(header: Header, item_columns: set[int]) -> list[int]:
    """Return a basket column outside ``item_columns``, or else a first column with an id name."""
    for column in header.filter_columns(is_basket_column_name):
        if column not in item_columns:
            return [column]
    first_column = header.first_data_column
    has_id_name = len(header.names) > 1 and is_id_column_name(header.get_name(first_column))
    return [first_column] if has_id_name and item_columns != {first_column} else []


def _extract_entries(row_filter: RowFilter) -> Cells:
    header, options = row_filter.header, row_filter.options
    row_filter.skip_repeated_headers()
    if row_filter.table.width - 1 not in row_filter.schema.item_columns:
        row_filter.check_row_widths()
    cells = row_filter.get_item_cells()
    # A program that writes a default header and pads the rows writes an empty basket as blanks.
    numbered_columns = headers.find_numbered_columns(header.names)
    has_default_header = numbered_columns is not None and not numbered_columns.has_item_prefix
    row_filter.resolve_blank_rows(cells, could_be_baskets=has_default_header)
    row_filter.drop_annotation_rows(cells)
    cells = row_filter.filter_cells(cells)
    has_one_cell_per_basket = bool(np.bincount(cells.rows).max(initial=0) <= 1)
    is_explicit_layout = (
        options.layout is not None and not options.referenced_columns and header.row is None
    )
    entries = list_cells.split_lists(
        row_filter,
        cells,
        has_one_cell_per_basket,
        detect_lists=has_one_cell_per_basket and not is_explicit_layout,
    )
    return _restore_integer_labels(row_filter, entries)


def _restore_integer_labels(row_filter: RowFilter, entries: Cells) -> Cells:
    """Convert 12.0 to 12 in a padded table, because pandas stores padded integers as floats."""
    row_lengths = row_filter.table.row_lengths[row_filter.is_active]
    is_rectangular = len(row_lengths) > 0 and row_lengths.min() == row_lengths.max()
    if not (is_rectangular and len(row_filter.schema.item_columns) > 1):
        return entries
    if not all(_INTEGER_PATTERN.fullmatch(str(value)) for value in entries.values):
        return entries
    if all(str(value).endswith(".0") for value in entries.values):
        return entries
    return entries.map_values(
        lambda value: value.removesuffix(".0") if isinstance(value, str) else int(value)
    )


def _extract_sample_entries(row_filter: RowFilter) -> Cells:
    row_filter.skip_repeated_headers()
    row_filter.check_row_widths()
    id_cells = row_filter.get_cells(row_filter.schema.id_columns)
    item_cells = row_filter.get_cells(row_filter.schema.item_columns)
    row_filter.resolve_blank_rows(item_cells, could_be_baskets=False)
    numeric_id_cells = id_cells.apply_mask(id_cells.compute_mask(is_number))
    unnumbered_rows = row_filter.table.find_nonblank_rows(
        row_filter.find_rows_without(numeric_id_cells)
    )
    row_filter.drop_incomplete_rows(unnumbered_rows, "has no number in column 'sample'")
    return row_filter.filter_cells(item_cells).map_values(
        lambda cell: sample_csv.unescape_label(as_text(cell))
    )
