"""Final fits that are at least as good as the fits that were scored.

A fit from a random initialization can converge to a worse local optimum than the scored fit, for
example with two clusters in one component. It is then repeated with a warm start from that fit.
"""

from collections.abc import Sequence

import numpy as np

from repro.data.baskets import Baskets
from repro.data.labels import Item
from repro.learning.selection.candidate import Candidate
from repro.learning.selection.ensemble import Ensemble, EnsembleFitter
from repro.learning.selection.search import MIN_IMPROVEMENT
from repro.learning.selection.validation import CrossValidator
from repro.models.dpp import Mixture


def fit_final_ensemble(
    fitter: EnsembleFitter,
    candidates: Sequence[Candidate],
    repeat_count: int,
    baskets: Baskets,
    validator: CrossValidator,
    validated_repeat_count: int,
) -> Ensemble:
    """Fit ``candidates`` to ``baskets``, which contain all the folds of ``validator``."""
    ensemble = fitter.fit_ensemble(candidates, repeat_count, baskets)
    if not any(candidate._create_config().accepts_init for candidate in candidates):
        return ensemble
    # This fit was trained on the held-out baskets too, so a lower score there is a worse optimum.
    deficits = validator.compute_deficits(ensemble.model, candidates, validated_repeat_count)
    if not deficits.mean() > MIN_IMPROVEMENT:
        return ensemble
    fitter.report_progress("the chosen model again, starting from its validated fit")
    worst_fold = validator.folds[int(deficits.argmax())]
    fold_ensemble = fitter.replace_fits(ensemble, worst_fold.train, initial_ensemble=None)
    warm_started_ensemble = fitter.replace_fits(ensemble, baskets, initial_ensemble=fold_ensemble)
    return max(
        ensemble, warm_started_ensemble, key=lambda result: _score_model(result.model, baskets)
    )


def refit_ensemble(
    fitter: EnsembleFitter, scored_ensemble: Ensemble, repeat_count: int, baskets: Baskets
) -> Mixture:
    """Return a model whose likelihood on ``baskets`` is at least that of ``scored_ensemble``."""
    ensemble = fitter.fit_ensemble(scored_ensemble.candidates, repeat_count, baskets)
    common_items = [item for item in baskets.items if item in scored_ensemble.model._labels]
    if not common_items:
        return ensemble.model
    # Only the marginal distribution of the common items is defined under both models.
    common_baskets = baskets.restrict(common_items)
    min_score = _score_model(scored_ensemble.model, common_baskets)
    if _score_model(ensemble.model, common_baskets) >= min_score:
        return ensemble.model
    fitter.report_progress("the chosen model again, starting from its previous fit")
    warm_started_ensemble = fitter.replace_fits(ensemble, baskets, scored_ensemble)
    models = [ensemble.model, warm_started_ensemble.model]
    if len(common_items) == len(baskets.items):
        models.append(_restrict_model(scored_ensemble.model, baskets.items))
    return max(models, key=lambda model: _score_model(model, common_baskets))


def _score_model(model: Mixture, baskets: Baskets) -> float:
    """Return the mean log-likelihood of ``baskets``, with ``model`` restricted to their items."""
    return float(np.mean(_restrict_model(model, baskets.items).log_prob(baskets)))


def _restrict_model(model: Mixture, items: Sequence[Item]) -> Mixture:
    return model if len(items) == len(model.items) else model.restrict(items)
