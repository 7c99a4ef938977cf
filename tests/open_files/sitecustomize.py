"""Fails a test if Transloom renames or deletes a file that it has open, which Windows would refuse.

conftest.py puts this folder on the path of every Python that a test starts, and Python then imports this file.
"""

import os
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path

_STANDARD_LIBRARY = sysconfig.get_path("stdlib")


def _is_asked_for_by_transloom():
    """Libraries have code of their own for Windows, so what they do here says nothing about it."""
    frame = sys._getframe(2)
    while frame and frame.f_code.co_filename.startswith((_STANDARD_LIBRARY, "<frozen")):
        if "site-packages" in frame.f_code.co_filename:
            break
        frame = frame.f_back
    return frame is not None and frame.f_globals.get("__name__", "").startswith("transloom.")


def _open_files():
    mappings = Path("/proc/self/maps").read_text("utf-8", "surrogateescape").splitlines()
    paths = {line.split(maxsplit=5)[-1] for line in mappings}
    for descriptor in Path("/proc/self/fd").iterdir():
        with suppress(OSError):
            if descriptor.is_file():
                paths.add(str(descriptor.readlink()))
    return paths


def refuse_open_files(event, arguments):
    if event not in ("os.rename", "os.remove", "shutil.rmtree") or not _is_asked_for_by_transloom():
        return
    open_files = _open_files()
    for name in arguments[:2] if event == "os.rename" else arguments[:1]:
        path = os.path.realpath(name)
        for file in open_files:
            if file == path or file.startswith(f"{path}/"):
                raise AssertionError(f"Windows would refuse {event} on {path}, because {file} is open.")


if sys.platform == "linux":
    sys.addaudithook(refuse_open_files)
