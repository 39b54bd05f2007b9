"""What a RAW file says of its sensor's samples, beyond where they lie."""

from dataclasses import dataclass, field

import numpy as np
import rawpy

from psfkit.files import directories
from psfkit.files.directories import Tags, entry, numbers

XYZ_TO_SRGB = np.array(
    [[3.2406, -1.5372, -0.4986], [-0.9689, 1.8758, 0.0415], [0.0557, -0.2040, 1.0570]]
)
DNG_VERSION = 50706
_MODEL, _MATRIX_1, _MATRIX_2, _ANALOG_BALANCE, _NEUTRAL, _WHITE_XY = (
    50708,
    50721,
    50722,
    50727,
    50728,
    50729,
)
_ILLUMINANT_1, _ILLUMINANT_2, _D65, _NOISE_PROFILE, _OPCODES_2 = 50778, 50779, 21, 51041, 51009
# The tags of a DNG that hold for its demosaiced picture too.
_KEPT = {
    *(_MODEL, 50709, 50735, 50736),  # names, serial number and lens
    *(_MATRIX_1, _MATRIX_2, 50723, 50724, _ILLUMINANT_1, _ILLUMINANT_2, 50964, 50965, 50931, 50932),
    *(52529, 52530, 52531, 52532, 52533, 52534, 52535),  # a third illuminant
    *(_ANALOG_BALANCE, _NEUTRAL, _WHITE_XY, 50730, 50731, 50734, 51109, 51110),  # white, exposure
    *(50934, 50936, 50937, 50938, 50939, 50940, 50941, 50942, 50981, 50982, 51107, 51108),  # look
    *(50718, 51125, 52525),  # the pixels' shape, the aspect ratio that was chosen, local tones
    51022,  # what is done after demosaicing: distortion and vignetting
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
        daylight = _MATRIX_2 if directories.integer(self.tags, _ILLUMINANT_2) == _D65 else _MATRIX_1
        if len(stated := numbers(self.tags, daylight)) != 9:
            return np.eye(3)
        camera = np.reshape(stated, (3, 3)) @ np.linalg.inv(XYZ_TO_SRGB)
        whites = camera.sum(1, keepdims=True)
        return np.linalg.pinv(camera / whites) if whites.all() else np.eye(3)


def colour_tags(model: str, xyz_to_camera: np.ndarray, neutral: np.ndarray) -> Tags:
    """Return the least that a DNG needs to be developed."""
    return {
        _MODEL: entry("ASCII", model),
        _MATRIX_1: directories.fractions("SRATIONAL", xyz_to_camera.ravel()),
        _ILLUMINANT_1: entry("SHORT", [_D65]),
        _NEUTRAL: directories.fractions("RATIONAL", neutral),
    }


def sensing_of(raw: rawpy.RawPy, first: Tags, model: str, origin_px: tuple[int, int]) -> Sensing:
    """Return what LibRaw and a file's first directory say."""
    neutral = np.ones(3)
    for gains in (raw.daylight_whitebalance, raw.camera_whitebalance):
        if min(gains[:3]) > 0 and max(gains[:3]) < _WIDEST_BALANCE * min(gains[:3]):
            neutral = min(gains[:3]) / np.array(gains[:3])
    tags = first.copy()
    for inner in directories.children(first, directories.SUB_IFDS):
        if directories.integer(inner, directories.SUBFILE_TYPE) == 0:  # the RAW picture itself
            tags |= inner
    matrix = raw.rgb_xyz_matrix[:3]
    kept = colour_tags(model, matrix if matrix.any() else XYZ_TO_SRGB, neutral)
    if DNG_VERSION in tags:
        stated = directories.portable({tag: tags[tag] for tag in tags.keys() & _KEPT})
        replaced = {_ILLUMINANT_1} if _MATRIX_1 in stated else set()
        replaced |= {_NEUTRAL} if _WHITE_XY in stated else set()
        kept = {tag: one for tag, one in kept.items() if tag not in replaced} | stated
    profile = numbers(tags, _NOISE_PROFILE)
    pairs = np.reshape(profile[: len(profile) // 2 * 2], (-1, 2))
    noise = (
        tuple(pairs[len(pairs) // 2])
        if len(pairs) and 0 < pairs.max() < 1 and pairs.min() >= 0
        else None
    )
    opcodes = tags.get(_OPCODES_2, {}).get("data", b"")
    sensor_px = raw.sizes.raw_width, raw.sizes.raw_height
    return Sensing(
        kept, neutral, noise, opcodes if isinstance(opcodes, bytes) else b"", origin_px, sensor_px
    )
