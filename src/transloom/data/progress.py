"""Progress on standard error: a bar in a terminal, and now and then a line in a log file."""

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
