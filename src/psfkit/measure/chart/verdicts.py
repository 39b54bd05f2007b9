"""What spoils a shot of the chart, and what to do about it."""

import logging
import math

import torch
from torch import Tensor

from psfkit.errors import PsfkitError
from psfkit.measure.capture import Capture
from psfkit.measure.chart.discs import Discs
from psfkit.measure.chart.fit import Fit
from psfkit.measure.chart.layout import pitch_of
from psfkit.optics.kernels import enclosing_radius
from psfkit.optics.mtf import mtf, otf_variance, probe_otf
from psfkit.optics.otf import otf_at

LEAST_RADIUS_PX = 3.5
LEAST_COVERAGE = 0.03
CLIPPED_SAMPLES = 0.55  # of a disc's bright ones; up to about half, noise alone may clip them
CLIPPED_DISCS = 0.15  # more than this share spoils the shot
FAINTEST_COLOUR = 0.04  # of the contrast in the clearest
RIPPLE = 0.015  # of the white level
# How far a region may lie from the median before it is rejected, as ratios.
WORST_MISFIT, WORST_NOISE, WORST_CONTRAST = 3.0, 5.0, 1.4
MISFIT_FLOOR, NOISE_FLOOR = 0.02, 0.02
MOST_NEGATIVE_LIGHT = 1.5  # a camera's sharpening gives less
WORST_UNCERTAINTY = 0.12
WIDEST_BLUR = 0.355  # the radius that holds half of the light, as a share of the chart's reach
NEAR_AXIS = 0.35  # in half-diagonals
# A streak that long shows as shake: one with the MTF's zero of an even sweep, and any other.
EVEN_STREAK_PX, ANY_STREAK_PX = 4.5, 12.0
UNCLEAR = (
    "the discs are too blurred or too noisy to measure: focus on the chart, give it more light, "
    "or use larger discs"
)
log = logging.getLogger("psfkit")


