"""`psfkit serve`."""

from contextlib import suppress
from typing import Annotated

from typer import Option

from psfkit.app import web
from psfkit.app.cli.console import say


def serve(
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free one.")] = 8000,
) -> None:
    """Correct photos, profile a lens or serve an eye in a browser on this machine."""
    with suppress(KeyboardInterrupt):
        web.serve(port, lambda address: say(f"open {address} in a browser; Ctrl+C stops it"))
