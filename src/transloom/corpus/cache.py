"""Work on a corpus is kept in the `datasets` cache, under a key made of everything that it depends on."""

import hashlib
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

import datasets
import xxhash
from filelock import FileLock, Timeout

from transloom.common.errors import InputError

DAY = 24 * 3600
MAX_UNUSED_SECONDS = 30 * DAY
MAX_CACHE_BYTES = 20 * 10**9  # beyond this, what has not been used for a day goes too, the oldest first
# The packages whose code decides what is stored in the cache.
_PACKAGES_THAT_PREPARE = ("common", "text", "corpus", "data")


def cache_folder() -> Path:
    """Returns our folder in the cache. It holds whole corpora as plain text, so only its owner may enter it."""
    folder = Path(datasets.config.HF_DATASETS_CACHE) / "transloom"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.chmod(0o700)
    except OSError as error:
        raise InputError(
            f"Cannot use the cache {folder}: {error.strerror}. Set HF_DATASETS_CACHE to a folder of your own."
        ) from error
    return folder


def cache_key(*inputs: object) -> str:
    """Returns a hash of the inputs and of our code, so that an edit to a rule is never served the old results."""
    return xxhash.xxh3_64_hexdigest(repr((_code_fingerprint(), inputs)).encode())


@cache
def _code_fingerprint() -> str:
    root = Path(__file__).parents[1]
    digest = xxhash.xxh3_64()
    for package in _PACKAGES_THAT_PREPARE:
        for file in sorted((root / package).rglob("*.py")):
            digest.update(file.read_bytes())
    return digest.hexdigest()


def cached(key: str, fill: Callable[[Path], object]) -> Path:
    """Returns the folder for a key. Unless it is there and whole, `fill` first writes its files, and is given its path.

    A checksum is written last. So work that was cut short, and files that were damaged later, are both made anew.
    """
    folder = cache_folder() / "work" / key
    checksum = folder / "checksum"
    with FileLock(folder.with_suffix(".lock")):
        if not checksum.is_file() or checksum.read_bytes() != _checksum_of(folder):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(exist_ok=True)
            fill(folder)
            checksum.write_bytes(_checksum_of(folder))
        checksum.touch()  # its date tells `trim_cache` when the work was last used
    return folder


def trim_cache() -> None:
    """Deletes the work that has long gone unused. An edited corpus, or a new release, would never ask for it again."""
    entries = []
    for folder in (cache_folder() / "work").glob("*/"):
        with suppress(FileNotFoundError):  # another process may be trimming too
            files = [path.stat() for path in [folder, *folder.rglob("*")]]
            entries.append((max(file.st_mtime for file in files), sum(file.st_size for file in files), folder))
    total_bytes = sum(size for _, size, _ in entries)
    for last_used, size, folder in sorted(entries):
        max_age = DAY if total_bytes > MAX_CACHE_BYTES else MAX_UNUSED_SECONDS
        if time.time() - last_used > max_age:
            with suppress(Timeout), FileLock(folder.with_suffix(".lock"), blocking=False):
                shutil.rmtree(folder, ignore_errors=True)
                total_bytes -= size


def _checksum_of(folder: Path) -> bytes:
    digests = []
    for path in sorted([*folder.rglob("*.arrow"), *folder.rglob("*.json")]):
        with path.open("rb") as file:
            digests.append(hashlib.file_digest(file, xxhash.xxh3_64).hexdigest())
    return " ".join(digests).encode()
