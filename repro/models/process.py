"""The inference methods of all models, on weighted kernels. A ``DPP`` has a single kernel."""

import reprlib
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
lazy import pandas as pd

from repro.constrained.probability import compute_constraint_log_prob
from repro.constrained.proposal_mixture import SamplingRequest
from repro.constrained.proposals import UnconstrainedProposal
from repro.constrained.rejection import sample_constrained
from repro.data.alignment import align_to_labels
from repro.data.conversion import BasketsLike, encode_subsets
from repro.data.labels import Item, ItemKey, Labels, Subset
from repro.data.unknown_items import filter_unknown_items
from repro.kernels.base import MIN_ACCURATE_RELATIVE_PIVOT, Kernel
from repro.kernels.batch import KernelBatch
from repro.kernels.batching import create_batch
from repro.kernels.constructors import MAX_ENTRY
from repro.kernels.independent import IndependentKernel
from repro.kernels.lazy_gains import LazyGains
from repro.kernels.total_cost import ConstraintError
from repro.models.constraints import (
    Constraint,
    build_linear_constraints,
    check_constraints,
    wrap_constraint_error,
)
from repro.models.greedy import select_greedy_items
from repro.models.recommendation import build_recommendation_table, normalize_scores
from repro.models.size_support import iter_kernels_supporting_size
from repro.models.summary import format_summary_html
from repro.numerics.arrays import Array, Seed, log_sum_exp, make_read_only
from repro.numerics.responsibilities import Responsibilities
from repro.numerics.subsets import EMPTY_INDICES, Sets, complement_indices
from repro.numerics.validation import check_integer
from repro.resource_limits import get_memory_limit

# Including the model's setup time, a request that exceeds this fails within about ten seconds.
DEFAULT_EFFORT = 7.0
MAX_MATRIX_ITEMS = 20_000
_MAX_SAMPLES = 10**12
# The memory of a sample's tuple and of each of its items, including intermediate arrays.
_BYTES_PER_SAMPLE = 100
_BYTES_PER_ITEM = 30
# The memory limit is checked only if samples × items exceeds this.
_MEMORY_CHECK_THRESHOLD = 1e8


