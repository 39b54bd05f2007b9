"""The spatial frequency response of a slanted edge, after ISO 12233:2017."""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from psfkit.errors import PsfkitError
from psfkit.measure.capture import Capture

BINS = 4  # of the edge profile, for each pixel
LUMINANCE = (0.213, 0.715, 0.072)
LEAST_SLANT_DEG = 1.0
LEAST_ROOM_PX = 6  # between the edge and the region's side
WORST_WANDER_PX = 1.0  # RMS, of the edge from its line
LEAST_SAG_PX = 0.3  # an edge that bends more is followed with a cubic
# A wider profile only adds noise, unless the edge is very soft.
WIDEST_PX, WIDEST_RISES = 128, 16
WORST_CLIPPING = 0.4  # the share of one colour's bright samples


@dataclass(frozen=True, eq=False)
class Response:
    """The SFR (4 or 1, n): luminance, then red, green and blue, at `frequency` in cycles/pixel."""

    frequency: Tensor
    sfr: Tensor
    slant_deg: float
    vertical: bool  # whether the edge runs down rather than across


def _hamming(distance: Tensor, half_width: float | Tensor) -> Tensor:
    return (0.54 + 0.46 * (math.pi * distance / half_width).cos()) * (distance.abs() <= half_width)


def _fitted(places: Tensor, degree: int) -> Tensor:
    powers = torch.linspace(-1, 1, len(places)).to(places)[:, None] ** torch.arange(degree + 1).to(
        places
    )
    return powers @ torch.linalg.solve(powers.T @ powers, powers.T @ places)


def _course(grey: Tensor) -> tuple[Tensor, float]:
    """Return where the edge crosses each row, in pixels from the left, and its rise distance."""
    slopes = grey.diff(dim=1)
    slopes = slopes * slopes.sum().sign()
    x = torch.arange(1, grey.shape[1]).to(grey)
    smooth = F.avg_pool2d(slopes[None], 5, 1, 2, count_include_pad=False)[0]
    course = _fitted(x[smooth.argmax(1)], 3)
    rise = float(slopes.sum(1).median() / smooth.amax(1).median().clamp(min=1e-9))
    for _ in range(3):
        weights = slopes * _hamming(x - course[:, None], 2 * rise)
        places = course + (weights * (x - course[:, None])).sum(1) / weights.sum(1).median()
        course = _fitted(places, 3)
    runs = F.avg_pool1d((places - course)[None], 4)  # so that noise is not taken for wandering
    if not runs.square().mean().sqrt() < WORST_WANDER_PX:
        raise PsfkitError("the edge is not straight")
    line = _fitted(places, 1)
    return course if (course - line).abs().max() > LEAST_SAG_PX else line, rise


def _profiles(light: Tensor, sites: Tensor, course: Tensor, width: int) -> Tensor:
    """Return the means (C, BINS * width) of samples by their distance from the edge."""
    distance = torch.arange(light.shape[2]).to(course) + 0.5 - course[:, None]
    bins = ((distance + width / 2) * BINS).floor().long().add_(1).clamp_(0, BINS * width + 1)
    profiles = []
    for values, taken in zip(light * sites, sites, strict=True):
        sums, counts = (
            bins.flatten().bincount(part.flatten(), BINS * width + 2)[1:-1]
            for part in (values, taken)
        )
        filled = counts.nonzero()[:, 0]
        middle = counts[len(counts) // 2 - 4 * BINS : len(counts) // 2 + 4 * BINS]
        if (middle == 0).float().mean() > 0.2:
            raise PsfkitError(
                "at this slant the pixels fall at too few distances from the edge: turn it to "
                "about 5 degrees"
            )
        nearest = (
            (torch.arange(len(counts), device=filled.device)[:, None] - filled).abs().argmin(1)
        )
        profiles.append((sums / counts)[filled[nearest]])
    return torch.stack(profiles)


def edge_response(capture: Capture) -> Response:
    """Return the response of the one edge that crosses the capture from side to side."""
    light, period = capture.light.double(), capture.period
    sites = capture.tiled_sites(max(capture.frame_px))[
        :, : light.shape[1], : light.shape[2]
    ].double()
    grey = (
        (light * light.new_tensor(LUMINANCE)[:, None, None]).sum(0) if len(light) == 3 else light[0]
    )
    if period > 1:  # a mean over the mosaic's cell, which stays centred
        grey = F.pad(grey[None], [period - 1] * 4, "reflect")
        grey = F.avg_pool2d(F.avg_pool2d(grey, period, 1), period, 1)[0]
    vertical = bool(grey.diff(dim=1).mean().abs() >= grey.diff(dim=0).mean().abs())
    if not vertical:
        grey, light, sites = grey.mT, light.mT, sites.mT
    course, rise = _course(grey)
    slope = float(course[-1] - course[0]) / (len(course) - 1)
    slant_deg = math.degrees(math.atan(abs(slope)))
    if min(float(course.min()), grey.shape[1] - float(course.max())) < max(LEAST_ROOM_PX, rise):
        raise PsfkitError("the edge runs too close to the side")
    if slant_deg < LEAST_SLANT_DEG or abs(slope) * len(course) < 1:
        raise PsfkitError(f"the edge is slanted by {slant_deg:.1f} degrees: turn it to about 5")
    clipped = ((light >= capture.limits[1]) * sites).sum((1, 2))
    if (clipped > WORST_CLIPPING * ((grey > grey.mean()) * sites).sum((1, 2))).any():
        raise PsfkitError("the edge's bright side is clipped: expose less")
    # Only whole cycles of the edge's phase count, so that all bins are filled alike.
    rows = round(math.floor(len(course) * abs(slope)) / abs(slope))
    width = min(grey.shape[1], max(WIDEST_PX, round(WIDEST_RISES * rise)))
    profiles = _profiles(light[:, :rows], sites[:, :rows], course[:rows], width)
    if len(profiles) == 3:
        profiles = torch.cat([(light.new_tensor(LUMINANCE) @ profiles)[None], profiles])
    spread = torch.gradient(profiles, dim=1)[0]
    position = torch.arange(BINS * width).to(spread) + 0.5 - BINS * width / 2
    spectrum = torch.fft.rfft(spread * _hamming(position, BINS * width / 2))[:, : width + 1].abs()
    along_row = torch.arange(width + 1).to(spread) / width
    own_blur = (along_row / BINS).sinc() * (2 * along_row / BINS).sinc()  # of bins and differences
    sfr = spectrum / spectrum[:, :1] / own_blur
    return Response(along_row * math.hypot(1, slope), sfr, slant_deg, vertical)
