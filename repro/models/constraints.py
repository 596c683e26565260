"""Quota and budget constraints on a sample, specified by item labels."""

import reprlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from repro.constrained.linear_constraints import AT_LEAST, AT_MOST, EXACTLY, LinearConstraints
from repro.data.alignment import convert_to_dict, get_item_order
from repro.data.labels import Item, ItemKey, Labels, to_builtin_list
from repro.kernels.total_cost import ConstraintError
from repro.numerics.arrays import Array
from repro.numerics.validation import check_integer, check_real_array

MAX_COST = 10**9
_MAX_CONSTRAINTS_IN_MESSAGE = 4
_SENSE_BY_KEYWORD = {"exactly": EXACTLY, "at_least": AT_LEAST, "at_most": AT_MOST}


class Constraint(ABC):
    """Bounds on a set's total cost. ``items_or_costs`` is the subclass's first argument."""

    def __init__(self, items_or_costs: Any, **bounds: int | None) -> None:
        self._items_or_costs = items_or_costs
        self._bounds = {
            keyword: check_integer(bound, keyword)
            for keyword, bound in bounds.items()
            if bound is not None
        }
        if not self._bounds or ("exactly" in self._bounds and len(self._bounds) > 1):
            raise ValueError(
                f"a {type(self).__name__} requires either exactly=, or at_least=, at_most= or "
                f"both, got {self._format_bounds() or 'none of them'}"
            )
        if self._bounds.get("at_least", 0) > self._bounds.get("at_most", np.inf):
            raise ValueError(f"at_least must not exceed at_most, got {self!r}")

    @abstractmethod
    def _get_costs(self, labels: Labels) -> Array:
        """Return the cost of each item, in the order of ``labels``."""

    def _format_bounds(self) -> str:
        return ", ".join(f"{keyword}={bound}" for keyword, bound in self._bounds.items())

    def __repr__(self) -> str:
        first_argument = reprlib.repr(self._items_or_costs)
        return f"{type(self).__name__}({first_argument}, {self._format_bounds()})"


class Quota(Constraint):
    """A constraint on the number of ``items`` that a set contains. Quotas may overlap.

    Parameters
    ----------
    items
        The labels of the items to count.
    exactly
        The required count. It cannot be combined with ``at_most`` or ``at_least``.
    at_most
        The maximum count.
    at_least
        The minimum count.

    Examples
    --------
    >>> import repro
    >>> repro.Quota(["tea", "coffee"], at_most=1)
    Quota(['tea', 'coffee'], at_most=1)
    """

    def __init__(
        self,
        items: Iterable[Item],
        exactly: int | None = None,
        at_most: int | None = None,
        at_least: int | None = None,
    ) -> None:
        item_list = [items] if isinstance(items, str) else to_builtin_list(items)
        super().__init__(item_list, exactly=exactly, at_least=at_least, at_most=at_most)

    def _get_costs(self, labels: Labels) -> Array:
        costs = np.zeros(len(labels), np.int64)
        costs[labels.get_sorted_indices(self._items_or_costs)] = 1
        return costs


class Budget(Constraint):
    """A constraint on the total cost of a set.

    Parameters
    ----------
    costs
        A nonnegative integer for every item: by label, as a dict or a pandas Series, or in item
        order.
    exactly
        The required total. It cannot be combined with ``at_most`` or ``at_least``.
    at_most
        The maximum total.
    at_least
        The minimum total.

    Examples
    --------
    >>> import repro
    >>> model = repro.DPP.from_marginal([[0.5, 0], [0, 0.2]], ["tea", "jam"])
    >>> model.greedy(1, [repro.Budget({"tea": 3, "jam": 2}, at_most=2)])
    ('jam',)
    """

    def __init__(
        self,
        costs: Mapping[ItemKey, int] | Sequence[int] | Array,
        exactly: int | None = None,
        at_most: int | None = None,
        at_least: int | None = None,
    ) -> None:
        raw_costs: Any = costs
        if hasattr(raw_costs, "items"):
            builtin_costs = convert_to_dict(raw_costs, "costs")
        else:
            builtin_costs = np.asarray(raw_costs).tolist()
        super().__init__(builtin_costs, exactly=exactly, at_least=at_least, at_most=at_most)
        cost_list = (
            list(builtin_costs.values()) if isinstance(builtin_costs, dict) else builtin_costs
        )
        cost_array = check_real_array(cost_list, "costs", 1)
        is_invalid = (cost_array < 0) | (cost_array > MAX_COST) | (cost_array != cost_array.round())
        if is_invalid.any():
            raise ValueError(
                f"costs must be integers from 0 to {MAX_COST:,}, "
                f"got {cost_array[is_invalid][0]:g}; express the costs and the bounds in a unit "
                "that makes them integers, such as cents"
            )
        self._costs = cost_array.astype(np.int64)

    def _get_costs(self, labels: Labels) -> Array:
        if isinstance(self._items_or_costs, dict):
            return self._costs[get_item_order(self._items_or_costs, labels, "costs")]
        if len(self._costs) != len(labels):
            raise ValueError(
                f"the costs of a Budget must have one entry for each of the {len(labels)} items, "
                f"got {len(self._costs)} entries"
            )
        return self._costs


def build_linear_constraints(
    k: int | None, constraints: Sequence[Constraint], labels: Labels
) -> LinearConstraints:
    """Return a system with a row for the size ``k``, if any, and one for each constraint bound."""
    rows = [] if k is None else [(np.ones(len(labels), np.int64), k, EXACTLY)]
    for constraint in constraints:
        item_costs = constraint._get_costs(labels)
        for keyword, target in constraint._bounds.items():
            rows.append((item_costs, target, _SENSE_BY_KEYWORD[keyword]))
    costs, targets, senses = zip(*rows, strict=True)
    # All targets above a row's sum are equivalent, so clipping them avoids int64 overflow.
    clipped_targets = [
        min(target, int(row.sum()) + 1) for row, target in zip(costs, targets, strict=True)
    ]
    return LinearConstraints(np.array(costs), np.array(clipped_targets), np.array(senses))


def check_constraints(constraints: Iterable[Constraint] | Constraint) -> tuple[Constraint, ...]:
    """Return one constraint or an iterable of constraints as a tuple, and check their types."""
    if isinstance(constraints, Constraint):
        return (constraints,)
    constraint_tuple = tuple(constraints)
    for constraint in constraint_tuple:
        if not isinstance(constraint, Constraint):
            raise ValueError(f"constraints must be Quota or Budget objects, got {constraint!r}")
    return constraint_tuple


def wrap_constraint_error(
    error: ConstraintError, k: int | None, constraints: Sequence[Constraint]
) -> ValueError:
    """Return a ``ValueError`` that lists ``k`` and ``constraints`` before the text of ``error``."""
    descriptions = list(map(repr, constraints))
    if k is not None:
        descriptions.insert(0, f"k={k}")
    omitted_count = len(descriptions) - _MAX_CONSTRAINTS_IN_MESSAGE
    if omitted_count > 1:
        descriptions[_MAX_CONSTRAINTS_IN_MESSAGE:] = [f"{omitted_count} more"]
    return ValueError(f"cannot apply the constraint {' and '.join(descriptions)}: {error}")
