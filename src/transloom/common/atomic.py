"""Writing a file or folder so that it is whole or absent, whenever the process dies."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

DRAFT_PREFIX = ".draft-transloom-"
LAST_FILE = "config.json"  # a folder counts as a model once it has this


@contextmanager
def written_atomically(path: Path) -> Iterator[Path]:
    """Yields a path to write a file to."""
    with _draft_folder(path.parent) as folder:
        draft = folder / path.name
        yield draft
        _flush(draft)
        if path.is_file():
            shutil.copymode(path, draft)
        draft.replace(path)


@contextmanager
def filled_atomically(path: Path) -> Iterator[Path]:
    """Yields a folder to write files to. A folder that exists at `path` is filled, and keeps its other files."""
    exists = path.is_dir()
    with _draft_folder(path if exists else path.parent) as folder:
        draft = folder / "draft"
        draft.mkdir()
        yield draft
        files = sorted(draft.iterdir(), key=lambda file: file.name == LAST_FILE)
        for file in files:
            _flush(file)
            file.chmod(draft.stat().st_mode & 0o666)  # safetensors makes its file private, whatever the umask
        if exists:
            for file in files:
                file.replace(path / file.name)
        else:
            draft.replace(path)


@contextmanager
def _draft_folder(parent: Path) -> Iterator[Path]:
    """A draft lies near its place, because a rename is atomic only within one filesystem."""
    parent.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix=DRAFT_PREFIX, dir=parent))
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _flush(file: Path) -> None:
    with file.open("r+b") as stream:
        os.fsync(stream.fileno())


def write_text(path: Path, text: str) -> None:
    with written_atomically(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="\n")
