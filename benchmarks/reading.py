"""Reading large files of baskets, against pandas. Each reading has a fresh process and one core."""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from harness import format_comparison, pin_to_one_core, publish_tables, run_python  # isort: split

ROW_COUNT, WARM_UP_ROW_COUNT, ITEM_COUNT = 10_000_000, 100_000, 50_000
ROUND_COUNT = 3


class FileSpec(NamedTuple):
    title: str
    suffix: str
    basket_size: int
    codes_are_text: bool


FILE_SPECS = (
    FileSpec("CSV, 10 rows a basket", ".csv", 10, False),
    FileSpec("CSV, 10 rows a basket, codes as text", ".csv", 10, True),
    FileSpec("CSV, 30 rows a basket", ".csv", 30, False),
    FileSpec("Parquet, 10 rows a basket", ".parquet", 10, False),
)


def write_table(spec: FileSpec, rows: int, path: Path) -> None:
    import numpy as np
    import pandas as pd

    rng = np.random.default_rng(0)
    popularity = 1 / np.arange(10, ITEM_COUNT + 10)
    codes = pd.Series(10_000 + rng.choice(ITEM_COUNT, rows, p=popularity / popularity.sum()))
    columns = {
        "order_id": 10**6 + np.sort(rng.integers(rows // spec.basket_size, size=rows)),
        "product_id": "P" + codes.astype(str) if spec.codes_are_text else codes,
        "quantity": rng.integers(1, 12, rows),
        "price": rng.integers(10, 1000, rows) / 100,
        "date": pd.Series(pd.date_range("2031-01-01", periods=365).astype(str)).sample(
            rows, replace=True, random_state=0, ignore_index=True
        ),
    }
    frame = pd.DataFrame(columns)
    (frame.to_csv if spec.suffix == ".csv" else frame.to_parquet)(path, index=False)


def read_with_repro(path: Path) -> Any:
    import repro

    return repro.read_baskets(path)


def read_with_pandas(path: Path) -> Any:
    import pandas as pd

    frame = pd.read_csv(path) if path.suffix == ".csv" else pd.read_parquet(path)
    return frame.groupby("order_id")["product_id"].agg(list)


def time_reading(read: Callable[[Path], Any], path: Path) -> None:
    read(path.with_stem("small"))
    start = time.perf_counter()
    count = len(read(path))
    print(time.perf_counter() - start, count)


def measure_file(spec_index: int, directory: Path) -> dict[str, Any]:
    spec = FILE_SPECS[spec_index]
    path = directory / f"large{spec.suffix}"
    run_python(__file__, "write", path, spec_index)  # separately, to exclude its memory
    seconds: dict[str, list[float]] = {"ours": [], "baseline": []}
    peak_memory, counts = {}, set()
    for _ in range(ROUND_COUNT):
        for side, times in seconds.items():
            output, _, peak_memory[side] = run_python(__file__, side, path)
            elapsed_seconds, count = output.split()
            times.append(float(elapsed_seconds))
            counts.add(count)
    if len(counts) != 1:
        sys.exit(f"the two sides found different numbers of baskets: {counts}")
    return {
        "file": f"{spec.title} ({path.stat().st_size / 1e6:.0f} MB)",
        **format_comparison(min(seconds["ours"]), min(seconds["baseline"])),
        "our peak": f"{peak_memory['ours']:,.0f} MB",
        "their peak": f"{peak_memory['peer']:,.0f} MB",
    }


def main() -> None:
    pin_to_one_core()
    with tempfile.TemporaryDirectory() as directory:
        rows = [measure_file(spec_index, Path(directory)) for spec_index in range(len(FILE_SPECS))]
    note = (
        "The baseline is pandas: `read_csv` or `read_parquet`, then `groupby(...).agg(list)`. "
        "Its time grows with the number of baskets."
    )
    publish_tables(__file__, (f"A long table of {ROW_COUNT:,} rows and five columns", rows, note))


if len(sys.argv) == 1:
    main()
elif sys.argv[1] == "write":
    write_table(FILE_SPECS[int(sys.argv[3])], ROW_COUNT, Path(sys.argv[2]))
    write_table(
        FILE_SPECS[int(sys.argv[3])], WARM_UP_ROW_COUNT, Path(sys.argv[2]).with_stem("small")
    )
else:
    time_reading(
        {"ours": read_with_repro, "baseline": read_with_pandas}[sys.argv[1]], Path(sys.argv[2])
    )
