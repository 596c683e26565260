"""Refits of one model to many resampled data sets, for its intervals and its tests."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self, cast

import numpy as np
from joblib import delayed

from repro.analysis.component_alignment import align_components, find_dpp_indices
from repro.data.baskets import Baskets
from repro.data.conversion import BasketsLike, check_baskets
from repro.data.labels import to_object_array
from repro.evaluation import kl_divergence
from repro.inspection import as_mixture
from repro.kernels.independent import IndependentKernel
from repro.kernels.low_rank import LowRankKernel
from repro.kernels.low_rank_nonsymmetric import LowRankNonsymmetricKernel
from repro.kernels.non_empty import NonEmptyKernel
from repro.learning.config import FitConfig
from repro.models.dpp import Mixture, check_dpps
from repro.models.process import PointProcess
from repro.numerics.arrays import Array, Seed
from repro.numerics.validation import check_integer
from repro.progress import count_with_progress
from repro.resource_limits import (
    create_parallel,
    get_array_memory_limit,
    get_worker_count,
    limit_blas_threads,
)

type Resampler = Callable[[np.random.Generator], Baskets]

MAX_ITEMS = 500
_NULL_MODEL_STARTS = 5
# The statistics of all resamples are stored, and the intervals need some copies of them.
_BYTES_PER_STATISTIC = 40
# With few parameters, the true model's gap to the optimum varies by several nats.
_MIN_REJECTED_GAIN_NATS = 10


class ComponentStatistics(NamedTuple):
    """The quantities of t components that do not depend on signs, or of many such fits."""

    weights: Array
    item_probs: Array
    """t×n."""
    repulsions: Array
    """√(1 − lift) for each pair, as t×(n choose 2), and −√(lift − 1) for a lift above 1.

    For a symmetric K it is |K_ij| / √(K_ii·K_jj), whose estimate is closer to normal than a lift.
    """

    @classmethod
    def from_model(cls, model: Mixture) -> Self:
        dpp_indices = find_dpp_indices(model)
        rows, columns = np.triu_indices(len(model.items), 1)
        kernels = np.array([dpp.marginal_kernel for dpp in model.unconditioned().components])
        diagonals = np.einsum("cii->ci", kernels)
        products = kernels[:, rows, columns] * kernels[:, columns, rows]
        scales = diagonals[:, rows] * diagonals[:, columns]
        deficits = np.divide(products, scales, out=np.zeros(scales.shape), where=scales > 0)
        return cls(
            model.weights[dpp_indices],
            np.array([model.component(c).item_probs() for c in dpp_indices]),
            np.sign(deficits) * np.sqrt(np.abs(deficits)),
        )


def convert_to_lifts(repulsions: Array) -> Array:
    return (1 - repulsions * np.abs(repulsions)).clip(0.0)


def build_pair_columns(model: Mixture) -> dict[str, Array]:
    """Return the columns that identify each entry of ``ComponentStatistics.repulsions``."""
    dpp_indices = find_dpp_indices(model)
    first_indices, second_indices = np.triu_indices(len(model.items), 1)
    items = to_object_array(model.items)
    return {
        "component": np.repeat(dpp_indices, len(first_indices)),
        "first_item": np.tile(items[first_indices], len(dpp_indices)),
        "second_item": np.tile(items[second_indices], len(dpp_indices)),
    }


@dataclass(frozen=True, eq=False)
class Refitter:
    """The default solver, with the settings of a user's fit and that fit as its start."""

    config: FitConfig

    def refit(self, baskets: Baskets, rng: np.random.Generator) -> Mixture:
        """Fit ``baskets``, and return the components in the order of the start."""
        with limit_blas_threads(1):  # rounding must not depend on the number of workers
            model = self.config.solve(self.config.create_problem(baskets), rng).model
        assert self.config.init is not None
        return align_components(model, self.config.init)

    def compute_statistics(
        self, resample: Resampler, rng: np.random.Generator
    ) -> ComponentStatistics:
        return ComponentStatistics.from_model(self.refit(resample(rng), rng))


@dataclass(frozen=True, eq=False)
class ResamplingStudy:
    """A user's fit, validated, and continued to the optimum of the refits' objective."""

    baskets: Baskets
    model: Mixture
    refitter: Refitter
    statistics: ComponentStatistics
    """Those of the continued fit, which the resamples' statistics are compared with."""
    resample_count: int
    jobs: int
    rng: np.random.Generator

    @classmethod
    def create(
        cls,
        train: BasketsLike,
        model: PointProcess,
        resample_count: int,
        rng: Seed,
        jobs: int,
        penalty: float | None,
        shrinkage: float,
    ) -> Self:
        resample_count = check_integer(resample_count, "resample_count", 2)
        get_worker_count(jobs)
        config = infer_fit_config(model, penalty, shrinkage)
        model = as_mixture(model)
        _check_size(model, resample_count)
        baskets = check_baskets(train, "resample", model._labels)
        _check_component_weights(model, len(baskets))
        generator = np.random.default_rng(rng)
        continued_model = Refitter(config).refit(baskets, generator)
        _check_convergence(baskets, model, continued_model, config)
        refitter = Refitter(replace(config, init=continued_model))
        statistics = ComponentStatistics.from_model(continued_model)
        return cls(baskets, model, refitter, statistics, resample_count, jobs, generator)

    def compute_resampled_statistics(self, resample: Resampler, title: str) -> ComponentStatistics:
        """Return the statistics of each refit, stacked along a new first axis."""
        problem = self.refitter.config.create_problem(self.baskets)
        workers = create_parallel(self.jobs, problem.memory_bytes, return_as="generator")
        compute_statistics = delayed(self.refitter.compute_statistics)
        results = workers(
            compute_statistics(resample, rng) for rng in self.rng.spawn(self.resample_count)
        )
        progress = count_with_progress(self.resample_count, title)
        statistics = [result for _, result in zip(progress, results, strict=True)]
        return ComponentStatistics(*map(np.array, zip(*statistics, strict=True)))


