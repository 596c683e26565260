"""Helpers that call ``read_baskets``, and parse and apply the suggestions in its errors."""

import ast
import re

import numpy as np
import pytest

from repro import read_baskets


def to_sets(baskets):
    return list(map(set, baskets))


def read_sets(source, **options):
    return to_sets(read_baskets(source, **options))


def get_error_message(source, **options):
    with pytest.raises(ValueError) as error_info:
        read_baskets(source, **options)
    return str(error_info.value)


def find_suggestion_texts(message):
    return re.findall(r"`(.*?)`", message)


def parse_keywords(text):
    call = ast.parse(f"f({text})", mode="eval").body
    return {keyword.arg: ast.literal_eval(keyword.value) for keyword in call.keywords}


def parse_suggestions(message):
    """Return each suggestion's options, with its basket count, item count and median size."""
    pattern = r"`(.*?)`[^`]*? \(([\d,]+) baskets?, ([\d,]+) items?, median size ([\d.]+)"
    return [
        (parse_keywords(text), tuple(float(number.replace(",", "")) for number in numbers))
        for text, *numbers in re.findall(pattern, message)
    ]


def get_suggested_options(source, **options):
    suggestions = parse_suggestions(get_error_message(source, **options))
    return [suggested_options for suggested_options, _ in suggestions]


def iter_interpretations(source, **options):
    """Yield the baskets as sets, or else those of each suggestion, after checking its summary."""
    try:
        yield read_sets(source, **options)
        return
    except ValueError as error:
        message = str(error)
    suggestions = parse_suggestions(message)
    assert len(suggestions) == len(find_suggestion_texts(message)) <= 3, message
    for suggested_options, summary in suggestions:
        baskets = read_baskets(source, **options | suggested_options)
        assert (len(baskets), len(baskets.items), np.median(baskets.sizes)) == summary, message
        yield to_sets(baskets)
