"""Progress on standard error: a bar in a terminal, and now and then a line in a log file."""

import logging
import os
import sys
from typing import Any

from tqdm import tqdm

REDRAW_EVERY_SECONDS = 0.2
LOG_EVERY_SECONDS = 30
QUIET_SECONDS = 2  # work that is done sooner shows no progress


class _ProgressLines(tqdm):
    """A progress bar for a log file. It prints a new line each time, where a terminal's bar would be redrawn."""

    monitor_interval = 0  # turns off tqdm's thread, which would print more often

    def display(self, msg: str | None = None, pos: int | None = None) -> None:
        if msg is None:  # tqdm passes a message only to erase the bar
            print(self, file=sys.stderr, flush=True)


def progress_bar(**options: Any) -> tqdm:
    """Returns a tqdm bar with these options, of the kind that suits standard error: a terminal, or a log file."""
    if sys.stderr.isatty():
        return tqdm(mininterval=REDRAW_EVERY_SECONDS, dynamic_ncols=True, **options)
    options["leave"] = False
    return _ProgressLines(mininterval=LOG_EVERY_SECONDS, ascii=" #", **options)


def progress(description: str, total: int | None = None, unit: str = "pairs", disable: bool = False) -> tqdm:
    """Returns a progress bar that appears only if the work takes a while, and goes when it is done."""
    return progress_bar(
        desc=description, total=total, unit=f" {unit}", delay=QUIET_SECONDS, leave=False, disable=disable
    )


class _AboveProgressBars(logging.Handler):
    """Writes log messages to standard error, without breaking a progress bar that is being drawn."""

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        if record.levelno >= logging.WARNING:
            message = f"warning: {message}"
        if sys.stderr.isatty():
            tqdm.write(message, file=sys.stderr)
        else:
            print(message, file=sys.stderr)


def show_log() -> None:
    """Sends Transloom's log to standard error. Call it before the Hugging Face libraries are imported."""
    logger = logging.getLogger("transloom")
    logger.handlers = [_AboveProgressBars()]
    logger.propagate = False
    logger.setLevel(logging.INFO)
    # The libraries' own bars would flash by for every cached step.
    os.environ.setdefault("HF_DATASETS_DISABLE_PROGRESS_BARS", "1")
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
