"""Text that was broken into lines in mid-sentence: recognising it, joining it, and breaking its translation again."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate, pairwise
from statistics import median_high

import regex

from .spans import MARK, SpanFinder
from .writing_systems import UNSPACED, width

# A text is judged by so many of its first lines.
HEAD_LINES = 1000
# People wrap at a column in this range. Longer lines are whole sentences, and shorter ones are lists or verse.
MIN_COLUMN, MAX_COLUMN = 30, 132
# A line counts as full if the next word would take it past this share of the column. Editors differ on the exact rule.
FULL_SHARE = 0.9
MAX_SPREAD = 1.23  # the column is at most so many times the median length of a broken line
# A break is open if no stop comes before it. In wrapped prose, at least these shares of the open breaks follow a full
# line, and go on in lower case. The full lines are also a share of all lines, and few lines are far longer than they.
MIN_FULL_SHARE, MIN_RUNNING_SHARE = 0.5, 0.25
MIN_SHARE_OF_ALL, MAX_LONGER_SHARE = 0.2, 0.1
MIN_CASELESS_BREAKS = 4  # a script without capitals shows no start in mid-sentence, so fewer prove nothing there

_WIDE = rf"[{UNSPACED}\u3000-\u303f\uff00-\uffef]"
_WIDE_CHARACTER = regex.compile(_WIDE)
_FIRST_WORD = regex.compile(rf"{_WIDE}|\S+")
_FINAL_STOP = regex.compile(r"""(?r)[\p{Sentence_Terminal}…:：]["'\p{Pi}\p{Pf}\p{Pe}]{0,3}""")
_INNER_STOP = regex.compile(r"\p{Ll}[.!?] +\p{Lu}|[。！？]\w")
_LIST_ITEM = regex.compile(r"\s*(?:[-*+•>#|]|\d{1,3}[.)]|\(?[a-z]\))\s")
_SPACE = regex.compile(r"(?<=\S) +(?=[^\s:;!?»])")  # French has a space before these marks, but no line starts with one
_AFTER_WIDE_PUNCTUATION = regex.compile(rf"(?<=[，。、；：！？][”’」』）]*+)(?=[\w“‘「『（<{MARK}])")
_BETWEEN_WIDE_LETTERS = regex.compile(rf"(?<=[{UNSPACED}])(?=[\p{{Han}}\p{{Katakana}}])")
_ENDS_A_CLAUSE = regex.compile(r"(?r)\p{Terminal_Punctuation}\s*")
# A break after a comma or a stop wins against one that is nearer the ideal place by up to this share of a line.
CLAUSE_PREFERENCE = 0.3


def columns(line: str) -> int:
    """Returns how wide a line is on a screen, where a Chinese character takes two columns."""
    line = line.rstrip()
    return len(line) + len(_WIDE_CHARACTER.findall(line))


def ends_with_stop(line: str) -> bool:
    return bool(_FINAL_STOP.match(line.rstrip()))


def wrap_column(lines: Sequence[str]) -> int | None:
    """Returns the column at which a text is plainly hard-wrapped, or None if its lines stand by themselves.

    A file of sentences can have lines of one length too, and can lack stops. But those do not start in lower case
    after a full line, while its other lines end in stops.
    """
    lines = [line[: 2 * MAX_COLUMN] for line in lines[:HEAD_LINES]]  # more of a line would tell nothing new
    breaks = [(line, after) for line, after in pairwise(lines) if line.strip() and after.strip()]
    open_breaks = [(line, after) for line, after in breaks if not ends_with_stop(line)]
    running = [columns(line) for line, after in open_breaks if _starts_in_mid_sentence(after)]
    if not running or not any(ends_with_stop(line) or _INNER_STOP.search(line) for line in lines):
        return None
    # The column is that of the longest of the usual lines. One that is far longer may hold a link.
    usual = median_high(running)
    column = max(length for length in running if length <= MAX_SPREAD * usual)
    full = sum(runs_on(line, after, column) and columns(line) <= column for line, after in open_breaks)
    longer = sum(columns(line) > column / FULL_SHARE and len(words(line, cuts_chinese=True)) > 1 for line in lines)
    signs = [
        MIN_COLUMN <= column <= MAX_COLUMN,
        full >= MIN_FULL_SHARE * len(open_breaks),
        len(running) >= MIN_RUNNING_SHARE * len(open_breaks),
        full >= MIN_SHARE_OF_ALL * len(breaks),
        longer <= MAX_LONGER_SHARE * full,
        full >= MIN_CASELESS_BREAKS or any(after.lstrip()[0].islower() for _, after in open_breaks),
    ]
    return column if all(signs) else None


