"""Builds baskets from a table: the grouping, ids, counts and names that all layouts share."""

import copy
from dataclasses import replace

import numpy as np

from repro.data.baskets import Baskets
from repro.data.errors import ReadingError
from repro.data.labels import Labels, sort_labels, to_object_array
from repro.data.parse_report import ParseReport
from repro.io.formats.table import CODE_DTYPE, Cells, Table
from repro.io.item_names import are_item_names, find_most_frequent_names
from repro.io.layouts.cell_values import is_count, parse_number
from repro.io.layouts.column_patterns import is_item_description_column_name
from repro.io.layouts.row_filter import RowFilter
from repro.io.layouts.rules import LayoutRule, detect_layout
from repro.io.options import ReadOptions, get_separator_name
from repro.io.suggestions import ParseResult, read_or_suggest
from repro.numerics.arrays import Array
from repro.numerics.subsets import Sets


def build_baskets(table: Table, options: ReadOptions) -> Baskets:
    """Return the baskets of ``table``, or raise a ``ReadingError`` with verified suggestions."""
    return read_or_suggest(lambda _: table, parse_table, options)


def parse_table(table: Table, options: ReadOptions) -> ParseResult:
    """Detect the layout of ``table`` and read its rows. An error's suggestions are unverified."""
    table = copy.copy(table)  # trials share one table, and the next lines modify it
    table.missing_value = options.missing
    if table.has_header and options.header is None:
        options = replace(options, header=True)
    table.has_header = table.has_header and bool(options.header)
    if not table.sampled_rows:
        raise ReadingError("expected at least one basket, got no baskets: the table is blank")
    rule, schema = detect_layout(table, options)
    if options.fill_down and (rule.layout == "lines" or not schema.id_columns):
        raise ReadingError(
            "fill_down requires a long table or a matrix with a basket column, got layout "
            f"{rule.layout!r} by the rule {rule.name!r}"
        )
    row_filter = RowFilter(schema, options)
    entries = schema.extract_entries(row_filter)
    basket_by_row, first_rows = _group_rows(row_filter)
    # The items of a matrix keep the order of its columns.
    labels = Labels(entries.values if rule.layout == "matrix" else sort_labels(entries.values))
    item_indices = labels.get_indices(entries.values)[entries.codes]
    basket_indices = basket_by_row[entries.rows]
    sets = Sets.from_pairs(basket_indices, item_indices, len(first_rows))
    name_column = _find_name_column(row_filter, rule, entries)
    if name_column is not None:
        name_cells = row_filter.get_cells([name_column])
        labels = labels.with_names(find_most_frequent_names(entries, name_cells))
    baskets = Baskets._from_sets(sets, labels, _read_basket_ids(row_filter, first_rows))
    if options.count_column is not None:
        baskets = baskets._repeat_rows(_read_basket_counts(row_filter, basket_by_row, first_rows))
    baskets.reading = _build_parse_report(row_filter, rule, name_column)
    entry_counts = np.bincount(basket_indices, minlength=len(first_rows))
    return ParseResult(baskets, entry_counts, len(basket_indices) - len(sets.indices))


def _group_rows(row_filter: RowFilter) -> tuple[Array, Array]:
    """Return the basket index of each row and the first row of each basket, in file order."""
    rows = row_filter.rows
    basket_by_row = np.zeros(row_filter.table.height, CODE_DTYPE)
    if not row_filter.is_grouped_by_id:
        basket_by_row[rows] = np.arange(len(rows))
        return basket_by_row, rows
    id_codes = row_filter.id_codes
    first_rows = np.full(id_codes.max(initial=-1) + 1, row_filter.table.height, CODE_DTYPE)
    np.minimum.at(first_rows, id_codes, rows)
    order = np.argsort(first_rows, kind="stable")
    ranks = np.empty(len(order), CODE_DTYPE)
    ranks[order] = np.arange(len(order))
    basket_by_row[rows] = ranks[id_codes]
    return basket_by_row, first_rows[order]


def _read_basket_ids(row_filter: RowFilter, first_rows: Array) -> Array | None:
    """Return each basket's id, as a tuple for a composite key, or None without an id column."""
    id_arrays = [
        row_filter.get_cells([column]).get_values_at(first_rows)
        for column in row_filter.schema.id_columns
    ]
    if len(id_arrays) > 1:
        return to_object_array(list(zip(*id_arrays, strict=True)))
    return id_arrays[0] if id_arrays else None


