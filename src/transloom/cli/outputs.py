"""Where a command's results go, and which files they may not replace."""

import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatch
from pathlib import Path
from typing import IO

from transloom.common.atomic import written_atomically
from transloom.common.errors import InputError

LOCALISATION_FORMATS = {".po": "po", ".pot": "po", ".xlf": "xliff", ".xliff": "xliff", ".sdlxliff": "xliff"}
# For each kind of folder that we write: the files that show it to be one, and patterns for all of its own.
_OWN_FILES = {
    "run": (
        ["run.json", "config.yaml"],
        ["run.json", "config.yaml", "corpus.json", "metrics.json", "metrics.csv", "test_translations.txt",
         "checkpoints/*.ckpt", "splits/*.jsonl", "splits/*.npy", "splits/*.arrow", "wandb/*"],
    ),
    "model": (
        ["config.json", "tokenizer_config.json"],
        ["*config.json", "tokenizer.json", "*vocab*.json", "*.safetensors", "*.bin", "*.spm", "*.py", "README.md"],
    ),
}  # fmt: skip


def check_output(output: str | None, inputs: Iterable[str | Path | IO[str]] = ()) -> None:
    """Refuses an output, a file or standard output, whose writing would destroy something."""
    if output is None or output == "-":
        name, status = "Standard output", _file_status(sys.stdout)
    else:
        name, status = output, _file_status(output)
        _refuse_own_file(Path(output).expanduser())
        # The mode too, because the administrator may write anything.
        if status and not (status.st_mode & 0o222 and os.access(Path(output).expanduser(), os.W_OK)):
            raise InputError(f"{output} is read-only. Choose another name, or make it writable.")
    for other in inputs:
        if status and (its_status := _file_status(other)) and os.path.samestat(status, its_status):
            raise InputError(
                f"{name} is one of this command's inputs, which would be lost or spoilt. Choose another file."
            )


def refuse_localisation_file(output: str) -> None:
    """For the commands that write no PO or XLIFF. Such a file may hold a person's translations."""
    if Path(output).suffix.lower() in LOCALISATION_FORMATS:
        raise InputError(f"{output} is named as a PO or XLIFF file, which only translate writes. Choose another name.")


def _file_status(file: str | Path | IO[str]) -> os.stat_result | None:
    """Returns None for what is missing or no ordinary file, and so has nothing to lose."""
    with suppress(OSError):
        status = Path(file).expanduser().stat() if isinstance(file, str | Path) else os.fstat(file.fileno())
        if stat.S_ISREG(status.st_mode):
            return status
    return None


def _refuse_own_file(output: Path) -> None:
    for path in (output.parent.resolve() / output.name, output.resolve()):
        for kind, (signs, patterns) in _OWN_FILES.items():
            for folder in path.parents if kind == "run" else [path.parent]:
                is_own = any(fnmatch(path.relative_to(folder).as_posix(), pattern) for pattern in patterns)
                if is_own and all((folder / sign).is_file() for sign in signs):
                    raise InputError(f"{output} belongs to the {kind} {folder}, which needs it. Choose another name.")


@contextmanager
def output_to(name: str | None) -> Iterator[IO[str]]:
    """A file is replaced only when the new one is whole, so a failure loses nothing."""
    if name is None or name == "-":
        yield sys.stdout
        return
    check_output(name)
    path = Path(name).expanduser()
    if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
        with path.open("w", encoding="utf-8", newline="\n") as stream:
            yield stream
    else:
        with written_atomically(path.resolve()) as draft, draft.open("w", encoding="utf-8", newline="\n") as stream:
            yield stream
