"""Measure batches and the web page: `python benchmarks/workflows.py DATA`. It needs Chromium."""

import argparse
import json
import shutil
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from playwright.sync_api import expect, sync_playwright
from speed import PSFKIT, make_photos
from standard import Case, cases

import psfkit

PARTS = ("batch", "preview")
PHOTOS, BROKEN_EVERY, PHOTO_PX = 500, 100, (384, 256)


def resident_mb(process: subprocess.Popen) -> float:
    return int(Path(f"/proc/{process.pid}/statm").read_text().split()[1]) * 4096 / 2**20


def batch(case: Case, folder: Path) -> None:
    photo, random = case.photo("plain"), np.random.default_rng(0)
    for number in range(PHOTOS):
        top, left = random.integers(np.subtract(photo.shape[:2], PHOTO_PX[::-1]))
        path = folder / "in" / str(number % 7) / f"{number}.png"
        psfkit.write(path, photo[top : top + PHOTO_PX[1], left : left + PHOTO_PX[0]])
        if number % BROKEN_EVERY == 0:
            path.write_bytes(path.read_bytes()[:5000])
    command, memory = [*PSFKIT, "correct", folder / "in", "--json", "-o"], []
    with subprocess.Popen(
        [*command, f"{folder}/here/"], stderr=subprocess.PIPE, text=True
    ) as first:
        for line in first.stderr:
            memory += [resident_mb(first)] * ("->" in line)
            if len(memory) == PHOTOS // 2:
                first.kill()
                break
    print(f"\nResident MB after 25, 100 and 250 photos: {np.round(np.take(memory, [24, 99, 249]))}")
    for label, more in (
        ("Resumed", [f"{folder}/here/"]),
        ("On Ray", [f"{folder}/ray/", "--ray", "local"]),
    ):
        summary = json.loads(subprocess.run([*command, *more], capture_output=True).stdout)
        failed = sorted(Path(one["source"]).name for one in summary.pop("photos") if one["message"])
        count = sum(path.is_file() for path in Path(more[0]).rglob("*"))
        print(f"{label}: {summary}, {count} files, failed {failed}")
    apart = [
        np.abs(
            psfkit.read(path).pixels.astype(int)
            - psfkit.read(folder / "ray" / path.relative_to(folder / "here")).pixels
        ).max()
        for path in (folder / "here").rglob("*.png")
    ]
    print(f"Largest difference from Ray's pixels: {max(apart)}")


def preview(case: Case, folder: Path) -> None:
    with subprocess.Popen(
        [*PSFKIT, "serve", "--port", "0"], stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            address, photos, seconds = (
                server.stderr.readline().split()[1],
                make_photos(case, folder),
                [],
            )
            with sync_playwright() as tool:
                browser = tool.chromium.launch(executable_path=shutil.which("chromium"))
                page = browser.new_page(viewport={"width": 1920, "height": 1080})
                for photo in photos:
                    page.goto(address)
                    start = time.perf_counter()
                    page.set_input_files("#photos", photo)
                    page.wait_for_function("() => document.getElementById('after').naturalWidth")
                    seconds.append(round(time.perf_counter() - start, 2))
                    expect(page.locator("#psfs")).to_be_visible()
        finally:
            server.terminate()
    print(
        f"\nSeconds from choosing a 24 MP JPEG to its preview, the server's first first: {seconds}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=PARTS, nargs="+", default=PARTS)
    options = parser.parse_args()
    third = next(case for number, case in enumerate(cases(options.data)) if number == 2)
    for part in options.only:
        with TemporaryDirectory() as name:
            {"batch": batch, "preview": preview}[part](third, Path(name))
