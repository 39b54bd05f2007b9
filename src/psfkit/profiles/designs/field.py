"""The PSF field of a design on a sensor, with diffraction and the pupil's true shape."""

import logging
import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.polynomial import legendre
from scipy.spatial import ConvexHull
from torch import Tensor

from psfkit.errors import PsfkitError
from psfkit.optics.field import PSFField, cell_centres, grid_points
from psfkit.optics.kernels import odd
from psfkit.optics.mtf import PROBE_RINGS
from psfkit.optics.otf import kernels_from_otf
from psfkit.optics.pupil import otf_of_pupil
from psfkit.optics.threads import in_parallel
from psfkit.profiles.designs.bundles import GRID_RAYS, Rays, Stopped
from psfkit.profiles.exchange import LARGEST_KERNEL_PX
from psfkit.profiles.library import WAVELENGTHS_NM

LONGER_NODES = 15  # odd, so that one node lies on the axis
DEGREE = 10  # of the polynomial through the rays' optical paths
LEAST_RAYS, LEAST_PUPIL_SAMPLES = 150, 64
RIM = 1 + 0.4 / GRID_RAYS  # the outermost rays lie a little within the pupil
HELD = 0.98  # the share of the widest spot's rays that the kernels hold
LEAST_COVERED = 0.5  # of the sensor's half-diagonal
UNCERTAINTY, UNCOVERED_UNCERTAINTY = 0.02, 0.2  # no lens is built exactly as it was designed
log = logging.getLogger("psfkit")


@dataclass(frozen=True, eq=False)
class Spot:
    """The rays of one point and wavelength, as in `Rays`; places are from green's centroid."""

    errors: np.ndarray
    directions: np.ndarray
    paths: np.ndarray  # to that centroid
    wavelength_mm: float

    def otf(self, turn: complex, size: int, pitch_mm: float) -> Tensor:
        """Return the half spectrum on a frame of `size`, of the spot turned about the axis."""
        directions = self.directions * turn
        points = np.column_stack([directions.real, directions.imag])
        middle, half = (points.max(0) + points.min(0)) / 2, np.ptp(points, axis=0) / 2
        half, points = half * RIM, (points - middle) / half
        used = np.add.outer(*[np.arange(DEGREE + 1)] * 2) <= DEGREE
        x, y = points.T / RIM
        model = legendre.legvander2d(x, y, (DEGREE, DEGREE))
        terms = np.zeros(used.shape)
        waves = (self.paths - self.paths.mean()) / self.wavelength_mm
        terms[used] = np.linalg.lstsq(model[:, used.ravel()], waves, 1e-9)[0]
        step = self.wavelength_mm / (size * pitch_mm)  # the pupil's shift for one frequency
        stride = math.ceil(LEAST_PUPIL_SAMPLES * step / (2 * half.min()))
        counts = np.ceil(half * stride / step)
        x, y = (np.arange(-n, n + 1) * step / stride / h for n, h in zip(counts, half, strict=True))
        hull = torch.from_numpy(ConvexHull(points).equations).float()
        # The hull cuts each row between its nearest left and right sides.
        limits = (hull[:, 1] * torch.from_numpy(y).float()[:, None] + hull[:, 2]).neg()
        limits /= hull[:, 0].abs().clamp(min=1e-6)
        left, right = (
            limits[:, side].amin(1, keepdim=True) for side in (hull[:, 0] < 0, hull[:, 0] >= 0)
        )
        inside = (torch.from_numpy(-x) <= left) & (torch.from_numpy(x) <= right)
        phase = torch.from_numpy(legendre.leggrid2d(y, x, terms.T)).frac_().float() * (2 * math.pi)
        return otf_of_pupil(torch.polar(inside.float(), phase), stride, size)


def _focus(bundles: list[Rays], pitch_mm: float) -> float:
    """Return how far to move the sensor for green's best MTF on the axis."""
    places, directions = (
        np.concatenate([getattr(rays, part)[0][rays.passed[0]] for rays in bundles[2:4]])
        for part in ("places", "directions")
    )
    slopes = directions / np.sqrt(1 - np.abs(directions) ** 2)
    nearest, farthest = np.quantile(-(places / slopes).real, (0.02, 0.98))
    shifts = np.linspace(nearest, farthest, 200)
    phases = 2 * math.pi / pitch_mm * (places.real + shifts[:, None] * slopes.real)
    return float(shifts[np.cos(np.multiply.outer(PROBE_RINGS[:6], phases)).mean((0, 2)).argmax()])


