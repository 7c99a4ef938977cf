"""Where the sentences of a line end, in any script.

A sentence ends at a stop, unless one of the patterns in `_NO_END` matches there, or the stop is an abbreviation's.
Every repeat in these patterns is bounded or possessive, so a line takes linear time.
"""

from functools import cache

import regex
import sentencex

from .spans import MARK
from .writing_systems import UNSPACED

# Unicode lists the stops of every script. These are the places where writers differ from that list.
_STOP_FORMS = [
    r"[^\P{Sentence_Terminal}၊]",  # the Burmese ၊ is listed, but serves as a comma
    r"[…།༎]",  # the ellipsis, and Tibetan's strokes
    r"፡፡|(?<=\p{Ethiopic} ?)::",  # the Ethiopic full stop, as it is often typed
    r"(?<=\p{Armenian}):",  # likewise the Armenian one
    r"(?<=[\p{Devanagari}\p{Bengali}\p{Gurmukhi}\p{Oriya}] ?)\|",  # and the danda
    r"(?<=\p{Greek}{2})[;\u037e]",  # the Greek question mark
]
_STOP = "|".join(_STOP_FORMS)
_STOPS = rf"(?:{_STOP})(?:{_STOP}| [.།](?![\p{{L}}\d]))*+"  # such as ?! or . . .

# Throughout this file, a bracket counts as a quote.
QUOTE = r"""["'\p{Pi}\p{Pf}\p{Ps}\p{Pe}]"""
_ANY_CLOSER = r"""["'\p{Pi}\p{Pf}\p{Pe}]"""  # German closes with “ and «, with which other languages open
_FOOTNOTE = r"\[\d{1,3}\]|[¹²³⁰⁴-⁹]"
_EMOJI_CHARACTER = (
    r"[\p{Extended_Pictographic}\p{Regional_Indicator}\p{Emoji_Modifier}\ufe0f\u200d\U000e0020-\U000e007f]"
)
EMOJI = rf"(?:{_EMOJI_CHARACTER}|[:;]-?[()DP](?!\w))"
# What follows a stop and still belongs to its sentence. Where no space comes next, only a sure closing quote does.
_CLOSERS = rf"(?:(?:{_ANY_CLOSER}|{_FOOTNOTE}|[*_{MARK}]|\s[»›](?!\w))*+(?=\s|$|{EMOJI})|[\p{{Pe}}\p{{Pf}}]*+)"
SENTENCE_END = regex.compile(rf"{_STOPS}{_CLOSERS}(?:\s{{0,3}}+{EMOJI})*+")

# Each of the patterns below is tried at a stop, so it looks behind for what comes before that.
_WORD_START = r"(?<![\p{L}\p{M}\d'’])"
_CASELESS_LETTER = rf"[^\P{{Lo}}{UNSPACED}\p{{Hangul}}]"  # as in Arabic or Hindi
_CONSONANT = "[bcdfghjklmnpqrstvwxz]"
_CAPITALISED_WORD = r"\p{Lu}(?:[\p{Ll}\p{M}]++|(?=['’ ]\p{L}))(?![\w(]|\.\w)"

# A full stop with no space after it is inside a number or a name such as ASP.NET, except in these cases.
_ENDS_WITHOUT_A_SPACE = [
    # A dog runs.A man sleeps.
    rf"(?<=(?:^|\s)(?:\p{{L}}[\p{{Ll}}\p{{M}}'’-]{{1,40}}|[\d{MARK}]{{1,4}}))\.{_CAPITALISED_WORD}[\s,'’]",
    rf"(?<=(?:{_CASELESS_LETTER}\p{{M}}{{0,3}}){{4}}|\p{{Hangul}})\.\p{{Lo}}",
    r"\.[\p{Han}\p{Hiragana}\p{Katakana}]|(?<=\p{Hiragana})\.\p{L}",
    rf"\.{MARK}{{1,9}}+\p{{Lu}}",  # Stop.<br>Go
]
_NO_SPACE = rf"(?!{_CLOSERS}(?:\s|{EMOJI}))"

