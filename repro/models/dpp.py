"""The public model classes: ``DPP``, ``Mixture`` and ``Component``."""

import math
import reprlib
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from itertools import compress
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from repro.data.alignment import align_to_rows, align_weights
from repro.data.labelled_matrix import extract_row_labels, extract_square_labels
from repro.data.labels import Item, ItemKey, Labels, Subset
from repro.data.matrices import convert_factor, convert_matrix
from repro.kernels import constructors
from repro.kernels.base import Kernel
from repro.kernels.independent import IndependentKernel
from repro.kernels.lazy_gains import LazyGains
from repro.kernels.non_empty import NonEmptyKernel
from repro.models.process import PointProcess, check_model, check_weights
from repro.numerics.arrays import EPSILON, Array, Seed, log, log_sum_exp, make_read_only
from repro.numerics.validation import check_real_array

MAX_EXPANDED_COMPONENTS = 100_000


class Component(PointProcess):
    """One component of a mixture.

    It is a ``DPP``, unless it is grouped or conditioned on a non-empty basket. In those cases it
    has no kernel matrix.
    """

    @property
    def form_name(self) -> str:
        """The kernel's representation, such as diagonal, low-rank, symmetric or grouped."""
        return self._kernels[0].representation_name

    @property
    def likelihood_kernel(self) -> Array:
        """The L-ensemble kernel L as an n×n array. It exists only if P(Y = ∅) > 0."""
        self._check_matrix_size()
        return self._kernels[0].compute_likelihood_matrix().copy()

    @property
    def marginal_kernel(self) -> Array:
        """The marginal kernel K as an n×n array."""
        self._check_matrix_size()
        return self._kernels[0].compute_marginal_matrix().copy()


class DPP(Component):
    """A determinantal point process: a distribution over subsets in which similar items repel.

    Build one with ``from_likelihood``, ``from_marginal``, ``from_factor`` or ``from_embeddings``.
    """

    _low_precision_factor: constructors.FactorKernel | None = None

    def __init__(self) -> None:
        raise TypeError(
            "DPP() cannot be called directly; use DPP.from_likelihood, DPP.from_marginal, "
            "DPP.from_factor or DPP.from_embeddings"
        )

    @classmethod
    def from_likelihood(cls, L: ArrayLike, items: Iterable[Item] | None = None) -> DPP:
        """Create the L-ensemble with P(Y = A) = det L_A / det(L + I).

        Parameters
        ----------
        L
            An n×n matrix, symmetric or not, for which L + Lᵀ is positive semidefinite.
        items
            The item labels. The default is the index of a DataFrame, and otherwise 0..n−1.

        Returns
        -------
        DPP
            The model.

        Examples
        --------
        >>> import repro
        >>> repro.DPP.from_likelihood([[1, 1], [1, 1]]).size_distribution().round(3)
        array([0.333, 0.667, 0.   ])
        """
        matrix = extract_square_labels(L, items)
        kernel = constructors.create_likelihood_kernel(convert_matrix(matrix.values, "L"))
        return cls._from_kernel(kernel, matrix.items)

    @classmethod
    def from_marginal(cls, K: ArrayLike, items: Iterable[Item] | None = None) -> DPP:
        """Create the DPP with marginal kernel K, so that P(A ⊆ Y) = det K_A.

        Parameters
        ----------
        K
            An n×n matrix with 0 ⪯ K ⪯ I, or with ‖2K − I‖₂ ≤ 1 if it is not symmetric.
        items
            The item labels. The default is the index of a DataFrame, and otherwise 0..n−1.

        Returns
        -------
        DPP
            The model.
        """
        matrix = extract_square_labels(K, items)
        kernel = constructors.create_marginal_kernel(convert_matrix(matrix.values, "K"))
        return cls._from_kernel(kernel, matrix.items)

    @classmethod
    def from_factor(
        cls,
        B: ArrayLike,
        diagonal: ArrayLike | Mapping[ItemKey, float] | None = None,
        items: Iterable[Item] | None = None,
        *,
        core: ArrayLike | None = None,
    ) -> DPP:
        """Create the L-ensemble with L = diag(d) + BBᵀ, whose inference never forms an n×n matrix.

        Parameters
        ----------
        B
            An n×r matrix, dense or sparse, or a column of n vectors.
        diagonal
            The nonnegative d: one number, or one for each item, in item order or by label. By
            default it is 0.
        items
            The item labels. The default is the index of a DataFrame, and otherwise 0..n−1.
        core
            An r×r matrix C with C + Cᵀ positive semidefinite, for the nonsymmetric kernel
            L = diag(d) + BCBᵀ. It requires a positive ``diagonal``.

        Returns
        -------
        DPP
            The model.
        """
        rows = extract_row_labels(B, items)
        factor = convert_factor(rows.values, "B")
        aligned_diagonal = align_to_rows(diagonal, rows, len(np.atleast_1d(factor)), "diagonal")
        if core is not None:
            kernel = constructors.create_core_kernel(factor, aligned_diagonal.values, core)
            return cls._from_kernel(kernel, aligned_diagonal.items)
        factor_kernel = constructors.create_factor_kernel(factor, aligned_diagonal.values)
        return cls._from_factor_kernel(factor_kernel, aligned_diagonal.items)

    @classmethod
    def from_embeddings(
        cls,
        X: ArrayLike,
        quality: ArrayLike | Mapping[ItemKey, float] | None = None,
        items: Iterable[Item] | None = None,
    ) -> DPP:
        """Create the L-ensemble with L_ij = q_i · cos(x_i, x_j) · q_j.

        This quality-diversity decomposition (Kulesza and Taskar, 2012) gives a high probability
        to sets of high-quality, dissimilar items.

        Parameters
        ----------
        X
            A row for each item: a matrix, dense or sparse, or a column of vectors. A set has at
            most as many items as X has columns.
        quality
            The nonnegative q, in item order or by label. By default it is 1.
        items
            The item labels. The default is the index of a DataFrame, and otherwise 0..n−1.

        Returns
        -------
        DPP
            The model.

        Examples
        --------
        >>> import repro
        >>> X, items = [[1, 0], [1, 0.1], [0, 1]], ["tea", "green tea", "jam"]
        >>> repro.DPP.from_embeddings(X, [3, 2, 1], items).greedy(2)
        ('tea', 'jam')
        """
        rows = extract_row_labels(X, items)
        embeddings = convert_factor(rows.values, "X")
        aligned_quality = align_to_rows(quality, rows, len(np.atleast_1d(embeddings)), "quality")
        factor_kernel = constructors.create_embedding_kernel(embeddings, aligned_quality.values)
        return cls._from_factor_kernel(factor_kernel, aligned_quality.items)

    @classmethod
    def _from_factor_kernel(
        cls, factor_kernel: constructors.FactorKernel, items: Iterable[Item] | None
    ) -> DPP:
        model = cls._from_kernel(factor_kernel.kernel, items)
        if factor_kernel.epsilon > EPSILON:
            del model._kernels
            model._low_precision_factor = factor_kernel
        return model

    @cached_property
    def _kernels(self) -> tuple[Kernel, ...]:  # type: ignore[override]
        """The rank-truncated kernel of a low-precision factor. Other models set this attribute."""
        assert self._low_precision_factor is not None
        return (self._low_precision_factor.remove_rounding_rank(),)

    def _create_lazy_gains(self, k: int) -> LazyGains | None:
        # Rank truncation takes longer than the selection, and LazyGains detects rounding noise.
        if self._low_precision_factor is not None:
            return self._low_precision_factor.kernel.create_lazy_gains(k)
        return super()._create_lazy_gains(k)

    @classmethod
    def _from_kernel(cls, kernel: Kernel, items: Iterable[Item] | None) -> DPP:
        return cls._from_kernels([kernel], np.zeros(1), Labels.from_size(kernel.n, items))


