"""The orders of the page that corrects photos."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import torch
from pydantic import Field

import psfkit
from psfkit.app.report.page import kernel_map
from psfkit.app.web.jobs import Job, Result
from psfkit.app.web.orders import Order, Side, shown
from psfkit.app.web.shelf import Shelf
from psfkit.errors import naming
from psfkit.files import CORRECTED, Photo, plan
from psfkit.training.tuning import PICTURES

OVERVIEW_PX = 480
Share = Annotated[float, Field(ge=0, le=1)]


def warm_up() -> None:
    """Load the networks, so that the first preview does not wait for them."""
    blur = psfkit.Profile.from_kernels(np.ones((3, 3)), (128, 128))
    psfkit.correct(
        psfkit.read(PICTURES / "astronaut.webp").pixels[:128, :128], blur, trust_profile=True
    )


@lru_cache(maxsize=1)
def _opened(path: Path) -> Photo:
    return psfkit.read(path)


class _Correction(Order):
    photo: str
    profile: str | None = None
    strength: float = 1.0
    method: str = "default"
    deglare: bool | None = None

    def corrected(self, shelf: Shelf, job: Job, **more: Any) -> tuple[Photo, Photo]:
        photo = _opened(path := shelf[self.photo].path)
        profile = psfkit.Profile.load(shelf[self.profile].path) if self.profile else None
        with naming(path):
            options = self.model_dump(include={"strength", "method", "deglare"}) | more
            return photo, psfkit.correct(photo, profile, progress=job.progress, **options)


class Preview(_Correction):
    """A window of the upright photo, round a point that is given in shares of its sides."""

    centre: tuple[Share, Share] = (0.5, 0.5)
    size: tuple[Side, Side]

    def _window(self, photo: Photo) -> tuple[int, int, int, int]:
        (x, y), size, turn = self.centre, self.size, photo.orientation
        x, y = 1 - x if turn in (2, 3, 6, 7) else x, 1 - y if turn in (3, 4, 7, 8) else y
        centre, size = ((y, x), size[::-1]) if turn > 4 else ((x, y), size)
        sides = photo.pixels.shape[1::-1]
        width, height = map(min, size, sides, strict=True)
        left, top = (
            min(max(round(share * whole - part / 2), 0), whole - part)
            for share, whole, part in zip(centre, sides, (width, height), strict=True)
        )
        return left, top, width, height

    def fulfil(self, shelf: Shelf, job: Job) -> Result:
        kernels: list[np.ndarray] = []
        left, top, width, height = window = self._window(_opened(shelf[self.photo].path))
        photo, after = self.corrected(shelf, job, window=window, undone=kernels.append)
        step = -(-max(photo.pixels.shape) // OVERVIEW_PX)
        before = photo.pixels[top : top + height, left : left + width]
        psfs = [kernel_map(torch.from_numpy(one))[0] for one in kernels]
        pictures = {"before": before, "overview": photo.pixels[::step, ::step]}
        return {
            **{name: shown(shelf, replace(photo, pixels=one)) for name, one in pictures.items()},
            "after": shown(shelf, after),
            "psfs": shown(shelf, Photo(psfs[0], orientation=photo.orientation)) if psfs else None,
            "size": photo.pixels.shape[:2][:: 1 if photo.orientation > 4 else -1],
        }


class Download(_Correction):
    format: Literal["jpg", "tif", "png"] | None = None

    def fulfil(self, shelf: Shelf, job: Job) -> Result:
        source, (_, result) = shelf[self.photo], self.corrected(shelf, job)
        (named,) = plan([source.path], None, overwrite=True, format=self.format)
        assert named.target
        with shelf.new(f"{Path(source.name).stem}_{CORRECTED}{named.target.suffix}") as item:
            psfkit.write(item.path, result)
        return {"file": item.token, "name": item.name}


ORDERS: dict[str, type[Order]] = {"preview": Preview, "download": Download}
