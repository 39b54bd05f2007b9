"""A user's pairs: photographs from a lens, and the same views without its blur."""

from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from psfkit import files
from psfkit.api.layout import stored_like
from psfkit.api.photos import frame_of, lens_on
from psfkit.errors import PsfkitError, naming
from psfkit.files.pairs import pair_up
from psfkit.measure.blind.estimate import estimate_field
from psfkit.measure.blind.network import Estimator
from psfkit.measure.blind.patches import Patches, choose_patches
from psfkit.networks.weights import shipped
from psfkit.optics.coding import root_encode
from psfkit.optics.frame import Frame
from psfkit.optics.tiling import SEAM_PX
from psfkit.profiles.profile import Profile
from psfkit.training.recipes.refiner import PATCH_PX
from psfkit.training.tuning import Pair

MOST_PIXELS = 600_000_000  # of all the soft photographs, which are held in memory
FARTHEST_PX = 1.5  # between the two pictures of a pair, at the median patch
CPU = torch.device("cpu")


def read_pairs(folder: Path, profile: Profile | None, patch_px: int = PATCH_PX) -> list[Pair]:
    """Return the pairs of one name in the folders `soft` and `sharp`."""
    if not ((folder / "soft").is_dir() and (folder / "sharp").is_dir()):
        raise PsfkitError(f"{folder}: needs the folders soft and sharp, with photos of equal names")
    pairs, pixels = [], 0
    for path, partners in pair_up(folder / "soft", folder / "sharp").items():
        if len(partners) != 1:
            raise PsfkitError(f"{path}: needs one photo of its name in sharp, not {len(partners)}")
        soft, sharp = files.read(path), files.read(partners[0])
        if (pixels := pixels + soft.pixels[..., 0].size) > MOST_PIXELS:
            raise PsfkitError(f"{folder}: holds over {MOST_PIXELS // 10**6} MP of soft photos")
        with naming(path):
            pairs.append(pair_of(soft, sharp, profile, patch_px))
    if len(pairs) < 2:
        raise PsfkitError(f"{folder}: needs two pairs or more, since some are held out")
    return pairs


def pair_of(
    soft: files.Photo, sharp: files.Photo, profile: Profile | None, patch_px: int = PATCH_PX
) -> Pair:
    """Return a checked pair, with the profile's field or else the estimated one."""
    frame, truth = frame_of(soft, CPU), frame_of(stored_like(sharp, soft), CPU)
    if frame.size_px != truth.size_px:
        raise PsfkitError(
            "is {}x{}, but its sharp partner is {}x{}".format(*frame.size_px, *truth.size_px)
        )
    if min(frame.size_px) < patch_px + SEAM_PX:
        raise PsfkitError(f"is under {patch_px + SEAM_PX} px a side")
    patches = choose_patches(frame)
    same = _same_patches(truth, patches)
    if _crispness(same) <= _crispness(patches.light):
        raise PsfkitError("is no softer than its sharp partner: are the folders swapped?")
    if _apart_px(patches.light, same) > FARTHEST_PX:
        raise PsfkitError("does not line up with its sharp partner: align them to within a pixel")
    seen = estimate_field(shipped(Estimator, CPU), patches, frame.size_px)
    gain = patches.light.mean((0, 2, 3)) / same.mean((0, 2, 3)).clamp(min=1e-6)
    field = lens_on(soft, profile, None, None, None, None).field if profile else seen
    return Pair(frame, truth, gain.view(3, 1, 1), field, seen.reading.noise)


def _same_patches(frame: Frame, patches: Patches) -> Tensor:
    side = patches.light.shape[-1]
    corners = (patches.points - side / 2).int().tolist()
    parts = [frame.read(slice(y, y + side), slice(x, x + side)) for x, y in corners]
    return (torch.stack(parts) / frame.white).clamp(max=1).expand(-1, 3, -1, -1)


def _crispness(light: Tensor) -> float:
    """Return the energy of patches' slopes over that of their slopes at half the size."""
    fine = root_encode(F.avg_pool2d(light[:, 1], 2))  # halved already, so that noise hardly counts
    energies = [
        one.diff(dim=1).square().mean() + one.diff(dim=2).square().mean()
        for one in (fine, F.avg_pool2d(fine, 2))
    ]
    return float(energies[0] / (energies[1] + 1e-12))


def _apart_px(first: Tensor, second: Tensor) -> float:
    """Return how far the green of two sets of patches lies apart, by their slopes' correlation."""
    side = first.shape[-1]
    window = torch.hann_window(side)
    one, other = (
        torch.fft.rfft2(
            torch.stack(torch.gradient(root_encode(light[:, 1]), dim=(1, 2)))
            * window
            * window[:, None]
        )
        for light in (first, second)
    )
    peaks, places = torch.fft.irfft2((one * other.conj()).sum(0)).flatten(1).max(1)
    shifts = (torch.stack([places // side, places % side], 1) + side // 2) % side - side // 2
    return float(shifts.float().norm(dim=1)[peaks >= peaks.median()].median())
