"""``compare``: the rows of Table 2 for any settings, fitting functions and baskets."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from repro.data.baskets import Baskets
from repro.data.conversion import BasketsLike, check_baskets
from repro.learning.config import FitConfig
from repro.learning.convergence import ConvergenceWarning
from repro.learning.fit import fit
from repro.learning.result import FitResult
from repro.models.external_model import ScorableModel
from repro.numerics.validation import check_integer
from repro.study.executor import Task, execute_tasks
from repro.study.run_metrics import build_run_row, build_runs_table

type FitFunction = Callable[[Baskets, np.random.Generator], ScorableModel | FitResult]
type ModelSpec = Mapping[str, Any] | FitFunction

_SETTING_NAMES = [field.name for field in fields(FitConfig)]


def compare(
    train: BasketsLike,
    test: BasketsLike,
    models: Mapping[str, ModelSpec],
    seeds: int | Iterable[int] = 20,
    jobs: int = -1,
) -> pd.DataFrame:
    """Fit each of ``models`` with each of ``seeds``, and score it on ``train`` and ``test``.

    Parameters
    ----------
    train
        The training baskets: ``Baskets``, or any input that it accepts, such as lists of labels.
    test
        The test baskets.
    models
        A dict from names to dicts of ``fit``'s arguments, or to functions ``(train, rng)``. A
        function returns a ``FitResult``, or any object with ``items`` and ``log_prob``.
    seeds
        The number of seeds, or a list of seeds.
    jobs
        The number of processes, by default one per core. The results do not depend on it.

    Returns
    -------
    pandas.DataFrame
        One row per run, with the columns of Table 2's runs.csv.

    Examples
    --------
    >>> import repro
    >>> baskets = [["tea", "jam"]] * 60 + [["beer", "nuts"]] * 40
    >>> models = {"t1": {"components": 1}, "t2": {"components": 2}}
    >>> runs = repro.compare(baskets, baskets, models, seeds=2, jobs=1)
    >>> runs.groupby("model").test_kl.mean().idxmin()
    't2'
    """
    train = check_baskets(train, "fit")
    test = check_baskets(test, "score", train._labels)
    if not isinstance(seeds, Iterable):
        seeds = range(check_integer(seeds, "seeds", 1))
    seeds = [check_integer(seed, "a seed") for seed in seeds]
    if not isinstance(models, Mapping) or not models:
        raise ValueError(
            f"models must be a non-empty dict such as {{'t6': {{'components': 6}}}}, got {models!r}"
        )
    if not seeds:
        raise ValueError(f"seeds must contain at least one seed, got {seeds}")

    # All settings are validated first, so that an invalid one does not waste the other runs.
    tasks: list[Task[dict[str, Any]]] = []
    bytes_per_task = 0.0
    for name, model_spec in models.items():
        if callable(model_spec):
            protocol = "custom"
        else:
            config = FitConfig(**_check_settings(name, model_spec))
            protocol = str(config.solver)
            bytes_per_task = max(bytes_per_task, config.create_problem(train).memory_bytes)
        for seed in seeds:
            tags = {"protocol": protocol, "model": name, "seed": seed}
            tasks.append(partial(_fit_and_score, tags, model_spec, train, test))

    rows_by_index = dict(execute_tasks(dict(enumerate(tasks)), "Fitting", jobs, bytes_per_task))
    return build_runs_table([rows_by_index[index] for index in range(len(tasks))])


def _check_settings(name: str, settings: object) -> Mapping[str, Any]:
    if not isinstance(settings, Mapping):
        raise ValueError(
            f"models[{name!r}] must be a dict of fit's arguments or a function (train, rng), "
            f"got {settings!r}"
        )
    for key in settings:
        if key not in _SETTING_NAMES:
            raise ValueError(
                f"the keys of models[{name!r}] must be among {', '.join(_SETTING_NAMES)}, "
                f"got {key!r}"
            )
    return settings


def _fit_and_score(
    tags: dict[str, Any], model_spec: ModelSpec, train: Baskets, test: Baskets
) -> dict[str, Any]:
    """Return the row of one run. The model stays in the worker, since it may not be picklable."""
    rng = np.random.default_rng(tags["seed"])
    try:
        # The row reports the stop reason and the weights, so a ConvergenceWarning is redundant.
        # The filter also applies to calls of ``fit`` inside a user's function.
        with (
            threadpool_limits(1),
            warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
        ):
            if callable(model_spec):
                fit_output = model_spec(train, rng)
            else:
                fit_output = fit(train, rng=rng, **model_spec)
            return tags | build_run_row(fit_output, train, test, include_weights=True)
    except Exception as error:
        error.add_note(f"This was in the run of {tags['model']!r} with seed {tags['seed']}.")
        raise
