"""Splitting work into batches of bounded memory or time."""

MAX_BATCH_ENTRIES = 2_000_000
"""The maximum number of entries in a temporary array."""
MAX_CALL_OPERATIONS = 2e8
"""About 0.1 s of compiled code. Ctrl-C is handled only between compiled calls."""


def split_batches(count: int, unit_cost: float, max_cost: float = MAX_BATCH_ENTRIES) -> list[slice]:
    """Split 0..count−1 into at least one slice, each of which costs about ``max_cost`` at most."""
    batch_size = 1 + int(max_cost / (unit_cost + 1))
    starts = range(0, max(count, 1), batch_size)
    return [slice(start, min(start + batch_size, count)) for start in starts]
