"""SubRip and WebVTT. A sentence is translated whole, across lines and cues, and then shared out among them again."""

import html
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise

from transloom.common.errors import InputError
from transloom.common.files import File, WholeText
from transloom.text.languages import language_code
from transloom.text.sentence_ends import sentence_ends
from transloom.text.wrapping import columns, ends_with_stop, share_out, space_between, words

from .document import Document, DocumentSettings
from .edits import Edit, EditedText
from .passage import Passage, TranslatedPassage
from .subtitle_lines import TAG, Fragment, Line, lines_of

MAX_PAUSE_SECONDS = 1.5  # a longer one ends a sentence, unless an ellipsis leads across it
MAX_SENTENCE_CHARACTERS = 250  # captions may have no stops at all
LINE_COLUMNS = 42  # what a viewer can read on one line

_TIME = r"(?:\d{1,4}:)?\d{1,2}:\d{1,2}(?:[.,]\d{1,3})?"
_TIMING = re.compile(rf"[ \t\ufeff]*(?P<start>{_TIME})[ \t]*-->[ \t]*(?P<end>{_TIME})")
_OTHER_BLOCK = re.compile(r"(NOTE|STYLE|REGION)(\s|$)")
_EMPTY_ELEMENT = re.compile(r"<([ibu])></\1>")


@dataclass
class _Cue:
    """The text that is shown for some time. `start` and `end` are its offsets in the file."""

    start: int
    end: int
    line_number: int
    pause: float  # the seconds since the cue before it
    lines: list[Line]


class SubtitleDocument(Document):
    """Only the text of cues changes. No cue is left empty."""

    def __init__(self, file: File, settings: DocumentSettings) -> None:
        self._source = WholeText.read(file, settings.encoding)
        self._is_webvtt = self._source.text.lstrip().startswith("WEBVTT")
        code = language_code(settings.source_lang) or "en"
        self._cues = list(_read_cues(self._source, self._is_webvtt, code))
        if not self._cues and self._source.text.strip() and not self._is_webvtt:
            raise InputError(f"{file} has no cue: no line is like 00:00:01,000 --> 00:00:02,000.")
        self._sentences = _sentences(self._cues, code)
        self.passages = [self._as_passage(sentence) for sentence in self._sentences]

    def _as_passage(self, sentence: list[Fragment]) -> Passage[str]:
        passage = Passage[str](line=self._cues[sentence[0].cue].line_number)
        spaces = ["", *(space_between(before.text, after.text) for before, after in pairwise(sentence))]
        text = "".join(space + fragment.text for space, fragment in zip(spaces, sentence, strict=True))
        position = 0
        for tag in TAG.finditer(text):
            passage.add_text(self._unescaped(text[position : tag.start()]))
            add = passage.add_closing_markup if tag["closes"] else passage.add_markup
            add(tag[0], tag["name"])
            position = tag.end()
        passage.add_text(self._unescaped(text[position:]))
        return passage

    def _unescaped(self, text: str) -> str:
        return re.sub(r"[\t\r\n]", " ", html.unescape(text) if self._is_webvtt else text)

    def _escaped(self, text: str) -> str:
        return html.escape(text, quote=False) if self._is_webvtt else text.replace("-->", "→")

    def write(self, translations: list[TranslatedPassage]) -> bytes:
        shares: dict[Fragment, str] = {}
        for sentence, result in zip(self._sentences, translations, strict=True):
            if not result.is_unchanged:
                parts = [part if index % 2 else self._escaped(part) for index, part in enumerate(result.parts)]
                shares.update(zip(sentence, _shares("".join(parts), sentence), strict=True))
        edits = [
            Edit(cue.start, cue.end, self._written(cue, shares))
            for cue in self._cues
            if any(fragment in shares for line in cue.lines for fragment in line.fragments)
        ]
        return self._source.encoded(EditedText(self._source.text, edits).whole())

    def _written(self, cue: _Cue, shares: dict[Fragment, str]) -> str:
        """Returns a cue's new text. The marks of a line that has got no words join the line above."""
        text = ""
        for line in cue.lines:
            has_lost_words = line.fragments and all(shares.get(fragment) == "" for fragment in line.fragments)
            if text and line.starts_row and not has_lost_words:
                text += self._source.line_end
            text += line.written(shares)
        return _EMPTY_ELEMENT.sub("", text)