def infer_fit_config(model: PointProcess, penalty: float | None, shrinkage: float) -> FitConfig:
    """Return the settings of the smallest built-in family that represents ``model``."""
    kernels = check_dpps(model, "model")._kernels
    family, rank = "symmetric", None
    if all(isinstance(kernel, LowRankNonsymmetricKernel) for kernel in kernels):
        family = "low-rank-nonsymmetric"
        factors = (cast(LowRankNonsymmetricKernel, kernel).split_factor() for kernel in kernels)
        rank = max(max(V.shape[1], B.shape[1] - 1) for V, B in factors)
    elif not all(kernel.symmetric for kernel in kernels):
        family = "nonsymmetric"
    elif all(isinstance(kernel, IndependentKernel) for kernel in kernels):
        family = "diagonal"
    elif all(isinstance(kernel, LowRankKernel) and kernel.diagonal.any() for kernel in kernels):
        family = "low-rank"
        rank = max(cast(LowRankKernel, kernel).factor.shape[1] for kernel in kernels)
    return FitConfig(
        len(kernels),
        family,
        init=model,
        rank=rank,
        penalty=penalty,
        shrinkage=shrinkage,
        separate_empty=any(isinstance(kernel, NonEmptyKernel) for kernel in model._kernels),
    )


def fit_null_model(
    baskets: Baskets, components: int, separate_empty: bool = False, rng: Seed = None
) -> Mixture:
    """Fit a mixture of independent items, which is truncated if ``baskets`` has no empty one."""
    is_truncated = bool(baskets.sizes.all())
    config = FitConfig(
        components,
        "diagonal",
        separate_empty=separate_empty or is_truncated,
        n_init=_NULL_MODEL_STARTS if components > 1 else 1,
    )
    model = config.solve(config.create_problem(baskets), rng).model
    if not is_truncated:
        return model
    weights = model.weights[:-1]  # the last component is the empty basket
    return Mixture(model.components[:-1], weights / weights.sum())


def count_parameters(model: Mixture, config: FitConfig) -> int:
    count = config.parameterization.count_parameters(len(model.items), len(find_dpp_indices(model)))
    assert count is not None  # only a grouped model has no count
    return count


def _check_size(model: Mixture, resample_count: int) -> None:
    n = len(model.items)
    if n > MAX_ITEMS:
        raise ValueError(
            f"model must have at most {MAX_ITEMS} items, since every pair is estimated in each "
            f"refit, got {n:,}; fit train.top({MAX_ITEMS}) or fewer"
        )
    required_bytes = _BYTES_PER_STATISTIC * resample_count * len(model.weights) * n * (n + 1) / 2
    if required_bytes > (limit_bytes := get_array_memory_limit()):
        raise ValueError(
            f"resample_count={resample_count:,} needs about {required_bytes / 1e9:,.1f} GB of "
            f"memory for this model, which exceeds the limit of {limit_bytes / 1e9:.1f} GB"
        )


def _check_component_weights(model: Mixture, basket_count: int) -> None:
    for c in find_dpp_indices(model):
        if model.weights[c] * basket_count < 1:
            raise ValueError(
                f"each component must account for at least 1 of the {basket_count:,} baskets, but "
                f"component {c} has the weight {model.weights[c]:.2g}, so the data does not "
                "determine its kernel; fit fewer components"
            )


def _check_convergence(
    baskets: Baskets, model: Mixture, continued_model: Mixture, config: FitConfig
) -> None:
    """Reject a model that is much further from the optimum than sampling error would put it.

    By Wilks's theorem, the optimum is about half a nat per parameter above the true model.
    """
    kl_gain = kl_divergence(baskets, model) - kl_divergence(baskets, continued_model)
    max_gain_nats = count_parameters(model, config) + _MIN_REJECTED_GAIN_NATS
    if not kl_gain * np.log(2) * len(baskets) <= max_gain_nats:
        raise ValueError(
            "model must be a converged fit of train, but continuing it lowers the training KL by "
            f"{kl_gain:.3g} bits; pass repro.fit(train, init=model).model, with the kernel and "
            "separate_empty of the fit, or pass the penalty and shrinkage that it was fitted with"
        )