class PointProcess:
    """An immutable distribution of a random subset Y of labelled items.

    ``DPP`` and ``Mixture`` have all of these methods.
    """

    _labels: Labels
    _kernels: tuple[Kernel, ...]
    _log_weights: Array
    _cached_request: tuple[object, SamplingRequest] | None = None

    @classmethod
    def _from_kernels(cls, kernels: Iterable[Kernel], log_weights: Array, labels: Labels) -> Self:
        """Create a model without validating ``kernels``, ``log_weights`` or ``labels``."""
        model = cls.__new__(cls)
        model._kernels = tuple(kernels)
        model._labels = labels
        model._log_weights = make_read_only(log_weights)
        return model

    @property
    def items(self) -> Subset:
        """The item labels, in the order of every array that the model returns."""
        return self._labels.items

    @property
    def names(self) -> dict[Item, str]:
        """The name of each item that has one. ``fit`` copies the names from its baskets."""
        return self._labels.names

    def named(self, names: Mapping[ItemKey, str]) -> Self:
        """Return a copy of the model with display names for its items.

        Parameters
        ----------
        names
            A dict or a pandas Series from labels to names.

        Returns
        -------
        model
            A copy whose tables, plots and files show the names.
        """
        if not hasattr(names, "items"):
            raise ValueError(f"names must be a dict from items to names, got {reprlib.repr(names)}")
        labels = self._labels.with_names(names)
        if len(names) and not any(item in labels for item, _ in names.items()):
            raise ValueError(
                f"the keys of names must include an item label, such as {self.items[:3]}, "
                f"got {reprlib.repr([item for item, _ in names.items()])}"
            )
        return self._from_kernels(self._kernels, self._log_weights, labels)

    def log_prob(self, subsets: BasketsLike) -> Array:
        """Return the log-probability that a sample equals each subset.

        Parameters
        ----------
        subsets
            Lists of item labels, or any other input that ``Baskets`` accepts.

        Returns
        -------
        numpy.ndarray
            The natural logarithm of P(Y = A) for each subset, and −∞ if it is impossible.

        Examples
        --------
        >>> import repro
        >>> model = repro.DPP.from_marginal([[0.5, 0], [0, 0.2]], ["tea", "jam"])
        >>> model.log_prob([["tea"], []]).round(3)  # both are log(0.5 · 0.8)
        array([-0.916, -0.916])
        """
        return self._log_prob_sets(encode_subsets(subsets, self._labels))

    def _log_prob_sets(self, sets: Sets) -> Array:
        return self._batch.log_probs(sets)

    def inclusion_prob(self, subsets: BasketsLike) -> Array:
        """Return the probability that a sample contains each subset.

        Parameters
        ----------
        subsets
            Lists of item labels, or any other input that ``Baskets`` accepts.

        Returns
        -------
        numpy.ndarray
            P(A ⊆ Y) for each subset.

        Examples
        --------
        >>> import repro
        >>> model = repro.DPP.from_marginal([[0.5, 0], [0, 0.2]], ["tea", "jam"])
        >>> model.inclusion_prob([["tea"], ["tea", "jam"]]).round(3)
        array([0.5, 0.1])
        """
        return np.exp(self._batch.log_inclusion_probs(encode_subsets(subsets, self._labels)))

    def item_probs(self) -> Array:
        """Return the marginal probability of each item.

        Returns
        -------
        numpy.ndarray
            P(i ∈ Y), in the order of ``items``.
        """
        return self._batch.marginals

    def pair_probs(self) -> Array:
        """Return the probability that a sample contains each pair of items.

        Returns
        -------
        numpy.ndarray
            P(i, j ∈ Y) as an n×n array. The diagonal is unspecified.
        """
        self._check_matrix_size()
        return self._batch.pair_probs().clip(0.0)

    def posterior(self, subsets: BasketsLike) -> Array:
        """Return the posterior distribution over components for each subset.

        Parameters
        ----------
        subsets
            Lists of item labels, or any other input that ``Baskets`` accepts.

        Returns
        -------
        numpy.ndarray
            P(component | Y = A), as subsets × components.
        """
        sets = encode_subsets(subsets, self._labels)
        component_log_probs = np.vstack(self._batch.component_log_probs(sets))
        responsibilities = Responsibilities.from_log_probs(
            component_log_probs, self._component_log_weights
        )
        if len(impossible_rows := np.flatnonzero(responsibilities.log_probs() == -np.inf)):
            subset = self._labels.decode(sets)[impossible_rows[0]]
            raise ValueError(
                "subsets must have positive probability for a posterior to exist, "
                f"got the impossible subset {subset!r}"
            )
        return responsibilities.compute_posteriors()

    def next_item_probs(self, subsets: BasketsLike) -> Array:
        """Return the distribution of the single item that completes each subset.

        Parameters
        ----------
        subsets
            Lists of item labels, or any other input that ``Baskets`` accepts.

        Returns
        -------
        numpy.ndarray
            P(Y = A ∪ {i} | Y is A and one more item), as subsets × items. A row is 0 if every
            A ∪ {i} has probability 0.
        """
        return normalize_scores(self._compute_next_log_probs(encode_subsets(subsets, self._labels)))

    def _compute_next_log_probs(self, sets: Sets) -> Array:
        """Return log P(Y = A ∪ {i}) as sets × items, with −∞ for i in A."""
        log_probs = self._batch.compute_extension_log_probs(sets)
        log_probs[sets.rows, sets.indices] = -np.inf
        return log_probs

    def recommend(
        self, partial_baskets: BasketsLike, top: int = 10, *, drop_unknown: bool = False
    ) -> pd.DataFrame:
        """Return the most probable next items for partial baskets.

        Parameters
        ----------
        partial_baskets
            Lists of labels, a dict from ids to such lists, or ``Baskets``.
        top
            The maximum number of items to list for each basket.
        drop_unknown
            Whether to drop and count the items that are not in the model. Otherwise they raise
            ``ValueError``.

        Returns
        -------
        pandas.DataFrame
            The columns basket, rank, item and score, and name if the items have names. The score is
            the probability of being the next item. Its ``attrs`` count the unknown items.

        Examples
        --------
        >>> import repro
        >>> model = repro.DPP.from_marginal([[0.5, 0], [0, 0.2]], ["tea", "jam"])
        >>> model.recommend([[]]).round(2)
           basket  rank item  score
        0       0     1  tea    0.8
        1       0     2  jam    0.2
        """
        filter_result = filter_unknown_items(
            partial_baskets, self._labels, drop_unknown, expand_counts=False
        )
        baskets = filter_result.baskets.named(self.names)
        item_count = check_integer(top, "top", 1)
        table = build_recommendation_table(baskets, self._score_next_items, item_count)
        table.attrs.update(filter_result.unknown_counts)
        return table

    def _score_next_items(self, sets: Sets) -> Array:
        """Return unnormalized next-item log-probabilities as sets × items, with −∞ for i in A."""
        log_scores = self._compute_next_log_probs(sets)
        # If no single item completes a set, as under a DPP of fixed size, the scores fall back to
        # inclusion probabilities.
        fallback_rows = np.flatnonzero(log_scores.max(axis=1, initial=-np.inf) == -np.inf)
        if len(fallback_rows):
            is_possible = self._batch.log_inclusion_probs(sets.take(fallback_rows)) > -np.inf
            fallback_rows = fallback_rows[is_possible]
            log_scores[fallback_rows] = sets.take(fallback_rows).evaluate_one_item_extensions(
                log_scores.shape[1], self._batch.log_inclusion_probs
            )
            log_scores[sets.rows, sets.indices] = -np.inf
        return log_scores

    def generating_function(self, x: ArrayLike | Mapping[ItemKey, complex]) -> complex:
        """Evaluate the probability generating function.

        Parameters
        ----------
        x
            One number for all items, or one for each: by label, or in item order.

        Returns
        -------
        float or complex
            E[∏ x_i], with the product over the items of Y.
        """
        if hasattr(x, "items"):
            x = align_to_labels(x, self._labels, "x")
        values = np.asarray(x)
        n = len(self._labels)
        if values.dtype.kind not in "biufc" or values.shape not in ((), (n,)):
            raise ValueError(f"x must be one number or {n} numbers, got {reprlib.repr(x)}")
        if not np.isfinite(values).all():
            raise ValueError(f"x must be finite, got {values[~np.isfinite(values)][0]}")
        value = self._batch.generating_function(values * np.ones(n))
        return complex(value) if np.iscomplexobj(values) else float(value.real)

    def size_distribution(self) -> Array:
        """Return the probability mass function of the size of a sample.

        Returns
        -------
        numpy.ndarray
            P(Y has k items), for k = 0..n.

        Examples
        --------
        >>> import repro
        >>> model = repro.DPP.from_marginal([[0.5, 0], [0, 0.2]], ["tea", "jam"])
        >>> model.size_distribution().round(3)
        array([0.4, 0.5, 0.1])
        """
        return self._batch.compute_size_pmf()

    def mean_size(self) -> float:
        """Return the expected size of a sample.

        Returns
        -------
        float
            The sum of ``item_probs()``.
        """
        return float(self.item_probs().sum())

    def condition(self, include: Iterable[Item] = (), exclude: Iterable[Item] = ()) -> Self:
        """Condition on a sample containing all of ``include`` and none of ``exclude``.

        Parameters
        ----------
        include
            Items that are in the sample.
        exclude
            Items that are not in the sample.

        Returns
        -------
        model
            A model of the remaining items. A mixture's weights become posterior probabilities,
            and components under which the condition is impossible are dropped.

        Examples
        --------
        >>> import repro
        >>> model = repro.DPP.from_marginal([[0.5, 0.5], [0.5, 0.5]], ["tea", "coffee"])
        >>> model.condition(exclude=["tea"]).sample(2, rng=0)
        [('coffee',), ('coffee',)]
        """
        included_indices = self._labels.get_sorted_indices(include)
        excluded_indices = self._labels.get_sorted_indices(exclude)
        common_items = self._labels.take(np.intersect1d(included_indices, excluded_indices)).items
        if common_items:
            raise ValueError(
                f"include and exclude must be disjoint, got item {common_items[0]!r} in both"
            )
        return self._eliminate_items(included_indices, excluded_indices, EMPTY_INDICES)

    def restrict(self, items: Iterable[Item]) -> Self:
        """Return the marginal distribution of the intersection of a sample with ``items``.

        Parameters
        ----------
        items
            The labels to keep.

        Returns
        -------
        model
            A model of ``items``, in this model's item order.
        """
        kept_indices = self._labels.get_sorted_indices(items)
        ignored_indices = complement_indices(len(self._labels), kept_indices)
        return self._eliminate_items(EMPTY_INDICES, EMPTY_INDICES, ignored_indices)

    def complement(self) -> Self:
        """Return the distribution of the complement of a sample.

        Returns
        -------
        model
            A model of the same items.
        """
        return self._replace_kernels(kernel.complement() for kernel in self._kernels)

    def scale(self, gamma: float) -> Self:
        """Thin the process independently, which multiplies the marginal kernel K by γ.

        Parameters
        ----------
        gamma
            The probability, from 0 to 1, with which each sampled item is kept.

        Returns
        -------
        model
            A model of the same items.
        """
        if not (gamma == 0 or 1 / MAX_ENTRY <= gamma <= 1):
            raise ValueError(f"gamma must be 0, or from {1 / MAX_ENTRY:.0e} to 1, got {gamma!r}")
        if gamma == 0:
            empty_kernel = IndependentKernel.create_always_empty(len(self._labels))
            return self._replace_kernels([empty_kernel] * len(self._kernels))
        return self if gamma == 1 else self._replace_kernels(self._batch.thin(gamma))

    def sample(
        self,
        size: int,
        k: int | None = None,
        constraints: Iterable[Constraint] = (),
        rng: Seed = None,
        *,
        effort: float = DEFAULT_EFFORT,
    ) -> list[Subset]:
        """Draw exact samples, optionally conditioned on their size and on constraints.

        Parameters
        ----------
        size
            The number of samples.
        k
            The fixed number of items in each sample, as in a k-DPP. By default the size is random.
        constraints
            ``Quota`` and ``Budget`` objects that must all be satisfied.
        rng
            A seed, a NumPy ``Generator``, or None for an unseeded generator.
        effort
            The work limit per constrained sample, in estimated seconds on one core. Exceeding it
            raises ``ValueError``.

        Returns
        -------
        list of tuple
            The items of each sample.

        Examples
        --------
        >>> import repro
        >>> model = repro.DPP.from_marginal([[0.5, 0], [0, 0.2]], ["tea", "jam"])
        >>> model.sample(2, k=1, constraints=[repro.Quota(["jam"], at_least=1)], rng=0)
        [('jam',), ('jam',)]
        """
        size = self._check_sample_count(size)
        generator = np.random.default_rng(rng)
        constraints = check_constraints(constraints)
        k = None if k is None else check_integer(k, "k")
        if not effort > 0:
            raise ValueError(f"effort must be a positive number of seconds, got {effort!r}")
        if not constraints:
            proposal = UnconstrainedProposal(self._kernels, self._log_weights, k)
            if proposal.is_rejection_free and proposal.log_mass > -np.inf:
                return self._labels.decode(proposal.draw_sets(size, generator).sets) if size else []
        if k is not None:  # raises ValueError if no kernel supports k
            next(iter_kernels_supporting_size(k, self._kernels, self._log_weights))
        if size == 0:
            return []
        try:
            request = self._get_sampling_request(k, constraints)
            sets = sample_constrained(request, size, effort, generator)
        except ConstraintError as error:
            raise wrap_constraint_error(error, k, constraints) from None
        return self._labels.decode(sets)

    def constraint_log_prob(
        self, k: int | None = None, constraints: Iterable[Constraint] = ()
    ) -> float:
        """Return the log-probability that an unconstrained sample satisfies the constraints.

        Parameters
        ----------
        k
            The required number of items, if any.
        constraints
            ``Quota`` and ``Budget`` objects that must all be satisfied.

        Returns
        -------
        float
            The natural logarithm of the probability, and −∞ if the constraints are infeasible.
        """
        constraints = check_constraints(constraints)
        k = None if k is None else check_integer(k, "k")
        if not constraints:
            proposal = UnconstrainedProposal(self._kernels, self._log_weights, k)
            if proposal.is_rejection_free:
                return min(proposal.log_mass, 0.0)
        try:
            system = build_linear_constraints(k, constraints, self._labels)
            return compute_constraint_log_prob(self._kernels, self._log_weights, system)
        except ConstraintError as error:
            raise wrap_constraint_error(error, k, constraints) from None

    def greedy(self, k: int, constraints: Iterable[Constraint] = ()) -> Subset:
        """Select a probable set by greedy MAP inference (Kulesza and Taskar, 2012).

        Each step adds the item that maximizes the set's probability, among those with which the
        constraints remain feasible. This is a heuristic, and may not find the most probable set.

        Parameters
        ----------
        k
            The number of items.
        constraints
            ``Quota`` and ``Budget`` objects that must all be satisfied.

        Returns
        -------
        tuple
            The items, in the order in which they were selected.

        Examples
        --------
        >>> import repro
        >>> model = repro.DPP.from_marginal([[0.5, 0], [0, 0.2]], ["tea", "jam"])
        >>> model.greedy(2)
        ('tea', 'jam')
        """
        constraints = check_constraints(constraints)
        k = check_integer(k, "k")
        system = build_linear_constraints(k, constraints, self._labels) if constraints else None
        try:
            lazy_gains = self._create_lazy_gains(k)
            indices = select_greedy_items(self._kernels, self._log_weights, lazy_gains, k, system)
        except ConstraintError as error:
            raise wrap_constraint_error(error, k, constraints) from None
        return self._labels.take(indices).items

    def _create_lazy_gains(self, k: int) -> LazyGains | None:
        return self._kernels[0].create_lazy_gains(k) if len(self._kernels) == 1 else None

    def __repr__(self) -> str:
        component_count = len(self._component_log_weights)
        components_text = f"{component_count:,} components, " if component_count > 1 else ""
        return f"<{type(self).__name__}: {components_text}{len(self._labels):,} items>"

    def _repr_html_(self) -> str:
        title = repr(self)[1:-1]
        return format_summary_html(
            title, self._get_component_kernel, self._component_log_weights, self._labels
        )

    @cached_property
    def _batch(self) -> KernelBatch:
        return create_batch(self._kernels, self._log_weights)

    @cached_property
    def _component_log_weights(self) -> Array:
        """One entry per component. In ``_log_weights``, a grouped kernel has a single entry."""
        log_weights = [
            log_weight + kernel.component_log_weights
            for log_weight, kernel in zip(self._log_weights, self._kernels, strict=True)
        ]
        return make_read_only(np.concatenate(log_weights))

    @cached_property
    def _component_offsets(self) -> Array:
        """The index of each kernel's first component, followed by the component count."""
        return np.cumsum([0, *(len(kernel.component_log_weights) for kernel in self._kernels)])

    def _get_component_kernel(self, c: int) -> Kernel:
        kernel_index = int(np.searchsorted(self._component_offsets, c, side="right")) - 1
        return self._kernels[kernel_index].get_component(c - self._component_offsets[kernel_index])

    def _check_matrix_size(self) -> None:
        if len(self._labels) > MAX_MATRIX_ITEMS:
            raise ValueError(
                f"an n×n matrix requires a model of at most {MAX_MATRIX_ITEMS:,} items, "
                f"got {len(self._labels):,}; call restrict(items) first"
            )

    def _replace_kernels(self, kernels: Iterable[Kernel]) -> Self:
        return self._from_kernels(kernels, self._log_weights, self._labels)

    def _eliminate_items(self, include: Array, exclude: Array, ignore: Array) -> Self:
        """Condition on the indices ``include`` and ``exclude``, and marginalize out ``ignore``."""
        results = self._batch.eliminate(include, exclude, ignore)
        labels = self._labels.take(complement_indices(len(self._labels), include, exclude, ignore))
        if not len(include) + len(exclude):
            kernels = [result.kernel for result in results]
            return self._from_kernels(kernels, self._log_weights, labels)
        condition_text = (
            f"the condition include={reprlib.repr(list(self._labels.take(include).items))}, "
            f"exclude={reprlib.repr(list(self._labels.take(exclude).items))}"
        )
        joint_log_probs = self._log_weights + [result.log_prob for result in results]
        kept_indices = np.flatnonzero(joint_log_probs > -np.inf)
        if not len(kept_indices):
            raise ValueError(
                f"{condition_text} is impossible; it must have positive probability under the model"
            )
        log_weights = joint_log_probs[kept_indices] - log_sum_exp(joint_log_probs)
        inverse_pivots = [1 / results[c].relative_pivot for c in kept_indices]
        error_amplification = np.exp(log_weights) @ inverse_pivots
        if error_amplification > 1 / MIN_ACCURATE_RELATIVE_PIVOT:
            raise ValueError(
                f"{condition_text} is numerically impossible: cancellation amplifies the rounding "
                f"error of its probability by {error_amplification:.0e}, which exceeds the limit "
                f"of {1 / MIN_ACCURATE_RELATIVE_PIVOT:.0e} for double precision"
            )
        kernels = [results[c].kernel for c in kept_indices]
        for kernel in kernels:
            kernel.check_precision()
        return self._from_kernels(kernels, log_weights, labels)

    def _get_sampling_request(
        self, k: int | None, constraints: tuple[Constraint, ...]
    ) -> SamplingRequest:
        """Return the request, and cache it so that a loop converts its ``constraints`` once."""
        cache_key = k, constraints
        cache_entry = self._cached_request
        if cache_entry is None or cache_entry[0] != cache_key:
            system = build_linear_constraints(k, constraints, self._labels)
            cache_entry = cache_key, SamplingRequest(self._kernels, self._log_weights, system)
            self._cached_request = cache_entry
        return cache_entry[1]

    def _check_sample_count(self, size: int) -> int:
        """Return ``size`` as an integer, and check that so many samples fit in memory."""
        size = check_integer(size, "size", maximum=_MAX_SAMPLES)
        if size * len(self._labels) > _MEMORY_CHECK_THRESHOLD:
            required_bytes = size * (_BYTES_PER_SAMPLE + _BYTES_PER_ITEM * self.mean_size())
            limit_bytes = get_memory_limit()
            if required_bytes > limit_bytes:
                raise ValueError(
                    f"size={size:,} samples require about {required_bytes / 1e9:,.1f} GB of "
                    f"memory, which exceeds the limit of {limit_bytes / 1e9:.1f} GB; draw them in "
                    "smaller batches"
                )
        return size


def check_model(model: object) -> PointProcess:
    if not isinstance(model, PointProcess):
        hint = "; pass its .model" if hasattr(model, "model") else ""
        raise ValueError(f"the model must be a DPP or Mixture, not a {type(model).__name__}{hint}")
    return model


def check_weights(weights: Array, component_count: int) -> None:
    """Check that ``weights`` is a probability vector of length ``component_count``."""
    if len(weights) != component_count or component_count == 0:
        raise ValueError(
            "a mixture requires at least one component and one weight per component, "
            f"got {component_count} components and {len(weights)} weights"
        )
    if np.any(weights < 0):
        raise ValueError(f"weights must be nonnegative, got {weights.min():g}")
    if abs(weights.sum() - 1) > 1e-6:
        raise ValueError(
            f"weights must sum to 1, got a sum of {weights.sum():.8g}; divide them by their sum"
        )
