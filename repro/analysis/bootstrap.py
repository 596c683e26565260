"""``bootstrap_fit``: confidence intervals for the parameters of a fitted mixture."""

from dataclasses import dataclass
from functools import partial
from math import ceil

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import rel_entr, softmax

from repro.analysis.component_alignment import find_dpp_indices
from repro.analysis.refitting import (
    ComponentStatistics,
    ResamplingStudy,
    build_pair_columns,
    convert_to_lifts,
    count_parameters,
    fit_null_model,
)
from repro.data.baskets import Baskets
from repro.data.conversion import BasketsLike
from repro.data.labels import to_object_array
from repro.data.weighted_baskets import WeightedBaskets
from repro.models.process import PointProcess
from repro.numerics.arrays import Array, Seed
from repro.numerics.validation import check_fraction


@dataclass(frozen=True, eq=False)
class BootstrapIntervals:
    """What ``bootstrap_fit`` returns. Each table ends with the columns estimate, low and high.

    The column component is an index into the model's ``weights``. The component for the empty
    basket of ``separate_empty`` is omitted.

    Attributes
    ----------
    weights
        One row for each component.
    items
        One row for each component and item: the probability that its basket contains the item.
    pairs
        One row for each component, first_item and second_item: the lift of the pair under the
        component's kernel, 1 − K_ij·K_ji / (K_ii·K_jj).
    """

    weights: pd.DataFrame
    items: pd.DataFrame
    pairs: pd.DataFrame


def bootstrap_fit(
    train: BasketsLike,
    model: PointProcess,
    resample_count: int = 200,
    rng: Seed = None,
    *,
    confidence: float = 0.95,
    penalty: float | None = None,
    shrinkage: float = 0.0,
    jobs: int = -1,
) -> BootstrapIntervals:
    """Compute confidence intervals for a fit, by refitting it to resamples of its baskets.

    Each interval is for one quantity alone, and assumes that the fit is in the right local optimum.
    To find out which pairs repel, use ``assess_repulsion``.

    Parameters
    ----------
    train
        The training baskets: ``Baskets``, or any input that it accepts, such as lists of labels.
    model
        A converged fit of ``train``: a ``DPP`` or a ``Mixture`` of DPPs, with at most 500 items.
    resample_count
        The number of refits.
    rng
        A seed, a NumPy ``Generator``, or None for an unseeded generator.
    confidence
        The nominal coverage of each interval.
    penalty
        As in ``fit``, for the refits.
    shrinkage
        As in ``fit``, for the refits.
    jobs
        The number of processes; −1 means every core. The result does not depend on it.

    Returns
    -------
    BootstrapIntervals
        It has the DataFrames ``weights``, ``items`` and ``pairs``.

    Examples
    --------
    >>> import repro
    >>> baskets = [["tea", "jam"]] * 60 + [["beer", "nuts"]] * 40
    >>> model = repro.fit(baskets, 2, rng=0).model
    >>> repro.bootstrap_fit(baskets, model, 50, rng=0, jobs=1).weights.round(1)
       component  estimate  low  high
    0          0       0.6  0.5   0.7
    1          1       0.4  0.3   0.5
    """
    check_fraction(confidence, "confidence")
    study = ResamplingStudy.create(train, model, resample_count, rng, jobs, penalty, shrinkage)
    sets, counts = study.baskets._distinct_counts
    distinct_baskets = Baskets._from_sets(sets, study.baskets._labels)
    counts = _reduce_repulsion(study, distinct_baskets, counts)
    population_fit = study.refitter.refit(WeightedBaskets(distinct_baskets, counts), study.rng)
    population = ComponentStatistics.from_model(population_fit)
    resample = partial(resample_baskets, distinct_baskets, counts)
    resampled = study.compute_resampled_statistics(resample, "Bootstrap refits")
    center, estimates = study.statistics, ComponentStatistics.from_model(study.model)

    dpp_indices, items = find_dpp_indices(study.model), to_object_array(model.items)
    item_columns = {
        "component": np.repeat(dpp_indices, len(items)),
        "item": np.tile(items, len(dpp_indices)),
    }
    weight_bounds = _compute_probability_bounds(
        center.weights, population.weights, resampled.weights, confidence
    )
    item_bounds = _compute_probability_bounds(
        center.item_probs, population.item_probs, resampled.item_probs, confidence
    )
    repulsion_bounds = _compute_symmetric_bounds(
        center.repulsions, resampled.repulsions - population.repulsions, confidence
    )
    if all(kernel.symmetric for kernel in study.model.unconditioned()._kernels):
        repulsion_bounds = repulsion_bounds.clip(0.0)
    return BootstrapIntervals(
        _build_table({"component": np.array(dpp_indices)}, estimates.weights, weight_bounds),
        _build_table(item_columns, estimates.item_probs, item_bounds),
        _build_table(
            build_pair_columns(study.model),
            convert_to_lifts(estimates.repulsions),
            convert_to_lifts(repulsion_bounds),
        ),
    )


