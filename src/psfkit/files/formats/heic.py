"""HEIC, which is read through the `heic` extra and never written."""

from pathlib import Path

import numpy as np
import pyvips

from psfkit.errors import PsfkitError, require_extra
from psfkit.files import exif, vips
from psfkit.files.formats import avif
from psfkit.files.limits import check_size
from psfkit.files.metadata import Metadata


def load(path: Path) -> tuple[pyvips.Image, Metadata]:
    require_extra("HEIC", "heic", "pi_heif")
    from pi_heif import open_heif

    data = path.read_bytes()
    try:
        file = open_heif(data, convert_hdr_to_8bit=False, hdr_to_16bit=True)
        if len(file) > 1:
            raise PsfkitError(f"is a set of {len(file)} pictures; only stills are supported")
        check_size(*file.size)
        pixels, facts = np.atleast_3d(np.asarray(file)), file.info
    except (ValueError, EOFError, RuntimeError, SyntaxError) as error:
        raise PsfkitError(
            f"is damaged or cut short (HEIC: {str(error).strip().splitlines()[0]})"
        ) from error
    icc, block = (
        facts.get("icc_profile") or b"",
        (facts.get("exif") or b"").removeprefix(exif.PREFIX),
    )
    header = data[: avif.HEADER_BYTES].partition(b"mdat")[0]
    avif.colour_matrix(header, icc, "HEIC")
    turn = avif.applied_turn(header, block)
    metadata = Metadata(
        icc=icc, exif=exif.updated(block, turn, None), xmp=facts.get("xmp") or b"", lossy=True
    )
    return avif.unturned(vips.from_array(pixels, {}), turn), metadata
