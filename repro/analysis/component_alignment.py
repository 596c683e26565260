"""``align_components``, which removes the differences between two fits that change no probability.

These are the order of the components, the signs D of DKD, and the transposition of K.
"""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from repro.data.formatting import format_values
from repro.inspection import as_mixture, find_largest_dpps, get_kernel_matrix, propagate_signs
from repro.kernels.base import Kernel
from repro.kernels.independent import IndependentKernel
from repro.models.dpp import Component, Mixture, check_dpps
from repro.models.process import PointProcess, check_model
from repro.numerics.arrays import Array

MAX_ALIGNED_ITEMS = 5000
_MAX_MATCHING_ITEMS = 100


def align_components(model: PointProcess, reference: PointProcess) -> Mixture:
    """Return the distribution of ``model``, written as much like ``reference`` as possible.

    Components are matched by their weights and the moduli of K. Each kernel then takes the signs
    that bring it closest to its match, by a local search, and a nonsymmetric one may be transposed.

    Parameters
    ----------
    model
        A ``DPP`` or a ``Mixture`` of DPPs, with at most 5,000 items.
    reference
        Another, with the same items in any order.

    Returns
    -------
    Mixture
        Its items and its components are in the order of ``reference``. Components without a match
        follow, and the component for the empty basket of ``separate_empty`` is last.

    Examples
    --------
    >>> import repro
    >>> reference = repro.DPP.from_marginal([[0.5, 0.2], [0.2, 0.5]])
    >>> model = repro.DPP.from_marginal([[0.5, -0.3], [-0.3, 0.5]])
    >>> repro.align_components(model, reference).components[0].marginal_kernel
    array([[0.5, 0.3],
           [0.3, 0.5]])
    """
    check_same_items(check_model(model), check_model(reference), "model and reference")
    if len(model.items) > MAX_ALIGNED_ITEMS:
        raise ValueError(
            f"model must have at most {MAX_ALIGNED_ITEMS:,} items, got {len(model.items):,}; call "
            "restrict(items) on both models first"
        )
    dpps, reference_dpps = check_dpps(model, "model"), check_dpps(reference, "reference")
    item_order = model._labels.get_indices(reference.items)
    unit_signs = np.ones(len(item_order))
    dpp_indices = find_dpp_indices(model)
    max_count = max(len(dpps.weights), len(reference_dpps.weights))
    matches = {
        c: max_count if reference_index is None else reference_index
        for reference_index, c in match_components(reference_dpps, dpps, max_count)
        if c is not None
    }

    kernels_by_index = {}
    for c in sorted(matches, key=matches.__getitem__):
        signs, is_transposed = unit_signs, False
        if (reference_index := matches[c]) < max_count:
            kernel = dpps._kernels[c].rearrange(item_order, unit_signs, False)
            signs, is_transposed = _match_signs(kernel, reference_dpps._kernels[reference_index])
        index = dpp_indices[c]
        kernels_by_index[index] = model._kernels[index].rearrange(item_order, signs, is_transposed)
    for index, kernel in enumerate(model._kernels):
        if index not in kernels_by_index:
            kernels_by_index[index] = kernel.rearrange(item_order, unit_signs, False)
    log_weights = model._log_weights[list(kernels_by_index)]
    return Mixture._from_kernels(
        kernels_by_index.values(), log_weights, model._labels.take(item_order)
    )


def stack_aligned_kernels(dpps: Sequence[Component], reference: Component, kernel: str) -> Array:
    """Return L or K of each of ``dpps``, aligned to ``reference``, with signs that plot well."""
    aligned_dpps = [align_components(dpp, reference).component(0) for dpp in dpps]
    matrices = np.array([get_kernel_matrix(dpp, kernel) for dpp in aligned_dpps])
    signs = propagate_signs(matrices[0])
    return matrices * np.outer(signs, signs)


def check_same_items(first_model: PointProcess, second_model: PointProcess, names: str) -> None:
    if unshared_items := set(first_model.items) ^ set(second_model.items):
        raise ValueError(
            f"{names} must have the same items, but only one of them has "
            f"{format_values(sorted(unshared_items, key=str))}; restrict both to their shared items"
        )


def find_dpp_indices(model: PointProcess) -> list[int]:
    """Return the index in ``model`` of each kernel of ``model.unconditioned()``."""
    return np.flatnonzero(~as_mixture(model)._is_empty_basket_kernel).tolist()


def match_components(
    first_model: Mixture, second_model: Mixture, count: int
) -> list[tuple[int | None, int | None]]:
    """Match the ``count`` largest-weight components of two models with the same items.

    It solves a linear assignment problem on the Euclidean distances of the weights and of |K| on
    the most probable items. The index pairs are in decreasing order of weight, and an unmatched
    component is paired with None.
    """
    item_indices = np.argsort(-first_model.item_probs(), kind="stable")[:_MAX_MATCHING_ITEMS]
    items = first_model._labels.take(item_indices).items

    def compute_features(mixture: Mixture, c: int) -> Array:
        dpp = mixture.component(c)
        if len(dpp.items) > len(items):
            dpp = dpp.restrict(items)
        order = dpp._labels.get_indices(items)
        matrix = dpp.marginal_kernel[np.ix_(order, order)]
        return np.append(np.sqrt(np.abs(matrix * matrix.T)), mixture.weights[c])

    first_indices = find_largest_dpps(first_model, count).tolist()
    second_indices = find_largest_dpps(second_model, count).tolist()
    distances = cdist(
        [compute_features(first_model, c) for c in first_indices],
        [compute_features(second_model, c) for c in second_indices],
    )
    matches = {
        first_indices[row]: second_indices[column]
        for row, column in zip(*linear_sum_assignment(distances), strict=True)
    }
    unmatched_indices = [c for c in second_indices if c not in matches.values()]
    return [*((c, matches.get(c)) for c in first_indices), *((None, c) for c in unmatched_indices)]


def _match_signs(kernel: Kernel, reference: Kernel) -> tuple[Array, bool]:
    """Return the signs and the transposition that bring K of ``kernel`` closest to the other K."""
    if isinstance(kernel, IndependentKernel) or isinstance(reference, IndependentKernel):
        return np.ones(kernel.n), False
    matrix, reference_matrix = kernel.compute_marginal_matrix(), reference.compute_marginal_matrix()
    signs, agreement = _maximize_agreement(matrix * reference_matrix)
    if not (kernel.symmetric or reference.symmetric):
        transposed_signs, transposed_agreement = _maximize_agreement(matrix.T * reference_matrix)
        if transposed_agreement > agreement:
            return transposed_signs, True
    return signs, False


def _maximize_agreement(products: Array) -> tuple[Array, float]:
    """Return signs d at which no single flip increases dᵀ·``products``·d, and that value.

    The global maximum is a maximum cut. The spanning tree finds it if all signs can agree.
    """
    couplings = products + products.T
    signs = propagate_signs(couplings)
    np.fill_diagonal(couplings, 0.0)
    fields = couplings @ signs
    rounding_error = 1e-12 * np.abs(couplings).max(initial=0.0)
    while (signs * fields).min() < -rounding_error:
        item = np.argmin(signs * fields)
        signs[item] *= -1
        fields += 2 * signs[item] * couplings[item]
    return signs, float(signs @ fields)
