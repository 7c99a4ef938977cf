"""Languages as LibreTranslate names them, and the detection of a text's language."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from babel import Locale

from transloom.data.token_frequencies import bits_by_language, is_unusual
from transloom.text.identifier import (
    CLEAR_ODDS,
    MAX_CHARACTERS,
    NO_LANGUAGE,
    identifiable_code,
    is_long_enough,
    language_probabilities,
    prose_of,
)
from transloom.text.languages import Direction, best_matches, language_tag, parse_language

if TYPE_CHECKING:
    from transloom.storage.loading import LoadedModel

_OLDER_CODES = {"zh": "zh-Hans", "zt": "zh-Hant", "pb": "pt-BR"}  # some clients still send these
SURE_PROBABILITY = 0.7  # the identifier is seldom so sure of a language that it does not know
_CHINESE_NAMES = {"zh-Hans": "Chinese", "zh-Hant": "Chinese (traditional)"}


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


def api_directions(directions: Sequence[Direction]) -> list[Direction]:
    """Returns directions in the API's codes. Two that would be alike keep their scripts or regions, as in pt-BR."""
    alike: dict[Direction, list[Direction]] = {}
    codes = [Direction(api_code(source), api_code(target)) for source, target in directions]
    for direction, usual in zip(directions, codes, strict=True):
        alike.setdefault(usual, []).append(direction)

    def code_of(direction: Direction, usual: Direction, side: int) -> str:
        if len({parse_language(other[side]) for other in alike[usual]}) > 1:
            return language_tag(direction[side])
        return usual[side]

    return [
        Direction(code_of(direction, usual, 0), code_of(direction, usual, 1))
        for direction, usual in zip(directions, codes, strict=True)
    ]


def english_name(code: str) -> str:
    """Returns the English name of the language with this API code, or the code itself if it has none."""
    if code in _CHINESE_NAMES:
        return _CHINESE_NAMES[code]
    return Locale("en").languages.get(code.replace("-", "_"), code)


def names_language(asked: str, code: str) -> bool:
    """Returns whether what a client sent, such as "zh", means the language with this API code."""
    return bool(best_matches(_OLDER_CODES.get(asked, asked), [code]))


def names_exactly(asked: str | None, code: str) -> bool:
    """Returns whether a client has also named this code's script and region, and no others."""
    return asked is not None and parse_language(_OLDER_CODES.get(asked, asked)) == parse_language(code)


@dataclass
class Detection:
    """The language that a text seems to be in. Languages are API codes."""

    language: str
    confidence: float  # from 0 to 100
    source: str  # the likeliest of the languages that could be translated
    is_clearly_not_source: bool = False

    def as_answer(self) -> dict[str, Any]:
        return {"confidence": self.confidence, "language": self.language}


def detect(text: str, sources: Sequence[str], others: Sequence[str], models: Sequence["LoadedModel"] = ()) -> Detection:
    """Returns a text's language. Where the evidence is weak, the server's own `sources` and `others` are preferred.

    The identifier would take a language that it does not know for a relative. So such a language is recognised by
    what the `models` have learned of it.
    """
    prose = prose_of(text)
    served = list(dict.fromkeys([*sources, *others]))
    probabilities = _identified(prose, served)
    learned, is_unusual_for_all = _by_token_frequencies(prose[:MAX_CHARACTERS], models)
    likeliest = _likeliest(probabilities)
    # Sorbian reads as Polish to the identifier, so the models decide. But English reads as some Sorbian to them, so
    # they do not if the identifier finds a served language that they have not counted, or is sure where they are not.
    is_surely_foreign = is_unusual_for_all and probabilities[likeliest] >= SURE_PROBABILITY
    is_beyond_models = is_surely_foreign or (likeliest in served and likeliest not in learned)
    if learned and not identifiable_code(_likeliest(learned)) and not is_beyond_models:
        probabilities, likeliest = learned, _likeliest(learned)
    elif likeliest not in sources:
        for source in sources:
            if not identifiable_code(source) and source not in learned:  # nothing can tell that it is not in this one
                return Detection(source, 0.0, source)

    own = {language: probabilities.get(language, 0.0) for language in served}
    plausible = {
        language: own[language] for language in served if CLEAR_ODDS * own[language] >= probabilities[likeliest]
    }
    language = _likeliest(plausible) if plausible else likeliest
    source = _likeliest({source: own[source] for source in sources})
    confidence = round(100 * probabilities[language], 1)
    return Detection(
        language, confidence, source, is_clearly_not_source=is_long_enough(prose) and source not in plausible
    )


def _likeliest(probabilities: dict[str, float]) -> str:
    return max(probabilities, key=lambda language: probabilities[language])


def _identified(text: str, served: list[str]) -> dict[str, float]:
    """Returns the identifier's probabilities, by API code. It has codes of its own, such as zh for both scripts."""
    served_by_code = {identifiable_code(language): language for language in reversed(served)}
    probabilities = language_probabilities(text)
    del probabilities[NO_LANGUAGE]
    return {served_by_code.get(code) or api_code(code): probability for code, probability in probabilities.items()}


def _by_token_frequencies(text: str, models: Sequence["LoadedModel"]) -> tuple[dict[str, float], bool]:
    """Returns the probability of each language that some model has counted, and whether the text is unusual for all."""
    if text.isupper():  # capitals are rare in any corpus
        text = text.capitalize()
    bits: dict[str, int] = {}
    is_unusual_for_all = True
    for model in models:
        frequencies = model.config.token_frequencies or {}
        for label, cost in bits_by_language(model.vocabulary.spell(text), frequencies).items():
            bits[api_code(label)] = min(cost, bits.get(api_code(label), cost))
            if not is_unusual(text, cost, model.vocabulary, frequencies[label]):
                is_unusual_for_all = False
    odds = {language: 2.0 ** (min(bits.values()) - cost) for language, cost in bits.items()}
    return {language: value / sum(odds.values()) for language, value in odds.items()}, is_unusual_for_all
