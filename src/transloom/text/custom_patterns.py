"""The regular expressions that a user protects. They may come with a downloaded model, so they are not trusted."""

import time
from collections.abc import Iterable

import regex

from transloom.common.errors import InputError

MAX_SECONDS = 2.0  # for all the patterns together, on one text
# The regex package writes out the least number of each repeat, so compiling `((a{999}){999}){999}` would fill the
# memory. This bounds the length of all the patterns together, once they are written out.
MAX_WRITTEN_OUT_LENGTH = 500_000

_REPEAT = regex.compile(r"(?P<group>\))?(?:\+|\{(?P<least>\d++))")
# Under the flag x, spaces and comments may stand anywhere, even inside a count.
_VERBOSE_FLAG = regex.compile(r"\(\?[a-wyzA-Z01]*+x")


class CustomPatterns:
    """Finds the matches of some patterns. It refuses a pattern that is faulty, too large or too slow."""

    def __init__(self, patterns: Iterable[str]) -> None:
        self._patterns = []
        length = 0
        for pattern in patterns:
            if _VERBOSE_FLAG.search(pattern):
                raise InputError(f"The pattern {pattern!r} has the flag x. Write it without that, on one line.")
            length += _written_out_length(pattern)
            if length > MAX_WRITTEN_OUT_LENGTH:
                raise InputError(f"The pattern {pattern!r} is too large. Split it up, or write + for a large count.")
            try:
                self._patterns.append(regex.compile(pattern))
            except (regex.error, RecursionError) as error:
                raise InputError(f"The pattern {pattern!r} is not a valid regular expression: {error}.") from None

    def find(self, text: str) -> list[tuple[int, int]]:
        """Returns the start and the end of each match that is not empty, pattern by pattern."""
        deadline = time.monotonic() + MAX_SECONDS
        found = []
        for pattern in self._patterns:
            seconds_left = max(0.0, deadline - time.monotonic())  # a negative timeout would mean none
            try:
                found += [match.span() for match in pattern.finditer(text, timeout=seconds_left) if match[0]]
            except (TimeoutError, MemoryError):
                raise InputError(
                    f"The protected pattern {pattern.pattern!r} takes too long on the text that starts with "
                    f"{text[:40]!r}. Write it with no repeat inside a repeat. If it came with the model, mend or "
                    "remove it under protected_patterns in the model's config.json."
                ) from None
        return found


def _written_out_length(pattern: str) -> int:
    """Returns an upper bound on a pattern's length once its repeats are written out, as if all its groups nested."""
    group_copies = most_copies = 1
    for repeat in _REPEAT.finditer(pattern):
        digits = (repeat["least"] or "1").lstrip("0")
        copies = int(digits[:9] or 0) + 1
        if repeat["group"]:
            group_copies = min(group_copies * copies, MAX_WRITTEN_OUT_LENGTH)
        else:
            most_copies = max(most_copies, copies)
    return len(pattern) * group_copies * most_copies
