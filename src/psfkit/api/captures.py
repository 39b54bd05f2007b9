"""From the shots that callers hand over to the samples that are measured."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from psfkit import files
from psfkit.api.photos import log
from psfkit.errors import PsfkitError, UsageError
from psfkit.files import LINEAR, DumpLayout, Photo, RawPhoto
from psfkit.files.camera.samples import CLIPPED_SPREAD
from psfkit.measure.capture import Box, Capture, Cutout
from psfkit.profiles.profile import require_frame

Shot = str | os.PathLike[str] | np.ndarray | Photo | RawPhoto
NEARLY_WHITE = 253.5 / 255  # JPEG's rounding leaves clipped codes this low


def opened(shot: Shot, raw: DumpLayout | str | None) -> np.ndarray | Photo | RawPhoto:
    """Return the shot, read from its file if it is a path."""
    if not isinstance(shot, str | os.PathLike):
        return files.developed(shot) if isinstance(shot, Photo) else shot
    if raw:
        return files.read_dump(Path(shot), raw)
    return files.read_raw(Path(shot)) if files.is_raw(Path(shot)) else files.read(Path(shot))


def whole_frame(crop: Box | None, frame_px: tuple[int, int] | None) -> tuple[int, int] | None:
    """Return the size of the frame that photos are a `crop` of, if they are one."""
    if not crop:
        if frame_px:
            raise UsageError("--frame says what a crop was cut from, so it needs --crop")
        return None
    left, top, width, height = crop
    if not frame_px:
        frame_px = width + 2 * left, height + 2 * top
        log.info("taking the crop to be the middle of {}x{}; else give --frame".format(*frame_px))
    require_frame(frame_px)
    if not (0 <= left < left + width <= frame_px[0] and 0 <= top < top + height <= frame_px[1]):
        raise UsageError("the crop does not lie within the frame of {}x{}".format(*frame_px))
    return frame_px


def cutout_of(
    size_px: tuple[int, int], crop: Box | None, frame_px: tuple[int, int] | None, quarters: int
) -> Cutout:
    """Return where a photo lies in its frame, with both turned clockwise as the photo was."""
    if not (crop and frame_px):
        return Cutout(size_px)
    left, top, width, height = crop
    for _ in range(quarters):
        left, top, width, height = frame_px[1] - top - height, left, height, width
        frame_px = frame_px[1], frame_px[0]
    if size_px != (width, height):
        raise PsfkitError("is {}x{}, but the crop gives {}x{}".format(*size_px, width, height))
    return Cutout(frame_px, (left, top))


def capture_of(shot: np.ndarray | Photo | RawPhoto, linear: bool, device: torch.device) -> Capture:
    """Return a shot's light. With `linear` its codes are light, whatever its file says."""
    capture = _as_stated(shot, linear, device)
    black, white = capture.limits
    return replace(capture, limits=(black, min(white, capture.early_clipping())))


def _as_stated(shot: np.ndarray | Photo | RawPhoto, linear: bool, device: torch.device) -> Capture:
    if isinstance(shot, RawPhoto):
        light = torch.from_numpy(shot.light()).to(device)
        mosaic = None if shot.mosaic is None else torch.tensor(shot.mosaic, device=device)
        white = min(shot.clipping_level(), 1 - CLIPPED_SPREAD)
        return Capture(light, mosaic, (0.0 if light.min() == 0 else -np.inf, white))
    photo = Photo.of(shot)
    tone = LINEAR if linear else photo.tone
    light = torch.from_numpy(tone.decode(photo.colour)).to(device)
    if photo.pixels.dtype.kind == "f":  # floats were clipped only if they stop just there
        darkest, brightest = map(float, light.aminmax())
        limits = (
            0.0 if darkest == 0 else -np.inf,
            brightest if abs(brightest - 1) < 1e-4 else np.inf,
        )
        return Capture(light, limits=limits)
    white = tone.decode(np.full((1, 1, 1), NEARLY_WHITE, np.float32)).item()
    return Capture(light, limits=(0.0, white))
