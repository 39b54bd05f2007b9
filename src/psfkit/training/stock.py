"""Samples that cost more to make than to learn from: made once, and kept in the run's folder."""

import math
import random
from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from safetensors.torch import load_file, save

from psfkit.atomic import write_bytes
from psfkit.training.loop import Batch

VALIDATION_EVERY = 40


def joined(batches: Sequence[Batch]) -> Batch:
    return {key: torch.cat([one[key] for one in batches]) for key in batches[0]}


def stock(folder: Path, shards: int, draw: Callable[[str], Batch]) -> dict[str, list[Batch]]:
    """Return so many results of `draw` to train on and a few to validate, mapped from files."""
    counts = {"train": shards, "validation": math.ceil(shards / VALIDATION_EVERY)}
    return {split: _shards(folder, split, count, draw) for split, count in counts.items()}


def _shards(folder: Path, split: str, count: int, draw: Callable[[str], Batch]) -> list[Batch]:
    paths = [folder / f"{split}-{number}.safetensors" for number in range(count)]
    # In any order, so that several processes share the work. Each has a seed of its own.
    for number in random.sample(range(count), count):
        if not paths[number].exists():
            with torch.random.fork_rng(devices=[]), torch.no_grad():
                torch.manual_seed(2 * number + (split == "train"))
                samples = {key: one.contiguous() for key, one in draw(split).items()}
            write_bytes(paths[number], save(samples), overwrite=True)
    return [load_file(path) for path in paths]
