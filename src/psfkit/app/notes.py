"""What the library has to tell, gathered for one piece of work."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class _Gathering(logging.Handler):
    def __init__(self, notes: list[str]) -> None:
        super().__init__()
        self.notes, self.thread = notes, threading.get_ident()

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self.thread:
            self.notes.append(record.getMessage())


@contextmanager
def noted(notes: list[str]) -> Iterator[None]:
    """Add the calling thread's messages to `notes`."""
    log, handler = logging.getLogger("psfkit"), _Gathering(notes)
    if not log.level:
        log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
