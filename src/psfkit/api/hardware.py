"""The device and the threads that a verb runs on."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from psfkit.errors import UsageError


def choose_device(name: str | None) -> torch.device:
    """Return the device of that name, or without one, the best that is present."""
    if name in (None, "auto"):
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        device = torch.device(str(name))
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise UsageError(f"there is no device {name!r} here; try cpu") from error
    return device


@contextmanager
def thread_limit(threads: int | None) -> Iterator[None]:
    """Run on so many threads, or on as many as torch would."""
    before = torch.get_num_threads()
    if threads is not None and threads < 1:
        raise UsageError(f"the number of threads must be at least 1, not {threads}")
    torch.set_num_threads(threads or before)
    try:
        yield
    finally:
        torch.set_num_threads(before)
