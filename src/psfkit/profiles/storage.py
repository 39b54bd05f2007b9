"""The `.psf` file: safetensors, with one JSON document as its `psfkit` metadata.

docs/profiles.md specifies the format. A released version must open in every later release.
"""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from psfkit.atomic import write_bytes
from psfkit.errors import PsfkitError, naming
from psfkit.optics.field import TENSORS, PSFField
from psfkit.optics.kernels import centroid
from psfkit.profiles.exchange import LARGEST_BYTES, LARGEST_KERNEL_PX
from psfkit.profiles.glare import is_sound
from psfkit.profiles.profile import Glare, Profile, Setting, Wavefronts
from psfkit.tensor_files import described, opened, packed

FORMAT_VERSION = 1
SETTING_KEYS = ("focal_mm", "f_number", "distance_m")
PROFILE_KEYS = ("camera", "lens", "colour", "origin_px", "pitch_um", "made")
OVERSAMPLING_RANGE = (1 / 16, 64)
# No lens comes near these, and far beyond them float32 overflows.
LARGEST_GAIN = 1000  # of a kernel at any frequency, and so of its uncertainty
LARGEST_NUMBER = 1e9  # of a position, a setting or a wavefront, in its own unit


@dataclass(frozen=True)
class Label:
    """What a profile is for."""

    camera: str | None
    lens: str | None
    frame_px: tuple[int, int]
    colour: str
    method: str | None
    settings: tuple[tuple[float | None, float | None], ...]  # focal length and f-number


def describe(profile: Profile) -> dict[str, Any]:
    """Return everything in a profile but its tensors: the file's JSON document."""
    fields = [
        {key: getattr(setting, key) for key in SETTING_KEYS}
        | {
            "centre_px": setting.field.centre_px,
            "oversampling": setting.field.oversampling,
            "wavelengths_nm": setting.wavefronts and setting.wavefronts.wavelengths_nm,
        }
        for setting in profile.settings
    ]
    return {
        "kind": "profile",
        "format_version": FORMAT_VERSION,
        "frame_px": profile.frame_px,
        **{key: getattr(profile, key) for key in PROFILE_KEYS},
        "glare": profile.glare and {"model": profile.glare.model},
        "fields": fields,
    }


def profile_bytes(profile: Profile) -> bytes:
    tensors: dict[str, Tensor] = {}
    for n, setting in enumerate(profile.settings):
        tensors |= {f"fields/{n}/{name}": getattr(setting.field, name) for name in TENSORS}
        if setting.wavefronts:
            tensors[f"fields/{n}/wavefronts"] = setting.wavefronts.waves
    if profile.glare:
        tensors |= {f"glare/{name}": t for name, t in profile.glare.parameters.items()}
    tensors = {name: t.float() for name, t in tensors.items()}
    try:
        _require(
            all(s.field.frame_px == profile.frame_px for s in profile.settings), "its frames differ"
        )
        document = describe(profile)
        _parse(document, tensors)  # what is written must open again
        data = packed(document, tensors)
    except (ValueError, TypeError, IndexError) as error:
        raise PsfkitError(f"the profile cannot be saved: {error}") from error
    _check_size(len(data))
    return data


def save_profile(profile: Profile, path: str | os.PathLike[str], *, overwrite: bool) -> None:
    with naming(path):
        data = profile_bytes(profile)
    write_bytes(Path(path), data, overwrite=overwrite)


def load_profile(path: str | os.PathLike[str]) -> Profile:
    with naming(path):
        _check_size(Path(path).stat().st_size)
        with opened(path, "profile", FORMAT_VERSION) as (document, tensors):
            return _parse(document, tensors)


def load_label(path: str | os.PathLike[str]) -> Label:
    """Return what a profile is for, without reading its kernels."""
    with naming(path), described(path, "profile", FORMAT_VERSION) as document:
        return _parse_label(document)


def _check_size(size: int) -> None:
    if size > LARGEST_BYTES:
        raise PsfkitError(f"a profile of {size >> 20} MB; the limit is {LARGEST_BYTES >> 20} MB")


