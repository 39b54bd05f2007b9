"""`calibrate`: measure a lens from photographs of a grid of discs."""

import os
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from psfkit.api.captures import Shot, capture_of, cutout_of, opened, whole_frame
from psfkit.api.hardware import choose_device, computing
from psfkit.errors import PsfkitError, UsageError, naming
from psfkit.files import DumpLayout, Photo, RawPhoto
from psfkit.measure.capture import Box
from psfkit.measure.chart.layout import Grid
from psfkit.measure.chart.measurement import Measurement, combined
from psfkit.measure.chart.methods import METHODS, measure
from psfkit.profiles.placing import quarter_turns
from psfkit.profiles.profile import Profile, Setting, require_positive

MOST_CELLS = 4096


@dataclass(frozen=True)
class _Source:
    """What all shots of one profile have in common. A name that is not known fits any."""

    frame_px: tuple[int, int]
    channels: int
    colour: str
    origin_px: tuple[int, int]
    camera: str | None
    lens: str | None

    def shared_with(self, other: _Source) -> _Source:
        known = {key: value for key, value in vars(other).items() if value is not None}
        for key, value in known.items():
            if (own := getattr(self, key)) not in (None, value):
                raise PsfkitError(
                    f"its {key.removesuffix('_px')} is {value}, but an earlier shot's is {own}: "
                    "one profile is for one lens on one camera, as RAW or as JPEG; try --each"
                )
        return replace(self, **known)


def calibrate(
    shots: Shot | Sequence[Shot],
    *,
    method: str = "default",
    grid: Grid | None = None,
    raw: DumpLayout | str | None = None,
    linear: bool = False,
    lens: str | None = None,
    focal_mm: float | None = None,
    f_number: float | None = None,
    crop: Box | None = None,
    frame_px: tuple[int, int] | None = None,
    turn: int | None = None,
    device: str | None = None,
    threads: int | None = None,
    progress: Callable[[float], None] | None = None,
) -> Profile:
    """Return the profile of the lens that took one or more shots of a grid of discs.

    A shot is a path, a Photo, a RawPhoto or an array (H, W[, C]), sRGB-coded unless `linear`. `raw`
    describes headerless dumps. Shots at one focal length and aperture are averaged, and must agree.
    `grid` is the profile's rows and columns. The shots may be a `crop` (left, top, width, height)
    of a frame of `frame_px`, whose pixels were then turned clockwise by `turn` degrees.
    """
    shots = shots if isinstance(shots, Sequence) and not isinstance(shots, str) else [shots]
    _check_options(len(shots), method, grid, focal_mm, f_number)
    where, quarters = choose_device(device), quarter_turns(turn)
    frame_px = whole_frame(crop, frame_px)
    settings: dict[tuple[float | None, float | None], dict[str, Measurement]] = {}
    source = None
    for number, shot in enumerate(shots):

        def report(done: float, before: int = number) -> None:
            if progress:
                progress((before + done) / len(shots))

        is_file = isinstance(shot, str | os.PathLike)
        name, photo = str(shot) if is_file else f"shot {number + 1}", opened(shot, raw)
        with (
            naming(name) if is_file or len(shots) > 1 else nullcontext(),
            computing(threads),
            torch.inference_mode(),
        ):
            capture = capture_of(photo, linear, where)
            cutout = cutout_of(capture.frame_px, crop, frame_px, quarters)
            tags = Photo.of(photo) if isinstance(photo, np.ndarray) else photo
            own = _Source(
                frame_px=capture.frame_px,
                channels=len(capture.sites),
                colour="camera" if isinstance(tags, RawPhoto) else "rendered",
                origin_px=tags.origin_px if isinstance(tags, RawPhoto) else (0, 0),
                camera=tags.camera,
                lens=lens or tags.lens,
            )
            source = source.shared_with(own) if source else own
            alike = settings.setdefault((focal_mm or tags.focal_mm, f_number or tags.f_number), {})
            cells = next((one.grid for one in alike.values()), grid)
            alike[name] = measure(capture, cutout, method, cells, report)
    assert source
    return _profile(settings, source, method, quarters)


def _check_options(
    count: int, method: str, grid: Grid | None, focal_mm: float | None, f_number: float | None
) -> None:
    if not count:
        raise UsageError("calibration needs a shot of the chart")
    if method not in METHODS:
        raise UsageError(f"there is no method {method!r}; choose {' or '.join(METHODS)}")
    if grid and not (min(grid) > 0 and grid[0] * grid[1] <= MOST_CELLS):
        raise UsageError(f"the grid must have 1 to {MOST_CELLS} cells")
    require_positive("the focal length", focal_mm)
    require_positive("the f-number", f_number)


def _profile(
    shots: dict[tuple[float | None, float | None], dict[str, Measurement]],
    source: _Source,
    method: str,
    quarters: int,
) -> Profile:
    settings, made = [], dict[str, Any](method="chart", solver=method, shots=[], discs=[])
    for key in sorted(shots, key=lambda pair: [value or 0 for value in pair]):
        mean = combined(shots[key])
        settings.append(Setting(mean.field().turned(-quarters % 4).to(torch.device("cpu")), *key))
        made["shots"].append(len(shots[key]))
        made["discs"].append(mean.discs.view(mean.grid).rot90(quarters).tolist())
    return Profile(
        tuple(settings), source.camera, source.lens, source.colour, source.origin_px, made=made
    )
