"""The log-likelihood of a mixture of DPPs, as a loss for autograd, JAX or PyTorch.

The array library is that of the arguments, so this module imports none of them.
"""

import sys
from importlib import import_module
from typing import Any, NamedTuple, cast

import numpy as np

from repro.data.baskets import Baskets
from repro.data.conversion import BasketsLike, encode_subsets
from repro.data.labels import Labels
from repro.numerics.arrays import Array
from repro.numerics.subsets import Sets

__all__ = ["compute_log_prob"]


class SubsetBatches(NamedTuple):
    """Subsets in batches of equal size, whose determinants are one array operation."""

    rows: list[Array]
    """The position in the input of each batch's subsets."""
    members: list[Array]
    """The item indices of each batch, as subsets × size."""
    inverse_order: Array
    """The permutation that restores the order of the input."""

    @classmethod
    def from_sets(cls, sets: Sets) -> SubsetBatches:
        if not len(sets):
            raise ValueError("subsets must contain at least 1 subset, got none")
        rows, members = zip(*sets.iter_equal_size_batches(sys.maxsize), strict=True)
        member_indices = [batch.astype(np.int64) for batch in members]
        return cls(list(rows), member_indices, np.argsort(np.concatenate(rows)))


def compute_log_prob(kernels: Any, weights: Any, subsets: BasketsLike | SubsetBatches) -> Any:
    """Compute log Σ_c λ_c · det(L_c)_A / det(L_c + I) for each subset A, differentiably.

    The values of ``kernels`` and ``weights`` are not validated, since they may be traced. Each
    L + Lᵀ must be positive semidefinite. The gradient needs nonsingular submatrices, which a small
    positive diagonal ensures.

    Parameters
    ----------
    kernels
        L as a t×n×n array of NumPy, autograd, JAX or PyTorch. With the shape m×t×n×n, each of the
        m subsets has its own kernels, as from a network that is conditioned on a context.
    weights
        The t mixture weights, with a sum of 1, or m×t of them.
    subsets
        Lists of item indices from 0 to n − 1, a 0/1 matrix, or ``Baskets`` of n items, whose order
        the kernels follow. They must be concrete values, also under ``jax.jit``.

    Returns
    -------
    array
        The natural logarithm of each subset's probability, in the library of ``kernels``.

    Examples
    --------
    >>> import autograd
    >>> import numpy as np
    >>> from repro.differentiable import compute_log_prob
    >>> def compute_loss(kernels):
    ...     return -compute_log_prob(kernels, np.ones(1), [[0], [0, 1]]).mean()
    >>> autograd.grad(compute_loss)(np.eye(2)[None]).diagonal(axis1=1, axis2=2)
    array([[-0.5,  0. ]])
    """
    xp, kernels, weights = _convert_arguments(kernels, weights)
    n = kernels.shape[-1]
    if kernels.ndim not in (3, 4) or kernels.shape[-2] != n:
        raise ValueError(f"kernels must have shape t×n×n or m×t×n×n, got {tuple(kernels.shape)}")
    batches = subsets if isinstance(subsets, SubsetBatches) else _create_batches(subsets, n)
    _check_shapes(tuple(kernels.shape), tuple(weights.shape), len(batches.inverse_order))

    t = kernels.shape[-3]
    log_minors = []
    for rows, members in zip(batches.rows, batches.members, strict=True):
        index = np.arange(t)[:, None, None], members[:, None, :, None], members[:, None, None, :]
        submatrices = kernels[index if kernels.ndim == 3 else (rows[:, None, None, None], *index)]
        if members.size:
            log_minors.append(xp.linalg.slogdet(submatrices)[1])
        else:
            log_minors.append(_convert_like(np.zeros((len(rows), t)), kernels))
    log_normalizers = xp.linalg.slogdet(kernels + _convert_like(np.eye(n), kernels))[1]
    log_probs = xp.concatenate(log_minors)[batches.inverse_order] - log_normalizers

    # The weights are factors and not logarithms, so that a weight of 0 has a finite gradient.
    max_log_probs = xp.amax(log_probs, 1)
    shifts = xp.where(xp.isfinite(max_log_probs), max_log_probs, xp.zeros_like(max_log_probs))
    return shifts + xp.log(xp.sum(weights * xp.exp(log_probs - shifts[:, None]), 1))


def _convert_arguments(kernels: Any, weights: Any) -> tuple[Any, Any, Any]:
    """Return the NumPy-like module of the arguments, and both as its arrays."""
    torch, jax = sys.modules.get("torch"), sys.modules.get("jax")
    for array in kernels, weights:
        if torch and isinstance(array, torch.Tensor):
            return torch, _convert_like(kernels, array), _convert_like(weights, array)
        if jax and isinstance(array, jax.Array):
            return jax.numpy, jax.numpy.asarray(kernels), jax.numpy.asarray(weights)
    xp = import_module("autograd.numpy")
    kernels, weights = (a if hasattr(a, "shape") else xp.array(a) for a in (kernels, weights))
    return xp, kernels, weights


def _convert_like(values: Any, template: Any) -> Any:
    """Give ``values`` the precision of ``template``, and in PyTorch also its device."""
    torch = sys.modules.get("torch")
    if torch and isinstance(template, torch.Tensor):
        return torch.as_tensor(values, dtype=template.dtype, device=template.device)
    return np.asarray(values, np.result_type(template.dtype, np.float32))


def _create_batches(subsets: BasketsLike, n: int) -> SubsetBatches:
    has_kernel_order = isinstance(subsets, Baskets) and len(subsets.items) == n
    labels = cast(Baskets, subsets)._labels if has_kernel_order else Labels.from_size(n, None)
    return SubsetBatches.from_sets(encode_subsets(subsets, labels))


def _check_shapes(
    kernel_shape: tuple[int, ...], weight_shape: tuple[int, ...], subset_count: int
) -> None:
    t = kernel_shape[-3]
    if kernel_shape[:-3] not in ((), (subset_count,)):
        raise ValueError(
            f"kernels with 4 dimensions must have one entry for each of the {subset_count:,} "
            f"subsets, got shape {kernel_shape}"
        )
    if weight_shape not in ((t,), (subset_count, t)):
        raise ValueError(
            f"weights must have shape {(t,)} or {(subset_count, t)}, got {weight_shape}"
        )
