"""Photos for a physically modelled eye, which may differ from its prescription."""

import time

import numpy as np
from eye_pictures import ERRORS, kernels_of, ms_ssim, myope, print_rows, seen

import psfkit

DIOPTRES = (1, 2, 3)
EYES = {"as expected": (0, 0), **ERRORS, "both less": (-0.5, -1), "both more": (0.5, 1)}


def report(photos: list[np.ndarray], methods: tuple[str, ...] = ("default", "fast")) -> None:
    rows = []
    for dioptres in DIOPTRES:
        eyes = [kernels_of(dioptres, error) for error in EYES.values()]
        untreated = [[ms_ssim(seen(photo, eye), photo) for eye in eyes] for photo in photos]
        for method in methods:
            started = time.perf_counter()
            results = [psfkit.precompensate(one, myope(dioptres), method=method) for one in photos]
            seconds = (time.perf_counter() - started) / len(photos)
            scores = [
                [ms_ssim(seen(shown, eye), photo) for eye in eyes]
                for shown, photo in zip(results, photos, strict=True)
            ]
            gains = np.subtract(scores, untreated).T
            cells = (f"{gain.mean():+.3f} ({gain.min():+.3f})" for gain in gains)
            rows.append([f"{method}, {dioptres} D", *cells, f"{seconds:.2f}"])
    print_rows(["MS-SSIM gain: mean (worst photo)", *EYES, "Seconds"], rows)
