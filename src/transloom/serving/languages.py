"""Languages as LibreTranslate names them, and the detection of a text's language."""

from dataclasses import dataclass
from typing import Any

import regex
from babel import Locale

from transloom.text.identifier import NO_LANGUAGE, identifiable_code, language_probabilities
from transloom.text.languages import best_matches, parse_language
from transloom.text.spans import SpanFinder, text_between
from transloom.text.writing_systems import width

# A text is clearly not in a language if it has this many letters, and another language is so many times likelier.
MIN_CLEAR_LETTERS = 20
CLEAR_ODDS = 30

_OLDER_CODES = {"zh": "zh-Hans", "zt": "zh-Hant", "pb": "pt-BR"}  # some clients still send these
_CHINESE_NAMES = {"zh-Hans": "Chinese", "zh-Hant": "Chinese (traditional)"}
_NOT_LETTERS = regex.compile(r"[^\p{L}\p{M}]+")


def api_code(label: str) -> str:
    """Returns LibreTranslate's code for a language. A label that is none, as in other text-to-text tasks, is kept."""
    language = parse_language(label)
    if not language:
        return label
    if language.code == "zh":
        return f"zh-{language.usual_script}"
    if language.code == "fil":
        return "tl"
    return language.code


def english_name(code: str) -> str:
    """Returns the English name of the language with this API code, or the code itself if it has none."""
    if code in _CHINESE_NAMES:
        return _CHINESE_NAMES[code]
    return Locale("en").languages.get(code, code)


def names_language(asked: str, code: str) -> bool:
    """Returns whether what a client sent, such as "zh", means the language with this API code."""
    return bool(best_matches(_OLDER_CODES.get(asked, asked), [code]))


@dataclass
class Detection:
    """The language that a text seems to be in."""

    language: str  # an API code
    confidence: float  # from 0 to 100
    is_clearly_not_source: bool = False

    def as_answer(self) -> dict[str, Any]:
        return {"confidence": self.confidence, "language": self.language}


def detect(text: str, source: str, target: str) -> Detection:
    """Returns a text's language. Where the evidence is weak, the server's own source and target are preferred."""
    # The identifier has codes of its own, and none for a language that it does not know.
    source_code = identifiable_code(source)
    target_code = identifiable_code(target)
    if not source_code:  # it would take a text in that language for one of its relatives
        return Detection(source, 0.0)
    prose = " ".join(text_between(text, SpanFinder().find(text)))  # links, fields and tags are in no language
    probabilities = language_probabilities(prose)
    likeliest = max((code for code in probabilities if code != NO_LANGUAGE), key=lambda code: probabilities[code])

    served_codes = [code for code in (source_code, target_code) if code]
    plausible = [code for code in served_codes if CLEAR_ODDS * probabilities[code] >= probabilities[likeliest]]
    detected = max(plausible, key=lambda code: probabilities[code], default=likeliest)
    if detected == source_code:
        language = source
    elif detected == target_code:
        language = target
    else:
        language = api_code(detected)
    is_long_enough = width(_NOT_LETTERS.sub("", prose)) >= MIN_CLEAR_LETTERS
    confidence = round(100 * probabilities[detected], 1)
    return Detection(language, confidence, is_clearly_not_source=is_long_enough and source_code not in plausible)
