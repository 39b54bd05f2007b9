"""Finding the discs of any regular dot grid, dark on light or light on dark.

The picture is searched from coarse to fine for blobs that are elliptical and that lie in line with
others like them. No lattice is fitted, so tilt and distortion do not matter.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage
from scipy.spatial import KDTree
from torch import Tensor

from psfkit.errors import PsfkitError
from psfkit.measure.capture import Capture
from psfkit.measure.chart.discs import Discs
from psfkit.optics.local import local_greatest, local_least

LEAST_DISCS = 6
LEAST_SIDE_PX = 40  # of the coarsest picture that is searched
# The following are in pixels of the picture that is being searched.
REACH_PX = 18  # a disc must be narrower than twice this
CLEAR_RADIUS_PX = 3.0  # discs this large gain nothing from a finer search
LEAST_AREA_PX = 9
SMOOTHING_PX = 0.7
FILL_TOLERANCE = 0.06  # of a blob's area against that of the ellipse with its moments
LONGEST_ASPECT = 3.5
FAINTEST = 0.35  # of the contrast of the clearest blobs
NEIGHBOURS = 8
IN_LINE = 0.2  # how far, in pitches, a disc may lie off the middle between two opposite neighbours
ABSENT = (
    "no grid of discs was found: fill the frame with the chart from `psfkit chart`, in focus, "
    "with the discs 20 px or more across"
)


@dataclass(frozen=True, eq=False)
class Detection:
    """Discs in the capture's pixels, found in a copy that was `binning` times smaller."""

    discs: Discs
    dark: bool  # whether the discs are darker than their ground
    binning: int


def neighbours_of(centres: Tensor) -> Tensor:
    """Return the numbers (n, m) of the points nearest to each of n."""
    points = centres.cpu().numpy()
    nearest = KDTree(points).query(points, list(range(2, min(NEIGHBOURS + 1, len(points)) + 1)))[1]
    return torch.from_numpy(nearest).to(centres.device)


def find_discs(capture: Capture) -> Detection:
    """Return the whole discs of the chart, or raise PsfkitError if there is none."""
    binning = {1: 1, 2: 2}.get(capture.period, capture.period // 2)
    pyramid = {binning: capture.binned(binning).light[0].cpu()}
    while min(pyramid[binning].shape) >= 2 * LEAST_SIDE_PX:
        pyramid[2 * binning] = F.avg_pool2d(pyramid[binning][None], 2)[0]
        binning *= 2
    best = None
    for binning, grey in reversed(pyramid.items()):
        for dark, discs in _blobs(grey).items():
            if len(discs) >= LEAST_DISCS:
                found = Detection(_regular(discs).scaled(binning), dark, binning)
                # A finer picture places the same discs better, though noise may cost it a few.
                lead = 0.95 if best and best.binning > binning else 1
                if len(found.discs) >= max(LEAST_DISCS, lead * len(best.discs) if best else 0):
                    best = found
        is_clear = best and best.discs.radii.quantile(0.2) >= CLEAR_RADIUS_PX * binning
        if (
            best
            and is_clear
            and (best.binning > binning or _covers_much(best.discs, capture.frame_px))
        ):
            break
    if best is None:
        raise PsfkitError(ABSENT)
    discs = Discs(*(part.to(capture.light) for part in (best.discs.centres, best.discs.axes)))
    return Detection(discs, best.dark, best.binning)


def _covers_much(discs: Discs, frame_px: tuple[int, int]) -> bool:
    """Return whether the discs are too widespread for a finer chart to hide between them."""
    spread = discs.centres.amax(0) - discs.centres.amin(0)
    return len(discs) >= 5 * LEAST_DISCS and float(spread.prod()) > 0.25 * math.prod(frame_px)


def _blobs(grey: Tensor) -> dict[bool, Discs]:
    """Return the elliptical blobs that are darker (True) and lighter than what lies round them."""
    grey = torch.from_numpy(ndimage.gaussian_filter(grey.numpy(), SMOOTHING_PX))[None, None]
    least, greatest = local_least(grey, REACH_PX)[0, 0], local_greatest(grey, REACH_PX)[0, 0]
    contrast = ((greatest - least) / (greatest.abs() + least.abs() + 1e-9)).numpy()
    height = ((grey[0, 0] - least) / (greatest - least + 1e-9)).numpy()
    return {True: _ellipses(1 - height, contrast), False: _ellipses(height, contrast)}


def _ellipses(height: np.ndarray, contrast: np.ndarray) -> Discs:
    labels = ndimage.label(height > 0.5)[0]
    area = np.bincount(labels.ravel())
    sized = (area >= LEAST_AREA_PX) & (area < math.pi * REACH_PX**2)
    sized[0] = False
    y, x = np.nonzero(sized[labels])
    blob, area = (np.cumsum(sized) - 1)[labels[y, x]], area[sized]

    def mean(values: np.ndarray) -> np.ndarray:
        return np.bincount(blob, values, len(area)) / area

    centre_x, centre_y, clearness = mean(x), mean(y), mean(contrast[y, x])
    cut = mean((x == 0) | (y == 0) | (x == height.shape[1] - 1) | (y == height.shape[0] - 1)) > 0
    x, y = x - centre_x[blob], y - centre_y[blob]
    xx, xy, yy = mean(x * x) + 1 / 12, mean(x * y), mean(y * y) + 1 / 12
    root = np.sqrt(xx * yy - xy * xy)
    good = (
        ~cut
        & (area / (4 * math.pi * root) > 1 - FILL_TOLERANCE)
        & ((xx + yy) / root < LONGEST_ASPECT + 1 / LONGEST_ASPECT)
    )
    if good.any():
        order = np.argsort(clearness[good])
        larger = np.cumsum(area[good][order]) >= 0.8 * area[good].sum()
        good &= clearness > FAINTEST * clearness[good][order][larger][0]
    # Twice the square root of the moments' matrix takes the unit circle to the ellipse.
    axes = np.stack([xx + root, xy, xy, yy + root], 1) * 2 / np.sqrt(xx + yy + 2 * root)[:, None]
    centres = np.stack([centre_x, centre_y], 1) + 0.5
    return Discs(
        torch.tensor(centres[good]).float(), torch.tensor(axes[good]).float().view(-1, 2, 2)
    )


def _regular(discs: Discs) -> Discs:
    """Return the discs that lie between opposite neighbours in two directions, and those."""
    near = neighbours_of(discs.centres)
    offsets = discs.centres[near] - discs.centres[:, None]
    lengths = offsets.norm(dim=2)
    alike = (discs.radii[near] / discs.radii[:, None]).log().abs() < 0.3
    miss = (offsets[:, :, None] + offsets[:, None]).norm(dim=3)
    paired = ((miss < IN_LINE * lengths[:, :1, None]) & alike[:, None]).any(2) & alike
    inner = paired.sum(1) >= min(6, near.shape[1])
    if len(discs) < 3 * LEAST_DISCS:
        inner = paired.sum(1) >= 4
    kept = inner.clone()
    kept[near[inner][paired[inner]]] = True
    return discs[kept]
