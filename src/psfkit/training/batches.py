"""The stream of batches. One core cannot feed a GPU, so others draw too, and batches come again."""

import pickle
import random
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import torch
from torch import Tensor
from torch.utils.data import DataLoader

KEPT_SHARE = 0.25  # of a GPU's memory, for the batches that may come again
Batch = dict[str, Tensor]
T = TypeVar("T")


def joined(batches: Sequence[Batch]) -> Batch:
    return {key: torch.cat([one[key] for one in batches]) for key in batches[0]}


def spare_cores(device: torch.device) -> int:
    """Return how many processes should draw for `device`. They are forked, as only Linux can."""
    return torch.get_num_threads() - 1 if device.type != "cpu" and sys.platform == "linux" else 0


def drawn(draw: Callable[[], T], seeds: Sequence[int], workers: int) -> Iterator[T]:
    """Yield what `draw` returns under each seed in turn, whatever the number of `workers`."""

    def under(seed: int) -> T:
        torch.default_generator.manual_seed(seed)
        return draw()

    if not workers:
        return map(under, seeds)

    def sent(seed: int) -> Tensor:
        warnings.filterwarnings(
            "ignore", "rawpy"
        )  # of OpenMP in a fork, but a worker has one thread
        # As one tensor, since each that is shared between processes holds a file open.
        return torch.frombuffer(bytearray(pickle.dumps(under(seed))), dtype=torch.uint8)

    loader: DataLoader = DataLoader(
        seeds,  # type: ignore[arg-type]
        batch_size=None,
        collate_fn=sent,  # type: ignore[arg-type]
        num_workers=workers,
        multiprocessing_context="fork",
    )
    return (pickle.loads(one.numpy()) for one in loader)


def echoed(batches: Iterator[Batch], echoes: int, device: torch.device) -> Iterator[Batch]:
    """Yield each batch on a GPU, joined to so many of those before it."""
    kept: list[Batch] = []
    room = KEPT_SHARE * torch.cuda.get_device_properties(device).total_memory
    for batch in batches:
        kept.append({key: one.to(device) for key, one in batch.items()})
        del kept[: -1 - int(room / sum(one.nbytes for one in batch.values()))]
        yield joined([kept[-1], *random.choices(kept, k=echoes)])