def unclipped(capture: Capture, discs: Discs) -> Discs:
    """Return the discs whose whites are not clipped, or raise if they cannot make a profile."""
    if (radius := float(discs.radii.median())) < LEAST_RADIUS_PX:
        raise PsfkitError(
            f"the discs are too small, {2 * radius:.0f} px across: move closer or use a coarser "
            "chart, so that they are 20 px or more"
        )
    pitch = pitch_of(discs)
    if (share := len(discs) * pitch**2 / math.prod(capture.frame_px)) < LEAST_COVERAGE:
        raise PsfkitError(
            f"the chart is too small, {share:.0%} of the frame: move closer until it fills it"
        )
    size = capture.period * math.ceil(min(pitch, 4 * radius) / capture.period)
    corners = capture.period * ((discs.centres - size / 2) / capture.period).round().long()
    sites = capture.tiled_sites(size)

    _check_colours(capture.windows(corners[:: len(corners) // 64 + 1], size)[0].mean(0), sites)

    def clipped_share(part: Tensor) -> Tensor:
        light = capture.windows(part, size)[0] * sites
        middle = (light.amax((2, 3), keepdim=True) + light.mean((2, 3), keepdim=True)) / 2
        clipped = (light >= capture.limits[1]).sum((2, 3))
        return (clipped / ((light > middle).sum((2, 3)) + 1)).amax(1)

    if capture.light.max() < capture.limits[1]:
        return discs
    clipped = torch.cat([clipped_share(part) for part in corners.split(64)]) > CLIPPED_SAMPLES
    if (share := float(clipped.float().mean())) > CLIPPED_DISCS:
        raise PsfkitError(
            f"the whites are clipped on {share:.0%} of the chart: expose one stop less, and light "
            "the chart evenly"
        )
    if share:
        log.warning(f"{int(clipped.sum())} discs are clipped and were left out; expose less")
    return discs[~clipped]


def _check_colours(disc: Tensor, sites: Tensor) -> None:
    """Raise unless every colour shows the mean disc (planes, size, size)."""
    mean = (disc * sites).sum((1, 2), keepdim=True) / sites.sum((1, 2), keepdim=True)
    spread = ((disc - mean).square() * sites).sum((1, 2)).div(sites.sum((1, 2))).sqrt()
    if spread.min() < FAINTEST_COLOUR * spread.max():
        colour = ("red", "green", "blue")[int(spread.argmin())]
        raise PsfkitError(f"the chart does not show in {colour}: light it with white light")


def good_regions(fit: Fit, kernels: Tensor, noise: Tensor) -> Tensor:
    """Return which regions (R,) to believe, given their own kernels and noise (R, C, k, k)."""
    if torch.tensor([one.ripple for one in fit.steps]).quantile(0.7) > RIPPLE:
        raise PsfkitError(
            "the chart shows a screen's sub-pixels or their moiré: step back until each of the "
            "camera's pixels covers two or more of the screen's, or use a print; a wrong mosaic "
            "in --raw looks the same"
        )
    misfit = torch.stack([one.misfit.median() for one in fit.steps])
    error, contrast = otf_variance(probe_otf(noise)).sqrt(), fit.contrast.mean(1)
    good = (
        (torch.stack([one.used.sum() for one in fit.steps]) > 1)
        & (misfit < WORST_MISFIT * misfit.median() + MISFIT_FLOOR)
        & (error < WORST_NOISE * error.median() + NOISE_FLOOR)
        & ((contrast / contrast.median()).log().abs() < math.log(WORST_CONTRAST))
        & (kernels.clamp(max=0).sum((2, 3)).amin(1) > -MOST_NEGATIVE_LIGHT)
    )
    if good.float().mean() < 0.5:
        raise PsfkitError(UNCLEAR)
    return good


def check_field(kernels: Tensor, uncertainty: Tensor, heights: Tensor, reach: float) -> None:
    """Raise if kernels (n, C, k, k) at field heights (n,) show shake, are too unsure, or are too
    wide for a chart that can measure to `reach`."""
    if not len(kernels):
        raise PsfkitError("the chart covers none of the grid's nodes: give a finer --grid")
    if not uncertainty.median() < WORST_UNCERTAINTY:
        raise PsfkitError(UNCLEAR)
    green = kernels[:, kernels.shape[1] // 2]
    if heights.min() < NEAR_AXIS:
        _check_shake(green[heights <= heights.min() + 0.1].mean(0))
    if enclosing_radius(green, 0.5).median() > WIDEST_BLUR * reach:
        raise PsfkitError(UNCLEAR)


def _check_shake(kernel: Tensor) -> None:
    """A lens is round on its axis, so a streak there is the camera's own movement."""
    angles = torch.arange(16, device=kernel.device) * math.pi / 16
    probe = min(0.04, 1.2 / len(kernel))  # cycles per pixel, where the MTF is still a Gaussian's
    transfer = otf_at(kernel, probe * angles.cos(), probe * angles.sin()).abs().clamp(0.05, 0.999)
    variance = transfer.log() / (-2 * (math.pi * probe) ** 2)
    uneven = 2 * (variance * (2j * angles).exp()).mean()
    across, length = float(variance.mean() - uneven.abs()), math.sqrt(24 * float(uneven.abs()))
    if length < EVEN_STREAK_PX or length**2 / 12 < across:
        return
    near_zero = torch.linspace(0.85, 1.1, 6, device=kernel.device) / length
    along, other = (mtf(kernel, near_zero, math.degrees(uneven.angle()) / 2 + a) for a in (0, 90))
    advice = "use a tripod and a timer, and switch stabilisation off"
    if (length > ANY_STREAK_PX and length**2 / 12 > 2.5 * across) or (along / other).min() < 0.08:
        raise PsfkitError(f"the shot is shaken by about {length:.0f} px: {advice}")
    log.warning(
        f"the blur at the centre is drawn out by {length:.0f} px; if that is shake, {advice}"
    )