def _require(condition: bool | Tensor, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def _pair(values: Any) -> tuple[float, float]:
    x, y = map(float, values)
    _require(abs(x) + abs(y) < LARGEST_NUMBER, "a position is out of range")
    return x, y


def _positive(value: Any) -> float | None:
    _require(
        value is None or 1 / LARGEST_NUMBER < value < LARGEST_NUMBER, f"{value} is out of range"
    )
    return None if value is None else float(value)


def _parse_label(document: dict[str, Any]) -> Label:
    width, height = map(int, document["frame_px"])
    _require(min(_pair((width, height))) > 0, "the frame is empty")
    _require(len(document["fields"]) > 0, "it holds no field")
    _require(document["colour"] in ("rendered", "camera"), "its colour space is not known")
    _require(
        all(isinstance(document[k], str | None) for k in ("camera", "lens")), "a name is not text"
    )
    method = document["made"].get("method")
    return Label(
        camera=document["camera"],
        lens=document["lens"],
        frame_px=(width, height),
        colour=document["colour"],
        method=None if method is None else str(method),
        settings=tuple(
            (_positive(one["focal_mm"]), _positive(one["f_number"])) for one in document["fields"]
        ),
    )


def _parse(document: dict[str, Any], tensors: dict[str, Tensor]) -> Profile:
    def under(prefix: str) -> dict[str, Tensor]:
        return {k.removeprefix(prefix): t for k, t in tensors.items() if k.startswith(prefix)}

    label = _parse_label(document)
    glare = Glare(str(document["glare"]["model"]), under("glare/")) if document["glare"] else None
    _require(not glare or is_sound(glare), "its glare is out of shape or out of range")
    return Profile(
        settings=tuple(
            _parse_setting(entry, under(f"fields/{n}/"), label.frame_px)
            for n, entry in enumerate(document["fields"])
        ),
        camera=label.camera,
        lens=label.lens,
        colour=label.colour,
        origin_px=_pair(document["origin_px"]),
        pitch_um=_positive(document["pitch_um"]),
        made=dict(document["made"]),
        glare=glare,
    )


def _parse_setting(
    entry: dict[str, Any], tensors: dict[str, Tensor], frame_px: tuple[int, int]
) -> Setting:
    node_x, node_y, kernels, offsets, uncertainty = (tensors[name] for name in TENSORS)
    rows, columns, channels, size, width = kernels.shape
    _require(
        kernels.numel() > 0 and channels in (1, 3) and size == width and size % 2 == 1,
        "the kernels' shape is wrong",
    )
    shapes = [tuple(tensor.shape) for tensor in (node_x, node_y, offsets, uncertainty)]
    _require(
        shapes == [(columns,), (rows,), (rows, columns, channels, 2), (rows, columns)],
        "shapes disagree",
    )
    _require((torch.cat([node_x.diff(), node_y.diff()]) > 0).all(), "the nodes are out of order")
    _require(((kernels.sum((-2, -1)) - 1).abs() < 0.01).all(), "a kernel does not sum to 1")
    _require(kernels.abs().sum((-2, -1)).max() < LARGEST_GAIN, "a kernel is out of range")
    _require(centroid(kernels).abs().max() < size / 2, "a kernel's centre of mass lies outside it")
    _require(
        0 <= uncertainty.min() <= uncertainty.max() < LARGEST_GAIN, "an uncertainty is out of range"
    )
    _require(
        all(t.abs().le(LARGEST_NUMBER).all() for t in tensors.values()), "a value is out of range"
    )
    oversampling = float(entry["oversampling"])
    _require(
        OVERSAMPLING_RANGE[0] <= oversampling <= OVERSAMPLING_RANGE[1],
        "the oversampling is out of range",
    )
    field = PSFField(
        frame_px,
        _pair(entry["centre_px"]),
        node_x,
        node_y,
        kernels,
        offsets,
        uncertainty,
        oversampling,
    )
    # Room for the offsets can double the widest kernel.
    _require(
        field.size_px <= 2 * LARGEST_KERNEL_PX + 1, f"a kernel is over {LARGEST_KERNEL_PX} px wide"
    )
    wavefronts = None
    if entry["wavelengths_nm"] is not None:
        wavefronts = Wavefronts(tensors["wavefronts"], tuple(map(float, entry["wavelengths_nm"])))
        expected = (rows, columns, len(wavefronts.wavelengths_nm))
        is_shaped = wavefronts.waves.shape[:-1] == expected and wavefronts.waves.numel() > 0
        _require(is_shaped, "the wavefronts' shape is wrong")
    focal_mm, f_number, distance_m = (_positive(entry[key]) for key in SETTING_KEYS)
    return Setting(field, focal_mm, f_number, distance_m, wavefronts)
