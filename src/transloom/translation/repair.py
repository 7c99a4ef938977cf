"""Repairs that give a translation every span, in a valid order and with the right spaces, whatever a model wrote."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import regex

from transloom.text.spans import ADDRESS_KINDS, MARK, Span, Tag
from transloom.text.writing_systems import UNSPACED, is_spaced_letter

_WIDE_PUNCTUATION = r"\u3000-\u303f\uff00-\uffef"  # for a character class
_TAKES_NO_SPACE = regex.compile(rf"[{UNSPACED}{_WIDE_PUNCTUATION}]")
# Where a script puts no spaces between words, each character counts as a word.
_WORD = regex.compile(rf"[{UNSPACED}]|[^\W{UNSPACED}]+(?:(?:['’.-]|(?<=\d)[,:/])[^\W{UNSPACED}]+)*")
# An empty pair of tags takes in one word, which in such a script is up to two characters.
_WORD_FOR_TAGS = rf"[{UNSPACED}]{{1,2}}|[^\W{UNSPACED}]+"
_FIRST_WORD = regex.compile(rf"\s*(?:{_WORD_FOR_TAGS})")
_LAST_WORD = regex.compile(rf"(?r)(?:{_WORD_FOR_TAGS})\s*")  # (?r) matches backwards from the end
# The text that may follow an address without being read as a part of it.
_AFTER_ADDRESS = regex.compile(rf"""[.,;:!?']*(?:$|[\s)\]<>"\p{{Pi}}\p{{Pf}}{MARK}{_WIDE_PUNCTUATION}])""")
_MARKS_AFTER_STOP = regex.compile(rf"(?r)(?<=\p{{Sentence_Terminal}})[ {MARK}]++")

# These need a space even beside Chinese, or a parser would not see where they end.
_ALWAYS_SPACED_KINDS = ("role", "code", "handle", "path", *ADDRESS_KINDS)


class SourcePosition(NamedTuple):
    """Where a span stands in its source sentence. The sentence's two ends count as spaces."""

    fraction: float  # the share of the sentence's letters and digits that come before the span
    character_before: str
    character_after: str
    is_last: bool  # whether not even a stop comes after the span

    @classmethod
    def of_mark(cls, text: str, index: int) -> "SourcePosition":
        """Returns the position of the mark at `index` of a masked text."""
        letters_before = sum(map(str.isalnum, text[:index]))
        letters = sum(map(str.isalnum, text))
        padded = f" {text} "
        return cls(letters_before / max(1, letters), padded[index], padded[index + 2], index == len(text) - 1)


@dataclass
class MaskedTranslation:
    """A translation under repair. Its text has a mark for each span, so that no repair can cut into a span."""

    text: str = ""
    spans: list[Span] = field(default_factory=list)  # in the order of their marks

    def append_text(self, text: str) -> None:
        if self.text.endswith(" "):  # a placeholder that was dropped would leave two spaces
            if text.startswith((".", ",")):
                self.text = self.text.rstrip(" ")
            text = text.lstrip(" ")
        self.text += text

    def append_span(self, span: Span) -> None:
        self.text += MARK
        self.spans.append(span)

    def replace(self, start: int, end: int, span: Span) -> None:
        """Puts a span in place of `text[start:end]`, which must hold no mark."""
        self.spans.insert(self.text.count(MARK, 0, start), span)
        self.text = self.text[:start] + MARK + self.text[end:]

    def delete(self, start: int, end: int) -> None:
        """Removes `text[start:end]`, which must hold no mark."""
        self.text = self.text[:start] + self.text[end:]

    def remove_after_final_stop(self, misplaced: Collection[Span]) -> None:
        """Takes out those of the given spans that trail the sentence, where a model puts what it cannot place."""
        if trailing := _MARKS_AFTER_STOP.match(self.text):
            first = len(self.spans) - trailing[0].count(MARK)
            kept = [span for span in self.spans[first:] if span not in misplaced]
            if len(kept) < len(self.spans) - first:
                self.spans[first:] = kept
                self.text = self.text[: trailing.start()] + MARK * len(kept)

    def insert(self, span: Span, position: SourcePosition) -> None:
        """Puts a missing span between two words, as far through the translation as it stood through the source."""
        if position.is_last:  # as in "Usage: /home", where it belongs after the colon
            self.append_text(" " if position.character_before == " " else "")
            self.append_span(span)
            return
        words = list(_WORD.finditer(self.text))
        words_before = round(position.fraction * len(words))
        if words_before == 0:
            index = 0
        elif words_before == len(words) or span.closes:
            index = words[words_before - 1].end()
        else:
            index = words[words_before].start()
        # Spans that are inserted at the same word keep their order.
        while self.text.startswith(MARK, index):
            index += 1
        self.replace(index, index, span)

    def restore_order(self, source_spans: list[Span]) -> list[Span]:
        """Gives fields such as `%s` their order in the source, and tags a valid nesting. Returns the spans it moved."""
        moved = self._reorder([span for span in source_spans if span.is_positional])
        source_tags = [span for span in source_spans if span.tag]
        if _unmatched_tags(self.spans) != _unmatched_tags(source_tags):
            moved += self._reorder(source_tags)
        return moved

    def _reorder(self, ordered: list[Span]) -> list[Span]:
        """Deals the given spans out again, in this order, among the marks that they have. Returns those that moved."""
        indices = [index for index, span in enumerate(self.spans) if span in ordered]
        moved = []
        for index, span in zip(indices, ordered, strict=True):
            if self.spans[index].text != span.text:
                moved.append(span)
            self.spans[index] = span
        return moved

    def fill_empty_tags(self, tags_around_words: set[Span]) -> list[Span]:
        """Moves a neighbouring word into each pair of tags that has lost its words, since an empty link cannot be seen.

        Takes the opening tags that have words after them in the source, and returns those that were empty here.
        """
        between = self.text.split(MARK)
        empty_tags = []
        for index, (opening, closing) in enumerate(pairwise(self.spans)):
            before, inside, after = between[index : index + 3]
            if opening not in tags_around_words or not closing.closes or inside.strip():
                continue
            empty_tags.append(opening)
            if word := _FIRST_WORD.match(after):
                inside, after = inside + word[0], after[word.end() :]
            elif word := _LAST_WORD.match(before):
                before, inside = before[: word.start()], word[0].rstrip()
            between[index : index + 3] = before, inside, after
        self.text = MARK.join(between)
        return empty_tags

    def unmask(self, positions: dict[Span, SourcePosition], in_same_case: Callable[[str], str]) -> str:
        """Returns the finished translation, with each span written out and set off by the spaces that it needs."""
        between = self.text.strip().split(MARK)
        _move_spaces_out_of_tags(between, self.spans, positions)
        _close_up_touching_spans(between, self.spans, positions)
        text = between[0]
        for index, span in enumerate(self.spans):
            after = between[index + 1]
            if span.tag:
                text += span.text + after
            elif span.kind == "term":
                text = _join_term(text, span, in_same_case(span.translation), after)
            else:
                touches_previous_span = index > 0 and not between[index] and not self.spans[index - 1].tag
                text = _join_span(text, span, after, positions[span], touches_previous_span)
        return text.strip()


def _unmatched_tags(spans: list[Span]) -> list[Tag]:
    """Returns the tags that are left when every properly nested pair has been taken out."""
    stack: list[Tag] = []
    for span in spans:
        if span.tag is None:
            continue
        if span.closes and stack and stack[-1] == Tag(span.tag.name, opens=True):
            stack.pop()
        else:
            stack.append(span.tag)
    return stack


def _move_spaces_out_of_tags(between: list[str], spans: list[Span], positions: dict[Span, SourcePosition]) -> None:
    """Turns "a<b> word </b>here" into "a <b>word</b> here", unless the source has those spaces inside its tags too."""
    # Opening tags are taken from the right, so that a space can pass several in a row.
    for index in reversed(range(len(spans))):
        span = spans[index]
        if span.opens and positions[span].character_after != " " and between[index + 1].startswith(" "):
            between[index] = between[index].rstrip(" ") + " "
            between[index + 1] = between[index + 1].lstrip(" ")
    for index, span in enumerate(spans):
        if span.closes and positions[span].character_before != " " and between[index].endswith(" "):
            between[index] = between[index].rstrip(" ")
            between[index + 1] = " " + between[index + 1].lstrip(" ")


def _close_up_touching_spans(between: list[str], spans: list[Span], positions: dict[Span, SourcePosition]) -> None:
    """Removes a space that the model has put between two spans which touch in the source, as in `%s<b>`."""
    for index, (first, second) in enumerate(pairwise(spans), start=1):
        # Beside Chinese they may touch only because nothing is spaced there, and the translation's words need a space.
        neighbours = positions[first].character_before + positions[second].character_after
        if first.end == second.start and not between[index].strip() and not _TAKES_NO_SPACE.search(neighbours):
            between[index] = ""


def _join_term(before: str, term: Span, word: str, after: str) -> str:
    """Returns a term's translation with the text on either side of it, capitalised and spaced like any other word."""
    if not before and term.text[0].isupper() and word.islower():
        word = word[0].upper() + word[1:]
    return _join_words(_join_words(before, word), after)


def _join_words(left: str, right: str) -> str:
    """Returns two texts joined so that no space stands between Chinese characters, and no two words run together."""
    if _TAKES_NO_SPACE.match(left.rstrip(" ")[-1:]) and _TAKES_NO_SPACE.match(right.lstrip(" ")):
        return left.rstrip(" ") + right.lstrip(" ")
    if is_spaced_letter(left[-1:]) and is_spaced_letter(right[:1]):
        return f"{left} {right}"
    return left + right


def _join_span(before: str, span: Span, after: str, position: SourcePosition, touches_previous_span: bool) -> str:
    """Returns a protected span with the text on either side of it, and with spaces where they would run together."""
    if touches_previous_span:
        needs_space = position.character_before != MARK
    else:
        needs_space = _needs_space(span, before[-1:], position.character_before)
    if needs_space:
        before += " "
    would_extend_address = span.kind in ADDRESS_KINDS and not _AFTER_ADDRESS.match(after)
    if would_extend_address or _needs_space(span, after[:1], position.character_after):
        after = " " + after
    return before + span.target_text + after


def _needs_space(span: Span, neighbour: str, neighbour_in_source: str) -> bool:
    """Whether a protected span would run together with the character beside it, as it did not in the source."""
    if is_spaced_letter(neighbour_in_source):
        return False
    if span.kind in _ALWAYS_SPACED_KINDS:
        return neighbour.isalnum()
    return is_spaced_letter(neighbour)
