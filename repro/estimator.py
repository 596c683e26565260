"""``fit`` as a scikit-learn estimator. It needs the extra ``dpp-mixtures[sklearn]``."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

try:
    from sklearn import exceptions
    from sklearn.base import BaseEstimator, DensityMixin, TransformerMixin
    from sklearn.utils import Tags
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        f"repro.estimator requires scikit-learn>=1.10, but importing it failed ({error}); "
        "run `pip install -U scikit-learn`"
    ) from error

from repro.data.baskets import Baskets
from repro.data.conversion import BasketsLike, check_baskets, convert_indicator_matrix, is_frame
from repro.data.formatting import format_values
from repro.data.labels import Labels, Subset
from repro.data.unknown_items import filter_unknown_items
from repro.estimator_input import (
    check_binary,
    check_column_order,
    get_column_names,
    is_matrix_input,
    match_columns_to_items,
)
from repro.learning.config import FitConfig
from repro.learning.convergence import (
    LIMIT_STOP_REASONS,
    ConvergenceWarning,
    list_convergence_warnings,
)
from repro.learning.parameterizations.base import Parameterization
from repro.learning.problem import FitProblem
from repro.numerics.arrays import Array


class EstimatorConvergenceWarning(ConvergenceWarning, exceptions.ConvergenceWarning):
    """Matches a filter for either this package's or scikit-learn's ``ConvergenceWarning``."""


class DPPMixture(DensityMixin, TransformerMixin, BaseEstimator):
    """A mixture of DPPs, with an interface like that of scikit-learn's ``GaussianMixture``.

    A matrix or frame must have the columns seen in ``fit``, in the same order, and ``penalty``
    gives unobserved columns a positive probability. After a fit to lists of labels, unknown items
    are dropped when scoring, as ``CountVectorizer`` drops out-of-vocabulary words.

    Parameters
    ----------
    n_components
        ``components`` in ``fit``.
    kernel
        As in ``fit``.
    rank
        As in ``fit``.
    penalty
        As in ``fit``.
    shrinkage
        As in ``fit``.
    separate_empty
        As in ``fit``.
    max_iter
        ``max_iterations`` in ``fit``.
    tol
        ``tolerance`` in ``fit``.
    n_init
        As in ``fit``.
    n_jobs
        The number of threads of a "grouped" fit.
    random_state
        A seed, a ``RandomState`` or None.

    Attributes
    ----------
    model_
        The fitted ``Mixture``.
    weights_
        The weights of its components.
    converged_
        False if the fit stopped at ``max_iter``.
    n_iter_
        The number of iterations.
    n_features_in_
        The number of items.
    feature_names_in_
        The column names, after a fit to a frame whose column names are strings.

    Examples
    --------
    >>> import repro
    >>> baskets = [["tea", "jam"]] * 60 + [["beer", "nuts"]] * 40
    >>> repro.estimator.DPPMixture(2, random_state=0).fit(baskets).predict([["tea"], ["nuts"]])
    array([0, 1])
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        kernel: str | Parameterization = "symmetric",
        rank: int | None = None,
        penalty: float | None = None,
        shrinkage: float = 0.0,
        separate_empty: bool = False,
        max_iter: int | None = None,
        tol: float | None = None,
        n_init: int = 1,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_components = n_components
        self.kernel = kernel
        self.rank = rank
        self.penalty = penalty
        self.shrinkage = shrinkage
        self.separate_empty = separate_empty
        self.max_iter = max_iter
        self.tol = tol
        self.n_init = n_init
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: BasketsLike, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the mixture.

        Parameters
        ----------
        X
            A 0/1 matrix of baskets × items, dense or sparse, or lists of labels.
        y
            Ignored.
        sample_weight
            As in ``repro.fit``.

        Returns
        -------
        DPPMixture
            This estimator.
        """
        baskets = self._convert_training_input(X)
        config = FitConfig(
            self.n_components,
            self.kernel,
            rank=self.rank,
            penalty=self.penalty,
            shrinkage=self.shrinkage,
            separate_empty=self.separate_empty,
            max_iterations=self.max_iter,
            tolerance=self.tol,
            n_init=self.n_init,
            sample_weight=sample_weight,
        )
        if self.n_jobs and config.solver._has_option("jobs"):
            config = replace(config, jobs=self.n_jobs)
        problem = config.create_problem(baskets)
        result = config.solve(problem, self._resolve_seed())
        self.model_ = result.model
        self.weights_ = result.model.weights
        self.n_iter_ = result.iterations
        self.converged_ = result.stop_reason not in LIMIT_STOP_REASONS
        self.n_features_in_ = len(result.model.items)
        self._parameter_count = _count_parameters(problem)
        for message in list_convergence_warnings(result, problem, "max_iter"):
            warnings.warn(message, EstimatorConvergenceWarning, stacklevel=2)
        return self

    def score_samples(self, X: BasketsLike) -> Array:
        """Compute the log-probability of each basket.

        Parameters
        ----------
        X
            A 0/1 matrix of baskets × items, dense or sparse, or lists of labels.

        Returns
        -------
        numpy.ndarray
            Log-probabilities, in nats.
        """
        baskets = self._convert_input(X)
        return self.model_.log_prob(baskets)

    def score(self, X: BasketsLike, y: None = None) -> float:
        """Compute the mean log-likelihood of ``X``.

        Parameters
        ----------
        X
            A 0/1 matrix of baskets × items, dense or sparse, or lists of labels.
        y
            Ignored.

        Returns
        -------
        float
            The log-likelihood, in nats per basket.
        """
        return float(self.score_samples(X).mean())

    def aic(self, X: BasketsLike) -> float:
        """Compute Akaike's information criterion; lower is better.

        Parameters
        ----------
        X
            A 0/1 matrix of baskets × items, dense or sparse, or lists of labels.

        Returns
        -------
        float
            −2 · log-likelihood + 2 · parameters.
        """
        log_probs = self.score_samples(X)
        return float(-2 * log_probs.sum() + 2 * self._get_parameter_count())

    def bic(self, X: BasketsLike) -> float:
        """Compute the Bayesian information criterion; lower is better.

        Parameters
        ----------
        X
            A 0/1 matrix of baskets × items, dense or sparse, or lists of labels.

        Returns
        -------
        float
            −2 · log-likelihood + log(baskets) · parameters.
        """
        log_probs = self.score_samples(X)
        return float(-2 * log_probs.sum() + np.log(len(log_probs)) * self._get_parameter_count())

    def predict_proba(self, X: BasketsLike) -> Array:
        """Compute the posterior probabilities of the components for each basket.

        Parameters
        ----------
        X
            A 0/1 matrix of baskets × items, dense or sparse, or lists of labels.

        Returns
        -------
        numpy.ndarray
            P(component | basket), as baskets × components.
        """
        baskets = self._convert_input(X)
        return self.model_.posterior(baskets)

    def transform(self, X: BasketsLike) -> Array:
        """Compute the posterior probabilities, as features for the next step of a pipeline.

        Parameters
        ----------
        X
            A 0/1 matrix of baskets × items, dense or sparse, or lists of labels.

        Returns
        -------
        numpy.ndarray
            The same as ``predict_proba``.
        """
        return self.predict_proba(X)

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> Array:
        """Return the names of the columns that ``transform`` returns.

        Parameters
        ----------
        input_features
            If given, they must match the columns seen in ``fit``.

        Returns
        -------
        numpy.ndarray
            One name per component.
        """
        check_is_fitted(self, "model_")
        if input_features is not None:
            self._check_input_features(list(input_features))
        return np.array([f"component{c}" for c in range(len(self.weights_))], object)

    def predict(self, X: BasketsLike) -> Array:
        """Predict the most probable component of each basket.

        Parameters
        ----------
        X
            A 0/1 matrix of baskets × items, dense or sparse, or lists of labels.

        Returns
        -------
        numpy.ndarray
            Indices into ``weights_``.
        """
        return self.predict_proba(X).argmax(axis=1)

    def fit_predict(
        self, X: BasketsLike, y: None = None, sample_weight: ArrayLike | None = None
    ) -> Array:
        """Call ``fit`` and then ``predict`` on the same baskets.

        Parameters
        ----------
        X
            A 0/1 matrix of baskets × items, dense or sparse, or lists of labels.
        y
            Ignored.
        sample_weight
            As in ``repro.fit``.

        Returns
        -------
        numpy.ndarray
            Indices into ``weights_``.
        """
        return self.fit(X, sample_weight=sample_weight).predict(X)

    def sample(self, n_samples: int = 1) -> list[Subset]:
        """Draw exact samples.

        Parameters
        ----------
        n_samples
            The number of baskets to draw.

        Returns
        -------
        list of tuple
            The items of each basket, which are column indices after a fit to a matrix.
        """
        check_is_fitted(self, "model_")
        return self.model_.sample(n_samples, rng=self._resolve_seed())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        return tags

    def _resolve_seed(self) -> int | None:
        if isinstance(self.random_state, np.random.RandomState):
            return int(self.random_state.randint(2**31))
        return self.random_state

    def _get_parameter_count(self) -> int:
        if self._parameter_count is None:
            raise ValueError(
                "aic and bic require a kernel with a count of free parameters, got "
                f"kernel={self.kernel!r}, which has none because it uses early stopping; "
                "compare score on held-out baskets"
            )
        return self._parameter_count

    def _check_input_features(self, feature_names: list[str]) -> None:
        # scikit-learn's checks match the start of these messages.
        if hasattr(self, "feature_names_in_") and feature_names != list(self.feature_names_in_):
            raise ValueError(
                "input_features is not equal to feature_names_in_: "
                f"got {format_values(feature_names)}, "
                f"expected {format_values(list(self.feature_names_in_))}"
            )
        if len(feature_names) != self.n_features_in_:
            raise ValueError(
                "input_features should have length equal to number of features "
                f"({self.n_features_in_}), got {len(feature_names)}"
            )

    def _convert_training_input(self, X: Any) -> Baskets:
        self._is_fitted_on_matrix = is_matrix_input(X)
        self._is_fitted_on_frame = is_frame(X)
        if not self._is_fitted_on_matrix:
            if hasattr(self, "feature_names_in_"):  # from an earlier fit
                del self.feature_names_in_
            return check_baskets(X, "fit")
        matrix = check_binary(validate_data(self, X, accept_sparse="csr"))
        labels = Labels(get_column_names(X)) if is_frame(X) else None
        return convert_indicator_matrix(matrix, labels)

    def _convert_input(self, X: Any) -> Baskets:
        check_is_fitted(self, "model_")
        labels = self.model_._labels
        if not is_matrix_input(X):
            if self._is_fitted_on_matrix:  # every column is known, so another label is an error
                return check_baskets(X, "score", labels)
            return filter_unknown_items(X, labels, drop_unknown=True).baskets
        if is_frame(X) and not self._is_fitted_on_matrix:
            return match_columns_to_items(X, labels)
        matrix = check_binary(validate_data(self, X, accept_sparse="csr", reset=False))
        if is_frame(X) and self._is_fitted_on_frame:
            check_column_order(X, labels)
        return convert_indicator_matrix(matrix, labels)


def _count_parameters(problem: FitProblem) -> int | None:
    count = problem.parameterization.count_parameters(problem.n, problem.components)
    return count + 1 if count is not None and problem.separate_empty else count