def _spots(bundles: list[Rays], point: int, shift: float) -> list[Spot]:
    moved = []
    for rays in bundles:
        if (passed := rays.passed[point]).sum() < LEAST_RAYS:
            raise PsfkitError("too few rays pass through this design to show its pupil")
        directions = rays.directions[point][passed]
        way = shift / np.sqrt(1 - np.abs(directions) ** 2)
        moved.append(
            (
                rays.places[point][passed] + way * directions,
                directions,
                rays.paths[point][passed] + way,
            )
        )
    centroid = np.concatenate([places for places, _, _ in moved[2:4]]).mean()
    return [
        Spot(places - centroid, ways, paths - ((places - centroid) * ways.conj()).real, nm / 1e6)
        for (places, ways, paths), nm in zip(moved, WAVELENGTHS_NM, strict=True)
    ]


def _kernel_size(spots: list[list[Spot]], f_number: float, pitch_mm: float) -> int:
    reaches = [np.quantile(np.abs(one.errors), (0.8, HELD)) for point in spots for one in point]
    core, reach = (np.max(reaches, 0) + 4 * f_number * WAVELENGTHS_NM[0] / 1e6) / pitch_mm
    if 2 * core > LARGEST_KERNEL_PX:
        raise PsfkitError(
            f"its blur is {2 * core:.0f} px wide on this sensor, and the limit is "
            f"{LARGEST_KERNEL_PX}: give a smaller aperture or a smaller sensor"
        )
    return min(odd(2 * reach + 16), LARGEST_KERNEL_PX)


def design_field(lens: Stopped, frame_px: tuple[int, int], pitch_mm: float) -> PSFField:
    """Return the field of a lens that is focused on the middle of the frame."""
    half_diagonal = pitch_mm * math.hypot(*frame_px) / 2
    angles, heights = lens.field(half_diagonal)
    covered = f"covers a circle of {2 * heights[-1]:.3g} mm, and the sensor's diagonal is "
    covered += f"{2 * half_diagonal:.3g} mm"
    if heights[-1] < LEAST_COVERED * half_diagonal:
        raise PsfkitError(covered)
    # One quadrant is traced, from the axis outwards, and mirrored.
    counts = (odd(LONGER_NODES * side / max(frame_px) - 1) for side in frame_px)
    x, y = (
        (cell_centres(n, side) - side / 2)[n // 2 :]
        for n, side in zip(counts, frame_px, strict=True)
    )
    places = pitch_mm * torch.view_as_complex(grid_points(x, y).double()).numpy()
    bundles = lens.bundles(np.interp(np.abs(places), heights, angles), WAVELENGTHS_NM)
    shift = _focus(bundles, pitch_mm)
    spots = [_spots(bundles, point, shift) for point in range(len(places))]
    size = _kernel_size(spots, lens.f_number, pitch_mm)

    def kernels_at(point: int) -> Tensor:
        turn = -1j * np.exp(1j * np.angle(places[point]))  # the rays were traced along +y
        otfs = torch.stack([one.otf(turn, size, pitch_mm) for one in spots[point]])
        return kernels_from_otf(otfs.unflatten(0, (3, 2)).mean(1), size)

    parts = in_parallel(kernels_at, range(len(places)), torch.get_num_threads())
    kernels = torch.stack(list(parts)).unflatten(0, (len(y), len(x)))
    beyond = torch.from_numpy(np.abs(places) > heights[-1]).view(len(y), len(x))
    if beyond.any():
        log.warning(f"the design {covered}; past that, correction holds back")
    for axis in (0, 1):
        rest = slice(1, None)
        kernels = torch.cat(
            [kernels.movedim(axis, 0)[rest].flip(0, axis - 2).movedim(0, axis), kernels], axis
        )
        beyond = torch.cat([beyond.movedim(axis, 0)[rest].flip(0).movedim(0, axis), beyond], axis)
    uncertainty = torch.where(beyond, UNCOVERED_UNCERTAINTY, UNCERTAINTY)
    return replace(PSFField.from_kernels(kernels, frame_px), uncertainty=uncertainty)
