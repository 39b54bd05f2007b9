"""Stage II with parts left out (the paper's Table 4), and with other ways to lay the glare on."""

import types
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from psfkit.measure.blind.network import Estimator
from psfkit.networks.weights import load_network
from psfkit.optics.coding import root_decode, root_encode
from psfkit.optics.overview import Overview
from psfkit.restore.lensbridge.spectrum import amplitude_gain, mean_amplitude, thumbnail
from psfkit.restore.refiner import Refiner
from psfkit.restore.traits import Traits
from psfkit.training.adaptation import Adaptation, completed, framed
from psfkit.training.data import Generator
from psfkit.training.draws import choice
from psfkit.training.loop import Batch
from psfkit.training.recipes.refiner import RefinerRecipe
from psfkit.training.tuning import CAMERAS

PRIOR, GLARE = ("encoder", "codebook", "predictor"), ("glare", "glare_encoder")


def _one_branch(network, code, centres, veils, windows):
    return network.sharpened(code, centres)


def _undecomposed(network, code, centres, veils, windows):
    """Both branches see the photograph as it is: `veils` is its thumbnail, dimmed."""
    return network.restored(code, network.codebook(network.predicted(code, centres))[0], veils)


class AberrationBranch(Adaptation):
    """With nothing to tell it which tiles have glare, all of them do."""

    idle = ("backbone", *PRIOR, *GLARE)
    plain_share = 0.0
    deglared = staticmethod(_one_branch)

    def __init__(self, network, data) -> None:
        super().__init__(network, data)
        network.deglared = types.MethodType(self.deglared, network)


class BackboneAlone(AberrationBranch):
    idle = ("aberration", "attention", *PRIOR, *GLARE)
    rates = (1e-3,)


class NoDecomposition(AberrationBranch):
    idle = Adaptation.idle
    deglared = staticmethod(_undecomposed)

    def __init__(self, network, data) -> None:
        super().__init__(network, data)
        network.veils_of = _dimmed


def _dimmed(frames: Tensor) -> Tensor:
    return frames / 5


VARIANTS = {
    "(b) Completion, training the backbone": (BackboneAlone, 1),
    "(c) The same, twice as long": (BackboneAlone, 2),
    "(d) Completion, training the aberration branch": (AberrationBranch, 1),
    "(e) With the glare branch": (NoDecomposition, 1),
    "(f) With pseudo decomposition": (Adaptation, 1),
}


def single_gains(photos: Sequence[Overview]) -> Callable[[Tensor], Tensor]:
    """Return what gives each frame the low amplitudes of one photograph (Yang and Soatto's FDA)."""
    targets = [mean_amplitude(thumbnail(one.mean)[None]) for one in photos]

    def gains(frames: Tensor) -> Tensor:
        return torch.stack(
            [amplitude_gain(choice(targets), mean_amplitude(one[None])) for one in frames]
        )

    return gains


class RefinerAdaptation(RefinerRecipe):
    """The default refiner's own training, with glare laid on its tiles."""

    def __init__(self, data: Generator, gain_for: Callable[[Tensor], Tensor]) -> None:
        torch.manual_seed(0)
        self.data, self.gain_for, self.network = data, gain_for, load_network(Refiner)
        self.network.traits = Traits(retones=True)
        self._meet_cameras(load_network(Estimator), CAMERAS)

    def batch(self, split: str) -> Batch:
        tiles = super().batch(split)
        centres = 1.4 * torch.rand(len(tiles["light"]), 2) - 0.7
        made = framed(
            {"code": root_encode(tiles["light"]), "centres": centres}, self.data.scenes[split]
        )
        return tiles | {
            "light": root_decode(completed(made, self.gain_for(made["frames"]))["code"])
        }
