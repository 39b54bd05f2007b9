"""The least time that a job's arithmetic and memory traffic allow on this machine."""

import math
import time
from collections import Counter
from collections.abc import Callable
from functools import cache
from unittest import mock

import torch
from torch._C import DispatchKey
from torch._C import _SetExcludeDispatchKeyGuard as _Keeping
from torch.utils._python_dispatch import TorchDispatchMode

from psfkit.networks.integers import IntegerConv
from psfkit.optics import threads

PRODUCTS = {"mm": 0, "bmm": 0, "matmul": 0, "linear": 0, "addmm": 1, "baddbmm": 1}  # first factor


class _Counting(TorchDispatchMode):
    """Counts multiply-adds by their type, and the points of Fourier transforms."""

    def __init__(self, counts: Counter) -> None:
        super().__init__()
        self.counts = counts

    def __torch_dispatch__(self, function, _, args=(), named=None):
        # A mode would else see a tensor that is only flagged as conjugated as a plain one.
        with _Keeping(DispatchKey.Conjugate, False), _Keeping(DispatchKey.Negative, False):
            result, name = function(*args, **named or {}), function.overloadpacket.__name__
        if name in ("conv2d", "convolution"):
            self.counts[result.dtype] += result.numel() * args[1][0].numel()
        elif name == "qconv2d_pointwise":
            self.counts[torch.int8] += result.numel() * math.prod(args[3].shape[1:])
        elif name in PRODUCTS:
            size = result.numel() * args[PRODUCTS[name]].shape[-1]
            self.counts[result.dtype.to_real()] += size * (4 if result.is_complex() else 1)
        elif name.lstrip("_").startswith("fft") and "freq" not in name and "shift" not in name:
            self.counts["fft"] += max(result.numel(), args[0].numel())
        return result


def _seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(20):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


@cache
def _rates() -> dict[object, float]:
    """Return how many of each one core does in a second, at best, on data in its cache."""
    layer = torch.nn.Conv2d(64, 64, 3, padding=1).requires_grad_(False)
    maps = torch.rand(1, 64, 48, 48).contiguous(memory_format=torch.channels_last)
    tile, size = torch.rand(256, 256), maps.numel() * layer.weight[0].numel()
    with threads.own_threads(1):
        integers, codes = IntegerConv(layer), maps.byte()
        rates = {torch.int8: size / _seconds(lambda: integers(codes))}
        for dtype in (torch.float32, torch.bfloat16):
            one, inputs = layer.to(dtype), maps.to(dtype)
            rates[dtype] = size / _seconds(lambda one=one, inputs=inputs: one(inputs))
        rates["fft"] = tile.numel() / _seconds(lambda: torch.fft.rfft2(tile))
    return rates | {torch.float64: rates[torch.float32] / 2}


def floor_s(work: Callable[[], object], coding_s: float) -> float:
    """Return the seconds for the products and transforms of `work`, and for coding its files.

    All cores are taken to share them evenly. Coding reads and writes each pixel once, so it holds
    the least memory traffic too.
    """
    counts, rates, prepare = Counter(), _rates(), threads._set_own_threads

    def prepare_to_count(count: int | None) -> int:
        if threads.threading.current_thread().name.startswith("psfkit"):
            _Counting(counts).__enter__()  # for the life of a worker
        return prepare(count)

    with mock.patch.object(threads, "_set_own_threads", prepare_to_count), _Counting(counts):
        work()
    arithmetic = sum(count / rates[kind] for kind, count in counts.items() if kind in rates)
    return (arithmetic + coding_s) / torch.get_num_threads()
