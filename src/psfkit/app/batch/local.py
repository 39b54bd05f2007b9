"""A batch on this machine."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait

from psfkit.app.batch.tasks import Outcome, Progress, Steps
from psfkit.files import Job

# Of pixels. Beside a larger photo and its result, the one before and the next are not held too.
OVERLAPPED_BYTES = 256 << 20


def run_here(
    jobs: Sequence[Job], steps: Steps, progress: Progress, finished: Callable[[Outcome], None]
) -> None:
    """Decoding and encoding each use one core, so they run beside the work on the next photo."""
    with ThreadPoolExecutor(2) as pool:
        reading, writing = None, pool.submit(lambda: None)
        for number, job in enumerate(jobs):
            task, reading = reading.result() if reading else steps.read(job), None
            if task.photo and task.photo.pixels.nbytes > OVERLAPPED_BYTES:
                wait([writing])
            elif number + 1 < len(jobs):
                reading = pool.submit(steps.read, jobs[number + 1])
            steps.change(task, lambda share, before=number: progress((before + share) / len(jobs)))  # type: ignore[misc]
            writing.result()
            writing = pool.submit(lambda done: finished(steps.write(done)), task)
        writing.result()
