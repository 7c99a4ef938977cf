"""Bringing the Chinese of a corpus into one script, simplified or traditional."""

from functools import cache

import numpy as np
import opencc

from transloom.text.languages import parse_language

from .origin import Origin, spread
from .settings import ReadSettings

SAMPLE_ROWS = 2000
# Below this share, the other script is that of a few names and quotations, or of characters that both scripts use.
MIN_OTHER_SCRIPT_SHARE = 0.02


def unify_script(origins: list[Origin], settings: ReadSettings) -> None:
    """Converts to the script that the language names, or else to the commoner one in the first of `origins`."""
    for side, label in [("source", settings.source_lang), ("target", settings.target_lang)]:
        language = parse_language(label)
        if not language or language.code != "zh" or language.usual_script not in ("Hans", "Hant"):
            continue
        shares = [_script_shares(origin, side) for origin in origins]
        is_named = language.script or language.region
        script = language.usual_script if is_named else max(shares[0], key=shares[0].__getitem__)
        other_script, convert = ("Hant", _simplified) if script == "Hans" else ("Hans", _traditional)
        for origin, share in zip(origins, shares, strict=True):
            if share[other_script] >= MIN_OTHER_SCRIPT_SHARE:
                origin.convert("mixed_script", side, convert, settings)


def _script_shares(origin: Origin, side: str) -> dict[str, float]:
    """Returns the share of sentences in each script. Many short ones are the same in both, and count for neither."""
    texts = origin.pairs.take(spread(np.arange(len(origin.pairs)), SAMPLE_ROWS))[side]
    return {
        "Hans": float(np.mean([_traditional(text) != text for text in texts])),
        "Hant": float(np.mean([_simplified(text) != text for text in texts])),
    }


def _simplified(text: str) -> str:
    return _converter("t2s").convert(text)


def _traditional(text: str) -> str:
    """OpenCC would also respell some text that is traditional already, so that is left as it is."""
    converted = _converter("s2t").convert(text)
    has_traditional = _simplified(text) != text
    has_simplified = _big5_characters(converted) > _big5_characters(text)
    return text if has_traditional and not has_simplified else converted


def _big5_characters(text: str) -> int:
    """Counts the characters that Big5 has. It is an encoding of the traditional script alone."""
    return len(text.encode("big5", "ignore").decode("big5"))


@cache
def _converter(name: str) -> opencc.OpenCC:
    return opencc.OpenCC(name)
