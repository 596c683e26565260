"""Section 7: processes with P(Y = S) ∝ f(S), in polynomially many components."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from repro.data.labelled_matrix import extract_row_labels, extract_square_labels, get_index
from repro.data.labels import Item, Labels
from repro.data.weighted_subsets import SubsetValues, encode_positive_terms
from repro.kernels.block import BlockKernel
from repro.kernels.independent import IndependentKernel
from repro.kernels.marginal import MarginalKernel
from repro.models.dpp import Mixture
from repro.numerics.arrays import log
from repro.numerics.validation import check_real_array
from repro.theory.mixture_builder import build_mixture, check_mixture_size, check_nonnegative

type MatrixLike = ArrayLike | sparse.sparray | sparse.spmatrix


def pseudo_boolean[SubsetKey: Iterable[Item]](
    coefficients: SubsetValues[SubsetKey], items: Iterable[Item]
) -> Mixture:
    """Return the process of the pseudo-Boolean function f(S) = Σ a_T over the terms T ⊆ S.

    It has one component for each a_T > 0.

    Parameters
    ----------
    coefficients
        A dict from the terms T, as tuples of items, to their nonnegative a_T.
    items
        The labels of all the items.

    Returns
    -------
    Mixture
        The distribution with P(Y = S) ∝ f(S).
    """
    labels = Labels(items)
    terms, term_coefficients = encode_positive_terms(coefficients, labels, "coefficients")
    check_mixture_size(len(terms), len(labels))
    logits = np.where(terms.to_mask(len(labels)), np.inf, 0.0)
    log_masses = np.log(term_coefficients) - terms.sizes * np.log(2)
    return build_mixture(map(IndependentKernel, logits), log_masses, labels)


def coverage(p: MatrixLike, weights: ArrayLike, items: Iterable[Item] | None = None) -> Mixture:
    """Return the process of the coverage function f(S) = Σ_u weights[u] · P(S covers u).

    Item i covers element u with probability p[i, u], so a binary ``p`` gives weighted coverage.
    Each nonzero p[j, u] has one component, for the event that j is the first item to cover u.

    Parameters
    ----------
    p
        Probabilities, as items × elements, dense or sparse.
    weights
        A nonnegative weight for each element.
    items
        The item labels. The default is the index of a DataFrame, and otherwise 0..n−1.

    Returns
    -------
    Mixture
        The distribution with P(Y = S) ∝ f(S).
    """
    p, items = extract_row_labels(p, items)
    if get_index(weights) is not None:
        element_labels = getattr(p, "columns", range(np.shape(p)[-1]))
        weights = extract_row_labels(weights, element_labels).values
    cover_probs = _to_nonnegative_csc(p, "p")
    element_weights = check_real_array(weights, "weights", 1)
    n, element_count = cover_probs.shape
    if len(element_weights) != element_count:
        raise ValueError(
            f"weights must have one entry for each of the {element_count} columns of p "
            f"(items × elements), got {len(element_weights)} entries"
        )
    check_nonnegative(element_weights, "weights")
    if np.any(cover_probs.data > 1):
        raise ValueError(
            f"p must contain probabilities from 0 to 1, got {cover_probs.data.max():g}"
        )
    check_mixture_size(int(np.diff(cover_probs.indptr)[element_weights > 0].sum()), n)
    kernels, log_masses = [], []
    for element in np.flatnonzero(element_weights):
        entries = slice(cover_probs.indptr[element], cover_probs.indptr[element + 1])
        # These are conditioned on no earlier item covering the element.
        conditional_logits = np.zeros(n)
        log_mass = np.log(element_weights[element])
        for item, prob in zip(cover_probs.indices[entries], cover_probs.data[entries], strict=True):
            logits = conditional_logits.copy()
            logits[item] = np.inf
            kernels.append(IndependentKernel(logits))
            log_masses.append(log_mass + np.log(prob / 2))
            conditional_logits[item] = log(1 - prob)
            log_mass = log_mass + np.log1p(-prob / 2)
    return build_mixture(kernels, np.array(log_masses), Labels.from_size(n, items))


def cut(adjacency: MatrixLike, items: Iterable[Item] | None = None) -> Mixture:
    """Return the process of the cut function f(S) = the total weight of the edges that leave S.

    Each edge has one component, which contains exactly one endpoint, and every other node
    independently with probability ½. All components share these two kernels, so memory is
    O(nodes + edges). Self-loops are ignored.

    Parameters
    ----------
    adjacency
        The symmetric matrix of the edges' weights, dense or sparse.
    items
        The item labels. The default is the index of a DataFrame, and otherwise 0..n−1.

    Returns
    -------
    Mixture
        The distribution with P(Y = S) ∝ f(S).

    Examples
    --------
    >>> import repro
    >>> repro.theory.cut([[0, 1], [1, 0]]).size_distribution().round(3)
    array([0., 1., 0.])
    """
    adjacency, items = extract_square_labels(adjacency, items)
    graph = _to_nonnegative_csc(adjacency, "adjacency")
    n = graph.shape[0]
    if graph.shape != (n, n):
        raise ValueError(f"adjacency must be a square, symmetric matrix, got shape {graph.shape}")
    max_asymmetry = (graph - graph.T).data.max(initial=0)
    if max_asymmetry > 1e-12 * graph.data.max(initial=0):
        raise ValueError(
            "adjacency must be symmetric, since the graph is undirected, got entries that differ "
            f"from its transpose by {max_asymmetry:g}"
        )
    edges = sparse.triu(graph, k=1, format="coo")
    check_mixture_size(edges.nnz, 2)
    endpoint_kernel = MarginalKernel(np.full((2, 2), 0.5), True)
    uniform_kernel = IndependentKernel(np.zeros(max(n - 2, 0)))
    endpoints = np.column_stack([edges.row, edges.col]).astype(np.int64)
    kernels = [BlockKernel(pair, endpoint_kernel, uniform_kernel) for pair in endpoints]
    return build_mixture(kernels, np.log(edges.data), Labels.from_size(n, items))


def _to_nonnegative_csc(matrix: MatrixLike, name: str) -> sparse.csc_array:
    """Return a canonical CSC copy of ``matrix``, and check that its entries are nonnegative."""
    input_matrix = matrix if sparse.issparse(matrix) else check_real_array(matrix, name, 2)
    csc_matrix = sparse.csc_array(input_matrix, dtype=float, copy=True)
    csc_matrix.sum_duplicates()
    csc_matrix.eliminate_zeros()
    check_nonnegative(check_real_array(csc_matrix.data, name, 1), f"the entries of {name}")
    return csc_matrix
