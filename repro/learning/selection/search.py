"""Hyperparameter search by coordinate search on a grid, within a budget of estimated seconds.

A budget is an upper bound on ``CrossValidator.total_cost``, so it includes the cost so far.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from repro.data.baskets import Baskets
from repro.learning.config import FitConfig
from repro.learning.grouped.parameterization import Grouped
from repro.learning.parameterizations.base import Parameterization
from repro.learning.parameterizations.dense import Nonsymmetric, Symmetric
from repro.learning.parameterizations.low_rank import Diagonal, DiagonalPlusLowRank
from repro.learning.selection.candidate import Candidate
from repro.learning.selection.validation import CrossValidator
from repro.learning.solvers.base import Solver
from repro.resource_limits import get_array_memory_limit

_PARAMETER_GRIDS: dict[str, Sequence[float]] = {
    "components": (1, 2, 4, 8, 16, 32, 64),
    "penalty": (0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000, 3000, 10_000),
    "shrinkage": (0, 0.25, 0.5, 1, 2, 4, 16),
}
# A smaller improvement, in nats per basket, does not justify a larger model.
MIN_IMPROVEMENT = 1e-3
MAX_SEARCH_BYTES = 1e9
MAX_DEFAULT_EFFORT = 60.0
_MAX_DENSE_ITEMS = 300
# Fewer baskets are not enough to both train and validate a network.
_MIN_GROUPED_BASKETS = 100


@dataclass
class HyperparameterSearch:
    baskets: Baskets
    validator: CrossValidator
    repeat_count: int
    """The number of fits that are averaged to score a candidate."""
    fixed_settings: dict[str, Any]
    """The fields of ``Candidate`` that the caller has set, which are not searched."""

    def find_best_candidates(
        self,
        kernel: str | Parameterization | None,
        protocol: str | Solver | None,
        rank: int | None,
        effort: float | None,
    ) -> list[Candidate]:
        """Return the best candidate of the requested family, or of each default family."""
        if kernel is None and rank is not None:
            kernel = DiagonalPlusLowRank.name
        if kernel is None and protocol is None:
            return self._search_default_families(effort)
        config = FitConfig(kernel=kernel or Symmetric.name, protocol=protocol, rank=rank)
        return [self._search_family(config, effort)]

    def _search_family(self, config: FitConfig, effort: float | None) -> Candidate:
        # Invalid settings are rejected before the search.
        settings: dict[str, Any] = {"components": 1, "penalty": 1.0} | self.fixed_settings
        replace(config, **settings).create_problem(self.baskets)
        if config.parameterization._fixed_search_components is not None:
            return self._create_fixed_candidate(config)
        budget = self._get_budget(effort)
        best_diagonal = self._search_diagonal(budget)
        template = replace(
            best_diagonal, kernel=config.kernel, protocol=config.protocol, rank=config.rank
        )
        if template == best_diagonal:
            return best_diagonal
        if not config.solver._has_option("max_iterations"):
            template = replace(template, max_iterations=None)
        candidates = self._list_initial_candidates(template)
        initial_candidate = self._find_initial_candidate(candidates, budget) or candidates[-1]
        return self._run_coordinate_search(initial_candidate, budget)

    def _search_default_families(self, effort: float | None) -> list[Candidate]:
        best_candidates = []
        grouped_candidate = self._create_fixed_candidate(FitConfig(kernel=Grouped.name))
        if self._can_fit_grouped(grouped_candidate, effort):
            best_candidates.append(grouped_candidate)
            grouped_score = self._score_candidate(grouped_candidate)
            # With many items, other families score higher only if the data has almost no structure.
            if self._exceeds_dense_limit:
                baseline_score = self._score_candidate(self._create_initial_diagonal())
                if grouped_score > baseline_score:
                    return best_candidates
        budget = self._get_budget(effort)
        best_diagonal = self._search_diagonal(budget)
        best_candidates.append(best_diagonal)
        if self._exceeds_dense_limit:
            kernels = [DiagonalPlusLowRank.name]
        else:
            kernels = [Symmetric.name, Nonsymmetric.name]
        for index, kernel in enumerate(kernels):
            family_budget = self._split_remaining_budget(budget, part_count=len(kernels) - index)
            candidates = self._list_initial_candidates(replace(best_diagonal, kernel=kernel))
            if initial_candidate := self._find_initial_candidate(candidates, family_budget):
                best_candidates.append(
                    self._run_coordinate_search(initial_candidate, family_budget)
                )
        return best_candidates

    def _create_fixed_candidate(self, config: FitConfig) -> Candidate:
        settings: dict[str, Any] = {
            "components": config.parameterization._fixed_search_components,
            **self.fixed_settings,
        }
        return Candidate(config.kernel, rank=config.rank, protocol=config.protocol, **settings)

    def _get_budget(self, effort: float | None) -> float:
        if effort is not None:
            return effort
        default_effort = np.clip(self.baskets.sizes.sum() / 2500, 15, MAX_DEFAULT_EFFORT)
        return self.validator.total_cost + float(default_effort)

    def _search_diagonal(self, budget: float) -> Candidate:
        """Search the fastest family, whose ``components`` and ``penalty`` initialize the others."""
        diagonal_budget = self._split_remaining_budget(budget, part_count=2)
        return self._run_coordinate_search(self._create_initial_diagonal(), diagonal_budget)

    @property
    def _exceeds_dense_limit(self) -> bool:
        return len(self.baskets.items) > _MAX_DENSE_ITEMS

    def _can_fit_grouped(self, candidate: Candidate, effort: float | None) -> bool:
        # A fixed ``components`` is a number of DPPs, and a fixed ``penalty`` is a pseudo-count.
        # Neither has that meaning in a grouped model.
        if self.fixed_settings or np.count_nonzero(self.baskets.sizes) < _MIN_GROUPED_BASKETS:
            return False
        is_within_effort = effort is None or self._estimate_cost(candidate) <= effort
        return (
            is_within_effort
            and candidate._estimate_memory(self.baskets) <= get_array_memory_limit()
        )

    def _create_initial_diagonal(self) -> Candidate:
        # An iteration evaluates each distinct basket once, so repeated baskets add no cost.
        distinct_baskets, _ = self.baskets._distinct_counts
        occurrence_count = int(distinct_baskets.sizes.sum())
        n = len(self.baskets.items)
        candidate = Candidate(
            Diagonal.name,
            components=4,
            penalty=1 if n < 100 else 30,
            max_iterations=100 if occurrence_count < 200_000 and n < 1000 else 40,
        )
        return replace(candidate, **self.fixed_settings)

    def _split_remaining_budget(self, budget: float, part_count: int) -> float:
        """Return the cost so far plus 1 / ``part_count`` of the remaining ``budget``."""
        total_cost = self.validator.total_cost
        return total_cost + (budget - total_cost) / part_count

    def _list_initial_candidates(self, template: Candidate) -> list[Candidate]:
        """Return variants of ``template`` with fewer components, in decreasing order.

        ``template`` has the component count of a diagonal model, and other families require fewer.
        """
        grid = _PARAMETER_GRIDS["components"]
        component_counts = [int(t) for t in reversed(grid) if t < template.components] or [1]
        candidates = [replace(template, components=t, shrinkage=0.5) for t in component_counts]
        return [replace(candidate, **self.fixed_settings) for candidate in candidates]

    def _find_initial_candidate(
        self, candidates: Sequence[Candidate], budget: float
    ) -> Candidate | None:
        """Return the first of ``candidates`` that costs at most half the remaining ``budget``."""
        cost_limit = self._split_remaining_budget(budget, part_count=2)
        for candidate in candidates:
            if self._is_within_budget(candidate, cost_limit):
                return candidate
        return None

    def _is_within_budget(self, candidate: Candidate, budget: float) -> bool:
        """Return whether ``candidate`` fits in memory, and is cached or fits in ``budget``."""
        memory_limit = min(MAX_SEARCH_BYTES, get_array_memory_limit())
        is_within_memory = candidate._estimate_memory(self.baskets) <= memory_limit
        cost = self._estimate_cost(candidate)
        return is_within_memory and (not cost or self.validator.total_cost + cost <= budget)

    def _estimate_cost(self, candidate: Candidate) -> float:
        return self.validator.estimate_cost([candidate], self.repeat_count)

    def _score_candidate(self, candidate: Candidate) -> float:
        return self.validator.score_ensemble([candidate], self.repeat_count)

    def _run_coordinate_search(self, initial_candidate: Candidate, budget: float) -> Candidate:
        """Move one setting at a time to an adjacent grid value, while the score improves."""
        setting_names = [name for name in _PARAMETER_GRIDS if name not in self.fixed_settings]
        if initial_candidate._parameterization._is_diagonal:
            setting_names.remove("shrinkage")
        best_candidate = initial_candidate
        best_score = self._score_candidate(best_candidate)
        previous_candidate = None
        while best_candidate != previous_candidate:
            previous_candidate = best_candidate
            for name, step in product(setting_names, (1, -1)):
                # Any improvement justifies a smaller model.
                min_improvement = 0.0 if name == "components" and step < 0 else MIN_IMPROVEMENT
                while neighbor := _get_grid_neighbor(best_candidate, name, step):
                    if not self._is_within_budget(neighbor, budget):
                        break
                    score = self._score_candidate(neighbor)
                    if not score > best_score + min_improvement:
                        break
                    best_candidate, best_score = neighbor, score
        return best_candidate


def _get_grid_neighbor(candidate: Candidate, setting_name: str, step: int) -> Candidate | None:
    """Return ``candidate`` with one setting moved by ``step`` indices, or None outside the grid."""
    grid = _PARAMETER_GRIDS[setting_name]
    grid_index = grid.index(getattr(candidate, setting_name)) + step
    if not 0 <= grid_index < len(grid):
        return None
    changes: dict[str, Any] = {setting_name: grid[grid_index]}
    return replace(candidate, **changes)
