"""Block-diagonal kernels: the union of two independent processes on disjoint items."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from repro.kernels.base import Elimination, Kernel
from repro.numerics.arrays import Array
from repro.numerics.subsets import Sets, complement_indices


@dataclass(frozen=True, eq=False)
class BlockKernel(Kernel):
    """``core_kernel`` on the sorted ``core_indices``, and ``remainder_kernel`` on the rest.

    The two blocks are independent.
    """

    core_indices: Array
    core_kernel: Kernel
    remainder_kernel: Kernel

    @property
    def symmetric(self) -> bool:  # type: ignore[override]
        return self.core_kernel.symmetric and self.remainder_kernel.symmetric

    def check_fields(self) -> None:
        valid_indices = np.intersect1d(self.core_indices, np.arange(self.n))
        has_core_length = len(valid_indices) == self.core_kernel.n
        if not (has_core_length and np.array_equal(valid_indices, self.core_indices)):
            raise ValueError(
                f"'positions' of a block kernel must be {self.core_kernel.n} increasing indices in "
                f"0..{self.n - 1}, got {self.core_indices}"
            )

    @property
    def n(self) -> int:
        return self.core_kernel.n + self.remainder_kernel.n

    def _get_blocks(self) -> list[tuple[Kernel, Array]]:
        """Return the kernel and the item indices of both blocks."""
        remainder_indices = complement_indices(self.n, self.core_indices)
        return [(self.core_kernel, self.core_indices), (self.remainder_kernel, remainder_indices)]

    def log_probs(self, sets: Sets) -> Array:
        core_log_probs, remainder_log_probs = (
            block.log_probs(sets.restrict(indices, self.n)) for block, indices in self._get_blocks()
        )
        return core_log_probs + remainder_log_probs

    def log_inclusion_probs(self, sets: Sets, present: bool) -> Array:
        core_log_probs, remainder_log_probs = (
            block.log_inclusion_probs(sets.restrict(indices, self.n), present)
            for block, indices in self._get_blocks()
        )
        return core_log_probs + remainder_log_probs

    def compute_marginal_matrix(self, present: bool = True) -> Array:
        matrix = np.zeros((self.n, self.n))
        for block, indices in self._get_blocks():
            matrix[np.ix_(indices, indices)] = block.compute_marginal_matrix(present)
        return matrix

    def log_generating_function(self, x: Array, y: Array) -> Array:
        core_log_values, remainder_log_values = (
            block.log_generating_function(x[:, indices], y[:, indices])
            for block, indices in self._get_blocks()
        )
        return core_log_values + remainder_log_values

    def eliminate(self, include: Array, exclude: Array, ignore: Array) -> Elimination:
        def eliminate_in_block(block: Kernel, block_indices: Array) -> Elimination:
            local_indices = (
                np.flatnonzero(np.isin(block_indices, indices))
                for indices in (include, exclude, ignore)
            )
            return block.eliminate(*local_indices)

        core_result, remainder_result = (
            eliminate_in_block(block, indices) for block, indices in self._get_blocks()
        )
        kept_indices = complement_indices(self.n, include, exclude, ignore)
        kept_core_indices = self.core_indices[np.isin(self.core_indices, kept_indices)]
        new_core_indices = np.searchsorted(kept_indices, kept_core_indices)
        return Elimination(
            core_result.log_prob + remainder_result.log_prob,
            BlockKernel(new_core_indices, core_result.kernel, remainder_result.kernel),
            min(core_result.relative_pivot, remainder_result.relative_pivot),
        )

    def thin(self, gamma: float, present: bool) -> Kernel:
        return BlockKernel(
            self.core_indices,
            self.core_kernel.thin(gamma, present),
            self.remainder_kernel.thin(gamma, present),
        )

    def tilt(self, scores: Array) -> tuple[float, Kernel]:
        core_tilt, remainder_tilt = (
            block.tilt(scores[indices]) for block, indices in self._get_blocks()
        )
        core_log_normalizer, core_kernel = core_tilt
        remainder_log_normalizer, remainder_kernel = remainder_tilt
        tilted_kernel = BlockKernel(self.core_indices, core_kernel, remainder_kernel)
        return core_log_normalizer + remainder_log_normalizer, tilted_kernel

    def sample(self, count: int, rng: np.random.Generator, k: int | None = None) -> Sets:
        core_samples, remainder_samples = (
            block.sample(count, rng).map_indices(indices) for block, indices in self._get_blocks()
        )
        return core_samples.union(remainder_samples)

    @property
    def size_logits(self) -> Array | None:
        core_logits = self.core_kernel.size_logits
        remainder_logits = self.remainder_kernel.size_logits
        if core_logits is None or remainder_logits is None:
            return None
        return np.concatenate([core_logits, remainder_logits])

    @cached_property
    def size_range(self) -> tuple[int, int]:
        core_range = self.core_kernel.size_range
        remainder_range = self.remainder_kernel.size_range
        return core_range[0] + remainder_range[0], core_range[1] + remainder_range[1]
