"""Validation of the arguments that users pass. ``name`` is the parameter that an error names."""

import numbers
import operator
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from repro.numerics.arrays import Array


def check_integer(value: Any, name: str, minimum: int = 0, maximum: float = np.inf) -> int:
    """Return ``value`` as an int, or raise unless it is an integer in [minimum, maximum]."""
    try:
        integer = operator.index(value)
    except TypeError:
        integer = None
    if integer is None or integer < minimum:
        raise ValueError(f"{name} must be an integer of at least {minimum}, got {value!r}")
    if integer > maximum:
        raise ValueError(f"{name} must be an integer of at most {maximum:,}, got {integer:,}")
    return integer


def check_choice(name: str, value: object, choices: Collection[str], *alternatives: str) -> None:
    """Raise unless ``value`` is one of ``choices``.

    ``alternatives`` describe, for the error message, the other values that the caller accepts.
    """
    if not isinstance(value, str) or value not in choices:
        accepted_values = ", ".join([*choices, *alternatives])
        raise ValueError(f"{name} must be one of {accepted_values}, got {value!r}")


def check_nonnegative(value: Any, name: str) -> None:
    """Raise unless ``value`` is a finite real number of at least 0."""
    if not isinstance(value, numbers.Real) or not 0 <= float(value) < np.inf:
        raise ValueError(f"{name} must be a finite number of at least 0, got {value!r}")


def check_fraction(value: Any, name: str) -> None:
    """Raise unless ``value`` is a real number strictly between 0 and 1."""
    if not isinstance(value, numbers.Real) or not 0 < float(value) < 1:
        raise ValueError(f"{name} must be a number between 0 and 1, exclusive, got {value!r}")


def check_real_array(values: ArrayLike, name: str, ndim: int) -> Array:
    """Return a float64 copy of ``values``, or raise unless it is finite with ``ndim`` axes."""
    array = np.asarray(values)
    if array.dtype.kind not in "biufO":
        raise ValueError(f"{name} must contain real numbers, got dtype {array.dtype}")
    try:
        array = np.array(array, dtype=float, order="C")
    except TypeError as error:
        raise ValueError(
            f"{name} must be an array of real numbers, got an entry of another type: {error}"
        ) from None
    if array.ndim != ndim:
        raise ValueError(f"{name} must have {ndim} dimension(s), got shape {array.shape}")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} must be finite, got NaN or infinity")
    return array
