"""Time every job through every interface at several sizes: `python benchmarks/paths.py DATA`.

DATA holds photos/test. The lens and the pictures are not those that speed was tuned on. Each cell
is one run, from the input's file to the result's, in a process of its own.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import httpx
import numpy as np

import psfkit

SIZES_PX = {"0.3": (672, 448), "2": (1728, 1152), "24": (6000, 4000), "240": (18972, 12648)}
EVERY, USUAL, SCREENS = tuple(SIZES_PX), ("0.3", "2", "24"), ("0.3", "2")
ENDS = USUAL[::2]
EYE = {"sphere": -3.25, "distance_cm": 60, "ppi": 110}
PSFKIT = [sys.executable, "-m", "psfkit"]


@dataclass(frozen=True)
class Job:
    """A verb on a file of a size's folder. `order` is the web page's, with files by their names."""

    verb: str
    source: str
    sizes: tuple[str, ...]
    options: dict = field(default_factory=dict)
    order: tuple[str, dict] | None = None
    target: str | None = "out.jpg"

    def command(self) -> list[str]:
        words = [*PSFKIT, self.verb, self.source, *(["sharp.jpg"] * (self.verb == "evaluate"))]
        for key, value in self.options.items():
            words += [f"--{key.replace('_', '-')}" + ("" if value is True else f"={value}")]
        return words + (["-o", self.target, "--overwrite"] if self.target else [])

    def call(self) -> None:
        verb = getattr(psfkit, self.verb)
        if self.verb == "evaluate":
            verb(psfkit.read(self.source), psfkit.read("sharp.jpg"))
        elif self.verb == "report":
            verb(psfkit.Profile.load(self.source), self.target, overwrite=True)
        elif self.verb == "sfr":
            verb(self.source)
        elif self.target == "out.psf":
            verb([self.source], **self.options).save(self.target, overwrite=True)
        else:
            psfkit.write(
                self.target, verb(psfkit.read(self.source), **self.options), overwrite=True
            )


def _correct(sizes: tuple[str, ...], source: str = "soft.jpg", **options: object) -> Job:
    order = "download", {"photo": source, **options}
    return Job("correct", source, sizes, options, order, f"out{Path(source).suffix}")


def _measure(verb: str, source: str, sizes: tuple[str, ...], kind: str = "", **options: str) -> Job:
    order = ("measure", {"photos": [source], "kind": kind}) if kind else None
    return Job(verb, source, sizes, options, order, "out.psf")


def _eye(method: str, sizes: tuple[str, ...], order: tuple[str, dict] | None = None) -> Job:
    return Job("precompensate", "sharp.jpg", sizes, EYE | {"method": method}, order, "out.png")


JOBS = {
    "correct": _correct(EVERY, profile="lens.psf"),
    "correct, blind": _correct(USUAL),
    "correct, `--deglare`": _correct(("24",), deglare=True),
    "correct, 16-bit TIFF": _correct(("24",), "soft.tif", profile="lens.psf"),
    "correct, Bayer DNG": _correct(USUAL, "soft.dng"),
    "correct, fast": _correct(EVERY, profile="lens.psf", method="fast"),
    "correct, piabc": _correct(ENDS, profile="lens.psf", method="piabc"),
    "correct, lensbridge": _correct(ENDS, method="lensbridge"),
    "simulate": Job("simulate", "sharp.jpg", EVERY, {"profile": "lens.psf"}),
    "estimate": _measure("estimate", "soft.jpg", EVERY, "ordinary"),
    "estimate, lens2zernike": _measure("estimate", "soft.jpg", ENDS, method="lens2zernike"),
    "calibrate": _measure("calibrate", "chart.jpg", ("2", "24"), "chart"),
    "sfr": Job("sfr", "edge.jpg", ENDS, target=None),
    "evaluate": Job("evaluate", "soft.jpg", USUAL, target=None),
    "report": Job("report", "lens.psf", ("24",), target="out.html"),
    "precompensate": _eye(
        "default", SCREENS, ("view", EYE | {"picture": "sharp.jpg", "content": "photo"})
    ),
    **{f"precompensate, {one}": _eye(one, SCREENS) for one in ("fast", "usrnet", "dwdn", "kerunc")},
    **{f"precompensate, {one}": _eye(one, ("0.3",)) for one in ("montalto", "guzel", "ji")},
}


def make_inputs(data: Path, folder: Path, size: str) -> None:
    import tifffile
    from standard import READ, SHOT, TracedField, lens_fields, sharp_photos

    from psfkit.files import SRGB
    from psfkit.optics.field import even_nodes

    (width, height), photos = SIZES_PX[size], sharp_photos(data, "test")
    nodes, lens = even_nodes((1536, 1024), 12), TracedField(list(lens_fields("test"))[4][1])
    kernels = np.stack([lens.kernels_at(row) for row in nodes])
    profile = psfkit.Profile.from_kernels(kernels, (width, height))
    profile.save(folder / "lens.psf")

    def shoot(name: str, scene: np.ndarray) -> np.ndarray:
        photo = psfkit.simulate(scene, profile, shot_noise=SHOT, read_noise=READ)
        psfkit.write(folder / name, photo)
        return photo

    sheet = np.vstack([np.hstack(photos[n : n + 6]) for n in range(0, 24, 6)])
    sharp = np.pad(sheet, [(0, height), (0, width), (0, 0)], "symmetric")[:height, :width].copy()
    psfkit.write(folder / "sharp.jpg", sharp)
    soft = shoot("soft.jpg", sharp)
    if size not in USUAL:
        return
    psfkit.write(folder / "soft.tif", soft * np.uint16(257))
    light, samples = SRGB.decode(soft), np.empty((height, width), np.uint16)
    for y, x in np.ndindex(2, 2):
        samples[y::2, x::2] = 512 + 15_000 * light[y + x, y::2, x::2]
    tags = [(50706, "B", 4, (1, 4, 0, 0)), (33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2))]
    tags += [(50714, "H", 1, 512), (50717, "H", 1, 16_383), (272, "s", 0, "Simulated")]
    tifffile.imwrite(folder / "soft.dng", samples, photometric="cfa", extratags=tags)
    across = np.arange(width) - width / 2 + 0.09 * (np.arange(height)[:, None] - height / 2)
    shoot("edge.jpg", np.dstack(3 * [(125 + 130 * across.clip(-0.5, 0.5)).astype(np.uint8)]))
    if size != "0.3":
        psfkit.chart(folder / "chart.png", screen=(width, height))
        chart = psfkit.read(folder / "chart.png").colour[..., :1]
        shoot("chart.jpg", np.dstack(3 * [(50 + 0.65 * chart).astype(np.uint8)]))


def _peak_mb(process: int | str) -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[0]) / 1024


def _timed(work: Callable[[], object], clock: Callable[[], float] = time.perf_counter) -> float:
    started = clock()
    work()
    return clock() - started


def in_python(job: Job) -> None:
    """Print the seconds and peak of a call after the imports, and then its floor."""
    getattr(psfkit, job.verb)
    seconds, peak = _timed(job.call), _peak_mb("self")
    from floors import floor_s

    def code() -> None:
        for name in [job.source, *(["sharp.jpg"] * (job.verb == "evaluate"))]:
            if name.endswith(".dng"):
                psfkit.read_raw(name)
            elif not name.endswith(".psf"):
                psfkit.read(name)

    coding_s = _timed(code, time.process_time)
    if job.target in ("out.jpg", "out.png", "out.tif"):
        result, again = psfkit.read(job.target), f"again-{job.target}"
        coding_s += _timed(lambda: psfkit.write(again, result, overwrite=True), time.process_time)
    print(json.dumps([seconds, peak, floor_s(job.call, coding_s)]))


def on_the_web(job: Job, folder: Path, size: str) -> tuple[float, float]:
    """Return the seconds from the upload to the last download, and the server's peak."""
    kind, order = job.order
    with (
        subprocess.Popen([*PSFKIT, "serve", "--port", "0"], stderr=subprocess.PIPE) as server,
        httpx.Client(base_url=server.stderr.readline().split()[1].decode(), trust_env=False) as web,
    ):

        def sent(value: object) -> object:
            if isinstance(value, list):
                return list(map(sent, value))
            if not (path := folder / str(value)).exists():
                return value
            answer = web.post("api/files", params={"name": value}, content=path.read_bytes())
            return answer.json()["token"]

        def work() -> None:
            body = {key: sent(value) for key, value in order.items()}
            body |= {"screen": SIZES_PX[size]} if kind == "view" else {}
            token = web.post(f"api/jobs/{kind}", json=body).json()["token"]
            while not (state := web.get(f"api/jobs/{token}").json())["over"]:
                pass
            assert not state["error"], state["error"]
            for key in state["result"].keys() & {"file", "profile", "after"}:
                web.get(f"api/files/{state['result'][key]}").raise_for_status()

        try:
            return _timed(work), _peak_mb(server.pid)
        finally:
            server.terminate()


