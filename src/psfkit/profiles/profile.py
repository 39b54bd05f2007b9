"""A lens profile: its PSF fields, and what they were measured on."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from psfkit.errors import PsfkitError, UsageError
from psfkit.optics import zernike
from psfkit.optics.field import PSFField, cell_centres, grid_points
from psfkit.optics.kernels import normalised, resized
from psfkit.profiles.blending import blended, bracket
from psfkit.profiles.densifying import filled_in
from psfkit.profiles.exchange import LARGEST_BYTES, LARGEST_KERNEL_PX, checked_kernels

SETTING_TOLERANCE = 1.25  # as a ratio; two thirds of a stop
LEAST_SHARE = 0.03  # a setting with less weight is left out of a blend


@dataclass(frozen=True, eq=False)
class Wavefronts:
    """Noll's terms from 1 up at each node and for each colour, (rows, columns, C, terms)."""

    waves: Tensor
    wavelengths_nm: tuple[float, ...]  # one for each colour

    def turned(self, quarters: int) -> Self:
        """Return the wavefronts of the frame turned clockwise by so many right angles."""
        angle = self.waves.new_tensor(quarters * math.pi / 2)
        return replace(self, waves=zernike.turned(self.waves.rot90(-quarters), angle))


@dataclass(frozen=True, eq=False)
class Setting:
    """The PSF field at one focal length, aperture and focus distance; None is not known."""

    field: PSFField
    focal_mm: float | None = None
    f_number: float | None = None
    distance_m: float | None = None
    wavefronts: Wavefronts | None = None


@dataclass(frozen=True, eq=False)
class Glare:
    """Veiling glare, as the parameters of a named model."""

    model: str
    parameters: Mapping[str, Tensor]


