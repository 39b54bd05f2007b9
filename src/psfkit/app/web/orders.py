"""What a page may ask for."""

from typing import Annotated

import numpy as np
import pyvips
from pydantic import BaseModel, ConfigDict, Field

from psfkit import files
from psfkit.api.layout import upright
from psfkit.app.web.jobs import Job, Result
from psfkit.app.web.shelf import Shelf
from psfkit.errors import naming
from psfkit.files import Photo, vips

Side = Annotated[int, Field(ge=1, le=7680)]  # of a screen, in its own pixels


class Order(BaseModel):
    """Files are named by their tokens, in orders and in results."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    def fulfil(self, shelf: Shelf, job: Job) -> Result:
        raise NotImplementedError


def shown(shelf: Shelf, picture: Photo | np.ndarray) -> str:
    """Return the token of a picture, upright, as a PNG that is quick to make."""
    photo = upright(files.developed(Photo.of(picture)))
    pixels, icc = np.atleast_3d(photo.pixels), photo.metadata.icc
    if pixels.dtype.kind == "f":
        pixels, icc = files.SRGB.encode(photo.tone.decode(photo.colour), np.uint8), b""
    image: pyvips.Image = vips.from_array(pixels, {"icc-profile-data": icc})
    with shelf.new("picture.png") as item, naming(item.name):
        item.path.write_bytes(image.pngsave_buffer(compression=0, keep="icc"))
    return item.token
