"""`estimate`: learn a lens from ordinary photographs."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import median_low
from typing import Any, NamedTuple

import numpy as np
import torch

from psfkit import files
from psfkit.api.captures import cutout_of, whole_frame
from psfkit.api.hardware import choose_device, computing
from psfkit.api.photos import frame_of, log
from psfkit.errors import PsfkitError, UsageError, naming
from psfkit.files import DumpLayout, Photo, xmp
from psfkit.measure.blind.network import Estimator
from psfkit.measure.blind.pooling import Sample, Witness, consensus, pooled_field
from psfkit.measure.capture import Box
from psfkit.measure.glare import Shadows, lens_veil
from psfkit.measure.lens2zernike.field import PatchWaves, wavefront_field
from psfkit.measure.lens2zernike.network import Lens2Zernike
from psfkit.networks.weights import shipped
from psfkit.optics.overview import Overview
from psfkit.optics.threads import in_parallel
from psfkit.profiles.glare import glare_of
from psfkit.profiles.placing import quarter_turns
from psfkit.profiles.profile import Glare, Profile, Setting, require_positive

Picture = str | os.PathLike[str] | np.ndarray | Photo
METHODS = {"default": None, "lens2zernike": Lens2Zernike}  # the network that reads wavefronts
LEAST_SIDE_PX = 256
STEPS_IN_DOUBLING = 4  # of the focal length and of the f-number; nearer settings are pooled
FOR_GLARE = 8  # photos
FEW_FOR_GLARE = f"with under {FOR_GLARE} photos of different scenes, mist may pass for glare"
MOST_READERS = 4  # each holds a whole photo


class _Look(NamedTuple):
    camera: str | None
    lens: str | None
    frame_px: tuple[int, int]
    focal_mm: float | None
    f_number: float | None
    origin_px: tuple[int, int] | None  # of a RAW photo on its sensor
    witness: Witness


@dataclass(eq=False)
class _Group:
    """The photographs of one lens, frame and setting."""

    sample: Sample = field(default_factory=Sample)
    settings: set[tuple[float | None, float | None]] = field(default_factory=set)
    origins: set[tuple[int, int] | None] = field(default_factory=set)


_Frame = dict[tuple[int | None, ...], _Group]  # by setting


def estimate_each(
    photos: Picture | Sequence[Picture],
    *,
    method: str = "default",
    glare: bool = False,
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
    failed: Callable[[PsfkitError], None] | None = None,
) -> list[Profile]:
    """Return a profile for each camera and lens among the photographs, the most used first.

    A photograph is a path, a folder, a Photo or an array. `lens`, `focal_mm` and `f_number` stand
    for EXIF. One that cannot be used raises, or is handed to `failed` and passed over. The method
    "lens2zernike" gives the profile wavefronts too, and `glare` the veil that they share. `raw`,
    `crop`, `frame_px` and `turn` are as for `calibrate`.
    """
    if method not in METHODS:
        raise UsageError(f"there is no method {method!r}; choose {' or '.join(METHODS)}")
    require_positive("the focal length", focal_mm)
    require_positive("the f-number", f_number)
    if glare and crop:
        raise UsageError("glare comes from the whole frame's light, so a crop cannot show it")
    where, quarters = choose_device(device), quarter_turns(turn)
    frame_px, layout = (
        whole_frame(crop, frame_px),
        DumpLayout.parse(raw) if isinstance(raw, str) else raw,
    )
    pictures = list(listed(photos, dumps=bool(raw)))
    if not pictures:
        raise UsageError("an estimate needs a photo")
    estimator, kind = shipped(Estimator, where), METHODS[method]
    reader = shipped(kind, where) if kind else None

    @torch.inference_mode()
    def look(number: int) -> _Look | PsfkitError:
        try:
            with opened_picture(pictures[number], number, linear, layout) as (name, photo):
                frame = frame_of(photo, where)
                cutout = cutout_of(frame.size_px, crop, frame_px, quarters)
                witness = Witness.of(name, estimator, frame, cutout)
                if reader:
                    witness = replace(witness, waves=PatchWaves.of(reader, frame, cutout))
                if glare:
                    witness = replace(witness, shadows=Shadows.of(Overview.of(frame)))
        except PsfkitError as error:
            return error
        setting = focal_mm or photo.focal_mm, f_number or photo.f_number
        origin_px = photo.metadata.sensing.origin_px if photo.metadata.sensing else None
        names = photo.camera, lens or photo.lens
        return _Look(*names, cutout.frame_px, *setting, origin_px, witness)

    def fail(error: PsfkitError) -> None:
        if not failed or isinstance(error, UsageError):
            raise error
        failed(error)

    profiles = []
    lenses: dict[tuple[str | None, str | None], dict[tuple[int, int], _Frame]] = {}
    with computing(threads), torch.inference_mode():
        readers = min(torch.get_num_threads(), MOST_READERS)
        for number, seen in enumerate(in_parallel(look, range(len(pictures)), readers), 1):
            if progress:
                progress(number / len(pictures))
            if isinstance(seen, PsfkitError):
                fail(seen)
                continue
            setting = seen.focal_mm, seen.f_number
            key = tuple(
                round(STEPS_IN_DOUBLING * math.log2(one)) if one else None for one in setting
            )
            frame = lenses.setdefault((seen.camera, seen.lens), {}).setdefault(seen.frame_px, {})
            frame.setdefault(key, _Group()).sample.add(seen.witness)
            frame[key].settings.add(setting)
            frame[key].origins.add(seen.origin_px)
        ranked = sorted(lenses.items(), key=lambda item: -sum(map(_count, item[1].values())))
        for names, frames in ranked:
            try:
                profiles.append(_profile(*names, frames, quarters, where))
            except PsfkitError as error:
                fail(error)
    if not profiles:
        raise PsfkitError("none of the photos could be used")
    return profiles


def estimate(photos: Picture | Sequence[Picture], **options: Any) -> Profile:
    """Return the profile of the one lens that took some photographs; see `estimate_each`."""
    first, *others = estimate_each(photos, **options)
    if others:
        raise PsfkitError(several_lenses([first, *others]) + ": use estimate_each")
    return first


def several_lenses(profiles: Sequence[Profile]) -> str:
    return "the photos are from " + "; ".join(profile.title for profile in profiles)


def listed(photos: Picture | Sequence[Picture], dumps: bool = False) -> Iterator[Picture]:
    """Yield the paths of the photographs in files and folders, and then those in memory."""
    given = photos if isinstance(photos, Sequence) and not isinstance(photos, str) else [photos]
    paths = [Path(one) for one in given if isinstance(one, str | os.PathLike)]
    yield from files.find_shots(paths, dumps, skip=files.CORRECTED)
    yield from (one for one in given if not isinstance(one, str | os.PathLike))


@contextmanager
def opened_picture(
    picture: Picture, number: int, linear: bool, raw: DumpLayout | None = None
) -> Iterator[tuple[str, Photo]]:
    """Yield the name and the Photo of one that can show its lens. Errors begin with that name."""
    name = f"photo {number + 1}"
    if isinstance(picture, str | os.PathLike):
        name, picture = os.fspath(picture), files.read(Path(picture), raw)
    with naming(name):
        photo = Photo.of(picture, linear)
        if min(photo.pixels.shape[:2]) < LEAST_SIDE_PX:
            raise PsfkitError(f"is under {LEAST_SIDE_PX} px a side, too small to show a lens")
        if xmp.tag_of(photo.metadata.xmp) == files.CORRECTED:
            raise PsfkitError("was corrected by psfkit, so it no longer shows its lens")
        yield name, photo


def _count(frame: _Frame) -> int:
    return sum(group.sample.count for group in frame.values())


def _profile(
    camera: str | None,
    lens: str | None,
    frames: dict[tuple[int, int], _Frame],
    quarters: int,
    device: torch.device,
) -> Profile:
    frame_px = max(frames, key=lambda size: (_count(frames[size]), math.prod(size), size))
    if unlike := sum(map(_count, frames.values())) - _count(frames[frame_px]):
        log.warning(
            "left out {} that are not {}x{}: cropped, resized or turned".format(unlike, *frame_px)
        )
    settings, used = [], []
    for key in sorted(frames[frame_px], key=lambda steps: [step or 0 for step in steps]):
        group = frames[frame_px][key]
        agreeing, rival = consensus(group.sample.kept)
        if rival and not lens:
            raise PsfkitError(
                f"{agreeing[0].name} and {rival.name} cannot be from one lens at one aperture, and "
                "EXIF does not tell them apart: sort the photos into folders"
            )
        if odd := [one.name for one in group.sample.kept if one not in agreeing]:
            log.info(f"left out {len(odd)} that are shaken or unlike the rest, such as {odd[0]}")
        psf_field, share = pooled_field(shipped(Estimator, device), agreeing, frame_px)
        if not share:
            log.info(f"no lens blur was found in {agreeing[0].name} and its like")
        focal_mm, f_number = (
            median_low(column) if column[0] else None
            for column in zip(*group.settings, strict=True)
        )
        wavefronts, back = None, -quarters % 4
        if read := [one.waves for one in agreeing if one.waves]:
            psf_field, wavefronts = wavefront_field(read, psf_field, share)
            wavefronts = wavefronts.turned(back)
        psf_field = psf_field.turned(back).to(torch.device("cpu"))
        settings.append(Setting(psf_field, focal_mm, f_number, wavefronts=wavefronts))
        used.append(len(agreeing))
    kept = (one for group in frames[frame_px].values() for one in group.sample.kept)
    glare = _glare([one.shadows for one in kept if one.shadows], -quarters % 4)
    made = {"method": "photos", "photos": used}
    profile = Profile(tuple(settings), camera, lens, made=made, glare=glare)
    origin_px, *others = set().union(*(group.origins for group in frames[frame_px].values()))
    return (
        replace(profile, colour="camera", origin_px=origin_px)
        if origin_px and not others
        else profile
    )


def _glare(shadows: Sequence[Shadows], quarters: int) -> Glare | None:
    if not shadows:
        return None
    if len(shadows) < FOR_GLARE:
        log.warning(FEW_FOR_GLARE)
    if not (veil := lens_veil(shadows)):
        log.info("no glare was found, so the profile holds none")
        return None
    log.info(f"the lens spreads {veil.spread:.0%} of the light as glare")
    return glare_of(veil.turned(quarters))
