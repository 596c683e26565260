"""Display names for item codes, from a column of the table or from a separate source."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from repro.data.errors import ReadingError, Suggestion
from repro.data.labels import Item, Labels, normalize_label
from repro.io.formats.files import read_file_table
from repro.io.formats.table import Cells, RowTable, Table, as_text
from repro.io.layouts.column_patterns import is_description_column_name
from repro.io.layouts.schema import get_widest_row
from repro.io.options import Column, ReadOptions
from repro.numerics.arrays import Array
lazy from repro.io.formats.frames import read_frame_table

# Items are occasionally renamed, but this fraction of rows has its item's most frequent name.
_MIN_AGREEMENT_FRACTION = 0.9
_CODE_AND_NAME_PATTERN = re.compile(r'([^\s,;|"]+)(?: +([^\s,;|][^\t]*))?')


class _ItemNameCounts(NamedTuple):
    """The number of rows that contain each distinct pair of an item and a name."""

    item_codes: Array
    name_codes: Array
    row_counts: Array


def _count_item_name_pairs(item_cells: Cells, name_cells: Cells) -> _ItemNameCounts:
    name_codes = name_cells.get_codes_at(item_cells.rows)
    has_name = name_codes >= 0
    name_count = len(name_cells.values)
    pair_codes = item_cells.codes[has_name].astype(np.int64) * name_count + name_codes[has_name]
    distinct_pair_codes, row_counts = np.unique(pair_codes, return_counts=True)
    return _ItemNameCounts(*np.divmod(distinct_pair_codes, max(name_count, 1)), row_counts)


def find_most_frequent_names(item_cells: Cells, name_cells: Cells) -> dict[Item, str]:
    """Return each item's most frequent name. A tie selects the lexicographically last one."""
    pairs = _count_item_name_pairs(item_cells, name_cells)
    names = [as_text(name_cells.values[code]) for code in pairs.name_codes.tolist()]
    ranking = sorted(zip(pairs.row_counts.tolist(), names, pairs.item_codes.tolist(), strict=True))
    return {item_cells.values[item_code]: name for _, name, item_code in ranking}


def are_item_names(item_cells: Cells, name_cells: Cells) -> bool:
    """Return whether ``name_cells`` map about one-to-one to items, unlike notes or categories."""
    pairs = _count_item_name_pairs(item_cells, name_cells)
    max_row_counts = np.zeros(len(item_cells.values), np.int64)
    np.maximum.at(max_row_counts, pairs.item_codes, pairs.row_counts)
    is_consistent = max_row_counts.sum() >= _MIN_AGREEMENT_FRACTION * pairs.row_counts.sum()
    return bool(is_consistent and 2 * len(name_cells.values) > len(item_cells.values))


def read_names(
    source: Any, labels: Labels, name_column: Column | None, encoding: str
) -> dict[Item, str]:
    """Return the names of ``labels`` from a mapping, a frame or a file of codes and names."""
    item_by_text = {normalize_label(as_text(item)): item for item in labels.items}
    if isinstance(source, str | os.PathLike):
        table = _read_names_file(Path(source), encoding, item_by_text)
    elif isinstance(source, Mapping) or hasattr(source, "to_frame"):
        table = RowTable(source.items())
    else:
        table = read_frame_table(source)
    rows = np.arange(int(table.has_header), table.height)
    items_by_column = [
        table.get_cells([column], rows).map_values(lambda cell: item_by_text.get(as_text(cell)))
        for column in range(table.width)
    ]
    code_column = max(
        range(table.width), key=lambda column: len(items_by_column[column].values), default=None
    )
    if code_column is None or not items_by_column[code_column].values:
        raise ReadingError(
            f"names must contain item labels such as {labels.items[:3]}, but none of its "
            f"{len(rows):,} rows does"
        )
    name_cells = table.get_cells([_find_name_column(table, code_column, name_column)], rows)
    return find_most_frequent_names(items_by_column[code_column], name_cells)


def _read_names_file(path: Path, encoding: str, item_by_text: Mapping[str, Item]) -> Table:
    """Read a table, or lines of a code, a space and a name that may contain unquoted commas."""
    options = ReadOptions(layout="lines", encoding=encoding)
    table = read_file_table(path, replace(options, separator="none", quotes=False))
    if table.separator is None:  # not a text file
        return table
    rows = table.get_rows(range(table.height))
    matches = [_CODE_AND_NAME_PATTERN.fullmatch(row[0]) for row in rows if row]
    pairs = [match.groups() for match in matches if match]
    if all(matches[1:]) and any(code in item_by_text for code, _ in pairs):
        return RowTable(pairs)
    return read_file_table(path, options)


def _find_name_column(table: Table, code_column: int, name_column: Column | None) -> int:
    header = get_widest_row(table)
    if name_column is not None:
        return header.get_column_index(name_column)
    other_columns = [column for column in header.named_columns if column != code_column]
    description_columns = [
        column for column in other_columns if is_description_column_name(header.get_name(column))
    ]
    candidate_columns = description_columns or other_columns
    if len(candidate_columns) == 1:
        return candidate_columns[0]
    if not candidate_columns:
        raise ReadingError(
            "names must have a column of codes and a column of names, got only the codes in "
            f"column {code_column + 1}"
        )
    references = list(map(header.get_reference, candidate_columns[:5]))
    raise ReadingError(
        f"name_column is ambiguous: any of the columns {references} could contain the names",
        *(Suggestion("if that column does", name_column=reference) for reference in references),
    )
