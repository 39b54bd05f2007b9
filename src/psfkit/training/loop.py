"""The one training loop: resumable, on one or several processes, on the CPU or a GPU."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from pickle import UnpicklingError
from tempfile import TemporaryDirectory
from typing import Protocol

import torch
from accelerate import PartialState
from accelerate.utils import reduce
from torch import Tensor, nn

from psfkit.atomic import atomic_file, write_bytes
from psfkit.errors import PsfkitError, naming
from psfkit.networks.weights import name_of, weights_bytes
from psfkit.training.optimiser import Optimiser

WARM_UP_STEPS = 100
DECAY_SHARE = 0.9  # the rate is level, then falls to zero over this last share of the steps
VALIDATION_SEED = 1
Batch = dict[str, Tensor]


class Recipe(Protocol):
    """What is particular to one network.

    It may name submodules that are not trained in `fixed`, bring an `optimiser` of its own, and
    name a `stage` if it goes on from another recipe of the same network.
    """

    @property
    def rate(self) -> float: ...

    @property
    def network(self) -> nn.Module: ...

    def batch(self, split: str) -> Batch:
        """Return a new batch of the train or the validation split."""

    def scores(self, network: nn.Module, batch: Batch) -> dict[str, Tensor]:
        """Return the batch's `loss`, and whatever else is worth reporting."""


@dataclass(frozen=True)
class Schedule:
    steps: int
    seed: int = 0
    save_every: int = 500
    validation_batches: int = 24

    def rate_share(self, step: int) -> float:
        remaining = (self.steps - step) / (DECAY_SHARE * self.steps)
        return min((step + 1) / WARM_UP_STEPS, remaining, 1.0)


class Diverged(PsfkitError):
    """The loss is not finite at `step`. `weights` are the last good ones, if any were saved."""

    step: int
    weights: Path


@contextmanager
def scratch_folder(output: Path) -> Iterator[Path]:
    """Yield a temporary folder for runs. If one diverges, its last good weights outlive it."""
    with TemporaryDirectory() as folder:
        try:
            yield Path(folder)
        except Diverged as error:
            message = f"the loss is not finite at step {error.step}"
            if error.weights.exists():
                names = (output.with_stem(f"{output.stem}_unfinished{n or ''}") for n in count())
                kept = next(name for name in names if not name.exists())
                write_bytes(kept, error.weights.read_bytes(), overwrite=False)
                message += f"; {kept} holds the last good weights"
            raise PsfkitError(message) from None


def train(
    recipe: Recipe,
    schedule: Schedule,
    folder: Path,
    device: torch.device,
    report: Callable[[dict[str, float]], None],
) -> Path:
    """Train until `schedule.steps`, from the checkpoint in `folder` if any; return the weights."""
    # accelerate keeps its first device for the life of a process, so it only picks among several.
    processes = PartialState(cpu=device.type == "cpu")
    device = processes.device if processes.num_processes > 1 else device
    name = name_of(type(recipe.network))
    checkpoint = folder / f"{getattr(recipe, 'stage', name)}.checkpoint"
    weights = folder / f"{name}.safetensors"
    network = recipe.network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    for part, weight in network.named_parameters():
        weight.requires_grad_(part.split(".")[0] not in getattr(recipe, "fixed", ()))
    optimiser, step = getattr(recipe, "optimiser", Optimiser)(network, recipe.rate), 0
    if checkpoint.exists():
        try:
            state = torch.load(checkpoint, "cpu", weights_only=True)
            network.load_state_dict(state["network"])
            optimiser.load_state_dict(state["optimiser"])
            step = state["step"]
        except (OSError, EOFError, UnpicklingError, RuntimeError, KeyError, ValueError) as error:
            raise PsfkitError(f"{checkpoint}: is damaged, or of another network") from error

    def scores(batch: Batch) -> dict[str, Tensor]:
        return recipe.scores(network, {key: t.to(device) for key, t in batch.items()})

    def diverged() -> Diverged:
        kept = f"; {checkpoint} is the last good state" if checkpoint.exists() else ""
        error = Diverged(f"the loss is not finite at step {step}{kept}")
        error.step, error.weights = step, weights
        return error

    def save(facts: dict[str, float]) -> None:
        network.eval()
        with torch.no_grad():
            results = [scores(batch) for batch in validation]
        network.train()
        facts |= {key: float(torch.stack([r[key] for r in results]).mean()) for key in results[0]}
        if not math.isfinite(facts["loss"]):  # the last step did it, and no later one has shown it
            raise diverged()
        state = {"network": network.state_dict(), "optimiser": optimiser.state_dict(), "step": step}
        with naming(checkpoint), atomic_file(checkpoint, overwrite=True) as file:
            torch.save(state, file)
        write_bytes(weights, weights_bytes(network, steps=step), overwrite=True)
        report(facts)

    if processes.is_main_process:
        torch.manual_seed(VALIDATION_SEED)
        checks = min(schedule.validation_batches, schedule.steps)  # a trial run stays short
        validation = [recipe.batch("validation") for _ in range(checks)]
    losses, started = [], time.monotonic()
    while step < schedule.steps:
        # Seeded by its number, a step draws the same data whether or not the run was resumed.
        torch.manual_seed(hash((schedule.seed, processes.process_index, step)))
        loss = scores(recipe.batch("train"))["loss"]
        loss.backward()
        # Recipes call a network's parts, which a distributed wrapper round it would not see.
        for weight in network.parameters() if processes.num_processes > 1 else ():
            if weight.grad is not None:
                weight.grad.copy_(reduce(weight.grad.contiguous(), "mean"))
        if not nn.utils.clip_grad_norm_(network.parameters(), 1.0).isfinite():
            raise diverged()
        optimiser.step(schedule.rate_share(step))
        losses.append(loss.item())
        step += 1
        if step % schedule.save_every == 0 or step == schedule.steps:
            if processes.is_main_process:
                seconds = time.monotonic() - started
                save({"step": step, "seconds": seconds, "train_loss": sum(losses) / len(losses)})
            losses.clear()
    processes.wait_for_everyone()
    return weights
