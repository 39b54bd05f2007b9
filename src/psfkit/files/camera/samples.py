"""A sensor's own samples."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from psfkit.files.camera.opcodes import Window
from psfkit.files.camera.sensing import Sensing
from psfkit.files.metadata import Metadata

_STRIP_ROWS = 64
# Some sensors clip under the stated white at some ISO settings: an EOS 5D Mark III at 0.83 of it.
_EARLIEST_CLIPPING = 0.8
# Clipped samples lie this near the brightest, are this many, and outnumber the next so many times.
CLIPPED_SPREAD, _CLIPPED_SAMPLES, _PILE_UP = 0.005, 64, 4


@dataclass(frozen=True, eq=False)
class RawPhoto:
    """Samples (H, W), or (H, W, 3) from a linear DNG, in the sensor's orientation.

    `mosaic` (P, P) is the repeating cell of colours from the top left sample on, with 0, 1 and 2
    for red, green and blue; a monochrome sensor has none. `black` broadcasts over that cell, or
    over the three planes.
    """

    samples: np.ndarray = field(repr=False)
    mosaic: np.ndarray | None
    black: np.ndarray | float
    white: float
    origin_px: tuple[int, int] = (0, 0)  # of the samples on the sensor
    camera: str | None = None
    lens: str | None = None
    focal_mm: float | None = None
    f_number: float | None = None
    orientation: int = 1
    metadata: Metadata = field(default_factory=Metadata)
    sensing: Sensing | None = None
    window: Window | None = None  # where the samples lie in the active area, if the file has one

    def light(self, rows: slice = slice(None)) -> np.ndarray:
        """Return some rows as float32 (1 or 3, H, W), with black at 0 and white at 1."""
        light = np.atleast_3d(self.samples[rows]).transpose(2, 0, 1).astype(np.float32, order="C")
        if self.mosaic is None:
            light -= np.reshape(self.black, (-1, 1, 1))
        else:
            period, top = len(self.mosaic), rows.start or 0
            for (y, x), black in np.ndenumerate(np.broadcast_to(self.black, self.mosaic.shape)):
                light[0, (y - top) % period :: period, x::period] -= float(black)
        light /= self.white - float(np.max(self.black))
        return light

    def strips(self) -> Iterator[slice]:
        """Yield the rows a few at a time, so that no float copy of the frame is needed."""
        return (slice(top, top + _STRIP_ROWS) for top in range(0, len(self.samples), _STRIP_ROWS))

    def clipping_level(self) -> float:
        """Return the light at which the samples clip: 1, or less where they pile up early."""
        brightest = max(float(self.light(rows).max()) for rows in self.strips())
        if not _EARLIEST_CLIPPING < brightest < 1:
            return 1.0
        levels = [brightest * (1 - steps * CLIPPED_SPREAD) for steps in (1, 2)]
        top, near = np.sum(
            [
                [np.count_nonzero(light > level) for level in levels]
                for light in map(self.light, self.strips())
            ],
            axis=0,
        )
        return levels[0] if top > max(_PILE_UP * (near - top), _CLIPPED_SAMPLES) else 1.0
