"""Warm starts: the conversion of ``init`` to the initial kernels and weights of a fit."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from repro.data.baskets import Baskets
from repro.data.formatting import format_values
from repro.data.labels import Labels
from repro.kernels.base import Kernel
from repro.kernels.constructors import create_likelihood_kernel
from repro.kernels.independent import IndependentKernel
from repro.kernels.low_rank import LowRankKernel
from repro.kernels.low_rank_nonsymmetric import LowRankNonsymmetricKernel
from repro.learning.objectives.dense import MAX_KERNEL_ENTRY
from repro.models.dpp import Mixture, check_dpps
from repro.models.process import PointProcess
from repro.numerics.arrays import Array, log_sum_exp

# The lower bound on weights and diagonal entries. At 0 the logarithm is −∞, and cannot increase.
MIN_INITIAL_VALUE = 1e-12
# The relative perturbation of a kernel at a saddle point. The KL divergence changes by its square.
PERTURBATION_SCALE = 0.01
# Multiplying a symmetric K by this bounds its L by 1e6.
_THINNING_FACTOR = 1 - 1e-6


def add_missing_items(model: PointProcess, baskets: Baskets) -> Mixture:
    """Return the DPPs of ``model``, extended by an independent item for each new item."""
    dpps = check_dpps(model, "init")
    missing_indices = [
        index for index, item in enumerate(baskets.items) if item not in dpps._labels
    ]
    if not missing_indices:
        return dpps
    frequencies = baskets._smoothed_frequencies[missing_indices]
    odds = frequencies / (1 - frequencies)
    kernels = [_append_diagonal(kernel, odds) for kernel in dpps._kernels]
    labels = Labels([*dpps.items, *(baskets.items[index] for index in missing_indices)])
    return Mixture._from_kernels(kernels, dpps._log_weights, labels)


def _append_diagonal(kernel: Kernel, diagonal: Array) -> Kernel:
    if isinstance(kernel, IndependentKernel):
        return IndependentKernel(np.append(kernel.logits, np.log(diagonal)))
    if isinstance(kernel, LowRankKernel | LowRankNonsymmetricKernel):
        factor = np.pad(kernel.factor, ((0, len(diagonal)), (0, 0)))
        return replace(kernel, diagonal=np.append(kernel.diagonal, diagonal), factor=factor)
    return create_likelihood_kernel(
        block_diag(_compute_finite_likelihood(kernel), np.diag(diagonal))
    )


def _compute_finite_likelihood(kernel: Kernel) -> Array:
    """Return L, of a slightly thinned kernel if L is infinite or too large for a fit."""
    with suppress(ValueError):  # K has the eigenvalue 1
        matrix = kernel.compute_likelihood_matrix()
        if np.abs(matrix).max(initial=0.0) < MAX_KERNEL_ENTRY:
            return matrix
    return kernel.thin(_THINNING_FACTOR, False).compute_likelihood_matrix()


class WarmStart(NamedTuple):
    kernels: tuple[Kernel, ...]
    item_indices: Array
    """The index in ``kernels`` of each item of the baskets."""
    log_weights: Array

    def compute_likelihood_matrices(self) -> Array:
        """Return L as a t×n×n array, in the order of the baskets' items."""
        return self._reorder_items([_compute_finite_likelihood(kernel) for kernel in self.kernels])

    def compute_marginal_matrices(self) -> Array:
        """Return K as a t×n×n array, in the order of the baskets' items."""
        return self._reorder_items([kernel.compute_marginal_matrix() for kernel in self.kernels])

    def _reorder_items(self, matrices: list[Array]) -> Array:
        submatrix_index = np.ix_(self.item_indices, self.item_indices)
        return np.array([matrix[submatrix_index] for matrix in matrices])

    @classmethod
    def from_model(
        cls,
        model: PointProcess,
        labels: Labels,
        components: int,
        min_weight: float = MIN_INITIAL_VALUE,
    ) -> WarmStart:
        """Return the marginal distribution of ``model`` on ``labels``, a subset of its items."""
        model = check_dpps(model, "init")
        if len(model._kernels) != components:
            raise ValueError(
                f"init must have {components} component(s) to match components={components}, got "
                f"{len(model._kernels)}"
            )
        model_items = set(model.items)
        if missing_items := [item for item in labels.items if item not in model_items]:
            raise ValueError(
                f"init must contain every item of the baskets, but lacks {len(missing_items):,}: "
                f"{format_values(missing_items)}; remove them with baskets.restrict(model.items)"
            )
        if len(labels) < len(model_items):
            model = model.restrict(labels.items)
        log_weights = np.maximum(model._log_weights, np.log(min_weight))
        item_indices = model._labels.get_indices(labels.items)
        return cls(model._kernels, item_indices, log_weights - log_sum_exp(log_weights))
