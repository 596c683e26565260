"""The command-line flags for the options of ``read_baskets``, and a reader that applies them."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

import repro
from repro.cli.output import print_progress
from repro.cli.path_checks import check_outside_inputs
lazy from repro.data.formatting import format_values

_PREVIEW_BASKET_COUNT = 3
# The type and the help text of the flag for each option of ``read_baskets``.
_READER_FLAGS: dict[str, tuple[Any, str]] = {
    "basket_column": (
        list[str],
        "The column of basket ids: a name or a 1-based index; repeatable.",
    ),
    "no_basket_column": (bool, "No column contains basket ids."),
    "item_column": (str, "The column of items, or of lists of items."),
    "name_column": (str, "The column of item names."),
    "names": (Path, "A file of item codes and their names."),
    "count_column": (str, "The column with each basket's number of occurrences."),
    "ignore_column": (list[str], "A column that contains no items; repeatable."),
    "item_separator": (str, "The delimiter between items within a cell, or none."),
    "layout": (str, "lines, long or matrix."),
    "header": (bool, "Whether the file has a header row."),
    "missing": (str, "The text that denotes a missing value, such as NA."),
    "present_value": (str, "The matrix cell value that indicates a present item, such as yes."),
    "fill_down": (bool, "A row with no basket id belongs to the basket of the previous row."),
    "drop_incomplete": (bool, "Drop and count rows that lack a basket id or an item."),
    "keep_blank_rows": (bool, "Whether blank rows are empty baskets."),
    "separator": (str, "comma, semicolon, tab, pipe, space, none or one character."),
    "quotes": (bool, "Whether cells can be quoted."),
    "encoding": (str, "The text encoding, if it is not UTF-8."),
    "sheet": (str, "The sheet of a workbook."),
    "skip_rows": (int, "The number of leading rows to skip."),
}
# Typer generates a --no-... flag for every boolean option except these.
_FLAGS_WITHOUT_NEGATION = "no_basket_column", "fill_down", "drop_incomplete"


class BasketReader:
    """Reads basket files with the options in ``flag_values``, and prints how each was parsed."""

    def __init__(self, flag_values: dict[str, Any]) -> None:
        specified_values = {
            name: value for name, value in flag_values.items() if value not in (None, [])
        }
        self.specified_flags = [
            format_flag(f"no_{name}" if value is False else name)
            for name, value in specified_values.items()
        ]
        self._options = _to_reader_options(specified_values)

    def read_baskets(self, path: Path) -> Any:
        baskets: Any = repro.read_baskets(path, **self._options)
        names_clause = f", {len(baskets.names):,} with names" if baskets.names else ""
        print_progress(
            f"Read {len(baskets):,} baskets of {len(baskets.items):,} items{names_clause}, "
            f"from {path}"
        )
        lines = str(baskets.reading).splitlines()
        preview_baskets = baskets[:_PREVIEW_BASKET_COUNT]
        for basket_id, basket in zip(preview_baskets.ids, preview_baskets, strict=True):
            title = f"Basket {basket_id!r}" if "basket" in baskets.reading.columns else "Basket"
            lines.append(f"{title}: {format_values(basket) or 'empty'}")
        print_progress("\n".join(f"  {line}" for line in lines))
        return baskets


def add_reader_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the reader's flags to ``command``, whose first parameter receives a ``BasketReader``."""

    @functools.wraps(command)
    def wrapper(**arguments: Any) -> None:
        flag_values = {name: arguments.pop(name) for name in _READER_FLAGS}
        output_path = arguments.get("out")
        names_path = flag_values["names"]
        if output_path and names_path:  # ``command`` does not receive --names, so cannot check it
            check_outside_inputs(output_path, names_path)
        command(BasketReader(flag_values), **arguments)

    parameters = list(inspect.signature(command).parameters.values())[1:]
    parameters += map(_create_parameter, _READER_FLAGS)
    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper


def format_flag(parameter_name: str) -> str:
    return "--" + parameter_name.replace("_", "-")


def _create_parameter(name: str) -> inspect.Parameter:
    value_type, help_text = _READER_FLAGS[name]
    explicit_flags = [format_flag(name)] if name in _FLAGS_WITHOUT_NEGATION else []
    metavar = "COLUMN" if name.endswith("_column") and value_type is not bool else None
    option = typer.Option(*explicit_flags, help=help_text, metavar=metavar)
    annotation: Any = Annotated[value_type | None, option]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


def _to_reader_options(flag_values: dict[str, Any]) -> dict[str, Any]:
    options = dict(flag_values)
    if options.pop("no_basket_column", False):
        if "basket_column" in options:
            raise ValueError(
                "--basket-column and --no-basket-column are mutually exclusive, got "
                f"--basket-column {options['basket_column'][0]} and --no-basket-column"
            )
        options["basket_column"] = False
    for name, value in options.items():
        if name.endswith("_column") and value:
            is_repeatable = isinstance(value, list)
            options[name] = (
                list(map(_parse_column, value)) if is_repeatable else _parse_column(value)
            )
    options["ignore_columns"] = options.pop("ignore_column", ())
    return options


def _parse_column(text: str) -> str | int:
    return int(text) if text.isdecimal() else text
