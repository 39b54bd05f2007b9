"""The shipped library of lens designs, as wavefronts along one radius of the image."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor

from psfkit.optics.zernike import noll_orders

LIBRARY_FILE = Path(__file__).with_name("lenses.safetensors")
WAVELENGTHS_NM = (640.0, 595.0, 560.0, 515.0, 480.0, 440.0)  # two each for red, green and blue
HEIGHTS = 11  # evenly spaced in image height, from the axis to the edge of the field
TERMS = 66  # through radial order 10, which aspheric phone lenses need
PUPIL_RAYS = 1024
# A centred lens is its own mirror image about the radius, so its sine terms vanish.
COSINE_TERMS = [j for j in range(TERMS) if noll_orders(j + 1)[1] >= 0]
TENSORS = ("wavefronts_um", "passes")


@dataclass(frozen=True, eq=False)
class Lens:
    """One design at full aperture, for image points on the +x axis.

    `wavefronts_um` is (HEIGHTS, wavelengths, TERMS), fitted to the rays' errors about green's
    centroid, so its tilts are the lateral colour. `passes` is (HEIGHTS, PUPIL_RAYS): which of
    `pupil_samples(PUPIL_RAYS)` reach the image.
    """

    name: str
    kind: str  # camera, phone or simple
    family: str  # designs of one patent or one close line share a family, and so a split
    split: str  # train, validation or test
    f_number: float
    focal_mm: float
    half_field_deg: float
    wavefronts_um: Tensor
    passes: Tensor


def save_library(lenses: Sequence[Lens], path: Path = LIBRARY_FILE) -> None:
    """Write `lenses` in the form that `load_library` reads."""
    names = [field.name for field in fields(Lens) if field.name not in TENSORS]
    passes = torch.stack([lens.passes for lens in lenses]).numpy()
    tensors = {
        "wavefronts_um": torch.stack([lens.wavefronts_um[..., COSINE_TERMS] for lens in lenses]),
        "passes": torch.from_numpy(np.packbits(passes, axis=-1)),
    }
    index = [{name: getattr(lens, name) for name in names} for lens in lenses]
    save_file(tensors, path, {"lenses": json.dumps(index)})


@cache
def load_library(split: str | None = None) -> tuple[Lens, ...]:
    """Return the lenses of one split (train, validation or test), or all of them."""
    with safe_open(LIBRARY_FILE, "pt") as file:
        index = json.loads(file.metadata()["lenses"])
        cosines = file.get_tensor("wavefronts_um")
        passes = torch.from_numpy(np.unpackbits(file.get_tensor("passes").numpy(), axis=-1)).bool()
    wavefronts = cosines.new_zeros(*cosines.shape[:-1], TERMS)
    wavefronts[..., COSINE_TERMS] = cosines
    return tuple(
        Lens(**entry, wavefronts_um=wavefronts[n], passes=passes[n])
        for n, entry in enumerate(index)
        if split in (None, entry["split"])
    )
