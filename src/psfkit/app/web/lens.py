"""The orders of the page that profiles a lens."""

from typing import Annotated, Literal

from pydantic import Field

import psfkit
from psfkit.api.chart import GUIDE
from psfkit.app.web.jobs import Job, Result
from psfkit.app.web.orders import Order, Side
from psfkit.app.web.shelf import Shelf


class Chart(Order):
    """To print on a `paper`, or to show on a `screen`."""

    paper: str | None = None
    screen: tuple[Side, Side] | None = None

    def fulfil(self, shelf: Shelf, job: Job) -> Result:
        with shelf.new("chart.png" if self.screen else "chart.pdf") as item:
            psfkit.chart(item.path, paper=self.paper, screen=self.screen)
        return {
            "file": item.token,
            "name": item.name,
            "guide": GUIDE.rpartition(", then run")[0] + ".",
        }


class Measure(Order):
    photos: Annotated[list[str], Field(min_length=1)]
    kind: Literal["chart", "ordinary"]
    glare: bool = False
    lens: str = ""

    def fulfil(self, shelf: Shelf, job: Job) -> Result:
        paths, lens = [shelf[token].path for token in self.photos], self.lens.strip() or None
        if self.kind == "chart":
            profile = psfkit.calibrate(paths, lens=lens, progress=job.progress)
        else:
            profile = psfkit.estimate(
                paths,
                glare=self.glare,
                lens=lens,
                progress=job.progress,
                failed=lambda error: job.notes.append(str(error)),
            )
        with shelf.new("lens.psf") as stored, shelf.new("report.html") as report:
            profile.save(stored.path)
            psfkit.report(profile, report.path)
        return {"profile": stored.token, "report": report.token, "title": profile.title}


class Keep(Order):
    profile: str
    lens: str = ""

    def fulfil(self, shelf: Shelf, job: Job) -> Result:
        profile = psfkit.Profile.load(shelf[self.profile].path)
        return {"name": psfkit.store.add(profile, lens=self.lens.strip() or None)}


ORDERS: dict[str, type[Order]] = {"chart": Chart, "measure": Measure, "keep": Keep}
