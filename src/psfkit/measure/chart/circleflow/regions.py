"""CircleFlow over a whole capture: one patch for each cell of the grid."""

import math
import threading
from collections.abc import Callable

import torch
from torch import Tensor

from psfkit.errors import PsfkitError
from psfkit.measure.capture import Capture
from psfkit.measure.chart.circleflow.joint import Patches, optimise
from psfkit.measure.chart.circleflow.networks import LEVELS, ImplicitKernel, WarpedProxy
from psfkit.measure.chart.default import rough_look
from psfkit.measure.chart.detection import Detection
from psfkit.measure.chart.discs import Discs
from psfkit.measure.chart.layout import Cells, pitch_of
from psfkit.measure.chart.measurement import Measurement
from psfkit.measure.chart.verdicts import UNCLEAR, WORST_MISFIT
from psfkit.optics.threads import in_parallel

PATCH_PITCHES = 2  # that the loss sees, each way
TRANSITION_RADII = 0.35  # how much of a disc, each side of its rim, is taken to be blurred
BATCH = {"cpu": 2, "other": 64}
UNCERTAINTY = 0.04  # the method gives none; this is about its error on simulated shots


def corners_at(capture: Capture, discs: Discs, points: Tensor, reach: int) -> tuple[Tensor, int]:
    """Return the top left corners and the size of patches round points (n, 2), within the frame."""
    unit = math.lcm(2 ** (LEVELS - 1), capture.period)
    side = min(PATCH_PITCHES * pitch_of(discs) + 2 * reach, *capture.frame_px)
    size = unit * int(side / unit)
    corners = (points - size / 2).clamp(min=0).minimum(points.new_tensor(capture.frame_px) - size)
    return capture.period * (corners / capture.period).long(), size


def patches_at(capture: Capture, discs: Discs, points: Tensor, reach: int) -> Patches:
    transition_px = max(round(TRANSITION_RADII * float(discs.radii.median())), 1)
    return Patches.cut(capture, *corners_at(capture, discs, points, reach), transition_px)


def networks_for(patches: Patches, reach: int) -> tuple[WarpedProxy, ImplicitKernel]:
    """Return the two networks, which start alike every time."""
    count, channels = patches.observed.shape[:2]
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        sharp = WarpedProxy(patches.proxy, patches.pattern)
        kernel = ImplicitKernel(count, channels, 2 * reach + 1)
    return sharp.to(patches.proxy.device), kernel.to(patches.proxy.device)


def measure_circleflow(
    capture: Capture, found: Detection, cells: Cells, progress: Callable[[float], None]
) -> Measurement:
    discs, reach, _ = rough_look(capture, found)
    counts = cells.counts(discs)
    on_cpu = counts.is_cpu
    batches = counts.nonzero()[:, 0].split(BATCH["cpu" if on_cpu else "other"])
    nodes = cells.nodes.to(discs.centres)
    seeding = threading.Lock()

    @torch.inference_mode(False)
    def fit(number: int) -> tuple[Tensor, Tensor]:
        patches = patches_at(capture, discs, nodes[batches[number]], reach)
        with seeding:
            networks = networks_for(patches, reach)
        return optimise(patches, *networks)

    kernels = nodes.new_zeros(len(nodes), len(capture.sites), 2 * reach + 1, 2 * reach + 1)
    losses = nodes.new_full((len(nodes),), math.nan)
    results = in_parallel(fit, range(len(batches)), torch.get_num_threads() if on_cpu else 1)
    for number, (batch, result) in enumerate(zip(batches, results, strict=True), 1):
        kernels[batch], losses[batch] = result
        progress(number / len(batches))
    good = losses < WORST_MISFIT * losses.nanmedian()
    if not good.any():
        raise PsfkitError(UNCLEAR)
    uncertainty = torch.full_like(losses, UNCERTAINTY)
    return Measurement(
        cells.cutout.frame_px, cells.grid, kernels.nan_to_num(), uncertainty, counts * good
    )
