"""Messages and progress, both on stderr."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from unicodedata import category

from psfkit.errors import PsfkitError, UsageError


def plain(text: object) -> str:
    """Return text that a terminal only displays: control characters become escapes."""
    return "".join(ascii(c)[1:-1] if category(c) in ("Cc", "Cs") else c for c in str(text))


def say(message: str) -> None:
    sys.stderr.write(plain(message) + "\n")


@contextmanager
def reported() -> Iterator[None]:
    """Say what is wrong with one input and go on. Wrong usage stops the run."""
    try:
        yield
    except UsageError:
        raise
    except PsfkitError as error:
        say(str(error))


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(f"{self.name}: {record.getMessage()}")


@contextmanager
def about(subject: object) -> Iterator[None]:
    """Show what the library has to tell, under the name of what it is working on."""
    log, handler = logging.getLogger("psfkit"), _Messages()
    handler.name = str(subject)
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float], None]]:
    """Yield a function that takes the share that is done. Only a terminal shows a bar."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(plain(title), total=1)
        yield lambda done: bar.update(task, completed=done)


class Failures:
    """Says each input's failure as it comes, and keeps the exit status."""

    status = 0

    def __call__(self, error: Exception) -> None:
        say(str(error))
        self.status = 1
