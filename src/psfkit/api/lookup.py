"""Which stored profile, if any, is for a photograph."""

from psfkit.api.photos import field_on, log, mismatch
from psfkit.errors import PsfkitError, UsageError
from psfkit.files import Photo
from psfkit.optics.field import PSFField
from psfkit.profiles import store
from psfkit.profiles.placing import Crop
from psfkit.profiles.store import Entry, same_name


def _is_for(entry: Entry, photo: Photo, lens: str | None) -> bool:
    if entry.camera and photo.camera:
        on_camera = same_name(entry.camera, photo.camera)
    else:  # only the size then says that the pixels are as large
        on_camera = sorted(entry.frame_px) == sorted(photo.pixels.shape[:2])
    # A built-in lens has no name. A manual one has no focal length either.
    named = bool(lens or (entry.camera and photo.camera and photo.focal_mm))
    return on_camera and named and same_name(entry.lens, lens)


def stored_field(
    photo: Photo,
    lens: str | None,
    focal_mm: float | None,
    f_number: float | None,
    crop: Crop | None,
    turn: int | None,
) -> PSFField | None:
    """Return the field of the stored profiles that fit a photo, and say which or why none does."""
    if not (lens or photo.lens or photo.camera):
        return None
    groups: dict[tuple, list[Entry]] = {}
    for entry in store.entries():
        if _is_for(entry, photo, lens or photo.lens):
            groups.setdefault((entry.frame_px, entry.colour, entry.camera), []).append(entry)
    problems = [f"none is for {lens!r} on this camera"] * bool(lens and not groups)
    size = photo.pixels.shape[1::-1]
    # Best is the photo's own frame, then the colours of a developed photo.
    for key in sorted(groups, key=lambda key: (key[0] != size, key[1] != "rendered", not key[2])):
        profile = store.together(tuple(groups[key]))
        try:
            if problem := mismatch(photo, profile, focal_mm, f_number):
                raise PsfkitError(problem)
            field = field_on(photo, profile, focal_mm, f_number, crop, turn)
        except UsageError:
            raise
        except PsfkitError as error:
            problems.append(str(error))
            continue
        log.info(f"using the stored profile of {profile.title}")
        return field
    if problems:
        log.warning(f"no stored profile fits, so the lens is estimated: {problems[0]}")
    return None
