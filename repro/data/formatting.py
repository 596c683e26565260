"""Formatting lists of values for messages."""

from typing import Any

_MAX_LISTED_VALUES = 8


def format_values(values: Any, max_count: int = _MAX_LISTED_VALUES) -> str:
    """Join the first ``max_count`` of ``values``. ``repr`` escapes terminal control codes."""
    text = ", ".join(map(repr, values[:max_count]))
    omitted_count = len(values) - max_count
    return f"{text} and {omitted_count:,} more" if omitted_count > 0 else text
