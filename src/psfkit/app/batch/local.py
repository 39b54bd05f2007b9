"""A batch on this machine."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from psfkit.app.batch.tasks import Outcome, Progress, Steps
from psfkit.files import Job


def run_here(
    jobs: Sequence[Job], steps: Steps, progress: Progress, finished: Callable[[Outcome], None]
) -> None:
    """Decoding and encoding each use one core, so they run beside the work on the next photo."""
    with ThreadPoolExecutor(2) as pool:
        reading, writing = pool.submit(steps.read, jobs[0]), pool.submit(lambda: None)
        for number in range(len(jobs)):
            task = reading.result()
            if number + 1 < len(jobs):
                reading = pool.submit(steps.read, jobs[number + 1])
            steps.change(task, lambda share, before=number: progress((before + share) / len(jobs)))  # type: ignore[misc]
            writing.result()
            writing = pool.submit(lambda done: finished(steps.write(done)), task)
        writing.result()
