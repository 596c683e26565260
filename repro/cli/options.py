"""Typer arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

ModelFileArgument = Annotated[Path, typer.Argument(help="A model file written by `repro fit`.")]
BasketFileArgument = Annotated[
    Path, typer.Argument(help="A file with one basket per line, a long table or a matrix.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
IncludeOption = Annotated[
    list[str] | None, typer.Option(help="An item that the basket must contain; repeatable.")
]
ExcludeOption = Annotated[
    list[str] | None, typer.Option(help="An item that the basket must not contain; repeatable.")
]
SeedOption = Annotated[int, typer.Option(min=0, help="The random seed.")]
DropUnknownOption = Annotated[
    bool, typer.Option("--drop-unknown", help="Drop and count items that are not in the model.")
]
