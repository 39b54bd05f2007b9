"""Finding a slanted edge in a picture."""

from collections.abc import Iterator

import torch
import torch.nn.functional as F

from psfkit.errors import PsfkitError
from psfkit.measure.capture import Box, Capture
from psfkit.measure.edge import Response, edge_response

LARGEST_WHOLE_PX = 800  # a picture up to this size may be one edge already cut out
SIDES_PX = (256, 128, 64, 32)
CELLS = 16  # a square is judged at this many cells a side
LEAST_STRAIGHTNESS = 0.95  # 1 where all slopes point one way
LEAST_CONTRAST = 0.08  # Michelson's
LEAST_STEEPNESS = 0.25  # the share of the step that lies within one cell; a ramp's is far less
TRIES = 12  # for each size
ABSENT = (
    "no slanted edge was found: it must be straight, slanted by about 5 degrees, and have 16 px "
    "of even tone on each side"
)


def _scores(grey: torch.Tensor, cells: tuple[int, int]) -> torch.Tensor:
    """Return, for each window of cells, the contrast of its one edge, less the further that is from
    the window's middle; 0 where there is no such edge."""
    right = (grey[:, 1:, 1:] + grey[:, :-1, 1:] - grey[:, 1:, :-1] - grey[:, :-1, :-1]) / 2
    down = (grey[:, 1:, 1:] + grey[:, 1:, :-1] - grey[:, :-1, 1:] - grey[:, :-1, :-1]) / 2
    size, window = torch.hypot(right, down), (cells[0] - 1, cells[1] - 1)
    maps = torch.cat([right, down, right * size, down * size, size.square(), grey[:, 1:, 1:].abs()])
    means = F.avg_pool2d(maps, window, 1)
    step = torch.maximum(means[0].abs() * window[1], means[1].abs() * window[0])
    contrast, energy = step / (2 * means[5] + 1e-9), means[4] + 1e-18
    inner = F.avg_pool2d(size.square(), (window[0] // 2, window[1] // 2), 1)[0]
    inner = inner[window[0] // 4 :, window[1] // 4 :][: len(step), : step.shape[1]]
    is_edge = (
        (torch.hypot(means[2], means[3]) > LEAST_STRAIGHTNESS * energy)
        & (contrast > LEAST_CONTRAST)
        & (energy * max(window) > LEAST_STEEPNESS * step.square())
    )
    return is_edge * contrast.clamp(max=0.5) * (0.2 + inner / energy)


def _candidates(capture: Capture) -> Iterator[Box]:
    """Yield regions with one edge: the largest first, then the clearest and nearest the centre."""
    width, height = capture.frame_px
    if SIDES_PX[-1] / 2 <= min(width, height) <= max(width, height) <= LARGEST_WHOLE_PX:
        whole = F.adaptive_avg_pool2d(capture.binned(capture.period).light, CELLS)
        if _scores(whole, (CELLS, CELLS)) > 0:
            yield 0, 0, width, height
    for side in SIDES_PX:
        cell = capture.period * max(side // CELLS // capture.period, 1)
        if CELLS * cell > min(width, height):
            continue
        scores = _scores(capture.binned(cell).light, (CELLS, CELLS))
        y, x = (torch.linspace(-1, 1, count, device=scores.device) for count in scores.shape)
        scores *= 1 - 0.3 * torch.hypot(x, y[:, None])
        for _ in range(TRIES):
            row, column = divmod(int(scores.argmax()), scores.shape[1])
            if scores[row, column] > 0:
                yield column * cell, row * cell, CELLS * cell, CELLS * cell
            near = CELLS // 2
            scores[max(row - near, 0) : row + near, max(column - near, 0) : column + near] = 0


def find_edge(capture: Capture) -> tuple[Box, Response]:
    """Return the region of the picture's best edge and its response, or raise PsfkitError."""
    problems = []
    for box in _candidates(capture):
        try:
            return box, edge_response(capture.cropped(box))
        except PsfkitError as problem:
            problems.append(problem)
    raise problems[0] if problems else PsfkitError(ABSENT)
