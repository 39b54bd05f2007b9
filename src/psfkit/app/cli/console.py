"""Messages and progress, both on stderr."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


def plain(text: object) -> str:
    """Return text that a terminal only displays: control characters become escapes."""
    return "".join(c if c.isprintable() or c.isspace() and c > "\x85" else ascii(c)[1:-1] for c in str(text))


def say(message: str) -> None:
    print(plain(message), file=sys.stderr)


class Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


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
