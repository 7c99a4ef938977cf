"""Which language a text is in, by py3langid."""

from functools import cache

from py3langid.langid import MODEL_FILE, LanguageIdentifier

from .languages import Language, parse_language
from .writing_systems import SEVERAL_SCRIPTS

MAX_CHARACTERS = 1000  # more would only take longer
# The identifier's label for numbers, code and other text that is in no language.
NO_LANGUAGE = "zxx"
# In writing they are so like Mandarin that the identifier gives them much of its probability.
_KINDS_OF_CHINESE = ("yue", "wuu")


@cache
def _identifier() -> LanguageIdentifier:
    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def language_probabilities(text: str) -> dict[str, float]:
    """Returns the probability of each language that the identifier knows."""
    probabilities = dict(_identifier().rank(text[:MAX_CHARACTERS]))
    for code in _KINDS_OF_CHINESE:
        probabilities["zh"] += probabilities.pop(code, 0.0)
    return probabilities


def identifiable_code(label: str) -> str | None:
    """Returns the identifier's code for a language, or None if it has not learned it as the label has it."""
    language = parse_language(label)
    if not language or language.code not in _identifier().labels or language.code in _KINDS_OF_CHINESE:
        return None
    if language.code in SEVERAL_SCRIPTS and not language.script:
        return None  # the text may be in one that it has not learned
    is_chinese = language.code == "zh" and language.usual_script in ("Hans", "Hant")
    if not is_chinese and language.usual_script != Language(language.code).usual_script:
        return None  # such as Hindi in Latin letters
    return language.code
