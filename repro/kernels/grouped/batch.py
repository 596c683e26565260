"""The batch of grouped kernels."""

from collections.abc import Hashable, Sequence
from typing import cast

import numpy as np

from repro.kernels.base import Kernel
from repro.kernels.batch import KernelBatch
from repro.kernels.grouped.kernel import GroupedKernel
from repro.numerics.arrays import Array, log
from repro.numerics.subsets import Sets

# A finite substitute for −∞, which would make the first difference NaN.
_MIN_LOG_SCALE = -1e300


class GroupedBatch(KernelBatch):
    """Each kernel is already vectorized over its components, so only one method is overridden."""

    @staticmethod
    def select_supported(kernels: Sequence[Kernel]) -> Array:
        return np.ones(len(kernels), bool)

    @staticmethod
    def get_key(kernel: Kernel) -> Hashable:
        return cast(GroupedKernel, kernel).extension_log_scales.tobytes()

    def compute_extension_log_probs(self, sets: Sets) -> Array:
        kernels = cast(Sequence[GroupedKernel], self.kernels)
        max_component_count = max(len(kernel.log_weights) for kernel in kernels)
        set_batches = sets.iter_batches(max_component_count)
        tables = [self._mix_extension_probs(kernels, batch) for batch in set_batches]
        return np.vstack(tables) + kernels[0].extension_log_scales

    def _mix_extension_probs(self, kernels: Sequence[GroupedKernel], sets: Sets) -> Array:
        """Return the log of the weighted sum of ``compute_extension_probs`` over ``kernels``.

        The sum is accumulated in linear space with a running scale, so it needs one logarithm.
        """
        scaled_sum = np.zeros((len(sets), self.n))
        log_scales = np.full((len(sets), 1), _MIN_LOG_SCALE)
        for log_weight, kernel in zip(self.log_weights, kernels, strict=True):
            kernel_log_scales, scaled_probs = kernel.compute_extension_probs(sets)
            new_log_scales = np.maximum(log_scales, kernel_log_scales + log_weight)
            scaled_sum *= np.exp(log_scales - new_log_scales)
            scaled_probs *= np.exp(kernel_log_scales + log_weight - new_log_scales)
            scaled_sum += scaled_probs
            log_scales = new_log_scales
        return log(scaled_sum) + log_scales
