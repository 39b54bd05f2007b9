"""Work that goes on beside the requests, shows its progress, and can be cancelled."""

import logging
import secrets
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from threading import Event
from typing import Any

from psfkit.app.notes import noted
from psfkit.errors import PsfkitError

WORKERS = 2  # so that a preview need not wait for a long job
MOST_JOBS = 500
Result = dict[str, Any]


class Cancelled(Exception):
    pass


@dataclass(eq=False)
class Job:
    share: float = 0.0
    notes: list[str] = field(default_factory=list)
    result: Result | None = None
    error: str | None = None
    cancelled: bool = False
    over: Event = field(default_factory=Event)

    def progress(self, share: float) -> None:
        if self.cancelled:
            raise Cancelled
        self.share = share

    def run(self, work: Callable[[Job], Result]) -> None:
        try:
            with noted(self.notes):
                self.progress(0)
                self.result = work(self)
        except Cancelled:
            self.error = "cancelled"
        except PsfkitError as error:
            self.error = str(error)
        except MemoryError:
            self.error = "there is not enough memory"
        except Exception:
            logging.getLogger("uvicorn.error").exception("a job failed")
            self.error = "psfkit failed; its terminal says why"
        finally:
            self.over.set()


class Jobs:
    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(WORKERS)
        self._jobs: dict[str, Job] = {}

    def start(self, work: Callable[[Job], Result]) -> str:
        if len(self._jobs) >= MOST_JOBS:
            self._jobs = {key: job for key, job in self._jobs.items() if not job.over.is_set()}
        if len(self._jobs) >= MOST_JOBS:
            raise PsfkitError("too much work is waiting")
        token, job = secrets.token_hex(16), Job()
        self._jobs[token] = job
        self._pool.submit(job.run, work)
        return token

    def __getitem__(self, token: str) -> Job:
        if token not in self._jobs:
            raise PsfkitError("that work is no longer known here")
        return self._jobs[token]

    def close(self) -> None:
        for job in self._jobs.values():
            job.cancelled = True
        self._pool.shutdown(cancel_futures=True)
