"""Fuzz one of psfkit's own readers: `python benchmarks/fuzz.py READER [--seconds N]`.

It needs Linux and `pip install atheris`. What loads is also used, since a bad value may only fail
later. A fault is any error but a one-line PsfkitError, a warning, or NaN; each is printed once.
"""

import argparse
import copy
import io
import json
import logging
import math
import os
import resource
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import atheris
import numpy as np
import torch
from inputs import ANSWERS, KERNEL, MEMORY_BYTES, SCENES, SECONDS, SPOTS
from safetensors.torch import load, save

import psfkit
from psfkit.api import study
from psfkit.api.advice import advice
from psfkit.app.report.limits import failures, read_limits
from psfkit.display.viewer import Viewer
from psfkit.networks.weights import load_network, weights_bytes
from psfkit.optics.glare import TERMS, Veil
from psfkit.optics.prescription import parse_zernike
from psfkit.profiles.glare import glare_of
from psfkit.profiles.profile import Wavefronts
from psfkit.profiles.storage import profile_bytes
from psfkit.profiles.summary import summarise
from psfkit.restore.methods import METHODS

NUMBERS = [0, 1, -1, 2, 3, 7, 0.5, 100, 1e-30, 1e4, -1e4, 10**7, 1e18, 1e30, 1e300, 10**400]
VALUES = [*NUMBERS, math.nan, math.inf, None, True, "", "1", "a\n\udce9", [], [[]], [1], {}]
SEEDS = 300
PICTURE = np.float32(SCENES["photo"][:32, :48] / 255)
FILE = Path("input")
CHANGES: list[str] = []  # that made the last safetensors file
Choices = atheris.FuzzedDataProvider