def _reduce_repulsion(study: ResamplingStudy, distinct_baskets: Baskets, counts: Array) -> Array:
    """Reweight the baskets toward a mixture without repulsion, as far as sampling error allows.

    A symmetric fit mistakes negative noise for repulsion and cannot follow positive noise, which
    biases all its parameters. Plain resamples inherit that repulsion, and so miss most of the bias
    (Andrews, 2000). By Wilks's theorem, the truth is about half a nat per parameter from the fit.
    """
    config = study.refitter.config
    if config.kernel == "diagonal":
        return counts
    component_count = len(find_dpp_indices(study.model))
    null_model = fit_null_model(study.baskets, component_count, config.separate_empty, study.rng)
    log_ratios = null_model.log_prob(distinct_baskets) - study.model.log_prob(distinct_baskets)
    return tilt_counts(counts, log_ratios, count_parameters(study.model, config) / 2)


def tilt_counts(counts: Array, log_ratios: Array, max_divergence: float) -> Array:
    """Return counts ∝ ``counts``·exp(γ·``log_ratios``), with the same total.

    γ is the largest in [0, 1] at which their KL from ``counts`` is at most ``max_divergence`` nats.
    """

    def compute_counts(exponent: float) -> Array:
        return counts.sum() * softmax(np.log(counts) + exponent * log_ratios)

    def compute_excess(exponent: float) -> float:
        return rel_entr(compute_counts(exponent), counts).sum() - max_divergence

    return compute_counts(1.0 if compute_excess(1.0) <= 0 else brentq(compute_excess, 0.0, 1.0))


def resample_baskets(distinct_baskets: Baskets, counts: Array, rng: np.random.Generator) -> Baskets:
    """Draw as many baskets as ``counts`` sums to, with replacement."""
    new_counts = rng.multinomial(round(counts.sum()), counts / counts.sum())
    return WeightedBaskets(distinct_baskets, new_counts)


def _compute_symmetric_bounds(center: Array, errors: Array, confidence: float) -> Array:
    """Return ``center`` ± a quantile of the absolute errors of the resamples (Hall, 1988).

    These estimates are biased. That widens this interval, but would shift a percentile interval
    further from the truth.
    """
    errors = np.sort(np.abs(errors), axis=0)
    rank = min(ceil(confidence * (len(errors) + 1)), len(errors))
    return np.array([center - errors[rank - 1], center + errors[rank - 1]])


def _compute_probability_bounds(
    center: Array, population: Array, resampled: Array, confidence: float
) -> Array:
    """Compute the bounds on the scale arcsin √p, where a proportion has a constant variance."""
    center, population, resampled = (
        np.arcsin(np.sqrt(probs.clip(0.0, 1.0))) for probs in (center, population, resampled)
    )
    bounds = _compute_symmetric_bounds(center, resampled - population, confidence)
    return np.sin(bounds.clip(0, np.pi / 2)) ** 2


def _build_table(key_columns: dict[str, Array], estimates: Array, bounds: Array) -> pd.DataFrame:
    # The bounds are around the continued fit, which may differ slightly from the user's.
    values = np.array([estimates, *bounds]).reshape(3, -1)
    columns = {"estimate": values[0], "low": values.min(axis=0), "high": values.max(axis=0)}
    return pd.DataFrame(key_columns | columns).infer_objects()
