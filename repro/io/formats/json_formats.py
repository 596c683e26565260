"""JSON and JSON Lines."""

import json
import re
import reprlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from repro.data.errors import ReadingError, Suggestion
from repro.io.formats.conversions import (
    describe_nested_list_conversion,
    describe_nested_object_conversions,
)
from repro.io.formats.decompression import FileContent
from repro.io.formats.table import RowTable, Table, as_cell
from repro.io.formats.text import open_text_stream
from repro.io.layouts.column_patterns import (
    has_item_keyword,
    is_item_column_name,
    is_item_list_column_name,
)
from repro.io.options import ReadOptions, to_column_list


def _build_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Reject a duplicate key, for which ``json`` would keep only the last basket."""
    json_object = dict(pairs)
    if len(json_object) < len(pairs):
        key, count = Counter(key for key, _ in pairs).most_common(1)[0]
        raise ReadingError(f"expected unique keys in a JSON object, got {key!r} {count} times")
    return json_object


# Numbers are kept as text, like every label from a file.
_DECODER = json.JSONDecoder(
    object_pairs_hook=_build_object,
    parse_int=str,
    parse_float=str,
    parse_constant=lambda name: None,
)
_NON_WHITESPACE_PATTERN = re.compile(r"\S")


@dataclass(frozen=True)
class _JsonSource:
    """The context that an error message needs to show a conversion of the file."""

    content: FileContent
    options: ReadOptions
    records_code: str = "json.load(file)"
    """A Python expression in ``file`` that evaluates to the records."""


def read_json(content: FileContent, options: ReadOptions) -> Table:
    values = _decode_values(open_text_stream(content.data, options.encoding).read())
    if len(values) == 1 and (content.suffix == ".json" or _is_list_of_rows(values[0])):
        table = _convert_document(values[0], _JsonSource(content, options))
    else:
        source = _JsonSource(content, options, "map(json.loads, filter(str.strip, file))")
        table = _convert_rows(values, source)
    table.keeps_blank_rows = True
    return table


def _decode_values(text: str) -> list[Any]:
    """Decode consecutive JSON values, which covers both JSON and JSON Lines."""
    values = []
    offset = 0
    try:
        while match := _NON_WHITESPACE_PATTERN.search(text, offset):
            value, offset = _DECODER.raw_decode(text, match.start())
            values.append(value)
    except (json.JSONDecodeError, RecursionError) as error:
        raise ReadingError(
            f"expected JSON or JSON Lines, got truncated or invalid data ({error})"
        ) from None
    return values


def _convert_document(document: Any, source: _JsonSource) -> Table:
    if isinstance(document, list):
        return _convert_rows(document, source)
    if not isinstance(document, dict):
        raise ReadingError(
            f"expected a JSON list or object of baskets, got the scalar {reprlib.repr(document)}"
        )
    if {"columns", "data"} <= document.keys():  # pandas' orient="split"
        records = [dict(zip(document["columns"], row, strict=False)) for row in document["data"]]
        records_code = "pandas.read_json(file, orient='split').to_dict('records')"
        return _convert_rows(records, replace(source, records_code=records_code))
    if keys := [key for key, value in document.items() if _is_list_of_rows(value)]:
        if len(keys) > 1:
            raise ReadingError(
                f"expected one list of rows in the JSON object, got {len(keys)} under the keys "
                f"{reprlib.repr(keys)}; save the list of baskets in a separate file"
            )
        records_code = f"json.load(file)[{keys[0]!r}]"
        return _convert_rows(document[keys[0]], replace(source, records_code=records_code))
    if all(isinstance(value, dict) for value in document.values()):
        _check_outer_keys_are_columns(document, source)
        return _convert_column_objects(document)
    for key, value in document.items():
        if not isinstance(value, list):
            raise ReadingError(
                "expected a JSON object that maps column names to cells or basket ids to lists of "
                f"items, got {reprlib.repr(value)} under the key {key!r}"
            )
    if _is_column_oriented(document, source.options):
        return _build_table_with_header(list(document), list(zip(*document.values(), strict=True)))
    return _build_table_with_header(["id", "items"], list(document.items()))


def _is_list_of_rows(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], list | dict)


def _is_column_oriented(document: dict[str, list[Any]], options: ReadOptions) -> bool:
    """Return whether ``document`` is {column: cells} rather than {basket: items}."""
    if len(set(map(len, document.values()))) > 1 or options.layout == "lines":
        return False
    if options.layout or options.id_columns or options.item_column:
        return True
    keys = list(document)
    suggestions = [Suggestion("if each list is a basket under its id", layout="lines")]
    if len(keys) > 1:
        suggestions += [
            Suggestion("if the lists are columns", basket_column=keys[0], item_column=keys[1]),
            Suggestion("if each list is an item's indicator column", layout="matrix"),
        ]
    raise ReadingError(
        f"layout is ambiguous: every list in the JSON object has length {len(document[keys[0]])}, "
        "so the lists could be baskets or columns",
        *suggestions,
    )


def _check_outer_keys_are_columns(document: dict[str, Any], source: _JsonSource) -> None:
    """Reject an object of objects unless an outer key names the item column.

    pandas writes {column: {row: cell}} by default, and other programs {basket: {item: count}}.
    """
    if not document or source.options.item_column is not None:
        return
    if any(is_item_column_name(key) or is_item_list_column_name(key) for key in document):
        return
    raise ReadingError(
        "a JSON object of objects is ambiguous: an outer key such as "
        f"{next(iter(document))!r} could be a basket or an item. "
        + describe_nested_object_conversions(source.content, source.options.encoding)
    )


def _convert_column_objects(columns: dict[str, dict[str, Any]]) -> Table:
    """Convert {column: {row: cell}} to a table whose first column contains the row keys."""
    row_keys = dict.fromkeys(key for column in columns.values() for key in column)
    rows = [[key, *(column.get(key) for column in columns.values())] for key in row_keys]
    return _build_table_with_header(["", *columns], rows)


def _convert_rows(rows: list[Any], source: _JsonSource) -> Table:
    if rows and all(isinstance(row, dict) for row in rows):
        names = list(dict.fromkeys(name for row in rows for name in row))
        _check_items_are_not_objects(rows, names, source)
        return _build_table_with_header(names, [[row.get(name) for name in names] for row in rows])
    for row_number, row in enumerate(rows, 1):
        if not isinstance(row, list):
            raise ReadingError(
                f"JSON entries must be all lists or all objects, got {reprlib.repr(row)} as entry "
                f"{row_number}"
            )
    return RowTable(list(map(as_cell, row)) for row in rows)


def _check_items_are_not_objects(
    records: list[dict[str, Any]], names: list[str], source: _JsonSource
) -> None:
    """Reject records whose items can only be in a list of objects. Other such lists are unused."""
    first_elements: dict[str, Any] = {}
    for record in records:
        for name, value in record.items():
            if isinstance(value, list) and value:
                first_elements.setdefault(name, value[0])
    nested_names = [
        name for name, element in first_elements.items() if isinstance(element, dict) and element
    ]
    options = source.options
    if options.item_column is not None:
        candidate_names = [name for name in nested_names if name == options.item_column]
    else:
        ignored_columns = to_column_list(options.ignore_columns)
        candidate_names = [name for name in nested_names if name not in ignored_columns]
        other_names = [name for name in names if name not in nested_names]
        if any(name in first_elements or has_item_keyword(name) for name in other_names):
            return
    if not candidate_names:
        return
    column_name = next(filter(has_item_keyword, candidate_names), candidate_names[0])
    keys = list(first_elements[column_name])
    item_key = next(filter(is_item_column_name, keys), keys[0])
    conversion = describe_nested_list_conversion(
        source.content, options.encoding, source.records_code, column_name, item_key
    )
    raise ReadingError(
        f"expected lists of items under {column_name!r}, got lists of nested objects with the keys "
        f"{keys}. {conversion}"
    )


def _build_table_with_header(names: list[str], rows: Sequence[Sequence[Any]]) -> Table:
    table = RowTable(list(map(as_cell, row)) for row in [names, *rows])
    table.has_header = True
    table.first_row_number = 0
    return table
