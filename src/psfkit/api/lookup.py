"""Which stored profile, if any, is for a photograph."""

from psfkit.api.photos import Known, lens_on, log, mismatch
from psfkit.errors import PsfkitError, UsageError
from psfkit.files import Photo
from psfkit.profiles import store
from psfkit.profiles.placing import Crop
from psfkit.profiles.store import Entry, same_name

RESIZED = 1.02  # a frame up to this much larger is the RAW file's


def _is_for(entry: Entry, photo: Photo, lens: str | None) -> bool:
    if not same_name(entry.lens, lens):
        return False
    if not (entry.camera and photo.camera):  # only the size then says that the pixels are as large
        return bool(lens) and sorted(entry.frame_px) == sorted(photo.pixels.shape[:2])
    # A built-in lens has no name. Nor has a manual one, but it tells the camera no aperture.
    return same_name(entry.camera, photo.camera) and bool(lens or photo.f_number)


def stored_lens(
    photo: Photo,
    lens: str | None,
    focal_mm: float | None,
    f_number: float | None,
    crop: Crop | None,
    turn: int | None,
) -> Known | None:
    """Return the stored profiles that fit a photo, placed on it, and say which or why none does."""
    if not (lens or photo.lens or photo.camera):
        return None
    groups: dict[tuple, list[Entry]] = {}
    for entry in store.entries():
        if _is_for(entry, photo, lens or photo.lens):
            groups.setdefault((entry.frame_px, entry.colour, entry.camera), []).append(entry)
    problems = [f"none is for {lens!r} with this camera or frame"] * bool(lens and not groups)
    size = photo.pixels.shape[1::-1]
    colour = "camera" if photo.metadata.sensing else "rendered"
    # Best is the photo's own frame, then its kind of colours.
    for key in sorted(groups, key=lambda key: (key[0] != size, key[1] != colour, not key[2])):
        if not (profile := store.together(tuple(groups[key]))):
            continue
        try:
            if problem := mismatch(photo, profile, focal_mm, f_number):
                raise PsfkitError(problem)
            known = lens_on(photo, profile, focal_mm, f_number, crop, turn)
        except UsageError:
            raise
        except PsfkitError as error:
            problems.append(str(error))
            continue
        is_smaller = max(profile.frame_px) > RESIZED * max(size)
        resized = is_smaller and not (crop or photo.metadata.sensing)
        how = ", taking the photo to be a reduced copy and no crop" * resized
        log.info(f"found the stored profile of {profile.title}{how}")
        return known
    if problems:
        log.warning(f"no stored profile fits, so the lens is estimated: {problems[0]}")
    return None
