"""Candidate options for a table that matches no rule. ``suggestions`` tries and ranks them."""

from collections import Counter
from collections.abc import Iterator
from itertools import combinations
from statistics import median

from repro.data.errors import Suggestion
from repro.io.formats.table import Table, as_text
from repro.io.layouts import headers, list_cells
from repro.io.layouts.cell_values import is_count, is_missing_token, parse_boolean, parse_indicator
from repro.io.layouts.column_patterns import (
    has_item_keyword,
    is_attribute_column_name,
    is_count_column_name,
    is_id_column_name,
    is_key_column_name,
)
from repro.io.layouts.schema import Header, get_first_row, get_widest_row
from repro.io.options import ReadOptions, UnknownLayoutError, merge_suggestions

_MAX_CANDIDATE_ID_COLUMNS = 3
# A column with a larger median probably contains ids or item codes, not counts.
MAX_MEDIAN_COUNT = 9


def build_layout_error(table: Table, options: ReadOptions, reason: str) -> UnknownLayoutError:
    """Return an error that states ``reason``, with the candidate options in order of preference."""
    header = headers.infer_header(table, options)
    long_suggestions = list(_propose_long_layouts(header, options))
    lines_suggestions = list(_propose_lines_layouts(header, options))
    matrix_suggestions = list(_propose_matrix_layouts(header))
    # An optional last column gives two row lengths.
    is_ragged = len(set(map(len, header.data_rows))) > 2
    if is_ragged and header.row is None and not (options.layout or options.referenced_columns):
        long_suggestions = []
    has_row_ids = header.row is None and _are_distinct(header.get_column_values(0))
    if is_ragged or has_row_ids or "item_column" in lines_suggestions[0].options:
        suggestions = lines_suggestions + matrix_suggestions + long_suggestions
    else:
        suggestions = matrix_suggestions + long_suggestions + lines_suggestions
    suggestions += propose_present_values(get_widest_row(table))
    allowed_suggestions = [
        suggestion
        for suggestion in suggestions
        if options.layout in (None, suggestion.options.get("layout", "long"))
    ]
    first_cells = header.names or get_first_row(table).names
    return UnknownLayoutError(
        f"no layout rule matches the table that starts with {first_cells[:12]}: {reason}",
        *allowed_suggestions,
    )


def propose_count_column(header: Header, column: int) -> list[Suggestion]:
    """Suggest ``column`` as ``count_column`` if it has small integers or a name such as "count"."""
    cells = header.get_column_values(column)
    are_small_counts = (
        all(map(is_count, cells)) and median(map(float, cells or [0])) <= MAX_MEDIAN_COUNT
    )
    if not (are_small_counts or is_count_column_name(header.get_name(column))):
        return []
    reference = header.get_reference(column)
    return [Suggestion(f"if column {reference!r} counts the baskets", count_column=reference)]


def propose_present_values(header: Header) -> list[Suggestion]:
    """If most columns contain the same two values, suggest each as ``present_value``."""
    value_sets = [set(header.get_column_values(column)) for column in range(header.width)]
    binary_columns = [
        column for column, value_set in enumerate(value_sets) if 1 <= len(value_set) <= 2
    ]
    value_counts = Counter(
        cell for column in binary_columns for cell in header.get_column_values(column)
    )
    values = [value for value, _ in reversed(value_counts.most_common(2))]  # the rarer one first
    matching_count = sum(value_sets[column] <= set(values) for column in binary_columns)
    if matching_count < max(2, len(value_sets) / 2) or False in map(parse_boolean, values):
        return []
    # An indicator value, unlike an attribute value, occurs in several columns.
    values = [value for value in values if sum(value in value_set for value_set in value_sets) > 1]
    return [
        Suggestion("if that value means present", layout="matrix", present_value=as_text(value))
        for value in values
        if parse_indicator(value) is not False and not is_missing_token(value)
    ]


def _are_distinct(cells: list[object]) -> bool:
    return len(set(cells)) == len(cells)


def _propose_matrix_layouts(header: Header) -> Iterator[Suggestion]:
    matrix_suggestion = Suggestion("if each column is an item", layout="matrix")
    is_rectangular = header.data_rows and median(header.data_row_lengths) >= header.width
    if is_rectangular and not (header.names and header.has_wider_rows):
        for column in header.filter_columns(is_count_column_name):
            for count_suggestion in propose_count_column(header, column):
                yield merge_suggestions(matrix_suggestion, count_suggestion, ReadOptions())
        yield matrix_suggestion


def _propose_long_layouts(header: Header, options: ReadOptions) -> Iterator[Suggestion]:
    columns = [column for column in range(header.width) if header.get_column_values(column)]
    # Columns with the name of an id or an attribute are the last to be tried as items.
    fallback_item_columns = sorted(
        columns, key=lambda column: is_attribute_column_name(header.get_name(column))
    )
    if options.item_column is None:
        item_columns = header.filter_columns(has_item_keyword)
    else:
        item_columns = header.find_columns(options.item_column)
    if options.id_columns:
        keys = [list(header.get_column_indices(options.id_columns))]
    else:
        keys = _propose_keys(header, [column for column in columns if column not in item_columns])
    for key_columns in keys:
        is_composite = len(key_columns) > 1
        references = list(map(header.get_reference, key_columns))
        unused_columns = [
            column for column in item_columns or fallback_item_columns if column not in key_columns
        ]
        for item_column in unused_columns[: 1 if is_composite else 2]:
            yield Suggestion(
                "if a basket is those columns together" if is_composite else "for a long table",
                basket_column=references if is_composite else references[0],
                item_column=header.get_reference(item_column),
            )


def _propose_keys(header: Header, columns: list[int]) -> list[list[int]]:
    """Return candidate basket keys among ``columns``: single columns first, and then pairs."""
    id_columns = [column for column in columns if is_key_column_name(header.get_name(column))]
    id_columns.sort(key=lambda column: not is_id_column_name(header.get_name(column)))
    id_columns = (id_columns or columns)[:_MAX_CANDIDATE_ID_COLUMNS]
    column_pairs = combinations(dict.fromkeys(id_columns + columns[:2]), 2)
    return [[column] for column in id_columns] + [sorted(pair) for pair in column_pairs]


def _propose_lines_layouts(header: Header, options: ReadOptions) -> Iterator[Suggestion]:
    header_option = {"header": True} if header.row is not None and not options.header else {}
    base_suggestion = Suggestion("if each row is one basket", layout="lines", **header_option)
    list_columns = [
        column
        for column in range(header.width)
        if list_cells.are_probable_lists(header.get_column_values(column))
    ]
    if len(list_columns) == 1 and not options.referenced_columns:
        column_suggestion = Suggestion("", item_column=header.get_reference(list_columns[0]))
        base_suggestion = merge_suggestions(base_suggestion, column_suggestion, options)
        yield base_suggestion
    first_cells = header.get_column_values(0)
    is_disjoint = header.table.width > 2 and header.values_after_first_column.isdisjoint(
        first_cells
    )
    if not options.referenced_columns and (_are_distinct(first_cells) or is_disjoint):
        yield Suggestion(
            "if each row is an id and its items",
            layout="lines",
            basket_column=header.get_reference(0),
            **header_option,
        )
    for column in sorted({0, header.width - 1}):
        for count_suggestion in propose_count_column(header, column):
            yield merge_suggestions(base_suggestion, count_suggestion, options)
    is_header_unspecified = options.header is None and not header_option
    if is_header_unspecified and not get_first_row(header.table).has_name_in_data:
        yield Suggestion("if each row below the first is one basket", layout="lines", header=True)
    yield base_suggestion
