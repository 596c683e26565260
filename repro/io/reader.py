"""``read_baskets``, which loads a source as a table and parses it. See docs/formats.md."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np

from repro.atomic_write import PathLike
from repro.data import conversion
from repro.data.baskets import Baskets
from repro.data.errors import ReadingError, Suggestion
from repro.data.indicators import is_sparse
from repro.data.labels import Item, ItemKey, Labels, check_subsets, to_object_array
from repro.io.formats.files import TYPED_SUFFIXES, read_file_table
from repro.io.formats.table import RowTable, Table, as_cell, as_text
from repro.io.item_names import read_names
from repro.io.layouts.build_baskets import build_baskets, parse_table
from repro.io.options import Column, Columns, ReadOptions
from repro.io.suggestions import ParseResult, describe_baskets, read_or_suggest
from repro.numerics.validation import check_integer
lazy from repro.io.formats.frames import read_frame_table


def read_baskets(
    path: PathLike | conversion.BasketsLike,
    basket_column: Columns | Literal[False] | None = None,
    item_column: Column | None = None,
    *,
    name_column: Column | None = None,
    count_column: Column | None = None,
    ignore_columns: Columns = (),
    item_separator: str | None = None,
    layout: str | None = None,
    header: bool | None = None,
    missing: str | None = None,
    present_value: str | float | None = None,
    fill_down: bool = False,
    drop_incomplete: bool = False,
    keep_blank_rows: bool | None = None,
    separator: str | None = None,
    quotes: bool | None = None,
    encoding: str = "utf-8-sig",
    sheet: str | None = None,
    skip_rows: int = 0,
    names: PathLike | Mapping[ItemKey, str] | conversion.Frame | None = None,
    items: Iterable[Item] | None = None,
) -> Baskets:
    """Read baskets from a file, a frame or a matrix.

    Most inputs need no option. An ambiguous input raises ``ValueError``, whose message
    suggests up to three sets of options, each with the result that it gave in a trial. A column is
    specified by its name or its 1-based number.

    Parameters
    ----------
    path
        Delimited text, a workbook, Parquet, Arrow, JSON, JSON Lines, Matrix Market, ``.npy`` or
        SciPy's ``.npz``, compressed or not; a pandas, polars or Arrow frame; or a 0/1 array or
        sparse matrix.
    basket_column
        The column or columns of a basket's id. False if there is no id column.
    item_column
        The column that contains an item, or a list of items.
    name_column
        The column of the items' names; in ``names``, if that is a file.
    count_column
        The column with the number of occurrences of each basket.
    ignore_columns
        Columns that contain no items.
    item_separator
        The delimiter of the items within a cell; "none" if a cell is always one item.
    layout
        "lines" (one basket per row), "long" (a row for each basket and item) or "matrix".
    header
        Whether there is a row of column names.
    missing
        Text to read as a blank, such as "NA"; "" if no text is a blank.
    present_value
        The matrix value that means present, compared case-insensitively. Blanks and the most
        frequent other value mean absent. It implies ``layout="matrix"``.
    fill_down
        Whether a blank basket id takes the id of the row above, as merged cells require.
    drop_incomplete
        Whether to skip rows without a basket id or an item. The result's ``reading`` counts them.
    keep_blank_rows
        Whether blank rows are empty baskets.
    separator, quotes, encoding
        For text: the delimiter of the cells, whether quotes enclose cells, and the encoding.
    sheet, skip_rows
        A workbook's sheet, and the number of rows to skip at the start of a text file or sheet.
    names
        The items' names: a mapping, or a file of codes and names.
    items
        The labels of an array's columns. For other inputs, it fixes the list of items.

    Returns
    -------
    Baskets
        The baskets with their ``ids`` and ``names``. ``reading`` reports how they were parsed.
    """
    options = ReadOptions(
        layout="matrix" if layout is None and present_value is not None else layout,
        header=header,
        basket_column=basket_column,
        item_column=item_column,
        name_column=name_column if names is None else None,
        count_column=count_column,
        ignore_columns=ignore_columns,
        item_separator=item_separator,
        missing=missing,
        present_value=present_value,
        fill_down=fill_down,
        drop_incomplete=drop_incomplete,
        keep_blank_rows=keep_blank_rows,
        separator=separator,
        quotes=quotes,
        encoding=encoding,
        sheet=sheet,
        skip_rows=check_integer(skip_rows, "skip_rows"),
    )
    options.check_values()
    labels = None if items is None else Labels(items)
    if isinstance(path, str | os.PathLike):
        baskets = _read_file(path, options)._reindex(labels)
    else:
        baskets = _read_object(path, options, labels)
    if names is not None:
        try:
            baskets = baskets.named(read_names(names, baskets._labels, name_column, encoding))
        except ReadingError as error:
            raise error.with_context("cannot read the item names") from None
    return baskets


def _read_object(data: Any, options: ReadOptions, labels: Labels | None) -> Baskets:
    """Read a frame, list or array. The last two are tables only if ``options`` describe one."""
    is_table = bool(options.referenced_columns or options.item_separator or options.header)
    is_table |= options.layout in ("lines", "long")
    is_table |= options.fill_down or options.present_value is not None
    if conversion.is_frame(data) or (is_table and hasattr(data, "to_frame")):
        return build_baskets(read_frame_table(data), options)._reindex(labels)
    if is_table and isinstance(data, list | tuple | np.ndarray):
        table = RowTable(list(map(as_cell, row)) for row in check_subsets(data))
        table.keeps_blank_rows = True
        return build_baskets(table, options)._reindex(labels)
    matrix = data
    if isinstance(data, list | tuple):
        with suppress(ValueError):  # ragged rows are not a matrix
            matrix = np.asarray(data)
    if getattr(matrix, "ndim", None) == 2 and matrix.dtype.kind in "biuf":
        return _convert_matrix(matrix, options, labels)
    return conversion.convert_to_baskets(data, labels)


def _convert_matrix(matrix: Any, options: ReadOptions, labels: Labels | None) -> Baskets:
    if options.layout == "matrix":
        # A negative quantity is a returned item. Unlike a comparison, the maximum propagates NaN,
        # which must raise an error.
        quantities = matrix.tocsr().maximum(0) if is_sparse(matrix) else np.maximum(matrix, 0)
        return conversion.convert_indicator_matrix(quantities, labels, allow_counts=True)
    try:
        return conversion.convert_indicator_matrix(matrix, labels)
    except ValueError as error:
        summary = describe_baskets(_convert_matrix(matrix, ReadOptions(layout="matrix"), labels))
        suggestion = Suggestion(f"if a cell above 0 means present ({summary})", layout="matrix")
        cause = error.cause if isinstance(error, ReadingError) else str(error)
        raise ReadingError(cause, suggestion) from None


def _read_file(path: PathLike, options: ReadOptions) -> Baskets:
    try:
        return read_or_suggest(partial(read_file_table, Path(path)), _parse_file_table, options)
    except ReadingError as error:
        raise error.with_context(f"cannot read {path}") from None
    except ValueError as error:
        raise ReadingError(f"cannot read {path}: {error}") from None


def _parse_file_table(table: Table, options: ReadOptions) -> ParseResult:
    """Parse ``table`` into at least one basket, with string labels and ids."""
    result = parse_table(table, options)
    baskets = result.baskets
    if not len(baskets):
        raise ReadingError(
            f"expected at least one basket, got no baskets in {table.height:,} row(s)"
        )
    is_text = table.suffix not in TYPED_SUFFIXES and set(map(type, baskets.items)) <= {str}
    return result if is_text else result._replace(baskets=_convert_labels_to_text(baskets))


def _convert_labels_to_text(baskets: Baskets) -> Baskets:
    """Convert labels and ids to ``str``, so that commands can name them and formats agree."""

    def convert_id(basket_id: Any) -> Any:
        if isinstance(basket_id, tuple):
            return tuple(map(convert_id, basket_id))
        return None if basket_id is None else as_text(basket_id)

    has_ids = baskets.reading is not None and "basket" in baskets.reading.columns
    ids = to_object_array(list(map(convert_id, baskets.ids))) if has_ids else None
    return baskets._relabel(map(as_text, baskets.items), ids)
