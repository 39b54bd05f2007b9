"""Measure the correction of camera RAW: `python benchmarks/raw.py DATA`.

It needs Debian's rawtherapee and darktable, and DATA/real/raw/colorchart.dng.
"""

import argparse
import subprocess
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import peers
import rawpy
import tifffile
import torch
from eye_pictures import print_rows
from run import print_table, psnr
from standard import READ, SHOT, Case, cases

import psfkit
from psfkit.files import SRGB
from psfkit.files.camera.sensing import XYZ_TO_SRGB
from psfkit.files.tone import srgb_code
from psfkit.optics.sensor import Sensor, mosaic

PARTS = ("gain", "colours")
DAYLIGHT = np.array([0.5, 1, 0.65])  # what a typical sensor records of white
BLACK, WHITE = 512, 16383
# No look, no sharpening, and the file's own matrix.
PLAIN = """[Color Management]\nInputProfile=(camera)\nOutputProfile=RTv4_sRGB
[Exposure]\nAuto=false
[RAW Bayer]\nMethod=amaze\nBorder=0\n[White Balance]\nSetting=Camera\n"""
CAPTURE = "[PostDemosaicSharpening]\nEnabled=true\nAutoContrast=true\nAutoRadius=true\n"
DARKTABLE = ["--core", "--conf", "plugins/darkroom/workflow=none", "--library", ":memory:"]
# The middles of the chart's first and last patches in colorchart.dng, and half of what is averaged.
FIRST_PX, LAST_PX, HALF_PX = (714, 614), (1253, 934), 20


def write_raw(path: Path, case: Case, noise: float = 1.0, neutral: np.ndarray = DAYLIGHT) -> Path:
    """Write the case as a 14-bit Bayer DNG, whose filters are sRGB's times `neutral`."""
    light = mosaic((case.blurred * torch.tensor(neutral).float().view(3, 1, 1))[None])[0, 0]
    light = light + Sensor(noise * SHOT, noise * READ).noise(
        light, torch.Generator().manual_seed(0)
    )
    samples = (BLACK + light * (WHITE - BLACK)).round().clamp(0, WHITE).numpy().astype(np.uint16)

    def parts(values: np.ndarray) -> list[int]:
        return [part for one in values.ravel() for part in (round(one * 10000), 10000)]

    tags = [
        (50706, "B", 4, (1, 4, 0, 0)),
        (271, "s", 0, "Test"),
        (272, "s", 0, "Test"),
        (50708, "s", 0, "Test"),
    ]
    tags += [
        (33421, "H", 2, (2, 2)),
        (33422, "B", 4, (0, 1, 1, 2)),
        (50714, "H", 1, BLACK),
        (50717, "H", 1, WHITE),
    ]
    tags += [
        (50721, "2i", 9, parts(neutral[:, None] * XYZ_TO_SRGB)),
        (50778, "H", 1, 21),
        (50728, "2I", 3, parts(neutral)),
    ]
    tags += [(51041, "d", 2, (noise * SHOT, noise * READ))]
    tifffile.imwrite(path, samples, photometric=32803, subfiletype=0, extratags=tags)
    return path


def by_rawpy(path: Path) -> np.ndarray:
    with rawpy.imread(str(path)) as raw:
        light = raw.postprocess(
            use_camera_wb=True,
            no_auto_bright=True,
            gamma=(1, 1),
            output_bps=16,
            adjust_maximum_thr=0,
        )
    return SRGB.encode(light.transpose(2, 0, 1) / 65535, np.uint16)


def by_rawtherapee(path: Path, more: str = "") -> np.ndarray:
    settings, out = path.with_suffix(".settings"), path.with_suffix(".rt.tif")
    settings.write_text(PLAIN + more)
    subprocess.run(
        [peers.RAWTHERAPEE, "-q", "-Y", "-o", out, "-p", settings, "-t", "-b16", "-c", path],
        check=True,
        capture_output=True,
    )
    return psfkit.read(out).pixels


def by_darktable(path: Path) -> np.ndarray:
    out = path.with_suffix(".dt.tif")
    command = [
        "darktable-cli",
        path,
        out,
        "--icc-type",
        "SRGB",
        *DARKTABLE,
        "--configdir",
        path.parent / "darktable",
    ]
    subprocess.run(
        [*command, "--conf", "plugins/imageio/format/tiff/bpp=16"], check=True, capture_output=True
    )
    return psfkit.read(out).pixels


def corrected(path: Path, profile: psfkit.Profile | None) -> np.ndarray:
    result = path.with_name("corrected.dng")
    psfkit.write(result, psfkit.correct(psfkit.read(path), profile), overwrite=True)
    return by_rawpy(result)


def gain(every: list[Case], folder: Path) -> None:
    rows, columns = (
        {},
        {
            "equal colours": (1, np.ones(3)),
            "daylight": (1, DAYLIGHT),
            "daylight, noisy": (20, DAYLIGHT),
        },
    )
    for column, sensor in enumerate(columns.values()):
        for case in every:
            path = write_raw(folder / "shot.dng", case, *sensor)
            ways = {
                "psfkit, profile": (partial(corrected, profile=case.profile), by_rawpy),
                "psfkit, blind": (partial(corrected, profile=None), by_rawpy),
                "RawTherapee, capture sharpening": (
                    partial(by_rawtherapee, more=CAPTURE),
                    by_rawtherapee,
                ),
            }
            for label, pair in ways.items():
                after, before = (psnr(way(path), case.sharp) for way in pair)
                rows.setdefault(label, [[] for _ in columns])[column].append(after - before)
    print_table("PSNR gain, dB: mean (worst lens)", list(columns), rows, "+.2f")


def patches(codes: np.ndarray) -> np.ndarray:
    """Return the mean light (24, 3) of the chart's patches."""
    xs, ys = (
        np.linspace(*ends, count).astype(int)
        for *ends, count in zip(FIRST_PX, LAST_PX, (6, 4), strict=True)
    )
    parts = (
        codes[y - HALF_PX : y + HALF_PX, x - HALF_PX : x + HALF_PX, :3] for y in ys for x in xs
    )
    return np.array([SRGB.decode(part).mean((1, 2)) for part in parts])


def colours(data: Path, folder: Path) -> None:
    original, result = folder / "original.dng", folder / "result.dng"
    original.write_bytes((data / "real" / "raw" / "colorchart.dng").read_bytes())
    psfkit.write(result, psfkit.correct(psfkit.read(original)))
    rows = []
    for name, develop in (
        ("rawpy", by_rawpy),
        ("darktable", by_darktable),
        ("RawTherapee", by_rawtherapee),
    ):
        before, after = (patches(develop(path)) for path in (original, result))
        codes = abs(srgb_code(after) - srgb_code(before)).max()
        own = np.sort(abs(after - before).max(1) / before.max(1))
        rows.append([name, f"{codes:.2%}", f"{np.median(own):.2%}", f"{own[-1]:.2%}"])
    head = [
        "Change of the 24 patches",
        "Largest, in codes over white",
        "Median, of own light",
        "Largest",
    ]
    print_rows(head, rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=PARTS, nargs="+", default=PARTS)
    parser.add_argument("--split", choices=("test", "validation"), default="test")
    options = parser.parse_args()
    with TemporaryDirectory() as name:
        if "gain" in options.only:
            gain(list(cases(options.data, options.split)), Path(name))
        if "colours" in options.only:
            colours(options.data, Path(name))
