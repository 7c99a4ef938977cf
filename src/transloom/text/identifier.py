"""Identifying the language that a text is written in, with py3langid."""

from functools import cache

from py3langid.langid import MODEL_FILE, LanguageIdentifier

from .languages import Language, parse_language
from .writing_systems import SEVERAL_SCRIPTS

# The identifier reads only this much of a text. More would take longer, and tell it nothing new.
MAX_CHARACTERS = 1000
# The identifier's label for numbers, code and other text that is in no language.
NO_LANGUAGE = "zxx"
# Written Cantonese and Wu are so like Mandarin that the identifier gives them much of its probability.
_KINDS_OF_CHINESE = ("yue", "wuu")


def language_probabilities(text: str) -> dict[str, float]:
    """Returns the probability that a text is in each language that the identifier knows, by the language's code."""
    probabilities = dict(_identifier().rank(text[:MAX_CHARACTERS]))
    for code in _KINDS_OF_CHINESE:
        probabilities["zh"] += probabilities.pop(code, 0.0)
    return probabilities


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
