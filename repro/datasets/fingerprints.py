"""A content hash of baskets, which is independent of their file format."""

import hashlib
from collections.abc import Iterable


def compute_fingerprint(baskets: Iterable[Iterable[object]]) -> str:
    """Return the SHA-256 of a text with one line per basket: its sorted, space-separated labels."""
    text = "\n".join(" ".join(sorted(map(str, basket))) for basket in baskets)
    return hashlib.sha256(text.encode()).hexdigest()
