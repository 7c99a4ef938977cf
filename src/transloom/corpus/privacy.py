"""A run holds sentences of its corpus, and a tokenizer that spells its names. So it is no more readable than that."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from .cache import cache_folder

GROUP, OTHERS = stat.S_IRWXG, stat.S_IRWXO


def umask_for(inputs: Iterable[Path], copy: Path) -> int:
    """Returns the permissions that a run, or another copy of a corpus, must withhold, because one of `inputs` does."""
    if os.name == "nt":  # there a new file takes its folder's permissions
        return 0
    umask, cache, copy = 0, cache_folder().resolve(), copy.resolve()
    for file in (path.resolve() for path in inputs):
        if file.is_relative_to(cache):  # a public download
            continue
        umask |= _shut_out(file, stat.S_IRGRP, stat.S_IROTH)
        for folder in file.parents:
            if not copy.is_relative_to(folder):  # a folder around both protects both
                umask |= _shut_out(folder, stat.S_IXGRP, stat.S_IXOTH)
    return umask


def _shut_out(path: Path, group_bit: int, others_bit: int) -> int:
    status = path.stat()
    if status.st_mode & others_bit:
        return 0
    # The run's files get the user's own group, which may not be the one that can read the corpus.
    if status.st_mode & group_bit and status.st_gid == os.getegid():
        return OTHERS
    return GROUP | OTHERS


@contextmanager
def withholding(umask: int) -> Iterator[None]:
    """Files that are made within this get none of these permissions."""
    before = os.umask(GROUP | OTHERS)
    os.umask(before | umask)
    try:
        yield
    finally:
        os.umask(before)
