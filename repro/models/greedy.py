"""Greedy MAP inference (Kulesza and Taskar, 2012), with optional linear constraints."""

from collections.abc import Sequence

import numpy as np

from repro.constrained.linear_constraints import LinearConstraints
from repro.constrained.lookahead import Lookahead
from repro.kernels.base import Kernel
from repro.kernels.batching import create_batch
from repro.kernels.lazy_gains import TIE_TOLERANCE, LazyGains
from repro.models.size_support import iter_kernels_supporting_size
from repro.numerics.arrays import Array
from repro.numerics.subsets import Sets


def select_greedy_items(
    kernels: Sequence[Kernel],
    log_weights: Array,
    lazy_gains: LazyGains | None,
    k: int,
    system: LinearConstraints | None,
) -> Array:
    """Return ``k`` item indices, each of which maximizes the probability of the set so far.

    An item is skipped if the set could not be completed to satisfy ``system`` with it.
    """
    gains = lazy_gains or _ExactGains(kernels, log_weights, k, [])
    lookahead = None if system is None else Lookahead(system, gains.is_possible)
    is_candidate = np.ones(kernels[0].n, bool) if lookahead is None else lookahead.is_candidate
    selected_items: list[int] = []
    while len(selected_items) < k:
        item = gains.find_best_item(is_candidate)
        if item is None and isinstance(gains, LazyGains):
            gains = _ExactGains(kernels, log_weights, k, selected_items)
        elif item is None:
            constraints_argument = "" if system is None else ", constraints=..."
            raise ValueError(
                f"greedy selection found no set of k={k} items with positive probability; if one "
                f"exists, sample(1, k={k}{constraints_argument}) draws it"
            )
        elif lookahead is None or lookahead.try_add_item(item):
            is_candidate[item] = False
            gains.add_item(item)
            selected_items.append(item)
    return np.array(selected_items, np.int64)


class _ExactGains:
    """The interface of ``LazyGains`` for any model. Every score is recomputed after each item."""

    def __init__(
        self, kernels: Sequence[Kernel], log_weights: Array, k: int, selected_items: Sequence[int]
    ) -> None:
        kernel_indices = list(iter_kernels_supporting_size(k, kernels, log_weights))
        self._batch = create_batch(
            [kernels[c] for c in kernel_indices], log_weights[kernel_indices]
        )
        self._k = k
        self._selected_items = list(selected_items)
        self._scores: Array | None = None

    @property
    def is_possible(self) -> Array:
        """Whether each item has a positive marginal probability."""
        return self._batch.marginals > 0

    def find_best_item(self, is_candidate: Array) -> int | None:
        """Return the first candidate with the highest score, or None if all scores are −∞."""
        partial_set = Sets.repeat(np.array(self._selected_items, np.int64))
        if self._scores is None:
            self._scores = self._batch.compute_extension_log_probs(partial_set)[0]
        is_last_item = len(self._selected_items) + 1 >= self._k
        if np.all(self._scores[is_candidate] == -np.inf) and not is_last_item:
            # Every extension has probability 0, so rank by inclusion probability instead.
            self._scores = partial_set.evaluate_one_item_extensions(
                self._batch.n, self._batch.log_inclusion_probs
            )[0]
        scores = np.where(is_candidate, self._scores, -np.inf)
        max_score = scores.max()
        return None if max_score == -np.inf else int(np.argmax(scores >= max_score - TIE_TOLERANCE))

    def add_item(self, item: int) -> None:
        self._selected_items.append(item)
        self._scores = None
