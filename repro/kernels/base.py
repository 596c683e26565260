"""The interface of all kernel representations, with defaults that use the dense matrix K."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from repro.kernels.lazy_gains import LazyGains
from repro.numerics.arrays import Array, make_read_only
from repro.numerics.double_double import compute_principal_pivot_transform
from repro.numerics.subsets import Sets
from repro.sampling.bernoulli import compute_poisson_binomial_pmf
lazy from repro.kernels.complement import ComplementKernel
lazy from repro.kernels.marginal import MarginalKernel
lazy from repro.kernels.total_cost import compute_size_pmf_by_fft

# A determinant with a smaller relative pivot has fewer than six significant digits.
MIN_ACCURATE_RELATIVE_PIVOT = 1e-10
MAX_PROPOSALS_PER_SAMPLE = 2_000


def compute_pair_probs(marginal_matrix: Array) -> Array:
    """Return K_ii K_jj − K_ij K_ji, for one ``marginal_matrix`` K or a batch of them."""
    marginals = np.einsum("...ii->...i", marginal_matrix)
    return marginals[..., :, None] * marginals[..., None, :] - marginal_matrix * marginal_matrix.mT


class Elimination(NamedTuple):
    """The result of ``Kernel.eliminate``."""

    log_prob: float
    """The log-probability of the conditioning event."""
    kernel: Kernel
    """The distribution of the remaining items, in order. It is undefined if ``log_prob`` is −∞."""
    relative_pivot: float = 1.0
    """Rounding error in the original kernel is amplified by about 1 / ``relative_pivot``."""


class Kernel(ABC):
    """The distribution of a random subset Y of 0..n−1.

    A representation needs only ``compute_marginal_matrix``, and ``symmetric = False`` if K is not
    symmetric. It overrides the other methods where it can be faster or more accurate.
    """

    symmetric: bool = True
    is_dpp: ClassVar[bool] = True
    """False for a representation that is itself a mixture of DPPs."""

    def __post_init__(self) -> None:
        for field in vars(self).values():
            if isinstance(field, np.ndarray):
                make_read_only(field)

    @property
    def representation_name(self) -> str:
        """The name of the representation in reports and messages."""
        return "symmetric" if self.symmetric else "nonsymmetric"

    def check_fields(self) -> None:  # noqa: B027
        """Raise ValueError if the fields, as read from a file, are invalid for this class."""

    @abstractmethod
    def compute_marginal_matrix(self, present: bool = True) -> Array:
        """Return K, or I − K computed without cancellation if not ``present``."""

    @cached_property
    def dense_kernel(self) -> Kernel:
        """The same DPP stored as its matrix K, which implements the defaults below."""
        return MarginalKernel(self.compute_marginal_matrix(), self.symmetric)

    @property
    def n(self) -> int:
        return self.dense_kernel.n

    @property
    def is_always_empty(self) -> bool:
        """Whether this is the diagonal kernel of zeros, which represents the empty basket."""
        return False

    @property
    def has_shared_parameters(self) -> bool:
        """Whether its components share parameters, so that one alone is not interpretable."""
        return False

    def log_probs(self, sets: Sets) -> Array:
        """Return log P(Y = A) for each A in ``sets``."""
        return self.dense_kernel.log_probs(sets)

    def log_inclusion_probs(self, sets: Sets, present: bool) -> Array:
        """Return log P(A ⊆ Y), or log P(A ∩ Y = ∅) if not ``present``."""
        return self.dense_kernel.log_inclusion_probs(sets, present)

    def log_generating_function(self, x: Array, y: Array) -> Array:
        """Return the complex log E[∏_{i∈Y} x_i ∏_{i∉Y} y_i] for each row of ``x`` and ``y``."""
        return self.dense_kernel.log_generating_function(x, y)

    def eliminate(self, include: Array, exclude: Array, ignore: Array) -> Elimination:
        """Condition on ``include`` and ``exclude``, and marginalize over ``ignore``."""
        return self.dense_kernel.eliminate(include, exclude, ignore)

    def thin(self, gamma: float, present: bool) -> Kernel:
        """Keep each item's state with probability ``gamma`` > 0, else set it to ``present``."""
        return self.dense_kernel.thin(gamma, present)

    def tilt(self, scores: Array) -> tuple[float, Kernel]:
        """Reweight each set by exp(Σ ``scores``); return the log-normalizer and the new kernel."""
        return self.dense_kernel.tilt(scores)

    def rearrange(self, order: Array, signs: Array, is_transposed: bool) -> Kernel:
        """Put the items in ``order``, then replace K by DKD or DKᵀD with D = diag(``signs``).

        Only the first step changes the distribution, and only by renumbering the items.
        """
        return self.dense_kernel.rearrange(order, signs, is_transposed)

    def sample(self, count: int, rng: np.random.Generator, k: int | None = None) -> Sets:
        """Draw ``count`` samples. ``k`` may be given only if ``log_size_prob(k)`` is not None."""
        return self.dense_kernel.sample(count, rng, k)

    def sample_by_rejection(
        self, count: int, compute_log_acceptance: Callable[[Sets], Array], rng: np.random.Generator
    ) -> Sets:
        """Draw up to ``count`` samples by rejection, with this kernel as the proposal.

        ``compute_log_acceptance`` returns each proposal's log-probability of acceptance. Sampling
        stops early after MAX_PROPOSALS_PER_SAMPLE proposals per accepted sample. That stopping rule
        depends only on the counts, so the returned samples are exact.
        """
        batches: list[Sets] = []
        accepted_count = proposal_count = 0
        while proposal_count <= MAX_PROPOSALS_PER_SAMPLE * (accepted_count + 1):
            missing_count = count - accepted_count
            proposals = self.sample(2 * missing_count, rng)
            log_uniforms = -rng.standard_exponential(len(proposals))
            is_accepted = log_uniforms <= compute_log_acceptance(proposals)
            batches.append(proposals.take(np.flatnonzero(is_accepted)[:missing_count]))
            proposal_count += len(proposals)
            accepted_count += len(batches[-1])
            if accepted_count == count:
                break
        return Sets.concatenate(batches)

    def sample_non_empty(self, count: int, rng: np.random.Generator) -> Sets:
        """Draw up to ``count`` samples conditioned on Y ≠ ∅.

        An exponential tilt makes ∅ less probable, and rejection sampling corrects for the tilt.
        """
        score, proposal_kernel = self._non_empty_proposal

        def compute_log_acceptance(sets: Sets) -> Array:
            return np.where(sets.sizes > 0, score * (1 - sets.sizes), -np.inf)

        return proposal_kernel.sample_by_rejection(count, compute_log_acceptance, rng)

    @cached_property
    def _non_empty_proposal(self) -> tuple[float, Kernel]:
        """The score per item and the tilted kernel that raise a small mean size to about 1."""
        score = -np.log(self.marginals.sum())
        if score > 1:
            _, tilted_kernel = self.tilt(np.full(self.n, score))
            return score, tilted_kernel
        return 0.0, self

    @property
    def satisfies_hadamard_inequality(self) -> bool:
        """Whether L exists and is symmetric, so that det L_A ≤ ∏_{i∈A} L_ii.

        ``compute_addition_odds`` then returns the diagonal of L for the empty set.
        """
        return False

    @property
    def gram_rank(self) -> int | None:
        """r if L = BBᵀ with B of shape n×r, as ``compute_gram_matrices`` requires; else None."""
        return None

    def compute_gram_matrices(self, groups: Array) -> Array:
        """Return BᵀB over the rows of each group. ``groups`` has each item's group index."""
        raise NotImplementedError

    @property
    def size_logits(self) -> Array | None:
        """The logits of independent Bernoulli variables that sum to |Y|, or None if unknown."""
        return None

    @cached_property
    def direct_size_pmf(self) -> Array | None:
        """P(|Y| = k) for k = 0..n, or None if that needs a Fourier transform."""
        logits = self.size_logits
        if logits is None:
            return None
        return np.pad(compute_poisson_binomial_pmf(logits[None])[0], (0, self.n - len(logits)))

    def compute_size_pmf(self) -> Array:
        """Return P(|Y| = k) for k = 0..n."""
        pmf = self.direct_size_pmf
        return compute_size_pmf_by_fft(self) if pmf is None else pmf

    def log_size_prob(self, k: int) -> float | None:
        """Return log P(|Y| = k) if ``sample`` supports the fixed size ``k``, else None."""
        return None

    @cached_property
    def size_range(self) -> tuple[int, int]:
        """The minimum and maximum size with nonzero probability."""
        logits = self.size_logits
        if logits is None:
            return self.dense_kernel.size_range
        return int(np.sum(logits == np.inf)), int(np.sum(logits > -np.inf))

    @cached_property
    def marginals(self) -> Array:
        """P(i ∈ Y) for each item."""
        return np.exp(self.log_inclusion_probs(Sets.singletons(self.n), True))

    def pair_probs(self) -> Array:
        """Return P(i, j ∈ Y) as an n×n array, whose diagonal is undefined."""
        return compute_pair_probs(self.compute_marginal_matrix())

    @property
    def component_log_weights(self) -> Array:
        """The log-weights of the components that the public API exposes. A DPP has one."""
        return np.zeros(1)

    def get_component(self, c: int) -> Kernel:
        """Return the kernel of component ``c``."""
        return self

    def component_log_probs(self, sets: Sets) -> Array:
        """Return log P(Y = A | component), with shape components × sets."""
        return self.log_probs(sets)[None]

    @property
    def dpp_count(self) -> int:
        """The number of DPPs that ``iter_dpps`` yields."""
        return 1

    def iter_dpps(self) -> Iterator[tuple[float, Kernel]]:
        """Yield the log-weights and kernels of DPPs whose mixture is this distribution."""
        yield 0.0, self

    def check_precision(self) -> None:  # noqa: B027
        """Raise ValueError if rounding error in the fields determines the distribution."""

    def compute_likelihood_matrix(self) -> Array:
        """Return L = (I − K)⁻¹ K."""
        full_mask = np.ones(self.n, bool)
        inverse = compute_principal_pivot_transform(
            self.compute_marginal_matrix(present=False), full_mask, ~full_mask
        )
        self._check_likelihood_exists(inverse.log_det > -np.inf)
        if inverse.relative_pivot < MIN_ACCURATE_RELATIVE_PIVOT:
            raise ValueError(
                "cannot compute the likelihood kernel L in double precision: the relative pivot of "
                f"I − K must be at least {MIN_ACCURATE_RELATIVE_PIVOT:.0e}, got "
                f"{inverse.relative_pivot:.3g}, because the empty set is too improbable; use "
                "marginal_kernel"
            )
        return self._symmetrize(inverse.matrix @ self.compute_marginal_matrix())

    def _check_likelihood_exists(self, is_invertible: bool) -> None:
        """Raise ValueError unless P(Y = ∅) > 0. ``is_invertible`` refers to I − K."""
        if self.size_range[0] > 0 or not is_invertible:
            raise ValueError(
                "this DPP has no likelihood kernel: L requires P(empty set) > 0, got 0; "
                "use marginal_kernel"
            )

    def compute_addition_odds(self, sets: Sets) -> tuple[Array, Array] | None:
        """Return two matrices whose product is P(Y = A ∪ {i}) / P(Y = A), as sets × items.

        Every A in ``sets`` must have nonzero probability. Entries for i in A are undefined. The
        result is None if the representation has no fast path.
        """
        return None

    def compute_removal_odds(self, members: Array) -> Array | None:
        """Return P(Y = A − {i}) / P(Y = A) for each i in A = ``members``.

        A must have nonzero probability. The result is None if the representation has no fast path.
        """
        return None

    def create_lazy_gains(self, selection_size: int) -> LazyGains | None:
        """Return the lazy greedy state for ``selection_size`` items, or None if unsupported."""
        return None

    def complement(self) -> Kernel:
        """Return the distribution of the items that are not in Y."""
        return ComplementKernel(self)

    def _symmetrize(self, matrix: Array) -> Array:
        """Remove the asymmetry that rounding leaves in a ``matrix`` of a symmetric kernel."""
        return (matrix + matrix.T) / 2 if self.symmetric else matrix
