"""From a sensor's own colours to sRGB."""

from dataclasses import replace

import numpy as np

from psfkit.files import icc
from psfkit.files.photo import Photo
from psfkit.files.tone import SRGB

STRIP_ROWS = 32


def developed(photo: Photo, dtype: type[np.generic] = np.uint16) -> Photo:
    """Return a RAW photo as sRGB codes, as shot and with no look; any other as it is."""
    if not (sensing := photo.metadata.sensing):
        return photo
    pixels, matrix = np.empty(photo.colour.shape, dtype), sensing.to_srgb.astype(np.float32)
    for top in range(0, len(pixels), STRIP_ROWS):
        # Cut at the first colour to clip, a blown highlight is white and not pink.
        light = photo.tone.decode(photo.colour[top : top + STRIP_ROWS]).clip(max=1)
        light = np.tensordot(matrix, light, 1) if len(light) == 3 else light
        pixels[top : top + STRIP_ROWS] = SRGB.encode(light, dtype)
    # Without a profile, the EXIF of a camera that is set to Adobe RGB would name that.
    metadata = replace(photo.metadata, sensing=None, icc=icc.srgb_profile(pixels.shape[2]))
    return replace(photo, pixels=pixels.reshape(photo.pixels.shape), tone=SRGB, metadata=metadata)
