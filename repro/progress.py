"""Progress lines for loops that turn out to be long."""

import multiprocessing
import sys
from collections.abc import Iterator
from time import perf_counter

_REPORT_INTERVAL_SECONDS = 5.0


def count_with_progress(count: int, description: str) -> Iterator[int]:
    """Yield 0..``count``−1, and print to stderr every few seconds. A worker process is silent."""
    is_main_process = multiprocessing.current_process().name == "MainProcess"
    start_time = last_report_time = perf_counter()
    for index in range(count):
        now = perf_counter()
        if is_main_process and index and now - last_report_time >= _REPORT_INTERVAL_SECONDS:
            remaining_seconds = (now - start_time) / index * (count - index)
            message = (
                f"{description}: {index:,} of {count:,}, about {remaining_seconds:,.0f} s left"
            )
            print(message, file=sys.stderr)
            last_report_time = now
        yield index
