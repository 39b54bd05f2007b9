"""From a sensor's samples to a photograph in its own colours."""

import io
from dataclasses import replace

import numpy as np
import rawpy

from psfkit.errors import PsfkitError
from psfkit.files.camera.balance import BLACK, WHITE, Balance
from psfkit.files.camera.opcodes import even_out
from psfkit.files.camera.sensing import XYZ_TO_SRGB, Sensing, colour_tags
from psfkit.files.formats import dng
from psfkit.files.photo import Photo
from psfkit.files.raw import RawPhoto

ALGORITHM = rawpy.DemosaicAlgorithm.DHT  # for Bayer; X-Trans gets Markesteijn's
RGGB = np.array([[0, 1], [1, 2]])
MARGIN_PX = 12  # LibRaw's border is only bilinear, so it gets a wider frame
LEAST_SIDE_PX = 512  # that LibRaw takes of X-Trans
# A sensor's brightest sample is taken to be clipped if it is this near the stated white level.
EARLIEST_CLIPPING = 0.85
CLIPPED_SAMPLES, CLIPPED_SPREAD, PILE_UP = 64, 0.005, 4
NEARLY_CLIPPED = 0.992  # between clipped samples, other colours' noise takes a value this low


def photo_of(raw: RawPhoto) -> Photo:
    """Return the samples as 16-bit codes of every colour at every pixel."""
    light = raw.light()
    sensing = raw.sensing or _guessed(light, raw.mosaic)
    light /= _white(light)
    even_out(light, sensing.shading, raw.margins_px)
    brightest = min(float(light.max()), 1)
    light.clip(max=brightest, out=light)
    neutral = sensing.neutral if raw.mosaic is not None or len(light) == 3 else np.ones(1)
    if raw.mosaic is None:
        shares = np.ones(len(light))
        pixels = Balance.of(shares).encode(light, np.uint16)
    else:
        shares = neutral.min() / neutral
        pixels = interpolated(light[0], raw.mosaic, shares)
    codes = np.empty(pixels.shape, np.uint16)
    for colour, share in enumerate(shares):
        levels = ((np.arange(WHITE + 1) - BLACK) / (share * (WHITE - BLACK))).clip(max=brightest)
        levels[levels > NEARLY_CLIPPED] = 1
        codes[..., colour] = (
            (BLACK + levels * (WHITE - BLACK))
            .round()
            .clip(0)
            .astype(np.uint16)[pixels[..., colour]]
        )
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


def _red_at(mosaic: np.ndarray | None) -> tuple[int, int] | None:
    places = ((x, y) for x, y in np.ndindex(2, 2))
    return next((at for at in places if np.array_equal(mosaic, np.roll(RGGB, at, (1, 0)))), None)  # type: ignore[arg-type]


def _white(light: np.ndarray) -> float:
    """Return where the samples clip. Under the stated white, they would develop pink."""
    if not EARLIEST_CLIPPING < (brightest := float(light.max())) < 1:
        return 1.0
    top, near = (
        int(np.count_nonzero(light > brightest * (1 - n * CLIPPED_SPREAD))) for n in (1, 2)
    )
    return (
        brightest * (1 - CLIPPED_SPREAD)
        if top > max(PILE_UP * (near - top), CLIPPED_SAMPLES)
        else 1.0
    )


def _guessed(light: np.ndarray, mosaic: np.ndarray | None) -> Sensing:
    """A dump says nothing of colour: take its filters for sRGB's, and its scene to be grey."""
    means = np.ones(3)
    if mosaic is not None:
        sites = np.array(
            [
                light[0, y :: len(mosaic), x :: len(mosaic)].mean()
                for y, x in np.ndindex(mosaic.shape)
            ]
        )
        means = np.array([sites[mosaic.ravel() == colour].mean() for colour in range(3)]).clip(1e-4)
    neutral = (means / means.max()).clip(0.1)
    return Sensing(colour_tags("Sensor dump", neutral[:, None] * XYZ_TO_SRGB, neutral), neutral)


def interpolated(light: np.ndarray, mosaic: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Return codes of the light times `shares`, which balance it as LibRaw expects."""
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
    dng.write(
        file := io.BytesIO(), samples[..., None], colour_tags("", XYZ_TO_SRGB, np.ones(3)), mosaic
    )
    file.seek(0)
    with rawpy.imread(file) as raw:
        return raw.postprocess(
            demosaic_algorithm=ALGORITHM,
            output_color=rawpy.ColorSpace.raw,
            output_bps=16,
            gamma=(1, 1),
            no_auto_bright=True,
            no_auto_scale=True,
            user_flip=0,
        )[MARGIN_PX:, MARGIN_PX:][: light.shape[0], : light.shape[1]]
