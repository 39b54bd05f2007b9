"""A veil as a profile holds it, and where it lies on a photograph."""

from psfkit.optics.glare import MOST_SHARE, TERMS, Veil
from psfkit.profiles.placing import Crop, quarter_turns
from psfkit.profiles.profile import Glare, Profile

MODEL = "scatter and stray"


def glare_of(veil: Veil) -> Glare:
    return Glare(MODEL, {"shares": veil.shares.cpu()})


def is_sound(glare: Glare) -> bool:
    """Return whether glare is of a model that is not known here, or else within that model."""
    if glare.model != MODEL:
        return True
    shares = glare.parameters["shares"]
    shaped = shares.ndim == 4 and shares.shape[:2] == (TERMS, 3) and shares.numel() > 0
    return shaped and bool(shares.min() >= 0 and shares.sum(0).max() <= MOST_SHARE + 1e-3)


def placed_veil(
    profile: Profile, photo_px: tuple[int, int], crop: Crop | None, turn_deg: int | None
) -> Veil | None:
    """Return a profile's veil on a photo on which its field could be `placed`."""
    if not profile.glare or profile.glare.model != MODEL:
        return None
    veil, (width, height) = Veil(profile.glare.parameters["shares"]), profile.frame_px
    if crop:
        veil = veil.part(
            *(side / whole for side, whole in zip(crop, 2 * (width, height), strict=True))
        )
        width, height = crop[2:]
    if turn_deg is None and (width - height) * (photo_px[0] - photo_px[1]) < 0:  # turned either way
        return Veil((veil.turned(1).shares + veil.turned(3).shares) / 2)
    return veil.turned(quarter_turns(turn_deg))
