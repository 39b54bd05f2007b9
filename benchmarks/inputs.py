"""Give every kind of input to every command that reads it: `python benchmarks/inputs.py [REGEX]`.

REGEX picks cases by their names, "command < kind". Each runs in a fork with limits on memory and
time, so this needs Linux, and the `dev` extra. It prints the faults, and exits 1 if there are any.
"""

import argparse
import fcntl
import importlib
import json
import os
import pkgutil
import re
import resource
import shutil
import signal
import struct
import sys
import time
import traceback
import zlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from fractions import Fraction
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import numpy as np
import pyvips
import tifffile
import torch
from fastapi.testclient import TestClient
from PIL import Image
from safetensors import safe_open
from safetensors.torch import save_file
from scipy import ndimage

import psfkit
from psfkit.api import tuning
from psfkit.app import cli
from psfkit.app.web.server import make_app
from psfkit.networks.weights import SHIPPED
from psfkit.training import loop
from psfkit.training import tuning as practice

ROOT = Path(__file__).resolve().parents[1]
MEMORY_BYTES, SECONDS = 4 << 30, 60  # for one case
WIDTH, HEIGHT = 384, 288  # a little over what `estimate` and `tune` need
MARKUP = "=<img src=x onerror=alert(1)>"
NOTES = "^(none of|without glasses|report:|focal length)|glare"  # said beside a failure's cause
NOBODY = 65534  # root may read any file
WORKS, REFUSED, EITHER = {0}, {1}, {0, 1}  # exit statuses; EITHER is a result or a message
ZEMAX = """MODE SEQ\nUNIT MM\nFNUM 16 0\nFTYP 0 0 2 1\nXFLN 0 0\nYFLN 0 10\nWAVM 1 0.5876 1\nPWAV 1
SURF 0\nCURV 0\nDISZ INFINITY\nSURF 1\nSTOP\nCURV 0\nDISZ 20
SURF 2\nCURV 0.01666667\nDISZ 4\nGLAS ___BLANK 1 0 1.6 60
SURF 3\nCURV 0\nDISZ 97.5\nSURF 4\nCURV 0\nDISZ 0\n"""
ANSWERS = "participant,choice,category,sphere,cylinder,axis,left,right\n" + "".join(
    f"{n % 3},{'left' if n % 4 else 'right'},photo,-{n % 5}.25,-0.5,{7 * n},fast,none\n"
    for n in range(24)
)
KERNEL = np.outer([1.0, 4, 6, 4, 1], [1, 4, 6, 4, 1])

# A maker gets a path without a suffix, and the 8-bit RGB scene that the command wants.
Maker = Callable[[Path, np.ndarray], object]


def scene(name: str) -> np.ndarray:
    y, x = np.mgrid[:HEIGHT:0.25, :WIDTH:0.25]
    if name in ("chart", "edge"):
        light = np.hypot(x % 40 - 20, y % 40 - 20) > 13 if name == "chart" else x + 0.1 * y > 200
        grey = ndimage.gaussian_filter(0.05 + 0.7 * light, 4)[::4, ::4, None] ** (1 / 2.2)
        return np.uint8(255 * grey + np.random.default_rng(0).normal(0, 1, (HEIGHT, WIDTH, 3)))
    sharp = np.array(Image.open(ROOT / "examples/sharp.webp"))[-HEIGHT:, :WIDTH]
    return sharp if name == "sharp" else ndimage.gaussian_filter(sharp, (1.2, 1.2, 0))


def pillow(suffix: str, mode: str = "RGB", frames: int = 1, **options: object) -> Maker:
    def make(path: Path, pixels: np.ndarray) -> None:
        first, *more = (Image.fromarray(pixels >> n).convert(mode) for n in range(frames))
        several = {"save_all": True, "append_images": more} if more else {}
        first.save(path.with_suffix(suffix), **options, **several)

    return make


def exif(orientation: int = 1, lens: str = "50 mm", focal_mm: float = 50) -> bytes:
    tags = Image.Exif()
    tags[274], tags[272], tags[34665] = orientation, "Body", {42036: lens, 37386: focal_mm}
    return tags.tobytes()


def array(change: Callable[[np.ndarray], np.ndarray], suffix: str = ".png") -> Maker:
    def make(path: Path, pixels: np.ndarray) -> None:
        if suffix == ".tif":  # whatever the values are
            return tifffile.imwrite(path.with_suffix(suffix), change(pixels), photometric="rgb")
        return psfkit.write(path.with_suffix(suffix), change(pixels))

    return make


