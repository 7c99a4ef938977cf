"""Line breaks and tabs within a text. No model sees them, and its translation has them in the same places.

A tab counts as a break, because it parts the columns of a table.
"""

import regex

from transloom.text.sentences import Segment, indentation, join

# A tab, or whatever `str.splitlines` cuts at, with all the space around it.
_BREAK = regex.compile(r"((?<![\s\x1c-\x1f])[\s\x1c-\x1f]*?[\t-\r\x1c-\x1e\x85\u2028\u2029][\s\x1c-\x1f]*+)")


def split_into_rows(text: str) -> list[tuple[str, str]]:
    """Returns each row of a text, with the line break that comes before it. The first has none."""
    parts = ["", *_BREAK.split(text)]
    return list(zip(parts[::2], parts[1::2], strict=True))


def margins(text: str) -> tuple[str, str]:
    """Returns the line breaks or the indent that a text starts with, and the line breaks that it ends in."""
    rows = split_into_rows(text.lstrip("\ufeff"))
    (_, first_row), (last_break, last_row) = rows[0], rows[-1]
    start = indentation(text) if first_row or len(rows) == 1 else rows[1][0]
    return start, "" if last_row else last_break


def join_rows(segments: list[Segment], translations: list[str], lang: str | None) -> str:
    """Joins translations as `join` does, but adds no space before a segment that starts with a line break."""
    starts = [index for index, segment in enumerate(segments) if index == 0 or _BREAK.match(segment.before)]
    rows = zip(starts, [*starts[1:], None], strict=False)
    return "".join(join(segments[start:end], translations[start:end], lang) for start, end in rows)


def on_one_line(text: str) -> str:
    """Returns a text with spaces for its line breaks, for an output that has one line for each input."""
    lines = text.splitlines()
    if lines == [text]:
        return text
    return " ".join(line.strip(" ") for line in lines if line.strip())
