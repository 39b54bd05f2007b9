"""The default method, from the discs that were found to a measurement."""

import math
from collections.abc import Callable

import torch

from psfkit.measure.capture import Capture
from psfkit.measure.chart.detection import Detection
from psfkit.measure.chart.discs import Discs
from psfkit.measure.chart.fit import Fit, centred
from psfkit.measure.chart.layout import Cells, Grid, grid_for, longest_reach
from psfkit.measure.chart.measurement import Measurement
from psfkit.measure.chart.pooling import pooled
from psfkit.measure.chart.verdicts import good_regions
from psfkit.optics.kernels import enclosing_radius, normalised
from psfkit.optics.mtf import otf_variance, probe_otf
from psfkit.optics.radial import from_centre

# Knots from a kernel's centre to its rim, step by step. The last step leaves the discs alone.
ROUGH_KNOTS, KNOTS, LAST_KNOTS = (6, 6), (7, 7, 7), 11
ROUGH_REGIONS, ROUGH_DISCS_IN_REGION = 60, 20
ROUGH_REACH_PX = 14  # in the small copy
LEAST_REACH_PX = 10
REACH_MARGIN = 2.1  # over the radius that holds nearly all of the grey kernel; blue goes further
LEAST_UNCERTAINTY = 0.004  # what no number of discs averages away


def rough_look(capture: Capture, found: Detection) -> tuple[Discs, int, float]:
    """Return the discs placed better, the reach that kernels need, and their usual radius.

    All three come from the small grey copy in which the discs were found.
    """
    small, discs = capture.binned(found.binning), found.discs.scaled(1 / found.binning)
    grid = grid_for(discs, small.frame_px, ROUGH_DISCS_IN_REGION, ROUGH_REGIONS)
    fit = Fit.start(small, discs, grid, math.ceil(min(longest_reach(discs), ROUGH_REACH_PX)), 1.0)
    for knots in ROUGH_KNOTS:
        fit = fit.improved(knots)
    discs = fit.discs.scaled(found.binning)
    half, most = (found.binning * enclosing_radius(fit.kernels, share) for share in (0.6, 0.97))
    wanted = max(REACH_MARGIN * float(most.quantile(0.9)) + 3, LEAST_REACH_PX)
    reach = math.ceil(min(wanted, longest_reach(discs)))
    return discs, reach, max(1.3 * float(half.median()), 1)


def fitted(
    capture: Capture, found: Detection, grid: Grid, progress: Callable[[float], None]
) -> Fit:
    """Return the fit on regions of `grid`."""
    discs, reach, blur_px = rough_look(capture, found)
    fit = Fit.start(capture, discs, grid, reach, blur_px)
    for number, knots in enumerate(KNOTS, 1):
        progress(number / (len(KNOTS) + 2))
        fit = fit.improved(knots)
    progress(1 - 1 / (len(KNOTS) + 2))
    return fit.improved(LAST_KNOTS, reshape=False)


def measure_default(
    capture: Capture, found: Detection, cells: Cells, progress: Callable[[float], None]
) -> Measurement:
    """Return the kernels at the cells. The regions that are fitted follow the data."""
    fit = fitted(capture, found, grid_for(found.discs, capture.frame_px), progress)
    kernels, noise, _ = centred(list(fit.steps))
    good = good_regions(fit, kernels, noise)
    field = pooled(kernels[good], noise[good], fit.layout.spans[good])
    kernels, error = field.at(from_centre(cells.nodes.to(kernels), capture.frame_px))
    variance = otf_variance(probe_otf(error)).view(1, *cells.grid)
    # One draw of the error says little of one cell, so its neighbours' draws count too.
    variance = torch.nn.functional.avg_pool2d(variance, 3, 1, 1, count_include_pad=False)
    used = fit.per_disc([one.used & kept for one, kept in zip(fit.steps, good, strict=True)])
    uncertainty = (variance.flatten() + field.unresolved() ** 2 + LEAST_UNCERTAINTY**2).sqrt()
    discs = cells.counts(fit.discs[used])
    return Measurement(cells.cutout.frame_px, cells.grid, normalised(kernels), uncertainty, discs)
