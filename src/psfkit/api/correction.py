"""`correct`: undo a lens's blur and colour fringes."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from psfkit.api.hardware import choose_device, computing
from psfkit.api.lookup import stored_field
from psfkit.api.photos import Image, ProfileOrPath, field_on, frame_of, log, with_light
from psfkit.api.transparency import spare_cut_edges
from psfkit.errors import UsageError
from psfkit.files import CORRECTED, Photo
from psfkit.measure.blind.estimate import BlindField, estimate_field
from psfkit.measure.blind.network import Estimator
from psfkit.measure.blind.patches import Patches, choose_patches
from psfkit.measure.blind.verdicts import confidence, contradicts, understates
from psfkit.measure.blind.wide import widened
from psfkit.networks.weights import shipped
from psfkit.optics.field import Field
from psfkit.profiles.placing import Crop
from psfkit.restore.frames import Restoration
from psfkit.restore.fringes import fringing, without_fringes
from psfkit.restore.methods import Weights, load_method

STRONGEST = 2.0
# A photo that contradicts its profile was most likely processed, which misleads the estimator.
PROCESSED_SHARE = 0.5
CONTRADICTED = (
    "the photo is sharper than the profile's lens allows, or lacks its fringes (sharpened, "
    "corrected before, or another lens?), so the profile was not used; --trust-profile applies it "
    "anyway"
)


def correct(
    image: Image,
    profile: ProfileOrPath | None = None,
    *,
    method: str = "default",
    strength: float = 1.0,
    trust_profile: bool = False,
    lens: str | None = None,
    blind: bool = False,
    keep_purple: bool = False,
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

    Without a `profile`, a stored one is sought by EXIF or the `lens`'s name, unless `blind`. Where
    none fits, or the picture contradicts it and not `trust_profile`, the lens is estimated from the
    picture. An array is sRGB-coded unless `linear`. `crop` (left, top, width, height) and `turn`
    (degrees clockwise) say how the picture was made from the profile's frame. `progress` is called
    with the share that is done. `keep_purple` leaves the purple round blown highlights alone.
    """
    if not 0 <= strength <= STRONGEST:
        raise UsageError(f"the strength must be from 0 to {STRONGEST:g}, not {strength}")
    if blind and profile is not None:
        raise UsageError("give a profile or --blind, not both")
    where, photo = choose_device(device), Photo.of(image, linear)
    restore, frame = load_method(method, weights, where), frame_of(photo, where)
    known = None
    if profile is not None:
        known = field_on(photo, profile, focal_mm, f_number, crop, turn).to(where)
    elif not blind and (stored := stored_field(photo, lens, focal_mm, f_number, crop, turn)):
        known = stored.to(where)
    elif crop or turn:
        raise UsageError("a crop or a turn places a profile on the photo, so it needs a profile")

    def choose(patches: Patches, seen: BlindField) -> tuple[Field, float]:
        """Return the field to undo, and how strongly."""
        share = strength
        if known and trust_profile:
            return known, share
        if known and contradicts(seen, known, patches):
            log.warning(CONTRADICTED)
            share *= PROCESSED_SHARE
        elif known and profile is None and understates(seen, known, patches):
            log.warning("the photo shows far more lens blur than that, so the lens is estimated")
        elif known:
            return known, share
        field = widened(shipped(Estimator, where), frame, seen)
        return field, share * confidence(field)

    def bands() -> Iterator[tuple[int, Tensor]]:
        if strength == 0:
            return
        patches = choose_patches(frame)
        seen = estimate_field(shipped(Estimator, where), patches, frame.size_px)
        field, share = choose(patches, seen)
        if share == 0:
            log.info("no lens blur was found, so the pixels are unchanged")
            return
        purple = 0.0 if keep_purple else fringing(patches.light, field.kernels_at(patches.points))
        if purple := purple * min(share, 1):
            log.info("purple fringes round the highlights are removed; --keep-purple keeps them")
        restoration = Restoration(restore, field, seen.reading.noise, patches.grey, share)
        for top, light in restoration.bands(frame):
            light = without_fringes(frame, top, light, purple) if purple else light
            yield top, spare_cut_edges(photo, frame, top, light)
            if progress:
                progress((top + light.shape[1]) / frame.height)

    with computing(threads), torch.inference_mode():
        return with_light(image, photo, bands(), CORRECTED)
