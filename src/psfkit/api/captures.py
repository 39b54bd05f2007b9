"""From the shots that callers hand over to the samples that are measured."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from psfkit import files
from psfkit.files import LINEAR, DumpLayout, Photo, RawPhoto
from psfkit.files.camera.samples import CLIPPED_SPREAD
from psfkit.measure.capture import Capture

Shot = str | os.PathLike[str] | np.ndarray | Photo | RawPhoto
NEARLY_WHITE = 253.5 / 255  # JPEG's rounding leaves clipped codes this low


def opened(shot: Shot, raw: DumpLayout | str | None) -> np.ndarray | Photo | RawPhoto:
    """Return the shot, read from its file if it is a path."""
    if not isinstance(shot, str | os.PathLike):
        return files.developed(shot) if isinstance(shot, Photo) else shot
    if raw:
        return files.read_dump(Path(shot), raw)
    return files.read_raw(Path(shot)) if files.is_raw(Path(shot)) else files.read(Path(shot))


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
