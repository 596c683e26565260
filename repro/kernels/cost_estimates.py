"""Estimated work of kernel operations, from which constrained sampling plans its steps.

Each function's default is the estimate for a dense n×n kernel. ``numerics.cost_units`` has the
units.
"""

import numpy as np

from repro.kernels.base import Kernel
from repro.kernels.block import BlockKernel
from repro.kernels.complement import ComplementKernel
from repro.kernels.dense import DenseKernel
from repro.kernels.grouped.kernel import GroupedKernel
from repro.kernels.independent import IndependentKernel
from repro.kernels.low_rank import LowRankKernel
from repro.kernels.low_rank_nonsymmetric import LowRankNonsymmetricKernel
from repro.kernels.non_empty import NonEmptyKernel
from repro.kernels.particle_hole import ParticleHoleKernel
from repro.numerics.cost_units import (
    BERNOULLI_SECONDS,
    ENTRY_SECONDS,
    MEMORY_SECONDS,
    OPERATIONS_PER_ITEM,
    SCALAR_SECONDS,
    SET_SECONDS,
)


def estimate_determinant_operations(kernel: Kernel) -> float:
    """Return the multiply-adds in one determinant over all n items."""
    match kernel:
        case IndependentKernel():
            return OPERATIONS_PER_ITEM * kernel.n
        case LowRankKernel() | LowRankNonsymmetricKernel():
            return kernel.n * (OPERATIONS_PER_ITEM + kernel.factor.shape[1] ** 2)
        case GroupedKernel():
            # A product, a sum and part of a rescaling, for each item, state and component.
            return 5.0 * kernel.state_logits.size * len(kernel.log_weights)
        case ComplementKernel():
            return estimate_determinant_operations(kernel.inner)
        case BlockKernel():
            return sum(
                map(estimate_determinant_operations, (kernel.core_kernel, kernel.remainder_kernel))
            )
        case NonEmptyKernel():
            return sum(map(estimate_determinant_operations, (kernel.inner, kernel.removed_kernel)))
    return float(kernel.n) ** 3


def estimate_log_prob_seconds(kernel: Kernel, size: float) -> float:
    """Return the time of ``log_probs`` for one set of ``size`` items."""
    match kernel:
        case IndependentKernel():
            return ENTRY_SECONDS * size
        case LowRankKernel():
            rank = kernel.factor.shape[1]
            load_count = 2 * size * rank
            product_count = size * rank * min(size, rank) / 4  # one triangle, two at a time
            return SCALAR_SECONDS * (load_count + product_count)
        case LowRankNonsymmetricKernel():
            rank = kernel.factor.shape[1]
            return ENTRY_SECONDS * size + SCALAR_SECONDS * size * rank * (2 + min(size, rank))
        case GroupedKernel():
            # Each component has entries in two tables, and each item evaluates its group twice.
            return 2 * ENTRY_SECONDS * len(kernel.log_weights) + 2 * SET_SECONDS * size
        case NonEmptyKernel():
            return estimate_log_prob_seconds(kernel.inner, size)
    return ENTRY_SECONDS * size + SCALAR_SECONDS * size**3


def estimate_sample_seconds(kernel: Kernel, k: int | None) -> float:
    """Return the time of one sample, of ``k`` items unless that is None."""
    match kernel:
        case IndependentKernel():
            return BERNOULLI_SECONDS * kernel.n + ENTRY_SECONDS * kernel.marginals.sum()
        case LowRankKernel():
            return _estimate_low_rank_sample_seconds(kernel, k)
        case LowRankNonsymmetricKernel():
            return kernel.dual_sampler.seconds_per_sample + BERNOULLI_SECONDS * kernel.n
        case GroupedKernel():
            # Per item: a Bernoulli variable, its probability, and part of its group's state.
            return 3 * BERNOULLI_SECONDS * len(kernel.output_indices)
        case ComplementKernel():
            inner_k = None if k is None else kernel.n - k
            return estimate_sample_seconds(kernel.inner, inner_k) + MEMORY_SECONDS * kernel.n
        case BlockKernel():
            core_seconds = estimate_sample_seconds(kernel.core_kernel, None)
            remainder_seconds = estimate_sample_seconds(kernel.remainder_kernel, None)
            return core_seconds + remainder_seconds + MEMORY_SECONDS * kernel.n
        case NonEmptyKernel() if k is None and kernel.needs_chain_rule:
            return 2 * kernel.n * estimate_log_prob_seconds(kernel, kernel.n / 2)
        case NonEmptyKernel():
            return estimate_sample_seconds(kernel.inner, k) * (2 if k is None else 1)
        case DenseKernel() if kernel.symmetric:
            return kernel.spectral_sampler.estimate_sample_seconds(k)
        case DenseKernel() | ParticleHoleKernel():
            return kernel.sequential_sampler.seconds_per_sample
    return estimate_sample_seconds(kernel.dense_kernel, k)


def _estimate_low_rank_sample_seconds(kernel: LowRankKernel, k: int | None) -> float:
    if kernel.diagonal_sampler is None:
        return kernel.spectral_sampler.estimate_sample_seconds(k)
    # The union of the two parts sorts its items, at five times ENTRY_SECONDS per item.
    union_seconds = 5 * ENTRY_SECONDS * np.sum(kernel.diagonal / (1 + kernel.diagonal))
    spectral_seconds = kernel.spectral_sampler.estimate_sample_seconds(None)
    return spectral_seconds + BERNOULLI_SECONDS * kernel.n + union_seconds
