"""Writing a file or folder so that it is whole or absent, whenever the process dies."""

import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

DRAFT_PREFIX = ".draft-transloom-"
LAST_FILE = "config.json"  # a folder counts as a model once it has this, so it is moved in last
READ_AND_WRITE_BITS = 0o666
REPLACE_ATTEMPTS, SECONDS_BETWEEN_ATTEMPTS = 40, 0.25


@contextmanager
def written_atomically(path: Path) -> Iterator[Path]:
    """Yields a draft path to write to. If the block succeeds, the draft replaces `path`, and takes its permissions."""
    with _draft_folder(path.parent) as folder:
        draft = folder / path.name
        yield draft
        _flush_to_disk(draft)
        if path.is_file():
            shutil.copymode(path, draft)
        _replace(draft, path)


def write_text(path: Path, text: str) -> None:
    """Writes a text file atomically, in UTF-8 and with LF line ends on every system."""
    with written_atomically(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="\n")


@contextmanager
def filled_atomically(path: Path) -> Iterator[Path]:
    """Yields a draft folder to write files to. If the block succeeds, they appear in the folder `path`.

    A folder that exists already is filled file by file, and keeps its other files.
    """
    exists = path.is_dir()
    with _draft_folder(path if exists else path.parent) as folder:
        draft = folder / "draft"
        draft.mkdir()
        yield draft
        # safetensors makes its file private, whatever the umask. The new folder shows what the umask allows.
        file_mode = draft.stat().st_mode & READ_AND_WRITE_BITS
        files = sorted(draft.iterdir(), key=lambda file: file.name == LAST_FILE)
        for file in filter(Path.is_file, draft.rglob("*")):
            _flush_to_disk(file)
            file.chmod(file_mode)
        if exists:
            for file in files:
                _replace(file, path / file.name)
        else:
            _replace(draft, path)


def _replace(draft: Path, path: Path) -> None:
    """Renames a draft. Windows refuses that while another program, such as a virus scanner, has either file open."""
    for _ in range(REPLACE_ATTEMPTS - 1):
        try:
            draft.replace(path)
            return
        except PermissionError as error:
            if not hasattr(error, "winerror"):  # on other systems, waiting would not help
                raise
            time.sleep(SECONDS_BETWEEN_ATTEMPTS)
    draft.replace(path)


@contextmanager
def _draft_folder(parent: Path) -> Iterator[Path]:
    """Yields a temporary folder within `parent`, because a rename is atomic only within one filesystem."""
    parent.mkdir(parents=True, exist_ok=True)
    folder = parent / f"{DRAFT_PREFIX}{secrets.token_hex(4)}"
    # A draft is private until it has its final permissions. But on Windows a file from a private folder, such as
    # `tempfile` makes, would stay private wherever it is moved.
    folder.mkdir(mode=0o777 if os.name == "nt" else 0o700)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _flush_to_disk(file: Path) -> None:
    """Waits until the content is on disk. Otherwise a power cut could leave an empty file under the new name."""
    with file.open("r+b") as stream:
        os.fsync(stream.fileno())
