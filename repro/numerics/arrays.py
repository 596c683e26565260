"""Type aliases and small array helpers."""

from collections.abc import Iterable
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

type Array = NDArray[Any]
type Seed = int | np.random.Generator | np.random.SeedSequence | None
EPSILON = float(np.finfo(float).eps)


def make_read_only(array: Array) -> Array:
    """Mark ``array`` as read-only and return it. Derived models share their arrays."""
    array.flags.writeable = False
    return array


def log(values: ArrayLike) -> Array:
    """Return the logarithm of ``values``, with log 0 = −∞ and no warning."""
    with np.errstate(divide="ignore"):
        return np.log(values)


def log_product(values: Array) -> Array:
    """Return the complex log of the product over the last axis. NumPy's is not vectorized."""
    return log(np.abs(values)).sum(axis=-1) + 1j * np.angle(values).sum(axis=-1)


def log_sum_exp(values: Array) -> Array:
    """Return log Σ exp over the first axis, several times faster than SciPy on small arrays."""
    max_values = values.max(axis=0, initial=-np.inf)
    log_offset = np.where(np.isfinite(max_values), max_values, 0.0)
    return log(np.exp(values - log_offset).sum(axis=0)) + log_offset


def log_sum_arrays(log_arrays: Iterable[Array]) -> Array:
    """Return the elementwise log Σ exp of ``log_arrays``, consuming one array at a time."""
    return reduce(np.logaddexp, log_arrays)


def get_diagonals(matrices: Array) -> Array:
    """Return the diagonals of t×n×n ``matrices``, as a writable view."""
    return np.einsum("cii->ci", matrices)


def compute_row_dot_products(a: Array, b: Array) -> Array:
    """Return the dot products of ``a`` and ``b`` along their last axis."""
    return np.einsum("...r,...r->...", a, b)
