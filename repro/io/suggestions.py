"""Runs a trial read for each suggestion of a ``ReadingError``, and ranks the results."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import chain, zip_longest
from typing import NamedTuple

import numpy as np

from repro.data.baskets import Baskets
from repro.data.errors import MAX_SUGGESTIONS, ReadingError, Suggestion
from repro.io.formats.table import RowTable, Table
from repro.io.options import (
    ReadOptions,
    UnknownLayoutError,
    UnsupportedContentError,
    is_general_suggestion,
    merge_suggestions,
)
from repro.numerics.arrays import Array

# A trial reads at most MAX_TRIAL_CELLS cells, unless that is fewer than _MIN_TRIAL_ROWS rows.
MAX_TRIAL_CELLS = 30_000
_MIN_TRIAL_ROWS = 50
_MAX_TRIALS = 60
# A suggestion resolves at most this many successive errors.
_MAX_SEARCH_DEPTH = 4
_MAX_DUPLICATE_FRACTION = 0.2
_MAX_EQUAL_SIZE_FRACTION = 0.9
_MAX_ITEMS_PER_OCCURRENCE = 0.9
# Fewer rows are insufficient to estimate how often items recur.
_MIN_ROWS_FOR_RECURRENCE = 5
_PANDAS_REMEDY = "reshape it with pandas into a frame with the columns basket and item"
_PARSER_OPTIONS = frozenset({"separator", "quotes", "encoding", "sheet", "skip_rows"})
_TABLE_METADATA_ATTRIBUTES = (
    "first_row_number",
    "has_header",
    "keeps_blank_rows",
    "index_columns",
    "separator",
    "suffix",
)


class ParseResult(NamedTuple):
    """Baskets, with the statistics by which trials are ranked."""

    baskets: Baskets
    entry_counts: Array
    """The number of item cells of each basket, duplicates included."""
    duplicate_count: int
    """The number of those cells that repeat an item within a basket."""

    @property
    def has_many_duplicates(self) -> bool:
        return bool(self.duplicate_count > _MAX_DUPLICATE_FRACTION * self.entry_counts.sum())

    @property
    def is_plausible(self) -> bool:
        """Whether the baskets vary in size and content and rarely repeat an item, as is typical."""
        equal_size_fraction = np.bincount(self.entry_counts).max() / len(self.entry_counts)
        if equal_size_fraction > _MAX_EQUAL_SIZE_FRACTION or self.has_many_duplicates:
            return False
        baskets = self.baskets
        has_recurring_items = len(baskets.items) < _MAX_ITEMS_PER_OCCURRENCE * baskets.sizes.sum()
        is_small = baskets.reading is not None and baskets.reading.rows < _MIN_ROWS_FOR_RECURRENCE
        return bool(is_small or (has_recurring_items and baskets.frequencies.max() < 1))


type TableLoader = Callable[[ReadOptions], Table]
type TableParser = Callable[[Table, ReadOptions], ParseResult]


class _TableHead(NamedTuple):
    """The first rows of a table, on which trials run."""

    table: Table
    is_truncated: bool


@dataclass(frozen=True)
class _SuggestionTrial:
    suggestion: Suggestion
    result: ParseResult
    head: _TableHead

    @property
    def layout(self) -> str | None:
        parse_report = self.result.baskets.reading
        return parse_report.layout if parse_report else None


def read_or_suggest(
    load_table: TableLoader, parse_table: TableParser, options: ReadOptions
) -> Baskets:
    """Return the baskets, or raise a ``ReadingError`` whose suggestions all passed a trial."""
    table = None
    try:
        table = load_table(options)
        return parse_table(table, options).baskets
    except ReadingError as error:
        if not error.suggestions:
            raise
        initial_error = error
    search = _SuggestionSearch(load_table, parse_table, options)
    head = None if table is None else _truncate_table(table)
    trials = search.try_suggestions(initial_error, Suggestion(""), head, _MAX_SEARCH_DEPTH)
    trials = trials[:MAX_SUGGESTIONS]
    trials.sort(key=lambda trial: is_general_suggestion(trial.suggestion))
    cause = initial_error.cause
    is_unknown_layout = isinstance(initial_error, UnknownLayoutError)
    if not trials and search.last_cause not in ("", cause) and not is_unknown_layout:
        cause += f"; the options that resolve this give another error: {search.last_cause}"
    remedy = _PANDAS_REMEDY if is_unknown_layout else ""
    raise ReadingError(cause, *map(_describe_trial, trials), fallback=remedy)


def describe_baskets(baskets: Baskets) -> str:
    basket_count, item_count = len(baskets), len(baskets.items)
    return (
        f"{basket_count:,} basket{'s' * (basket_count != 1)}, "
        f"{item_count:,} item{'s' * (item_count != 1)}, median size {np.median(baskets.sizes):g}"
    )


def _describe_trial(trial: _SuggestionTrial) -> Suggestion:
    """Return the suggestion of ``trial``, with a summary of its result in the condition."""
    summary = describe_baskets(trial.result.baskets)
    if trial.head.is_truncated:
        summary += f", in the first {trial.head.table.height:,} rows only"
    return Suggestion(f"{trial.suggestion.condition} ({summary})", **trial.suggestion.options)


def _truncate_table(table: Table) -> _TableHead:
    row_count = int(np.searchsorted(np.cumsum(table.row_lengths), MAX_TRIAL_CELLS, side="right"))
    row_count = max(row_count, _MIN_TRIAL_ROWS)
    if row_count >= table.height:
        return _TableHead(table, is_truncated=False)
    truncated_table = RowTable(table.get_raw_rows(np.arange(row_count)))
    for attribute in _TABLE_METADATA_ATTRIBUTES:
        setattr(truncated_table, attribute, getattr(table, attribute))
    return _TableHead(truncated_table, is_truncated=True)


class _SuggestionSearch:
    """Depth-first search: a suggestion that fails is extended by the new error's suggestions."""

    def __init__(
        self, load_table: TableLoader, parse_table: TableParser, options: ReadOptions
    ) -> None:
        self.load_table = load_table
        self.parse_table = parse_table
        self.options = options
        self.trial_count = 0
        self.last_cause = ""

    def try_suggestions(
        self,
        error: ReadingError,
        parent_suggestion: Suggestion,
        head: _TableHead | None,
        max_depth: int,
    ) -> list[_SuggestionTrial]:
        """Extend ``parent_suggestion`` by each suggestion of ``error``, and rank the successes."""
        parent_options = replace(self.options, **parent_suggestion.options)
        is_unknown_layout = isinstance(error, UnknownLayoutError)
        branches: list[list[_SuggestionTrial]] = []
        for suggestion in error.suggestions:
            merged_suggestion = merge_suggestions(parent_suggestion, suggestion, parent_options)
            is_redundant = replace(parent_options, **merged_suggestion.options) == parent_options
            if is_redundant or self.trial_count >= _MAX_TRIALS:
                continue
            cached_head = head if _PARSER_OPTIONS.isdisjoint(suggestion.options) else None
            branches.append(
                self._run_trial(merged_suggestion, cached_head, max_depth, is_unknown_layout)
            )
            if not is_unknown_layout and sum(map(bool, branches)) == MAX_SUGGESTIONS:
                break
        if is_unknown_layout:
            return _rank_layout_trials(_deduplicate_trials(list(chain.from_iterable(branches))))
        # Interleave the branches, so each interpretation has one suggestion before any has two.
        trials = [trial for tier in zip_longest(*branches) for trial in tier if trial]
        # Results that are equal on a truncated table can differ on the remaining rows.
        is_truncated = any(trial.head.is_truncated for trial in trials)
        return trials if is_truncated else _deduplicate_trials(trials)

    def _run_trial(
        self,
        suggestion: Suggestion,
        head: _TableHead | None,
        max_depth: int,
        is_unknown_layout: bool,
    ) -> list[_SuggestionTrial]:
        self.trial_count += 1
        options = replace(self.options, **suggestion.options)
        try:
            options.check_values()
            head = head or _truncate_table(self.load_table(options))
            result = self.parse_table(head.table, options)
        except UnsupportedContentError:
            raise
        except ValueError as error:
            reading_error = error if isinstance(error, ReadingError) else ReadingError(str(error))
            self.last_cause = reading_error.cause
            if max_depth == 1 or (is_unknown_layout and isinstance(error, UnknownLayoutError)):
                return []
            return self.try_suggestions(reading_error, suggestion, head, max_depth - 1)
        return [_SuggestionTrial(suggestion, result, head)] if result.entry_counts.any() else []


