"""From a sensor's samples to a photograph in its own colours."""

import io
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from psfkit.errors import PsfkitError
from psfkit.files.camera.balance import BLACK, WHITE, Balance
from psfkit.files.camera.samples import RawPhoto
from psfkit.files.camera.sensing import XYZ_TO_SRGB, Sensing, colour_tags
from psfkit.files.camera.shading import even_out
from psfkit.files.formats import dng
from psfkit.files.photo import Photo

RGGB = np.array([[0, 1], [1, 2]])
MARGIN_PX = 12  # LibRaw's border is only bilinear, so it gets a wider frame
LEAST_SIDE_PX = 512  # that LibRaw takes of X-Trans
BAND_CELLS = 84  # rows of the mosaic's cells that are done at a time; LibRaw takes 30 bytes a pixel
NEARLY_CLIPPED = 0.992  # between clipped samples, other colours' noise takes a value this low


def photo_of(raw: RawPhoto) -> Photo:
    """Return the samples as 16-bit codes of every colour at every pixel."""
    sensing, planes = raw.sensing or _guessed(raw), np.atleast_3d(raw.samples).shape[2]
    neutral = sensing.neutral if raw.mosaic is not None or planes == 3 else np.ones(1)
    shares = np.ones(planes) if raw.mosaic is None else neutral.min() / neutral
    white = raw.clipping_level()  # under the stated white, clipped samples would develop pink

    def evened(rows: slice) -> np.ndarray:
        light = raw.light(rows)
        light /= white
        if whole := raw.window:
            start = whole.start[0] + rows.start, whole.start[1]
            even_out(light, sensing.shading, replace(whole, start=start, shape=light.shape[1:]))
        return light.clip(max=1, out=light)

    brightest = max(float(evened(rows).max()) for rows in raw.strips())
    tables = [_unbalancing(share, brightest) for share in shares]
    codes = np.empty((*raw.samples.shape[:2], len(shares)), np.uint16)
    for top, bottom in _bands(raw):
        if raw.mosaic is None:
            pixels = Balance.of(shares).encode(evened(slice(top, bottom)), np.uint16)
        else:
            above = min(top, MARGIN_PX)
            light = evened(slice(top - above, bottom + MARGIN_PX))[0]
            pixels = interpolated(light, raw.mosaic, shares)[above:][: bottom - top]
        for colour, table in enumerate(tables):
            codes[top:bottom, :, colour] = table.take(pixels[..., colour])
    return Photo(
        codes[..., 0] if len(shares) == 1 else codes,
        Balance.of(neutral),
        raw.orientation,
        raw.camera,
        raw.lens,
        raw.focal_mm,
        raw.f_number,
        replace(raw.metadata, sensing=replace(sensing, red_at=_red_at(raw.mosaic))),
    )


def _bands(raw: RawPhoto) -> Iterator[tuple[int, int]]:
    """Yield the top and bottom of each band. Each starts on a cell, and none is only a sliver."""
    height, period = len(raw.samples), 1 if raw.mosaic is None else len(raw.mosaic)
    return pairwise([*range(0, max(height - MARGIN_PX, 1), BAND_CELLS * period), height])


def _unbalancing(share: float, brightest: float) -> np.ndarray:
    """Return, for each code of a colour's light times `share`, the code of the light itself."""
    levels = ((np.arange(WHITE + 1) - BLACK) / (share * (WHITE - BLACK))).clip(max=brightest)
    levels[levels > NEARLY_CLIPPED] = 1
    return (BLACK + levels * (WHITE - BLACK)).round().clip(0).astype(np.uint16)


def _red_at(mosaic: np.ndarray | None) -> tuple[int, int] | None:
    places = ((x, y) for x, y in np.ndindex(2, 2))
    return next((at for at in places if np.array_equal(mosaic, np.roll(RGGB, at, (1, 0)))), None)  # type: ignore[arg-type]


def _guessed(raw: RawPhoto) -> Sensing:
    """A dump says nothing of colour: take its filters for sRGB's, and its scene to be grey."""
    means = np.ones(3)
    if (mosaic := raw.mosaic) is not None:
        period = len(mosaic)
        sites = [raw.samples[y::period, x::period].mean() for y, x in np.ndindex(mosaic.shape)]
        light = replace(raw, samples=np.reshape(sites, mosaic.shape)).light()[0]
        means = np.array([light[mosaic == colour].mean() for colour in range(3)]).clip(1e-4)
    neutral = (means / means.max()).clip(0.1)
    return Sensing(colour_tags("Sensor dump", neutral[:, None] * XYZ_TO_SRGB, neutral), neutral)


def interpolated(light: np.ndarray, mosaic: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Return codes of the light times `shares`, which balance it as LibRaw expects."""
    import rawpy

    period = len(mosaic)
    if min(light.shape) < 2 * MARGIN_PX:
        raise PsfkitError(f"is under {2 * MARGIN_PX} px a side, too small to demosaic")
    for (y, x), colour in np.ndenumerate(mosaic):
        light[y::period, x::period] *= float(shares[colour] * (WHITE - BLACK))
    light += BLACK + 0.5
    samples = light.clip(0, out=light).astype(np.uint16)
    for axis, length in enumerate(samples.shape):  # the margin repeats the outermost cells
        index = np.arange(-MARGIN_PX, max(length, LEAST_SIDE_PX * (period > 2)) + MARGIN_PX)
        index = np.where(index < 0, index % period, index)
        index = np.where(index >= length, length - period + (index - length) % period, index)
        samples = samples.take(index, axis)
    file, tags = io.BytesIO(), colour_tags("", XYZ_TO_SRGB, np.ones(3))
    dng.write(file, (*samples.shape, 1), [samples], tags, mosaic)
    file.seek(0)
    with rawpy.imread(file) as raw:
        return raw.postprocess(
            demosaic_algorithm=rawpy.DemosaicAlgorithm.DHT,  # X-Trans gets Markesteijn's
            output_color=rawpy.ColorSpace.raw,
            output_bps=16,
            gamma=(1, 1),
            no_auto_bright=True,
            no_auto_scale=True,
            user_flip=0,
        )[MARGIN_PX:, MARGIN_PX:][: light.shape[0], : light.shape[1]]