_ORDINAL = rf"(?<={_WORD_START}(?:\d{{1,4}}|[IVX]{{1,6}}))\."
_SMALL_ORDINAL = rf"(?<={_WORD_START}(?<!\d[.,:])(?:\d{{1,3}}|[IVX]{{1,6}}))\."
# These write "3rd" as "3.".
_WITH_ORDINAL_STOPS = "bs cs da de dsb et eu fi fo gsw hr hsb hu is lb lv nb nds nn no pl se sk sl sr tr"
_GERMAN_BEFORE_ORDINAL = (
    "am|ans|beim|im|ins|vom|zum|zur|das|de[mnrs]|die|(?:[dkms]?ein|ihr|unser|eur|jed|dies)(?:e[mnrs]?)?"
)
_GERMAN_AFTER_ORDINAL = (
    "Januar|Jänner|Februar|März|April|Mai|Juni|Juli|August|September|Oktober|November|Dezember"
    "|Jan|Feb|Apr|Aug|Sept?|Okt|Nov|Dez|Jahrhunderts?|Jh|Geburtstag|Klasse|Platz|Stock|Weltkriegs?"
)
_TITLES = "[Dd]ra?|[Pp]rof|[Mm]gr|[Ii]ng|Mmes?|Mlles?|MM|Sra|Srta|Ste|approx|resp|[Пп]роф|डॉ|प्रो"

_ALL_LANGUAGES, _ALL_BUT_ENGLISH = "all", "all but English"
# For each group of languages, the patterns that match at a stop which ends no sentence.
_NO_END = {
    _ALL_LANGUAGES: [
        rf"(?!{'|'.join(_ENDS_WITHOUT_A_SPACE)})\.{_NO_SPACE}(?!{_STOP}|{_ANY_CLOSER}++[\p{{Lu}}\p{{Lo}}])",
        r"(?<=[\da-zA-Z０-９])．[\da-zA-Z０-９]",  # ３．５
        rf"[?!]++{_NO_SPACE}(?![\p{{Lu}}\p{{Lo}}¿¡]|{QUOTE}++[\p{{Lu}}\p{{Lo}}]|(?<=\p{{Lo}}.)\d)",  # a?b=1, a != b
        r"(?<=^|[\s\p{Ps}])[.?!][^\s\p{Han}]",  # .NET, (?)
        rf"{_STOPS}{_ANY_CLOSER}*+\s*+(?:[,;、，،；]|:(?!-?[()DP])|{_STOP})",  # „Geh!“, sagte er.
        rf"{_STOPS}(?:{_ANY_CLOSER}++|\s[»›]\s|\s*+\p{{Pd}})\s*+\p{{Ll}}",  # "Go!" he said.
        rf"{_STOPS}(?:》|{_ANY_CLOSER}++(?:[とっ的]|\p{{Hangul}}))",  # 「はい。」と言った。
        rf"(?=\.\.|\. \.|…){_STOPS}(?!{_CLOSERS}\s*+{QUOTE}?\p{{Lu}}[^+\d]|(?<=[^.…]))",  # Wait... what?
        r"(?<=\p{Armenian})[.․] \p{Ll}",  # Armenian's full stop is another mark, and its dot is a semicolon
        # Tibetan puts the same stroke after a clause, which ends in a particle such as "and" or "because".
        r"(?<=[་༌](?:དང|ནས|ལས|ཏེ|སྟེ|ཅིང|ཞིང|ཤིང|ཡང|ཀྱང|རུང|ནི|ལ|ཕྱིར)[་༌]?|འམ)།",
        rf"(?<={_WORD_START}(?:{_TITLES}|{_CASELESS_LETTER}))\.",
    ],
    # sentencex knows the abbreviations of English, and which words start a sentence after one. Elsewhere it knows few.
    _ALL_BUT_ENGLISH: [
        rf"(?<={_WORD_START}(?<!°|\s-)(?:\p{{Lu}}|{_CONSONANT.upper()}{_CONSONANT}{{1,3}}))\.",  # M. Martin, St. Gallen
        rf"(?<={_WORD_START}\p{{Ll}})\. ?(?:\d|\p{{L}}\.)|(?<={_WORD_START}\p{{Ll}}\. ?\p{{Ll}})\.",  # p. 5, т. е.
        # A writer who uses capitals would start a sentence with one, so the short word before is an abbreviation.
        rf"(?<={_WORD_START}\p{{LC}}{{1,4}})(?=\. \p{{Ll}})(?<=\p{{Lu}}.{{0,200}})",
        rf"(?<={_WORD_START}\p{{LC}}{{1,3}})\. \d{{1,3}}(?!\d)",  # str. 12
    ],
    _WITH_ORDINAL_STOPS: [
        rf"{_ORDINAL}\s*+\p{{Ll}}",  # 1990. aastal
        rf"{_SMALL_ORDINAL}\s*+(?:\d{{1,2}}\.|\d{{4}}\b)",  # 3. 10. 2020
        rf"{_ORDINAL}\s*+[\p{{Pd}}/]\s*+\d",  # 3. – 5. Mai
    ],
    # German nouns have capitals, so only the words on either side tell an ordinal from a number that ends a sentence.
    "de gsw lb nds": [
        rf"(?<={_WORD_START}(?i:{_GERMAN_BEFORE_ORDINAL})(?: \p{{Ll}}{{1,20}}){{0,2}} \w{{1,6}}){_SMALL_ORDINAL}",
        r"(?<=\d\. ?(?:und|oder|bis|\p{Pd}) ?\d{1,3})\.",  # im 3. und 4. Stock
        rf"{_SMALL_ORDINAL}\s*+(?i:{_GERMAN_AFTER_ORDINAL})\b",
    ],
}
_GERMAN_OPENING_WORDS = (
    "Aber|Als|Am|An|Auch|Auf|Aus|Bei|Beim|Bis|Da|Dabei|Dann|Das|De[mnr]|Die|Diese[mnrs]?|Doch|Dort|Du|Eine?|Er|Es|Für"
    "|Hier|Ich|Ihr|Im|In|Man|Meine?|Mit|Nach|Seit|Sie|So|Und|Von|Was|Wenn|Wer|Wie|Wir|Zu[mr]?"
)
# For a language, the pattern that matches at a stop which ends a sentence whatever else seems to speak against that.
SURE_END = {
    # sentencex takes these words for abbreviations, such as that of Maine.
    "en": regex.compile(r"(?<=\s(?i:me|no|may|art|miss|ill|fed|ok))\.\s++\D"),
    # Only at the start of a sentence do the opening words have a capital.
    "de": regex.compile(rf"\.{_ANY_CLOSER}?\s++(?:{_GERMAN_OPENING_WORDS})\s|(?<=\s(?:mich|mag))\.\s"),
}

