"""Scaled floats: numbers stored as a mantissa and a base-2 exponent.

Their products neither overflow nor need a logarithm. In compiled code, scaled float i of a buffer
has its mantissas in slot 2i and its exponents in slot 2i + 1.
"""

from typing import Any, NamedTuple

import numpy as np

from repro.numerics.arrays import Array, log
from repro.numerics.jit import jit_inline
from repro.numerics.simd.vector import exp2, extract_exponent, fmax, fmin, load, splat, store

LOG_2 = float(np.log(2))


class ScaledFloat(NamedTuple):
    """The numbers ``mantissas * 2**exponents``."""

    mantissas: Array
    exponents: Array

    @classmethod
    def from_logs(cls, log_values: Array) -> ScaledFloat:
        """Return ``exp(log_values)``."""
        log2_values = np.maximum(log_values, -1e9) / LOG_2
        exponents = np.floor(log2_values)
        return cls(np.exp2(log2_values - exponents), exponents)

    def to_logs(self) -> Array:
        return log(self.mantissas) + LOG_2 * self.exponents


@jit_inline
def multiply_by_pivot(mantissa: Any, exponent: Any, pivot: Any) -> tuple[Any, Any]:
    """Return a scaled float times ``pivot``, which counts as 0 if rounding made it negative."""
    mantissa = mantissa * fmax(pivot, splat(0.0))
    exponent_increment = fmin(extract_exponent(mantissa), splat(1023.0))
    return mantissa * exp2(splat(0.0) - exponent_increment), exponent + exponent_increment


@jit_inline
def store_scaled_float(buffer: Array, index: int, mantissa: Any, exponent: Any) -> None:
    """Write scaled float ``index`` of ``buffer``.

    A zero mantissa gets a very negative exponent, so that it never sets the scale of a sum.
    """
    store(buffer, 2 * index, mantissa)
    zero_offset = fmin(mantissa - splat(0.5), splat(0.0)) * splat(1e10)
    store(buffer, 2 * index + 1, exponent + zero_offset)


@jit_inline
def sum_scaled_floats(summands: Array, out: Array) -> None:
    """Write the sum of ``summands``, which has one scaled float per row, to ``out``.

    The mantissas of ``summands`` are rescaled in place to the exponent of the sum.
    """
    max_exponent = load(summands, 1)
    mantissa_sum = splat(0.0)
    for c in range(1, len(summands)):
        max_exponent = fmax(max_exponent, load(summands, 2 * c + 1))
    for c in range(len(summands)):
        relative_exponent = fmax(load(summands, 2 * c + 1) - max_exponent, splat(-1023.0))
        store(summands, 2 * c, load(summands, 2 * c) * exp2(relative_exponent))
        mantissa_sum = mantissa_sum + load(summands, 2 * c)
    store(out, 0, mantissa_sum)
    store(out, 1, max_exponent)
