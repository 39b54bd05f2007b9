"""The device and the threads that a verb runs on."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from psfkit.errors import UsageError
from psfkit.optics.threads import own_threads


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
def learning(threads: int | None, seed: int) -> Iterator[None]:
    """Compute with gradients, whatever the caller has set, and with random draws of one's own."""
    if abs(seed) >= 2**32:
        raise UsageError(f"the seed must be under {2**32}, not {seed}")
    with (
        computing(threads),
        torch.inference_mode(False),
        torch.enable_grad(),
        torch.random.fork_rng(),
    ):
        torch.manual_seed(seed)
        yield


@contextmanager
def computing(threads: int | None) -> Iterator[None]:
    """Run on so many threads, or on as many as torch would; lack of memory is a MemoryError."""
    if threads is not None and threads < 1:
        raise UsageError(f"the number of threads must be at least 1, not {threads}")
    try:
        with own_threads(threads):
            yield
    except RuntimeError as error:
        # The CPU's allocator has no error type of its own.
        if isinstance(error, torch.OutOfMemoryError) or "allocate memory" in str(error):
            raise MemoryError(str(error)) from error
        raise
