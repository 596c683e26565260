"""Detection of the separator of a delimited text file."""

import re
from collections.abc import Sequence

from repro.data.errors import ReadingError, Suggestion
from repro.io import sample_csv
from repro.io.formats.table import HEADER_SEARCH_ROWS
from repro.io.options import get_separator_name

_CANDIDATE_SEPARATORS = ",;\t|"
_QUOTED_CELL_PATTERN = re.compile(r'"(?:[^"]|"")*"')
_PADDED_SEPARATOR_PATTERN = re.compile(r"\s*([,;|])\s*")
_SINGLE_LIST_PATTERN = re.compile(r"\s*(\[[^\[\]]*\]|\{[^{}]*\})?\s*")
# A candidate is selected if it occurs in this many times as many lines as any other candidate,
_MIN_LINE_COUNT_RATIO = 4
# and in this fraction as many lines as a space does. A rarer one could be part of a few labels.
_MIN_RATIO_TO_SPACES = 1 / 20


def detect_separator(lines: Sequence[str], suffix: str) -> str:
    """Return the separator of ``lines``, or "" if each line is one cell."""
    for line in lines[:HEADER_SEARCH_ROWS]:
        # The labels of a sample may contain any separator, so only its header is reliable.
        if match := sample_csv.HEADER_PATTERN.match(line):
            return match[1]
    text = "".join(lines)
    if all(map(_SINGLE_LIST_PATTERN.fullmatch, lines)):
        return ""
    if re.search(r"\d +\d", text) and re.fullmatch(r"[\d\s]*", text):
        return " "
    stripped_lines = list(map(_strip_quotes_and_padding, lines))
    line_counts = {
        separator: sum(separator in line for line in stripped_lines)
        for separator in _CANDIDATE_SEPARATORS + " "
    }
    ranking = sorted(_CANDIDATE_SEPARATORS, key=lambda separator: -line_counts[separator])
    best_separator, second_separator = ranking[:2]
    best_count, second_count = line_counts[best_separator], line_counts[second_separator]
    if not best_count and line_counts[" "] and suffix not in (".csv", ".tsv"):
        return " "
    if not best_count and all("::" in line for line in stripped_lines if line):  # as in MovieLens
        return ":"
    is_dominant = best_count >= _MIN_LINE_COUNT_RATIO * second_count
    if is_dominant and best_count >= _MIN_RATIO_TO_SPACES * line_counts[" "]:
        return best_separator
    consistent_separators = [
        separator
        for separator in _CANDIDATE_SEPARATORS
        if line_counts[separator] and _has_constant_count(stripped_lines, separator)
    ]
    if len(consistent_separators) == 1:
        return consistent_separators[0]
    if 0 < second_count < best_count and (
        _is_punctuation(text, second_separator, best_separator)
        or _is_header_separator(stripped_lines, best_separator, second_separator)
    ):
        return best_separator

    names = [get_separator_name(separator) for separator, count in line_counts.items() if count]
    suggestions = [Suggestion("if that separates the cells", separator=name) for name in names]
    if not best_count:
        suggestions.append(Suggestion("if each line is one cell", separator="none"))
    raise ReadingError(
        f"separator is ambiguous: the lines contain {names}, which could separate the cells or be "
        "part of the labels",
        *suggestions,
    )


def _strip_quotes_and_padding(line: str) -> str:
    """Replace each quoted cell of ``line`` with "x", and remove the spaces around separators."""
    return _PADDED_SEPARATOR_PATTERN.sub(r"\1", _QUOTED_CELL_PATTERN.sub("x", line)).strip(" \r\n")


def _has_constant_count(lines: Sequence[str], separator: str) -> bool:
    return len({line.count(separator) for line in lines if line}) == 1


def _is_punctuation(text: str, character: str, separator: str) -> bool:
    """Return whether a space always follows ``character`` and never follows ``separator``."""
    return text.count(character) == text.count(character + " ") and separator + " " not in text


def _is_header_separator(lines: Sequence[str], separator: str, other_separator: str) -> bool:
    """Return whether a leading line has only ``separator``, as often as each line below it."""
    for index, line in enumerate(lines[:HEADER_SEARCH_ROWS]):
        if other_separator not in line and separator in line:
            return _has_constant_count(lines[index:], separator)
    return False
