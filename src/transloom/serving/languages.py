"""Languages as LibreTranslate names them."""

from functools import cache
from typing import Any

from babel import Locale
from py3langid.langid import MODEL_FILE, LanguageIdentifier

from transloom.text.languages import best_matches, parse_language

_OLDER_CODES = {"zh": "zh-Hans", "zt": "zh-Hant"}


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


def detect(text: str, among: tuple[str, ...]) -> dict[str, Any]:
    """Which of the server's languages the text is in, with a confidence from 0 to 100."""
    codes = {code.partition("-")[0]: code for code in among}
    if not (identifier := _identifier(*codes)):
        return {"confidence": 0.0, "language": among[0]}
    language, probability = identifier.classify(text[:2000])
    return {"confidence": round(100 * float(probability), 1), "language": codes[language]}


@cache
def _identifier(*languages: str) -> LanguageIdentifier | None:
    identifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    if not set(languages) <= set(identifier.labels):
        return None
    identifier.set_languages(languages)
    return identifier