@dataclass(frozen=True, eq=False)
class Profile:
    """What is known of one lens on one camera. All settings share one frame."""

    settings: tuple[Setting, ...]
    camera: str | None = None
    lens: str | None = None
    colour: str = "rendered"  # or "camera": measured in the sensor's own RGB
    origin_px: tuple[float, float] = (0.0, 0.0)  # of the frame's top left corner on the sensor
    pitch_um: float | None = None
    made: Mapping[str, Any] = field(default_factory=dict)  # `method`, and whatever it records
    glare: Glare | None = None

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Profile:
        """Read a `.psf` file."""
        from psfkit.profiles.storage import load_profile

        return load_profile(path)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write a `.psf` file, whole or not at all."""
        from psfkit.profiles.storage import save_profile

        save_profile(self, path, overwrite=overwrite)

    @classmethod
    def from_kernels(
        cls,
        kernels: np.ndarray,
        frame_px: tuple[int, int],
        *,
        camera: str | None = None,
        lens: str | None = None,
        focal_mm: float | None = None,
        f_number: float | None = None,
    ) -> Self:
        """Return the profile of kernels (rows, columns, 1 or 3, k, k) or (k, k).

        Each node lies at the centre of an equal cell of a frame of `frame_px`, width then height.
        """
        require_frame(frame_px)
        for name, value in (("focal length", focal_mm), ("f-number", f_number)):
            require_positive(name, value)
        psf_field = PSFField.from_kernels(
            checked_kernels(kernels), (int(frame_px[0]), int(frame_px[1]))
        )
        setting = Setting(psf_field, focal_mm, f_number)
        return cls((setting,), camera=camera, lens=lens, made={"method": "import"})

    @property
    def frame_px(self) -> tuple[int, int]:
        return self.settings[0].field.frame_px

    @property
    def title(self) -> str:
        return title_of(self.lens, self.camera)

    def setting_for(self, focal_mm: float | None = None, f_number: float | None = None) -> Setting:
        """Return the setting at a focal length and an aperture: between others, or the nearest."""
        for name, value in {"focal_mm": focal_mm, "f_number": f_number}.items():
            require_positive(name, value)
            if value is None and len({getattr(one, name) for one in self.settings} - {None}) > 1:
                option = "--" + name.replace("_", "-")
                raise PsfkitError(f"the profile has several settings: say which with {option}")
        parts, focals = [], [one.focal_mm for one in self.settings]
        # A focal length that was measured only at other apertures says less than one further off.
        useful = [
            one.focal_mm
            for one in self.settings
            if _spans([s.f_number for s in self.settings if s.focal_mm == one.focal_mm], f_number)
        ]
        focals = useful if useful and _spans(useful, focal_mm) else focals
        for focal, share in bracket(focals, focal_mm).items():
            here = {one.f_number: one for one in reversed(self.settings) if one.focal_mm == focal}
            stops = bracket(list(here), f_number).items()
            parts += [(here[stop], share * weight) for stop, weight in stops]
        parts = [part for part in parts if part[1] > LEAST_SHARE]
        return parts[0][0] if len(parts) == 1 else _between(*zip(*parts, strict=True))

    def coverage(self, setting: int) -> Tensor | None:
        """Return which nodes (rows, columns) of a setting a chart covered, if one was used."""
        try:
            discs = torch.tensor(self.made["discs"][setting])
        except LookupError, TypeError, ValueError, RuntimeError:
            return None
        return discs > 0 if discs.shape == self.settings[setting].field.uncertainty.shape else None

    def kernels(
        self,
        grid: tuple[int, int] | None = None,
        size: int | None = None,
        *,
        focal_mm: float | None = None,
        f_number: float | None = None,
    ) -> np.ndarray:
        """Return kernels (rows, columns, C, size, size) at the centres of a grid of equal cells."""
        psf_field = self.setting_for(focal_mm, f_number).field
        rows, columns = psf_field.uncertainty.shape if grid is None else grid
        size = min(psf_field.size_px, LARGEST_KERNEL_PX) if size is None else size
        if min(rows, columns, size) < 1 or size > max(LARGEST_KERNEL_PX, psf_field.size_px):
            raise UsageError(
                f"the grid needs a node, and the size must be 1 to {LARGEST_KERNEL_PX}"
            )
        if rows * columns * psf_field.kernels.shape[2] * size**2 * 4 > LARGEST_BYTES:
            raise UsageError(f"these kernels would take over {LARGEST_BYTES >> 20} MB")
        (width, height), psf_field = self.frame_px, filled_in(psf_field) if grid else psf_field
        points = grid_points(cell_centres(columns, width), cell_centres(rows, height))
        kernels = torch.stack(
            [resized(psf_field.kernels_at(row), size) for row in points.split(columns)]
        )
        if kernels.sum((-2, -1)).min() < 0.5:
            raise PsfkitError(
                f"most of a kernel lies outside {size} px: ask for up to {psf_field.size_px}"
            )
        return normalised(kernels).cpu().numpy()


def title_of(lens: str | None, camera: str | None) -> str:
    return (lens or "an unnamed lens") + (f" on {camera}" if camera else "")


def _spans(values: list[float | None], wanted: float | None) -> bool:
    """Return whether a value lies among or near others. What is not known fits anything."""
    if not (wanted and (known := [value for value in values if value])):
        return True
    return min(known) / SETTING_TOLERANCE <= wanted <= max(known) * SETTING_TOLERANCE


@lru_cache(maxsize=8)
def _between(settings: tuple[Setting, ...], weights: tuple[float, ...]) -> Setting:
    shares = [weight / sum(weights) for weight in weights]

    def mean(name: str) -> float | None:
        values = [getattr(one, name) for one in settings]
        return math.prod(map(pow, values, shares, strict=True)) if all(values) else None

    fields = [one.field for one in settings]
    return Setting(blended(fields, shares), mean("focal_mm"), mean("f_number"))


def require_frame(frame_px: tuple[int, int]) -> None:
    if min(frame_px) < 1:
        raise UsageError("a frame needs a width and a height of at least 1")


def require_positive(name: str, value: float | None) -> None:
    if value is not None and not 0 < value < math.inf:
        raise UsageError(f"{name} must be a number above 0, not {value}")
