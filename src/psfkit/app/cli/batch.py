"""Running one function over many photos, where one failure does not stop the rest."""

from collections.abc import Callable, Sequence

from psfkit.app.cli.console import progress_bar, say
from psfkit.errors import PsfkitError, UsageError, naming
from psfkit.files import Job, Photo, read, write

Work = Callable[[Photo, Callable[[float], None]], Photo]  # takes a function that reports progress


def run(jobs: Sequence[Job], work: Work, overwrite: bool) -> bool:
    """Do each job, saying how it went; return whether all went well."""
    failed = 0
    for number, job in enumerate(jobs, 1):
        try:
            with progress_bar(f"{number}/{len(jobs)} {job.source.name}") as progress:
                _do(job, work, progress, overwrite)
            say(f"{job.source} -> {job.target}")
        except UsageError:
            raise
        except PsfkitError as error:
            say(str(error))
            failed += 1
    if len(jobs) > 1:
        say(f"{len(jobs) - failed} done, {failed} failed")
    return not failed


def _do(job: Job, work: Work, progress: Callable[[float], None], overwrite: bool) -> None:
    if job.problem or job.target is None:
        raise PsfkitError(job.problem)
    photo = read(job.source)
    with naming(job.source):
        photo = work(photo, progress)
    write(job.target, photo, overwrite=overwrite)
