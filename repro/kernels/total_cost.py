"""The distribution of a sample's total cost, by inverse FFT of its characteristic function.

The total cost of Y is Σ_{i∈Y} costs_i, for nonnegative integer costs. Unit costs give the size |Y|.
"""

import math

import numpy as np

from repro.kernels.base import Kernel
from repro.kernels.cost_estimates import estimate_determinant_operations
from repro.numerics.arrays import Array
from repro.numerics.batches import split_batches

MAX_FFT_WORK = 2e11
MAX_FFT_POINTS = 10_000_000
# Tail mass below exp(−_TAIL_EXPONENT) may be aliased, since the FFT's rounding error is larger.
_TAIL_EXPONENT = 40.0
# The call overhead of one determinant, a few microseconds, expressed in multiply-adds.
_CALL_OVERHEAD_OPERATIONS = 2e4


class ConstraintError(ValueError):
    """A constraint cannot be used. The model catches this, and adds the constraints' names."""


def compute_size_pmf_by_fft(kernel: Kernel) -> Array:
    """Return P(|Y| = k) for k = 0..n."""
    unit_costs = np.ones(kernel.n, np.int64)
    lower_bound, upper_bound = find_total_cost_range(kernel, unit_costs)
    min_size = max(lower_bound, kernel.size_range[0])
    max_size = min(upper_bound, kernel.size_range[1])
    wrapped_pmf = compute_wrapped_pmf(kernel, unit_costs[None], (max_size - min_size + 1,))
    pmf = np.zeros(kernel.n + 1)
    pmf[min_size : max_size + 1] = np.roll(wrapped_pmf, -min_size).clip(0.0)
    return pmf


def find_total_cost_range(kernel: Kernel, costs: Array) -> tuple[int, int]:
    """Return bounds on the total of ``costs`` with negligible tails, by the Chernoff bound."""
    lower_bound, upper_bound = 0.0, float(costs.sum())
    if upper_bound <= 12:
        return 0, int(upper_bound)
    marginals = kernel.marginals
    mean = costs @ marginals
    standard_deviation = np.sqrt(np.sum(costs**2.0 * marginals * (1 - marginals))) + 1e-9
    max_rate = min(9 / standard_deviation, 4 / costs.max())
    for rate in max_rate / np.array([1.0, 2.0, 4.0]):
        log_normalizer, _ = kernel.tilt(rate * costs)
        upper_bound = min(upper_bound, (log_normalizer + _TAIL_EXPONENT) / rate)
        if rate * mean > _TAIL_EXPONENT:  # otherwise the bound is negative, by Jensen's inequality
            log_normalizer, _ = kernel.tilt(-rate * costs)
            lower_bound = max(lower_bound, -(log_normalizer + _TAIL_EXPONENT) / rate)
    return int(np.ceil(lower_bound)), int(upper_bound)


def count_fft_points(shape: tuple[int, ...]) -> int:
    """Return the number of frequencies in a real FFT of ``shape``. Each needs one determinant."""
    return math.prod(shape[:-1]) * (shape[-1] // 2 + 1)


def check_fft_work(kernel: Kernel, point_count: int) -> None:
    """Raise ConstraintError if ``point_count`` determinants exceed the FFT limits."""
    operations_per_point = estimate_determinant_operations(kernel) + _CALL_OVERHEAD_OPERATIONS
    work = min(point_count, 1e200) * operations_per_point
    if work > MAX_FFT_WORK or point_count > MAX_FFT_POINTS:
        raise ConstraintError(
            f"its probability needs at least {point_count:,} determinants and {work:.0e} "
            f"operations, which exceeds the limit of {MAX_FFT_POINTS:,} determinants or "
            f"{MAX_FFT_WORK:.0e} operations; use fewer constraints or coarser costs (sampling does "
            "not need this probability)"
        )


def compute_wrapped_pmf(kernel: Kernel, costs: Array, shape: tuple[int, ...]) -> Array:
    """Return the joint pmf of the totals of the rows of ``costs``, modulo ``shape``."""
    spectrum_shape = (*shape[:-1], shape[-1] // 2 + 1)
    point_count = count_fft_points(shape)
    # The size of a symmetric DPP is Poisson binomial, so the transform's modulus is decreasing.
    is_decreasing = kernel.symmetric and len(costs) == 1 and bool(np.all(costs == 1))
    check_fft_work(kernel, min(point_count, 32) if is_decreasing else point_count)
    transform = np.zeros(point_count, complex)
    roots_of_unity = [np.exp(-2j * np.pi * np.arange(modulus) / modulus) for modulus in shape]
    # Small batches let a decreasing transform terminate early.
    max_entries = 3 * (kernel.n + 1) if is_decreasing else 2**18
    for batch in split_batches(point_count, kernel.n, max_entries):
        grid = np.unravel_index(np.arange(batch.start, batch.stop), spectrum_shape)
        x = np.ones((len(grid[0]), kernel.n), complex)
        for frequencies, cost_row, roots in zip(grid, costs, roots_of_unity, strict=True):
            x *= roots[np.outer(frequencies, cost_row % len(roots)) % len(roots)]
        log_values = kernel.log_generating_function(x, np.ones(x.shape))
        transform[batch] = np.exp(log_values)
        if is_decreasing and log_values[-1].real < -_TAIL_EXPONENT:
            break
    return np.fft.irfftn(transform.reshape(spectrum_shape), shape, range(len(shape)))
