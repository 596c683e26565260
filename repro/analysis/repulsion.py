"""``assess_repulsion``: which pairs repel more than data without repulsion would suggest."""

from functools import partial

import numpy as np
import pandas as pd

from repro.analysis.refitting import (
    ComponentStatistics,
    ResamplingStudy,
    build_pair_columns,
    convert_to_lifts,
    fit_null_model,
    infer_fit_config,
)
from repro.data.baskets import Baskets
from repro.data.conversion import BasketsLike
from repro.models.dpp import Mixture
from repro.models.process import PointProcess
from repro.numerics.arrays import Array, Seed
from repro.numerics.validation import check_fraction, check_integer


def assess_repulsion(
    train: BasketsLike,
    model: PointProcess,
    resample_count: int = 200,
    rng: Seed = None,
    *,
    null_components: int | None = None,
    significance_level: float = 0.05,
    penalty: float | None = None,
    shrinkage: float = 0.0,
    jobs: int = -1,
) -> pd.DataFrame:
    """Test each pair of items in each component for repulsion.

    The null hypothesis is a mixture of independent items, fitted to ``train``. If ``train`` has no
    empty basket, the null has none either. The model is refitted to data sets from the null, and
    each pair is compared with its own values there. A rejection can also mean that the data has
    more classes of baskets than the null has components.

    Parameters
    ----------
    train
        The training baskets: ``Baskets``, or any input that it accepts, such as lists of labels.
    model
        A converged fit of ``train``: a ``DPP`` or a ``Mixture`` of DPPs, with at most 500 items.
    resample_count
        The number of simulated data sets. No p-value is below 1 / (``resample_count`` + 1).
    rng
        A seed, a NumPy ``Generator``, or None for an unseeded generator.
    null_components
        The number of components of the null, by default that of ``model``. With enough of them, a
        mixture of independent items imitates any repulsion.
    significance_level
        The family-wise error rate: the probability that the null gives any significant pair.
    penalty
        As in ``fit``, for the refits.
    shrinkage
        As in ``fit``, for the refits.
    jobs
        The number of processes; −1 means every core. The result does not depend on it.

    Returns
    -------
    pandas.DataFrame
        The columns component, first_item, second_item, lift, p_value and is_significant. The lift
        is that under the component's kernel, and the p-value is adjusted for all rows.

    Examples
    --------
    >>> import repro
    >>> K = [[0.5, 0.4, 0], [0.4, 0.5, 0], [0, 0, 0.5]]
    >>> baskets = repro.DPP.from_marginal(K, ["coffee", "tea", "toast"]).sample(500, rng=0)
    >>> model = repro.fit(baskets, 1, rng=0).model
    >>> tests = repro.assess_repulsion(baskets, model, 39, rng=0, jobs=1)
    >>> tests.loc[tests.is_significant, ["first_item", "second_item"]].to_numpy().tolist()
    [['coffee', 'tea']]
    """
    check_fraction(significance_level, "significance_level")
    config = infer_fit_config(model, penalty, shrinkage)
    if config.kernel == "diagonal" or len(model.items) < 2:
        raise ValueError(
            "model must have pairs that can repel, got independent items in every component; fit "
            "at least 2 items with kernel='symmetric'"
        )
    if null_components is None:
        null_components = config.components or 1
    check_integer(null_components, "null_components", 1)
    study = ResamplingStudy.create(train, model, resample_count, rng, jobs, penalty, shrinkage)
    null_model = fit_null_model(study.baskets, null_components, config.separate_empty, study.rng)
    simulate = partial(simulate_baskets, null_model, len(study.baskets))
    simulated = study.compute_resampled_statistics(simulate, "Simulated data sets")

    p_values = compute_max_t_p_values(study.statistics.repulsions, simulated.repulsions).ravel()
    lifts = convert_to_lifts(ComponentStatistics.from_model(study.model).repulsions).ravel()
    columns = {"lift": lifts, "p_value": p_values, "is_significant": p_values <= significance_level}
    return pd.DataFrame(build_pair_columns(study.model) | columns).infer_objects()


def simulate_baskets(model: Mixture, basket_count: int, rng: Seed) -> Baskets:
    return Baskets(model.sample(basket_count, rng=rng), model.items)


def compute_max_t_p_values(observed: Array, simulated: Array) -> Array:
    """Return the single-step max-T adjusted p-values of Westfall and Young (1993).

    Each statistic is standardized over all data sets, the observed one included, so that all are
    treated alike. It is then ranked among the data sets' maxima.
    """
    statistics = np.concatenate([observed[None], simulated]).reshape(len(simulated) + 1, -1)
    deviations = statistics - statistics.mean(axis=0)
    scales = statistics.std(axis=0)
    scores = np.divide(deviations, scales, out=np.zeros(deviations.shape), where=scales > 0)
    simulated_maxima = np.sort(scores[1:].max(axis=1))
    exceeding_counts = len(simulated) - np.searchsorted(simulated_maxima, scores[0])
    return ((exceeding_counts + 1) / len(statistics)).reshape(observed.shape)
