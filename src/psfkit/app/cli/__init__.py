"""The `psfkit` command. Nothing here imports torch until a command has good options."""

from typing import Annotated

import typer

import psfkit
from psfkit.app.cli import (
    adapt,
    estimate,
    evaluate,
    export,
    eye,
    measuring,
    photos,
    profile,
    report,
    serve,
    study,
    train,
    tune,
)
from psfkit.app.cli.console import say
from psfkit.app.cli.process import tune_process
from psfkit.errors import PsfkitError, UsageError

app = typer.Typer(
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    add_completion=False,
    no_args_is_help=True,
)
for command in (
    photos.correct,
    estimate.estimate,
    measuring.chart,
    measuring.calibrate,
    report.report,
    measuring.sfr,
    eye.precompensate,
    photos.simulate,
    evaluate.evaluate,
    tune.tune,
    adapt.adapt,
    train.train,
    export.export,
    serve.serve,
):
    app.command()(command)
app.add_typer(profile.app, name="profile")
app.add_typer(study.app, name="study")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"psfkit {psfkit.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Measure optical blur and undo it."""


def main(arguments: list[str] | None = None) -> None:
    """Run the command, and exit with 0 if done, 1 if an input failed or 2 for wrong usage."""
    tune_process()
    try:
        app(arguments, prog_name="psfkit")
    except PsfkitError as error:
        say(str(error))
        raise SystemExit(2 if isinstance(error, UsageError) else 1) from None
