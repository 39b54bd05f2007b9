"""The pictures and eyes that precompensation is measured on, and what those eyes see."""

import math

import numpy as np
import torch
from scipy.signal import fftconvolve

import psfkit
from psfkit.files import SRGB
from psfkit.optics.ellipse import draw_prescription, ellipse_psf
from psfkit.optics.eye import eye_psf
from psfkit.training.screens import SIDE_PX, draw_icons, draw_text

PHOTOS, SCREENS = 12, 6
DISTANCE_CM, PIXEL_RAD, PUPIL_MM = 50, math.radians(1.4 / 60), 3.5
# How an eye may differ from its prescription: in dioptres of blur, and in mm of pupil.
ERRORS = {"-0.5 D": (-0.5, 0), "+0.5 D": (0.5, 0), "-1 mm": (0, -1), "+1 mm": (0, 1)}
Pairs = list[tuple[np.ndarray, np.ndarray]]  # 8-bit pictures, each with a kernel of its own


def _square(photo: np.ndarray) -> np.ndarray:
    photo = np.pad(photo, [(0, max(SIDE_PX - n, 0)) for n in photo.shape[:2]] + [(0, 0)], "reflect")
    top, left = ((side - SIDE_PX) // 2 for side in photo.shape[:2])
    return photo[top : top + SIDE_PX, left : left + SIDE_PX].copy()


def categories(photos: list[np.ndarray], seed: int) -> dict[str, Pairs]:
    torch.manual_seed(seed)
    pictures = {
        "photos": [_square(photo) for photo in photos[:: len(photos) // PHOTOS][:PHOTOS]],
        "text": [draw_text().permute(1, 2, 0).numpy() for _ in range(SCREENS)],
        "icons": [draw_icons().permute(1, 2, 0).numpy() for _ in range(SCREENS)],
    }
    return {
        name: [(picture, ellipse_psf(*draw_prescription()).numpy()) for picture in group]
        for name, group in pictures.items()
    }


def myope(dioptres: float) -> psfkit.Eye:
    """Return an eye for which the screen is so many dioptres too far."""
    return psfkit.Eye(
        sphere=-100 / DISTANCE_CM - dioptres,
        distance_cm=DISTANCE_CM,
        ppi=2.54 / DISTANCE_CM / PIXEL_RAD,
        pupil_mm=PUPIL_MM,
    )


def kernels_of(dioptres: float, error: tuple[float, float] = (0, 0)) -> np.ndarray:
    return eye_psf(myope(dioptres + error[0]), pupil_mm=PUPIL_MM + error[1]).numpy()


def _blurred(planes: np.ndarray, kernels: np.ndarray, border: str) -> np.ndarray:
    reach = [(kernels.shape[-1] // 2,) * 2]
    return fftconvolve(np.pad(planes, [(0, 0), *reach * 2], border), kernels, "valid", (1, 2))


def seen_coded(shown: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    """Return the paper's retinal image of an 8-bit picture, by SciPy and not the solvers."""
    codes = np.moveaxis(shown / np.float32(255), 2, 0)
    return np.moveaxis(_blurred(codes, kernel[None], "wrap"), 0, 2)


def seen(shown: np.ndarray, kernels: np.ndarray) -> np.ndarray:
    """Return the codes of the light that an eye receives from an 8-bit picture."""
    return SRGB.encode(_blurred(SRGB.decode(shown), kernels, "symmetric").clip(0, 1), np.float32)


def ms_ssim(result: np.ndarray, reference: np.ndarray) -> float:
    return psfkit.evaluate(result, reference, ["ms_ssim"])["ms_ssim"]


def print_rows(head: list[str], rows: list[list[str]]) -> None:
    print(f"\n| {' | '.join(head)} |\n|{'---|' * len(head)}")
    print(*(f"| {' | '.join(row)} |" for row in rows), sep="\n", flush=True)
