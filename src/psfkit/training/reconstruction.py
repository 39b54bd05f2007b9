"""LensBridge's loss on a restored picture: L1, perceptual and adversarial."""

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.func import functional_call

from psfkit.metrics.structure import ssim
from psfkit.optics.local import local_mean
from psfkit.restore.lensbridge.backbones import DETAIL_GAIN
from psfkit.restore.lensbridge.network import LensBridge

L1_WEIGHT, PERCEPTUAL_WEIGHT, ADVERSARIAL_WEIGHT, CRITIC_WEIGHT = 10.0, 0.1, 0.002, 0.02
JUDGED_EVERY = 4  # of a batch's tiles; the second and third losses cost more than the backbone


def reconstruction_scores(
    network: LensBridge, code: Tensor, result: Tensor, target: Tensor, rim_px: int
) -> dict[str, Tensor]:
    """Return the loss of results in the root code, with the critic's own, and their gain."""
    code, result, target = (F.pad(one, [-rim_px] * 4) for one in (code, result, target))
    fake, real = result[::JUDGED_EVERY], target[::JUDGED_EVERY]
    perceptual = 1 - ssim(fake, real).mean()
    fake, real = (DETAIL_GAIN * (one - local_mean(one, 2)) for one in (fake, real))
    # One step serves both players, so each loss must reach only its own player's weights.
    held = {name: weight.detach() for name, weight in network.critic.named_parameters()}
    adversarial = F.softplus(-functional_call(network.critic, held, fake)).mean()
    of_fake, of_real = network.critic(torch.cat([fake.detach(), real])).chunk(2)
    critic = (F.softplus(of_fake) + F.softplus(-of_real)).mean()
    loss = L1_WEIGHT * F.l1_loss(result, target) + PERCEPTUAL_WEIGHT * perceptual
    before, after = ((one.detach() - target).square().mean() for one in (code, result))
    return {
        "loss": loss + ADVERSARIAL_WEIGHT * adversarial + CRITIC_WEIGHT * critic,
        "gain_db": 10 * (before / after).log10(),
    }
