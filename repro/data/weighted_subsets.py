"""Encoding a dict from subsets to probabilities or coefficients."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from repro.data.conversion import encode_subsets
from repro.data.labels import Item, Labels, Subset
from repro.numerics.arrays import Array
from repro.numerics.subsets import Sets
from repro.numerics.validation import check_real_array

type SubsetValues[SubsetKey: Iterable[Item]] = Mapping[SubsetKey, float]
"""A dict from tuples or frozensets of items to numbers."""


class WeightedSets(NamedTuple):
    sets: Sets
    values: Array


def encode_positive_terms[SubsetKey: Iterable[Item]](
    table: SubsetValues[SubsetKey], labels: Labels, name: str
) -> WeightedSets:
    """Return the subsets in ``table`` with positive values. Values of equal subsets are summed."""
    values = check_real_array(list(table.values()), name, 1)
    if np.any(values < 0):
        raise ValueError(f"{name} must be non-negative, got {values.min():g}")
    positive_keys = [subset for subset in table if table[subset]]
    subsets = labels.decode(encode_subsets(positive_keys, labels))
    sums: defaultdict[Subset, float] = defaultdict(float)
    for subset, value in zip(subsets, values[values > 0], strict=True):
        sums[subset] += value
    return WeightedSets(labels.encode(sums), np.array(list(sums.values())))


def encode_distribution[SubsetKey: Iterable[Item]](
    q: SubsetValues[SubsetKey], labels: Labels
) -> WeightedSets:
    """Return the support of the distribution ``q``, with its probabilities."""
    distribution = encode_positive_terms(q, labels, "probabilities")
    if abs(distribution.values.sum() - 1) > 1e-6:
        raise ValueError(f"probabilities must sum to 1, got {distribution.values.sum():.8g}")
    return distribution