def _deduplicate_trials(trials: list[_SuggestionTrial]) -> list[_SuggestionTrial]:
    """Among ``trials`` with equal baskets, keep the one with the smallest number of options."""
    trial_by_result: dict[object, _SuggestionTrial] = {}
    for trial in trials:
        baskets = trial.result.baskets
        key = baskets.items, baskets._sets.offsets.tobytes(), baskets._sets.indices.tobytes()
        best_trial = trial_by_result.setdefault(key, trial)
        if len(trial.suggestion.options) < len(best_trial.suggestion.options):
            trial_by_result[key] = trial
    return list(trial_by_result.values())


def _rank_layout_trials(trials: list[_SuggestionTrial]) -> list[_SuggestionTrial]:
    """Select among ``trials`` for an unknown layout: the plausible ones if any, in their order."""
    plausible_trials = [trial for trial in trials if trial.result.is_plausible]
    # Any two columns of a wide matrix also read as a long table, but not the reverse.
    matrix_trials = [trial for trial in plausible_trials if trial.layout == "matrix"]
    if any(len(trial.result.baskets.items) > 2 for trial in matrix_trials):
        plausible_trials = matrix_trials
    ranking = plausible_trials or sorted(trials, key=lambda trial: trial.result.has_many_duplicates)
    general_trials = [trial for trial in ranking if is_general_suggestion(trial.suggestion)]
    specific_trials = [trial for trial in ranking if not is_general_suggestion(trial.suggestion)]
    if plausible_trials and general_trials:
        # Either of two values can be present_value. Other general options have one best value.
        general_count = 2 if "present_value" in general_trials[0].suggestion.options else 1
        general_trials = general_trials[:general_count]
        return specific_trials[: MAX_SUGGESTIONS - len(general_trials)] + general_trials
    # Rows of equal length can be baskets, so the many column pairs must not displace "lines".
    lines_trials = [
        trial
        for trial in trials
        if trial.layout == "lines" and not trial.result.has_many_duplicates
    ]
    best_trials = (specific_trials or general_trials)[:MAX_SUGGESTIONS]
    if lines_trials and all(trial.layout == "long" for trial in best_trials):
        return best_trials[: MAX_SUGGESTIONS - 1] + lines_trials[:1]
    return best_trials
