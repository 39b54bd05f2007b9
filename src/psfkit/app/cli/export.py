"""`psfkit export`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import psfkit
from psfkit.app.cli.console import say
from psfkit.app.cli.options import Overwrite
from psfkit.app.cli.targets import target_for


class NetworkName(StrEnum):
    ESTIMATOR = "estimator"
    REFINER = "refiner"
    BAYER = "bayer"
    PIABC = "piabc"
    LENSBRIDGE = "lensbridge"
    LENS2ZERNIKE = "lens2zernike"
    USRNET = "usrnet"
    DWDN = "dwdn"
    KERUNC = "kerunc"


def export(
    network: Annotated[NetworkName, Argument(help="The network to export.")],
    output: Annotated[str, Option("--output", "-o", metavar="FILE.onnx")],
    size: Annotated[int, Option(help="The side of the tile that it takes, in pixels.")] = 256,
    kernel_size: Annotated[int, Option(help="The side of the kernels that it takes.")] = 33,
    weights: Annotated[
        Path | None, Option(metavar="FILE", readable=False, help="[default: the shipped ones]")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a network as ONNX, once it gives what torch gives."""
    target = target_for(output, [weights] if weights else [], (".onnx",), overwrite, network.value)
    gap = psfkit.export(
        network.value,
        target,
        size_px=size,
        kernel_px=kernel_size,
        weights=weights,
        overwrite=overwrite,
    )
    say(f"{network.value} -> {target}, within {gap:.0e} of torch")
