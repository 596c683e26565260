"""Eq. (1) as a JAX user would write it: jitted, with baskets batched by size."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import logsumexp

from repro import Baskets
from repro.differentiable import SubsetBatches


def group_by_size(baskets: Baskets) -> list[tuple[Any, Any]]:
    """Return the item indices and the empirical probabilities of the distinct baskets, by size."""
    sets, counts = baskets._distinct_counts
    rows, members, _ = SubsetBatches.from_sets(sets)
    return [(batch, counts[row] / len(baskets)) for row, batch in zip(rows, members, strict=True)]


def log_det_lu(matrices: Any) -> Any:
    return jnp.linalg.slogdet(matrices)[1]


def log_det_cholesky(matrices: Any) -> Any:
    return 2 * jnp.log(jnp.diagonal(jnp.linalg.cholesky(matrices), axis1=-2, axis2=-1)).sum(-1)


def create_dense_kl(baskets: Baskets, log_det: Callable[[Any], Any]) -> Callable[[Any, Any], Any]:
    batches = group_by_size(baskets)

    def compute_kl(kernels: Any, log_weights: Any) -> Any:
        log_coefficients, total = log_weights - log_det(kernels + jnp.eye(kernels.shape[1])), 0.0
        for members, q in batches:
            log_joint = (
                log_det(kernels[:, members[:, :, None], members[:, None, :]])
                + log_coefficients[:, None]
            )
            total += q @ (np.log(q) - logsumexp(log_joint, axis=0))
        return total / np.log(2)

    return compute_kl


def create_dense_product_kl(baskets: Baskets, core: Any) -> Callable[[Any, Any, Any], Any]:
    """Form each low-rank L first, which is faster for few items."""
    compute_dense_kl = create_dense_kl(baskets, log_det_lu)

    def compute_kl(logits: Any, factors: Any, log_weights: Any) -> Any:
        scales = jnp.exp(logits / 2)
        matrices = jnp.eye(logits.shape[1]) + factors @ core @ factors.mT
        return compute_dense_kl(scales[:, :, None] * matrices * scales[:, None, :], log_weights)

    return compute_kl


def create_low_rank_kl(
    baskets: Baskets, log_det: Callable[[Any], Any], core: Any = None
) -> Callable[[Any, Any, Any], Any]:
    """Each batch takes the smaller of the primal and dual forms. Large sizes share padded batches,
    half an octave wide, since hundreds of shapes would take minutes to compile."""
    groups: dict[int, list[tuple[Any, Any]]] = {}
    for members, q in group_by_size(baskets):
        size = members.shape[1]
        width = size if size <= 8 else int(np.ceil(2 ** (np.ceil(2 * np.log2(size)) / 2)))
        padded_members = np.pad(
            members, [(0, 0), (0, width - size)], constant_values=len(baskets.items)
        )
        groups.setdefault(width, []).append((padded_members, q))
    batches = [list(map(np.concatenate, zip(*group, strict=True))) for group in groups.values()]

    def compute_kl(logits: Any, factors: Any, log_weights: Any) -> Any:
        r, logits, factors = factors.shape[2], logits.T, factors.transpose(1, 0, 2)
        dual_base = jnp.eye(r) if core is None else core.T
        dual_matrices = (
            jnp.einsum("icr,ic,ics->crs", factors, jax.nn.sigmoid(logits), factors) + dual_base
        )
        log_coefficients, total = (
            log_weights - jax.nn.softplus(logits).sum(0) - log_det(dual_matrices),
            0.0,
        )
        logits, factors = (
            jnp.pad(logits, [(0, 1), (0, 0)]),
            jnp.pad(factors, [(0, 1), (0, 0), (0, 0)]),
        )
        left_factors = None if core is None else factors @ core
        for members, q in batches:
            rows, size = factors[members], members.shape[1]
            if size < r:
                left_rows = rows if left_factors is None else left_factors[members]
                matrices = jnp.einsum("bkcr,blcr->bckl", left_rows, rows) + jnp.eye(size)
            else:
                matrices = jnp.einsum("bkcr,bkcs->bcrs", rows, rows) + dual_base
            log_joint = logits[members].sum(1) + log_det(matrices) + log_coefficients
            total += q @ (np.log(q) - logsumexp(log_joint, axis=1))
        return total / np.log(2)

    return compute_kl


def create_gradient_call(compute_kl: Callable[..., Any], *point: Any) -> Callable[[], Any]:
    jitted_gradient = jax.jit(jax.value_and_grad(compute_kl, range(len(point))))
    arguments = list(map(jnp.asarray, point))
    return lambda: jax.block_until_ready(jitted_gradient(*arguments))
