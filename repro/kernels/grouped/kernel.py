"""A convex combination of exponentially many diagonal DPPs, in a factored representation.

A sample draws a component c, and then a state m for each group of items. Given those, the latent
indicator of item i is Bernoulli with the logit θ_ic + s_im. docs/grouped.md has the formula. Every
operation iterates over the groups, and is vectorized over the components.

The latent indicators are observed through a binary channel: for each item, the weights of the
outputs absent and present, given the latent indicator. Thinning, tilting and the complement change
only the channel. So do conditioning and marginalization, which keep an eliminated item in its group
as a hidden variable.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from repro.kernels.base import Elimination, Kernel
from repro.kernels.grouped.evidence import Evidence
from repro.kernels.grouped.log_odds import LogOdds
from repro.kernels.grouped.partition_function import (
    GroupArrays,
    compute_item_ratios,
    compute_log_partition_changes,
    compute_log_partitions,
    update_mean_ratios,
)
from repro.kernels.grouped.sampling import (
    ANY_SIZE,
    MIN_PROBABILITY,
    NON_EMPTY,
    compute_size_pmfs,
    sample_components,
)
from repro.kernels.independent import IndependentKernel
from repro.numerics.arrays import Array, log, log_sum_exp, make_read_only
from repro.numerics.batches import MAX_CALL_OPERATIONS, split_batches
from repro.numerics.responsibilities import Responsibilities
from repro.numerics.simd.vector import LANES
from repro.numerics.subsets import Sets, complement_indices
from repro.sampling.bernoulli import IndependentBernoulli

HIDDEN_INDEX = -1
_ABSENT, _PRESENT = 0, 1
# The tails of a size pmf are truncated below this probability.
_SIZE_PMF_TAIL_THRESHOLD = 1e-30
# A smaller size probability has lost digits to underflow, so that size is sampled by tilting.
_MIN_DIRECT_SIZE_PROB = 1e-250


@dataclass(frozen=True, eq=False)
class GroupedKernel(Kernel):
    """The arrays index the latent items, which are sorted by group and include the hidden items."""

    log_weights: Array
    log_odds: LogOdds
    state_logits: Array
    """s, with shape items × states."""
    state_log_weights: Array
    """Groups × states. The row of a group with fewer states is padded with −∞."""
    group_offsets: Array
    """Group g has the items ``starts[g]:starts[g + 1]``."""
    output_indices: Array
    """Each latent item's index in a sample, or HIDDEN_INDEX."""
    channel: Array
    """Log-weights, with shape items × output × latent indicator."""

    symmetric = False
    is_dpp = False
    has_shared_parameters = True

    @staticmethod
    def create_identity_channel(n: int) -> Array:
        """Return the channel of ``n`` items whose outputs equal their latent indicators."""
        return np.tile(log(np.eye(2)), (n, 1, 1))

    @property
    def representation_name(self) -> str:
        return "grouped"

    def check_fields(self) -> None:
        self._check_shapes()
        self._check_indices()
        self._check_values()

    def _check_shapes(self) -> None:
        item_count, state_count = self.state_logits.shape
        expected_shapes = {
            "log_weights": (self.log_weights, self.log_odds.latent_factors.shape[:1]),
            "loadings": (self.log_odds.loadings, (item_count, *self.log_odds.loadings.shape[1:])),
            "state_log_weights": (
                self.state_log_weights,
                (len(self.group_offsets) - 1, state_count),
            ),
            "positions": (self.output_indices, (item_count,)),
            "channel": (self.channel, (item_count, 2, 2)),
        }
        for key, (array, expected_shape) in expected_shapes.items():
            if array.shape != expected_shape:
                raise ValueError(
                    f"{key!r} of a grouped kernel must have shape {expected_shape}, got "
                    f"{array.shape}"
                )

    def _check_indices(self) -> None:
        item_count = len(self.state_logits)
        if np.sort(self.output_indices).tolist()[item_count - self.n :] != [*range(self.n)]:
            raise ValueError(
                f"'positions' of a grouped kernel must contain each of 0..{self.n - 1} once, and "
                f"otherwise {HIDDEN_INDEX}, got {self.output_indices}"
            )
        has_valid_range = (self.group_offsets[0], self.group_offsets[-1]) == (0, item_count)
        has_integer_dtype = self.group_offsets.dtype.kind == "i"
        if not (has_valid_range and has_integer_dtype and np.all(np.diff(self.group_offsets) > 0)):
            raise ValueError(
                "'starts' of a grouped kernel must be strictly increasing signed integers from 0 "
                f"to {item_count}, got {self.group_offsets} with dtype {self.group_offsets.dtype}"
            )

    def _check_values(self) -> None:
        finite_arrays = {
            "'state_logits'": self.state_logits,
            "column 0 of 'state_log_weights'": self.state_log_weights[:, 0],
            "the log-sum-exp of 'log_weights'": np.atleast_1d(log_sum_exp(self.log_weights)),
        }
        for name, array in finite_arrays.items():
            if len(invalid_values := array[~np.isfinite(array)]):
                raise ValueError(f"{name} must be finite, got {invalid_values[0]}")
        for key, array in ("channel", self.channel), ("state_log_weights", self.state_log_weights):
            if len(invalid_values := array[~(array < np.inf)]):
                raise ValueError(f"{key!r} must be finite or -inf, got {invalid_values[0]}")

    @cached_property
    def n(self) -> int:
        return int(np.count_nonzero(self.output_indices != HIDDEN_INDEX))

    @cached_property
    def _groups(self) -> GroupArrays:
        group_sizes = np.diff(self.group_offsets)
        lane_padding = (0, 0), (0, -self.state_logits.shape[1] % LANES)
        state_weights = np.exp(self.state_log_weights, dtype=float, order="C")
        return GroupArrays(
            offsets=self.group_offsets.astype(np.int64),
            group_indices=np.repeat(np.arange(len(group_sizes)), group_sizes),
            state_counts=np.count_nonzero(self.state_log_weights > -np.inf, axis=1),
            state_weights=np.pad(state_weights, lane_padding),
            state_odds=np.exp(np.pad(self.state_logits, lane_padding), dtype=float, order="C"),
        )

    @cached_property
    def _latent_indices(self) -> Array:
        """The latent item of each output index: the inverse of ``output_indices``."""
        return np.argsort(self.output_indices)[len(self.output_indices) - self.n :]

    @cached_property
    def _output_evidence(self) -> tuple[Evidence, Evidence]:
        """The evidence that each item is observed as absent, and that it is observed as present."""
        return (
            Evidence.from_log_weights(self.channel[:, _ABSENT]),
            Evidence.from_log_weights(self.channel[:, _PRESENT]),
        )

    @cached_property
    def _unobserved_evidence(self) -> Evidence:
        return Evidence.from_unobserved_channel(self.channel)

    @cached_property
    def _channel_weights(self) -> Array:
        """exp(``channel``), on the scale of ``_unobserved_evidence``."""
        return np.exp(self.channel - self._unobserved_evidence.log_scales[:, None, None])

    @cached_property
    def _empty_log_probs(self) -> Array:
        """log P(Y = ∅) in each component."""
        empty_log_partitions = self._compute_log_partitions(self._output_evidence[_ABSENT])
        return empty_log_partitions - self._compute_log_partitions(self._unobserved_evidence)

    def _select_odds(self, *evidence_list: Evidence) -> Array:
        """Return the odds for the partition functions under all of ``evidence_list``.

        Deterministic evidence weights the states equally in all components, so it needs only a
        column of ones.
        """
        if all(evidence.is_deterministic for evidence in evidence_list):
            return make_read_only(np.ones((len(self.output_indices), 1)))
        return self.log_odds.odds

    def _compute_log_partitions(self, evidence: Evidence) -> Array:
        """Return the log partition function of each component under ``evidence``."""
        odds = self._select_odds(evidence)
        state_terms = compute_log_partitions(self._groups, evidence.weights, odds)
        odds_terms = self.log_odds.compute_weighted_sum(evidence.presence_indicators)
        return state_terms + odds_terms + evidence.log_scales.sum()

    def _compute_log_partition_changes(
        self, sets: Sets, baseline: Evidence, target: Evidence
    ) -> Array:
        """Return the change in the log partition function, as components × sets.

        The evidence on the items of each set changes from ``baseline`` to ``target``.
        """
        latent_sets = sets.map_indices(self._latent_indices)
        state_terms = compute_log_partition_changes(
            self._groups,
            baseline.weights,
            target.weights,
            self._select_odds(baseline, target),
            latent_sets.indices,
            latent_sets.offsets,
        )
        coefficients = latent_sets.to_sparse(len(self.output_indices))
        scale_terms = coefficients @ (target.log_scales - baseline.log_scales)
        presence_changes = target.presence_indicators - baseline.presence_indicators
        coefficients.data *= presence_changes[latent_sets.indices]
        odds_terms = self.log_odds.compute_weighted_sum(coefficients)
        return (odds_terms + (state_terms + scale_terms[:, None])).T

    def _split_components(self) -> list[Array]:
        """Return the component indices in batches, which bounds the size of the odds arrays."""
        components = np.arange(len(self.log_weights))
        return [components[batch] for batch in split_batches(len(components), self.n)]

    def _mix_log_probs(self, component_log_probs: Array) -> Array:
        return Responsibilities.from_log_probs(component_log_probs, self.log_weights).log_probs()

    @property
    def component_log_weights(self) -> Array:
        return self.log_weights

    def get_component(self, c: int) -> Kernel:
        log_odds = LogOdds(self.log_odds.latent_factors[c : c + 1], self.log_odds.loadings)
        return replace(self, log_weights=np.zeros(1), log_odds=log_odds)

    def component_log_probs(self, sets: Sets) -> Array:
        log_ratios = self._compute_log_partition_changes(sets, *self._output_evidence)
        return log_ratios + self._empty_log_probs[:, None]

    def log_probs(self, sets: Sets) -> Array:
        tables = map(self.component_log_probs, sets.iter_batches(len(self.log_weights)))
        return np.concatenate([self._mix_log_probs(table) for table in tables])

    def log_inclusion_probs(self, sets: Sets, present: bool) -> Array:
        target = self._output_evidence[present]
        tables = (
            self._compute_log_partition_changes(batch, self._unobserved_evidence, target)
            for batch in sets.iter_batches(len(self.log_weights))
        )
        return np.concatenate([self._mix_log_probs(table) for table in tables])

    def _compute_component_marginals(self, components: Array) -> Array:
        """Return P(i ∈ Y | component), as output items × ``components``."""
        component_odds = self.log_odds.compute_component_odds(components)
        odds = make_read_only(np.ascontiguousarray(component_odds.T))
        baseline = self._unobserved_evidence.weights
        target = np.ascontiguousarray(self._channel_weights[:, _PRESENT])
        return compute_item_ratios(self._groups, baseline, target, odds)[self._latent_indices]

    @cached_property
    def marginals(self) -> Array:
        weights = np.exp(self.log_weights)
        partial_sums = [
            self._compute_component_marginals(components) @ weights[components]
            for components in self._split_components()
        ]
        return np.sum(partial_sums, axis=0)

    def pair_probs(self) -> Array:
        # Given the component, items of different groups are independent.
        component_marginals = self._compute_component_marginals(np.arange(len(self.log_weights)))
        weighted_marginals = component_marginals * np.exp(self.log_weights / 2)
        pair_probs = weighted_marginals @ weighted_marginals.T
        group_indices = self._groups.group_indices[self._latent_indices]
        i, j = np.nonzero(np.triu(group_indices[:, None] == group_indices, 1))
        same_group_pairs = Sets.from_sizes(np.column_stack([i, j]).ravel(), np.full(len(i), 2))
        same_group_probs = np.exp(self.log_inclusion_probs(same_group_pairs, True))
        pair_probs[i, j] = pair_probs[j, i] = same_group_probs
        return pair_probs

    @cached_property
    def extension_log_scales(self) -> Array:
        """The logarithm of the factor per output item that ``compute_extension_probs`` omits."""
        absent_evidence, present_evidence = self._output_evidence
        return (present_evidence.log_scales - absent_evidence.log_scales)[self._latent_indices]

    @cached_property
    def _singleton_ratios(self) -> Array:
        """P(Y = {i}) / P(Y = ∅) as items × components, up to the factors that evidence omits."""
        baseline, target = self._output_evidence
        odds = self._select_odds(baseline, target)
        return compute_item_ratios(self._groups, baseline.weights, target.weights, odds)

    def compute_extension_probs(self, sets: Sets) -> tuple[Array, Array]:
        """Return P(Y = A ∪ {i}) for i ∉ A: a column of log-scales, and an array of sets × items."""
        baseline, target = self._output_evidence
        component_log_probs = self.component_log_probs(sets)
        responsibilities = Responsibilities.from_log_probs(component_log_probs, self.log_weights)
        # The lower bound avoids subnormal numbers, which slow down the matrix products.
        lower_bound = math.sqrt(MIN_PROBABILITY)
        posteriors = np.maximum(responsibilities.scaled_joint.T, lower_bound, order="C")
        posteriors[~responsibilities.scaled_joint.any(axis=0)] = 0.0
        latent_sets = sets.map_indices(self._latent_indices)
        is_deterministic = baseline.is_deterministic and target.is_deterministic
        mixing_weights = np.ones((len(sets), 1)) if is_deterministic else posteriors
        mean_ratios = mixing_weights @ self._singleton_ratios.T
        update_mean_ratios(
            self._groups,
            baseline.weights,
            target.weights,
            self._select_odds(baseline, target),
            latent_sets.indices,
            latent_sets.offsets,
            mixing_weights,
            mean_ratios,
        )
        if is_deterministic:  # the ratios then omit the components' odds
            is_complement = baseline.presence_indicators[self._latent_indices].any()
            odds = 1 / self.log_odds.odds if is_complement else self.log_odds.odds
            mean_ratios *= posteriors @ odds.T
        return responsibilities.log_scales[:, None], mean_ratios.take(self._latent_indices, axis=1)

    def log_generating_function(self, x: Array, y: Array) -> Array:
        baseline = self._unobserved_evidence
        log_values = np.empty(len(x), complex)
        for row, (x_row, y_row) in enumerate(zip(x, y, strict=True)):
            output_weights = np.ones((len(self.output_indices), 2, 1), complex)
            output_weights[self._latent_indices, :, 0] = np.column_stack([y_row, x_row])
            latent_weights = (output_weights * self._channel_weights).sum(axis=1)
            target = Evidence.from_complex_weights(latent_weights, baseline.log_scales)
            changed_set = Sets.repeat(np.flatnonzero((x_row != 1) | (y_row != 1)))
            with np.errstate(invalid="ignore"):  # a partition function may be 0
                log_ratios = self._compute_log_partition_changes(changed_set, baseline, target)
                log_terms = log_ratios[:, 0] + self.log_weights
            log_terms = log_terms[log_terms.real > -np.inf]
            log_scale = log_terms.real.max(initial=-np.inf)
            log_values[row] = log(np.exp(log_terms - log_scale).sum()) + log_scale
        return log_values

    def _apply_channel(self, channel: Array, changed_indices: Array) -> tuple[float, GroupedKernel]:
        """Return the log-normalizer and the kernel for a new ``channel``.

        It may differ from the current channel only at the output indices ``changed_indices``.
        """
        log_ratios = self._compute_log_partition_changes(
            Sets.repeat(changed_indices),
            self._unobserved_evidence,
            Evidence.from_unobserved_channel(channel),
        )
        log_weights = self.log_weights + log_ratios[:, 0]
        log_normalizer = float(log_sum_exp(log_weights))
        kernel = replace(self, log_weights=log_weights - log_normalizer, channel=channel)
        return log_normalizer, kernel

    def tilt(self, scores: Array) -> tuple[float, Kernel]:
        channel = self.channel.copy()
        channel[self._latent_indices, _PRESENT] += scores[:, None]
        return self._apply_channel(channel, np.flatnonzero(scores))

    def eliminate(self, include: Array, exclude: Array, ignore: Array) -> Elimination:
        # A hidden item always has the output absent, which carries the weights of its evidence.
        channel = self.channel.copy()
        items = self._latent_indices
        channel[items[include], _ABSENT] = channel[items[include], _PRESENT]
        channel[items[ignore], _ABSENT] = np.logaddexp.reduce(channel[items[ignore]], axis=1)
        channel[items[np.concatenate([include, exclude, ignore])], _PRESENT] = -np.inf
        if len(include) + len(exclude):
            log_prob, kernel = self._apply_channel(channel, np.concatenate([include, exclude]))
        else:
            log_prob, kernel = 0.0, replace(self, channel=channel)
        kept_items = items[complement_indices(self.n, include, exclude, ignore)]
        if not len(kept_items):
            return Elimination(log_prob, IndependentKernel(np.empty(0)))
        output_indices = np.full(len(self.output_indices), HIDDEN_INDEX)
        output_indices[kept_items] = np.arange(len(kept_items))
        kernel = replace(kernel, output_indices=output_indices)
        return Elimination(log_prob, kernel._drop_hidden_groups())

    def _drop_hidden_groups(self) -> GroupedKernel:
        """Return the kernel without the groups whose items are all hidden."""
        has_output = self.output_indices != HIDDEN_INDEX
        is_group_kept = np.logical_or.reduceat(has_output, self.group_offsets[:-1])
        if is_group_kept.all():
            return self
        group_sizes = np.diff(self.group_offsets)
        is_item_kept = np.repeat(is_group_kept, group_sizes)
        return replace(
            self,
            log_odds=LogOdds(self.log_odds.latent_factors, self.log_odds.loadings[is_item_kept]),
            state_logits=self.state_logits[is_item_kept],
            state_log_weights=self.state_log_weights[is_group_kept],
            group_offsets=np.concatenate([[0], np.cumsum(group_sizes[is_group_kept])]),
            output_indices=self.output_indices[is_item_kept],
            channel=self.channel[is_item_kept],
        )

    def thin(self, gamma: float, present: bool) -> Kernel:
        items = self._latent_indices
        source, target = (_ABSENT, _PRESENT) if present else (_PRESENT, _ABSENT)
        transferred_log_weights = self.channel[items, source] + np.log1p(-gamma)
        channel = self.channel.copy()
        channel[items, target] = np.logaddexp(self.channel[items, target], transferred_log_weights)
        channel[items, source] += np.log(gamma)
        return replace(self, channel=channel)

    def complement(self) -> Kernel:
        channel = self.channel.copy()
        channel[self._latent_indices] = self.channel[self._latent_indices, ::-1]
        return replace(self, channel=channel)

    @cached_property
    def size_range(self) -> tuple[int, int]:
        return 0, self.n

    def _compute_size_pmfs(self, components: Array, max_size: int, threshold: float) -> Array:
        odds = self.log_odds.compute_component_odds(components)
        return compute_size_pmfs(self._groups, self._channel_weights, odds, max_size, threshold)

    @cached_property
    def direct_size_pmf(self) -> Array:
        weights = np.exp(self.log_weights)
        partial_sums = [
            weights[batch] @ self._compute_size_pmfs(batch, self.n, _SIZE_PMF_TAIL_THRESHOLD)
            for batch in self._split_components()
        ]
        return np.sum(partial_sums, axis=0)

    @cached_property
    def _joint_size_prob_cache(self) -> dict[int, Array]:
        return {}

    def _compute_joint_size_probs(self, k: int) -> Array:
        """Return P(component c and |Y| = ``k``) for each c. The result is cached."""
        cache = self._joint_size_prob_cache
        if k not in cache:
            size_probs = [
                self._compute_size_pmfs(components, k, MIN_PROBABILITY)[:, k]
                for components in self._split_components()
            ]
            cache[k] = np.exp(self.log_weights) * np.concatenate(size_probs)
        return cache[k]

    def log_size_prob(self, k: int) -> float | None:
        if k > self.n:
            return -np.inf
        if not IndependentBernoulli.is_table_within_limit(len(self.group_offsets), k):
            return None
        size_prob = self._compute_joint_size_probs(k).sum()
        return math.log(size_prob) if size_prob > _MIN_DIRECT_SIZE_PROB else None

    def sample(self, count: int, rng: np.random.Generator, k: int | None = None) -> Sets:
        if k is None:
            return self._sample_mixture(np.exp(self.log_weights), count, ANY_SIZE, rng)
        return self._sample_mixture(self._compute_joint_size_probs(k), count, k, rng)

    def sample_non_empty(self, count: int, rng: np.random.Generator) -> Sets:
        weights = np.exp(self.log_weights) * -np.expm1(self._empty_log_probs.clip(max=0.0))
        return self._sample_mixture(weights, count, NON_EMPTY, rng)

    def _sample_mixture(self, weights: Array, count: int, k: int, rng: np.random.Generator) -> Sets:
        """Draw ``count`` components by ``weights``, and one sample of each.

        ``k`` is the size of the samples, ANY_SIZE or NON_EMPTY.
        """
        assignments = np.sort(rng.choice(len(weights), count, p=weights / weights.sum()))
        sample_batches = []
        for batch in split_batches(count, 20 * len(self.output_indices), MAX_CALL_OPERATIONS):
            components, sample_counts = np.unique(assignments[batch], return_counts=True)
            odds = self.log_odds.compute_component_odds(components)
            items, sizes = sample_components(
                self._groups, self._channel_weights, odds, sample_counts, k, rng
            )
            sample_batches.append(Sets.from_unsorted(self.output_indices[items], sizes))
        return Sets.concatenate(sample_batches).take(rng.permutation(count))

    def compute_marginal_matrix(self, present: bool = True) -> Array:
        raise ValueError(
            "a component with kernel='grouped' is a mixture of DPPs, so it has no single kernel "
            "matrix; use its item_probs() or plots.lift_heatmap(model), or fit with "
            "kernel='symmetric'"
        )

    @property
    def dpp_count(self) -> int:
        return len(self.log_weights) * math.prod(self._groups.state_counts.tolist())

    def iter_dpps(self) -> Iterator[tuple[float, Kernel]]:
        log_partitions = self._compute_log_partitions(self._unobserved_evidence)
        component_logits = self.log_odds.latent_factors @ self.log_odds.float64_loadings.T
        for c, theta in enumerate(component_logits):
            for states in product(*map(range, self._groups.state_counts)):
                log_mass, kernel = self._condition_on_states(theta, np.array(states))
                yield self.log_weights[c] + log_mass - log_partitions[c], kernel

    def _condition_on_states(self, theta: Array, states: Array) -> tuple[float, Kernel]:
        """Return the unnormalized log-mass and the DPP for the logits ``theta`` and ``states``."""
        items = np.arange(len(self.output_indices))
        latent_logits = theta + self.state_logits[items, states[self._groups.group_indices]]
        output_log_weights = np.logaddexp(
            self.channel[:, :, 0], self.channel[:, :, 1] + latent_logits[:, None]
        )
        log_mass = self.state_log_weights[np.arange(len(states)), states].sum()
        log_mass += np.logaddexp.reduce(output_log_weights, axis=1).sum()
        logits = output_log_weights[:, _PRESENT] - output_log_weights[:, _ABSENT]
        return log_mass, IndependentKernel(logits[self._latent_indices])
