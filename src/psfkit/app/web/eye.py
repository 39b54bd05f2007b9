"""The orders of the page that serves one person's eye."""

import csv
import secrets
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Literal

from pydantic import Field

import psfkit
from psfkit.api import study
from psfkit.api.advice import advice
from psfkit.api.study.trials import COLUMNS
from psfkit.app.web.jobs import Job, Result
from psfkit.app.web.orders import Order, Side, shown
from psfkit.app.web.shelf import Shelf
from psfkit.atomic import write_bytes
from psfkit.errors import PsfkitError, naming
from psfkit.spreadsheet import as_csv
from psfkit.training.tuning import PICTURES

MOST_PAIRS = 100
Typed = Annotated[str, Field(max_length=40)] | float


class Check(Order):
    """A prescription as it was typed."""

    sphere: Typed
    cylinder: Typed = ""
    axis: Typed = ""
    age: Typed = ""
    distance_cm: Typed
    pupil_mm: Typed = 3.5
    ppi: float

    def eye(self) -> psfkit.Eye:
        typed = self.model_dump(include=set(Check.model_fields))
        typed["age"] = str(self.age).strip() or None
        return psfkit.Eye(**typed)

    def fulfil(self, shelf: Shelf, job: Job) -> Result:
        eye = self.eye()
        return {
            "advice": advice([eye]),
            **{key: getattr(eye, key) for key in ("sphere", "cylinder", "axis", "pupil_mm")},
        }


class View(Check):
    picture: str
    content: Literal["photo", "text"]
    screen: tuple[Side, Side]

    def fulfil(self, shelf: Shelf, job: Job) -> Result:
        photo = psfkit.read(path := shelf[self.picture].path)
        viewer = psfkit.Precompensator(
            self.eye(), method="default", content=self.content, screen=self.screen
        )
        job.progress(0.2)
        with naming(path):
            return {
                "after": shown(shelf, viewer.still(photo)),
                "before": shown(shelf, viewer.untreated(photo)),
            }


class Study(Order):
    pictures: list[str] = Field(default_factory=list)
    pairs: Annotated[int, Field(ge=1, le=MOST_PAIRS)] = 25

    def fulfil(self, shelf: Shelf, job: Job) -> Result:
        pictures = [shelf[token].path for token in self.pictures] or [PICTURES]
        with TemporaryDirectory(dir=shelf.folder) as folder:
            table = study.draw(
                pictures, folder, pairs=self.pairs, seed=secrets.randbits(32), progress=job.progress
            )
            tokens = []
            for path in (table, *sorted(Path(folder).glob("*.png"))):
                with shelf.new(path.name) as item:
                    path.rename(item.path)
                tokens.append(item.token)
        return {"trials": tokens[1:], "sheet": tokens[0]}


class Answers(Order):
    sheet: str
    choices: list[Literal["left", "right"]]
    participant: Annotated[str, Field(max_length=100)] = "1"

    def fulfil(self, shelf: Shelf, job: Job) -> Result:
        with naming(path := shelf[self.sheet].path):
            lines = path.read_text("utf-8", errors="replace").splitlines()
            if lines[:1] != [",".join(COLUMNS)] or len(self.choices) >= len(lines):
                raise PsfkitError("is not the sheet of the study that these answers are to")
        rows = list(csv.DictReader(lines))[: len(self.choices)]
        for row, choice in zip(rows, self.choices, strict=True):
            name = Path(shelf.named(row["image"])).name
            row.update(choice=choice, image=name, participant=self.participant.strip() or "1")
        with shelf.new("answers.csv") as item:
            sheet = as_csv([COLUMNS, *(row.values() for row in rows)])
            write_bytes(item.path, sheet.encode(errors="replace"), overwrite=False)
        return {"file": item.token, "picked": Counter(row[row["choice"]] for row in rows)}


ORDERS: dict[str, type[Order]] = {"check": Check, "view": View, "study": Study, "answers": Answers}
