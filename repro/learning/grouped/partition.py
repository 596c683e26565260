"""The partition of the items into the groups of a grouped mixture."""

from dataclasses import dataclass
from functools import cached_property
from itertools import batched
from typing import Any

import numpy as np

from repro.numerics.arrays import Array
from repro.numerics.subsets import Sets

MAX_GROUP_SIZE = 24
MAX_STATES_PER_GROUP = 24


@dataclass(frozen=True, eq=False)
class Partition:
    order: Array
    """The item indices, sorted by group."""
    starts: Array
    """Group g has the items ``order[starts[g]:starts[g + 1]]``."""
    state_counts: Array
    """The number of states of each group."""

    @classmethod
    def from_groups(cls, groups: list[list[int]], n: int) -> Partition:
        """Extend ``groups`` to a partition of ``n`` items.

        The ungrouped items are independent, so they are packed into groups with one state.
        """
        ungrouped_items = sorted(set(range(n)).difference(*groups))
        single_state_groups = list(
            map(list, batched(ungrouped_items, MAX_GROUP_SIZE, strict=False))
        )
        state_counts = [min(MAX_STATES_PER_GROUP, 2 ** len(group)) for group in groups]
        state_counts += [1] * len(single_state_groups)
        all_groups = groups + single_state_groups
        starts = np.cumsum([0, *map(len, all_groups)])
        return cls(np.concatenate(all_groups), starts, np.array(state_counts))

    @cached_property
    def inverse_order(self) -> Array:
        """The index of each item in ``order``."""
        return np.argsort(self.order)

    @cached_property
    def group_indices(self) -> Array:
        """The group index of each entry of ``order``."""
        return np.repeat(np.arange(len(self.state_counts)), np.diff(self.starts))

    @cached_property
    def is_used(self) -> Array:
        """A mask of shape (groups, states), which is false for the padding states."""
        return np.arange(self.state_counts.max()) < self.state_counts[:, None]

    def build_membership_matrix(self) -> Any:
        """Return a sparse indicator matrix of shape (groups, items), with items in ``order``."""
        n = len(self.order)
        return Sets(np.arange(n), self.starts).to_sparse(n)
