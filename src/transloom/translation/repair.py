"""A translation that has marks for its spans, and the last repairs that make those spans certain."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import regex

from transloom.text.spans import MARK, Span
from transloom.text.writing_systems import UNSPACED, is_spaced_letter

_WORD = regex.compile(rf"[{UNSPACED}]|[^\W{UNSPACED}]+(?:['’.-][^\W{UNSPACED}]+)*")
_TIGHT = regex.compile(rf"[{UNSPACED}\u3000-\u303f\uff00-\uffef]")
_ENDS_ADDRESS = regex.compile(rf"""[.,;:!?']*(?:$|[\s)\]<>"\p{{Pi}}\p{{Pf}}{MARK}\u3000-\u303f\uff00-\uffef])""")
_NEIGHBOUR = rf"[{UNSPACED}]{{1,2}}|[^\W{UNSPACED}]+"
_NEXT_WORD, _LAST_WORD = regex.compile(rf"\s*(?:{_NEIGHBOUR})"), regex.compile(rf"(?r)(?:{_NEIGHBOUR})\s*")
_ADDRESSES = ("url", "email")
_SET_APART = ("role", "code", *_ADDRESSES)  # even from Chinese, or a parser would not see where they end


class Place(NamedTuple):
    """Of a span in its source sentence."""

    share: float  # of the letters, that come before it
    before: str  # the character, or a space at an end
    after: str

    @classmethod
    def of(cls, text: str, index: int) -> "Place":
        letters = [sum(map(str.isalnum, part)) for part in (text[:index], text)]
        padded = f" {text} "
        return cls(letters[0] / max(1, letters[1]), padded[index], padded[index + 2])


@dataclass
class Draft:
    text: str = ""
    spans: list[Span] = field(default_factory=list)  # one for each mark

    def append(self, part: str | Span) -> None:
        if isinstance(part, Span):
            self.replace(len(self.text), len(self.text), part)
        else:
            self.text += part.lstrip(" ") if self.text.endswith(" ") else part

    def replace(self, start: int, end: int, span: Span | None) -> None:
        before, after = self.text[:start], self.text[end:]
        if span:
            self.spans.insert(before.count(MARK), span)
        self.text = before + MARK + after if span else before.removesuffix(" ") + after

    def insert(self, span: Span, place: Place) -> None:
        """Between two words, as far through the translation as it stood through the source."""
        words = list(_WORD.finditer(self.text))
        count = round(place.share * len(words))
        follows_word = count == len(words) or (span.tag and not span.opens)
        index = 0 if not count else words[count - 1].end() if follows_word else words[count].start()
        # After those that were put here before it.
        index += len(self.text[index:]) - len(self.text[index:].lstrip(MARK))
        self.replace(index, index, span)

    def put_in_order(self, source: list[Span]) -> list[Span]:
        """Formats without names keep their order, and tags their nesting. Returns those that had to move."""
        moved = self._reorder([span for span in source if span.is_positional])
        tags = [span for span in source if span.tag]
        if _left_open(self.spans) != _left_open(tags):
            moved += self._reorder(tags)
        return moved

    def _reorder(self, ordered: list[Span]) -> list[Span]:
        indices, moved = [index for index, span in enumerate(self.spans) if span in ordered], []
        for index, span in zip(indices, ordered, strict=True):
            moved += [span] * (self.spans[index].text != span.text)
            self.spans[index] = span
        return moved

    def fill_empty_tags(self, had_words: set[Span]) -> list[Span]:
        """A link with no text cannot be seen, so such a pair takes in a word beside it. Returns those pairs."""
        between, emptied = self.text.split(MARK), []
        for index, (span, following) in enumerate(pairwise(self.spans), start=1):
            if span in had_words and following.tag and not following.opens and not between[index].strip():
                emptied.append(span)
                if word := _NEXT_WORD.match(between[index + 1]):
                    between[index : index + 2] = between[index] + word[0], between[index + 1][word.end() :]
                elif word := _LAST_WORD.match(between[index - 1]):
                    between[index - 1 : index + 1] = between[index - 1][: word.start()], word[0].rstrip()
        self.text = MARK.join(between)
        return emptied

    def filled(self, places: dict[Span, Place]) -> str:
        between = self.text.strip().split(MARK)
        _keep_spaces_outside_tags(between, self.spans, places)
        text = between[0]
        for index, (span, after) in enumerate(zip(self.spans, between[1:], strict=True)):
            own, place = span.translation or span.text, places[span]
            if span.kind == "term":
                own = own[0].upper() + own[1:] if not text and span.text[0].isupper() and own.islower() else own
                text = text.rstrip(" ") if _TIGHT.match(text.rstrip(" ")[-1:]) and _TIGHT.match(own) else text
                after = after.lstrip(" ") if _TIGHT.match(after.lstrip(" ")) and _TIGHT.match(own[-1]) else after
            if not span.tag:
                follows_span = index > 0 and not between[index] and not self.spans[index - 1].tag
                touches = follows_span and place.before != MARK and span.kind != "term"
                text += " " * (touches or _runs_together(span, own[0], text[-1:], place.before))
                ends_badly = span.kind in _ADDRESSES and not _ENDS_ADDRESS.match(after)
                after = " " * (ends_badly or _runs_together(span, own[-1], after[:1], place.after)) + after
            text += own + after
        return text.strip()


def _left_open(spans: list[Span]) -> list[tuple[str, bool]]:
    """The tags that remain once each opening tag has cancelled the closing one that directly follows it."""
    stack: list[tuple[str, bool]] = []
    for name, opens in filter(None, (span.tag for span in spans)):
        if not opens and stack[-1:] == [(name, True)]:
            stack.pop()
        else:
            stack.append((name, opens))
    return stack


def _keep_spaces_outside_tags(between: list[str], spans: list[Span], places: dict[Span, Place]) -> None:
    """Unless the source has them inside."""
    for index, span in reversed(list(enumerate(spans))):
        if span.opens and places[span].after != " " and between[index + 1].startswith(" "):
            between[index : index + 2] = between[index].rstrip(" ") + " ", between[index + 1].lstrip(" ")
    for index, span in enumerate(spans):
        if span.tag and not span.opens and places[span].before != " " and between[index].endswith(" "):
            between[index : index + 2] = between[index].rstrip(" "), " " + between[index + 1].lstrip(" ")


def _runs_together(span: Span, edge: str, neighbour: str, neighbour_in_source: str) -> bool:
    if span.kind == "term":
        return is_spaced_letter(edge) and is_spaced_letter(neighbour)
    joined_in_source = is_spaced_letter(neighbour_in_source)
    return not joined_in_source and (neighbour.isalnum() if span.kind in _SET_APART else is_spaced_letter(neighbour))