def report(folders: Path, names: list[str], sizes: list[str]) -> None:
    from speed import measure

    print("| Job | MP | Floor, s | Python, s (MB) | Command, s (MB) | Web, s (MB) |")
    print("|---" * 6 + "|")
    for name in names:
        for size in (one for one in JOBS[name].sizes if one in sizes):
            job, folder = JOBS[name], folders / size
            child = [sys.executable, Path(__file__).resolve(), "--child", name, "."]
            *python, floor = json.loads(subprocess.check_output(child, cwd=folder))
            runs = [python, measure(job.command(), 1, folder)]
            runs += [on_the_web(job, folder, size)] if job.order else []
            cells = ["{:.2f} ({:.0f})".format(*run) for run in runs] + [""] * (not job.order)
            print(f"| {name} | {size} | {floor:.2f} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", default="", help="a pattern that the jobs' names must hold")
    parser.add_argument("--sizes", choices=EVERY, nargs="+", default=EVERY)
    parser.add_argument("--keep", type=Path, help="a folder that keeps the inputs between runs")
    parser.add_argument("--child", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        sys.exit(in_python(JOBS[options.child]))
    with tempfile.TemporaryDirectory() as temporary:
        folders = (options.keep or Path(temporary)).resolve()
        for size in options.sizes:
            if not (folders / size).exists():
                (folders / size).mkdir(parents=True)
                make_inputs(options.data, folders / size, size)
        report(folders, [name for name in JOBS if re.search(options.only, name)], options.sizes)
