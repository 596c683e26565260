"""The reader functions that the conversion of Python objects to ``Baskets`` needs.

pandas is slow to import and lists never need it, so the imports that load it are lazy.
"""

from typing import Any

from repro.data.baskets import Baskets
from repro.data.errors import ReadingError
from repro.io.layouts.column_patterns import is_item_column_name, is_item_list_column_name
from repro.io.options import ReadOptions
lazy from repro.io.formats.frames import read_frame_table
lazy from repro.io.layouts.build_baskets import build_baskets

# A dict may have millions of basket ids, so only its first keys are searched for a column name.
_MAX_SEARCHED_KEYS = 100


def has_item_column_name(keys: list[Any]) -> bool:
    """Return whether one of the first ``keys`` is a conventional name of an item column."""
    names = [key for key in keys[:_MAX_SEARCHED_KEYS] if isinstance(key, str)]
    return any(is_item_column_name(name) or is_item_list_column_name(name) for name in names)


def read_frame_baskets(frame: Any) -> Baskets:
    """Return the baskets of a ``frame`` that ``read_baskets`` reads with the default options."""
    try:
        return build_baskets(read_frame_table(frame), ReadOptions())
    except ReadingError as error:
        raise error.with_context(
            "cannot convert the frame with the default options, so use repro.read_baskets"
        ) from None
