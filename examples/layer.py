"""A lens as a differentiable layer: find the scene that explains a photo, by gradient descent."""

from pathlib import Path

import torch

import psfkit

HERE = Path(__file__).parent
SMOOTHNESS = 2e-3

lens, photo = psfkit.Blur(HERE / "lens.psf"), psfkit.read(HERE / "photo.jpg")
seen = torch.from_numpy(photo.tone.decode(photo.colour))
scene = seen.clone().requires_grad_()
optimiser = torch.optim.SGD([scene], lr=0.5, momentum=0.6)
for _ in range(12):
    optimiser.zero_grad()
    roughness = scene.diff(dim=1).abs().sum() + scene.diff(dim=2).abs().sum()
    ((lens(scene) - seen).square().sum() + SMOOTHNESS * roughness).backward()
    optimiser.step()

sharp, result = psfkit.read(HERE / "sharp.webp"), photo.tone.encode(scene.detach().numpy(), "uint8")
print(*(f"{psfkit.evaluate(one, sharp, ['psnr'])['psnr']:.1f}" for one in (photo, result)), "dB")
