"""Detection and splitting of cells that contain a list of items."""

import ast
import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np

from repro.data.errors import ReadingError, Suggestion
from repro.io.formats.table import Cells, DictionaryEncoder, ListCell, Table
from repro.io.layouts.cell_values import is_word
from repro.io.layouts.column_patterns import is_item_list_column_name
from repro.io.layouts.row_filter import RowFilter
from repro.io.options import get_separator_character, get_separator_name

# The list literals of Python, JSON, NumPy, R and SQL.
_LIST_LITERAL_PATTERN = re.compile(
    r"frozenset\(\{(.*)\}\)|(?:c|set|frozenset)?\((.*)\)|\[(.*)\]|\{(.*)\}", re.S
)
_ELEMENT_PATTERN = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[^,\s][^,]*""")
_NUMPY_SCALAR_PATTERN = re.compile(r"""np\.\w+\(('[^']*'|"[^"]*"|[^()]*)\)""")
_CANDIDATE_ITEM_SEPARATORS = ",;|\t\n "
_MAX_SAMPLED_CELLS = 5000
# If baskets have several rows, a separator must split this many cells into known items.
_MIN_SPLIT_CELL_COUNT = 3
# In real data, at least this fraction of baskets has more than one item.
_MIN_MULTI_ITEM_FRACTION = 0.25


def is_list_literal(cell: Any) -> bool:
    return isinstance(cell, str) and bool(_LIST_LITERAL_PATTERN.fullmatch(cell))


def are_explicit_lists(cells: Sequence[Any]) -> bool:
    """Return whether ``cells`` include a ``ListCell``, or are mostly list literals."""
    sampled_cells = cells[:_MAX_SAMPLED_CELLS]
    if any(isinstance(cell, ListCell) for cell in sampled_cells):
        return True
    literals = list(filter(is_list_literal, sampled_cells))
    # Brackets alone are insufficient, because "[A1]" can be a label.
    has_list_syntax = any(re.search(r"""[,'"]|\d \d|\[\]""", literal) for literal in literals)
    return has_list_syntax and 2 * len(literals) > len(sampled_cells)


def detect_item_separators(
    cells: Sequence[Any], has_one_cell_per_basket: bool, has_plural_name: bool = False
) -> list[str]:
    """Return the probable item separators within ``cells``, the most frequent first.

    ``has_plural_name`` is whether the column has a name such as "items".
    """
    texts = [cell for cell in cells[:_MAX_SAMPLED_CELLS] if isinstance(cell, str)]
    known_items = set(texts)
    min_known_count = 1 if has_one_cell_per_basket else _MIN_SPLIT_CELL_COUNT
    cell_counts: dict[str, int] = {}
    for separator in _CANDIDATE_ITEM_SEPARATORS:
        token_lists = [
            [token.strip() for token in text.split(separator)]
            for text in texts
            if separator in text
        ]
        known_count = sum(known_items.issuperset(tokens) for tokens in token_lists)
        are_known_items = known_count >= max(len(token_lists) / 2, min_known_count)
        if separator.isspace():  # item names contain spaces too
            are_codes = not any(map(is_word, chain.from_iterable(token_lists)))
            is_plausible = (
                has_one_cell_per_basket and (has_plural_name or are_codes) and not cell_counts
            )
        else:
            is_plausible = has_one_cell_per_basket or has_plural_name
        if token_lists and (are_known_items or is_plausible):
            cell_counts[separator] = len(token_lists)
    return sorted(cell_counts, key=lambda separator: -cell_counts[separator])


def are_probable_lists(cells: Sequence[Any], has_plural_name: bool = False) -> bool:
    """Return whether ``cells`` are lists, rather than single items of which a few have commas."""
    if are_explicit_lists(cells):
        return True
    if detect_item_separators(cells, False, has_plural_name):
        return True
    separators = detect_item_separators(cells, True, has_plural_name)
    list_count = sum(separators[0] in str(cell) for cell in cells) if separators else 0
    return list_count > 0 and list_count >= _MIN_MULTI_ITEM_FRACTION * len(cells)


def split_lists(
    row_filter: RowFilter, cells: Cells, has_one_cell_per_basket: bool, detect_lists: bool
) -> Cells:
    """Return one cell per list element. Those of ``cells`` that are not lists are unchanged.

    With ``detect_lists``, tuples can be lists, and text with a probable item separator raises.
    """
    separator_name = row_filter.options.item_separator
    separator = get_separator_character(separator_name) if separator_name else separator_name
    if separator == "":
        return cells
    are_tuple_lists = (
        has_one_cell_per_basket
        and detect_lists
        and all(isinstance(cell, tuple) for cell in cells.values)
    )
    if cells.values and (are_tuple_lists or are_explicit_lists(cells.values)):
        row_filter.list_format = "lists"
        return _explode_cells(row_filter.table, cells, lambda cell: _parse_list(cell, separator))
    if separator:
        row_filter.list_format = f"lists parted by {separator!r}"
        return _explode_cells(row_filter.table, cells, lambda cell: _split_text(cell, separator))
    if detect_lists:
        _check_single_item_cells(row_filter, cells, has_one_cell_per_basket)
    return cells


def _check_single_item_cells(
    row_filter: RowFilter, cells: Cells, has_one_cell_per_basket: bool
) -> None:
    """Raise if ``cells``, for which ``item_separator`` is not set, probably need one."""
    item_columns = row_filter.schema.item_columns
    has_plural_name = len(item_columns) == 1 and is_item_list_column_name(
        row_filter.header.get_name(item_columns[0])
    )
    if separators := detect_item_separators(cells.values, has_one_cell_per_basket, has_plural_name):
        example_cell = next(cell for cell in cells.values if separators[0] in str(cell))
        raise ReadingError(
            f"item_separator is not set, but cells such as {example_cell[:60]!r} could be lists "
            "of items",
            *(
                Suggestion("if that separates the items", item_separator=name)
                for name in map(get_separator_name, separators)
            ),
            Suggestion("if each cell is one item", item_separator="none"),
        )


def _split_text(cell: Any, separator: str) -> Sequence[Any]:
    if not isinstance(cell, str):
        return [cell]
    return cell.split(None if separator == " " else separator)


def _parse_list(cell: Any, separator: str | None) -> Sequence[Any]:
    """Return the elements of a tuple or a list literal, and ``[cell]`` for any other cell."""
    if isinstance(cell, tuple):
        return cell
    match = _LIST_LITERAL_PATTERN.fullmatch(str(cell))
    if not match and not str(cell).startswith(("[", "{")):
        return [cell]
    if not match or re.search(r"[\s,]\.\.\.[\s,\]]", cell):
        raise ReadingError(
            "expected a list with a closing bracket and no ellipsis, got the truncated list "
            f"{cell[:60]!r}"
        )
    content = _NUMPY_SCALAR_PATTERN.sub(r"\1", match[match.lastindex or 0]).strip()
    if not content.startswith(("'", '"')):
        if separator:
            return _split_text(content, separator)
        if re.fullmatch(r"[\d\s.]+", content):
            return content.split()
    return [_parse_element(element) for element in _ELEMENT_PATTERN.findall(content)]


def _parse_element(element: str) -> str | None:
    """Return ``element`` without its quotes and escapes, or None if it is a null."""
    if element.strip() in ("None", "nan", "null", "NULL"):
        return None
    if len(element) < 2 or element[0] not in "'\"" or element[-1] != element[0]:
        return element
    if "\\" not in element:
        return element[1:-1]
    for parse_literal in json.loads, ast.literal_eval:
        with suppress(ValueError, SyntaxError):
            return str(parse_literal(element))
    raise ReadingError(
        f"expected a JSON or Python string as a list element, got an invalid escape in "
        f"{element[:60]}"
    )


def _explode_cells(table: Table, cells: Cells, split_cell: Callable[[Any], Sequence[Any]]) -> Cells:
    """Replace each cell with its elements, calling ``split_cell`` once per distinct value."""
    element_lists = list(map(split_cell, cells.values))
    encoder = DictionaryEncoder()
    element_codes = encoder.encode_values(chain.from_iterable(element_lists))
    list_lengths = np.fromiter(map(len, element_lists), np.int64, len(element_lists))
    cell_offsets = (np.cumsum(list_lengths) - list_lengths)[cells.codes]
    cell_lengths = list_lengths[cells.codes]
    output_offsets = np.cumsum(cell_lengths) - cell_lengths
    indices_in_list = np.arange(cell_lengths.sum()) - np.repeat(output_offsets, cell_lengths)
    codes = element_codes[np.repeat(cell_offsets, cell_lengths) + indices_in_list]
    return table.normalize_cells(Cells(np.repeat(cells.rows, cell_lengths), codes, encoder.values))