def _starts_in_mid_sentence(line: str) -> bool:
    first = line.lstrip()[:1]
    return first.isalpha() and not first.isupper()


def runs_on(line: str, following: str, column: int) -> bool:
    """Returns whether a line was broken only because the next word did not fit. A table's rows and a list's are not."""
    word = _FIRST_WORD.search(following)
    if not word or not line.strip() or _LIST_ITEM.match(following) or "\t" in line.strip() + following.strip():
        return False
    has_words = any(map(str.isalpha, line)) and any(map(str.isalnum, following))
    return has_words and columns(line) + 1 + columns(word[0]) > FULL_SHARE * column


def space_between(before: str, after: str) -> str:
    """Returns what a line break in mid-sentence stands for: a space, or nothing between Chinese characters."""
    return "" if _WIDE_CHARACTER.match(before[-1:]) and _WIDE_CHARACTER.match(after[:1]) else " "


def unwrap(lines: Sequence[str]) -> str:
    """Returns some lines as one."""
    lines = [line.strip() for line in lines]
    return lines[0] + "".join(space_between(before, after) + after for before, after in pairwise(lines))


def words(text: str, cuts_chinese: bool = False) -> list[str]:
    """Returns a text in the pieces between which a line may break, each with the space after it.

    No break falls inside a link, a field or a tag. Chinese does not show where its words end, so it breaks only after
    punctuation, unless `cuts_chinese` lets it break anywhere, as running text does.
    """
    patterns = [_SPACE, _AFTER_WIDE_PUNCTUATION] + ([_BETWEEN_WIDE_LETTERS] if cuts_chinese else [])
    offsets = {match.end() for pattern in patterns for match in pattern.finditer(text)}
    for span in SpanFinder().find(text):
        offsets.difference_update(range(span.start + 1, span.end))
    return [text[start:end] for start, end in pairwise(sorted({0, *offsets, len(text)}))]


def share_out(pieces: Sequence[str], weights: Sequence[int]) -> list[str]:
    """Returns a line for each weight, with about that share of the pieces. If those run out, the rest are empty."""
    ends = list(accumulate(width(piece) for piece in pieces))
    count = min(len(weights), len(pieces))
    if count == 0:
        return [""] * len(weights)
    total_weight, line_width = max(1, sum(weights[:count])), ends[-1] / count

    def cost(cut: int, ideal: float) -> float:
        ends_clause = _ENDS_A_CLAUSE.match(pieces[cut - 1])
        return abs(ends[cut - 1] - ideal) - (CLAUSE_PREFERENCE * line_width if ends_clause else 0)

    cuts = [0]
    for index, weight in enumerate(accumulate(weights[: count - 1]), start=1):
        ideal = ends[-1] * weight / total_weight
        earliest, latest = cuts[-1] + 1, len(pieces) - (count - index)  # so that each line gets a piece
        nearest = min(max(bisect_left(ends, ideal) + 1, earliest), latest)
        nearby = range(max(earliest, nearest - 3), min(latest, nearest + 3) + 1)
        cuts.append(min((cost(cut, ideal), cut) for cut in nearby)[1])
    lines = ["".join(pieces[start:end]).strip() for start, end in pairwise([*cuts, len(pieces)])]
    return lines + [""] * (len(weights) - count)
