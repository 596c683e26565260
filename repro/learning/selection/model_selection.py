"""``select``: choose the kernel family, components, penalty and ensemble by cross-validation."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from repro.data.conversion import BasketsLike, check_baskets
from repro.learning.parameterizations.base import Parameterization
from repro.learning.selection.candidate import Candidate
from repro.learning.selection.ensemble import Ensemble, EnsembleFitter
from repro.learning.selection.refit import fit_final_ensemble, refit_ensemble
from repro.learning.selection.search import (
    MAX_DEFAULT_EFFORT,
    MIN_IMPROVEMENT,
    HyperparameterSearch,
)
from repro.learning.selection.validation import MAX_FOLDS, CrossValidator, ValidationResult
from repro.learning.solvers.base import Solver
from repro.models.dpp import Mixture
from repro.numerics.arrays import Seed
from repro.numerics.validation import check_integer

_MAX_ENSEMBLE_SIZE = 1_000_000


@dataclass(frozen=True, eq=False)
class Selection:
    """The result of ``select``."""

    model: Mixture
    """The selected model, fitted to all of ``train``."""
    candidates: tuple[Candidate, ...]
    """The selected settings."""
    averaged: int
    """The number of fits of each candidate that ``model`` averages."""
    table: list[ValidationResult] = field(repr=False)
    """One row for each evaluated configuration, with its validation log-likelihood."""
    _seed: int = field(repr=False)
    _separate_empty: bool = field(repr=False)
    _ensemble: Ensemble = field(repr=False)

    def refit(
        self, baskets: BasketsLike, jobs: int = 1, callback: Callable[[str], object] | None = None
    ) -> Mixture:
        """Fit the selected candidates to ``baskets``.

        If the new fit has a lower likelihood on ``baskets`` than ``model`` has, it is repeated
        with a warm start from ``model``. If that is lower too, ``model`` itself is returned,
        provided that it has all the items of ``baskets``.

        Parameters
        ----------
        baskets
            ``Baskets``, or anything that ``Baskets`` accepts, such as lists of labels.
        jobs
            As in ``select``.
        callback
            As in ``select``.

        Returns
        -------
        Mixture
            The new model.
        """
        fitter = EnsembleFitter(self._seed, self._separate_empty, jobs, callback)
        return refit_ensemble(fitter, self._ensemble, self.averaged, check_baskets(baskets, "fit"))

    def __str__(self) -> str:
        suffix = f"; mean of {self.averaged} fits" if self.averaged > 1 else ""
        return " + ".join(map(str, self.candidates)) + suffix


def select(
    train: BasketsLike,
    candidates: Iterable[Candidate] | None = None,
    rng: Seed = None,
    *,
    kernel: str | Parameterization | None = None,
    protocol: str | Solver | None = None,
    components: int | None = None,
    penalty: float | None = None,
    rank: int | None = None,
    separate_empty: bool = True,
    max_average: int = 4,
    folds: int | None = None,
    effort: float | None = None,
    jobs: int = 1,
    callback: Callable[[str], object] | None = None,
) -> Selection:
    """Select a model by cross-validation on ``train``, then fit it to all of ``train``.

    The grouped model is compared with the best candidate of each other kernel family, which a
    coordinate search finds. The best candidate, or an ensemble of several families, is averaged
    over random initializations.

    Parameters
    ----------
    train
        The training data: ``Baskets``, or anything that it accepts, such as lists of labels.
    candidates
        The settings to compare, instead of the search.
    rng
        A seed, a NumPy ``Generator``, or None for a random seed.
    kernel
        A fixed value for this argument of ``fit``. By default the search chooses it.
    protocol
        The solver of the fits of ``kernel``, which is then "symmetric" by default. It must accept a
        penalty and shrinkage.
    components
        A fixed value for this argument of ``fit``. By default the search chooses it.
    penalty
        A fixed value for this argument of ``fit``. By default the search chooses it.
    rank
        As in ``fit``.
    separate_empty
        As in ``fit``.
    max_average
        The maximum number of fits to average.
    folds
        The number of folds of a 5-fold split to evaluate. The default is larger for less data.
    effort
        The search budget, in seconds on one core. Costs are estimated and never measured. The
        default is one grouped fit plus 15 to 60 seconds, depending on the size of ``train``.
    jobs
        The number of cores to use; −1 means all. The result does not depend on it.
    callback
        A function that is called with each progress message.

    Returns
    -------
    Selection
        Its ``model`` is the ``Mixture``, and its ``str`` describes the selected settings.

    Examples
    --------
    >>> import repro
    >>> baskets = [["tea", "jam"]] * 60 + [["beer", "nuts"]] * 40
    >>> candidates = [repro.Candidate("diagonal", 1), repro.Candidate("diagonal", 2)]
    >>> print(repro.select(baskets, candidates, rng=0, max_average=1))
    2 diagonal, penalty 1
    """
    baskets = check_baskets(train, "fit")
    fold_count = _check_fold_count(folds, len(baskets))
    if not (effort is None or effort > 0):
        raise ValueError(f"effort must be a positive number or None, got {effort!r}")
    max_average = check_integer(max_average, "max_average", 1, _MAX_ENSEMBLE_SIZE)
    seed = int(np.random.default_rng(rng).integers(2**32))
    fitter = EnsembleFitter(seed, separate_empty, jobs, callback)
    validator = CrossValidator(baskets, fold_count, fitter)
    # Averaging favours larger, less penalised fits, so candidates are scored as averages too.
    search_repeat_count = int(np.clip(max_average // 4, 1, 4))
    settings = {"components": components, "penalty": penalty}
    if candidates is None:
        fixed_settings = {name: value for name, value in settings.items() if value is not None}
        search = HyperparameterSearch(baskets, validator, search_repeat_count, fixed_settings)
        best_candidates = search.find_best_candidates(kernel, protocol, rank, effort)
    else:
        best_candidates = _check_candidates(
            candidates, kernel=kernel, protocol=protocol, rank=rank, **settings
        )
    members = _select_members(best_candidates, validator, search_repeat_count, max_average)
    repeat_count = max_average // len(members)
    if not _should_average(members, validator, repeat_count, effort or MAX_DEFAULT_EFFORT):
        repeat_count = 1
    fitter.report_progress("the chosen model")
    ensemble = fit_final_ensemble(
        fitter, members, repeat_count, baskets, validator, min(repeat_count, search_repeat_count)
    )
    table = list(validator.results.values())
    return Selection(ensemble.model, members, repeat_count, table, seed, separate_empty, ensemble)


def _check_fold_count(folds: int | None, basket_count: int) -> int:
    """Return the validated ``folds``, or its default for ``basket_count`` baskets."""
    if basket_count < MAX_FOLDS:
        raise ValueError(
            f"train must contain at least {MAX_FOLDS} baskets for cross-validation, got "
            f"{basket_count}; use repro.fit for fewer"
        )
    if folds is None:
        return int(np.clip(round(8000 / basket_count), 1, MAX_FOLDS))
    if check_integer(folds, "folds", 1) > MAX_FOLDS:
        raise ValueError(f"folds must be at most {MAX_FOLDS}, got {folds}")
    return folds


def _check_candidates(candidates: Iterable[Candidate], **settings: object) -> list[Candidate]:
    """Return ``candidates`` as a non-empty list. The search ``settings`` must all be None."""
    for name, value in settings.items():
        if value is not None:
            raise ValueError(
                f"{name} must be None if candidates is given, got {value!r}; set it in each "
                "Candidate, or omit candidates"
            )
    candidate_list = list(candidates)
    if not candidate_list:
        raise ValueError("candidates must be None or contain at least 1 Candidate, got 0")
    return candidate_list


def _select_members(
    candidates: Sequence[Candidate], validator: CrossValidator, repeat_count: int, max_members: int
) -> tuple[Candidate, ...]:
    """Choose the members of the ensemble by greedy forward selection.

    The best candidate comes first. The best of each other family is added if the score improves.
    """
    scores = {
        candidate: validator.score_ensemble([candidate], repeat_count) for candidate in candidates
    }

    def compute_penalized_score(candidate: Candidate) -> float:
        """A non-diagonal kernel is slower, so it must score higher by ``MIN_IMPROVEMENT``."""
        is_diagonal = candidate._parameterization._is_diagonal
        return scores[candidate] - (0.0 if is_diagonal else MIN_IMPROVEMENT)

    ranked_candidates = sorted(scores, key=compute_penalized_score, reverse=True)
    members: tuple[Candidate, ...] = (ranked_candidates[0],)
    best_score = scores[ranked_candidates[0]]
    for candidate in _get_best_per_family(ranked_candidates)[1:max_members]:
        score = validator.score_ensemble([*members, candidate], repeat_count)
        if score > best_score + MIN_IMPROVEMENT:
            members = (*members, candidate)
            best_score = score
    return members


def _should_average(
    members: Sequence[Candidate], validator: CrossValidator, repeat_count: int, effort: float
) -> bool:
    """Return whether to average ``repeat_count`` fits of each of ``members``.

    The fits of a stochastic solver always differ. Other fits may all converge to one optimum, which
    is tested by comparing the average of two fits with a single fit.
    """
    if repeat_count == 1 or any(
        member._create_config().solver._is_stochastic for member in members
    ):
        return True
    if validator.estimate_cost(members, repeat_count) > effort:
        return False
    averaged_score = validator.score_ensemble(members, 2)
    return averaged_score > validator.score_ensemble(members, 1) + MIN_IMPROVEMENT


def _get_best_per_family(ranked_candidates: Sequence[Candidate]) -> tuple[Candidate, ...]:
    """Return the first of ``ranked_candidates`` for each value of ``kernel``, in the same order."""
    best_by_kernel: dict[Hashable, Candidate] = {}
    for candidate in ranked_candidates:
        best_by_kernel.setdefault(candidate._kernel_key, candidate)
    return tuple(best_by_kernel.values())
