"""Packages that only some features need."""

from importlib import import_module
from typing import Any

from transloom.text.errors import InputError


def import_extra(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f'This needs {module}, which did not load ({error}). In Transloom\'s folder: pip install ".[{extra}]"'
        ) from error
