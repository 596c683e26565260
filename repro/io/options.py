"""The options of ``read_baskets``, and the suggestions and errors that refer to them."""

import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from repro.data.errors import ReadingError, Suggestion

type Column = str | int
"""A column name, or a 1-based column number."""
type Columns = Column | Sequence[Column]

LAYOUTS = "lines", "long", "matrix"
SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|", "space": " ", "none": ""}


@dataclass(frozen=True)
class ReadOptions:
    """The options of ``read_baskets``. The layout rules infer those that are None."""

    layout: str | None = None
    header: bool | None = None
    basket_column: Columns | Literal[False] | None = None
    item_column: Column | None = None
    name_column: Column | None = None
    count_column: Column | None = None
    ignore_columns: Columns = ()
    item_separator: str | None = None
    missing: str | None = None
    present_value: str | float | None = None
    fill_down: bool = False
    drop_incomplete: bool = False
    keep_blank_rows: bool | None = None
    separator: str | None = None
    quotes: bool | None = None
    encoding: str = "utf-8-sig"
    sheet: str | None = None
    skip_rows: int = 0

    @property
    def id_columns(self) -> list[Column]:
        """``basket_column`` as a list without duplicates."""
        if self.basket_column is None or self.basket_column is False:
            return []
        return list(dict.fromkeys(to_column_list(self.basket_column)))

    @property
    def referenced_columns(self) -> list[Column]:
        """Every column that an option refers to."""
        optional_columns = self.item_column, self.name_column, self.count_column
        specified_columns = [column for column in optional_columns if column is not None]
        return [*self.id_columns, *specified_columns, *to_column_list(self.ignore_columns)]

    def check_values(self) -> None:
        """Raise ``ValueError`` if an option is invalid, or contradicts another."""
        if self.layout not in (None, *LAYOUTS):
            raise ValueError(f"layout must be one of {', '.join(LAYOUTS)}, got {self.layout!r}")
        if len(get_separator_character(self.separator or "")) > 1:
            raise ValueError(
                f"separator must be one character or one of {', '.join(SEPARATORS)}, "
                f"got {self.separator!r}"
            )
        for name in "header", "keep_blank_rows", "quotes", "fill_down":
            value = getattr(self, name)
            if not (value is None or isinstance(value, bool)):  # pandas' header=0 means True
                raise ValueError(f"{name} must be True or False, got {value!r}")
        if self.layout == "matrix" and self.item_column is not None:
            raise ValueError(
                "item_column must be None for layout 'matrix', which has a column for each item, "
                f"got {self.item_column!r}"
            )
        if self.present_value is not None and self.layout != "matrix":
            raise ValueError(f"present_value requires layout 'matrix', got {self.layout!r}")
        try:
            "".encode(self.encoding)
        except LookupError:
            raise ValueError(
                "encoding must be a text encoding such as utf-8, cp1252 or utf-16, "
                f"got {self.encoding!r}"
            ) from None


def to_column_list(columns: Columns) -> list[Column]:
    if isinstance(columns, str) or not isinstance(columns, Iterable):
        return [columns]
    return list(columns)


def get_separator_character(name: str) -> str:
    return SEPARATORS.get(name, name)


def get_separator_name(separator: str) -> str:
    name_by_character = {character: name for name, character in SEPARATORS.items()}
    return name_by_character.get(separator, separator)


def is_general_suggestion(suggestion: Suggestion) -> bool:
    """Return whether ``suggestion`` has an option that fits almost any table, so it ranks last."""
    options = suggestion.options
    has_composite_key = len(to_column_list(options.get("basket_column", ()))) > 1
    return has_composite_key or "fill_down" in options or "present_value" in options


def merge_suggestions(
    base: Suggestion, extension: Suggestion, current_options: ReadOptions
) -> Suggestion:
    """Combine ``base`` and ``extension``. Columns that ``current_options`` ignores stay ignored."""
    options = base.options | extension.options
    ignored_columns = to_column_list(current_options.ignore_columns)
    if "ignore_columns" in extension.options and ignored_columns:
        added_columns = to_column_list(extension.options["ignore_columns"])
        options["ignore_columns"] = list(dict.fromkeys(ignored_columns + added_columns))
    condition = ", and ".join(filter(None, [base.condition, extension.condition]))
    return Suggestion(condition, **options)


def format_flags(options: Mapping[str, Any]) -> str:
    """Return ``options`` as command-line flags."""
    flags = []
    for name, value in options.items():
        flag = name.replace("_", "-").replace("columns", "column")
        if isinstance(value, bool):
            flags.append(f"--{flag}" if value else f"--no-{flag}")
        else:
            flags += [
                f"--{flag} {shlex.quote(str(argument))}" for argument in to_column_list(value)
            ]
    return " ".join(flags)


class UnknownLayoutError(ReadingError):
    """No layout rule matches. The suggestions are candidates, to be ranked by their trials."""


class UnsupportedContentError(ReadingError):
    """The cells are in a format that no option reads correctly, so nothing is suggested."""
