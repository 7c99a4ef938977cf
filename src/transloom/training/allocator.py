"""Keeping freed memory, so that each step need not get its activations' pages from the system anew."""

import ctypes
import platform

# From glibc's malloc.h. The second limit is the highest that it takes.
_TRIM_THRESHOLD, _MMAP_THRESHOLD = (-1, 2**28), (-3, 2**25)


def keep_freed_memory() -> None:
    if platform.libc_ver()[0] == "glibc":
        for option, limit in (_TRIM_THRESHOLD, _MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(option, limit)
