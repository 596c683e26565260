"""``segments``: a clustering of baskets, with summary tables and stability scores."""

from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import rel_entr

from repro.analysis.multinomial_mixture import downweight_large_baskets
from repro.analysis.segmentation import (
    compute_adjusted_rand_index,
    fit_segments,
    select_segment_count,
)
from repro.data.baskets import Baskets
from repro.data.conversion import BasketsLike, check_baskets
from repro.data.labels import to_object_array
from repro.numerics.arrays import Array, Seed
from repro.numerics.validation import check_integer

_MAX_SEGMENTS = 50
_MAX_DISTINCTIVE_ITEMS = 6
_MAX_TYPICAL_ITEMS = 8
# Stability is measured against this many fits with other seeds.
_REPLICATE_COUNT = 3
_NO_SEGMENT = 0


@dataclass(frozen=True, eq=False, repr=False)
class Segments:
    """The result of ``segments``. Segments are numbered from 1, in decreasing order of size.

    Attributes
    ----------
    table
        One row per segment, with the columns baskets, share, mean_size, typical_basket,
        telling_items (the distinctive items) and stability. If the items have names, it also has
        typical_names and telling_names.
    items
        One row per distinctive item, with its frequency in the segment (share) and in all baskets
        (overall).
    assignments
        Each basket's segment and the posterior probability of that segment, indexed by basket id.
        Empty baskets have segment 0.
    stability
        The mean adjusted Rand index against fits with other seeds; 1 is full agreement.
    """

    table: pd.DataFrame
    items: pd.DataFrame
    assignments: pd.DataFrame
    stability: float

    def __len__(self) -> int:
        return len(self.table)

    def __repr__(self) -> str:
        return f"<Segments: {len(self)} of {len(self.assignments):,} baskets>"

    def __str__(self) -> str:
        lines = [f"{len(self)} segment(s), with a stability of {self.stability:.2f} across seeds."]
        if empty_count := int((self.assignments["segment"] == _NO_SEGMENT).sum()):
            lines.append(f"{empty_count:,} empty basket(s) belong to none.")
        for segment_number, row in self.table.iterrows():
            typical_items = row.get("typical_names", row["typical_basket"])
            distinctive_items = row.get("telling_names", row["telling_items"])
            lines += [
                "",
                f"Segment {segment_number}: {row['baskets']:,} baskets ({row['share']:.0%}) of "
                f"{row['mean_size']:.1f} items on average; stability {row['stability']:.2f}",
                f"  Typical basket:    {'; '.join(map(str, typical_items))}",
                f"  Distinctive items: {'; '.join(map(str, distinctive_items)) or 'none'}",
            ]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        return f"<pre>{escape(str(self))}</pre>"  # Jupyter typesets $…$ outside of <pre>


def segments(baskets: BasketsLike, count: int | None = None, rng: Seed = 0) -> Segments:
    """Cluster baskets into a few segments by their items, independently of their size.

    The method is a mixture of multinomials fitted by EM; see docs/recommending.md.

    Parameters
    ----------
    baskets
        ``Baskets``, or any input that ``Baskets`` accepts, such as lists of labels.
    count
        The maximum number of segments. By default, cross-validation selects it, up to 8.
    rng
        A seed, a NumPy ``Generator``, or None for an unseeded generator.

    Returns
    -------
    Segments
        An object with ``table``, ``items``, ``assignments`` and ``stability``.

    Examples
    --------
    >>> import repro
    >>> baskets = [["tea", "jam"]] * 60 + [["beer", "nuts"]] * 40
    >>> repro.segments(baskets).table["typical_basket"].tolist()
    [('jam', 'tea'), ('beer', 'nuts')]
    """
    all_baskets = check_baskets(baskets, "segment")
    generator = np.random.default_rng(rng)
    is_nonempty = all_baskets.sizes > 0
    nonempty_baskets = all_baskets[is_nonempty]
    if not len(nonempty_baskets):
        raise ValueError(
            f"baskets must contain a nonempty basket, got {len(all_baskets)} empty basket(s)"
        )
    counts = downweight_large_baskets(nonempty_baskets._sets.to_sparse(len(all_baskets.items)))
    selection_rng, fit_rng, *replicate_rngs = generator.spawn(2 + _REPLICATE_COUNT)
    if count is None:
        count = select_segment_count(counts, selection_rng)
    else:
        _check_segment_count(count, nonempty_baskets)
    mixture = fit_segments(counts, count, fit_rng)
    segment_numbers = _renumber_by_size(mixture.predict_components(counts))
    replicates = [
        fit_segments(counts, count, replicate_rng).predict_components(counts)
        for replicate_rng in replicate_rngs
    ]

    basket_ids = pd.Index(to_object_array(all_baskets.ids), name="basket", tupleize_cols=False)
    assignments = pd.DataFrame(
        {"segment": _NO_SEGMENT, "probability": np.nan}, index=basket_ids.infer_objects()
    )
    assignments.loc[is_nonempty, "segment"] = segment_numbers
    assignments.loc[is_nonempty, "probability"] = mixture.compute_posteriors(counts).max(axis=0)

    summary_rows = {}
    item_tables = []
    for segment_number in range(1, segment_numbers.max() + 1):
        is_member = segment_numbers == segment_number
        members = nonempty_baskets[is_member]
        distinctive_items = _find_distinctive_items(members, nonempty_baskets)
        row = _build_summary_row(members, distinctive_items, len(all_baskets))
        row["stability"] = np.mean(
            [_compute_max_jaccard_index(is_member, replicate) for replicate in replicates]
        )
        summary_rows[segment_number] = row
        item_tables.append(
            _build_item_table(segment_number, distinctive_items, members, all_baskets)
        )
    rand_indices = [
        compute_adjusted_rand_index(segment_numbers, replicate) for replicate in replicates
    ]
    return Segments(
        table=pd.DataFrame.from_dict(summary_rows, orient="index").rename_axis("segment"),
        items=pd.concat(item_tables, ignore_index=True),
        assignments=assignments,
        stability=float(np.mean(rand_indices)),
    )


