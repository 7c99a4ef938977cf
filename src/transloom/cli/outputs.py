"""Where a command's results go, and which files they may not replace.

An output is given by its name. None and "-" both stand for standard output.
"""

import json
import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from fnmatch import fnmatch
from pathlib import Path
from typing import IO, Any

from transloom.common.atomic import written_atomically
from transloom.common.errors import InputError
from transloom.common.files import File
from transloom.corpus.settings import ReadSettings
from transloom.storage.run_folder import RunFolder
from transloom.translation.document_formats import FORMATS, format_of, is_localisation

# A folder that has both markers holds a model, ours or not. The patterns match the files that a model needs.
_MODEL_MARKERS = ["config.json", "tokenizer_config.json"]
_MODEL_FILES = [
    "*config.json",
    "tokenizer.json",
    "*vocab*.json",
    "*.safetensors",
    "*.bin",
    "*.spm",
    "*.py",
    "README.md",
]
# JSON allows these line separators bare, but many readers of JSON Lines would end the row at them.
_LINE_SEPARATOR_ESCAPES = str.maketrans({"\u0085": r"\u0085", "\u2028": r"\u2028", "\u2029": r"\u2029"})


def print_json(value: Any) -> None:
    print(json.dumps(value, ensure_ascii=False, indent=2))


def json_line(value: Any) -> str:
    """Returns a value as one row of JSON Lines, without the line end."""
    return json.dumps(value, ensure_ascii=False).translate(_LINE_SEPARATOR_ESCAPES)


@contextmanager
def output_to(name: str | None) -> Iterator[IO[str]]:
    """Opens an output for text. A file is replaced only when the new one is complete, so a failure loses nothing."""
    if name is None or name == "-":
        yield sys.stdout
        return
    check_output(name)
    path = Path(name).expanduser()
    if is_pipe_or_device(path):
        with path.open("w", encoding="utf-8", newline="\n") as stream:
            yield stream
    else:
        with written_atomically(path.resolve()) as draft, draft.open("w", encoding="utf-8", newline="\n") as stream:
            yield stream


def is_pipe_or_device(path: Path) -> bool:
    """Returns whether something is there that is no ordinary file, and so can only be written to, never replaced."""
    return path.exists() and not path.is_file()


def check_output(output: str | None, inputs: Iterable[str | Path | IO[str]] = ()) -> None:
    """Refuses an output that is one of the inputs, belongs to a run or a model, or is read-only."""
    if output is None or output == "-":
        # The shell may have redirected it to an input.
        _refuse_input_as_output("Standard output", _file_status(sys.stdout), inputs)
        return
    if output.endswith(("/", os.sep)):
        raise InputError(f"{output} names a folder. Give a file.")
    if output.lower().endswith(".gz"):
        raise InputError(f"An output is not compressed, so {output} would be misnamed. Leave out the .gz.")
    _refuse_file_of_run_or_model(Path(output).expanduser())
    status = _file_status(output)
    if status is not None:
        # The mode is checked too, because `os.access` lets the administrator write anything.
        has_write_bit = status.st_mode & (stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH)
        if not (has_write_bit and os.access(Path(output).expanduser(), os.W_OK)):
            raise InputError(f"{output} is read-only. Choose another name, or make it writable.")
    _refuse_input_as_output(output, status, inputs)


def refuse_localisation_file(output: str) -> None:
    """Refuses a PO or XLIFF name for an output of another kind, because that file may hold a person's translations."""
    if is_localisation(format_of(Path(output).suffix.lower())):
        raise InputError(f"{output} is named as a PO or XLIFF file, which only translate writes. Choose another name.")


def has_content(file: File | None) -> bool:
    return file is not None and file.path.is_file() and file.path.stat().st_size > 0


def protect_translations(
    output: File | None, input_file: File | None, written_format: str, settings: ReadSettings
) -> None:
    """Refuses to replace a file that may hold people's translations, unless what is written keeps them."""
    if not output or not has_content(output):
        return
    named_format = format_of(output.suffix) or written_format
    if FORMATS[named_format].is_keyed and not FORMATS[written_format].is_keyed:
        raise InputError(f"{output} may hold people's translations, which would be lost. Choose another name.")
    stored_format = named_format if is_localisation(named_format) else written_format
    if is_localisation(stored_format):
        from transloom.documents.localisation import refuse_to_lose_reviews  # lines must work without documents/

        refuse_to_lose_reviews(output, input_file if stored_format == written_format else None, stored_format, settings)


def _refuse_input_as_output(name: str, status: os.stat_result | None, inputs: Iterable[str | Path | IO[str]]) -> None:
    """Refuses an output with this status if it is the same file as an input, by whatever path or link."""
    if status is None:
        return
    for input_file in inputs:
        input_status = _file_status(input_file)
        if input_status is not None and os.path.samestat(status, input_status):
            raise InputError(
                f"{name} is one of this command's inputs, which would be lost or spoilt. Choose another file."
            )


def _file_status(file: str | Path | IO[str]) -> os.stat_result | None:
    """Returns the status of an ordinary file. Whatever is missing or is no such file has nothing to lose: None."""
    try:
        status = Path(file).expanduser().stat() if isinstance(file, str | Path) else os.fstat(file.fileno())
    except OSError:
        return None
    return status if stat.S_ISREG(status.st_mode) else None


def _refuse_file_of_run_or_model(output: Path) -> None:
    # If the output is a link, both the link itself and the file that it leads to count.
    for path in (output.parent.resolve() / output.name, output.resolve()):
        for folder in path.parents:
            if RunFolder(folder).owns(path):
                raise InputError(f"{output} belongs to the run {folder}, which needs it. Choose another name.")
        if _is_model_file(path):
            raise InputError(f"{output} belongs to the model {path.parent}, which needs it. Choose another name.")


def _is_model_file(path: Path) -> bool:
    has_model_name = any(fnmatch(path.name, pattern) for pattern in _MODEL_FILES)
    return has_model_name and all((path.parent / marker).is_file() for marker in _MODEL_MARKERS)
