"""What a RAW file says of its sensor's samples, beyond where they lie."""

import struct
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from psfkit.files import directories
from psfkit.files.camera.opcodes import GRID, Window, rebased
from psfkit.files.directories import Tags, entry, numbers

if TYPE_CHECKING:
    import rawpy

XYZ_TO_SRGB = np.array(
    [[3.2406, -1.5372, -0.4986], [-0.9689, 1.8758, 0.0415], [0.0557, -0.2040, 1.0570]]
)
DNG_VERSION = 50706
UNIQUE_MODEL, _MATRIX_1, _MATRIX_2, _NEUTRAL, _WHITE_XY = 50708, 50721, 50722, 50728, 50729
_ILLUMINANT_1, _ILLUMINANT_2, _NOISE_PROFILE, _LOCAL_TONES = 50778, 50779, 51041, 52525
_OPCODES_2, OPCODES_3 = 51009, 51022  # what is done before demosaicing, and after
# EXIF's light sources near sRGB's white, the nearest first: D65, D75, D55, daylights, flash, D50.
_DAYLIGHTS = (21, 22, 20, 1, 9, 10, 11, 4, 23)
# The tags of a DNG that hold for its demosaiced picture too.
_KEPT = {
    *(UNIQUE_MODEL, 50709, 50735, 50736),  # names, serial number and lens
    *(_MATRIX_1, _MATRIX_2, 50723, 50724, _ILLUMINANT_1, _ILLUMINANT_2, 50964, 50965, 50931, 50932),
    *(52529, 52530, 52531, 52532, 52533, 52534, 52535, 52537),  # a third illuminant
    *(50727, _NEUTRAL, _WHITE_XY, 50730, 50731, 50734, 51109, 51110),  # white, exposure
    *(50934, 50936, 50937, 50938, 50939, 50940, 50941, 50942, 50981, 50982, 51107, 51108),  # look
    *(50718, 51125),  # the pixels' shape, and the aspect ratio that was chosen
    *(_LOCAL_TONES, OPCODES_3),
}
_WIDEST_BALANCE = 50  # gains further apart are damage


@dataclass(frozen=True, eq=False)
class Sensing:
    """`tags` are a DNG's, and say how the samples become colours."""

    tags: Tags = field(repr=False)
    neutral: np.ndarray  # (3,): what the sensor records of white, at most 1
    noise: tuple[float, float] | None = None  # green's variance is noise[0] * light + noise[1]
    shading: bytes = field(default=b"", repr=False)  # a DNG's opcodes for the mosaic
    origin_px: tuple[int, int] = (0, 0)  # of the frame on the sensor
    sensor_px: tuple[int, int] = (0, 0)  # all that was read out, margins included
    red_at: tuple[int, int] | None = None  # x and y of the first red sample of a Bayer mosaic

    @property
    def to_srgb(self) -> np.ndarray:
        """The matrix from white-balanced camera RGB to linear sRGB, which keeps white."""
        lights = [directories.integer(self.tags, tag) for tag in (_ILLUMINANT_1, _ILLUMINANT_2)]
        nearest = next((light for light in _DAYLIGHTS if light in lights), lights[0])
        daylight = (_MATRIX_1, _MATRIX_2)[lights.index(nearest)]
        if len(stated := numbers(self.tags, daylight)) != 9:
            return np.eye(3)
        camera = np.reshape(stated, (3, 3)) @ np.linalg.inv(XYZ_TO_SRGB)
        whites = camera.sum(1, keepdims=True)
        return np.linalg.pinv(camera / whites) if whites.all() else np.eye(3)


def colour_tags(model: str, xyz_to_camera: np.ndarray, neutral: np.ndarray) -> Tags:
    """Return the least that a DNG needs to be developed."""
    return {
        UNIQUE_MODEL: entry("ASCII", model),
        _MATRIX_1: directories.fractions("SRATIONAL", xyz_to_camera.ravel()),
        _ILLUMINANT_1: entry("SHORT", [_DAYLIGHTS[0]]),
        _NEUTRAL: directories.fractions("RATIONAL", neutral),
    }


def sensing_of(
    raw: rawpy.RawPy,
    tags: Tags,
    order: str,
    model: str,
    origin_px: tuple[int, int],
    frame: Window,
) -> Sensing:
    """Return what LibRaw and a file's tags, of a byte `order`, say of a frame."""
    neutral = np.ones(3)
    for gains in (raw.daylight_whitebalance, raw.camera_whitebalance):
        if min(gains[:3]) > 0 and max(gains[:3]) < _WIDEST_BALANCE * min(gains[:3]):
            neutral = min(gains[:3]) / np.array(gains[:3])
    matrix = raw.rgb_xyz_matrix[:3]
    kept = colour_tags(model, matrix if matrix.any() else XYZ_TO_SRGB, neutral)
    if DNG_VERSION in tags:
        stated = directories.portable({tag: tags[tag] for tag in tags.keys() & _KEPT})
        replaced = {_ILLUMINANT_1} if _MATRIX_1 in stated else set()
        replaced |= {_NEUTRAL} if _WHITE_XY in stated else set()
        kept = {tag: one for tag, one in kept.items() if tag not in replaced} | stated
        kept |= _placed(stated, order, frame) if frame.shape != frame.whole else {}
    sensor_px = raw.sizes.raw_width, raw.sizes.raw_height
    shading = directories.octets(tags, _OPCODES_2)
    return Sensing(kept, neutral, _green_noise(tags), shading, origin_px, sensor_px)


def _placed(tags: Tags, order: str, frame: Window) -> Tags:
    """Return the tags that are placed on the active area, for a file that holds only the frame."""
    placed = {}
    if opcodes := directories.octets(tags, OPCODES_3):
        placed[OPCODES_3] = entry("UNDEFINED", rebased(opcodes, frame))
    if len(tones := directories.octets(tags, _LOCAL_TONES)) > struct.calcsize(order + GRID):
        placed[_LOCAL_TONES] = entry("UNDEFINED", frame.grid(tones, order))
    return placed


def _green_noise(tags: Tags) -> tuple[float, float] | None:
    profile = numbers(tags, _NOISE_PROFILE)
    pairs = np.reshape(profile[: len(profile) // 2 * 2], (-1, 2))
    is_sound = len(pairs) and 0 < pairs.max() < 1 and pairs.min() >= 0
    return tuple(pairs[len(pairs) // 2]) if is_sound else None
