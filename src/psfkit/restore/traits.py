"""What a correction method is, and what it may ask of the tiling and of the halo bounds."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor

from psfkit.optics.frame import Frame
from psfkit.restore.evidence import Evidence, Offsets

# It returns the root code of the tiles and of its result, less a border on every side.
Method = Callable[[Evidence, int], tuple[Tensor, Tensor]]


@dataclass(frozen=True)
class Traits:
    """A method that is unlike the default one in any of these has them as its `traits`."""

    on: Callable[[Frame], Method] | None = None  # gives it for the tiles, from the whole frame
    probes: Offsets = ()  # where in a tile, in steps, it wants more kernels
    patch_px: tuple[int, int] | None = None  # the least and greatest step that it was trained for
    longest_step_px: int = 336  # between a large frame's tiles; longer is quicker, and less exact
    retones: bool = False  # it takes glare off
    undershoots: bool = False  # beside clipped highlights, since it knows nothing of clipping


def traits_of(method: Method) -> Traits:
    return getattr(method, "traits", Traits())