def _find_name_column(row_filter: RowFilter, rule: LayoutRule, entries: Cells) -> int | None:
    """Return ``name_column``, or else the only unused description column if it names the items."""
    header, schema, options = row_filter.header, row_filter.schema, row_filter.options
    has_one_item_per_row = rule.layout == "long" and not row_filter.list_format
    if options.name_column is not None:
        if not has_one_item_per_row:
            raise ReadingError(
                f"name_column={options.name_column!r} requires a long table with one item per "
                f"row, got layout {rule.layout!r} with several; pass a file as names instead"
            )
        return header.get_column_index(options.name_column)
    used_columns = *schema.id_columns, *schema.item_columns, *header.get_reserved_columns(options)
    candidate_columns = [
        column
        for column in header.filter_columns(is_item_description_column_name)
        if column not in used_columns
    ]
    if (
        has_one_item_per_row
        and len(candidate_columns) == 1
        and are_item_names(entries, row_filter.get_cells(candidate_columns))
    ):
        return candidate_columns[0]
    return None


def _read_basket_counts(row_filter: RowFilter, basket_by_row: Array, first_rows: Array) -> Array:
    table, options = row_filter.table, row_filter.options
    cells = row_filter.get_cells([row_filter.header.get_column_index(options.count_column or 0)])
    requirement = f"count_column {options.count_column!r} must contain non-negative integers"
    rows_without_count = row_filter.find_rows_without(cells)
    if options.fill_down:  # like its id, a basket's count may be in its first row only
        rows_without_count = np.intersect1d(rows_without_count, first_rows)
    if len(rows_without_count):
        raise ReadingError(
            f"{requirement}, got a blank in {table.describe_row(rows_without_count[0])}"
        )
    if match := cells.find_first_cell(lambda cell: not is_count(cell)):
        row, cell = match
        raise ReadingError(f"{requirement}, got {cell!r} in {table.describe_row(row)}")
    count_by_code = np.array([parse_number(cell) for cell in cells.values], float)
    basket_counts = count_by_code[cells.get_codes_at(first_rows)]
    is_inconsistent = count_by_code[cells.codes] != basket_counts[basket_by_row[cells.rows]]
    if is_inconsistent.any():
        cell_index = np.argmax(is_inconsistent)
        row = cells.rows[cell_index]
        raise ReadingError(
            f"count_column {options.count_column!r} must be constant within a basket, got "
            f"{count_by_code[cells.codes[cell_index]]:.0f} in {table.describe_row(row)} after "
            f"{basket_counts[basket_by_row[row]]:.0f}; it counts the occurrences of a whole "
            "basket, and item quantities are not used"
        )
    return basket_counts


def _build_parse_report(
    row_filter: RowFilter, rule: LayoutRule, name_column: int | None
) -> ParseReport:
    header, table = row_filter.header, row_filter.table
    count_column = row_filter.options.count_column
    columns_by_role = {
        "basket": row_filter.schema.id_columns,
        "items": row_filter.schema.item_columns,
        "names": () if name_column is None else (name_column,),
        "counts": () if count_column is None else header.get_column_indices([count_column]),
    }
    used_columns = {column for columns in columns_by_role.values() for column in columns}
    columns_by_role["not used"] = tuple(
        column for column in header.named_columns if column not in used_columns
    )

    def get_name_or_number(column: int) -> object:
        name = header.get_name(column)
        return column + 1 if name is None else name

    leading_row_count = table.first_row_number - 1
    skipped_counts = {"at the top": leading_row_count} if leading_row_count > 0 else {}
    return ParseReport(
        layout=rule.layout,
        rule=rule.name,
        separator=None if table.separator is None else get_separator_name(table.separator),
        lists=row_filter.list_format,
        header=None if header.row is None else header.row + table.first_row_number,
        columns={
            role: list(map(get_name_or_number, columns))
            for role, columns in columns_by_role.items()
            if columns
        },
        rows=len(row_filter.rows),
        skipped=skipped_counts | dict(row_filter.skipped_counts),
    )
