"""The error for input that requires an option, and the options that it suggests."""

import json
from collections.abc import Callable, Mapping
from typing import Any

MAX_SUGGESTIONS = 3


class Suggestion:
    """The ``options`` that read an input, and the ``condition`` under which they are correct."""

    def __init__(self, condition: str, **options: Any) -> None:
        self.condition = condition
        self.options = options


def format_keywords(options: Mapping[str, Any]) -> str:
    """Return ``options`` as Python keyword arguments."""
    return ", ".join(f"{name}={_format_literal(value)}" for name, value in options.items())


def _format_literal(value: Any) -> str:
    return repr(value) if isinstance(value, bool) else json.dumps(value, ensure_ascii=False)


class ReadingError(ValueError):
    """An input cannot be read because of ``cause``.

    The message lists ``suggestions``, and then ``fallback``, a remedy in free text.
    """

    def __init__(self, cause: str, *suggestions: Suggestion, fallback: str = "") -> None:
        super().__init__(cause, *suggestions)
        self.cause = cause
        self.suggestions = suggestions
        self.fallback = fallback

    def __str__(self) -> str:
        return self.format_message(format_keywords)

    def format_message(self, format_options: Callable[[Mapping[str, Any]], str]) -> str:
        """Return the message. ``format_options`` writes options as keywords or as command flags."""
        clauses = [
            f"`{format_options(suggestion.options)}` {suggestion.condition}"
            for suggestion in self.suggestions[:MAX_SUGGESTIONS]
        ]
        sentences = [self.cause]
        if clauses:
            sentences.append(f"Pass {'; or '.join(clauses)}")
        if self.fallback:
            sentences.append(f"{'Otherwise' if clauses else 'To read it'}, {self.fallback}")
        return ". ".join(sentences)

    def with_context(self, context: str) -> ReadingError:
        """Return a copy whose cause has the prefix ``context``."""
        return ReadingError(f"{context}: {self.cause}", *self.suggestions, fallback=self.fallback)
