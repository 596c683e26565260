"""The commands ``repro complete``, ``repro pairs`` and ``repro segments``."""

from pathlib import Path
from typing import Annotated, Any

import typer

import repro
from repro.cli.options import (
    BasketFileArgument,
    DropUnknownOption,
    ExcludeOption,
    IncludeOption,
    JsonOption,
    ModelFileArgument,
    SeedOption,
)
from repro.cli.output import escape_nonprintable, format_csv, print_json, print_progress
from repro.cli.path_checks import check_output_file
from repro.cli.reader_options import BasketReader, add_reader_options
lazy from repro.atomic_write import write_text
lazy from repro.cli.item_lookup import resolve_baskets, resolve_items


@add_reader_options
def complete_baskets(
    reader: BasketReader,
    model: ModelFileArgument,
    items: Annotated[
        list[str] | None, typer.Argument(help="The items of the partial basket, by label or name.")
    ] = None,
    include: IncludeOption = None,
    exclude: ExcludeOption = None,
    data: Annotated[
        Path | None,
        typer.Option("--data", "--baskets", help="A file of partial baskets, instead of ITEMS."),
    ] = None,
    top: Annotated[int, typer.Option(min=1, help="The number of items to list per basket.")] = 10,
    drop_unknown: DropUnknownOption = False,
    as_json: JsonOption = False,
) -> None:
    """Recommend further items for a partial basket, or as CSV for a file of partial baskets.

    Each item is listed with the probability that it is the next item.
    """
    basket_items = [*(items or ()), *(include or ())]
    if data and (basket_items or exclude):
        raise ValueError(
            "pass either the items of one basket (ITEMS, --include, --exclude) or --data, not "
            f"both; got {[*basket_items, *(exclude or ())]} and --data {data}"
        )
    if reader.specified_flags and not data:
        raise ValueError(
            f"{reader.specified_flags[0]} applies only with --data FILE, got no --data"
        )
    loaded_model = repro.load(model)
    if len(basket_items) == 1:
        (item,) = basket_items
        if Path(item).is_file() and item not in loaded_model._labels:
            raise ValueError(
                f"ITEMS must be items of the model, got the file {item}; pass it as --data {item}"
            )
    partial_baskets = reader.read_baskets(data) if data else repro.Baskets([basket_items])
    filter_result = resolve_baskets(partial_baskets, loaded_model._labels, drop_unknown)
    unknown_counts = filter_result.unknown_counts if drop_unknown else {}
    if data:
        table = loaded_model.recommend(filter_result.baskets, top)
        if as_json:
            print_json({"recommendations": table.to_dict("records"), **unknown_counts})
        else:
            print(format_csv(table), end="")
        return
    excluded_items = resolve_items(loaded_model._labels, exclude)
    rows = _recommend_for_basket(loaded_model, filter_result.baskets[0], excluded_items, top)
    if as_json:
        print_json({"items": rows, **unknown_counts})
        return
    for row in rows:
        name_suffix = f"  {row['name']}" if "name" in row else ""
        print(escape_nonprintable(f"{row['probability']:.4f}  {row['item']}{name_suffix}"))


def _recommend_for_basket(
    model: Any, included_items: Any, excluded_items: Any, item_count: int
) -> list[dict[str, Any]]:
    model.condition(included_items, excluded_items)  # raises if the condition is impossible
    conditional_model = model.condition(exclude=excluded_items) if excluded_items else model
    table = conditional_model.recommend([included_items], item_count)
    table = table.drop(columns=["basket", "rank"]).rename(columns={"score": "probability"})
    return list(table.to_dict("records"))


@add_reader_options
def list_pairs(
    reader: BasketReader,
    model: ModelFileArgument,
    baskets: BasketFileArgument,
    top: Annotated[int, typer.Option(min=1, help="The number of pairs of each type.")] = 10,
    per_item: Annotated[
        int, typer.Option(min=1, help="The maximum number of those pairs per item.")
    ] = 2,
    drop_unknown: DropUnknownOption = False,
    as_json: JsonOption = False,
) -> None:
    """List as CSV the complements and substitutes that the baskets support."""
    loaded_model = repro.load(model)
    input_baskets = reader.read_baskets(baskets)
    filter_result = resolve_baskets(input_baskets, loaded_model._labels, drop_unknown)
    table = repro.pairs(loaded_model, filter_result.baskets, top, per_item)
    if as_json:
        unknown_counts = filter_result.unknown_counts if drop_unknown else {}
        print_json({"pairs": table.to_dict("records"), **unknown_counts})
    else:
        print(format_csv(table), end="")


@add_reader_options
def segment_baskets(
    reader: BasketReader,
    baskets: BasketFileArgument,
    count: Annotated[
        int | None,
        typer.Option(min=1, help="The number of segments; selected automatically by default."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="A CSV file to write, with each basket's segment.")
    ] = None,
    seed: SeedOption = 0,
    as_json: JsonOption = False,
) -> None:
    """Cluster baskets into a few distinct segments, and describe each."""
    if out:
        check_output_file(out, baskets)
    segments = repro.segments(reader.read_baskets(baskets), count, seed)
    assignments = segments.assignments.reset_index()
    if out:
        write_text(out, format_csv(assignments))
        print_progress(f"Wrote {out}.")
    if as_json:
        print_json(
            {
                "segments": segments.table.reset_index().to_dict("records"),
                "stability": segments.stability,
                "assignments": assignments.to_dict("records"),
            }
        )
    else:
        print("\n".join(map(escape_nonprintable, str(segments).split("\n"))))
