"""One line of a subtitle: its speech, and the marks around that, such as a dash, `BOB:`, `♪` or `[dog barks]`."""

from dataclasses import dataclass
from itertools import groupby, pairwise

import regex

from transloom.text.sentence_ends import sentence_ends
from transloom.text.wrapping import space_between, words

# An HTML tag, or one of SubStation Alpha's codes such as {\an8}, which SubRip files often have.
TAG = regex.compile(r"<(?P<closes>/?)(?P<name>[a-zA-Z]+)[^<>]*+>|\{\\[^{}]*+\}")
_TOKEN = regex.compile(
    r"(?P<timing><\d[\d:.]*+>)"
    rf"|(?P<tag>{TAG.pattern})"
    r"|(?P<sound>\[[^\[\]<>]*+\]|\([^()<>]*+\)|（[^（）<>]*+）)"
    r"|(?P<speaker>(?<!\w)\p{Lu}[\p{Lu}\d .'#-]{0,30}+:(?!\S)|>>|&gt;&gt;|(?<![^\s>}])[-–—](?![\d-]))"
    r"|(?P<music>[♪♫]|(?<!\S)#(?!\S))"
    r"|(?P<ellipsis>\.\.\.++|…++)"
    r"|(?P<space>\s++)"
    r"|(?P<text>\w++|.)"
)


_NEXT_TURN = regex.compile(r"(?<=\w[.!?…]++ )(?=\[|[-–—] |\p{Lu}{2,30}:)")


@dataclass(eq=False)
class Fragment:
    """The part of a sentence that is on one line, as the file has it, with any tags inside it."""

    text: str
    cue: int  # the index of its cue
    is_sound: bool = False
    starts_turn: bool = False  # whether a mark before it shows that somebody starts to speak or sing
    ends_turn: bool = False
    resumes: bool = False  # whether an ellipsis stands before it
    trails_off: bool = False  # and after it


def lines_of(row: str, cue: int, code: str) -> list["Line"]:
    """Returns a row of a cue as one line, or as several if a sound or another speaker follows a sentence in it."""
    return [Line(text, cue, code, starts_row=index == 0) for index, text in enumerate(_NEXT_TURN.split(row))]


class Line:
    """A line of a cue, cut into fragments, and marks that stay where they are."""

    def __init__(self, text: str, cue: int, code: str, starts_row: bool = True) -> None:
        self.starts_row = starts_row
        tokens = list(_TOKEN.finditer(text))
        has_timings = any(token["timing"] for token in tokens)
        first, last = _speech_range(tokens, has_timings)
        leading, speech, trailing = tokens[:first], tokens[first:last], tokens[last:]

        # WebVTT can time each word, and often has a plain <c> around it too. Those are spread over the new words.
        self._timings, spoken = [], ""
        for is_timing, group in groupby(speech, key=lambda token: has_timings and _belongs_to_timing(token)):
            if is_timing:
                self._timings.append("".join(token[0] for token in group))
            else:
                spoken += "".join(token[0] for token in group)

        self._speech = _speech_fragments(spoken, cue, code)
        if self._speech:
            self._speech[0].starts_turn = any(_starts_turn(token) for token in leading)
            self._speech[0].resumes = any(token["ellipsis"] for token in leading)
            self._speech[-1].ends_turn = any(token["music"] for token in trailing)
            self._speech[-1].trails_off = any(token["ellipsis"] for token in trailing)
        self._before, self._after = _marks_and_sounds(leading, cue), _marks_and_sounds(trailing, cue)
        self.fragments = [item for item in (*self._before, *self._speech, *self._after) if isinstance(item, Fragment)]

    def written(self, shares: dict[Fragment, str]) -> str:
        """Returns the line with the new text of each fragment that has one."""

        def text_of(item: str | Fragment) -> str:
            return item if isinstance(item, str) else shares.get(item, item.text)

        speech = ""
        for text in filter(None, map(text_of, self._speech)):
            speech += (space_between(speech, text) if speech else "") + text
        if self._speech and self._speech[-1].trails_off:
            speech = speech.rstrip(".。")
        return "".join(map(text_of, [*self._before, self._with_timings(speech), *self._after]))

    def _with_timings(self, speech: str) -> str:
        """Returns new speech with the timings spread evenly between its words. After a lone word, they all follow."""
        pieces = words(speech) or [""]
        for index, timing in enumerate(self._timings):
            pieces[index * max(1, len(pieces) - 1) // len(self._timings)] += timing
        return "".join(pieces)


def _belongs_to_timing(token: regex.Match[str]) -> bool:
    return bool(token["timing"]) or token[0] in ("<c>", "</c>")


def _starts_turn(token: regex.Match[str]) -> bool:
    return bool(token["speaker"] or token["music"]) or token["name"] == "v"


def _speech_range(tokens: list[regex.Match[str]], has_timings: bool) -> tuple[int, int]:
    """Returns the indices of the first token of the speech, and of the one after its last.

    A tag at its edge belongs to it only if the tag's partner is among the words, as in `<i>Dogs</i> run.`
    """
    texts = [index for index, token in enumerate(tokens) if token["text"]]
    if not any(tokens[index][0].isalnum() for index in texts):
        return len(tokens), len(tokens)
    first, last = texts[0], texts[-1] + 1
    open_indices: dict[str, int] = {}
    for index, token in enumerate(tokens):
        if not token["name"] or (has_timings and _belongs_to_timing(token)):
            continue
        if not token["closes"]:
            open_indices[token["name"]] = index
        elif token["name"] in open_indices:
            opening = open_indices.pop(token["name"])
            if texts[0] < opening < texts[-1] or texts[0] < index < texts[-1]:
                first, last = min(first, opening), max(last, index + 1)
    return first, last


def _speech_fragments(speech: str, cue: int, code: str) -> list[Fragment]:
    """Returns a fragment for each sentence that has a part in a line. It is not cut between its tags."""
    ends = [len(speech)] if TAG.search(speech) else sentence_ends(speech, code)
    texts = [speech[start:end].strip() for start, end in pairwise([0, *ends])]
    return [Fragment(text, cue, starts_turn=True) for text in texts if text]


def _marks_and_sounds(tokens: list[regex.Match[str]], cue: int) -> list[str | Fragment]:
    items: list[str | Fragment] = []
    for token in tokens:
        if token["sound"] and any(map(str.isalpha, token[0])):
            items += [token[0][0], Fragment(token[0][1:-1], cue, is_sound=True), token[0][-1]]
        else:
            items.append(token[0])
    return items
