"""Tables and records that state the languages of each row, in fields such as `source_lang` and `target_lang`."""

import re

from transloom.text.languages import are_two_languages, language_code

from ..settings import ReadSettings
from .columns import GENERIC_NAMES, direction
from .pair import Pair

_NAMES = [re.compile(rf"({side})[\W_]?lang(uage)?", re.IGNORECASE) for side in ("source|src", "target|tgt|trg")]


def language_columns(names: list[str], chosen: tuple[int, int], settings: ReadSettings) -> list[int]:
    """Both, or none. They describe only columns such as `source` and `target`, and yield to the user's own choice."""
    generic = all(name.fullmatch(names[i].strip()) for name, i in zip(GENERIC_NAMES.values(), chosen, strict=True))
    flagged = settings.source_column or settings.target_column
    found = [[i for i, name in enumerate(names) if pattern.fullmatch(name.strip())] for pattern in _NAMES]
    applies = generic and not flagged and all(found) and are_two_languages(settings.source_lang, settings.target_lang)
    return [indices[0] for indices in found] if applies else []


def as_stated(pair: Pair, languages: list[str], settings: ReadSettings) -> Pair:
    """Turned round or skipped, if its row's languages call for that."""
    if not languages:
        return pair
    source, target = (label if language_code(label) else "" for label in languages)
    step = direction(source, target, settings)
    if step == -1:
        return pair._replace(source=pair.target, target=pair.source)
    return pair if step else pair._replace(skipped="other_languages")
