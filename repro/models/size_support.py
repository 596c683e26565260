"""The kernels of a model whose support includes sets of a given size."""

from collections.abc import Iterator, Sequence

import numpy as np

from repro.kernels.base import Kernel
from repro.numerics.arrays import Array


def iter_kernels_supporting_size(
    k: int, kernels: Sequence[Kernel], log_weights: Array
) -> Iterator[int]:
    """Yield the index of each kernel that can draw ``k`` items, or raise if there is none.

    This is a generator because each ``size_range`` may need a matrix decomposition.
    """
    min_size, max_size = kernels[0].n, 0
    is_supported = False
    for c in np.flatnonzero(log_weights > -np.inf).tolist():
        kernel_min_size, kernel_max_size = kernels[c].size_range
        min_size = min(min_size, kernel_min_size)
        max_size = max(max_size, kernel_max_size)
        if kernel_min_size <= k <= kernel_max_size:
            is_supported = True
            yield c
    if k > max_size:
        raise ValueError(
            f"k={k} is impossible: the rank is {max_size}, so k must be at most {max_size}"
        )
    if not is_supported:
        raise ValueError(
            f"k={k} is impossible: k must be in the size range of a component; the minimum "
            f"size is {min_size} and the maximum is {max_size}"
        )
