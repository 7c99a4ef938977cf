"""Languages as LibreTranslate names them."""

from dataclasses import dataclass
from typing import Any

import regex
from babel import Locale

from transloom.text.identifier import NO_LANGUAGE, identifiable_code, language_probabilities
from transloom.text.languages import best_matches, parse_language
from transloom.text.spans import SpanFinder, text_between
from transloom.text.writing_systems import width

_OLDER_CODES = {"zh": "zh-Hans", "zt": "zh-Hant"}
# A text is clearly not in a language if it has this many letters, and another language is so many times likelier.
MIN_CLEAR_LETTERS, CLEAR_ODDS = 20, 30
_NOT_WORDS = regex.compile(r"[^\p{L}\p{M}]+")


def api_code(label: str) -> str:
    """A label that is no language, as in other text-to-text tasks, stays as it is."""
    if not (language := parse_language(label)):
        return label
    return f"zh-{language.usual_script}" if language.code == "zh" else language.code


def english_name(code: str) -> str:
    return {"zh-Hans": "Chinese", "zh-Hant": "Chinese (traditional)"}.get(code) or Locale("en").languages.get(
        code, code
    )


def is_meant(asked: str, code: str) -> bool:
    return bool(best_matches(_OLDER_CODES.get(asked, asked), [code]))


@dataclass
class Detection:
    language: str
    confidence: float  # from 0 to 100
    is_clearly_not_source: bool = False

    def as_answer(self) -> dict[str, Any]:
        return {"confidence": self.confidence, "language": self.language}


def detect(text: str, source: str, target: str) -> Detection:
    """Detects among all languages. Where the evidence is weak, the server's own source and target come first."""
    source_code, target_code = identifiable_code(source), identifiable_code(target)
    if not source_code:  # the identifier would take a text in that language for one of its relatives
        return Detection(source, 0.0)
    words = " ".join(text_between(text, SpanFinder().find(text)))  # links, fields and tags are in no language
    probabilities = language_probabilities(words)
    likeliest = max((code for code in probabilities if code != NO_LANGUAGE), key=probabilities.__getitem__)
    plausible = [
        code
        for code in (source_code, target_code)
        if code and CLEAR_ODDS * probabilities[code] >= probabilities[likeliest]
    ]
    found = max(plausible, key=probabilities.__getitem__, default=likeliest)
    is_long = width(_NOT_WORDS.sub("", words)) >= MIN_CLEAR_LETTERS
    is_clear = is_long and source_code not in plausible
    language = {target_code: target, source_code: source}.get(found) or api_code(found)
    return Detection(language, round(100 * probabilities[found], 1), is_clear)
