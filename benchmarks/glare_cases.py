"""The standard test's lenses with glare, from a generator that shares nothing with psfkit's model.

Scatter here is a power law, convolved once with the scene; there, Gaussians of the photograph.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from scipy import ndimage, optimize, signal
from standard import KERNEL_PX, READ, SHOT, SMOOTHING_PX, lens_fields, sharp_photos

import psfkit
from psfkit.files import SRGB
from psfkit.optics.blur import blur
from psfkit.optics.frame import Frame
from psfkit.optics.overview import Overview, Spanning
from psfkit.optics.radial import from_centre
from psfkit.optics.sensor import Sensor
from psfkit.profiles.rays import RayField
from psfkit.training.veils import random_veil

SCATTERED = (0.136, 0.05, 0.221, 0.107, 0.164, 0.25, 0.079, 0.193)  # even steps, in no order
FRAME_PX, CELL_PX, SCORED = (768, 512), 4, 4


def veiled(light: np.ndarray, share: float, seed: int) -> np.ndarray:
    """Return light (3, H, W) with a share of it scattered, and a coloured ghost and wash added."""
    draw = np.random.default_rng(seed).uniform
    cells = light.reshape(3, len(light[0]) // CELL_PX, CELL_PX, -1, CELL_PX).mean((2, 4))
    height, width = cells.shape[1:]
    diagonal = np.hypot(height, width)
    y, x = np.mgrid[-height : height + 1, -width : width + 1] / diagonal
    tail = (1 + (np.hypot(x, y) / draw(0.01, 0.08)) ** 2) ** -draw(0.7, 1.4)
    y, x = (np.mgrid[:height, :width] - np.reshape([height, width], (2, 1, 1)) / 2) / diagonal
    lost = 1 + draw(-1, 3) * (x * x + y * y) + draw(-0.3, 0.3) * x
    lost = share * lost / lost.mean() * (1 + draw(-0.05, 0.2) * np.reshape([-1, 0, 1], (3, 1, 1)))
    beyond = np.pad(cells * lost, [(0, 0), (height, height), (width, width)], "symmetric")
    veil = signal.fftconvolve(beyond, (tail / tail.sum())[None], "valid", axes=(1, 2))
    ghost = np.exp(-((np.hypot(x - draw(-0.4, 0.4), y - draw(-0.3, 0.3)) / draw(0.15, 0.5)) ** 2))
    veil += (
        share * (draw(0, 0.5) * cells.mean() * ghost + draw(0, 0.02)) * draw(0.5, 1.5, (3, 1, 1))
    )
    lost, veil = (
        np.stack(
            [ndimage.zoom(one, CELL_PX, order=1, mode="nearest", grid_mode=True) for one in maps]
        )
        for maps in (lost, veil)
    )
    return (light * (1 - lost) + veil).astype(np.float32)


def modelled(light: np.ndarray, share: float, seed: int) -> np.ndarray:
    """Return light under a veil of the training's kind, for the validation split."""
    torch.manual_seed(seed)
    scene = torch.from_numpy(light)
    maps = torch.stack(random_veil(share).over(Overview.of(Frame.of(scene)).mean))
    transmission, veil = Spanning(maps, FRAME_PX).rows(0, FRAME_PX[1])
    return (transmission * scene + veil).numpy()


@dataclass(frozen=True, eq=False)
class GlareCase:
    """One lens: four photographs to score, and the others to learn from."""

    number: int
    rays: RayField
    share: float
    sharp: Sequence[np.ndarray]
    others: Sequence[np.ndarray]
    glare: Callable[[np.ndarray, float, int], np.ndarray]
    noise: float = 1.0

    def kernels_at(self, points: torch.Tensor) -> torch.Tensor:
        return self.rays.kernels(from_centre(points, FRAME_PX), KERNEL_PX, SMOOTHING_PX)

    def shots(self, photos: Sequence[np.ndarray]) -> list[np.ndarray]:
        scenes = torch.stack([torch.from_numpy(SRGB.decode(photo)) for photo in photos])
        lights = [self.glare(one, self.share, self.number) for one in blur(scenes, self).numpy()]
        sensor, seed = (
            Sensor(self.noise * SHOT, self.noise * READ),
            torch.Generator().manual_seed(0),
        )
        return [
            SRGB.encode(sensor.expose(torch.from_numpy(one), seed).numpy(), np.uint8)
            for one in lights
        ]

    @cached_property
    def scored(self) -> list[np.ndarray]:
        return self.shots(self.sharp)

    @cached_property
    def unpaired(self) -> list[np.ndarray]:
        return self.shots(self.others)


def glare_cases(data: Path, split: str) -> Iterator[GlareCase]:
    photos = sharp_photos(data, split)
    if split != "test":  # too few are held out, and many are square
        paths = psfkit.files.find_photos(data / "photos" / "train")
        photos = [
            one for path in paths if (one := psfkit.read(path).colour).shape[1::-1] == FRAME_PX
        ]
    for number, (_, rays) in enumerate(lens_fields(split)):
        first = 3 * number if split == "test" else 24 * number
        turn = [photos[(first + n) % len(photos)] for n in range(24)]
        yield GlareCase(
            number,
            rays,
            SCATTERED[number],
            turn[:SCORED],
            turn[SCORED:],
            veiled if split == "test" else modelled,
        )


def exposed(result: np.ndarray, sharp: np.ndarray) -> np.ndarray:
    """Return a result under the one gain on its light that brings its codes nearest the truth."""
    some, truth = SRGB.decode(result[::4, ::4]), sharp[::4, ::4] / 255
    best = optimize.minimize_scalar(
        lambda gain: np.mean((SRGB.encode(gain * some, np.uint16) / 65535 - truth) ** 2),
        bounds=(0.5, 2),
        options={"xatol": 1e-3},
    )
    return SRGB.encode(np.float32(best.x) * SRGB.decode(result), np.uint8)
