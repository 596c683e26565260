"""Probabilities from a marginal kernel K as small principal minors, also where L does not exist.

Let B be a probable set, T = I_B̄ − K, and S the diagonal matrix with −1 on B and +1 elsewhere. Then

    P(A) = |det T| · det (W·S)_Δ,  with W = T⁻¹ − S,

where Δ is the symmetric difference of A and B. W·S is a principal pivot transform of L
(Tsatsomeros, 2000), and is L itself if B is empty. W is symmetric if K is.
"""

import numpy as np

from repro.numerics.arrays import Array, get_diagonals
from repro.numerics.jit import jit_entry_point
from repro.numerics.subsets import Sets

# An item joins B only below this conditional probability of absence. A small B keeps Δ small.
_MIN_ABSENCE_PROB = 0.05


@jit_entry_point
def find_probable_sets(kernels: Array) -> Array:
    """Return B for each of t marginal ``kernels``, as a t×n mask.

    It conditions on the absence of one item at a time, always the one most likely to be absent.
    """
    t, n, _ = kernels.shape
    is_present = np.ones((t, n), np.bool_)
    for c in range(t):
        absence_kernel = np.eye(n) - kernels[c]
        for _ in range(n):
            item = np.argmax(np.diag(absence_kernel))
            absence_prob = absence_kernel[item, item]
            if not absence_prob >= _MIN_ABSENCE_PROB:
                break
            is_present[c, item] = False
            pivot_row = absence_kernel[item] / absence_prob
            for i in range(n):
                multiplier = absence_kernel[i, item]
                for j in range(n):
                    absence_kernel[i, j] -= multiplier * pivot_row[j]
    return is_present


def compute_symmetric_differences(sets: Sets, is_pivot: Array) -> Sets:
    """Return Δ for each of ``sets``, with the items of B last.

    In that order, a zero P(∅) does not make the first pivot of a nonsingular block zero.
    """
    if not is_pivot.any():
        return sets
    other_items = np.flatnonzero(~is_pivot)
    pivot_items = np.flatnonzero(is_pivot)
    other_parts = sets.restrict(other_items, len(is_pivot))
    pivot_parts = sets.restrict(pivot_items, len(is_pivot)).complement(len(pivot_items))
    shifted_parts = Sets(pivot_parts.indices + len(other_items), pivot_parts.offsets)
    differences = other_parts.union(shifted_parts)
    item_order = np.concatenate([other_items, pivot_items])
    return Sets.from_sizes(item_order[differences.indices], differences.sizes)


class PivotedKernels:
    """The map from t kernels K to ``matrices`` W and ``log_probs`` log P(B), with derivatives."""

    def __init__(self, kernels: Array, is_pivot: Array, is_symmetric: bool) -> None:
        self.signs = np.where(is_pivot, -1.0, 1.0)
        shifted_kernels = -kernels
        get_diagonals(shifted_kernels)[:] += ~is_pivot
        self.log_probs = np.linalg.slogdet(shifted_kernels)[1]
        self._inverses = np.linalg.inv(shifted_kernels)
        # W = (I − S·T)·T⁻¹ keeps the relative accuracy of a rare item's entries.
        numerators = self.signs[:, :, None] * kernels
        get_diagonals(numerators)[:] += is_pivot
        matrices = numerators @ self._inverses
        self.matrices = (matrices + matrices.mT) / 2 if is_symmetric else matrices

    def push_forward(self, kernel_steps: Array) -> tuple[Array, Array]:
        """Return the derivatives of ``matrices`` and ``log_probs`` along ``kernel_steps``."""
        products = self._inverses @ kernel_steps
        return products @ self._inverses, -get_diagonals(products).sum(axis=1)

    def pull_back(self, grad_matrices: Array, grad_log_probs: Array) -> Array:
        """Convert gradients in ``matrices`` and ``log_probs`` to the gradient in K."""
        transposes = self._inverses.mT
        return transposes @ grad_matrices @ transposes - grad_log_probs[:, None, None] * transposes

    def bend(self, grad_matrices: Array, grad_log_probs: Array, matrix_steps: Array) -> Array:
        """Differentiate ``pull_back`` of fixed gradients, given the derivative of ``matrices``."""
        transposes, transpose_steps = self._inverses.mT, matrix_steps.mT
        return (
            transpose_steps @ grad_matrices @ transposes
            + transposes @ grad_matrices @ transpose_steps
            - grad_log_probs[:, None, None] * transpose_steps
        )
