"""Partition a mixture's kernels into batches by representation, to vectorize its operations."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

import numpy as np

from repro.kernels.base import Kernel
from repro.kernels.batch import KernelBatch
from repro.kernels.composite_batch import CompositeBatch
from repro.kernels.grouped.batch import GroupedBatch
from repro.kernels.grouped.kernel import GroupedKernel
from repro.kernels.independent import IndependentBatch, IndependentKernel
from repro.kernels.likelihood import LikelihoodBatch, LikelihoodKernel
from repro.kernels.non_empty import NonEmptyBatch, NonEmptyKernel
from repro.numerics.arrays import Array

_BATCH_CLASSES: dict[type[Kernel], type[KernelBatch]] = {
    IndependentKernel: IndependentBatch,
    LikelihoodKernel: LikelihoodBatch,
    GroupedKernel: GroupedBatch,
    NonEmptyKernel: NonEmptyBatch,
}


def create_batch(kernels: Sequence[Kernel], log_weights: Array) -> KernelBatch:
    """Return one batch of all ``kernels``, which is a composite if they need several classes."""
    partition = _partition_kernels(kernels)
    batches = [
        batch_class([kernels[index] for index in indices], log_weights[indices])
        for batch_class, indices in partition
    ]
    if len(batches) == 1:
        return batches[0]
    return CompositeBatch(batches, np.concatenate([indices for _, indices in partition]))


def _partition_kernels(kernels: Sequence[Kernel]) -> list[tuple[type[KernelBatch], Array]]:
    """Return each batch's class and its indices into ``kernels``.

    Kernels that no subclass supports are assigned to ``KernelBatch``, which loops over them.
    """
    indices_by_key: defaultdict[tuple[type[KernelBatch], Hashable], list[int]] = defaultdict(list)
    for index, kernel in enumerate(kernels):
        batch_class = _BATCH_CLASSES.get(type(kernel), KernelBatch)
        indices_by_key[batch_class, batch_class.get_key(kernel)].append(index)

    partition: list[tuple[type[KernelBatch], Array]] = []
    is_unassigned = np.ones(len(kernels), bool)
    for (batch_class, _), indices in indices_by_key.items():
        is_supported = batch_class.select_supported([kernels[index] for index in indices])
        supported_indices = np.array(indices)[is_supported]
        if len(supported_indices):
            partition.append((batch_class, supported_indices))
            is_unassigned[supported_indices] = False
    if is_unassigned.any():
        partition.append((KernelBatch, np.flatnonzero(is_unassigned)))
    return partition
