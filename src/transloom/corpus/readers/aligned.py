"""Two text files in which line N of one translates line N of the other."""

from collections.abc import Iterator
from itertools import zip_longest

from transloom.common.errors import InputError
from transloom.common.files import File

from ..settings import ReadSettings
from .pair import Pair, without_errors


def read_aligned(sources: File, targets: File, settings: ReadSettings) -> Iterator[Pair]:
    lines = zip_longest(sources.lines(settings.encoding), targets.lines(settings.encoding))
    for number, (source, target) in enumerate(lines, start=1):
        if source is not None and target is not None:
            yield without_errors(Pair(source, target, number), settings)
        elif (source or target or "").strip():  # blank lines at the end of one file shift nothing
            counts = [sum(1 for _ in file.lines(settings.encoding)) for file in (sources, targets)]
            raise InputError(
                f"Aligned files must have the same number of lines, but {sources} has {counts[0]} "
                f"and {targets} has {counts[1]}."
            )
