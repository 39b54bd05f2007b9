"""Blur wider than the estimator was trained on, which it reads on a reduced copy of the frame."""

import torch
import torch.nn.functional as F
from torch import Tensor

from psfkit.measure.blind.estimate import BlindField, estimate_field
from psfkit.measure.blind.network import Estimator
from psfkit.measure.blind.patches import Patches, choose_patches
from psfkit.measure.blind.verdicts import confidence
from psfkit.optics.frame import Frame
from psfkit.optics.kernels import radius_rms

SCALE = 2
LEAST_SIDE_PX = 512
# RMS radii in the frame's own pixels: where the estimator begins to fall short, and where the
# reduced copy's reading is the better one.
SUSPECT_PX, WIDE_PX = 2.9, 3.75
LEAST_CONFIDENCE = 0.9  # wide blur without a lens's signature is defocus or shake


def _radius_px(field: BlindField) -> float:
    diagonal = torch.linspace(0.5, 0.95, 8)[:, None] * torch.tensor(field.frame_px)
    return float(radius_rms(field.kernels_at(diagonal)).mean(1).quantile(0.8))


def reduced_patches(frame: Frame, seen: BlindField) -> Patches | None:
    """Return patches of the reduced frame, placed in the whole one, if its blur may be wide."""
    if min(frame.size_px) < LEAST_SIDE_PX or _radius_px(seen) < SUSPECT_PX:
        return None

    def read(rows: slice, columns: slice) -> Tensor:
        light = frame.read(*(slice(SCALE * at.start, SCALE * at.stop) for at in (rows, columns)))
        return F.avg_pool2d(light, SCALE, ceil_mode=True)

    patches = choose_patches(Frame(frame.width // SCALE, frame.height // SCALE, read, frame.white))
    return Patches(patches.light, SCALE * patches.points, SCALE)


def is_better(wide: BlindField, seen: BlindField) -> bool:
    """Return whether the reduced frame's field is to be preferred to the frame's own."""
    return _radius_px(wide) > max(WIDE_PX, _radius_px(seen)) and confidence(wide) > LEAST_CONFIDENCE


def widened(estimator: Estimator, frame: Frame, seen: BlindField) -> BlindField:
    """Return the better of a photograph's field and that of its reduced copy."""
    if patches := reduced_patches(frame, seen):
        wide = estimate_field(estimator, patches, frame.size_px)
        return wide if is_better(wide, seen) else seen
    return seen
