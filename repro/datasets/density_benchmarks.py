"""The density-estimation benchmarks, on their published splits. The README gives credit."""

import hashlib
import zlib
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from repro.atomic_write import PathLike
from repro.data.baskets import Baskets
from repro.data.labels import Labels
from repro.datasets.download import find_local_file, load_verified_file
from repro.numerics.arrays import Array
from repro.numerics.subsets import Sets
from repro.numerics.validation import check_choice

TWENTY_DATASETS_URL = (
    "https://raw.githubusercontent.com/UCLA-StarAI/Density-Estimation-Datasets/"
    "37d53c1a8ba488d0a39e8c64bd3387577080b143/datasets/"
)
AMAZON_URL = (
    "https://raw.githubusercontent.com/joshuacnf/Probabilistic-Generating-Circuits/"
    "18700951ad18759e95ca85430da66042931b6c8b/data/"
)
# The fingerprints of the training, validation and test files.
FINGERPRINTS = {
    "nltcs": ("a91f2759d8", "a4c8fdaa20", "38cdddc39a"),
    "msnbc": ("076d71566d", "b47b477b78", "ce85bf734b"),
    "kdd": ("fbc45f1122", "bd91f9e43f", "4503a2ddd8"),
    "plants": ("40e35d8268", "5e30442243", "b1c7d7eadf"),
    "baudio": ("bb59704082", "3ed84e905d", "b5efc9c7ec"),
    "jester": ("60c5bf8d7b", "34b2242c97", "08f3ac5b39"),
    "bnetflix": ("9874fe76ed", "c8f9e72435", "5f04aa6700"),
    "accidents": ("e0becccb7f", "8c0aca8030", "6a7ad2c781"),
    "tretail": ("98b153eabb", "edef43bcb7", "121863edad"),
    "pumsb_star": ("72bc7674a7", "244e3cbcac", "08aaba275e"),
    "dna": ("8911fc3192", "2db96e6a1d", "a3ebf98d88"),
    "kosarek": ("628a7debd0", "22dfacbb71", "f135328b1d"),
    "msweb": ("a1cf393b62", "0ae3343f63", "282e3c0f54"),
    "book": ("0cd4fa0663", "78fceb5335", "db7b4f0c39"),
    "tmovie": ("f7e6175971", "8018bce4bb", "fd7b27b388"),
    "cwebkb": ("60151d3406", "daffc45e19", "501baea24a"),
    "cr52": ("b47419e28e", "57ea166cc2", "c845e118f8"),
    "c20ng": ("f7ee538470", "db3955a15e", "f4be0d330b"),
    "bbc": ("f608faf90d", "2749e897b6", "f1fb2ea4e6"),
    "ad": ("28cdad587d", "72376f81ae", "62e983e285"),
    "amzn_apparel": ("f7dbd71940", "6d2668f96d", "be6ccf5204"),
    "amzn_bath": ("ae64017508", "862701a365", "ae45cf4b78"),
    "amzn_bedding": ("9c346f100d", "7e6be71079", "345634be13"),
    "amzn_carseats": ("d0d7f099b3", "19cf404724", "07d104fd55"),
    "amzn_diaper": ("00b8df4187", "12402ce5d0", "900943f08c"),
    "amzn_feeding": ("e5ceef5336", "3d0cdd5708", "dcd0a2a9d2"),
    "amzn_furniture": ("8b93329f83", "9c8c3994b3", "eee1afade4"),
    "amzn_gear": ("02373a4034", "8ef4a2c4a0", "ced683d60f"),
    "amzn_gifts": ("ded9f2177a", "cca687163c", "68cbd4357b"),
    "amzn_health": ("cfb5213368", "494ed9b2b5", "861979425d"),
    "amzn_media": ("09ce2c7c8d", "ce1caf90c1", "b8e9aa27a1"),
    "amzn_moms": ("fa646b99d9", "901bdac964", "6f06325fc7"),
    "amzn_safety": ("0e3563a0d7", "57b84627a4", "a378f8d67f"),
    "amzn_strollers": ("b692dfd00d", "58bf31e68e", "f291b335dc"),
    "amzn_toys": ("131a2196c6", "51dfe6f7f2", "ae02332664"),
}


class Splits(NamedTuple):
    train: Baskets
    valid: Baskets
    test: Baskets


def density_benchmark(name: str, *, data: PathLike | None = None) -> Splits:
    """Load one of the 35 density benchmarks, in its published split.

    Parameters
    ----------
    name
        One of the Twenty Datasets, such as "nltcs", or an Amazon split, such as "amzn_bath".
    data
        A local copy, or a directory that contains one. By default ``REPRO_DATA`` and the cache are
        searched, and the data is downloaded if neither has it.

    Returns
    -------
    Splits
        ``train``, ``valid`` and ``test``. A basket contains the column indices of the ones in a
        row, so the items are 0..n−1.
    """
    check_choice("name", name, FINGERPRINTS)
    splits = [
        _load_split(name, split_name, fingerprint, data)
        for split_name, fingerprint in zip(Splits._fields, FINGERPRINTS[name], strict=True)
    ]
    return Splits(*splits)


def _load_split(name: str, split_name: str, fingerprint: str, data: PathLike | None) -> Baskets:
    if name.startswith("amzn_"):
        directory, base_url = "amazon-splits", AMAZON_URL
    else:
        directory, base_url = "twenty-datasets", TWENTY_DATASETS_URL
    filename = f"{name}.{split_name}.data"
    relative_paths = [
        prefix + filename + suffix
        for prefix in (f"{directory}/", f"{name}/", "")
        for suffix in ("", ".gz")
    ]
    return load_verified_file(
        find_local_file(relative_paths, data),
        f"{base_url}{name}/{filename}",
        filename,
        partial(_parse_split, expected_fingerprint=fingerprint),
        f"the {split_name} split of {name}",
    )


def compute_matrix_fingerprint(indicators: Array) -> str:
    content = repr(indicators.shape).encode() + np.ascontiguousarray(indicators).tobytes()
    return hashlib.sha256(content).hexdigest()[:10]


def _parse_split(path: Path, expected_fingerprint: str) -> Baskets:
    try:
        indicators = pd.read_csv(path, header=None, dtype=np.int8).to_numpy() != 0
    except (OSError, EOFError, OverflowError, zlib.error) as error:
        raise ValueError(f"expected a CSV file of 0 and 1 ({error})") from None
    if (fingerprint := compute_matrix_fingerprint(indicators)) != expected_fingerprint:
        raise ValueError(
            f"its rows have the fingerprint {fingerprint}, expected {expected_fingerprint}"
        )
    return Baskets._from_sets(Sets.from_mask(indicators), Labels(range(indicators.shape[1])))
