"""The ``repro run`` command."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

from repro.cli.output import print_progress
from repro.cli.path_checks import check_outside_inputs
from repro.cli.reader_options import BasketReader, add_reader_options, format_flag
lazy from repro.learning.problem import MemoryLimitError
lazy from repro.learning.riemannian.geometries import GEOMETRIES
lazy from repro.learning.riemannian.solver import BACKENDS, OPTIMIZERS
lazy from repro.learning.solvers.registry import PROTOCOLS
lazy from repro.numerics.validation import check_choice
lazy from repro.study.launch import launch_experiments
lazy from repro.study.settings import PAPER_ITEM_COUNT, parse_model_name

MAX_SEED_COUNT = 10_000
EXPERIMENTS = (
    "table2",
    "figure1",
    "protocols",
    "geometry",
    "optimum",
    "claims",
    "truncation",
    "recovery",
    "model_size",
    "best_model",
    "registries",
    "theorems",
)
# These are too slow to be included in "all".
OPTIONAL_EXPERIMENTS = "density", "baselines"
# The options that reduce an experiment's memory use. The other experiments have none.
_MEMORY_SUGGESTIONS = {
    "table2": "use a smaller --top, or --models with fewer components",
    "figure1": "use a smaller --top",
}


@add_reader_options
def run_study(
    reader: BasketReader,
    name: Annotated[
        str,
        typer.Argument(
            help=f"all, one of its experiments ({', '.join(EXPERIMENTS)}), density or baselines."
        ),
    ],
    out: Annotated[
        Path | None,
        typer.Option(help="The directory for results/ and figures/; by default the checkout."),
    ] = None,
    jobs: Annotated[
        int | None, typer.Option(min=1, help="The number of processes; by default one per core.")
    ] = None,
    quick: Annotated[
        bool, typer.Option("--quick", help="Use fewer seeds, and write to quick/.")
    ] = False,
    data: Annotated[
        Path | None,
        typer.Option(help="A copy of the data, or its directory; implies --require-data."),
    ] = None,
    require_data: Annotated[
        bool, typer.Option("--require-data", help="Fail if the real data is unavailable.")
    ] = False,
    scheduler: Annotated[str | None, typer.Option(help="The address of a Dask scheduler.")] = None,
    protocol: Annotated[
        str | None, typer.Option(help="paper, corrected, converged, picard, mm or em.")
    ] = None,
    geometry: Annotated[
        str | None,
        typer.Option(
            help="paper, corrected, affine-invariant, bures-wasserstein, grassmann or stiefel."
        ),
    ] = None,
    optimizer: Annotated[
        str | None,
        typer.Option(
            "--optimizer",
            "--optimiser",
            help="steepest-descent, conjugate-gradient, l-bfgs or trust-regions.",
        ),
    ] = None,
    precondition: Annotated[
        bool,
        typer.Option(
            "--precondition", help="Rescale steps so that low-weight components converge as fast."
        ),
    ] = False,
    rank: Annotated[
        int | None, typer.Option(min=1, help="A fixed kernel rank, for bures-wasserstein.")
    ] = None,
    penalty: Annotated[
        float | None, typer.Option(min=0, help="Pseudo-counts per component; 0 by default.")
    ] = None,
    backend: Annotated[str | None, typer.Option(help="numba or autograd.")] = None,
    models: Annotated[
        str | None, typer.Option(help="A list of dpp, nonsymmetric, t2, t3 and so on, for any t.")
    ] = None,
    seeds: Annotated[
        str | None, typer.Option(help="A count (3 is seeds 0 to 2), or a list: 4,7 or 5-5.")
    ] = None,
    top: Annotated[
        int | None,
        typer.Option(min=1, help="The number of most frequent items to keep; 20 by default."),
    ] = None,
    split_seed: Annotated[
        int | None, typer.Option(min=0, help="The seed of the train/test split.")
    ] = None,
    baskets: Annotated[
        Path | None, typer.Option(help="A basket file to use instead of Online Retail.")
    ] = None,
) -> None:
    """Run an experiment of the study, resuming where it stopped.

    The options from --protocol on apply to table2 and figure1. Those after --baskets specify how
    to read that file.
    """
    name = name.replace("-", "_")
    check_choice("the experiment", name, ["all", *EXPERIMENTS, *OPTIONAL_EXPERIMENTS])
    settings = {
        "protocol": protocol,
        "geometry": geometry,
        "optimizer": optimizer,
        "precondition": precondition or None,
        "rank": rank,
        "penalty": penalty,
        "backend": backend,
        "models": None if models is None else _parse_models(models),
        "seeds": None if seeds is None else _parse_seeds(seeds),
        "top": top,
        "split_seed": split_seed,
    }
    setting_overrides = {key: value for key, value in settings.items() if value is not None}
    _check_overrides(name, setting_overrides, baskets)
    if baskets is not None and data is not None:
        raise ValueError(
            "--data (a copy of Online Retail) and --baskets are mutually exclusive, got "
            f"--data {data} and --baskets {baskets}"
        )
    if baskets is None and reader.specified_flags:
        raise ValueError(
            f"{reader.specified_flags[0]} applies only with --baskets FILE, got no --baskets"
        )
    if out is not None:
        check_outside_inputs(out, baskets)
    custom_baskets = None if baskets is None else reader.read_baskets(baskets)
    item_count = top or PAPER_ITEM_COUNT
    if custom_baskets is not None and len(custom_baskets.items) > item_count:
        print_progress(f"Keeping the {item_count} most frequent items; --top changes that number.")
    try:
        launch_experiments(
            EXPERIMENTS if name == "all" else [name],
            out,
            setting_overrides,
            custom_baskets=custom_baskets,
            data_path=data,
            requires_data=require_data or data is not None,
            is_quick=quick,
            jobs=jobs or -1,
            scheduler=scheduler,
        )
    except MemoryLimitError as error:
        suggestion = _MEMORY_SUGGESTIONS.get(name, "run it with more memory")
        raise MemoryLimitError(error.requirement, suggestion) from None


def _check_overrides(
    experiment_name: str, overrides: dict[str, Any], baskets_path: Path | None
) -> None:
    flags = [format_flag(key) for key in overrides] + (["--baskets"] if baskets_path else [])
    if flags and experiment_name not in ("table2", "figure1"):
        raise ValueError(
            f"{flags[0]} applies to the experiments table2 and figure1 only, "
            f"got {experiment_name!r}"
        )
    if experiment_name == "figure1" and overrides.get("models", ("t2",)) != ("t2",):
        raise ValueError(
            f"--models must be t2 for figure1, got {','.join(overrides['models'])}; other models "
            "apply to `repro run table2`"
        )
    solver_keys = [key for key in ("geometry", "optimizer", "precondition") if key in overrides]
    if "protocol" in overrides and solver_keys:
        raise ValueError(
            f"--protocol {overrides['protocol']} determines the geometry and the optimizer, so it "
            f"conflicts with {format_flag(solver_keys[0])}; pass either --protocol, or "
            "--geometry, --optimizer and --precondition"
        )
    choices_by_setting: dict[str, Any] = {
        "protocol": PROTOCOLS,
        "geometry": GEOMETRIES,
        "optimizer": OPTIMIZERS,
        "backend": BACKENDS,
    }
    for key in sorted(choices_by_setting.keys() & overrides.keys()):
        check_choice(format_flag(key), overrides[key], choices_by_setting[key])


def _parse_models(text: str) -> tuple[str, ...]:
    model_names = set(re.split(r"[,\s]+", text.strip()))
    return tuple(sorted(model_names, key=parse_model_name))


def _parse_seeds(text: str) -> tuple[int, ...]:
    seed_ranges = []
    if text.isdecimal():
        seed_ranges = [range(int(text))]
    elif re.fullmatch(r"\d+(-\d+)?(,\d+(-\d+)?)*", text):
        seed_ranges = [
            range(int(first_seed), int(last_seed or first_seed) + 1)
            for first_seed, last_seed in re.findall(r"(\d+)(?:-(\d+))?", text)
        ]
    if not seed_ranges or not all(seed_ranges):
        raise ValueError(
            f"--seeds must be a count such as 3, or a list such as 4,7 or 5-9, got {text!r}"
        )
    if sum(seed_range.stop - seed_range.start for seed_range in seed_ranges) > MAX_SEED_COUNT:
        raise ValueError(
            f"--seeds {text} exceeds the limit of {MAX_SEED_COUNT:,} seeds; "
            "for the single seed N, write N-N"
        )
    return tuple(sorted({seed for seed_range in seed_ranges for seed in seed_range}))
