"""Learning L(θ, X) = diag(q) S diag(q), with log-linear quality q_i = exp(θ·x_i / 2)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize

from repro.data.conversion import BasketsLike, convert_to_baskets
from repro.data.labelled_matrix import extract_row_labels
from repro.data.labels import Labels
from repro.models.dpp import DPP
from repro.numerics.arrays import Array
from repro.numerics.validation import check_real_array


@dataclass(frozen=True, eq=False)
class QualityFit:
    """The result of ``fit_quality``.

    Attributes
    ----------
    theta
        The coefficient of each feature.
    gradient_norm
        The norm of the objective's gradient at ``theta``.
    """

    theta: Array
    log_likelihood: float
    """The mean log-likelihood of the observations, in nats."""
    gradient_norm: float

    def model(self, features: ArrayLike, similarity: DPP) -> DPP:
        """Return the fitted DPP for one feature matrix.

        Parameters
        ----------
        features
            A matrix of items × features.
        similarity
            The DPP whose L is S.

        Returns
        -------
        DPP
            The DPP with L = diag(q) S diag(q).
        """
        log_scales = _check_features(features, similarity, len(self.theta)) @ self.theta
        _, tilted_kernel = similarity._kernels[0].tilt(log_scales)
        return DPP._from_kernels([tilted_kernel], np.zeros(1), similarity._labels)


def fit_quality(
    subsets: BasketsLike,
    features: Sequence[ArrayLike],
    similarity: DPP | Sequence[DPP],
    ridge: float = 1e-2,
) -> QualityFit:
    """Fit θ in the item qualities q_i = exp(θ·x_i / 2) of L = diag(q) S diag(q).

    This is the log-linear quality model of a conditional DPP (Kulesza and Taskar, 2011). BFGS
    maximizes the log-likelihood minus ``ridge``·‖θ‖²/2, which is concave.

    Parameters
    ----------
    subsets
        The selected items of each observation.
    features
        For each observation, a matrix of items × features.
    similarity
        The DPP whose L is S: one for all observations, or one for each.
    ridge
        The strength of the L2 penalty. The small default keeps θ finite when a feature separates
        the selected items from the others.

    Returns
    -------
    QualityFit
        It has ``theta``, ``log_likelihood``, ``gradient_norm`` and ``model``.
    """
    similarity_dpps = (
        list(similarity) if isinstance(similarity, Sequence) else [similarity] * len(features)
    )
    for dpp in similarity_dpps:
        if not isinstance(dpp, DPP):
            raise ValueError(
                f"similarity must be a DPP or a list of DPPs, got {type(dpp).__name__}; use "
                "DPP.from_likelihood(S)"
            )
    subsets = list(convert_to_baskets(subsets, _get_common_labels(similarity_dpps)))
    if not 0 < len(subsets) == len(features) == len(similarity_dpps):
        raise ValueError(
            "subsets, features and a list of similarity must have the same length of at least 1, "
            f"got {len(subsets)}, {len(features)} and {len(similarity_dpps)}"
        )
    if not 0 <= ridge < np.inf:
        raise ValueError(f"ridge must be a finite number of at least 0, got {ridge!r}")
    observation_count = len(subsets)
    feature_count = np.shape(features[0])[-1]
    feature_matrices = [
        _check_features(X, dpp, feature_count)
        for X, dpp in zip(features, similarity_dpps, strict=True)
    ]
    base_log_likelihood, feature_sums = _compute_sufficient_statistics(
        subsets, feature_matrices, similarity_dpps
    )
    # After this scaling, a unit step changes no item's log-odds by more than about 1.
    feature_scales = np.max([np.abs(X).max(axis=0, initial=0.0) for X in feature_matrices], axis=0)
    feature_scales[feature_scales == 0] = 1.0

    def compute_loss_and_gradient(scaled_theta: Array) -> tuple[float, Array]:
        theta = scaled_theta / feature_scales
        loss = ridge * theta @ theta / 2 - theta @ feature_sums - base_log_likelihood
        gradient = ridge * theta - feature_sums
        for X, dpp in zip(feature_matrices, similarity_dpps, strict=True):
            log_normalizer, tilted_kernel = dpp._kernels[0].tilt(X @ theta)
            loss = loss + log_normalizer
            gradient = gradient + tilted_kernel.marginals @ X
        return loss / observation_count, gradient / feature_scales / observation_count

    result = minimize(
        compute_loss_and_gradient,
        np.zeros(feature_count),
        jac=True,
        method="BFGS",
        options={"gtol": 1e-7},
    )
    theta = result.x / feature_scales
    log_likelihood = ridge * theta @ theta / 2 / observation_count - result.fun
    return QualityFit(theta, float(log_likelihood), float(np.linalg.norm(result.jac)))


def _get_common_labels(dpps: Sequence[DPP]) -> Labels | None:
    """Return the labels of ``dpps`` if they are all equal, and otherwise None."""
    if dpps and all(dpp._labels == dpps[0]._labels for dpp in dpps):
        return dpps[0]._labels
    return None


def _compute_sufficient_statistics(
    subsets: Sequence[Any], feature_matrices: Sequence[Array], similarity_dpps: Sequence[DPP]
) -> tuple[float, Array]:
    """Return the log-likelihood at θ = 0, and the sum of the features of all selected items."""
    log_likelihood = 0.0
    feature_sums = np.zeros(feature_matrices[0].shape[1])
    observations = zip(subsets, feature_matrices, similarity_dpps, strict=True)
    for index, (subset, X, dpp) in enumerate(observations):
        sets = dpp._labels.encode([subset])
        log_likelihood += dpp._log_prob_sets(sets)[0]
        feature_sums += X[sets.indices].sum(axis=0)
        if log_likelihood == -np.inf:
            raise ValueError(
                f"subsets[{index}] must have a positive probability under similarity, got "
                "probability 0, which no value of θ changes"
            )
    return log_likelihood, feature_sums


def _check_features(features: ArrayLike, similarity: DPP, feature_count: int) -> Array:
    """Return ``features`` as a float matrix with its rows in the order of ``similarity.items``."""
    matrix = check_real_array(extract_row_labels(features, similarity.items).values, "features", 2)
    expected_shape = len(similarity.items), feature_count
    if matrix.shape != expected_shape:
        raise ValueError(
            f"features must have shape {expected_shape} (items × features), got {matrix.shape}"
        )
    return matrix
