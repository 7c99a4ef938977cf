"""Identifying the language that a text is written in, with py3langid."""

from collections import Counter
from collections.abc import Sequence
from functools import cache

import regex
from py3langid.langid import MODEL_FILE, LanguageIdentifier

from .languages import Language, parse_language
from .spans import SpanFinder, text_between
from .writing_systems import SEVERAL_SCRIPTS, width

# The identifier reads only this much of a text. More would take longer, and tell it nothing new.
MAX_CHARACTERS = 1000
# The identifier's label for numbers, code and other text that is in no language.
NO_LANGUAGE = "zxx"
# Written Cantonese and Wu are so like Mandarin that the identifier gives them much of its probability.
_KINDS_OF_CHINESE = ("yue", "wuu")
# A text is clearly not in a language if it has this many letters, and another language is so many times likelier.
MIN_CLEAR_LETTERS = 20
CLEAR_ODDS = 30
# A file is judged by so many of its texts, and is in another language if more than this share of those are.
SAMPLED_TEXTS, OTHER_LANGUAGE_SHARE = 100, 0.75

_NOT_LETTERS = regex.compile(r"[^\p{L}\p{M}]+")


def language_probabilities(text: str) -> dict[str, float]:
    """Returns the probability that a text is in each language that the identifier knows, by the language's code."""
    probabilities = dict(_identifier().rank(text[:MAX_CHARACTERS]))
    for code in _KINDS_OF_CHINESE:
        probabilities["zh"] += probabilities.pop(code, 0.0)
    return probabilities


def prose_of(text: str) -> str:
    """Returns a text without its links, fields and tags, which are in no language."""
    return " ".join(text_between(text, SpanFinder().find(text)))


def is_long_enough(prose: str) -> bool:
    return width(_NOT_LETTERS.sub("", prose)) >= MIN_CLEAR_LETTERS


def other_language(texts: Sequence[str], label: str) -> str | None:
    """Returns the language that a file's texts are clearly in, if that is not the labelled one and we can tell."""
    sample = [prose_of(text[:MAX_CHARACTERS]) for text in texts[:: 1 + len(texts) // SAMPLED_TEXTS]]
    # Labels and headings are too short to judge one by one.
    judged = [prose for prose in sample if is_long_enough(prose)] or [" ".join(sample)]
    if not is_long_enough(judged[0]) or not (expected := identifiable_code(label)):
        return None
    others: Counter[str] = Counter()
    for prose in judged:
        probabilities = language_probabilities(prose)
        likeliest = max(probabilities, key=lambda code: probabilities[code])
        if likeliest != NO_LANGUAGE and probabilities[likeliest] > CLEAR_ODDS * probabilities[expected]:
            others[likeliest] += 1
    return others.most_common(1)[0][0] if others.total() > OTHER_LANGUAGE_SHARE * len(judged) else None


def identifiable_code(label: str) -> str | None:
    """Returns the identifier's code for the language that a label names, or None if it could not recognise that one.

    The identifier has learned each language in its usual script only, and Chinese in both of its scripts.
    """
    language = parse_language(label)
    if not language or language.code not in _identifier().labels or language.code in _KINDS_OF_CHINESE:
        return None
    if language.code in SEVERAL_SCRIPTS and not language.script:
        return None  # the text may be in a script that the identifier has not learned
    learned_scripts = ["Hans", "Hant"] if language.code == "zh" else [Language(language.code).usual_script]
    if language.usual_script not in learned_scripts:
        return None  # such as Hindi in Latin letters
    return language.code


@cache
def _identifier() -> LanguageIdentifier:
    """Returns the identifier, whose model is loaded on first use."""
    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
