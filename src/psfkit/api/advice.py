"""What to tell someone about their eye and their screen."""

import math
from collections.abc import Sequence

from psfkit.optics.prescription import ASSUMED_AGE, Eye

SHARP = 0.25  # dioptres of blur that go unnoticed, as between two steps of a prescription
PAST_HELPING_RAD = math.radians(25 / 60)  # the blur's radius; about 4 D through a 3.5 mm pupil


def sees_sharply(eye: Eye) -> bool:
    return abs(eye.defocus()) + abs(eye.cylinder) / 2 < SHARP and not any(eye.zernike.values())


def _range(eye: Eye) -> str:
    age = "" if eye.age else f" (at an age of {ASSUMED_AGE}; give --age)"
    if not eye.focus_range_cm:
        return f"cannot focus at any distance{age}"
    near, far = (f"{cm:.0f} cm" for cm in eye.focus_range_cm)
    span = f"from {near} to {far}" if near != far else f"at {near}"
    span = f"from {near} on" if math.isinf(eye.focus_range_cm[1]) else span
    if abs(eye.cylinder) / 2 >= SHARP:
        return f"is sharp at no distance because of its astigmatism, and sees best {span}{age}"
    return f"sees {'best' if any(eye.zernike.values()) else 'sharply'} {span}{age}"


def advice(eyes: Sequence[Eye]) -> list[str]:
    """Return lines that say where each eye sees sharply, and whether precompensation can help."""
    names = ("this eye",) if len(eyes) == 1 else ("the first eye", "the other eye")
    lines = [f"without glasses {name} {_range(eye)}" for name, eye in zip(names, eyes, strict=True)]
    best = min(eyes, key=lambda eye: eye.blur_rad)
    if sees_sharply(best):
        lines.append(
            f"the screen at {best.distance_cm:g} cm is already sharp, so the picture is unchanged"
        )
    elif best.blur_rad > PAST_HELPING_RAD:
        way = "closer" if best.defocus() < 0 else "further away"
        move = f"hold the screen {way}, " * bool(abs(best.defocus()) > 1 and best.focus_range_cm)
        lines.append(
            f"at {best.distance_cm:g} cm the blur is past helping: {move}enlarge what it shows, "
            "make it brighter so that the pupil narrows, or wear glasses"
        )
    return lines
