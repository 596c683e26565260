"""Selection and validation of the data rows, with a count of the skipped rows for each reason."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import filterfalse

import numpy as np

from repro.data.errors import ReadingError, Suggestion
from repro.io.formats.table import CODE_DTYPE, Cells
from repro.io.formats.text import LITERAL_QUOTES_SUGGESTION, MULTILINE_CELL_SUGGESTION
from repro.io.layouts.cell_values import is_missing_token, is_number, is_word
from repro.io.layouts.column_patterns import is_total_label
from repro.io.layouts.schema import TableSchema
from repro.io.options import ReadOptions, UnsupportedContentError
from repro.numerics.arrays import Array

# "NA" is a valid label, unless its column otherwise has only integers, and at least this many.
_MIN_DISTINCT_INTEGERS = 3
# The last line of a printed pandas array, Series or Categorical, or the end of an Index or array.
_PRINTED_ARRAY_PATTERN = re.compile(r"\n(.*, )?dtype: .+\Z|\nCategories \(\d+, |\],\s+dtype=.+\)\Z")
FILL_DOWN_SUGGESTION = Suggestion("if a blank id continues the basket above", fill_down=True)


class RowFilter:
    """The active ``rows`` of a table: those below the header that have not been skipped."""

    is_grouped_by_id = False
    """Whether rows with the same id are one basket."""
    list_format: str | None = None
    """A description of the lists in the item cells for the parse report, if there are lists."""

    def __init__(self, schema: TableSchema, options: ReadOptions) -> None:
        self.schema = schema
        self.options = options
        self.header = schema.header
        self.table = schema.header.table
        self.header_width = len(self.header.names)
        first_data_row = 0 if self.header.row is None else self.header.row + 1
        self.rows = np.arange(first_data_row, self.table.height, dtype=CODE_DTYPE)
        self.is_active = np.ones(self.table.height, bool)
        self.is_active[:first_data_row] = False
        self.skipped_counts: Counter[str] = Counter()
        if self.header.row:
            self.skipped_counts["above the header"] = self.header.row
        self._cell_cache: dict[tuple[int, ...], Cells] = {}

    def get_cells(self, columns: Sequence[int]) -> Cells:
        """Return the nonblank cells of ``columns`` in the active rows."""
        cache_key = tuple(sorted(columns))
        if cache_key not in self._cell_cache:
            self._cell_cache[cache_key] = self.table.get_cells(cache_key, self.rows)
        return self._cell_cache[cache_key]

    def get_item_cells(self) -> Cells:
        """Return the cells of the item columns. Reject printed arrays and merged rows.

        Two literal quotes, such as inch marks, make one valid CSV cell of the lines between them.
        """
        cells = self.get_cells(self.schema.item_columns)
        if match := cells.find_first_cell(lambda cell: _PRINTED_ARRAY_PATTERN.search(str(cell))):
            row, cell = match
            raise UnsupportedContentError(
                f"expected an item or a list of items in {self.table.describe_row(row)}, got a "
                f"printed pandas or NumPy array, {cell[:40]!r}, which can omit items; save each "
                "cell as a list, as frame[column].map(list) does"
            )
        separator = self.table.separator

        def has_merged_rows(text: str) -> bool:
            return "\n" in text and (bool(separator and separator in text) or text[-1].isdigit())

        is_quoting_unspecified = separator is not None and self.options.quotes is None
        if is_quoting_unspecified and (match := cells.find_first_cell(has_merged_rows)):
            row, cell = match
            raise ReadingError(
                f"the quote in {self.table.describe_row(row)} is ambiguous: {cell[:40]!r} spans "
                "several lines, which could be one cell or several rows",
                LITERAL_QUOTES_SUGGESTION,
                MULTILINE_CELL_SUGGESTION,
            )
        return cells

    def filter_cells(self, cells: Cells) -> Cells:
        """Return those of ``cells`` that are in the active rows."""
        return cells if cells.rows is self.rows else cells.apply_mask(self.is_active[cells.rows])

    def find_rows_without(self, cells: Cells) -> Array:
        """Return the active rows that contain none of ``cells``."""
        if cells.rows is self.rows:
            return self.rows[:0]
        has_no_cell = self.is_active.copy()
        has_no_cell[cells.rows] = False
        return np.flatnonzero(has_no_cell)

    def find_blank_rows(self, cells: Cells) -> Array:
        """Return the active rows that are blank. Rows that contain ``cells`` are not examined."""
        rows = self.find_rows_without(cells)
        return np.setdiff1d(rows, self.table.find_nonblank_rows(rows), assume_unique=True)

    @cached_property
    def id_codes(self) -> Array:
        """A 0-based code for the id of each active row. No id column may have a blank."""
        first_column, *other_columns = self.schema.id_columns
        codes = self.get_cells([first_column]).get_codes_at(self.rows)
        for column in other_columns:
            cells = self.get_cells([column])
            pair_codes = codes.astype(np.int64) * len(cells.values) + cells.get_codes_at(self.rows)
            codes = np.unique(pair_codes, return_inverse=True)[1]
        return codes

    def skip_rows(self, rows: Array, reason: str) -> None:
        """Deactivate ``rows``, and count them under ``reason`` for the parse report."""
        if len(rows):
            self.is_active[rows] = False
            self.rows = self.rows[self.is_active[self.rows]]
            self.skipped_counts[reason] += len(rows)
            vars(self).pop("id_codes", None)  # invalidate the cached property
            self._cell_cache = {
                cache_key: self.filter_cells(cells) for cache_key, cells in self._cell_cache.items()
            }

    def skip_repeated_headers(self) -> None:
        """Skip the copies of the header that concatenated files contain."""
        names = self.header.names
        # Search an id column, or else the last item column, which is the sparsest.
        columns = *self.schema.id_columns, *reversed(self.schema.item_columns)
        search_column = next(filter(self.header.get_name, columns), None)
        could_be_basket = all(map(is_number, names))
        if self.table.has_header or could_be_basket or search_column is None:
            return
        cells = self.get_cells([search_column])
        if names[search_column] not in cells.values:
            return
        candidate_rows = cells.rows[cells.codes == cells.values.index(names[search_column])]
        header_rows = []
        for row_index, row in zip(candidate_rows, self.table.get_rows(candidate_rows), strict=True):
            width = min(len(row), len(names))  # concatenated samples can differ in width
            if width >= min(2, len(names)) and row[:width] == names[:width]:
                header_rows.append(row_index)
                self.header_width = max(self.header_width, len(row))
        self.skip_rows(np.array(header_rows, CODE_DTYPE), "repeating the header")

    def check_row_widths(self, *suggestions: Suggestion) -> None:
        """Raise if a row is wider than the header, as when an unquoted separator splits a cell."""
        if self.header.row is None or self.table.has_header:
            return
        extra_cells = self.get_cells(range(self.header_width, self.table.width))
        if len(extra_cells.rows):
            row = extra_cells.rows.min()
            raise ReadingError(
                f"{self.table.describe_row(row)} has more cells than the header: expected at most "
                f"{self.header_width}, got {self.table.row_lengths[row]}; put quotes around a "
                "cell that contains the separator",
                *suggestions,
            )

    def drop_incomplete_rows(self, rows: Array, problem: str, *suggestions: Suggestion) -> None:
        """Skip ``rows`` if ``drop_incomplete`` is set. Otherwise raise with their ``problem``."""
        if len(rows) and not self.options.drop_incomplete:
            count_note = f" (the first of {len(rows):,} such rows)" if len(rows) > 1 else ""
            raise ReadingError(
                f"{self.table.describe_row(rows[0])} {problem}{count_note}",
                Suggestion("to skip such rows", drop_incomplete=True),
                *suggestions,
            )
        self.skip_rows(rows, "incomplete")

    def resolve_missing_ids(self) -> None:
        """Fill down, skip or reject the rows that have a blank id, as the options specify."""
        for column in self.schema.id_columns:
            self.check_missing_tokens(column)
            if self.options.fill_down:
                self._fill_down_column(column)
            self.drop_incomplete_rows(
                self.find_rows_without(self.get_cells([column])),
                f"has no basket id in column {self.header.get_reference(column)!r}",
                FILL_DOWN_SUGGESTION,
            )

    def _fill_down_column(self, column: int) -> None:
        """Give each blank cell of ``column`` the nearest value above it, if there is one."""
        cells = self.get_cells([column])
        source_indices = np.searchsorted(cells.rows, self.rows, side="right") - 1
        has_source = source_indices >= 0
        codes = cells.codes[source_indices[has_source]]
        self._cell_cache[column,] = Cells(self.rows[has_source], codes, cells.values)

    def check_missing_tokens(self, column: int) -> None:
        """Raise if an integer ``column`` contains a token such as R's NA or SQL's NULL.

        All rows with that token would otherwise become one basket or one item.
        """
        cells = self.get_cells([column])
        if self.options.missing is not None or len(cells.values) <= _MIN_DISTINCT_INTEGERS:
            return
        non_integers = filterfalse(str.isdecimal, map(str, cells.values))
        token = next(non_integers, None)
        is_only_non_integer = next(non_integers, None) is None
        if not (is_only_non_integer and is_missing_token(token)):
            return
        if match := cells.find_first_cell(lambda cell: cell == token):
            raise ReadingError(
                f"{self.table.describe_row(match[0])} contains {token!r} in the integer column "
                f"{self.header.get_reference(column)!r}, which could be a missing value or a label",
                Suggestion("if it is a missing value", missing=token),
                Suggestion("if it is a label", missing=""),
            )

    def drop_annotation_rows(self, entries: Cells) -> None:
        """Drop rows of units, totals and footers, whose id is a word or blank among numeric ids."""
        if len(self.schema.id_columns) != 1:
            return
        id_cells = self.get_cells(self.schema.id_columns)
        is_word_id = id_cells.compute_mask(is_word)
        if 2 * np.count_nonzero(is_word_id) >= len(is_word_id):
            return
        word_cells = id_cells.apply_mask(is_word_id)
        total_rows = word_cells.rows[word_cells.compute_mask(is_total_label)]
        self.drop_incomplete_rows(total_rows, "contains totals instead of a basket")
        if not self.options.keep_blank_rows:
            rows_without_items = self.find_rows_without(entries)
            candidate_rows = np.setdiff1d(rows_without_items, id_cells.rows[~is_word_id])
            self.drop_incomplete_rows(
                self.table.find_nonblank_rows(candidate_rows),
                "has no items and no numeric basket id, so it could be a comment or a footer",
                Suggestion("if each is an empty basket", keep_blank_rows=True),
            )

    def resolve_blank_rows(self, entries: Cells, could_be_baskets: bool) -> None:
        """Keep, skip or reject the blank rows, as ``keep_blank_rows`` specifies.

        ``could_be_baskets`` is whether this layout stores an empty basket as a blank row.
        """
        keep_blank_rows = self.options.keep_blank_rows
        if keep_blank_rows or (keep_blank_rows is None and self.table.keeps_blank_rows):
            return
        blank_rows = self.find_blank_rows(entries)
        has_separators = self.table.row_lengths[blank_rows] > 1  # unlike an empty line
        interior_rows = blank_rows[has_separators & (blank_rows < entries.rows.max(initial=0))]
        is_ambiguous = keep_blank_rows is None and could_be_baskets and not self.schema.id_columns
        if is_ambiguous and len(interior_rows):
            raise ReadingError(
                f"keep_blank_rows is not set, but {self.table.describe_row(interior_rows[0])} is "
                "blank and could be an empty basket",
                Suggestion("if blank rows are empty baskets", keep_blank_rows=True),
                Suggestion("to skip them", keep_blank_rows=False),
            )
        self.skip_rows(blank_rows, "blank")
