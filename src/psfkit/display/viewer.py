"""Who looks at the screen: the blur that is expected, and the blurs that may be there instead."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from psfkit.errors import PsfkitError
from psfkit.optics.eye import eye_psf, kernel_size
from psfkit.optics.kernels import radius_rms, resized
from psfkit.optics.prescription import Eye
from psfkit.profiles.exchange import LARGEST_KERNEL_PX

# The eye that is expected, then one with less blur and one with more: the error of focus in
# dioptres, that of the pupil in mm, and a weight. Eyes between these fare no worse.
SPREAD = ((0.0, 0.0, 1.0), (-0.5, -1.0, 0.25), (0.5, 1.0, 0.15))
# A kernel's width times the pupil's. Diffraction then takes 2,000 samples across the pupil, and
# the time grows with their cube.
WIDEST_RAD_MM = 0.6


@dataclass(frozen=True, eq=False)
class Viewer:
    """Kernels (E, C, k, k), the expected one first, with weights (E,) that sum to 1.

    The eye blurs light, and the picture is mirrored beyond its edges. With `coded` it blurs the
    codes and the picture repeats, which is the precompensation paper's protocol.
    """

    kernels: Tensor
    weights: Tensor
    coded: bool = False

    @classmethod
    def of_eyes(cls, eyes: Sequence[Eye], coded: bool) -> Self:
        """Return the viewer of one or both eyes, which accommodate together, by the lesser need."""
        accommodation, kernels, weights = min(eye.accommodation for eye in eyes), [], []
        for eye in eyes:
            defocus = eye.defocus(accommodation)
            # People go by their sharper eye.
            share = (SPREAD[-1][0] + abs(defocus) + abs(eye.cylinder) / 2) ** -2
            # Where the two meridians err in opposite ways, either way may be the one of less blur.
            signs = (
                (1, -1) if abs(defocus) < 0.3 - eye.cylinder / 2 else (math.copysign(1, defocus),)
            )
            errors = dict.fromkeys(
                (s * focus, pupil, w) for s in signs for focus, pupil, w in SPREAD
            )
            for focus, pupil, weight in errors:
                state = defocus + focus, max(eye.pupil_mm + pupil, 1)
                if (size := kernel_size(eye, *state)) > LARGEST_KERNEL_PX:
                    raise PsfkitError(
                        f"the blur is about {size} px wide on this screen, and the limit is "
                        f"{LARGEST_KERNEL_PX}"
                    )
                if (width_rad := size * eye.pixel_rad) * state[1] > WIDEST_RAD_MM:
                    raise PsfkitError(
                        f"the blur is about {math.degrees(width_rad):.0f} degrees wide, which is "
                        "too wide to work out"
                    )
                kernels.append(eye_psf(eye, *state))
                weights.append(share * weight)
        size = max(one.shape[-1] for one in kernels)
        stacked = torch.stack([resized(one, size) for one in kernels])
        return cls(stacked, torch.tensor(weights) / sum(weights), coded)

    def to(self, device: torch.device) -> Self:
        return replace(self, kernels=self.kernels.to(device), weights=self.weights.to(device))

    def expected(self) -> Self:
        return replace(self, kernels=self.kernels[:1], weights=torch.ones_like(self.weights[:1]))

    def for_channels(self, count: int) -> Self:
        """Return the viewer of a picture with so many channels. Grey counts as green."""
        middle = self.kernels[:, self.kernels.shape[1] // 2, None]
        return replace(
            self, kernels=middle if count == 1 else self.kernels.expand(-1, count, -1, -1)
        )

    @property
    def radius_px(self) -> float:
        """The RMS radius of green's expected blur."""
        return float(radius_rms(self.kernels[0, self.kernels.shape[1] // 2]))
