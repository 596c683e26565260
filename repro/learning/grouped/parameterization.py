"""The parameterization for ``kernel="grouped"``, with its defaults and its cost estimates."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from repro.data.baskets import Baskets
from repro.learning.grouped.partition import MAX_STATES_PER_GROUP
from repro.learning.grouped.training import BATCH_SIZE, POINTS_PER_STEP
from repro.learning.parameterizations.base import Parameterization
from repro.learning.solvers.base import Solver
lazy from repro.learning.grouped.solver import StochasticSolver

COMPONENTS_PER_NETWORK = 512
_MAX_NETWORKS = 4
_DEFAULT_FACTOR_COUNT = 32
# The default step limit covers this number of epochs, clipped to a range. Its lower bound is
# doubled for small models, whose steps are fast.
_EPOCH_COUNT = 12
_MIN_STEP_LIMIT, _MAX_STEP_LIMIT = 1_000, 5_000
_MAX_SMALL_MODEL_ITEMS = 2_000
# A linear model of the time per step, from benchmarks/grouped.py.
_STEP_OVERHEAD_SECONDS = 1e-3
_SECONDS_PER_ITEM = 1e-6
_SECONDS_PER_OCCURRENCE = 7e-8
# A linear model of the number of steps until early stopping.
_EXPECTED_BASE_STEPS = 400
_EXPECTED_STEPS_PER_BASKET = 0.05


@dataclass(frozen=True)
class Grouped(Parameterization):
    """A grouped mixture, whose components' log-odds are linear in ``rank`` latent factors."""

    rank: int | None = None

    name: ClassVar[str] = "grouped"
    _max_single_thread_items = np.inf
    _fixed_search_components = COMPONENTS_PER_NETWORK
    _memory_suggestion = "a smaller rank"
    _default_components = _MAX_NETWORKS * COMPONENTS_PER_NETWORK

    def get_default_solver(self) -> Solver:
        return StochasticSolver()

    def count_parameters(self, item_count: int, components: int) -> None:
        """Training stops early, so the number of effective parameters is undefined."""
        return None

    def __str__(self) -> str:
        return self.name if self.rank is None else f"{self.name} (rank {self.rank})"

    def _check_unconstrained(self) -> None:
        raise ValueError("kernel='grouped' has its own solver, so protocol must be None")

    def count_factors(self, item_count: int) -> int:
        return self.rank or min(item_count, _DEFAULT_FACTOR_COUNT)

    @staticmethod
    def count_networks(components: int) -> int:
        return int(np.clip(components // COMPONENTS_PER_NETWORK, 1, _MAX_NETWORKS))

    @staticmethod
    def compute_step_limit(baskets: Baskets) -> int:
        """Return the default of ``max_iterations``."""
        lower_bound = _MIN_STEP_LIMIT * (2 if len(baskets.items) <= _MAX_SMALL_MODEL_ITEMS else 1)
        return int(np.clip(_EPOCH_COUNT * len(baskets) / BATCH_SIZE, lower_bound, _MAX_STEP_LIMIT))

    def estimate_memory(self, baskets: Baskets, components: int) -> float:
        n = len(baskets.items)
        # Each network stores 7 copies of its parameters and 3 of the baskets, at 4 bytes per entry.
        parameter_count = n * (self.count_factors(n) + MAX_STATES_PER_GROUP)
        entries_per_network = 7 * parameter_count + 3 * baskets.sizes.sum()
        network_bytes = 4.0 * self.count_networks(components) * entries_per_network
        return network_bytes + 8.0 * n * max(components, POINTS_PER_STEP)

    def estimate_seconds(
        self, baskets: Baskets, components: int, max_iterations: int | None
    ) -> float:
        expected_steps = _EXPECTED_BASE_STEPS + _EXPECTED_STEPS_PER_BASKET * len(baskets)
        step_count = min(max_iterations or self.compute_step_limit(baskets), expected_steps)
        occurrences_per_batch = min(len(baskets), BATCH_SIZE) * baskets.sizes.mean()
        seconds_per_step = (
            _STEP_OVERHEAD_SECONDS
            + _SECONDS_PER_ITEM * len(baskets.items)
            + _SECONDS_PER_OCCURRENCE * occurrences_per_batch
        )
        return self.count_networks(components) * step_count * seconds_per_step
