"""The named rules that detect a layout. A table that matches none, or two, is rejected."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from repro.data.errors import ReadingError, Suggestion
from repro.io.formats.table import Table
from repro.io.layouts import candidates, lines, long, matrix
from repro.io.layouts.schema import TableSchema, get_widest_row
from repro.io.options import ReadOptions


class LayoutRule(NamedTuple):
    name: str
    layout: str
    match_table: Callable[[Table, ReadOptions], TableSchema | None]
    """Returns None if the table does not match, and raises if it matches but is ambiguous."""


# This matches a header that only this package writes.
_SAMPLE_RULES = (LayoutRule("samples", "lines", lines.match_sample_header),)
# These assign a role to each column, so they can conflict.
_COLUMN_RULES = (
    LayoutRule("named columns", "long", long.match_named_columns),
    LayoutRule("columns by number", "long", long.match_columns_by_number),
    LayoutRule("marks", "matrix", matrix.match_indicator_matrix),
    LayoutRule("numbered header", "lines", lines.match_numbered_header),
)
# These all read each row as a basket, and differ only in the header, so the first match is used.
_ROW_RULES = (
    LayoutRule("items header", "lines", lines.match_items_header),
    LayoutRule("list column", "lines", lines.match_list_column),
    LayoutRule("plain lines", "lines", lines.match_plain_lines),
)
RULES = _SAMPLE_RULES + _COLUMN_RULES + _ROW_RULES
_CONDITION_BY_LAYOUT = {
    "lines": "if each row is one basket",
    "long": "if each row is a basket and one of its items",
    "matrix": "if each column is an item",
}


def detect_layout(table: Table, options: ReadOptions) -> tuple[LayoutRule, TableSchema]:
    """Return the rule that matches ``table``, and its schema, or raise ``ReadingError``."""
    for rule_group in _SAMPLE_RULES, _COLUMN_RULES, *((rule,) for rule in _ROW_RULES):
        allowed_rules = [rule for rule in rule_group if options.layout in (None, rule.layout)]
        if match := _find_unique_match(allowed_rules, table, options):
            return match
    # The most probable cause is a misspelled column name, for which this raises.
    get_widest_row(table).get_column_indices(options.referenced_columns)
    reason = "expected a header row that names a basket column and an item column"
    raise candidates.build_layout_error(table, options, reason)


def _find_unique_match(
    rules: Sequence[LayoutRule], table: Table, options: ReadOptions
) -> tuple[LayoutRule, TableSchema] | None:
    matches = []
    ambiguous_matches = []
    for rule in rules:
        try:
            if schema := rule.match_table(table, options):
                matches.append((rule, schema))
        except ReadingError as error:
            ambiguous_matches.append((rule, error))
    matching_rules = [rule for rule, _ in (*matches, *ambiguous_matches)]
    if len(matching_rules) > 1:
        rule_names = " and ".join(repr(rule.name) for rule in matching_rules)
        raise ReadingError(
            f"layout is ambiguous: the table matches the rules {rule_names}",
            *(
                Suggestion(_CONDITION_BY_LAYOUT[rule.layout], layout=rule.layout)
                for rule in matching_rules
            ),
        )
    if ambiguous_matches:
        _, ambiguity_error = ambiguous_matches[0]
        raise ambiguity_error
    return matches[0] if matches else None
