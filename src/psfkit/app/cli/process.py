"""Settings of the whole process, which the command may change and the library may not."""

import atexit
import ctypes
import gc
import os
import platform

M_ARENA_MAX = -8  # of glibc's mallopt


def tune_process() -> None:
    # Huge pages for torch's large buffers spare many page faults, on Linux.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    # Importing torch makes a million objects that live to the end, and searching them for
    # garbage, on the way and at exit, would take a fifth of a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    if platform.libc_ver()[0] == "glibc":
        # Each of a batch's threads would else leave its freed tiles in a heap of its own.
        ctypes.CDLL(None).mallopt(M_ARENA_MAX, os.process_cpu_count())
