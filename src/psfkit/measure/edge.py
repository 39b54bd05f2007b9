"""The spatial frequency response of a slanted edge, after ISO 12233:2017."""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from psfkit.errors import PsfkitError
from psfkit.measure.capture import Capture
from psfkit.measure.edge_sides import noise_of, without_shading

BINS = 4  # of the edge profile, for each pixel
LUMINANCE = (0.213, 0.715, 0.072)
LEAST_SLANT_DEG = 1.0
LEAST_ROOM_PX = 6  # between the edge and the region's side
WORST_WANDER_PX = 1.0  # RMS, of the edge from its line
LEAST_SAG_PX = 0.3  # an edge that bends more is followed with a cubic
# A wider profile only adds noise, unless the edge is very soft.
WIDEST_PX, WIDEST_RISES = 128, 16
WORST_BEND_DEG = 8.0  # from end to end; distortion gives less, and a disc's rim more
WORST_STEP_CHANGE = 0.3  # along the edge; it is more where the edge ends at a corner
WORST_CLIPPING = 0.4  # the share of one colour's samples on one side
FAINTEST_COLOUR = 0.03  # of the greatest step; a colour with less has no response
PROBE, WORST_NOISE = 0.25, 0.08  # the response's RMS noise at this many cycles per pixel


@dataclass(frozen=True, eq=False)
class Response:
    """The SFR (4 or 1, n): luminance, then red, green and blue, at `frequency` in cycles/pixel.

    A colour that does not show the edge has NaN.
    """

    frequency: Tensor
    sfr: Tensor
    noise: float  # RMS, of the luminance's SFR at PROBE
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
    steps = F.adaptive_avg_pool1d(weights.sum(1)[None], 12)
    turns = course.diff().atan().rad2deg()
    if not (
        runs.square().mean().sqrt() < WORST_WANDER_PX
        and turns.max() - turns.min() < WORST_BEND_DEG
        and (steps / steps.median() - 1).abs().max() < WORST_STEP_CHANGE
    ):
        raise PsfkitError("the edge is not straight from side to side, or is lost in noise")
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
    left, right = float(course.min()), grey.shape[1] - float(course.max())
    if min(left, right) < max(LEAST_ROOM_PX, rise):
        raise PsfkitError("the edge runs too close to the side")
    if slant_deg < LEAST_SLANT_DEG or abs(slope) * len(course) < 1:
        raise PsfkitError(f"the edge is slanted by {slant_deg:.1f} degrees: turn it to about 5")
    _check_clipping(light, sites, grey > grey.mean(), capture.limits)
    # Only whole cycles of the edge's phase count, so that all bins are filled alike.
    rows = round(math.floor(len(course) * abs(slope)) / abs(slope))
    width = min(grey.shape[1], max(WIDEST_PX, round(WIDEST_RISES * rise)))
    profiles = _profiles(light[:, :rows], sites[:, :rows], course[:rows], width)
    if len(profiles) == 3:
        profiles = torch.cat([(light.new_tensor(LUMINANCE) @ profiles)[None], profiles])
    distance = (torch.arange(BINS * width).to(profiles) + 0.5) / BINS - width / 2
    sampled = distance.clamp(right - grey.shape[1], grey.shape[1] - left)
    room, window = min(left, right, width / 2), _hamming(distance, width / 2)
    profiles = without_shading(profiles, sampled, room, rise)
    noise = noise_of(profiles[0], distance, room) * math.sin(2 * math.pi * PROBE / BINS)
    if not (noise := noise * float(window.norm()) / math.sqrt(2)) < WORST_NOISE:
        raise PsfkitError("the edge is too noisy: give it more light, or make it longer")
    spectrum = torch.fft.rfft(torch.gradient(profiles, dim=1)[0] * window)[:, : width + 1].abs()
    along_row = torch.arange(width + 1).to(spectrum) / width
    own_blur = (along_row / BINS).sinc() * (2 * along_row / BINS).sinc()  # of bins and differences
    steps = spectrum[:, :1].where(
        spectrum[:, :1] > FAINTEST_COLOUR * spectrum[:, 0].max(), math.nan
    )
    sfr = spectrum / steps / own_blur
    return Response(along_row * math.hypot(1, slope), sfr, noise, slant_deg, vertical)


def _check_clipping(
    light: Tensor, sites: Tensor, bright: Tensor, limits: tuple[float, float]
) -> None:
    def share(clipped: Tensor, side: Tensor) -> Tensor:
        return (clipped * sites * side).sum((1, 2)) / (sites * side).sum((1, 2))

    if share(light >= limits[1], bright).max() > WORST_CLIPPING:
        raise PsfkitError("the edge's bright side is clipped: expose less")
    black = light <= limits[0]
    lit = share(black, bright) < WORST_CLIPPING
    if (share(black, ~bright) * lit).max() > WORST_CLIPPING:
        raise PsfkitError("the edge's dark side is clipped: expose more, or use less contrast")
