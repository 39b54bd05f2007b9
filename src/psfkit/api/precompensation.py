"""`precompensate`: change a picture so that one person sees it more sharply without glasses."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from psfkit.api.advice import advice, sees_sharply
from psfkit.api.hardware import choose_device, computing
from psfkit.api.layout import fitted, on_white, upright
from psfkit.api.photos import log
from psfkit.display.canvas import Canvas
from psfkit.display.methods import CONTENTS, METHODS
from psfkit.display.stream import Stream
from psfkit.display.viewer import Viewer
from psfkit.errors import PsfkitError, UsageError, naming
from psfkit.files import LINEAR, PRECOMPENSATED, SRGB, Photo, developed
from psfkit.files.photo import white_of
from psfkit.optics.prescription import Eye
from psfkit.profiles.exchange import checked_kernels, open_kernels

MOST_PIXELS = 7680 * 4320  # no screen shows more, pixel for pixel
LEAST_CONTRAST = 0.1
Psf = np.ndarray | str | os.PathLike[str]


class Precompensator:
    """Precompensates picture after picture for one viewer: an `eye`, a pair of them, or a `psf`.

    The options are those of `precompensate`. With the fast method, 8-bit RGB arrays are frames of
    a stream: each starts from the last, so give each stream a Precompensator of its own.
    """

    def __init__(
        self,
        eye: Eye | Sequence[Eye] | None = None,
        *,
        psf: Psf | None = None,
        method: str = "fast",
        content: str = "photo",
        contrast: float | None = None,
        screen: tuple[int, int] | None = None,
        coded: bool = False,
        device: str | None = None,
        threads: int | None = None,
    ) -> None:
        eyes = [eye] if isinstance(eye, Eye) else list(eye or ())
        if bool(eyes) == (psf is not None) or len(eyes) > 2:
            raise UsageError("give one eye, two eyes, or a PSF")
        for kind, name, table in (("method", method, METHODS), ("content", content, CONTENTS)):
            if name not in table:
                raise UsageError(f"there is no {kind} {name!r}; choose from {', '.join(table)}")
        if contrast is not None and not LEAST_CONTRAST <= contrast <= 1:
            raise UsageError(f"the contrast must be from {LEAST_CONTRAST} to 1, not {contrast}")
        if screen and not (min(screen) > 0 and screen[0] * screen[1] <= MOST_PIXELS):
            raise UsageError("a screen has from 1x1 to 7680x4320 pixels")
        self.method, self.screen, self.threads = method, screen, threads
        self.content = replace(CONTENTS[content], contrast=contrast or CONTENTS[content].contrast)
        self.device, self.advice = choose_device(device), advice(eyes) if eyes else []
        for line in self.advice:
            log.info(line)
        self.needless = any(map(sees_sharply, eyes))
        with computing(threads):
            viewer = (
                _viewer_of(psf, coded) if psf is not None else self._viewer_of_eyes(eyes, coded)
            )
        self.viewer = viewer.to(self.device)
        self._stream: Stream | None = None

    def _viewer_of_eyes(self, eyes: list[Eye], coded: bool) -> Viewer:
        try:
            return Viewer.of_eyes(eyes, coded)
        except PsfkitError as error:
            raise PsfkitError("; ".join([str(error), *self.advice])) from None

    def __call__[Image: (np.ndarray, Photo)](self, image: Image) -> Image:
        """Return the picture to show, of the same kind and type."""
        is_frame = (
            isinstance(image, np.ndarray) and image.dtype == np.uint8 and image.shape[2:] == (3,)
        )
        if is_frame and self.method == "fast" and not self.screen and not self.needless:
            return cast(Image, self._frame(cast(np.ndarray, image)))
        return self.still(image)

    def still[Image: (np.ndarray, Photo)](self, image: Image) -> Image:
        """Return the picture to show, whatever came before it."""
        with computing(self.threads), torch.no_grad():
            photo, values = self._opened(image)
            if not self.needless:
                viewer = self.viewer.for_channels(len(values))
                values = METHODS[self.method](self.content.target(values), viewer, self.content)
            return self._closed(image, photo, values)

    def untreated[Image: (np.ndarray, Photo)](self, image: Image) -> Image:
        """Return the picture laid out as its result is, to compare that with."""
        with computing(self.threads):
            return self._closed(image, *self._opened(image))

    def preview[Image: (np.ndarray, Photo)](self, image: Image, result: Image) -> Image:
        """Return what the expected eye sees of a picture, and beside it, of its `result`."""
        with computing(self.threads):
            (photo, before), (_, after) = self._opened(image), self._opened(result)
            canvas = Canvas(self.viewer.for_channels(len(before)).expected(), before.shape[1:])
            return self._closed(
                image, photo, torch.cat([canvas.seen(before), canvas.seen(after)], 2)
            )

    def _opened(self, image: np.ndarray | Photo) -> tuple[Photo, Tensor]:
        """Return the upright photo, and the values (C, H, W) that the eye blurs."""
        photo = upright(developed(Photo.of(image)))
        if not self.screen:
            _check_size(photo.pixels.shape)
        tone = LINEAR if self.viewer.coded else photo.tone
        values = on_white(
            torch.from_numpy(tone.decode(photo.colour)).to(self.device).clamp_(0, 1), photo
        )
        return photo, fitted(values, self.screen) if self.screen else values

    def _closed[Image: (np.ndarray, Photo)](
        self, image: Image, photo: Photo, values: Tensor
    ) -> Image:
        dtype, tone = photo.pixels.dtype, LINEAR if self.viewer.coded else photo.tone
        pixels = tone.encode(values.clamp(0, 1).cpu().numpy(), dtype)
        if np.atleast_3d(photo.pixels).shape[2] > len(values):
            pixels = np.pad(pixels, [(0, 0), (0, 0), (0, 1)], constant_values=white_of(dtype))
        pixels = pixels[..., 0] if photo.pixels.ndim == 2 else pixels
        result = replace(photo, metadata=replace(photo.metadata, lossy=False)).result(
            pixels, PRECOMPENSATED
        )
        return cast(Image, result if isinstance(image, Photo) else pixels)

    def _frame(self, frame: np.ndarray) -> np.ndarray:
        """Only cells are turned into light and back, which spares most passes over memory."""
        _check_size(Photo.of(frame).pixels.shape)
        with computing(self.threads), torch.inference_mode():
            if self._stream is None or self._stream.canvas.pixels != frame.shape[:2]:
                self._stream = Stream(
                    self.viewer.for_channels(3), frame.shape[:2], self.content.penalty
                )
            canvas, tone = self._stream.canvas, LINEAR if self.viewer.coded else SRGB
            codes = torch.from_numpy(np.require(frame, requirements=["C", "W"])).permute(2, 0, 1)[
                None
            ]
            for _ in range(canvas.cell.bit_length() - 1):
                if any(odd := [0, codes.shape[3] % 2, 0, codes.shape[2] % 2]):
                    codes = F.pad(codes, odd, "replicate")
                codes = F.interpolate(codes, scale_factor=0.5, mode="bilinear")
            cells = torch.from_numpy(tone.decode(codes[0].permute(1, 2, 0).numpy())).to(self.device)
            shown = self._stream(self.content.target(cells))
            wide = tone.encode(shown.cpu().numpy(), np.uint8).repeat(canvas.cell, 1)
            return wide[:, : frame.shape[1]].repeat(canvas.cell, 0)[: len(frame)]


def _check_size(shape: Sequence[int]) -> None:
    if shape[0] * shape[1] > MOST_PIXELS:
        raise PsfkitError(
            f"is {shape[1]}x{shape[0]}, more than any screen shows pixel for pixel: give --screen"
        )


def _viewer_of(psf: Psf, coded: bool) -> Viewer:
    if isinstance(psf, str | os.PathLike):
        array = open_kernels(psf)
        with naming(psf):
            return _viewer_of(array, coded)
    array = np.asarray(psf)
    if array.ndim == 3 and array.shape[2] == 3 != array.shape[0]:  # as a picture holds it
        array = np.moveaxis(array, 2, 0)
    kernels = checked_kernels(array[None, None] if array.ndim == 3 else array)
    if kernels.shape[:2] != (1, 1):
        raise PsfkitError("an eye has one PSF: it is shaped (k, k) or (3, k, k)")
    return Viewer(kernels[0], torch.ones(1), coded)


def precompensate[Image: (np.ndarray, Photo)](
    image: Image,
    eye: Eye | Sequence[Eye] | None = None,
    *,
    psf: Psf | None = None,
    method: str = "default",
    content: str = "photo",
    contrast: float | None = None,
    screen: tuple[int, int] | None = None,
    coded: bool = False,
    device: str | None = None,
    threads: int | None = None,
    **prescription: Any,
) -> Image:
    """Return a Photo or an sRGB array (H, W[, C]) changed so that an eye sees it more sharply.

    The viewer is an `eye`, a pair of them, Eye's own keywords, or an exact `psf`. `content` is
    "photo" or "text". `screen` (width, height) lays the picture out first. `coded` blurs codes
    rather than light, periodically.
    """
    if prescription and eye:
        raise UsageError("give an Eye or its keywords, not both")
    return Precompensator(
        Eye(**prescription) if prescription else eye,
        psf=psf,
        method=method,
        content=content,
        contrast=contrast,
        screen=screen,
        coded=coded,
        device=device,
        threads=threads,
    ).still(image)