class Mixture(PointProcess):
    """A convex combination of DPPs: each sample is drawn from a component chosen by weight.

    Parameters
    ----------
    components
        Models of the same items in the same order. Mixtures among them are flattened.
    weights
        One nonnegative weight per component, with a sum of 1. A pandas Series is aligned by its
        index if that consists of the component indices.

    Examples
    --------
    >>> import repro
    >>> one_item = repro.DPP.from_marginal([[0.5, 0.5], [0.5, 0.5]], ["tea", "coffee"])
    >>> both_items = repro.DPP.from_marginal([[1, 0], [0, 1]], one_item.items)
    >>> repro.Mixture([one_item, both_items], [0.75, 0.25]).size_distribution().round(3)
    array([0.  , 0.75, 0.25])
    """

    def __init__(self, components: Iterable[PointProcess], weights: ArrayLike) -> None:
        models = list(components)
        weights = check_real_array(align_weights(weights, components, len(models)), "weights", 1)
        check_weights(weights, len(models))
        log_weights = log(weights / weights.sum())
        for index, model in enumerate(models):
            if not isinstance(model, PointProcess):
                raise ValueError(
                    f"components[{index}] is a {type(model).__name__}, not a DPP or Mixture; "
                    "wrap a matrix with DPP.from_likelihood or DPP.from_marginal"
                )
            if model._labels != models[0]._labels:
                raise ValueError(
                    "components must have the same items in the same order, got "
                    f"{reprlib.repr(model.items)} in components[{index}] and "
                    f"{reprlib.repr(models[0].items)} in components[0]"
                )
        named_labels = (model._labels for model in models if model._labels.names)
        self._labels = next(named_labels, models[0]._labels)
        self._kernels = tuple(kernel for model in models for kernel in model._kernels)
        kernel_log_weights = [
            log_weight + model._log_weights
            for log_weight, model in zip(log_weights, models, strict=True)
        ]
        self._log_weights = make_read_only(np.concatenate(kernel_log_weights))

    @cached_property
    def components(self) -> tuple[Component, ...]:
        """The components, in the order of ``weights``."""
        return tuple(map(self.component, range(len(self.weights))))

    def component(self, c: int) -> Component:
        """Return one component, without constructing the others.

        Parameters
        ----------
        c
            The component's index in ``weights``.

        Returns
        -------
        Component
            The same as ``components[c]``.
        """
        kernel = self._get_component_kernel(range(len(self.weights))[c])
        component_class = DPP if kernel.is_dpp else Component
        return component_class._from_kernels([kernel], np.zeros(1), self._labels)

    @property
    def weights(self) -> Array:
        """The mixture weights λ, which sum to 1."""
        return np.exp(self._component_log_weights)

    def unconditioned(self) -> Mixture:
        """Remove the conditioning of ``separate_empty``, so that the kernels are accessible.

        Returns
        -------
        Mixture
            A different distribution, in which each component can draw the empty set. The
            separate component for the empty basket is omitted.
        """
        if not any(isinstance(kernel, NonEmptyKernel) for kernel in self._kernels):
            return self
        is_kept = ~self._is_empty_basket_kernel
        kernels = [
            kernel.inner if isinstance(kernel, NonEmptyKernel) else kernel
            for kernel in compress(self._kernels, is_kept)
        ]
        return self._create_normalized_mixture(kernels, self._log_weights[is_kept])

    @property
    def _is_empty_basket_kernel(self) -> Array:
        """For each kernel, whether it is the term that the conditioned kernels subtract."""
        removed_logits = {
            kernel.removed_kernel.logits.tobytes()
            for kernel in self._kernels
            if isinstance(kernel, NonEmptyKernel)
        }
        return np.array(
            [
                isinstance(kernel, IndependentKernel) and kernel.logits.tobytes() in removed_logits
                for kernel in self._kernels
            ]
        )

    def expand(self) -> Mixture:
        """Expand a grouped model, or one with a separate empty basket, into explicit DPPs.

        Returns
        -------
        Mixture
            The same distribution, in which every component is a ``DPP``. The limit is 100,000
            components.
        """
        dpp_count = sum(kernel.dpp_count for kernel in self._kernels)
        if dpp_count > MAX_EXPANDED_COMPONENTS:
            raise ValueError(
                f"expand() would create about 10^{math.log10(dpp_count):.0f} DPPs, which exceeds "
                f"the limit of {MAX_EXPANDED_COMPONENTS:,}; the model's other methods work "
                "without expansion"
            )
        kernels, log_weights = [], []
        for kernel, log_weight in zip(self._kernels, self._log_weights, strict=True):
            for log_fraction, dpp in kernel.iter_dpps():
                if log_fraction > -np.inf:
                    kernels.append(dpp)
                    log_weights.append(log_weight + log_fraction)
        return self._create_normalized_mixture(kernels, np.array(log_weights))

    def _create_normalized_mixture(self, kernels: Iterable[Kernel], log_weights: Array) -> Mixture:
        return self._from_kernels(kernels, log_weights - log_sum_exp(log_weights), self._labels)

    def sample_with(
        self,
        sampler: Callable[[DPP, np.random.Generator], Iterable[Item]],
        size: int,
        rng: Seed = None,
    ) -> list[Subset]:
        """Draw samples by calling a custom sampler on randomly chosen components.

        Parameters
        ----------
        sampler
            A function ``(component, rng)`` that returns the labels of one sample.
        size
            The number of samples.
        rng
            A seed, a NumPy ``Generator``, or None for an unseeded generator.

        Returns
        -------
        list of tuple
            The items of each sample.
        """
        if not all(kernel.is_dpp for kernel in self._kernels):
            raise ValueError(
                "sample_with requires every component to be a DPP, got a grouped model or one "
                "with a separate empty basket; use sample(), or call expand() first"
            )
        generator = np.random.default_rng(rng)
        size = self._check_sample_count(size)
        component_indices = generator.choice(len(self._kernels), size, p=self.weights)
        samples = [sampler(cast(DPP, self.components[c]), generator) for c in component_indices]
        return self._labels.decode(self._labels.encode(samples))


def check_dpps(model: PointProcess, name: str) -> Mixture:
    """Return the unconditioned components of the argument ``name``, which must all be DPPs."""
    dpps = Mixture([check_model(model)], [1.0]).unconditioned()
    if not all(kernel.is_dpp for kernel in dpps._kernels):
        raise ValueError(
            f"{name} must be a DPP or a mixture of DPPs, got a grouped model, which has no kernel "
            "matrices; fit with kernel='symmetric'"
        )
    return dpps
