"""CPU threads: a limit that holds for one caller alone, and workers that use one core each."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

import torch

_SETTING, _OWN = threading.Lock(), threading.local()


def _set_own_threads(count: int | None) -> int:
    """Set how many threads torch uses for the calling thread, and return how many it used.

    `set_num_threads` also sets what every new thread starts with, so another thread puts that back.
    """
    with _SETTING:
        before = torch.get_num_threads()
        if count not in (None, before):
            with ThreadPoolExecutor(1) as other:
                shared = other.submit(torch.get_num_threads).result()
                torch.set_num_threads(count or before)
                other.submit(torch.set_num_threads, shared).result()
    return before


@contextmanager
def own_threads(count: int | None) -> Iterator[None]:
    """Run the calling thread's operations on so many threads, or on as many as torch would."""
    before, limits, mine = _set_own_threads(count), vars(_OWN).setdefault("limits", []), object()
    limits.append(mine)
    try:
        yield
    finally:
        # An error leaves generators suspended, and their limits then end after the outer ones.
        if mine in limits:
            del limits[limits.index(mine) :]
            _set_own_threads(before)


def workers_on(device: torch.device) -> int:
    return torch.get_num_threads() if device.type == "cpu" else 1


def in_parallel[Item, T](
    work: Callable[[Item], T], items: Iterable[Item], workers: int, waiting: int = 1
) -> Iterator[T]:
    """Yield `work` of each item in order, done by single-threaded workers, with some `waiting`.

    A tile stays in one core's cache this way, which sharing each operation among cores would spoil.
    """
    with own_threads(1), ThreadPoolExecutor(workers, "psfkit", _set_own_threads, (1,)) as pool:
        pending: deque[Future[T]] = deque()
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) == workers + waiting:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
