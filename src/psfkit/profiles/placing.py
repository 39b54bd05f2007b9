"""Placing a profile's field on a photograph that may be resized, cropped or turned."""

from psfkit.errors import PsfkitError, UsageError
from psfkit.optics.field import PSFField
from psfkit.profiles.exchange import LARGEST_KERNEL_PX
from psfkit.profiles.profile import Profile

Crop = tuple[int, int, int, int]  # left, top, width and height in the profile's frame
TURNS_DEG = (0, 90, 180, 270)
BINNINGS = (2, 3, 4)
WIDEST_RIM = 0.015  # both sides together, as a share of the frame; demosaicing uses it up


def _same_shape(first: tuple[int, int], second: tuple[int, int]) -> bool:
    """Return whether one frame is the other resized, to within the rounding of its sides."""
    small, large = sorted((first, second), key=max)
    scale = max(small) / max(large)
    return all(abs(side - other * scale) <= 1 for side, other in zip(small, large, strict=True))


def quarter_turns(turn_deg: int | None) -> int:
    if turn_deg not in (None, *TURNS_DEG):
        raise UsageError(f"the turn must be 0, 90, 180 or 270 degrees clockwise, not {turn_deg}")
    return (turn_deg or 0) // 90


def without_rim(frame_px: tuple[int, int], photo_px: tuple[int, int]) -> Crop | None:
    """Return the middle of a RAW frame, if the photo is that frame less a thin rim."""
    across, down = (whole - part for whole, part in zip(frame_px, photo_px, strict=True))
    if min(across, down) >= 0 and 0 < max(across, down) <= WIDEST_RIM * max(frame_px):
        return across // 2, down // 2, *photo_px
    return None


def on_sensor(
    profile: Profile,
    photo_px: tuple[int, int],
    origin_px: tuple[int, int],
    sensor_px: tuple[int, int],
) -> Crop | None:
    """Return where a RAW photo lies in a profile's frame, which it may overhang by a rim.

    None is for a frame that was binned, or a profile of resized photos.
    """
    (width, height), (across, down) = profile.frame_px, photo_px
    middle = (width - across) // 2, (height - down) // 2, *photo_px
    if profile.colour != "camera":
        return middle if without_rim(photo_px, profile.frame_px) else None
    left, top = map(round, profile.origin_px)
    if across > (1 + WIDEST_RIM) * width and _same_shape(profile.frame_px, photo_px):
        return None
    if left + width <= sensor_px[0] and top + height <= sensor_px[1]:  # the same readout
        return origin_px[0] - left, origin_px[1] - top, *photo_px
    binned = any(
        max(abs(n * across / width - 1), abs(n * down / height - 1)) < WIDEST_RIM for n in BINNINGS
    )
    return None if binned else middle  # a crop mode reads the middle of the sensor


def placed(
    field: PSFField, photo_px: tuple[int, int], crop: Crop | None, turn_deg: int | None
) -> PSFField:
    """Return the field on a photo that was cut from its frame, turned clockwise, then resized."""
    quarters = quarter_turns(turn_deg)
    width, height = field.frame_px
    if crop:
        left, top, across, down = crop
        if (
            min(left, top) < 0
            or min(across, down) < 1
            or left + across > width
            or top + down > height
        ):
            raise PsfkitError(
                f"the crop does not lie within the profile's frame of {width}x{height}"
            )
        field = field.cropped(*crop)
    if (
        turn_deg is None
        and not _same_shape(field.frame_px, photo_px)
        and _same_shape(field.frame_px[::-1], photo_px)
    ):
        if not field.is_symmetric():
            raise PsfkitError(
                "the photo was turned upright and the lens is not symmetric, so the direction is "
                "needed: give --turn 90 if it was turned clockwise, --turn 270 if anticlockwise"
            )
        quarters = 1
    field = field.turned(quarters)
    if not _same_shape(field.frame_px, photo_px):
        raise PsfkitError(
            "the photo is {}x{}, which is not the shape of {}x{}: ".format(
                *photo_px, *field.frame_px
            )
            + f"say which part of the profile's {width}x{height} frame it shows with "
            "--crop WIDTHxHEIGHT+LEFT+TOP"
        )
    resized = field.rescaled(photo_px)
    if resized.size_px > max(field.size_px, LARGEST_KERNEL_PX):
        raise PsfkitError(
            f"enlarged to this photo, the profile's kernels are over {LARGEST_KERNEL_PX} px"
        )
    return resized
