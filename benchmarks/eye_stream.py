"""A 1080p stream that pans and cuts, through the fast method."""

import time

import numpy as np
import torch
from eye_pictures import kernels_of, ms_ssim, myope, print_rows, seen
from standard import mosaic

import psfkit
from psfkit.display.admm import Admm
from psfkit.display.canvas import Canvas
from psfkit.display.stream import dimmed
from psfkit.files import SRGB

HEIGHT, WIDTH, PAN_PX, SHOTS, FRAMES_IN_SHOT = 1080, 1920, 8, 4, 30
SCORED = (30, 31, 45, 89)  # a cut, the frame after it, and two later ones
DIOPTRES = (0.5, 1, 2, 3)
FULL_STEPS = 60


def frames_of(photos: list[np.ndarray]) -> list[np.ndarray]:
    scenes = (np.tile(mosaic(photos, shot), (2, 2, 1))[:HEIGHT] for shot in range(SHOTS))
    return [
        scene[:, PAN_PX * n : PAN_PX * n + WIDTH].copy()
        for scene in scenes
        for n in range(FRAMES_IN_SHOT)
    ]


def solved(frame: np.ndarray, stream: psfkit.Precompensator) -> np.ndarray:
    """Return the same least squares, solved to the end at the full resolution."""
    canvas = Canvas(stream.viewer, frame.shape[:2])
    target = canvas.padded(dimmed(torch.from_numpy(SRGB.decode(frame)), stream.viewer.radius_px))
    state = Admm(canvas, stream.viewer.weights).solve(target, FULL_STEPS)
    return SRGB.encode(canvas.cropped(state).clamp(0, 1).numpy(), np.uint8)


def report(photos: list[np.ndarray]) -> None:
    frames, rows = frames_of(photos), []
    for dioptres in DIOPTRES:
        stream, kernels, kept = psfkit.Precompensator(myope(dioptres)), kernels_of(dioptres), {}
        started = time.perf_counter()
        for number, frame in enumerate(frames):
            shown = stream(frame)
            if number in SCORED:
                kept[number] = shown
        rate = len(frames) / (time.perf_counter() - started)
        scores = np.array(
            [
                [ms_ssim(seen(one, kernels), frames[n]) for one in versions]
                for n in SCORED
                for versions in [(frames[n], kept[n], solved(frames[n], stream))]
            ]
        )
        cells = *scores.mean(0), (scores[:, 2] - scores[:, 1]).max()
        rows.append([f"{dioptres} D", f"{rate:.0f}", *(f"{cell:.3f}" for cell in cells)])
    head = ["1080p", "Frames a second", "MS-SSIM untreated", "fast", "solved", "Largest gap"]
    print_rows(head, rows)
