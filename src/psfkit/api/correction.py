"""`correct`: undo a lens's blur and colour fringes."""

from collections.abc import Callable, Iterator
from functools import cache

import torch
from torch import Tensor

from psfkit.api.hardware import choose_device, computing
from psfkit.api.photos import Image, ProfileOrPath, field_on, frame_of, log, with_light
from psfkit.api.transparency import spare_cut_edges
from psfkit.errors import UsageError
from psfkit.files import CORRECTED, Photo
from psfkit.measure.blind.estimate import estimate_field
from psfkit.measure.blind.network import Estimator
from psfkit.measure.blind.patches import choose_patches
from psfkit.measure.blind.verdicts import confidence, contradicts
from psfkit.networks.weights import load_network
from psfkit.optics.field import Field
from psfkit.profiles.placing import Crop
from psfkit.restore.frames import Restoration
from psfkit.restore.methods import Weights, load_method

STRONGEST = 2.0
# A photo that contradicts its profile was most likely processed, which misleads the estimator.
PROCESSED_SHARE = 0.5
CONTRADICTED = (
    "the photo is sharper than the profile's lens allows (sharpened, corrected before, or another "
    "lens?), so the profile was not used; --trust-profile applies it anyway"
)


@cache
def _estimator(device: torch.device) -> Estimator:
    return load_network(Estimator).to(device)


def correct(
    image: Image,
    profile: ProfileOrPath | None = None,
    *,
    method: str = "default",
    strength: float = 1.0,
    trust_profile: bool = False,
    weights: Weights = None,
    linear: bool = False,
    focal_mm: float | None = None,
    f_number: float | None = None,
    crop: Crop | None = None,
    turn: int | None = None,
    device: str | None = None,
    threads: int | None = None,
    progress: Callable[[float], None] | None = None,
) -> Image:
    """Return a corrected copy of a Photo or of an array (H, W[, C]), of the same kind and type.

    Without a `profile` the lens is estimated from the picture, as it is when the picture is sharper
    than the profile allows, unless `trust_profile`. An array is sRGB-coded unless `linear`. `crop`
    (left, top, width, height) and `turn` (degrees clockwise) say how the picture was made from the
    profile's frame. `progress` is called with the share that is done.
    """
    if not 0 <= strength <= STRONGEST:
        raise UsageError(f"the strength must be from 0 to {STRONGEST:g}, not {strength}")
    if profile is None and (crop or turn):
        raise UsageError("a crop or a turn places a profile on the photo, so it needs a profile")
    where, photo = choose_device(device), Photo.of(image, linear)
    restore, frame = load_method(method, weights, where), frame_of(photo, where)
    known = None
    if profile is not None:
        known = field_on(photo, profile, focal_mm, f_number, crop, turn).to(where)

    def bands() -> Iterator[tuple[int, Tensor]]:
        if strength == 0:
            return
        patches = choose_patches(frame)
        seen = estimate_field(_estimator(where), patches, frame.size_px)
        field: Field = seen
        if known and (trust_profile or not contradicts(seen, known, patches)):
            field, share = known, strength
        else:
            share = strength * confidence(seen)
            if known:
                log.warning(CONTRADICTED)
                share *= PROCESSED_SHARE
        if share == 0:
            log.info("no lens blur was found, so the pixels are unchanged")
            return
        restoration = Restoration(restore, field, seen.reading.noise, patches.grey, share)
        for top, light in restoration.bands(frame):
            yield top, spare_cut_edges(photo, frame, top, light)
            if progress:
                progress((top + light.shape[1]) / frame.height)

    with computing(threads), torch.inference_mode():
        return with_light(image, photo, bands(), CORRECTED)
