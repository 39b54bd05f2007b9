"""The smallest text that tesseract reads from the retinal image."""

import io
import os
import shutil
import subprocess
from collections import Counter
from collections.abc import Callable
from functools import cache

import numpy as np
import torch
from eye_pictures import ERRORS, kernels_of, myope, print_rows, seen
from PIL import Image

import psfkit
from psfkit.training.screens import page

DIOPTRES, READ, LEAST_WORDS = 1.5, 0.9, 200
MOST_PAGES = 10  # of large type
SIZES_PX = [round(80 / 1.07**n, 1) for n in range(28)]
Treatment = Callable[[np.ndarray], np.ndarray]


@cache
def _pages(size_px: float, seed: int) -> list[tuple[np.ndarray, list[str]]]:
    torch.manual_seed(seed)
    pages = []
    while len(pages) < MOST_PAGES and sum(len(words) for _, words in pages) < LEAST_WORDS:
        codes, words = page(size_px)
        pages.append((codes.permute(1, 2, 0).numpy(), words))
    return pages


def _words(retinal: np.ndarray) -> list[str]:
    grey = retinal @ np.float32([0.299, 0.587, 0.114])
    darkest, brightest = np.percentile(grey, (0.5, 99.5))
    codes = (255 * ((grey - darkest) / (brightest - darkest)).clip(0, 1)).round().astype(np.uint8)
    Image.fromarray(codes).save(file := io.BytesIO(), "PPM")
    text = subprocess.check_output(
        ["tesseract", "-", "-", "--psm", "6"],
        input=file.getvalue(),
        stderr=subprocess.DEVNULL,
        env=os.environ | {"OMP_THREAD_LIMIT": "1"},
    )
    return text.decode().lower().split()


def smallest(treat: Treatment, kernels: np.ndarray, seed: int) -> float:
    """Return the size in pixels at which the share of words read falls to READ, by bisection."""
    shares = {}
    low, high = -1, len(SIZES_PX)
    while high - low > 1:
        middle = (low + high) // 2
        pages = _pages(SIZES_PX[middle], seed)
        right = (Counter(_words(seen(treat(p), kernels))) & Counter(words) for p, words in pages)
        shares[middle] = sum(one.total() for one in right) / sum(len(words) for _, words in pages)
        low, high = (middle, high) if shares[middle] >= READ else (low, middle)
    if low < 0 or high == len(SIZES_PX):
        return np.inf if low < 0 else SIZES_PX[-1]
    return float(np.interp(READ, [shares[high], shares[low]], [SIZES_PX[high], SIZES_PX[low]]))


def report(seed: int) -> None:
    if not shutil.which("tesseract"):
        print("\ntesseract is not installed, so reading is left out.")
        return
    eyes = {"as expected": (0, 0), **ERRORS}
    options = {"content": "text", "method": "default"}
    treatments = {
        "untreated": lambda picture: picture,
        "default": psfkit.Precompensator(myope(DIOPTRES), **options),
        "exact PSF": psfkit.Precompensator(psf=kernels_of(DIOPTRES), **options),
    }
    rows = [
        [name, *(f"{smallest(treat, kernels_of(DIOPTRES, e), seed):.1f}" for e in eyes.values())]
        for name, treat in treatments.items()
    ]
    print_rows(["Smallest size read, px", *eyes], rows)