def places(value: Any) -> Iterator[tuple[Any, Any]]:
    """Yield each container within a JSON value, with each of its keys."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


def changed(tensor: torch.Tensor, choose: Choices) -> torch.Tensor:
    number, tensor = choose.PickValueInList(NUMBERS[:-2]), tensor.clone()
    axis = choose.ConsumeIntInRange(0, 4) % max(tensor.ndim, 1)
    index = torch.tensor([choose.ConsumeUInt(2) % max(tensor.numel(), 1)])
    pair = torch.cat([index, index // 2]), torch.tensor([number, -number]).to(tensor)
    changes = [
        lambda: tensor * number,
        lambda: tensor + number,
        lambda: tensor.put(index, pair[1][:1]),
        lambda: tensor.put(*pair, accumulate=True),  # a kernel keeps its sum
        lambda: tensor.narrow(axis, 0, choose.ConsumeIntInRange(0, 2)),
        lambda: torch.cat([tensor, tensor], axis),
        lambda: tensor.roll(choose.ConsumeInt(1), axis),
        lambda: tensor.sum(axis),
        lambda: tensor[None],
        lambda: tensor.to(choose.PickValueInList([torch.bool, torch.int64, torch.complex64])),
    ]
    try:
        return choose.PickValueInList(changes)()
    except RuntimeError, IndexError:  # an earlier change left nothing to change
        return tensor


def mutate(whole: bytes, choose: Choices) -> None:
    """Write a safetensors file with other values. Other bytes would not get past its header."""
    header = json.loads(whole[8 : 8 + int.from_bytes(whole[:8], "little")])
    document, tensors = json.loads(header["__metadata__"]["psfkit"]), load(whole)
    CHANGES.clear()
    for _ in range(choose.ConsumeIntInRange(1, 2)):
        if choose.ConsumeBool():
            holder, key = choose.PickValueInList(list(places(document)))
            holder[key] = copy.deepcopy(choose.PickValueInList(VALUES))
            if not choose.ConsumeIntInRange(-15, 0):
                del holder[key]
            CHANGES.append(f"{key} in {holder}")
        else:
            name = choose.PickValueInList(sorted(tensors))
            tensors[name] = changed(tensors[name].real.float(), choose).contiguous()
            CHANGES.append(
                f"{name} {tensors[name].shape} of norm {tensors[name].cdouble().norm():g}"
            )
    FILE.write_bytes(save(tensors, {"psfkit": json.dumps(document)}))


def finite(*results: Any) -> None:
    for result in results:
        if isinstance(result, dict | list):
            json.dumps(result, allow_nan=False)
        elif not np.isfinite(np.asarray(result)).all():
            raise ValueError("NaN or infinity")


def profiles() -> Callable[[bytes], None]:
    plain = psfkit.Profile.from_kernels(SPOTS[:2, :2], (48, 32), lens="a", f_number=2)
    first = replace(plain.settings[0], wavefronts=Wavefronts(torch.ones(2, 2, 1, 6), (550,)))
    made = {"method": "chart", "discs": [[[1, 1], [1, 0]]]}
    glare = glare_of(Veil(torch.full((TERMS, 3, 2, 2), 0.01)))
    settings = first, replace(plain.settings[0], f_number=4)
    whole = profile_bytes(replace(plain, settings=settings, made=made, glare=glare, pitch_um=4))

    def use(data: bytes) -> None:
        mutate(whole, choose := Choices(data))
        profile, setting = psfkit.Profile.load(FILE), {"f_number": choose.ConsumeIntInRange(2, 3)}
        finite(summarise(profile), profile.kernels((1, 2), **setting))
        finite(psfkit.simulate(PICTURE, profile, **setting))
        finite(psfkit.correct(PICTURE, profile, trust_profile=True, **setting))
        finite(psfkit.report(profile, "out.html", overwrite=True))

    return use


def weights() -> Callable[[bytes], None]:
    networks = {name: load_network(METHODS[name]) for name in ("default", "piabc", "lensbridge")}
    networks["lensbridge"] = networks["lensbridge"].rebuilt(retones=True)
    wholes = [(method, weights_bytes(network, 1)) for method, network in networks.items()]
    profile = psfkit.Profile.from_kernels(KERNEL, (48, 32))

    def use(data: bytes) -> None:
        method, whole = (choose := Choices(data)).PickValueInList(wholes)
        mutate(whole, choose)
        finite(psfkit.correct(PICTURE, profile, method=method, weights=FILE, trust_profile=True))

    return use


def kernels() -> Callable[[bytes], None]:
    for number, array in enumerate([KERNEL, np.float32(SPOTS[:2, :1, :, 3:6, 3:6]), np.eye(2) > 0]):
        np.save(file := io.BytesIO(), array)
        Path("corpus", str(number)).write_bytes(file.getvalue())

    def use(data: bytes) -> None:
        FILE.write_bytes(data)
        array = psfkit.profiles.exchange.open_kernels(FILE)
        psfkit.Profile.from_kernels(array, (48, 32)).save("out.psf", overwrite=True)
        finite(psfkit.simulate(PICTURE, "out.psf"), summarise(psfkit.Profile.load("out.psf")))
        finite(psfkit.precompensate(PICTURE, psf=FILE, method="fast"))

    return use


def prescriptions() -> Callable[[bytes], None]:
    names = ("sphere", "cylinder", "axis", "distance_cm", "ppi", "age", "pupil_mm", "zernike")
    Path("corpus/0").write_text("\u22122,25 D|+0.75|x 090|50 cm|30|45|3|7=0.1 12=-0.05|6", "utf-8")
    Path("corpus/1").write_text("plano|-|-|100|5|120|1.5||9", "utf-8")

    def use(data: bytes) -> None:
        *words, pupil_mm = (data.decode(errors="replace").split("|") + [""] * 9)[:9]
        typed: dict[str, Any] = dict(zip(names, words, strict=True))
        typed["zernike"] = parse_zernike(words[-1]) if words[-1] else {}
        eye = psfkit.Eye(**typed, zernike_pupil_mm=pupil_mm)
        advice([eye])
        finite(Viewer.of_eyes([eye], False).kernels)

    return use


def answers() -> Callable[[bytes], None]:
    Path("corpus/0").write_text(ANSWERS)

    def use(data: bytes) -> None:
        FILE.write_bytes(data)
        finite(study.analyse(FILE))

    return use


def limits() -> Callable[[bytes], None]:
    Path("corpus/0").write_text('min_mtf50_corner = 0.15 # a\n"max-decentring" = 1\n[a]\nb = [1]')
    Path("corpus/1").write_text("min_mtf50_center_lpmm = 1e1\nmax_astigmatism = 0x1_0\n")
    (entry,) = psfkit.report(psfkit.Profile.from_kernels(KERNEL, (48, 32)), pitch_um=4)

    def use(data: bytes) -> None:
        FILE.write_bytes(data)
        failures(entry["summary"], read_limits(FILE))

    return use


READERS = {
    one.__name__: one for one in (profiles, weights, kernels, prescriptions, answers, limits)
}
# Coverage guides the fuzzer through the readers. The numerics behind them would only slow it.
GUIDES = ("storage", "exchange", "tensor_files", "weights", "prescription", "analysis", "limits")


def fuzz(reader: str, seconds: int) -> None:
    Path("corpus").mkdir()
    logging.disable()
    use, seen = READERS[reader](), set()
    if reader in ("profiles", "weights"):  # else it would dwell on the first of each choice
        for number in range(SEEDS):
            Path("corpus", str(number)).write_bytes(os.urandom(24))
    for name, module in list(sys.modules.items()):
        if name.startswith("tomllib") or (name.startswith("psfkit") and name.endswith(GUIDES)):
            for value in vars(module).values():
                if hasattr(value, "__code__") and value.__module__ == name:
                    atheris.instrument_func(value)

    def one_input(data: bytes) -> None:
        try:
            with warnings.catch_warnings(action="error"):
                use(data)
        except Exception as error:
            line = str(error)
            if (
                isinstance(error, psfkit.PsfkitError)
                and "\n" not in line
                and "enough memory" not in line
            ):
                return
            frames = traceback.extract_tb(error.__traceback__)
            if (key := (type(error), *(frame.lineno for frame in frames))) not in seen:
                seen.add(key)
                print(f"FAULT {error!r:.200} with {CHANGES or data[:1000]}")
                print(*traceback.format_list(frames[1:][-5:]), sep="", flush=True)

    held = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (held + MEMORY_BYTES,) * 2)
    options = [f"-max_total_time={seconds}", f"-timeout={SECONDS}", "-rss_limit_mb=0"]
    atheris.Setup(
        [sys.argv[0], "corpus", *options, "-len_control=0", "-print_final_stats=1"], one_input
    )
    atheris.Fuzz()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reader", choices=READERS)
    parser.add_argument("--seconds", type=int, default=60)
    options = parser.parse_args()
    # libFuzzer ends the process that it runs in, so another one removes the folder.
    with TemporaryDirectory() as folder:
        if child := os.fork():
            os.waitpid(child, 0)
        else:
            os.chdir(folder)
            fuzz(options.reader, options.seconds)


if __name__ == "__main__":
    main()