def _read_cues(source: WholeText, is_webvtt: bool, code: str) -> Iterator[_Cue]:
    rows = list(re.finditer(r"^[^\r\n]*", source.text, re.MULTILINE))
    timings = {index: timing for index, row in enumerate(rows) if (timing := _TIMING.match(row[0]))}
    previous_end, count = 0.0, 0
    for first, following in pairwise([*timings, len(rows)]):
        # A cue's text goes on after a blank line, up to the next cue's number or name, or to a comment.
        text_rows = []
        for index in range(first + 1, following):
            text, follows_blank = rows[index][0].strip(" \t\ufeff"), not rows[index - 1][0].strip()
            heads_next_cue = index + 1 in timings and (text.isdecimal() or (is_webvtt and follows_blank))
            if heads_next_cue or (is_webvtt and follows_blank and _OTHER_BLOCK.match(text)):
                break
            if "-->" in text and re.match(r"\d+:\d", text):
                raise InputError(f"{source.name}, line {index + 1}: the times of this cue cannot be read.")
            if text:
                text_rows.append(rows[index])
        pause, previous_end = _seconds(timings[first]["start"]) - previous_end, _seconds(timings[first]["end"])
        if text_rows:
            lines = [line for row in text_rows for line in lines_of(row[0], count, code)]
            yield _Cue(text_rows[0].start(), text_rows[-1].end(), first + 2, pause, lines)
            count += 1


def _seconds(time: str) -> float:
    return sum(float(part) * 60**power for power, part in enumerate(reversed(time.replace(",", ".").split(":"))))


def _sentences(cues: list[_Cue], code: str) -> list[list[Fragment]]:
    """Returns the fragments of each sentence. A description of a sound is a sentence of its own."""
    sentences: list[list[Fragment]] = []
    speech: list[Fragment] = []
    for cue in cues:
        for fragment in (fragment for line in cue.lines for fragment in line.fragments):
            if fragment.is_sound:
                sentences.append([fragment])
            elif speech and _goes_on(speech, fragment, cue.pause, code):
                speech.append(fragment)
            else:
                speech = [fragment]
                sentences.append(speech)
    return sentences


def _goes_on(sentence: list[Fragment], fragment: Fragment, pause: float, code: str) -> bool:
    last, is_new_cue = sentence[-1], sentence[-1].cue != fragment.cue
    if fragment.starts_turn or last.ends_turn or fragment.cue > last.cue + 1:
        return False
    if is_new_cue and sum(len(earlier.text) for earlier in sentence) > MAX_SENTENCE_CHARACTERS:
        return False
    if last.trails_off and fragment.resumes:
        return True
    before, after = TAG.sub("", last.text), TAG.sub("", fragment.text)
    if (is_new_cue and pause > MAX_PAUSE_SECONDS) or (last.trails_off and not after[:1].islower()):
        return False
    is_abbreviation = after[:1].isupper() and len(before) not in sentence_ends(f"{before} {after}", code)
    return not ends_with_stop(before) or (before.endswith(".") and is_abbreviation)


def _shares(translation: str, sentence: list[Fragment]) -> list[str]:
    """Returns the text of each fragment. Each cue gets some, which is repeated if there is too little to share."""
    by_cue = [list(fragments) for _, fragments in groupby(sentence, key=lambda fragment: fragment.cue)]
    pieces = _pieces(translation)
    if len(pieces) >= len(by_cue):
        cue_texts = share_out(pieces, [sum(len(fragment.text) for fragment in fragments) for fragments in by_cue])
    elif columns(translation) <= LINE_COLUMNS:
        cue_texts = [translation] * len(by_cue)
    else:
        cue_texts = [pieces[index * len(pieces) // len(by_cue)].strip() for index in range(len(by_cue))]

    shares = []
    for text, fragments in zip(cue_texts, by_cue, strict=True):
        # A short text is not spread over two lines.
        used = fragments[: max(1, math.ceil(2 * columns(text) / LINE_COLUMNS))]
        shares += share_out(_pieces(text), [len(fragment.text) for fragment in used])
        shares += [""] * (len(fragments) - len(used))
    return shares


def _pieces(text: str) -> list[str]:
    """Returns a text's words, with those between a pair of tags as one, since no tag reaches into the next cue."""
    pieces: list[str] = []
    open_tags = 0
    for word in words(text):
        if open_tags > 0:
            pieces[-1] += word
        else:
            pieces.append(word)
        open_tags += sum(-1 if tag["closes"] else 1 for tag in TAG.finditer(word) if tag["name"])
    return pieces
