"""`train`: make the weights of one of psfkit's networks."""

import os
from collections.abc import Callable
from pathlib import Path

from psfkit.api.hardware import choose_device, learning
from psfkit.errors import UsageError
from psfkit.networks.weights import load_network
from psfkit.restore.lensbridge.network import LensBridge
from psfkit.training import loop
from psfkit.training.data import Generator, read_photos
from psfkit.training.recipes import RECIPES


def train(
    recipe: str,
    data: str | os.PathLike[str],
    output: str | os.PathLike[str] = "runs",
    *,
    size: str = "compact",
    backbone: str | os.PathLike[str] | None = None,
    start: str | os.PathLike[str] | None = None,
    steps: int | None = None,
    seed: int = 0,
    device: str | None = None,
    threads: int | None = None,
    report: Callable[[dict[str, float]], None] = lambda _: None,
) -> Path:
    """Train a network on a folder of sharp photographs, and return the path of its weights.

    Training begins with the weight file `start`, or else at random. A checkpoint in `output` is
    resumed. `report` gets the validation scores at each checkpoint. `backbone` is the hub name or
    folder of a diffusion model for LensBridge.
    """
    if recipe not in RECIPES:
        raise UsageError(f"there is no recipe {recipe!r}; choose {' or '.join(RECIPES)}")
    kind = getattr(RECIPES[recipe], "kind", None)  # only a paper's network has a second size
    if size != "compact" and not (size == "published" and kind):
        raise UsageError(f"the {recipe} has no size {size!r}")
    if backbone and (start or recipe != "lensbridge-prior"):
        raise UsageError("a backbone is for a new run of lensbridge-prior")
    if steps is not None and steps < 1:
        raise UsageError(f"the number of steps must be at least 1, not {steps}")
    schedule = loop.Schedule(steps or RECIPES[recipe].steps, seed)
    where = choose_device(device)
    with learning(threads, seed):
        made = RECIPES[recipe](Generator(read_photos(Path(data))), schedule, Path(output))
        if start:
            made.network = load_network(type(made.network), start).train()
        elif backbone:
            made.network = LensBridge({"name": os.fspath(backbone)})
        elif kind and size == "published":
            made.network = kind(**kind.published)
        return loop.train(made, schedule, Path(output), where, report)