def _check_segment_count(count: int, nonempty_baskets: Baskets) -> None:
    check_integer(count, "count", 1, _MAX_SEGMENTS)
    distinct_count = len(nonempty_baskets._distinct_counts[0])
    if count > distinct_count:
        raise ValueError(
            f"count must be at most the number of distinct nonempty baskets ({distinct_count}), "
            f"got {count}"
        )


def _renumber_by_size(cluster_labels: Array) -> Array:
    """Relabel the clusters from 1, in decreasing order of size."""
    size_order = np.argsort(-np.bincount(cluster_labels), kind="stable")
    return 1 + np.argsort(size_order)[cluster_labels]


def _compute_max_jaccard_index(is_member: Array, cluster_labels: Array) -> float:
    """Return the largest Jaccard index between a segment and a cluster of ``cluster_labels``."""
    cluster_sizes = np.bincount(cluster_labels)
    intersection_sizes = np.bincount(cluster_labels[is_member], minlength=len(cluster_sizes))
    union_sizes = is_member.sum() + cluster_sizes - intersection_sizes
    return float(np.max(intersection_sizes / union_sizes))


def _find_distinctive_items(members: Baskets, population: Baskets) -> Array:
    """Return the indices of the items with the largest terms in KL(members ‖ population).

    Only items that are more frequent in ``members`` than in ``population`` are included.
    """
    segment_frequencies = members.frequencies
    overall_frequencies = population.frequencies
    kl_terms = rel_entr(
        segment_frequencies / segment_frequencies.sum(),
        overall_frequencies / overall_frequencies.sum(),
    )
    kl_terms[segment_frequencies <= overall_frequencies] = 0.0
    top_indices = np.argsort(-kl_terms, kind="stable")[:_MAX_DISTINCTIVE_ITEMS]
    return top_indices[kl_terms[top_indices] > 0]


def _build_summary_row(
    members: Baskets, distinctive_items: Array, total_basket_count: int
) -> dict[str, Any]:
    typical_size = min(round(float(np.median(members.sizes))), _MAX_TYPICAL_ITEMS)
    typical_items = np.argsort(-members.frequencies, kind="stable")[:typical_size]
    labels = members._labels
    row: dict[str, Any] = {
        "baskets": len(members),
        "share": len(members) / total_basket_count,
        "mean_size": members.sizes.mean(),
        "typical_basket": labels.take(typical_items).items,
        "telling_items": labels.take(distinctive_items).items,
    }
    if labels.names:
        row["typical_names"] = tuple(labels.format_items(typical_items))
        row["telling_names"] = tuple(labels.format_items(distinctive_items))
    return row


def _build_item_table(
    segment_number: int, distinctive_items: Array, members: Baskets, population: Baskets
) -> pd.DataFrame:
    columns = {
        "segment": np.full(len(distinctive_items), segment_number),
        **members._labels.build_columns(distinctive_items, "item", "name"),
        "share": members.frequencies[distinctive_items],
        "overall": population.frequencies[distinctive_items],
    }
    return pd.DataFrame(columns).infer_objects()
