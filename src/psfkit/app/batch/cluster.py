"""A batch on a Ray cluster, whose machines all see the files under the same paths."""

import logging
import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from psfkit.app.batch.tasks import Outcome, Progress, Steps
from psfkit.errors import PsfkitError, UsageError, require_extra
from psfkit.files import Job
from psfkit.profiles import store

RETRIES = 3  # of a photo whose worker died
WAITING_FOR_CORE = 2  # tasks; more would only take memory
LOCAL_STORE_BYTES = 200 << 20  # pixels never pass through Ray's store
# Ray would report its use to its makers, and let anyone on the network run code here.
LOCAL_SETTINGS = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    require_extra("a cluster", "ray", "ray")
    for name, value in LOCAL_SETTINGS.items() if address == "local" else ():
        os.environ.setdefault(name, value)
    import ray

    if ray.is_initialized():
        yield ray
        return
    with TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as folder:
        own: dict[str, Any] = {
            "include_dashboard": False,
            "object_store_memory": LOCAL_STORE_BYTES,
            "_temp_dir": folder,
        }
        try:
            ray.init(
                address,
                logging_level=logging.ERROR,
                log_to_driver=False,
                **own if address == "local" else {},
            )
        except (OSError, ValueError, RuntimeError) as error:
            raise PsfkitError(f"{address}: no Ray cluster answers ({error})") from error
        try:
            yield ray
        finally:
            ray.shutdown()


def _do(steps: Steps, job: Job, folder: str, store: str) -> Outcome:
    os.chdir(folder)
    os.environ["PSFKIT_STORE"] = store
    return steps(job)


def run_on_ray(
    address: str,
    jobs: Sequence[Job],
    steps: Steps,
    needs: dict[str, Any],
    progress: Progress,
    finished: Callable[[Outcome], None],
) -> None:
    """`needs` are Ray's resources for one photo."""
    with _connected(address) as ray:
        total = ray.cluster_resources()
        needs = {"num_gpus": total.get("GPU", 0) > 0} | needs
        if needs["num_cpus"] > total.get("CPU", math.inf) or needs["num_gpus"] > total.get(
            "GPU", 0
        ):
            raise UsageError("the cluster has too few cores for so many threads, or has no GPU")
        remote = ray.remote(max_retries=RETRIES, **{k: int(v) for k, v in needs.items()})(_do)
        shared, places = ray.put(steps), (str(Path.cwd()), str(store.folder().absolute()))
        waiting = iter(jobs)
        running: dict[Any, Job] = {}
        for number in range(1, len(jobs) + 1):
            room = WAITING_FOR_CORE * max(int(ray.cluster_resources().get("CPU", 0)), 1) - len(
                running
            )
            running |= {
                remote.remote(shared, job, *places): job for job in islice(waiting, max(room, 0))
            }
            (ready,), _ = ray.wait(list(running))
            job = running.pop(ready)
            try:
                outcome = ray.get(ready)
            except UsageError as error:
                raise getattr(error, "cause", error) from None
            except ray.exceptions.RayError as error:
                cause = str(getattr(error, "cause", error)).strip().splitlines()[0]
                outcome = Outcome(job.source, job.target, "failed", f"{job.source}: {cause}")
            finished(outcome)
            progress(number / len(jobs))
