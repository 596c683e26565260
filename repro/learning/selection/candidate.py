"""One hyperparameter configuration for ``select``, with estimates of its time and memory."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from repro.data.baskets import Baskets
from repro.learning.config import FitConfig
from repro.learning.parameterizations.base import Parameterization
from repro.learning.parameterizations.registry import get_parameterization
from repro.learning.result import Callback, FitResult
from repro.learning.solvers.base import Solver


@dataclass(frozen=True, eq=False)
class Candidate:
    """Settings for ``select`` to compare.

    Parameters
    ----------
    kernel
        As in ``fit``.
    components
        As in ``fit``.
    penalty
        As in ``fit``.
    shrinkage
        As in ``fit``.
    rank
        As in ``fit``.
    max_iterations
        As in ``fit``.
    protocol
        As in ``fit``.
    """

    kernel: str | Parameterization
    components: int
    penalty: float = Solver.default_penalty
    shrinkage: float = 0.0
    rank: int | None = None
    max_iterations: int | None = None
    protocol: str | Solver | None = None

    def __str__(self) -> str:
        description = f"{self.components} {self._parameterization}, penalty {self.penalty:g}"
        if self.shrinkage:
            description += f", shrinkage {self.shrinkage:g}"
        return description if self.protocol is None else f"{description}, {self.protocol}"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Candidate) and self._comparison_key == other._comparison_key

    def __hash__(self) -> int:
        return hash(self._comparison_key)

    @property
    def _comparison_key(self) -> tuple[Hashable, ...]:
        return tuple(_get_setting_key(getattr(self, field.name)) for field in fields(self))

    @property
    def _kernel_key(self) -> Hashable:
        return _get_setting_key(self.kernel)

    @property
    def _parameterization(self) -> Parameterization:
        return get_parameterization(self.kernel, self.rank)

    def _create_config(self, **overrides: Any) -> FitConfig:
        settings = {field.name: getattr(self, field.name) for field in fields(self)}
        return FitConfig(**settings | overrides)

    def _fit_model(
        self,
        baskets: Baskets,
        seed: Sequence[int],
        callback: Callback | None = None,
        **overrides: Any,
    ) -> FitResult:
        """Fit without convergence warnings. ``overrides`` are further arguments of ``fit``."""
        config = self._create_config(**overrides)
        return config.solve(config.create_problem(baskets), np.random.default_rng(seed), callback)

    def _estimate_memory(self, baskets: Baskets) -> float:
        return self._parameterization.estimate_memory(baskets, self.components)

    def _estimate_seconds(self, baskets: Baskets) -> float:
        return self._parameterization.estimate_seconds(
            baskets, self.components, self.max_iterations
        )


def _get_setting_key(value: Any) -> Hashable:
    # A user's object may contain arrays, which have no hash and no scalar equality.
    return id(value) if isinstance(value, Parameterization | Solver) else value
