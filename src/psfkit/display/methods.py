"""The precompensation methods, by name, and what each kind of content asks of them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from torch import Tensor

from psfkit.display import baselines
from psfkit.display.admm import Admm
from psfkit.display.canvas import Canvas
from psfkit.display.descent import descend
from psfkit.display.networks.adaptation import SIDE_MULTIPLE, DualInput
from psfkit.display.networks.dwdn import DWDN
from psfkit.display.networks.kerunc import KerUnc
from psfkit.display.networks.usrnet import USRNet
from psfkit.display.stream import Stream
from psfkit.display.viewer import Viewer
from psfkit.networks.weights import shipped

LIFT = 0.35  # the share of the range that a lower contrast frees, which goes below black
TEXT_STEPS = 25


@dataclass(frozen=True)
class Content:
    """Photos are best at full contrast and by structure. Text is read better with room to ring
    in, and by least squares."""

    contrast: float
    penalty: float  # ADMM's; a lower one reaches finer detail sooner
    by_structure: bool

    def target(self, picture: Tensor) -> Tensor:
        if self.contrast == 1:
            return picture
        return picture * self.contrast + LIFT * (1 - self.contrast)


CONTENTS = {"photo": Content(1.0, 0.025, True), "text": Content(0.5, 0.006, False)}
# A method takes the target (C, H, W), and returns the picture to show.
Method = Callable[[Tensor, Viewer, Content], Tensor]


def _default(target: Tensor, viewer: Viewer, content: Content) -> Tensor:
    if content.by_structure:
        return descend(target, viewer)
    canvas = Canvas(viewer, target.shape[1:])
    state = Admm(canvas, viewer.weights, content.penalty).solve(canvas.padded(target), TEXT_STEPS)
    return canvas.cropped(state).clamp(0, 1)


def _fast(target: Tensor, viewer: Viewer, content: Content) -> Tensor:
    stream = Stream(viewer, target.shape[1:], content.penalty)
    return stream.canvas.enlarged(stream(stream.canvas.cells(target)))


def _baseline(
    solve: Callable[[Tensor, Canvas], Tensor], target: Tensor, viewer: Viewer, _: Content
) -> Tensor:
    return solve(target, Canvas(viewer.expected(), target.shape[1:]))


def _network(kind: type[DualInput], target: Tensor, viewer: Viewer, _: Content) -> Tensor:
    canvas = Canvas(viewer.expected(), target.shape[1:], multiple=SIDE_MULTIPLE)
    picture = canvas.padded(target).expand(1, 3, -1, -1)
    shown = canvas.cropped(shipped(kind, target.device)(picture, viewer.kernels[:1])[0])
    return shown if len(target) == 3 else shown.mean(0, keepdim=True)


METHODS: dict[str, Method] = {
    "default": _default,
    "fast": _fast,
    "montalto": partial(_baseline, baselines.montalto),
    "guzel": partial(_baseline, baselines.guzel),
    "ji": partial(_baseline, baselines.ji),
    "usrnet": partial(_network, USRNet),
    "dwdn": partial(_network, DWDN),
    "kerunc": partial(_network, KerUnc),
}
