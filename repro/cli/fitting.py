"""The ``repro fit`` command."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer

import repro
from repro.cli.options import BasketFileArgument, DropUnknownOption, JsonOption, SeedOption
from repro.cli.output import (
    LIKELIHOOD_SCORE_TITLES,
    RANKING_SCORE_TITLES,
    print_json,
    print_progress,
    print_scores,
)
from repro.cli.path_checks import check_output_file, check_test_path
from repro.cli.reader_options import BasketReader, add_reader_options
lazy from repro import evaluation
lazy from repro.cli.item_lookup import resolve_baskets

_TEST_FRACTION = 0.2
_MIN_BASKET_COUNT = 7
# The part of each test basket that a ranking score hides.
_HIDDEN_PART_BY_SCORE = {"hit_rate": "one item", "half_basket_recall": "half the basket"}


@add_reader_options
def fit_model(
    reader: BasketReader,
    baskets: BasketFileArgument,
    out: Annotated[Path, typer.Option(help="The model file to write.")],
    test: Annotated[
        Path | None, typer.Option(help="Test baskets to score on, instead of a held-out 20%.")
    ] = None,
    top: Annotated[
        int | None, typer.Option(min=1, help="Keep only this many of the most frequent items.")
    ] = None,
    drop_unknown: DropUnknownOption = False,
    kernel: Annotated[
        str | None,
        typer.Option(
            help="grouped, symmetric, nonsymmetric, diagonal, low-rank or low-rank-nonsymmetric."
        ),
    ] = None,
    components: Annotated[
        int | None, typer.Option(min=1, help="The number of components; disables averaging.")
    ] = None,
    rank: Annotated[
        int | None,
        typer.Option(min=1, help="The rank of low-rank kernels (4) or of a grouped model (32)."),
    ] = None,
    penalty: Annotated[
        float | None, typer.Option(min=0, help="Pseudo-counts per component.")
    ] = None,
    effort: Annotated[
        float | None, typer.Option(help="The budget of the model search, in approximate seconds.")
    ] = None,
    separate_empty: Annotated[
        bool, typer.Option(help="Fit the probability of the empty basket separately.")
    ] = True,
    jobs: Annotated[
        int | None, typer.Option(min=1, help="The number of cores to use; all by default.")
    ] = None,
    seed: SeedOption = 0,
    as_json: JsonOption = False,
) -> None:
    """Fit a mixture to baskets. Unspecified settings are selected by validation.

    The printed scores are for --test, or else for a held-out 20% of the baskets. The saved model
    is fitted to all the baskets, and its likelihood on them is at least that of the scored model.
    """
    if test is not None:
        check_test_path(test, baskets)
    check_output_file(out, baskets, test)
    input_baskets = reader.read_baskets(baskets)
    test_baskets = None if test is None else reader.read_baskets(test)
    if test_baskets is not None and _have_same_baskets(input_baskets, test_baskets):
        raise ValueError(
            f"--test {test} has the same baskets as the training input {baskets}; pass different "
            "baskets, or omit --test to hold out 20%"
        )
    if top is not None and top < len(input_baskets.items):
        input_baskets = input_baskets.top(top)
        drop_unknown = True  # the removed items must be dropped from --test too
        empty_count = (input_baskets.sizes == 0).sum()
        print_progress(
            f"Kept the {top:,} most frequent items; {empty_count:,} basket(s) contain none of them"
        )
    basket_count = len(input_baskets)
    if basket_count < _MIN_BASKET_COUNT:
        raise ValueError(
            f"{baskets} must have at least {_MIN_BASKET_COUNT} baskets for validation, got "
            f"{basket_count}; repro.fit in Python accepts fewer"
        )
    if test_baskets is None:
        train_baskets, test_baskets = input_baskets.split(_TEST_FRACTION, rng=seed)
        unknown_counts = {}
    else:
        filter_result = resolve_baskets(test_baskets, input_baskets._labels, drop_unknown)
        train_baskets = input_baskets
        test_baskets = filter_result.baskets
        unknown_counts = filter_result.unknown_counts
    selection = repro.select(
        train_baskets,
        rng=seed,
        kernel=kernel,
        components=components,
        rank=rank,
        penalty=penalty,
        max_average=1 if components else 4,
        effort=effort,
        separate_empty=separate_empty,
        jobs=jobs or -1,
        callback=_print_fit_progress,
    )
    final_model = selection.model
    if test is None:
        print_progress("Fitting the selected model to all baskets")
        final_model = selection.refit(input_baskets, jobs or -1, _print_fit_progress)
    repro.save(final_model, out)  # before scoring, so that a failure there does not lose the fit
    print_progress(f"Wrote {out}. Scoring the held-out baskets")
    scores = _compute_scores(selection.model, train_baskets, test_baskets, seed)
    if as_json:
        summary = {
            "out": str(out),
            "choice": str(selection),
            "baskets": basket_count,
            "items": len(input_baskets.items),
            "held_out_baskets": len(test_baskets),
        }
        print_json({**summary, **unknown_counts, **scores})
        return
    print(f"Chose {selection}.\nOn {len(test_baskets):,} held-out baskets:")
    _print_comparison(scores)
    if test is None and final_model is selection.model:
        print(f"Saved {out}, the scored model: a fit to all {basket_count:,} baskets was worse.")
    else:
        print(f"Saved {out}, fitted to all {basket_count:,} baskets of {baskets}.")


def _have_same_baskets(train: repro.Baskets, test: repro.Baskets) -> bool:
    """Return whether ``train`` equals ``test``, ignoring all order and any empty baskets."""
    if train.sizes.sum() != test.sizes.sum():
        return False
    return _count_baskets(train) == _count_baskets(test)


def _count_baskets(baskets: repro.Baskets) -> Counter[frozenset[str]]:
    # File formats differ in whether they preserve empty baskets and the types of labels.
    return Counter(frozenset(map(str, basket)) for basket in baskets if basket)


def _compute_scores(model: Any, train: Any, test: Any, seed: int) -> dict[str, dict[str, float]]:
    """Return the scores on ``test`` of ``model`` and of three baselines fitted to ``train``."""
    scores = {
        "model": repro.score(test, model, seed),
        "independent": repro.score(test, evaluation.independent_baseline(train), seed),
    }
    baseline_rankers = {
        "popularity": evaluation.popularity_ranker(train),
        "cooccurrence": evaluation.cooccurrence_ranker(train),
    }
    for name, ranker in baseline_rankers.items():
        scores[name] = evaluation.ranking_scores(test, ranker, seed)
    for name, ranker in {"model": evaluation.model_ranker(model), **baseline_rankers}.items():
        scores[name]["half_basket_recall"] = evaluation.half_basket_recall(test, ranker, rng=seed)
    return scores


def _print_comparison(scores: dict[str, dict[str, float]]) -> None:
    model_scores = scores["model"]
    print_scores(
        {"model": model_scores, "independent items": scores["independent"]}, LIKELIHOOD_SCORE_TITLES
    )
    baselines = {"popularity": scores["popularity"], "co-occurrence": scores["cooccurrence"]}
    row_titles = RANKING_SCORE_TITLES | {"half_basket_recall": "half-basket recall (%)"}
    print_scores({"model": model_scores, **baselines}, row_titles)
    for name, baseline_scores in baselines.items():
        for key, hidden_part in _HIDDEN_PART_BY_SCORE.items():
            if baseline_scores[key] > model_scores[key]:
                print(f"With {hidden_part} hidden, {name} recommends better than the model.")


def _print_fit_progress(description: str) -> None:
    print_progress(f"Fitting {description}")