_STRAIGHT_QUOTE = regex.compile('"')
_WORDS_BEFORE = regex.compile(r"(?r)(?:[\w.'’]{1,30}+ ){0,2}[\w.'’-]{0,30}\p{L}\p{M}{0,3}")  # (?r) matches backwards
_WORD_AFTER = regex.compile(r"\W{0,10}+(\w{0,30})")


def sentence_ends(line: str, code: str) -> list[int]:
    """Returns the offset after each sentence of a line in the language `code`. The last is the line's length."""
    # A straight quote looks the same at both ends, so where no space tells, every second one is taken to close.
    straight_quotes = [match.start() for match in _STRAIGHT_QUOTE.finditer(line)]
    closing_quotes = set(straight_quotes[1::2])
    ends = []
    for match in SENTENCE_END.finditer(line):
        if not _ends_sentence(line, match.start(), code):
            continue
        end = match.end() + 1 if match.end() in closing_quotes else match.end()
        if end < len(line):
            ends.append(end)
    return [*ends, len(line)]


def _ends_sentence(line: str, index: int, code: str) -> bool:
    """Returns whether the stop at `index` of a line ends a sentence."""
    if code in SURE_END and SURE_END[code].match(line, index):
        return True
    return not no_end_pattern(code).match(line, index) and not is_abbreviation(line, index, code)


@cache
def no_end_pattern(code: str) -> regex.Pattern[str]:
    """Returns the patterns of `_NO_END` that apply to a language, joined into one."""
    patterns = []
    for languages, group in _NO_END.items():
        if languages == _ALL_LANGUAGES or code in languages.split() or (languages == _ALL_BUT_ENGLISH and code != "en"):
            patterns += group
    return regex.compile("|".join(patterns))


def is_abbreviation(line: str, index: int, code: str) -> bool:
    """Returns whether sentencex takes the stop at `index` for a part of a word, as in "Fig. 3" or "Yahoo! Mail".

    It is asked twice. With a made-up word after the stop, it only consults its list of abbreviations. With the real
    word, it can tell that one ends a sentence too, as in "the U.S. She".
    """
    before = _WORDS_BEFORE.match(line, 0, index) if line[index] in ".!" else None
    if not before:
        return False
    next_word = _WORD_AFTER.match(line, index + 1)[1]
    for word in ("Xxxx", next_word):
        last_sentence = sentencex.segment(code, f"{before[0]}{line[index]} {word}")[-1]
        if last_sentence.strip() == word:
            return False
    return True
