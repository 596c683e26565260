"""An adapter that lets the evaluation functions score models from other libraries."""

from collections.abc import Iterable
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from repro.data.labels import Item, Labels, Subset
from repro.models.process import PointProcess
from repro.numerics.arrays import Array
from repro.numerics.subsets import Sets


class ScorableModel(Protocol):
    """The interface that scoring requires: a distribution over the subsets of ``items``."""

    @property
    def items(self) -> Iterable[Item]: ...

    def log_prob(self, subsets: list[Subset]) -> ArrayLike:
        """Return the natural logarithm of P(Y = A) for each tuple of labels A in ``subsets``."""


class ExternalModelAdapter:
    """Implements the scoring methods of ``PointProcess`` with only ``items`` and ``log_prob``."""

    def __init__(self, model: ScorableModel) -> None:
        self._model = model
        self._labels = Labels(model.items)

    def _log_prob_sets(self, sets: Sets) -> Array:
        log_probs = np.asarray(self._model.log_prob(self._labels.decode(sets)), dtype=float)
        method_name = f"{type(self._model).__name__}.log_prob"
        if log_probs.shape != (len(sets),):
            raise ValueError(
                f"{method_name} must return one number for each subset, with shape "
                f"({len(sets)},), got shape {log_probs.shape}"
            )
        if not np.all(log_probs <= 1e-6):
            raise ValueError(
                f"{method_name} must return log-probabilities of at most 0, "
                f"got {log_probs.max():.3g}"
            )
        return log_probs

    def _score_next_items(self, sets: Sets) -> Array:
        return sets.evaluate_one_item_extensions(len(self._labels), self._log_prob_sets)


def adapt_model(model: ScorableModel) -> PointProcess | ExternalModelAdapter:
    """Return ``model`` if it is a ``PointProcess``, and otherwise wrap it in an adapter."""
    if isinstance(model, PointProcess):
        return model
    if not hasattr(model, "log_prob") or not isinstance(getattr(model, "items", None), Iterable):
        hint = "; pass its .model" if hasattr(model, "model") else ""
        raise ValueError(
            "model must have an iterable items attribute and a log_prob method, got a "
            f"{type(model).__name__}{hint}"
        )
    return ExternalModelAdapter(model)
