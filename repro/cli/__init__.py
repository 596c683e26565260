"""The ``repro`` command. Subcommands import their dependencies lazily, so --help is fast."""

import sys
from collections.abc import Sequence
from pathlib import Path

import typer

from repro.cli import experiments, fitting, model_commands, recommend_commands
from repro.cli.terminal import InterruptHandler, configure_streams
from repro.data.errors import ReadingError
from repro.io.options import format_flags

_SIGINT_EXIT_STATUS = 130

app = typer.Typer(
    help="Mixtures of determinantal point processes: replicate the paper, or fit your own baskets.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("run")(experiments.run_study)
app.command("fit")(fitting.fit_model)
app.command("score")(model_commands.score_baskets)
app.command("report")(model_commands.write_report)
app.command("sample")(model_commands.sample_baskets)
app.command("complete")(recommend_commands.complete_baskets)
app.command("pairs")(recommend_commands.list_pairs)
app.command("segments")(recommend_commands.segment_baskets)


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    configure_streams()
    with InterruptHandler() as interrupt_handler:
        try:
            exit_status = app(arguments, prog_name="repro", standalone_mode=False)
            print(end="", flush=True)  # a write error in buffered output must set the exit status
        except BaseException as error:
            if interrupt_handler.is_interrupted:
                exit_status = _SIGINT_EXIT_STATUS
            else:
                exit_status = _report_error(error)
    if exit_status == _SIGINT_EXIT_STATUS and arguments[0] == "run":
        print("Stopped. Finished runs are saved: the same command resumes.", file=sys.stderr)
    elif exit_status == _SIGINT_EXIT_STATUS:
        print("Stopped.", file=sys.stderr)
    sys.exit(exit_status)


def run_script(path: str) -> None:
    """Call `repro run` for the experiment script at ``path``, with this process's arguments."""
    main(["run", Path(path).stem, *sys.argv[1:]])


def _report_error(error: BaseException) -> int:
    """Print ``error`` as one line and return the exit status, or re-raise an internal error."""
    exit_status = 1
    if isinstance(error, typer.TyperException):
        message = error.format_message()
        exit_status = 2
    elif isinstance(error, ReadingError):
        message = error.format_message(format_flags)
    elif isinstance(error, OSError) and error.filename:
        message = f"{error.filename}: {error.strerror}"
    elif isinstance(error, OSError | ValueError | MemoryError):
        message = str(error) or "out of memory"
    else:
        raise error
    print("error:", " ".join(message.splitlines()), file=sys.stderr)
    return exit_status
