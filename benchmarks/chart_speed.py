"""Time and peak memory of `psfkit calibrate` on a 24 MP shot, beside CircleFlow."""

import math
import tempfile
import time
from pathlib import Path

import tifffile
import torch
from chart_shots import Rig, mtf_error
from PIL import Image
from speed import PSFKIT, measure

import psfkit
from psfkit.api.captures import capture_of
from psfkit.measure.chart.circleflow.joint import optimise
from psfkit.measure.chart.circleflow.regions import BATCH, networks_for, patches_at
from psfkit.measure.chart.default import rough_look
from psfkit.measure.chart.detection import find_discs
from psfkit.optics.threads import in_parallel

GRID = (11, 17)


def _write_dng(path: Path, raw: psfkit.RawPhoto) -> None:
    tags = [(50706, "B", 4, (1, 4, 0, 0)), (33421, "H", 2, (2, 2))]
    tags += [(33422, "B", 4, raw.mosaic.ravel().tolist())]
    tags += [(50714, "H", 1, raw.black), (50717, "H", 1, raw.white), (272, "s", 0, "Simulated")]
    tifffile.imwrite(path, raw.samples, photometric="cfa", extratags=tags)


def _circleflow(rig: Rig, raw: psfkit.RawPhoto) -> tuple[float, torch.Tensor, torch.Tensor]:
    """Run a batch on each core; return the seconds for all regions, its points and its kernels."""
    capture, cores = capture_of(raw, False, torch.device("cpu")), torch.get_num_threads()
    discs, reach, _ = rough_look(capture, find_discs(capture))
    points = rig.nodes(GRID)[torch.linspace(0, math.prod(GRID) // 2, cores * BATCH["cpu"]).long()]
    batches = [patches_at(capture, discs, part, reach) for part in points.split(BATCH["cpu"])]
    networks, started = [networks_for(one, reach) for one in batches], time.perf_counter()
    kernels = torch.cat(
        list(in_parallel(lambda n: optimise(batches[n], *networks[n])[0], range(cores), cores))
    )
    return (time.perf_counter() - started) * math.prod(GRID) / len(points), points, kernels


def report(rig: Rig) -> None:
    print("\n| 24 MP, 11x17 regions | Seconds | Peak MB | MTF error |\n|---|---|---|---|")
    raw = rig.shot("RAW", 0.01)
    slow, points, kernels = _circleflow(rig, raw)
    truth = rig.lens.kernels_at(points)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _write_dng(folder / "shot.dng", raw)
        Image.fromarray(rig.shot("sRGB", 0.01)).save(folder / "shot.jpg", quality=95, subsampling=0)
        for kind in ("dng", "jpg"):
            command = [
                *PSFKIT,
                "calibrate",
                folder / f"shot.{kind}",
                "--grid",
                "{}x{}".format(*GRID),
            ]
            seconds, peak = measure([*command, "-o", folder / "lens.psf", "--overwrite"])
            field = psfkit.Profile.load(folder / "lens.psf").settings[0].field
            error = mtf_error(field.kernels_at(points), truth)
            print(f"| default, {kind.upper()} | {seconds:.1f} | {peak:.0f} | {error:.3f} |")
    print(f"| CircleFlow, DNG | {slow:.0f} | | {mtf_error(kernels, truth):.3f} |", flush=True)
