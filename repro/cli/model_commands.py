"""The commands ``repro score``, ``repro report`` and ``repro sample``, which use a model file."""

import sys
from pathlib import Path
from typing import Annotated

import typer

import repro
from repro.cli.options import (
    DropUnknownOption,
    ExcludeOption,
    IncludeOption,
    JsonOption,
    ModelFileArgument,
    SeedOption,
)
from repro.cli.output import (
    LIKELIHOOD_SCORE_TITLES,
    RANKING_SCORE_TITLES,
    print_json,
    print_progress,
    print_scores,
)
from repro.cli.path_checks import check_output_file
from repro.cli.reader_options import BasketReader, add_reader_options
lazy from repro.atomic_write import write_text
lazy from repro.cli.item_lookup import resolve_baskets, resolve_items
lazy from repro.io.sample_csv import write_samples
lazy from repro.models.process import DEFAULT_EFFORT


@add_reader_options
def score_baskets(
    reader: BasketReader,
    model: ModelFileArgument,
    baskets: Annotated[
        Path | None, typer.Argument(help="Baskets that the model was not fitted to.")
    ] = None,
    data: Annotated[
        Path | None, typer.Option(help="An alternative to BASKETS, as in `repro report`.")
    ] = None,
    drop_unknown: DropUnknownOption = False,
    seed: SeedOption = 0,
    as_json: JsonOption = False,
) -> None:
    """Score baskets: likelihood, KL, percentile rank, hit rate and AUC."""
    baskets_path = baskets or data
    if baskets_path is None or (baskets and data):
        received_paths = f"{baskets} and --data {data}" if baskets_path else "neither"
        raise ValueError(
            f"exactly one of BASKETS and --data is required, got {received_paths}; "
            "use repro score MODEL BASKETS"
        )
    loaded_model = repro.load(model)
    input_baskets = reader.read_baskets(baskets_path)
    filter_result = resolve_baskets(input_baskets, loaded_model._labels, drop_unknown)
    basket_count = len(filter_result.baskets)
    scores = repro.score(filter_result.baskets, loaded_model, seed)
    if as_json:
        unknown_counts = filter_result.unknown_counts if drop_unknown else {}
        print_json({"baskets": basket_count, **scores, **unknown_counts})
    else:
        row_titles = LIKELIHOOD_SCORE_TITLES | RANKING_SCORE_TITLES
        print_scores({f"{basket_count:,} baskets": scores}, row_titles)


@add_reader_options
def write_report(
    reader: BasketReader,
    model: ModelFileArgument,
    out: Annotated[Path, typer.Option(help="The HTML file to write.")],
    data: Annotated[Path | None, typer.Option(help="Baskets to compare the model with.")] = None,
    title: Annotated[
        str | None, typer.Option(help="The page title; by default the model file's name.")
    ] = None,
    drop_unknown: DropUnknownOption = False,
    as_json: JsonOption = False,
) -> None:
    """Describe a model in one self-contained HTML page."""
    check_output_file(out, model, data)
    loaded_model = repro.load(model)
    baskets = reader.read_baskets(data) if data else None
    if baskets is not None:
        baskets = baskets._relabel(resolve_items(loaded_model._labels, baskets.items))
    if sys.stderr.isatty():
        print_progress("Rendering the report")
    html = repro.report_html(loaded_model, baskets, title or model.name, drop_unknown=drop_unknown)
    write_text(out, html)
    if as_json:
        print_json({"out": str(out)})
    else:
        print(f"Wrote {out}.")


def sample_baskets(
    model: ModelFileArgument,
    count: Annotated[int, typer.Option("--count", "-n", min=1, help="The number of baskets.")] = 1,
    k: Annotated[
        int | None, typer.Option("-k", min=0, help="The basket size, counting --include items.")
    ] = None,
    include: IncludeOption = None,
    exclude: ExcludeOption = None,
    seed: Annotated[
        int | None, typer.Option(min=0, help="The random seed, for reproducible samples.")
    ] = None,
    effort: Annotated[
        float | None, typer.Option(help="The time limit per basket, in approximate seconds.")
    ] = None,
    names: Annotated[bool, typer.Option(help="Add item names, if the model has them.")] = True,
    as_json: JsonOption = False,
) -> None:
    """Draw exact samples. The CSV has a header, then one numbered line per sample."""
    loaded_model = repro.load(model)
    included_items = list(dict.fromkeys(resolve_items(loaded_model._labels, include)))
    excluded_items = resolve_items(loaded_model._labels, exclude)
    conditional_model = loaded_model
    if included_items or excluded_items:
        conditional_model = loaded_model.condition(included_items, excluded_items)
    included_count = len(included_items)
    if k is not None and k < included_count:
        raise ValueError(
            f"-k must be at least the number of --include items ({included_count}), got {k}"
        )
    remaining_size = None if k is None else k - included_count
    try:
        samples = conditional_model.sample(
            count, remaining_size, rng=seed, effort=DEFAULT_EFFORT if effort is None else effort
        )
    except ValueError as error:
        prefix = f"besides {included_count} included item(s), " if included_items else ""
        raise ValueError(f"{prefix}{error}") from None
    baskets = [[*included_items, *sample] for sample in samples]
    item_names = loaded_model.names if names else {}
    if not as_json:
        write_samples(baskets, sys.stdout, item_names)
    elif item_names:
        names_per_basket = [list(map(item_names.get, basket)) for basket in baskets]
        print_json({"samples": baskets, "names": names_per_basket})
    else:
        print_json({"samples": baskets})
