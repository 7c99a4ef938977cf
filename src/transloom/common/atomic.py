"""Writing a file or folder so that it is whole or absent, whenever the process dies."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

DRAFT_PREFIX = ".draft-transloom-"
LAST_FILE = "config.json"  # a folder counts as a model once it has this, so it is moved in last
READ_AND_WRITE_BITS = 0o666


@contextmanager
def written_atomically(path: Path) -> Iterator[Path]:
    """Yields a draft path to write to. If the block succeeds, the draft replaces `path`, and takes its permissions."""
    with _draft_folder(path.parent) as folder:
        draft = folder / path.name
        yield draft
        _flush_to_disk(draft)
        if path.is_file():
            shutil.copymode(path, draft)
        draft.replace(path)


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
        for file in files:
            _flush_to_disk(file)
            file.chmod(file_mode)
        if exists:
            for file in files:
                file.replace(path / file.name)
        else:
            draft.replace(path)


@contextmanager
def _draft_folder(parent: Path) -> Iterator[Path]:
    """Yields a temporary folder within `parent`, because a rename is atomic only within one filesystem."""
    parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=DRAFT_PREFIX, dir=parent, ignore_cleanup_errors=True) as folder:
        yield Path(folder)


def _flush_to_disk(file: Path) -> None:
    """Waits until the content is on disk. Otherwise a power cut could leave an empty file under the new name."""
    with file.open("r+b") as stream:
        os.fsync(stream.fileno())
