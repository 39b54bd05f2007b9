"""A batch on a Ray cluster, whose machines all see the files under the same paths."""

import logging
import os
import sys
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
# Ray's sockets lie in its folder, and macOS's own temporary one makes their paths too long.
TEMPORARY = "/tmp" if sys.platform == "darwin" else None


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    require_extra("a cluster", "ray", "ray")
    for name, value in LOCAL_SETTINGS.items() if address == "local" else ():
        os.environ.setdefault(name, value)
    import ray

    if ray.is_initialized():
        yield ray
        return
    with TemporaryDirectory(prefix="ray", dir=TEMPORARY, ignore_cleanup_errors=True) as folder:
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


def _resources(nodes: list[dict[str, Any]], needs: dict[str, int]) -> dict[str, int]:
    """Return what one photo asks for. Ray would wait for ever if no one machine had all of it."""
    machines = [node["Resources"] for node in nodes if node["Alive"] and "CPU" in node["Resources"]]
    cores = needs["num_cpus"]
    gpus = int(needs.get("num_gpus", any("GPU" in one for one in machines)))
    # A cluster that has no workers yet may start some when it is given tasks.
    if machines and not any(one["CPU"] >= cores and one.get("GPU", 0) >= gpus for one in machines):
        raise UsageError(f"no machine of the cluster has {cores} cores{' and a GPU' * gpus}")
    return {"num_cpus": cores, "num_gpus": gpus}


def _cause(error: Exception) -> str:
    cause = getattr(error, "cause", error)
    return str(cause).strip().partition("\n")[0] or type(cause).__name__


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
        # Without `max_calls`, Ray starts a new worker for each task that has a GPU.
        remote = ray.remote(max_retries=RETRIES, max_calls=0, **_resources(ray.nodes(), needs))(_do)
        shared, places = ray.put(steps), (str(Path.cwd()), str(store.folder().absolute()))
        waiting = iter(jobs)
        running: dict[Any, Job] = {}
        for number in range(1, len(jobs) + 1):
            cores = max(int(ray.cluster_resources().get("CPU", 0)), 1)
            room = max(WAITING_FOR_CORE * cores - len(running), 0)
            running |= {remote.remote(shared, job, *places): job for job in islice(waiting, room)}
            (ready,), _ = ray.wait(list(running))
            job = running.pop(ready)
            try:
                outcome = ray.get(ready)
            except UsageError as error:
                raise getattr(error, "cause", error) from None
            except ray.exceptions.RayError as error:
                message = f"{job.source}: {_cause(error)}"
                outcome = Outcome(job.source, job.target, "failed", message)
            finished(outcome)
            progress(number / len(jobs))