def floats(scale: float = 1, corner: float = 0) -> Maker:
    def change(pixels: np.ndarray) -> np.ndarray:
        light = np.float32(scale * (pixels / 255) ** 2.2)
        light[0, 0] = corner
        return light

    return array(change, ".tif")


def dng(mosaic: str | None, planes: int = 1) -> Maker:
    def make(path: Path, pixels: np.ndarray) -> None:
        samples = np.uint16(256 + 3600 * (pixels / 255) ** 2.2)
        tags = [(50706, "B", 4, (1, 4, 0, 0)), (50714, "H", 1, 256), (50717, "H", 1, 4095)]
        tags += [(271, "s", 0, "Maker"), (272, "s", 0, "Model 1")]
        if mosaic:
            cell = np.array([["rgb".index(c) for c in row] for row in mosaic.split()])
            tags += [(33421, "H", 2, cell.shape), (33422, "B", cell.size, cell.ravel().tolist())]
            colours = np.tile(cell, (HEIGHT // len(cell), WIDTH // len(cell)))
            samples = np.take_along_axis(samples, colours[..., None], 2)
        samples, path = samples if planes == 3 else samples[..., 0], path.with_suffix(".dng")
        tifffile.imwrite(path, samples, extratags=tags)
        with tifffile.TiffFile(path, mode="r+") as file:
            file.pages[0].tags["PhotometricInterpretation"].overwrite(32803 if mosaic else 34892)

    return make


def video(suffix: str = ".mp4", size=(48, 32), turn=0, curve=2, times=(0, 40, 80)) -> Maker:
    def make(path: Path, pixels: np.ndarray) -> None:
        with av.open(path.with_suffix(suffix), "w") as file:
            stream = file.add_stream("libx264", 25, width=size[0], height=size[1])
            stream.pix_fmt, stream.codec_context.color_trc = "yuv444p", curve
            stream.time_base = stream.codec_context.time_base = Fraction(1, 1000)
            stream.set_display_rotation(turn)
            for time_ms in times:
                frame = av.VideoFrame.from_ndarray(pixels[: size[1], : size[0]].copy(), "rgb24")
                frame.pts, frame.time_base = time_ms, stream.time_base
                file.mux(stream.encode(frame))
            file.mux(stream.encode())

    return make


def text(suffix: str, content: str, encoding: str = "utf-8") -> Maker:
    return lambda path, _: path.with_suffix(suffix).write_text(content, encoding)


def copied(source: Path) -> Maker:
    return lambda path, _: shutil.copyfile(source, path.with_suffix(source.suffix))


def kernels(values: np.ndarray) -> Maker:
    return lambda path, _: np.save(path.with_suffix(".npy"), values)


def profile(values: np.ndarray = KERNEL, frame_px=(WIDTH, HEIGHT), lens: str = "50 mm") -> Maker:
    made = partial(psfkit.Profile.from_kernels, values, frame_px, lens=lens)
    return lambda path, _: made().save(path.with_suffix(".psf"))


def then(make: Maker, spoil: Callable[[Path], object]) -> Maker:
    return lambda path, pixels: (make(path, pixels), spoil(next(path.parent.glob(f"{path.name}*"))))


def renamed(make: Maker, name: str) -> Maker:
    return then(make, lambda path: path.rename(path.with_name(name)))


def resized(make: Maker, size: Callable[[int], int]) -> Maker:
    return then(make, lambda path: os.truncate(path, size(path.stat().st_size)))


def edited(make: Maker, scale: float = 1, **keys: object) -> Maker:
    """Change the keys of a safetensors file's document, and scale its tensors."""

    def edit(path: Path) -> None:
        with safe_open(path, "pt") as file:
            document = json.loads(file.metadata()["psfkit"]) | keys
            tensors = {name: file.get_tensor(name) * scale for name in file.keys()}  # noqa: SIM118
        save_file(tensors, path, {"psfkit": json.dumps(document)})

    return then(make, edit)


def claim_900_mp(path: Path) -> None:
    data = bytearray(path.read_bytes())
    data[16:24] = struct.pack(">LL", 30_000, 30_000)
    data[29:33] = struct.pack(">L", zlib.crc32(data[12:29]))
    path.write_bytes(data)


def untidy_folder(path: Path, pixels: np.ndarray) -> None:
    path.mkdir()
    JPEG(path / "a", pixels), dng("rg gb")(path / "a", pixels)
    (path / "a.xmp").write_text("<x:xmpmeta/>"), (path / "._a.jpg").write_bytes(bytes(99))
    (path / "loop").symlink_to(".")


def broken(make: Maker) -> dict[str, tuple[Maker, set[int]]]:
    """Return the ways in which any file can be unusable."""
    spoilers = {
        "garbage": lambda path: path.write_bytes(np.random.default_rng(0).bytes(3000)),
        "missing": lambda path: (path.unlink(), path.symlink_to("gone")),
        "a link to itself": lambda path: (path.unlink(), path.symlink_to(path.name)),
        "an empty folder": lambda path: (path.unlink(), path.mkdir()),
        "unreadable": lambda path: path.chmod(0),
        "empty": lambda path: path.write_bytes(b""),
    }
    return {name: (then(make, spoil), REFUSED) for name, spoil in spoilers.items()} | {
        "cut short": (resized(make, lambda size: size // 2), REFUSED)
    }


JPEG, PNG, REFINER = pillow(".jpg", quality=95), pillow(".png"), SHIPPED / "refiner.safetensors"
XTRANS = "ggrggb ggbggr brgrbg ggbggr ggrggb rbgbrg"
SPOTS = np.zeros((3, 4, 3, 9, 9)) + np.pad(KERNEL, 2) * np.arange(1, 10)
KINDS: dict[str, dict[str, tuple[Maker, set[int]]]] = {
    "photo": {
        "JPEG": (JPEG, WORKS),
        "WebP": (pillow(".webp", lossless=True), WORKS),
        "AVIF": (pillow(".avif", quality=95, speed=10), WORKS),
        "grey": (pillow(".png", "L"), WORKS),
        "grey and alpha": (pillow(".png", "LA"), WORKS),
        "palette": (pillow(".png", "P"), EITHER),
        "16 bits and alpha": (array(lambda p: np.uint16(p[..., [0, 1, 2, 1]]) * 257), WORKS),
        "float": (floats(corner=-0.1), WORKS),
        "float of 1e30": (floats(1e30), EITHER),
        "float of 1e-30": (floats(1e-30), EITHER),
        "float with one huge value": (floats(corner=3e38), EITHER),
        "wrong suffix": (renamed(PNG, "in.JPG"), WORKS),
        "any script and markup": (renamed(JPEG, f"in 写真 {MARKUP}[0].jpg"), WORKS),
        "a name that is not UTF-8": (renamed(JPEG, "in\udce9.jpg"), WORKS),
        "ICC": (
            lambda path, p: pyvips.Image.new_from_array(p, interpretation="srgb").pngsave(
                f"{path}.png", profile="p3"
            ),
            WORKS,
        ),
        "orientation 6": (pillow(".jpg", quality=95, exif=exif(6, MARKUP)), WORKS),
        "EXIF of zeros": (pillow(".jpg", quality=95, exif=exif(0, "", 0)), WORKS),
        "HEIC": (copied(ROOT / "tests/files/turned.heic"), EITHER),
        "Bayer": (dng("rg gb"), WORKS),
        "X-Trans": (dng(XTRANS), WORKS),
        "monochrome RAW": (dng(None), WORKS),
        "linear DNG": (dng(None, 3), WORKS),
        "unknown RAW": (text(".nef", "MM and no more"), REFUSED),
        "RAW cut short": (resized(dng("rg gb"), lambda size: size // 2), REFUSED),
        "untidy folder": (untidy_folder, {0, 1, 2}),
        "CMYK": (pillow(".jpg", "CMYK"), REFUSED),
        "animation": (pillow(".webp", frames=2), REFUSED),
        "pages": (pillow(".tif", frames=2), REFUSED),
        "1x1": (array(lambda p: p[:1, :1]), EITHER),
        "one row": (array(lambda p: p[:1]), EITHER),
        "one column": (array(lambda p: p[:, :1]), EITHER),
        "7x5": (array(lambda p: p[:5, :7]), EITHER),
        "odd sizes": (array(lambda p: p[:-1, :-1]), EITHER),
        "panorama": (array(lambda p: np.tile(p[:12], (1, 40, 1))), EITHER),
        "flat": (array(lambda p: 0 * p + 128), EITHER),
        "black": (array(lambda p: 0 * p), EITHER),
        "black float": (floats(0), EITHER),
        "white": (array(lambda p: 0 * p + 255), EITHER),
        "half blown": (array(lambda p: np.vstack([p[:144] | 255, p[144:]])), EITHER),
        "pure red": (array(lambda p: p * np.uint8([1, 0, 0])), EITHER),
        "noise": (
            array(lambda p: np.uint8(256 * np.random.default_rng(0).random(p.shape))),
            EITHER,
        ),
        "NaN": (floats(corner=np.nan), REFUSED),
        "900 MP": (then(PNG, claim_900_mp), REFUSED),
        **broken(JPEG),
    },
    "video": {
        "MP4": (video(), WORKS),
        "rotated": (video(".MOV", turn=90), WORKS),
        "variable rate": (video(".mkv", times=(0, 10, 500, 520)), WORKS),
        "one frame": (video(times=(0,)), WORKS),
        "odd sizes": (video(size=(33, 17)), WORKS),
        "1x1": (video(size=(1, 1)), WORKS),
        "HDR": (video(curve=16), REFUSED),
        **broken(video()),
    },
    "profile": {
        "one kernel": (profile(), WORKS),
        "a grid": (profile(SPOTS), WORKS),
        "format 1": (copied(ROOT / "tests/profiles/format1.psf"), EITHER),
        "no blur": (profile(np.ones((1, 1))), WORKS),
        "a kernel of 255 px": (profile(np.ones((255, 255))), EITHER),
        "a larger frame": (profile(frame_px=(6000, 4500)), WORKS),
        "another shape": (profile(frame_px=(300, 100)), EITHER),
        "upright": (profile(SPOTS, (HEIGHT, WIDTH)), EITHER),
        "1x1": (profile(SPOTS, (1, 1)), EITHER),
        "one row": (profile(SPOTS, (9_999_999, 1)), EITHER),
        "markup": (renamed(profile(lens=MARKUP + "\n\x1b[2J"), f"in{MARKUP}.PSF"), WORKS),
        "a name that is not UTF-8": (renamed(profile(lens="\udce9"), "in\udce9.psf"), WORKS),
        "newer": (edited(profile(), format_version=2), REFUSED),
        "NaN": (edited(profile(), np.nan), REFUSED),
        "zeros": (edited(profile(), 0), REFUSED),
        "300 MB": (resized(profile(), lambda _: 300 << 20), REFUSED),
        "weights": (renamed(copied(REFINER), "in.psf"), REFUSED),
        **broken(profile()),
    },
    "kernels": {
        "one": (kernels(KERNEL), WORKS),
        "even": (kernels(np.ones((4, 4), np.uint8)), WORKS),
        "1x1": (kernels(np.ones((1, 1), ">f2")), WORKS),
        "padded": (kernels(np.pad(KERNEL, 300)), WORKS),
        "in a corner": (kernels(np.pad(KERNEL, (0, 60))), WORKS),
        "of 1e306": (kernels(1e306 * KERNEL), EITHER),
        "of 1e-320": (kernels(1e-320 * KERNEL), EITHER),
        "a grid": (kernels(SPOTS), EITHER),
        "NaN": (kernels(np.nan * KERNEL), REFUSED),
        "zero sum": (kernels(KERNEL - KERNEL.mean()), REFUSED),
        "301 px": (kernels(np.ones((301, 301))), REFUSED),
        "oblong": (kernels(np.ones((3, 5))), REFUSED),
        "complex": (kernels(1j * KERNEL), REFUSED),
        "pickled": (kernels(np.array([{}])), REFUSED),
        **broken(kernels(KERNEL)),
    },
    "design": {
        "Zemax": (text(".ZMX", ZEMAX, "utf-16"), WORKS),
        "NaN": (text(".zmx", ZEMAX.replace("0.01666667", "nan")), REFUSED),
        "no design": (text(".json", "[1]"), REFUSED),
        **broken(text(".zmx", ZEMAX)),
    },
    "weights": {
        "newer": (edited(copied(REFINER), format_version=2), REFUSED),
        "NaN": (edited(copied(REFINER), np.nan), REFUSED),
        "other widths": (edited(copied(REFINER), config={"widths": [1 << 30] * 3}), REFUSED),
        "a profile": (renamed(profile(), "in.safetensors"), REFUSED),
        **broken(copied(REFINER)),
    },
    "limits": {
        "kept": (text(".toml", "min_mtf50_centre = 0.01"), WORKS),
        "not kept": (text(".toml", "min_mtf50_centre = 0.49"), {3}),
        "NaN": (text(".toml", "min_mtf50_centre = nan"), REFUSED),
        "400 digits": (text(".toml", "min_mtf50_centre = " + "9" * 400), REFUSED),
        **broken(text(".toml", "min_mtf50_centre = 0.01")),
    },
    "answers": {
        "whole": (text(".csv", ANSWERS), WORKS),
        "a quote left open": (text(".csv", ANSWERS + '"' + 200 * ANSWERS), REFUSED),
        "400 digits": (text(".csv", ANSWERS.replace("-0.5", "9" * 400, 1)), REFUSED),
        **broken(text(".csv", ANSWERS)),
        "cut short": (text(".csv", ANSWERS[:-12]), REFUSED),
    },
}
# Given the family's first input, to the commands that have an output.
OUTPUTS = ("output exists", "output is the input", "output is in a file", "disk full", "killed")

EYE = "--sphere -3 --distance-cm 60 --ppi 100"
FRAME = f"--frame {WIDTH}x{HEIGHT}"
VIEWER = '"sphere": -3, "distance_cm": 60, "ppi": 100, "content": "photo", "screen": [96, 64]'
# IN is the input, in the folder pairs/soft beside a good photo. A web order has its token for IN.
COMMANDS = {
    "photo": [
        "correct IN -o out.tif",
        "correct IN --profile lens.psf --method fast --deglare -o out.jpg",
        "estimate IN --glare -o out.psf",
        "estimate IN --method lens2zernike -o out.psf",
        "calibrate IN -o out.psf",
        "sfr IN --json",
        "simulate IN --profile lens.psf --shot-noise 1e-4 -o out.tif",
        "evaluate IN IN",
        "evaluate IN photo.png --json",
        f"precompensate IN {EYE} --screen 96x64 --preview seen.png -o out.png",
        "precompensate IN --psf kernel.npy --method fast -o out.tif",
        "adapt IN --steps 1 -o out.safetensors",
        "tune lens.psf --pairs pairs --steps 1 -o out.safetensors",
        "train kerunc --data pairs/soft --steps 1 -o out",
        "study draw IN --pairs 1 --methods fast,none -o out",
        'web preview "photo": IN, "size": [64, 64]',
        'web download "photo": IN, "method": "fast"',
        'web measure "photos": [IN], "kind": "ordinary"',
        'web measure "photos": [IN], "kind": "chart"',
        f'web view "picture": IN, {VIEWER}',
    ],
    "video": [f"precompensate IN {EYE} -o out.mp4"],
    "profile": [
        "correct photo.png --profile IN -o out.png",
        "simulate photo.png --profile IN -o out.png",
        "report IN -o out.html",
        "report IN lens.psf --json -o out.csv",
        "profile export IN --grid 2x3 -o out.npy",
        "profile densify IN --grid 2x3 -o out.psf",
        "profile show IN",
        "profile add IN; profile list; profile list --json",
        "tune IN --steps 1 -o out.safetensors",
        'web preview "photo": photo.png, "profile": IN, "size": [64, 64]',
        'web keep "profile": IN',
    ],
    "kernels": [
        f"profile import IN {FRAME} --lens a -o out.psf; profile add out.psf; profile remove a",
        "precompensate photo.png --psf IN --screen 96x64 -o out.png",
    ],
    "design": ["profile import IN --frame 60x40 --sensor-mm 0.9x0.6 -o out.psf"],
    "weights": [
        "correct photo.png --weights IN -o out.png",
        "export refiner --weights IN --size 64 -o out.onnx",
        "adapt photo.png --start IN --steps 1 -o out.safetensors",
        "train kerunc --data pairs/sharp --start IN --steps 1 -o out",
    ],
    "limits": ["report lens.psf --limits IN -o out.csv"],
    "answers": ["study analyse IN", 'web answers "sheet": IN, "choices": ["left"]'],
}


def given() -> Path:
    return next(Path("pairs/soft").glob("in*"))


def prepare(command: str, make: Maker, kind: str) -> None:
    for side, name in (("sharp", "sharp"), ("soft", "photo")):
        Path("pairs", side).mkdir(parents=True)
        Image.fromarray(SCENES[name]).save(f"pairs/{side}/good.tif")
    wanted = "chart" if re.search("calibrate|chart", command) else "photo"
    make(Path("pairs/soft/in"), SCENES["edge" if command.startswith("sfr") else wanted])
    shutil.copy("pairs/sharp/good.tif", f"pairs/sharp/{given().stem}.tif")
    Image.fromarray(SCENES["photo"]).save("photo.png", compress_level=0)
    profile()(Path("lens"), SCENES["photo"]), np.save("kernel.npy", KERNEL)
    if kind in OUTPUTS[:3]:
        output = Path(re.findall(r"-o ([\w.]+)", command)[0])
        if kind == "output is the input":
            output.hardlink_to(given())
        else:
            Path("file" if kind == "output is in a file" else output).write_text("mine")


def order(kind: str, fields: str) -> None:
    """Upload the files that an order names and have it fulfilled. Exit as a command would."""
    client = TestClient(make_app(80), "http://localhost")

    def token(found: re.Match[str]) -> str:
        path = given() if found[0] == "IN" else Path(found[0])
        name, content = path.name.encode(errors="replace").decode(), path.read_bytes()
        reply = client.post("/api/files", params={"name": name}, content=content)
        return json.dumps(reply.json()["token"])

    fields = "{" + re.sub(r"IN|photo\.png", token, fields) + "}"
    job = client.post(f"/api/jobs/{kind}", content=fields).json()["token"]
    while not (state := client.get(f"/api/jobs/{job}").json())["over"]:
        pass
    print(*state["notes"], state["error"] or json.dumps(state["result"]), sep="\n", file=sys.stderr)
    sys.exit(int(bool(state["error"])))


def run(command: str, kind: str) -> None:
    if kind == "disk full":
        resource.setrlimit(resource.RLIMIT_FSIZE, (99, 99))
    elif kind == "killed":
        os.fsync = lambda _: os._exit(0)
    elif kind == "output is in a file":
        command = command.replace("-o ", "-o file/")
    elif kind == "output is the input":
        command = command.replace("-o ", "--overwrite -o ")
    elif kind == "unreadable" and not os.getuid():
        os.setuid(NOBODY)
    if command.startswith("web"):
        order(*command.split(" ", 2)[1:])
    for part in command.split("; "):
        try:
            cli.main([str(given()) if word == "IN" else word for word in part.split()])
        except SystemExit as stop:
            if stop.code:
                raise


def check(written: list[Path]) -> None:
    """Raise unless the files open. psfkit's own readers refuse NaN."""
    for path in written:
        if path.suffix in (".png", ".tif"):
            psfkit.read(path)
        elif path.suffix == ".psf":
            psfkit.Profile.load(path)
        elif path.suffix == ".npy":
            assert np.isfinite(np.load(path)).all(), "NaN"
        elif path.suffix in (".html", ".csv"):
            page = re.sub("base64,[^\"']*", "", path.read_text())
            live = "<img src=x" if path.suffix == ".html" else '[\n,]"?=<'
            assert not re.search(rf"\bnan\b|{live}", page), "NaN or live markup"


def forked(work: Callable[[], object], folder: Path) -> tuple[int, str, str]:
    """Return the exit status, stdout and stderr of work in a folder."""
    pipes = os.pipe(), os.pipe()  # files would fill up with the disk
    if child := os.fork():
        status, texts = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), []
        for reading, writing in pipes:
            os.close(writing)
            with os.fdopen(reading, errors="replace") as pipe:
                texts.append(pipe.read())
        return status, *texts
    status = 0
    try:
        for number, (_, writing) in enumerate(pipes, 1):
            fcntl.fcntl(os.dup2(writing, number), fcntl.F_SETPIPE_SZ, 1 << 20)
        # As a UTF-8 terminal has it; only the C locale lets any bytes through.
        sys.stdout = os.fdopen(1, "w", 1, "utf-8")
        held = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (held + MEMORY_BYTES,) * 2)
        os.chdir(folder), os.umask(0), signal.alarm(SECONDS)
        work()
    except SystemExit as stop:
        status = stop.code or 0
    except BaseException:
        traceback.print_exc()
        status = 99
    os._exit(status)


def contents(folder: Path) -> dict[Path, tuple[int, int]]:
    paths = (Path(root, name) for root, _, names in os.walk(folder) for name in names)
    return {path: (path.lstat().st_size, path.lstat().st_mtime_ns) for path in paths}


def faults(command: str, kind: str, make: Maker, wanted: set[int], folder: Path) -> Iterator[str]:
    status, _, problem = forked(partial(prepare, command, make, kind), folder)
    if status:
        raise RuntimeError(f"{kind} could not be made: {problem}")
    before = contents(folder)
    status, out, said = forked(partial(run, command, kind), folder)
    after, lines = contents(folder), said.splitlines()
    written = [path for path in after if path not in before]
    if kind == "killed":
        written, wanted = [path for path in written if path.suffix != ".part"], WORKS
    # These go on with their other inputs.
    is_batch = command.startswith("report IN lens")
    if status == -signal.SIGALRM:
        yield "hangs"
    elif "Traceback" in said or "Warning" in said or "enough memory" in said or status < 0:
        yield f"crashes or warns ({status}): " + "\n    ".join(lines[-7:])
    elif status not in wanted:
        yield f"exits with {status}: {said.strip()}"
    elif status == 1:
        causes = [line for line in lines if not re.search(NOTES, line)]
        name = "out|file" if kind in OUTPUTS else r"\bin\b\.|/in\b|pairs|in[ =\\?]|photo\.png"
        if len(causes) != 1 or not re.search(name, causes[0]):
            yield f"does not give one line with the file and the cause: {lines}"
    if re.search(r"(?i)\bnan\b(?! or inf)", out + said):
        yield f"prints NaN: {out[:300]} {said}"
    if any(after.get(path) != facts for path, facts in before.items()):
        yield "changes a file that was there"
    if written and (kind == "killed" or (status not in (0, 3) and not is_batch)):
        yield f"leaves {[path.name for path in written]}"
    elif any(path.name.startswith(".") for path in written):
        yield "leaves a hidden file"
    elif written and (problem := forked(partial(check, written), folder)[2]):
        yield f"writes a bad file: {problem.splitlines()[-1]}"


def cases() -> Iterator[tuple[str, str, Maker, set[int]]]:
    for family, commands in COMMANDS.items():
        for command in commands:
            kinds = dict(KINDS[family])
            if command.startswith("web"):  # a browser sends only what it can read
                for kind in ("missing", "a link to itself", "an empty folder", "unreadable"):
                    del kinds[kind]
                kinds.pop("untidy folder", None)
            if "-o " in command and family != "weights":
                kinds |= dict.fromkeys(OUTPUTS, (next(iter(kinds.values()))[0], REFUSED))
                if not re.match(r"[a-z ]+IN ", command) or command.endswith("-o out"):
                    del kinds["output is the input"]
            for kind, (make, wanted) in kinds.items():
                is_foreign = command.startswith("web answers")  # the page did not draw the sheet
                yield command, kind, make, REFUSED if is_foreign else wanted


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="")
    chosen = [one for one in cases() if re.search(parser.parse_args().pattern, " < ".join(one[:2]))]
    # Imported once, for all the forks. A fork inherits no threads, so none may start here.
    torch.set_num_threads(1)
    for module in pkgutil.walk_packages(psfkit.__path__, "psfkit."):
        if not module.name.endswith(("__main__", "cluster", "diffusion")):
            importlib.import_module(module.name)
    for name in ("torch._dynamo", "optiland.fileio", "statsmodels.genmod.bayes_mixed_glm"):
        importlib.import_module(name)
    # Preparing and validating would take most of a run of one step.
    practice.CAMERAS, practice.PICTURES_WANTED = 4, {"train": 4, "validation": 2}
    tuning.CHECKS, loop.Schedule = 1, partial(_briefly, loop.Schedule)
    count, started = 0, time.monotonic()
    for command, kind, make, wanted in chosen:
        with TemporaryDirectory() as place:
            for folder in (Path(place), Path(place, "case")):
                folder.mkdir(exist_ok=True), folder.chmod(0o777)
            os.environ["PSFKIT_STORE"] = str(folder / "store")
            found = list(faults(command, kind, make, wanted, folder))
        count += bool(found)
        for fault in found:
            print(f"{command} < {kind}\n  {fault}", flush=True)
    print(f"{count} of {len(chosen)} cases have faults, in {time.monotonic() - started:.0f} s")
    return bool(count)


def _briefly(schedule: type[loop.Schedule], *values: int) -> loop.Schedule:
    return replace(schedule(*values), validation_batches=1)


SCENES = {name: scene(name) for name in ("sharp", "photo", "chart", "edge")}

if __name__ == "__main__":
    sys.exit(main())
