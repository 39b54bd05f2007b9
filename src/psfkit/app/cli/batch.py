"""Running one function over many photos, where one failure does not stop the rest."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from psfkit.app.cli.console import about, progress_bar, reported, say
from psfkit.errors import PsfkitError, naming
from psfkit.files import Job, Photo, read, write

Work = Callable[[Photo, Callable[[float], None]], Photo]  # takes a function that reports progress


def run(jobs: Sequence[Job], work: Work, overwrite: bool) -> bool:
    """Do each job, saying how it went; return whether all went well.

    Decoding and encoding each use one core, so they run beside the work on the neighbouring photo.
    """
    done = 0

    def finish(job: Job, photo: Photo) -> None:
        nonlocal done
        with reported():
            assert job.target
            write(job.target, photo, overwrite=overwrite)
            say(f"{job.source} -> {job.target}")
            done += 1

    with ThreadPoolExecutor(2) as pool:
        reading = pool.submit(_read, jobs[0])
        writing: Future[None] = pool.submit(lambda: None)
        for number, job in enumerate(jobs, 1):
            current = reading
            if number < len(jobs):
                reading = pool.submit(_read, jobs[number])
            with reported(), progress_bar(f"{number}/{len(jobs)} {job.source.name}") as progress:
                photo = current.result()
                with naming(job.source), about(job.source):
                    photo = work(photo, progress)
                writing.result()
                writing = pool.submit(finish, job, photo)
        writing.result()
    if len(jobs) > 1:
        say(f"{done} done, {len(jobs) - done} failed")
    return done == len(jobs)


def _read(job: Job) -> Photo:
    if job.problem:
        raise PsfkitError(job.problem)
    return read(job.source)
