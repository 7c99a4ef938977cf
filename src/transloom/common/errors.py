"""The one exception for mistakes that a user can cure, and the way a message names a setting."""

import os
import shlex
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import import_module
from typing import Any

# Takes a setting's name and a value, which may be None, and returns what the user would type for them.
Spelling = Callable[[str, object], str]

# These are torch's words for a lack of memory on a GPU, on a CPU, and on a CPU under Windows.
_OUT_OF_MEMORY_PHRASES = ("out of memory", "can't allocate memory", "not enough memory")


class InputError(ValueError):
    """The message names the cause and the cure. The command line prints it alone, and exits with status 2."""


def _as_in_python(name: str, value: object) -> str:
    return name if value is None else f"{name}={value!r}"


_spelling: ContextVar[Spelling] = ContextVar("spelling", default=_as_in_python)


def setting(name: str, value: object = None) -> str:
    """Returns a setting, and perhaps a value for it, as the user would type them. It is for use in messages.

    One setting has several spellings. `setting("data.remove_overlap", False)` is "--data.remove_overlap false" in the
    `fit` command, "--remove_overlap false" in the `corpus` command, and "data.remove_overlap=False" in Python.
    """
    return _spelling.get()(name, value)


@contextmanager
def spelling_settings(spelling: Spelling) -> Iterator[None]:
    """Within this context, messages name their settings in the given way."""
    token = _spelling.set(spelling)
    try:
        yield
    finally:
        _spelling.reset(token)


def is_out_of_memory(error: BaseException) -> bool:
    """Whether an exception says that memory has run out, and so is no sign of a damaged file or of faulty code."""
    if isinstance(error, RuntimeError):
        return any(phrase in str(error) for phrase in _OUT_OF_MEMORY_PHRASES)
    return isinstance(error, MemoryError)


def import_extra(module: str, extra: str) -> Any:
    """Imports a package that only some features need. If it is missing, the error says which extra installs it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f'This needs {module}, which did not load ({error}). In Transloom\'s folder: pip install ".[{extra}]"'
        ) from error


def command_line(*words: object) -> str:
    """Returns a command for a message, quoted so that it can be pasted into this system's shell."""
    texts = [str(word) for word in words]
    return subprocess.list2cmdline(texts) if os.name == "nt" else shlex.join(texts)
