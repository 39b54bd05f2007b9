"""Settings of the whole process, which the command may change and the library may not."""

import atexit
import ctypes
import gc
import os
import platform
import sys

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8  # of glibc's mallopt


def tune_process() -> None:
    # Huge pages for torch's large buffers spare many page faults, on Linux.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    # Importing torch makes a million objects that live to the end, and searching them for
    # garbage, on the way and at exit, would take a fifth of a short run.
    gc.set_threshold(100_000)
    atexit.register(_spare_collection)


def _spare_collection() -> None:
    if "triton" not in sys.modules:  # training imports it, and it lists what is not collected
        gc.freeze()


def reuse_memory(largest_mb: int, spare_mb: int) -> None:
    """Keep freed buffers of up to `largest_mb` for the next, in a heap for each core.

    glibc would hand them back to the system, and faulting them in again takes a tenth to a third
    of the time.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_ARENA_MAX, os.process_cpu_count())
        mallopt(M_MMAP_THRESHOLD, largest_mb << 20)
        mallopt(M_TRIM_THRESHOLD, spare_mb << 20)
