"""A field that is asked for the same kernels by photo after photo."""

from functools import lru_cache

import torch
from torch import Tensor

from psfkit.optics.field import PSFField

MOST_BYTES = 48 << 20


class Remembering:
    """A field that keeps its answers, which callers must not change. Threads may share it."""

    def __init__(self, field: PSFField) -> None:
        self.field, self.uncertainty_at = field, field.uncertainty_at
        self.answers: dict[bytes, Tensor] = {}
        self.room = MOST_BYTES

    def kernels_at(self, points: Tensor) -> Tensor:
        if (kernels := self.answers.get(key := points.cpu().numpy().tobytes())) is None:
            kernels = self.field.kernels_at(points)
            if kernels.nbytes > self.room:
                self.answers, self.room = {}, MOST_BYTES
            self.answers[key], self.room = kernels, self.room - kernels.nbytes
        return kernels


@lru_cache(maxsize=1)
def remembering(field: PSFField, device: torch.device) -> Remembering:
    return Remembering(field.to(device))
