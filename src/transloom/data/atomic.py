"""Writing a file or folder so that it is whole or absent, whenever the process dies."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

DRAFT_PREFIX = ".draft-"


@contextmanager
def written_atomically(path: Path) -> Iterator[Path]:
    """Yields a path to write to. It lies beside `path`, because a rename is atomic only within one filesystem."""
    path.parent.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix=DRAFT_PREFIX, dir=path.parent))
    draft = folder / path.name
    try:
        yield draft
        for file in draft.iterdir() if draft.is_dir() else [draft]:
            with file.open("r+b") as stream:
                os.fsync(stream.fileno())
            if file != draft:  # safetensors makes its file private, and then other users cannot load the model
                file.chmod(draft.stat().st_mode & 0o666)
        if draft.is_file() and path.is_file():
            shutil.copymode(path, draft)
        if draft.is_dir() and path.is_dir():
            path.rename(folder / f"{path.name}.old")  # a rename cannot replace a folder
        draft.replace(path)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def write_text(path: Path, text: str) -> None:
    with written_atomically(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="\n")
