"""The UCI Online Retail data set, verified by content. docs/replication.md gives credit."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow

from repro.atomic_write import PathLike, replace_atomically
from repro.data.baskets import Baskets
from repro.data.formatting import format_values
from repro.data.labels import Item, Labels, to_object_array
from repro.datasets.download import find_local_file, get_cache_directory, load_verified_file
from repro.datasets.fingerprints import compute_fingerprint
from repro.io.formats.files import read_file_table
from repro.io.formats.frames import read_frame_table
from repro.io.formats.table import Table
from repro.io.item_names import find_most_frequent_names
from repro.io.layouts.schema import get_first_row
from repro.io.options import ReadOptions
from repro.numerics.subsets import Sets
from repro.numerics.validation import check_integer

RETAIL_URL = "https://archive.ics.uci.edu/static/public/352/online+retail.zip"
RETAIL_FILENAMES = (
    "online-retail.csv.gz",
    "online-retail.csv",
    "online+retail.zip",
    "Online Retail.xlsx",
)
RETAIL_FINGERPRINT = "51eea7ac56fbb2a0d9361c0cb8b430b14394eda6a443aae3cf6401a18624e9f7"
_RETAIL_COLUMNS = ["InvoiceNo", "StockCode", "Description"]
RETAIL_ROW_COUNT = 541_909
POSTAGE_CODES = "POST", "DOT", "C2"


def online_retail(
    top: int | None = 20,
    *,
    cleaned: bool = False,
    keep_empty: bool = False,
    data: PathLike | None = None,
) -> Baskets:
    """Load the paper's data: the invoices of a British online retailer.

    Parameters
    ----------
    top
        The number of stock codes to keep, ranked by their number of rows. None keeps all.
    cleaned
        Whether to drop cancellations and postage first, which the paper keeps.
    keep_empty
        Whether to keep the invoices with none of the items, which the paper drops.
    data
        A local copy, or a directory that contains one. By default ``REPRO_DATA`` and the cache are
        searched, and the data is downloaded if neither has it.

    Returns
    -------
    Baskets
        One basket per invoice, with ids and names.
    """
    top = None if top is None else check_integer(top, "top", 1)
    rows = _load_rows(data)
    if (top != 20 or cleaned or keep_empty) and len(rows) != RETAIL_ROW_COUNT:
        raise ValueError(
            f"top={top} with cleaned={cleaned} and keep_empty={keep_empty} requires all "
            f"{RETAIL_ROW_COUNT:,} rows of Online Retail, got a copy with {len(rows):,} rows"
        )
    if cleaned:
        rows = rows[~rows.InvoiceNo.str.startswith("C") & ~rows.StockCode.isin(POSTAGE_CODES)]
    return _build_baskets(rows, top, keep_empty)


def online_retail_names(*, data: PathLike | None = None) -> dict[Item, str]:
    """Load the names of Online Retail's items.

    Parameters
    ----------
    data
        A local copy, or a directory that contains one. By default ``REPRO_DATA`` and the cache are
        searched, and the data is downloaded if neither has it.

    Returns
    -------
    dict
        Each stock code's most frequent description.
    """
    return _find_item_names(_load_rows(data))


def _load_rows(data: PathLike | None) -> pd.DataFrame:
    path = Path(data) if data and Path(data).is_file() else find_local_file(RETAIL_FILENAMES, data)
    return load_verified_file(
        path, RETAIL_URL, RETAIL_FILENAMES[2], _parse_file, "the Online Retail data"
    )


def _parse_file(path: Path) -> pd.DataFrame:
    """Return the verified rows of ``path``, which are cached as Parquet under the file's hash."""
    digest = hashlib.sha256(path.read_bytes()).hexdigest()[:20]
    cache_path = get_cache_directory() / f"online-retail-{digest}.parquet"
    # If the cache file is missing or corrupt, ``path`` is parsed again.
    with suppress(OSError, ValueError, pyarrow.ArrowException):
        return pd.read_parquet(cache_path, columns=_RETAIL_COLUMNS, page_checksum_verification=True)
    rows = _extract_columns(read_file_table(path, ReadOptions()), _RETAIL_COLUMNS)
    if (fingerprint := compute_fingerprint(_build_baskets(rows, 20))) != RETAIL_FINGERPRINT:
        raise ValueError(
            f"the baskets in its {len(rows):,} rows have the fingerprint {fingerprint[:16]}, "
            f"expected {RETAIL_FINGERPRINT[:16]}"
        )
    # The cache is optional, so a failure to write it is ignored.
    with suppress(OSError), replace_atomically(cache_path) as temporary_path:
        rows.to_parquet(temporary_path, write_page_checksum=True)
    return rows


def _extract_columns(table: Table, column_names: Sequence[str]) -> pd.DataFrame:
    header = get_first_row(table)
    if not set(column_names) <= set(header.names):
        raise ValueError(
            f"its header must contain the columns {format_values(column_names)}, "
            f"got {format_values(header.names)}"
        )
    row_indices = table.find_nonblank_rows(np.arange((header.row or 0) + 1, table.height))
    columns = {
        name: table.get_cells([header.get_column_index(name)], row_indices).get_values_at(
            row_indices, fill_value=""
        )
        for name in column_names
    }
    return pd.DataFrame(columns, dtype=str)


def _build_baskets(rows: pd.DataFrame, top: int | None, keep_empty: bool = False) -> Baskets:
    """Return one basket per invoice, over the ``top`` stock codes with the most rows."""
    row_counts = rows.StockCode.value_counts().sort_index()
    stock_codes = row_counts.sort_values(ascending=False, kind="stable").index
    kept_rows = rows[rows.StockCode.isin(stock_codes[:top])]
    invoice_ids = pd.Index((rows if keep_empty else kept_rows).InvoiceNo.unique()).sort_values()
    basket_indices = np.asarray(invoice_ids.get_indexer(kept_rows.InvoiceNo))
    item_indices = np.asarray(stock_codes.get_indexer(kept_rows.StockCode))
    sets = Sets.from_pairs(basket_indices, item_indices, len(invoice_ids))
    labels = Labels(stock_codes[:top]).with_names(_find_item_names(kept_rows))
    return Baskets._from_sets(sets, labels, to_object_array(invoice_ids))


def _find_item_names(rows: pd.DataFrame) -> dict[Item, str]:
    """Return each stock code's most frequent description, with whitespace collapsed."""
    table = read_frame_table(rows[["StockCode", "Description"]].reset_index(drop=True))
    row_indices = np.arange(1, table.height)
    names = find_most_frequent_names(
        table.get_cells([0], row_indices), table.get_cells([1], row_indices)
    )
    return {code: " ".join(names.get(code, code).split()) for code in rows.StockCode.unique()}
