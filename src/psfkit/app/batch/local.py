"""A batch on this machine."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import lru_cache, partial

from psfkit.app.batch.tasks import Outcome, Progress, Steps, Task
from psfkit.files import Job

# Of pixels. Beside a larger photo and its result, the one before and the next are not held too.
OVERLAPPED_BYTES = 256 << 20
READ_AHEAD_FROM = 0.4  # of the work on a photo; by then the last result has left the memory
READ_AHEAD_CORES = 3  # two are kept busy by reading one photo while the last is written


def run_here(
    jobs: Sequence[Job], steps: Steps, progress: Progress, finished: Callable[[Outcome], None]
) -> None:
    """Decoding and encoding each use one core, so they run beside the work on another photo."""
    spare = (os.process_cpu_count() or 1) >= READ_AHEAD_CORES
    with ThreadPoolExecutor(2) as pool:

        @lru_cache(maxsize=1)
        def reading(number: int) -> Future[Task]:
            return pool.submit(steps.read, jobs[number])

        def advanced(number: int, overlaps: bool, share: float) -> None:
            if overlaps and spare and share >= READ_AHEAD_FROM and number + 1 < len(jobs):
                reading(number + 1)
            progress((number + share) / len(jobs))

        writing = pool.submit(lambda: None)
        for number in range(len(jobs)):
            task = reading(number).result()
            overlaps = not task.photo or task.photo.pixels.nbytes <= OVERLAPPED_BYTES
            if not overlaps:
                wait([writing])
            steps.change(task, partial(advanced, number, overlaps))
            writing.result()
            writing = pool.submit(lambda done: finished(steps.write(done)), task)
        writing.result()
