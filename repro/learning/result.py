"""The result of a fit, and the recorder of its history."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from time import perf_counter
from typing import Literal, NamedTuple

import numpy as np
lazy import pandas as pd

from repro.models.dpp import Mixture
from repro.numerics.arrays import Array

type StopReason = Literal[
    "gradient_norm",
    "objective_change",
    "step_size",
    "max_iterations",
    "max_evaluations",
    "optimizer",
    "validation",
    "callback",
]
type Callback = Callable[[float], object]
MIN_GRADIENT_NORM = 1e-6


class HistoryRow(NamedTuple):
    """One row of a fit's history."""

    iteration: int
    seconds: float
    kl: float
    objective: float
    gradient_norm: float
    evaluations: int
    validation_kl: float


class Recorder:
    """The history that a ``Solver`` writes. Its clock starts at the first row, after compiling.

    Attributes
    ----------
    steps
        The rows of the history so far.
    is_stop_requested
        Whether the user's callback has raised ``StopIteration``. The solver must then return.
    """

    def __init__(self, callback: Callback | None) -> None:
        self.steps: list[HistoryRow] = []
        self.is_stop_requested = False
        self._callback = callback
        self._resume_time = 0.0

    @property
    def iterations(self) -> int:
        """The number of rows after the first."""
        return max(len(self.steps) - 1, 0)

    def record(
        self,
        kl: float,
        objective: float,
        gradient_norm: float,
        evaluations: int,
        iteration: int | None = None,
        validation_kl: float = np.nan,
    ) -> None:
        """Add a row to the history, and call the user's callback.

        Parameters
        ----------
        kl
            The training KL divergence, in bits.
        objective
            ``kl`` plus the penalty.
        gradient_norm
            The norm of the gradient, in the solver's geometry.
        evaluations
            The number of passes over the baskets so far.
        iteration
            The iteration count, if the solver does not record every iteration.
        validation_kl
            The KL divergence on the validation baskets, if the solver has any.
        """
        if self.is_stop_requested:
            raise RuntimeError(
                "the callback raised StopIteration, but the solver continued; it must return when "
                "Recorder.is_stop_requested is true"
            )
        seconds = self.steps[-1].seconds + perf_counter() - self._resume_time if self.steps else 0.0
        metrics = float(kl), float(objective), float(gradient_norm)
        iteration = len(self.steps) if iteration is None else iteration
        self.steps.append(HistoryRow(iteration, seconds, *metrics, evaluations, validation_kl))
        if self._callback is not None:
            try:
                self._callback(float(objective))
            except StopIteration:
                self.is_stop_requested = True
        self._resume_time = perf_counter()

    def create_result(
        self, model: Mixture, stop_reason: StopReason, gradient_norm: float | None = None
    ) -> FitResult:
        """Combine the final model with the history.

        Parameters
        ----------
        model
            The model at the last recorded row.
        stop_reason
            One of those in docs/learning.md. It becomes "callback" if ``is_stop_requested``.
        gradient_norm
            The final gradient norm. By default it is that of the last row.

        Returns
        -------
        FitResult
            The return value for ``Solver.run``.
        """
        if not self.steps:
            raise ValueError(
                "the history must have at least 1 row, got 0; call record before create_result"
            )
        if gradient_norm is None:
            gradient_norm = self.steps[-1].gradient_norm
        stop_reason = "callback" if self.is_stop_requested else stop_reason
        return FitResult(model, stop_reason, gradient_norm, self.steps)


@dataclass(frozen=True, eq=False)
class FitResult:
    """The result of ``fit``.

    Attributes
    ----------
    model
        The fitted mixture.
    stop_reason
        Why the solver stopped; docs/learning.md lists the reasons.
    """

    model: Mixture
    stop_reason: StopReason
    gradient_norm: float
    """The norm of the gradient at ``model``, in the solver's geometry."""
    _rows: list[HistoryRow] = field(repr=False)

    @property
    def iterations(self) -> int:
        """The number of completed iterations."""
        return self._rows[-1].iteration

    @cached_property
    def trace(self) -> Array:
        """The training KL plus any penalty, in bits, initially and after each iteration."""
        return np.array([row.objective for row in self._rows])

    @cached_property
    def history(self) -> pd.DataFrame:
        """A table with one row for the initial point and one for each iteration.

        ``kl`` is the unpenalized training KL in bits, and ``objective`` adds the penalty.
        ``seconds`` and ``evaluations`` are cumulative. An evaluation is one pass over the baskets,
        for a value with its gradient or for a Hessian-vector product. ``gradient_norm`` is in the
        solver's geometry.

        A grouped fit has a row for each round of steps, and also the column ``validation_kl``.
        """
        history = pd.DataFrame(self._rows)
        is_validated = history.validation_kl.notna().any()
        return history if is_validated else history.drop(columns="validation_kl")
