"""Headerless dumps of a camera module's sensor."""

import math
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from psfkit.errors import PsfkitError, UsageError, naming
from psfkit.files.camera.samples import RawPhoto
from psfkit.files.limits import check_size
from psfkit.files.metadata import Metadata

MOSAICS = ("rggb", "bggr", "grbg", "gbrg", "mono")
PACKINGS = ("little", "big", "mipi")
EXAMPLE = "4032x3024,rggb,10,mipi,black=64,stride=5056"


@dataclass(frozen=True)
class DumpLayout:
    """How a dump holds its samples. Over 8 bits they take two bytes each, unless packed."""

    width: int
    height: int
    mosaic: str
    bits: int
    packing: str = "little"
    black: int = 0
    white: int | None = None  # the largest code, unless given
    stride: int | None = None  # bytes from one row to the next
    offset: int = 0  # bytes before the first row

    def __post_init__(self) -> None:
        if min(self.width, self.height) < 1 or not 8 <= self.bits <= 16:
            raise UsageError("--raw needs a size of at least 1x1, and 8 to 16 bits")
        if self.mosaic not in MOSAICS or self.packing not in PACKINGS:
            raise UsageError(f"--raw takes one of {MOSAICS} and one of {PACKINGS}")
        if self.packing == "mipi" and self.bits not in (8, 10, 12, 14):
            raise UsageError(f"MIPI packs 8, 10, 12 or 14 bits, not {self.bits}")
        if not self.black < self.white_level < 2**self.bits:
            raise UsageError(f"--raw needs black < white < {2**self.bits}")
        if (self.stride or self.row_bytes) < self.row_bytes:
            raise UsageError(f"the stride is under the {self.row_bytes} bytes that a row takes")

    @classmethod
    def parse(cls, text: str) -> Self:
        """Return the layout that text such as EXAMPLE describes, in any order."""
        text = unicodedata.normalize("NFKC", text).lower().replace("\N{MULTIPLICATION SIGN}", "x")
        text = re.sub(r"\s*=\s*", "=", re.sub(r"(?<=\d)\s*[x*]\s*(?=\d)", "x", text))
        parts: dict[str, Any] = {}
        for word in re.findall(r"[^\s,;:]+", re.sub(r"[ -]?bits?\b(?!=)", "", text)):
            if size := re.fullmatch(r"(?:size=)?(\d{1,6})x(\d{1,6})", word):
                part: dict[str, Any] = {"width": int(size[1]), "height": int(size[2])}
            elif named := re.fullmatch(r"(?:(bits|black|white|stride|offset)=)?(\d{1,9})", word):
                part = {named[1] or "bits": int(named[2])}
            elif (word := re.sub(r"^(mosaic|packing)=", "", word)) in MOSAICS + PACKINGS:
                part = {"mosaic" if word in MOSAICS else "packing": word}
            else:
                raise UsageError(f"--raw does not know {word!r}; it takes text like {EXAMPLE}")
            if part.keys() & parts.keys():
                raise UsageError(f"--raw has {word!r} after another of its kind; try {EXAMPLE}")
            parts |= part
        if not parts.keys() >= {"width", "mosaic", "bits"}:
            raise UsageError(f"--raw needs the size, the mosaic and the bits, like {EXAMPLE}")
        return cls(**parts)

    @property
    def white_level(self) -> int:
        return 2**self.bits - 1 if self.white is None else self.white

    @property
    def group(self) -> tuple[int, int]:
        """The fewest samples that fill whole bytes, and how many bytes those are."""
        bits = self.bits if self.packing == "mipi" else 8 * math.ceil(self.bits / 8)
        count = 8 // math.gcd(8, bits)
        return count, count * bits // 8

    @property
    def row_bytes(self) -> int:
        return math.ceil(self.width / self.group[0]) * self.group[1]


def read_dump(path: str | Path, layout: DumpLayout | str) -> RawPhoto:
    """Read a file that holds one frame of samples and nothing else."""
    layout = DumpLayout.parse(layout) if isinstance(layout, str) else layout
    stride = layout.stride or layout.row_bytes
    with naming(path):
        check_size(layout.width, layout.height)
        size, wanted = Path(path).stat().st_size - layout.offset, stride * layout.height
        if size < 0:
            raise PsfkitError(f"ends before the offset of {layout.offset} bytes")
        if not wanted - (stride - layout.row_bytes) <= size <= wanted:
            padded = size > wanted and size % layout.height == 0 and not layout.stride
            hint = f"; if its rows are padded, add stride={size // layout.height}" * padded
            raise PsfkitError(f"has {size} bytes, but --raw describes {wanted}{hint}")
        data = np.fromfile(path, np.uint8, offset=layout.offset)
        rows = np.lib.stride_tricks.sliding_window_view(data, layout.row_bytes)[::stride]
        samples = _unpacked(rows, layout)[:, : layout.width]
        if samples.max() >= 2**layout.bits:
            raise PsfkitError(
                f"has samples over {layout.bits} bits: give 16 if they fill the high bits, or "
                "`big` if the high byte comes first"
            )
    colours = ["rgb".find(name) for name in layout.mosaic]
    mosaic = None if layout.mosaic == "mono" else np.reshape(colours, (2, 2))
    return RawPhoto(
        samples,
        mosaic,
        layout.black,
        layout.white_level,
        metadata=Metadata(source=Path(path).resolve()),
    )


def _unpacked(rows: np.ndarray, layout: DumpLayout) -> np.ndarray:
    count, length = layout.group
    if count == 1:
        order = ">" if layout.packing == "big" else "<"
        return np.ascontiguousarray(rows).view(f"{order}u{length}").astype(np.uint16)
    # MIPI CSI-2: each sample's high byte, then the low bits of all, the first sample's lowest.
    groups, low_bits = rows.reshape(len(rows), -1, length), layout.bits - 8
    low = sum(groups[..., n].astype(np.uint32) << 8 * (n - count) for n in range(count, length))
    samples = groups[..., :count].astype(np.uint16) << low_bits
    for n in range(count):
        samples[..., n] |= (low >> n * low_bits) & (2**low_bits - 1)
    return samples.reshape(len(rows), -1)
