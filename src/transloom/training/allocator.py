"""How a training process holds its memory on a CPU."""

import ctypes
import os
import platform

# From glibc's malloc.h. The second limit is the highest that it takes.
_TRIM_THRESHOLD, _MMAP_THRESHOLD = (-1, 2**28), (-3, 2**25)


def keep_freed_memory() -> None:
    """So that each step need not get its activations' pages from the system anew."""
    if platform.libc_ver()[0] == "glibc":
        for option, limit in (_TRIM_THRESHOLD, _MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(option, limit)


def keep_few_kernels() -> None:
    """bf16 products compile a kernel for each shape, and batches have so many shapes that the kernels fill the heap."""
    # oneDNN's cache and torch's own. Each reads its variable when it is first used.
    for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(name, "64")
