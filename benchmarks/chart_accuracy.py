"""How well `calibrate` and `sfr` measure simulated cameras."""

import math
from dataclasses import replace

import numpy as np
import torch
from chart_shots import Rig, mtf_error
from standard import READ, SHOT, mosaic

import psfkit
from psfkit.optics.field import PSFField
from psfkit.optics.mtf import NYQUIST, mtf, pixel_mtf
from psfkit.optics.otf import convolve_periodic
from psfkit.profiles.figures import Samples
from psfkit.training.charts import FINE, edge

SCORED_GRID, TRUE_GRID = (6, 9), (12, 18)  # neither is the grid that is measured
REPEATS = 3
EDGE_PX, EDGE_DEG = 256, 5
EDGE_PLACES = ((0.5, 0.5), (0.75, 0.3), (0.12, 0.88))  # as shares of the frame


def field_of(profile: psfkit.Profile) -> PSFField:
    return profile.settings[0].field


def _correction_loss(
    rig: Rig, photos: list[np.ndarray], profiles: list[psfkit.Profile]
) -> list[float]:
    """Return by how many dB correcting with each profile falls short of the true one."""
    width, height = rig.scene.frame_px
    tile = mosaic(photos, int(rig.name[-1]))
    sharp = np.tile(tile, (math.ceil(height / len(tile)), math.ceil(width / tile.shape[1]), 1))
    sharp = sharp[:height, :width]
    finest = psfkit.Profile.from_kernels(rig.lens.kernels((24, 36)).numpy(), (width, height))
    photo = psfkit.simulate(sharp, finest, shot_noise=SHOT, read_noise=READ)
    true = psfkit.Profile.from_kernels(rig.lens.kernels(TRUE_GRID).numpy(), (width, height))
    best, *scores = (
        psfkit.evaluate(psfkit.correct(photo, p), sharp, ["psnr"])["psnr"]
        for p in (true, *profiles)
    )
    return [best - score for score in scores]


def _edge_gap(rig: Rig, field: PSFField) -> float:
    """Return the largest gap in green between the field's MTF and that of slanted edges."""
    gaps = []
    for place in torch.tensor(EDGE_PLACES) * torch.tensor(rig.scene.frame_px):
        for angle in (EDGE_DEG, 90 + EDGE_DEG):
            scene = replace(rig.scene, frame_px=(EDGE_PX + 40,) * 2, pattern=edge, turn_deg=angle)
            fine = replace(scene, barrel=0, tilt=(0, 0), shading=0).light()
            light = convolve_periodic(fine, rig.lens.fine_kernels(place[None])[0])
            light = torch.nn.functional.avg_pool2d(light, FINE)[:, 20:-20, 20:-20]
            light += 0.002 * torch.randn(light.shape, generator=torch.Generator().manual_seed(0))
            result = psfkit.sfr(light.permute(1, 2, 0).numpy(), linear=True)
            frequency = torch.tensor([f for f in result["frequency"] if f <= NYQUIST])
            chart = mtf(field.kernels_at(place[None])[0, 1], frequency, angle)
            measured = torch.tensor(result["green"][: len(frequency)])
            gaps.append(float((chart * pixel_mtf(frequency, angle) - measured).abs().max()))
    return max(gaps)


def report(rigs: list[Rig], photos: list[np.ndarray]) -> None:
    rows: dict[str, dict[str, list[float]]] = {}

    def note(row: str, kind: str, value: float) -> None:
        rows.setdefault(row, {}).setdefault(kind, []).append(float(value))

    for rig in rigs:
        points = rig.nodes(SCORED_GRID)
        truth, profiles = rig.lens.kernels_at(points), {}
        for kind in ("RAW", "sRGB"):
            profiles[kind] = psfkit.calibrate(rig.shot(kind, 0.01))
            kernels = field_of(profiles[kind]).kernels_at(points)
            note("MTF error, RMS, noise 0.01", kind, mtf_error(kernels, truth))
            noisy = field_of(psfkit.calibrate(rig.shot(kind, 0.1))).kernels_at(points)
            note("MTF error, RMS, noise 0.1", kind, mtf_error(noisy, truth))
            colour = rig.colour_error(kernels, points)
            note("Lateral colour error, RMS, px", kind, colour.square().mean().sqrt())
            note("Lateral colour error, largest, px", kind, colour.max())
            gap = _edge_gap(rig, field_of(profiles[kind]))
            note("Gap to the slanted edge, largest", kind, gap)
        again = [psfkit.calibrate(rig.shot("RAW", 0.01, seed)) for seed in range(1, REPEATS)]
        sharpness = [Samples.at(field_of(p), points, None).mtf50 for p in (profiles["RAW"], *again)]
        off = (torch.stack(sharpness) / torch.stack(sharpness).mean(0) - 1).abs()
        note("MTF50 off the mean of three shots, largest, %", "RAW", 100 * off.max())
        for kind, loss in zip(
            profiles, _correction_loss(rig, photos, [*profiles.values()]), strict=True
        ):
            note("Correction, dB below the true profile", kind, loss)
    print("\n| Mean (worst lens) | Bayer RAW | sRGB |\n|---|---|---|")
    for row, kinds in rows.items():
        cells = (
            f"{np.mean(v):.3f} ({max(v):.3f})" if (v := kinds.get(k)) else ""
            for k in ("RAW", "sRGB")
        )
        print(f"| {row} | {' | '.join(cells)} |", flush=True)
