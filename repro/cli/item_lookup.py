"""Resolution of the strings in files and command lines to the items of a model."""

from collections import Counter
from collections.abc import Sequence

from repro.cli.output import print_progress
from repro.data.baskets import Baskets
from repro.data.formatting import format_values
from repro.data.labels import Item, Labels, normalize_label
from repro.data.unknown_items import FilteredBaskets, filter_unknown_items


def resolve_items(labels: Labels, queries: Sequence[Item] | None) -> list[Item]:
    """Return the item of ``labels`` that matches each of ``queries``, or else the query itself.

    A query matches a label, the string form of a label, or a unique item name. The string form is
    needed because a model built in Python may have non-string labels.
    """
    names = labels.names
    name_counts = Counter(names.values())
    items_by_key = {
        normalize_label(name): item for item, name in names.items() if name_counts[name] == 1
    }
    items_by_key |= {normalize_label(str(item)): item for item in labels.items}
    items_by_key |= {item: item for item in labels.items}
    resolved_items = [
        items_by_key.get(query, items_by_key.get(normalize_label(query), query))
        for query in queries or ()
    ]
    for query in resolved_items:
        if query not in labels and isinstance(query, str) and name_counts[query] > 1:
            matching_items = [item for item, name in names.items() if name == query]
            raise ValueError(
                f"the item name {query!r} is ambiguous, since several items have it; pass one of "
                f"the labels {format_values(matching_items)}"
            )
    return resolved_items


def resolve_baskets(baskets: Baskets, labels: Labels, drop_unknown: bool) -> FilteredBaskets:
    """Return ``baskets`` over the items of ``labels``, and print the unknown items it dropped."""
    relabeled_baskets = baskets._relabel(resolve_items(labels, baskets.items))
    filter_result = filter_unknown_items(relabeled_baskets, labels, drop_unknown)
    if unknown_items := filter_result.unknown_items:
        print_progress(
            f"Left out {len(unknown_items):,} unknown item(s), which occur "
            f"{filter_result.unknown_occurrences:,} time(s): {format_values(unknown_items)}"
        )
    return filter_result
