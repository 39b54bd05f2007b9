"""A lens as a deepinv operator, inverted by deepinv's conjugate gradients."""

from pathlib import Path

import deepinv
import torch

import psfkit

HERE = Path(__file__).parent

lens, photo = psfkit.Blur(HERE / "lens.psf"), psfkit.read(HERE / "photo.jpg")
physics = deepinv.physics.LinearPhysics(
    A=lambda light, **_: lens(light), A_adjoint=lambda image, **_: lens.adjoint(image), max_iter=8
)
seen = torch.from_numpy(photo.tone.decode(photo.colour))[None]
scene = physics.prox_l2(seen, seen, gamma=15.0)[0]

sharp, result = psfkit.read(HERE / "sharp.webp"), photo.tone.encode(scene.numpy(), "uint8")
print(*(f"{psfkit.evaluate(one, sharp, ['psnr'])['psnr']:.1f}" for one in (photo, result)), "dB")
