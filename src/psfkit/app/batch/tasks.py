"""What is done to one photo of a batch, in three steps that can overlap with other photos'."""

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from psfkit import files
from psfkit.app.notes import noted
from psfkit.atomic import EXISTS
from psfkit.errors import PsfkitError, UsageError, naming
from psfkit.files import DumpLayout, Job, Photo, xmp
from psfkit.files.folders import mark_of
from psfkit.files.problems import naming as naming_codecs

Progress = Callable[[float], None]
Status = Literal["done", "skipped", "failed"]
STALE = "was made from another photo or with other options; pass --overwrite to replace it"


@dataclass(frozen=True)
class Outcome:
    """`message` says why a photo failed, and begins with a file's name."""

    source: Path
    target: Path | None
    status: Status
    message: str | None = None
    notes: tuple[str, ...] = ()


@dataclass(eq=False)
class Task:
    """A photo on its way. Once it has a `status`, the steps that are left pass it by."""

    job: Job
    photo: Photo | None = None
    origin: str = ""
    replaces: bool = False
    status: Status | None = None
    message: str | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def outcome(self) -> Outcome:
        status, job = self.status or "failed", self.job
        return Outcome(job.source, job.target, status, self.message, tuple(self.notes))

    @contextmanager
    def step(self) -> Iterator[None]:
        """A failure ends this task alone, but wrong usage ends the run."""
        try:
            yield
        except UsageError:
            raise
        except PsfkitError as error:
            self.status, self.message, self.photo = "failed", str(error), None


@dataclass(frozen=True)
class Steps:
    """A `recipe` stands for all that decides a result but the photo."""

    work: Callable[..., Photo]  # takes a Photo, and `progress`
    overwrite: bool = False
    raw: DumpLayout | None = None
    recipe: str = ""
    resumes: bool = False

    def read(self, job: Job) -> Task:
        task = Task(job, replaces=self.overwrite)
        with task.step():
            if job.problem or not job.target:
                raise PsfkitError(job.problem)
            with naming(job.source), job.source.open("rb") as file:
                digest = hashlib.file_digest(file, lambda: hashlib.sha256(self.recipe.encode()))
            task.origin = digest.hexdigest()[:32]
            if not self.overwrite and os.path.lexists(job.target):
                if self._is_finished(job.target, task.origin):
                    task.status = "skipped"
                    return task
                task.replaces = True
            task.photo = files.read(job.source, self.raw)
        return task

    def _is_finished(self, target: Path, origin: str) -> bool:
        """Return whether a file is this very result and whole. Raise if it may not be replaced."""
        made_from = None
        with suppress(PsfkitError), naming_codecs(target):
            if self.resumes and not target.is_symlink() and not target.stat().st_size:
                return False  # a name that was claimed an instant before a kill
            made_from = xmp.origin_of(mark_of(target))
        if made_from != origin or not self.resumes:
            raise PsfkitError(f"{target}: {STALE if made_from not in (None, origin) else EXISTS}")
        with suppress(PsfkitError):
            return bool(files.read(target))
        return False

    def change(self, task: Task, progress: Progress | None = None) -> Task:
        if task.photo:
            with task.step(), naming(task.job.source), noted(task.notes):
                task.photo = self.work(task.photo, progress=progress)
        return task

    def write(self, task: Task) -> Outcome:
        if (photo := task.photo) and task.job.target:
            task.photo, packet = None, xmp.with_origin(photo.metadata.xmp, task.origin)
            with task.step():
                photo = replace(photo, metadata=replace(photo.metadata, xmp=packet))
                files.write(task.job.target, photo, overwrite=task.replaces)
                task.status = "done"
        return task.outcome

    def __call__(self, job: Job) -> Outcome:
        return self.write(self.change(self.read(job)))
