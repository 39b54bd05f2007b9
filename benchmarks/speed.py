"""Time and peak memory of whole commands on a 24 MP JPEG."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import peers
from PIL import Image
from standard import READ, SHOT, Case

import psfkit

FRAME_PX = (6000, 4000)
BATCH, REPEATS = 5, 3
PSFKIT = [sys.executable, "-m", "psfkit"]
# A child's peak memory starts at its parent's, so a small parent stands between.
LAUNCHER = """import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)"""
SCIKIT_IMAGE = """import sys, numpy, peers, PIL.Image as I
result = peers.scikit_image(numpy.array(I.open(sys.argv[1])))
I.fromarray(result).save(sys.argv[2], quality=95, subsampling=0)"""


def measure(
    command: list, repeats: int = REPEATS, folder: Path = Path(__file__).parent
) -> np.ndarray:
    """Return the median seconds and peak megabytes of a command."""
    launch = [sys.executable, "-c", LAUNCHER, *command]
    runs = [subprocess.check_output(launch, cwd=folder).split() for _ in range(repeats)]
    return np.median(np.array(runs, float), axis=0)


def make_photos(case: Case, folder: Path) -> list[Path]:
    profile = psfkit.Profile.from_kernels(case.profile.kernels(), FRAME_PX)
    profile.save(folder / "lens.psf")
    sharp = np.tile(case.sharp, (4, 4, 1))[: FRAME_PX[1], : FRAME_PX[0]]
    paths = [folder / f"{n}.jpg" for n in range(BATCH)]
    for number, path in enumerate(paths):  # no two alike, so that nothing carries over by luck
        scene = np.roll(sharp, (150 * number, 250 * number), (0, 1))
        photo = psfkit.simulate(scene, profile, shot_noise=SHOT, read_noise=READ, seed=number)
        Image.fromarray(photo).save(path, quality=95)
    return paths


def report(case: Case) -> None:
    print(
        "\n| 24 MP, JPEG to JPEG | In a batch, s | x RawTherapee | Alone, s | Peak MB |\n"
        "|---|---|---|---|---|"
    )
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        photos, out = make_photos(case, folder), folder / "out"
        out.mkdir()
        commands = {}
        if shutil.which(peers.RAWTHERAPEE):
            commands["RawTherapee"] = peers.rawtherapee_command(out, ["-j95", "-js3"], [])
        for method in ("default", "fast"):
            command = [*PSFKIT, "correct", "--method", method, "-o", out, "--overwrite"]
            commands[f"psfkit {method}, blind"] = command
            commands[f"psfkit {method}, profile"] = [*command, "--profile", folder / "lens.psf"]
        # In turns, so that a slow spell of the machine falls on all alike.
        runs = [
            [
                [measure([*command, *some], 1) for some in (photos[:1], photos)]
                for command in commands.values()
            ]
            for _ in range(REPEATS)
        ]
        peer = np.nan
        for label, ((alone, _), (batch, peak)) in zip(commands, np.median(runs, 0), strict=True):
            each = (batch - alone) / (BATCH - 1)
            peer = each if label == "RawTherapee" else peer
            print(
                f"| {label} | {each:.2f} | {each / peer:.2f} | {alone:.2f} | {peak:.0f} |",
                flush=True,
            )
        alone, peak = measure([sys.executable, "-c", SCIKIT_IMAGE, photos[0], out / "a.jpg"], 1)
        print(f"| scikit-image | | | {alone:.1f} | {peak:.0f} |")
        command = [*PSFKIT, "estimate", "-o", out / "lens.psf", "--overwrite"]
        more = [shutil.copy(photos[0], folder / f"more{n}.jpg") for n in range(2 * BATCH)]
        (few, _), (many, peak) = measure([*command, *photos]), measure([*command, *photos, *more])
    print(f"\npsfkit estimate: {few:.1f} s for {BATCH} photos, then ", end="")
    print(f"{(many - few) / len(more):.2f} s each; peak {peak:.0f} MB")
    print(
        "`import torch` alone: {:.1f} s, {:.0f} MB".format(
            *measure([sys.executable, "-c", "import torch"])
        )
    )
    print(f"psfkit --help: {measure([*PSFKIT, '--help'], 5)[0]:.2f} s")
