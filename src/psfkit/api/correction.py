"""`correct`: undo a lens's blur, colour fringes and glare."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from psfkit.api.hardware import choose_device, computing
from psfkit.api.lookup import stored_lens
from psfkit.api.photos import ProfileOrPath, frame_of, lens_on, log, stated_noise, with_light
from psfkit.api.transparency import spare_cut_edges
from psfkit.errors import UsageError
from psfkit.files import CORRECTED, Photo
from psfkit.measure.blind.estimate import BlindField, estimate_field
from psfkit.measure.blind.network import Estimator
from psfkit.measure.blind.patches import Patches, choose_patches
from psfkit.measure.blind.verdicts import confidence, contradicts, understates
from psfkit.measure.blind.wide import widened
from psfkit.measure.glare import Shadows, lens_veil
from psfkit.networks.weights import shipped
from psfkit.optics.field import Field, even_nodes
from psfkit.optics.frame import Bands, Frame
from psfkit.optics.glare import Veil
from psfkit.optics.memory import remembering
from psfkit.optics.overview import Overview
from psfkit.profiles.placing import Crop
from psfkit.restore.deglare import Deglaring
from psfkit.restore.frames import Restoration
from psfkit.restore.fringes import fringing, without_fringes
from psfkit.restore.methods import Weights, load_method
from psfkit.restore.traits import traits_of

STRONGEST = 2.0
# A photo that contradicts its profile was most likely processed, which misleads the estimator.
PROCESSED_SHARE = 0.5
SHOWN_NODES = 9
NOTED_SHARE = 0.8  # of a profile's glare; if less is removed, that is said
CONTRADICTED = (
    "the photo is sharper than the profile's lens allows, or lacks its fringes (sharpened, "
    "corrected before, or another lens?), so the profile was not used; --trust-profile applies it "
    "anyway"
)


def correct[Image: (np.ndarray, Photo)](
    image: Image,
    profile: ProfileOrPath | None = None,
    *,
    method: str = "default",
    strength: float = 1.0,
    trust_profile: bool = False,
    lens: str | None = None,
    blind: bool = False,
    keep_purple: bool = False,
    deglare: bool | None = None,
    weights: Weights = None,
    linear: bool = False,
    focal_mm: float | None = None,
    f_number: float | None = None,
    crop: Crop | None = None,
    turn: int | None = None,
    window: Crop | None = None,
    device: str | None = None,
    threads: int | None = None,
    progress: Callable[[float], None] | None = None,
    undone: Callable[[np.ndarray], None] | None = None,
) -> Image:
    """Return a corrected copy of a Photo or of an array (H, W[, C]), of the same kind and type.

    Without a `profile`, a stored one is sought by EXIF or the `lens`'s name, unless `blind`. Where
    none fits, or the picture contradicts it and not `trust_profile`, the lens is estimated from the
    picture. An array is sRGB-coded unless `linear`. `crop` (left, top, width, height) and `turn`
    (degrees clockwise) say how the picture was made from the profile's frame. `progress` is called
    with the share that is done. `keep_purple` leaves the purple round blown highlights alone.

    A profile's glare is removed, unless `deglare` is False. If it is True, the picture's own is.
    With a `window` (left, top, width, height) only that part is corrected and returned. `undone` is
    called with the kernels (rows, columns, C, k, k) that are being undone.
    """
    if not 0 <= strength <= STRONGEST:
        raise UsageError(f"the strength must be from 0 to {STRONGEST:g}, not {strength}")
    if blind and profile is not None:
        raise UsageError("give a profile or --blind, not both")
    where, photo = choose_device(device), Photo.of(image, linear)
    sensing, frame = photo.metadata.sensing, frame_of(photo, where)
    red_at, deep = sensing.red_at if sensing else None, photo.pixels.itemsize > 1
    restore = load_method(method, weights, where, red_at, deep)
    part = _slices(window, frame.size_px) if window else None
    if (retones := traits_of(restore).retones) and deglare is not None:
        raise UsageError("an adapter removes its lens's glare, so --deglare has no say")
    known = None
    if profile is not None:
        known = lens_on(photo, profile, focal_mm, f_number, crop, turn)
    elif not blind:
        known = stored_lens(photo, lens, focal_mm, f_number, crop, turn)
    if not known and (crop or turn):
        raise UsageError("a crop or a turn places a profile on the photo, so it needs a profile")

    def choose(patches: Patches, seen: BlindField) -> tuple[Field, float, Veil | None]:
        """Return the field to undo, how strongly, and the profile's veil if that holds too."""
        share, veil = strength, None
        if known:
            field, veil = remembering(known.field, where), known.veil
            if trust_profile:
                return field, share, veil
            if contradicts(seen, field, patches):
                log.warning(CONTRADICTED)
                share, veil = share * PROCESSED_SHARE, None
            elif profile is None and understates(seen, field, patches):
                log.warning(
                    "the photo shows far more lens blur than that, so the lens is estimated"
                )
            else:
                return field, share, veil
        estimated = widened(shipped(Estimator, where), frame, seen)
        return estimated, share * confidence(estimated), veil

    def sharpened(patches: Patches, noise: Tensor, field: Field, share: float) -> Bands:
        purple = 0.0 if keep_purple else fringing(patches.light, field.kernels_at(patches.points))
        if purple := purple * min(share, 1):
            log.info("purple fringes round the highlights are removed; --keep-purple keeps them")
        for top, light in Restoration(
            restore, field, noise, patches.grey, share, bool(sensing), part
        ).bands(frame):
            light = without_fringes(frame, top, light, purple) if purple else light
            yield top, spare_cut_edges(photo, frame, top, light)

    def bands() -> Bands:
        if strength == 0:
            return
        patches = choose_patches(frame)
        seen = estimate_field(shipped(Estimator, where), patches, frame.size_px)
        field, share, veil = choose(patches, seen)
        if retones:  # it was fitted to this lens, and takes the glare off itself
            share, veil = strength, None
        if undone and share:
            nodes = even_nodes(frame.size_px, SHOWN_NODES)
            undone(
                field.kernels_at(nodes.flatten(0, 1)).unflatten(0, nodes.shape[:2]).cpu().numpy()
            )
        deglaring = None if deglare is False else _deglaring(frame, veil, deglare, strength)
        if share == 0:
            log.info("no lens blur was found" + ", so the pixels are unchanged" * (not deglaring))
            if not deglaring:
                return
        # What is measured holds the errors of demosaicing too, which no file states.
        noise = torch.maximum(seen.reading.noise, stated_noise(photo).to(where))
        parts = sharpened(patches, noise, field, share) if share else frame.bands()
        for top, light in parts:
            yield top, deglaring.applied(top, light, frame.white) if deglaring else light
            if progress:
                progress((top + light.shape[1]) / frame.height)

    with computing(threads), torch.inference_mode():
        return with_light(image, photo, bands(), CORRECTED, part)


def _slices(window: Crop, frame_px: tuple[int, int]) -> tuple[slice, slice]:
    left, top, width, height = window
    if not (0 <= left < left + width <= frame_px[0] and 0 <= top < top + height <= frame_px[1]):
        raise UsageError("the window does not lie within the picture of {}x{}".format(*frame_px))
    return slice(top, top + height), slice(left, left + width)


def _deglaring(
    frame: Frame, veil: Veil | None, from_photo: bool | None, strength: float
) -> Deglaring | None:
    if not (veil or from_photo):
        return None
    overview = Overview.of(frame)
    if not (veil := lens_veil([Shadows.of(overview)]) if from_photo else veil):
        log.info("no glare was found")
        return None
    deglaring = Deglaring.of(veil, overview, frame.size_px, min(strength, 1))
    if deglaring.share < NOTED_SHARE and not from_photo:
        log.info(f"the shadows hold only {deglaring.share:.0%} of the profile's glare")
    return deglaring
