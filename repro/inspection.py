"""Model inspection: pairwise lifts, sign normalization and item ordering."""

from collections.abc import Iterable

import numpy as np
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree
from scipy.spatial.distance import squareform

from repro.data.conversion import BasketsLike, check_baskets
from repro.models.dpp import Component, Mixture
from repro.models.process import PointProcess, check_model
from repro.numerics.arrays import Array

_MAX_COMPARED_ITEMS = 100
_MIN_PAIR_COUNT = 10
_UNIT_EIGENVALUE_TOLERANCE = 1e-10


def as_mixture(model: PointProcess) -> Mixture:
    return model if isinstance(model, Mixture) else Mixture([model], [1.0])


def restrict_to_most_probable(model: PointProcess, item_count: int) -> Mixture:
    """Return ``model`` restricted to its ``item_count`` most probable items."""
    mixture = as_mixture(check_model(model))
    if len(mixture.items) <= item_count:
        return mixture
    item_indices = np.argsort(-mixture.item_probs())[:item_count]
    return mixture.restrict(mixture._labels.take(item_indices).items)


def extract_dpps(model: PointProcess, item_count: int) -> Mixture:
    """Return the unconditioned components of ``model`` on its most probable items."""
    return restrict_to_most_probable(model, item_count).unconditioned()


def find_largest_components(mixture: Mixture, count: int) -> Array:
    """Return the indices of the ``count`` components with the largest weights, largest first."""
    return np.argsort(-mixture.weights, kind="stable")[:count]


def find_largest_dpps(mixture: Mixture, count: int) -> Array:
    """Like ``find_largest_components``, but skip grouped components, which have no kernel."""
    is_dpp = np.concatenate(
        [np.full(len(kernel.component_log_weights), kernel.is_dpp) for kernel in mixture._kernels]
    )
    if not is_dpp.any():
        raise ValueError(
            "model must have a DPP component, got a grouped model, which has no kernel matrices; "
            "use lift_heatmap, or fit with kernel='symmetric'"
        )
    weight_order = find_largest_components(mixture, len(is_dpp))
    return weight_order[is_dpp[weight_order]][:count]


def select_kernel_name(dpps: Iterable[Component]) -> str:
    """Return "L", or "K" if some K has the eigenvalue 1, where L is infinite."""
    for dpp in dpps:
        if (
            np.linalg.eigvals(dpp.marginal_kernel).real.max(initial=0.0)
            > 1 - _UNIT_EIGENVALUE_TOLERANCE
        ):
            return "K"
    return "L"


def get_kernel_matrix(dpp: Component, kernel: str) -> Array:
    if kernel not in ("L", "K"):
        raise ValueError(f"kernel must be 'L' or 'K', got {kernel!r}")
    return dpp.likelihood_kernel if kernel == "L" else dpp.marginal_kernel


def _compute_lifts(pair_probs: Array, item_probs: Array) -> Array:
    """Divide ``pair_probs`` by the outer product of ``item_probs``; NaN where that is 0."""
    products = np.outer(item_probs, item_probs)
    return np.divide(pair_probs, products, out=np.full(products.shape, np.nan), where=products > 0)


def compute_pair_lifts(model: PointProcess) -> Array:
    """Return P(i, j ∈ Y) / (P(i ∈ Y) P(j ∈ Y)), or NaN where it is undefined.

    A lift above 1 means attraction, and one below 1 means repulsion.
    """
    pair_probs = model.pair_probs()
    np.fill_diagonal(pair_probs, np.nan)
    return _compute_lifts(pair_probs, model.item_probs())


def compare_lifts(model: PointProcess, baskets: BasketsLike) -> tuple[Array, Array]:
    """Return the observed lifts and the model's lifts for pairs of the most probable items.

    Only pairs that occur in at least ``_MIN_PAIR_COUNT`` baskets are included.
    """
    baskets = check_baskets(baskets, "compare", model._labels)
    restricted_model = restrict_to_most_probable(model, _MAX_COMPARED_ITEMS)
    item_indices = baskets._labels.get_indices(restricted_model.items)
    incidence = baskets._sets.to_sparse(len(baskets.items))[:, item_indices]
    pair_counts = (incidence.T @ incidence).toarray()
    observed_lifts = _compute_lifts(pair_counts / len(baskets), np.diag(pair_counts) / len(baskets))
    model_lifts = compute_pair_lifts(restricted_model)
    is_included = np.triu(pair_counts >= _MIN_PAIR_COUNT, 1) & ~np.isnan(model_lifts)
    return observed_lifts[is_included], model_lifts[is_included]


def compute_mean_repulsion(dpp: Component) -> float:
    """Return the mean of 1 − lift over all pairs, which is 0 for independent items."""
    return float(1 - np.nanmean(compute_pair_lifts(dpp)))


def compute_similarity(matrix: Array) -> Array:
    """Return √|M_ij M_ji / (M_ii M_jj)|, which is invariant under item signs and scales."""
    scales = np.sqrt(np.abs(np.diag(matrix))) + 1e-150
    normalized_matrix = matrix / scales / scales[:, None]
    return np.sqrt(np.abs(normalized_matrix)) * np.sqrt(np.abs(normalized_matrix.T))


def normalize_signs(matrix: Array) -> Array:
    """Return DMD for the diagonal D of ±1 that makes the entries of highest similarity positive.

    M is ``matrix``, and DMD defines the same DPP.
    """
    signs = propagate_signs(matrix)
    return matrix * np.outer(signs, signs)


def propagate_signs(matrix: Array) -> Array:
    """Return signs d with d_i·M_ij·d_j ≥ 0 along the maximum spanning tree of similarity."""
    similarity = compute_similarity(matrix)
    tree = minimum_spanning_tree(1 + similarity.max() - similarity)
    traversal_order, parents = breadth_first_order(tree, 0, directed=False)
    signs = np.ones(len(matrix))
    for item in traversal_order[1:]:
        signs[item] = signs[parents[item]] * (-1 if matrix[parents[item], item] < 0 else 1)
    return signs


def compute_cluster_order(affinity: Array) -> Array:
    """Return a permutation of the items in which similar items are adjacent.

    It is the optimal leaf ordering (Bar-Joseph, Gifford and Jaakkola, 2001) of an average-linkage
    clustering.
    """
    if len(affinity) < 3:
        return np.arange(len(affinity))
    finite_affinity = np.nan_to_num(affinity)
    distances = squareform(finite_affinity.max() - finite_affinity, checks=False)
    return leaves_list(linkage(distances, "average", optimal_ordering=True))
