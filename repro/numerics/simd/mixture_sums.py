"""Result types and helpers that ``dense_minors`` and ``low_rank_minors`` share.

For each set A, both compute Σ_c exp(log_coefficient_c) · det M_c[A] over the components c of a
mixture. A component's *responsibility* for A is its fraction of that sum.
"""

from typing import Any, NamedTuple

import numpy as np

from repro.numerics.arrays import Array, make_read_only
from repro.numerics.jit import jit_inline
from repro.numerics.simd.scaled_float import ScaledFloat, sum_scaled_floats
from repro.numerics.simd.vector import store

# A responsibility below this adds nothing to a matrix's gradient. ``responsibility_sums`` still
# includes it: with λ = λ′², mixture weights can fall far below this value and increase again.
MIN_RESPONSIBILITY = 1e-18


class MixtureMinors(NamedTuple):
    log_sums: Array
    """The logarithm of each set's sum over the components."""
    relative_pivots: Array
    """For each set, the smallest fraction of a pivot that remains after cancellation."""
    gradient: Array
    """The gradient of ``weights @ log_sums`` in the matrices or factors; empty without weights."""
    responsibility_sums: Array
    """Its gradient in the log-coefficients, which is the weighted sum of the responsibilities."""


class SetSums(NamedTuple):
    """Output buffers for each set's sum, as a scaled float, and for its relative pivot."""

    mantissas: Array
    exponents: Array
    relative_pivots: Array

    @classmethod
    def allocate_zeros(cls, set_count: int) -> SetSums:
        return cls(*np.zeros((3, set_count)))

    def to_logs(self) -> Array:
        return ScaledFloat(self.mantissas, self.exponents).to_logs()


def as_read_only(array: Array) -> Array:
    """Return a read-only view, like a model's arrays, so that Numba compiles one signature only."""
    return make_read_only(array.view())


def get_weights_or_empty(weights: Array | None) -> Array:
    return np.empty(0) if weights is None else weights


@jit_inline
def sum_components(
    scaled_minors: Array, relative_pivot: Any, rows: Array, lane_sums: Array, sums: SetSums
) -> None:
    """Sum ``scaled_minors`` over the components, and write each lane to ``rows[lane]`` of ``sums``.

    Afterwards ``scaled_minors[c, lane] / lane_sums[0, lane]`` is the responsibility of component c.
    """
    sum_scaled_floats(scaled_minors, lane_sums)
    store(lane_sums, 2, relative_pivot)
    for lane, row in enumerate(rows):
        sums.mantissas[row] = lane_sums[0, lane]
        sums.exponents[row] = lane_sums[1, lane]
        sums.relative_pivots[row] = lane_sums[2, lane]
