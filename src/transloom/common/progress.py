"""Progress on standard error: a bar in a terminal, and now and then a line in a log file."""

import logging
import os
import sys
from typing import Any

from tqdm import tqdm

LOG_EVERY_SECONDS = 30


class _Lines(tqdm):
    monitor_interval = 0

    def display(self, msg: str | None = None, pos: int | None = None) -> None:
        if msg is None:
            print(self, file=sys.stderr, flush=True)


def progress_bar(**options: Any) -> tqdm:
    if sys.stderr.isatty():
        return tqdm(mininterval=0.2, dynamic_ncols=True, **options)
    return _Lines(mininterval=LOG_EVERY_SECONDS, ascii=" #", **options | {"leave": False})


def progress(description: str, total: int | None = None, unit: str = "pairs", disable: bool = False) -> tqdm:
    """Shows only when the work takes a while."""
    return progress_bar(desc=description, total=total, unit=f" {unit}", delay=2, leave=False, disable=disable)


class _AboveProgressBars(logging.Handler):
    """Writes log messages to standard error, without breaking a progress bar that is being drawn."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        write: Any = tqdm.write if sys.stderr.isatty() else print
        write(prefix + record.getMessage(), file=sys.stderr)


def show_log() -> None:
    """Sends Transloom's log to standard error. Call it before the Hugging Face libraries are imported."""
    logger = logging.getLogger("transloom")
    logger.handlers = [_AboveProgressBars()]
    logger.propagate = False
    logger.setLevel(logging.INFO)
    # The libraries' own bars would flash by for every cached step.
    os.environ.setdefault("HF_DATASETS_DISABLE_PROGRESS_BARS", "1")
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
