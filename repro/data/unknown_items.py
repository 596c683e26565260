"""Filtering out items that are not in a model, which new data usually contains."""

from typing import NamedTuple

import numpy as np

from repro.data.baskets import Baskets
from repro.data.conversion import BasketsLike, convert_to_baskets, is_matrix
from repro.data.errors import ReadingError, Suggestion
from repro.data.labels import Labels, Subset, UnknownItemsError


class FilteredBaskets(NamedTuple):
    baskets: Baskets
    """The baskets over the model's items. A basket with only unknown items becomes empty."""
    unknown_items: Subset = ()
    unknown_occurrences: int = 0

    @property
    def unknown_counts(self) -> dict[str, int]:
        """The number of distinct unknown items, and of their occurrences."""
        return {
            "unknown_items": len(self.unknown_items),
            "unknown_occurrences": self.unknown_occurrences,
        }


def filter_unknown_items(
    data: BasketsLike, labels: Labels, drop_unknown: bool, expand_counts: bool = True
) -> FilteredBaskets:
    """Convert ``data`` to baskets over ``labels``.

    An item that is not in ``labels`` is dropped if ``drop_unknown`` is true, and otherwise raises a
    ``ReadingError`` that suggests this option.
    """
    if drop_unknown and not is_matrix(data, labels):
        return _drop_unknown_items(convert_to_baskets(data, expand_counts=expand_counts), labels)
    try:
        return FilteredBaskets(convert_to_baskets(data, labels, expand_counts))
    except UnknownItemsError as error:
        suggestion = Suggestion("to drop the items that are not in the model", drop_unknown=True)
        raise ReadingError(str(error), suggestion) from None


def _drop_unknown_items(baskets: Baskets, labels: Labels) -> FilteredBaskets:
    is_known = np.array([item in labels for item in baskets.items], bool)
    known_baskets = baskets._restrict_to_indices(np.flatnonzero(is_known))
    unknown_labels = baskets._labels.take(np.flatnonzero(~is_known & (baskets.frequencies > 0)))
    occurrence_count = len(baskets._sets.indices) - len(known_baskets._sets.indices)
    return FilteredBaskets(known_baskets._reindex(labels), unknown_labels.items, occurrence_count)
