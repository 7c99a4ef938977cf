"""File permissions for copies of a corpus.

A run holds sentences of its corpus, and a tokenizer that spells the names in it. So nobody may read the run who cannot
read the corpus.
"""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from .cache import cache_folder

GROUP = stat.S_IRWXG
OTHERS = stat.S_IRWXO


def umask_for(inputs: Iterable[Path], copy: Path) -> int:
    """Returns the permissions that a run, or another copy of a corpus, must withhold, because one of `inputs` does."""
    if os.name == "nt":  # there a new file takes its folder's permissions
        return 0
    downloads = cache_folder().resolve() / "corpora"
    copy = copy.resolve()
    umask = 0
    for path in inputs:
        file = path.resolve()
        if file.is_relative_to(downloads):  # they are public, although the cache is not
            continue
        umask |= _who_is_shut_out(file, stat.S_IRGRP, stat.S_IROTH)
        for folder in file.parents:
            if not copy.is_relative_to(folder):  # a folder around both protects both
                umask |= _who_is_shut_out(folder, stat.S_IXGRP, stat.S_IXOTH)
    return umask


def _who_is_shut_out(path: Path, group_bit: int, others_bit: int) -> int:
    """Returns, as a umask, those who lack a permission on `path`. The two bits are that permission for each class."""
    status = path.stat()
    if status.st_mode & others_bit:
        return 0
    # The run's files get the user's own group, which may not be the one that can read the corpus.
    if status.st_mode & group_bit and status.st_gid == os.getegid():
        return OTHERS
    return GROUP | OTHERS


@contextmanager
def withholding(umask: int) -> Iterator[None]:
    """Within this context, new files get none of these permissions, nor any that the process already withholds."""
    previous_umask = os.umask(GROUP | OTHERS)  # the only way to read the umask is to set it
    os.umask(previous_umask | umask)
    try:
        yield
    finally:
        os.umask(previous_umask)
