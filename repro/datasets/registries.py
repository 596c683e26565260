"""The Amazon baby registries. docs/replication.md gives credit."""

from pathlib import Path

from repro.atomic_write import PathLike
from repro.data.baskets import Baskets
from repro.datasets.download import find_local_file, load_verified_file
from repro.datasets.fingerprints import compute_fingerprint
from repro.io.reader import read_baskets

REGISTRY_URL = (
    "https://raw.githubusercontent.com/cgartrel/LowRankDPP.jl/"
    "152cb0f7256ac0e0e1ea46ce95e7834507c92f2a/data/Amazon-baby-registry/"
)
REGISTRY_FINGERPRINTS = {
    "apparel": "d699e490ffa213ee",
    "bath": "0899fd91658880c3",
    "bedding": "68b8c24d7428003e",
    "carseats": "061cb172042f8e76",
    "diaper": "b68c1e29a068072d",
    "feeding": "18abf80135bc7915",
    "furniture": "12c6c4f0b2c41f35",
    "gear": "f3782ee08a5c2d63",
    "health": "06f4bda2330fcb93",
    "media": "5da80715c6c11d55",
    "safety": "2b50f910cce2cfea",
    "strollers": "c141c6851f805e54",
    "toys": "7e9d446a133a6958",
}


def baby_registry(category: str, *, data: PathLike | None = None) -> Baskets:
    """Load one category of the Amazon baby registries.

    Parameters
    ----------
    category
        One of the 13 categories, such as "feeding".
    data
        A local copy, or a directory that contains one. By default ``REPRO_DATA`` and the cache are
        searched, and the data is downloaded if neither has it.

    Returns
    -------
    Baskets
        The labels are the source's ids, as text.
    """
    if category not in REGISTRY_FINGERPRINTS:
        raise ValueError(
            f"category must be one of {', '.join(REGISTRY_FINGERPRINTS)}, got {category!r}"
        )

    def parse_registry(path: Path) -> Baskets:
        baskets = read_baskets(path, layout="lines", separator=",")
        expected_prefix = REGISTRY_FINGERPRINTS[category]
        if not (fingerprint := compute_fingerprint(baskets)).startswith(expected_prefix):
            raise ValueError(
                f"its baskets have the fingerprint {fingerprint[: len(expected_prefix)]}, "
                f"expected {expected_prefix}"
            )
        return baskets

    filename = f"1_100_100_100_{category}_regs.csv"
    path = find_local_file([f"amazon-baby-registry/{filename}", filename], data)
    return load_verified_file(
        path, REGISTRY_URL + filename, filename, parse_registry, f"the {category} registry data"
    )
