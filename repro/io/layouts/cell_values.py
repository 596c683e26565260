"""Parsing of cells as numbers, missing values and the presence indicators of a matrix."""

import re
from collections.abc import Callable, Iterable
from typing import Any

type PresenceParser = Callable[[Any], bool | None]
"""Maps a matrix cell to True (present), False (absent) or None (invalid)."""

_NUMBER_PATTERN = re.compile(r"[-+]?(\d+[.,]?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
_NEGATIVE_NUMBER_PATTERN = re.compile(r"[-−]\d[\d.,\s']*|\(\d[\d.,\s']*\)|\d[\d.,\s']*-")
_THOUSANDS_SEPARATED_PATTERN = re.compile(r"[1-9]\d{0,2}([.,\s']\d{3})+([.,]\d+)?")
_DIGIT_PATTERN = re.compile(r"\d")
_MISSING_VALUE_PATTERN = re.compile(r"#?n/?a|<na>|nan|null|none|\\N|#[a-z/0]+[!?]", re.IGNORECASE)
_BOOLEAN_BY_LITERAL = {"true": True, "false": False}
_PRESENT_TOKENS = "yes y t x * + ✓ ✔ ✔️ ☑ ✅ √ ja oui sí si wahr vrai verdadero"
_ABSENT_TOKENS = "no n f - – ? ✗ ✘ ☐ ❌ nein non falsch faux falso"
_PRESENCE_BY_TOKEN = {
    **dict.fromkeys(_PRESENT_TOKENS.split(), True),
    **dict.fromkeys(_ABSENT_TOKENS.split(), False),
}


def parse_number(cell: Any) -> float | None:
    """Return ``cell`` as a float, or None if it is not a number. A decimal comma is accepted."""
    if isinstance(cell, str):
        return float(cell.replace(",", ".")) if _NUMBER_PATTERN.fullmatch(cell) else None
    return float(cell) if hasattr(cell, "__float__") else None


def is_number(cell: Any) -> bool:
    return parse_number(cell) is not None


def is_count(cell: Any) -> bool:
    """Return whether ``cell`` is only digits. "1,000" and "1.000" are 1000 or 1, by locale."""
    return bool(re.fullmatch(r"\d+(\.0)?", str(cell)))


def is_word(cell: Any) -> bool:
    """Return whether ``cell`` is text without a digit, unlike most ids and codes."""
    return isinstance(cell, str) and not _DIGIT_PATTERN.search(cell)


def has_word(cell: Any) -> bool:
    """Return whether ``cell`` contains three consecutive letters or a non-ASCII character."""
    return isinstance(cell, str) and bool(re.search(r"[^\W\d_]{3}|[^\x00-\x7f]", cell))


def is_missing_token(cell: Any) -> bool:
    """Return whether ``cell`` is a conventional missing value, such as "NA" or "NULL"."""
    return isinstance(cell, str) and bool(_MISSING_VALUE_PATTERN.fullmatch(cell))


def parse_boolean(cell: Any) -> bool | None:
    """Return the truth value of 0, 1, "false", "true" or a blank, and None for any other cell."""
    if cell is None:
        return False
    number = parse_number(cell)
    if number is not None:
        return bool(number) if number in (0, 1) else None
    return _BOOLEAN_BY_LITERAL.get(str(cell).casefold())


def parse_indicator(cell: Any) -> bool | None:
    """Extend ``parse_boolean`` to check marks, and to yes and no in several languages."""
    boolean = parse_boolean(cell)
    return _PRESENCE_BY_TOKEN.get(str(cell).casefold()) if boolean is None else boolean


def parse_quantity_presence(cell: Any) -> bool | None:
    """Extend ``parse_indicator`` to quantities. A negative one is a returned item, so is absent."""
    number = parse_number(cell)
    if number is not None:
        return number > 0
    if _THOUSANDS_SEPARATED_PATTERN.fullmatch(str(cell)):
        return True
    return False if _NEGATIVE_NUMBER_PATTERN.fullmatch(str(cell)) else parse_indicator(cell)


def are_indicators(cells: Iterable[Any]) -> bool:
    return _are_parsable(parse_indicator, cells)


def are_quantities(cells: Iterable[Any]) -> bool:
    return _are_parsable(parse_quantity_presence, cells)


def _are_parsable(parse_presence: PresenceParser, cells: Iterable[Any]) -> bool:
    """Return whether all ``cells`` are valid. "NA" is, because ``missing`` can make it a blank."""
    return all(parse_presence(cell) is not None or is_missing_token(cell) for cell in cells)
