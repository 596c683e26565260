"""The CSV format of ``repro sample``, which round-trips any labels exactly.

    sample,item 1,item 2
    1,tea,'=1+1
    2

A label that a spreadsheet or a reader would change is prefixed with an apostrophe. It then has
Python's escapes for unprintable characters, and for a semicolon that no word follows.
"""

import csv
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import IO

from repro.data.labels import Item, normalize_label

LEADING_COLUMN_NAMES = "sample", "item 1"
HEADER_PATTERN = re.compile(r'\s*"?sample"?\s*?([,;\t|])\s*"?item 1\b', re.IGNORECASE)
_ESCAPE_PREFIX = "'"
# Spreadsheets preserve words, short numbers and codes such as 22423 or 85123A,
_SAFE_LABEL_PATTERN = re.compile(r"[^\W\d_].*|0|[1-9][0-9]{0,10}|[0-9]{3,}[A-Za-z]+")
_MONTH_REGEX = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
# except for words that they convert to a boolean or a date.
_BOOLEAN_OR_DATE_PATTERN = re.compile(
    rf"true|false|({_MONTH_REGEX})[a-z]*[ ./-]*\d[\d ,./-]*", re.IGNORECASE
)
# A spreadsheet that splits on semicolons starts a new cell there, which could be a formula. Quoting
# does not prevent that: the spreadsheet recognizes a quote only at the start of a cell.
_UNSAFE_SEMICOLON_PATTERN = re.compile(r";(?! *[^\W\d_])")


def write_samples(
    baskets: Sequence[Sequence[Item]], file: IO[str], names: Mapping[Item, str] | None = None
) -> None:
    """Write ``baskets`` to ``file``. Any ``names`` follow the items in separate columns."""
    cell_by_item = {item: escape_label(str(item)) for item in set(chain.from_iterable(baskets))}
    for cell, item_count in Counter(cell_by_item.values()).most_common(1):
        if item_count > 1:
            raise ValueError(
                f"CSV output needs distinct text for each item, got {item_count} items that are "
                f"written as {cell}; use --json"
            )
    width = max([1, *map(len, baskets)])
    header = [*LEADING_COLUMN_NAMES, *(f"item {number}" for number in range(2, width + 1))]
    if names:
        header += [f"name {number}" for number in range(1, width + 1)]
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(header)
    for sample_number, basket in enumerate(baskets, 1):
        row = [sample_number, *map(cell_by_item.__getitem__, basket)]
        if names and basket:
            row += [""] * (width - len(basket))
            row += [escape_label(names[item]) if item in names else "" for item in basket]
        writer.writerow(row)


def escape_label(label: str) -> str:
    """Return the CSV cell for ``label``, which is unchanged if spreadsheets preserve it."""
    is_canonical = normalize_label(label) == label
    characters = [_escape_character(character, is_canonical) for character in label]
    if label.endswith(" "):
        characters[-1] = r"\x20"
    escaped_label = _UNSAFE_SEMICOLON_PATTERN.sub(r"\\x3b", "".join(characters))
    # A backslash needs escaping only in a cell that has the prefix.
    is_unchanged = escaped_label == label.replace("\\", "\\\\")
    if (
        is_unchanged
        and _SAFE_LABEL_PATTERN.fullmatch(label)
        and not _BOOLEAN_OR_DATE_PATTERN.fullmatch(label)
    ):
        return label
    return _ESCAPE_PREFIX + escaped_label


def _escape_character(character: str, is_canonical: bool) -> str:
    if character.isprintable() and character != "\\" and is_canonical:
        return character
    return character.encode("unicode_escape").decode()


def unescape_label(cell: str) -> str:
    """Invert ``escape_label``."""
    if not cell.startswith(_ESCAPE_PREFIX):
        return cell
    return cell[1:].encode("ascii", "backslashreplace").decode("unicode_escape")
