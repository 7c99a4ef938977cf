"""Which of a file's columns or languages are the source and the target."""

import re

from transloom.common.errors import InputError
from transloom.text.languages import are_two_languages, best_matches, language_code, words

from ..settings import ReadSettings

GENERIC_NAMES = {
    "source": re.compile(r"(source|src|original|input)\W?_?(text|string|sentence|segment)?|原文", re.IGNORECASE),
    "target": re.compile(
        r"(target|tgt|trg|translation|translated|output)\W?_?(text|string|sentence|segment)?|译文", re.IGNORECASE
    ),
}
_WEAKER_SOURCE_NAMES = {"term", "sentence", "text"}
# Indonesian and Norwegian, but more often the name of a column of row numbers.
_NUMBERING = {"id", "no"}
# As in `en_text`, `sentence_en` and `Target (German)`.
_BESIDE_A_LANGUAGE = re.compile(
    r"\b(text|sentence|string|segment|term|content|source|src|original|target|tgt|translation)s?\b|文本|句子|原文|译文"
)


class OtherLanguagesError(InputError):
    """Among several files, one in other languages is passed over. Alone, it is a mistake."""

    def __init__(self, origin: object, found: list[str], settings: ReadSettings) -> None:
        super().__init__(
            f"{origin} has no pairs of {settings.source_lang!r} and {settings.target_lang!r}. Its languages: "
            f"{listing(found)}."
        )


def direction(source: str, target: str, settings: ReadSettings) -> int:
    """1 if a file that states these languages runs our way, -1 if the other way, and else 0. It may state none."""
    wanted = settings.source_column or settings.source_lang, settings.target_column or settings.target_lang
    for step in (1, -1):
        if all(
            not stated or best_matches(ours, [stated])
            for stated, ours in zip((source, target)[::step], wanted, strict=True)
        ):
            return step
    return 0


def candidates(names: list[str], side: str, settings: ReadSettings) -> list[int]:
    """Columns whose name says that they hold this side: by flag, else by language, else by a word like `source`."""
    flag, language = getattr(settings, f"{side}_column"), getattr(settings, f"{side}_lang")
    if flag and ((found := best_matches(flag, names)) or not flag.isdecimal()):
        return found
    bare_names = [_BESIDE_A_LANGUAGE.sub("", words(name)) for name in names]
    found = best_matches(language, names) or best_matches(language, bare_names)
    if any(words(names[i]) in _NUMBERING for i in found):
        alike = [i for i, name in enumerate(bare_names) if language_code(name) == language_code(language)]
        return sorted({*found, *alike, *_generic(names, side)})
    weaker = [i for i, name in enumerate(names) if side == "source" and words(name) in _WEAKER_SOURCE_NAMES]
    return found or _generic(names, side) or weaker


def _generic(names: list[str], side: str) -> list[int]:
    return [i for i, name in enumerate(names) if GENERIC_NAMES[side].fullmatch(name.strip())]


def numbered(side: str, settings: ReadSettings) -> int | None:
    flag = getattr(settings, f"{side}_column")
    return int(flag) - 1 if flag and flag.isdecimal() else None


def choose_columns(names: list[str], settings: ReadSettings, origin: object) -> tuple[int, int]:
    chosen: list[int] = []
    for side in ("source", "target"):
        number = numbered(side, settings)
        found = candidates(names, side, settings) if number is None else [number] * (0 <= number < len(names))
        undecided = len(found) > 1 or (found and found == chosen)
        if undecided and not are_two_languages(settings.source_lang, settings.target_lang):
            # One language on both sides, as in paraphrasing, leaves words like `source` to tell them apart.
            found = _generic(names, side) or found
        if len(found) != 1 or found == chosen:
            wanted = getattr(settings, f"{side}_column") or getattr(settings, f"{side}_lang")
            problem = "more than one choice" if len(found) > 1 else "nothing"
            raise InputError(
                f"{origin} has {problem} for the {side}, {wanted!r}. It has: {listing(names)}. Choose with "
                f"--{side}_lang or --{side}_column (in fit: --data.{side}_lang or --data.{side}_column)."
            )
        chosen += found
    return chosen[0], chosen[1]


def names_languages(names: list[str]) -> bool:
    return len({language_code(name) for name in names if len(name) < 40} - {None}) > 1


def listing(names: list[str]) -> str:
    return ", ".join(repr(name[:40]) for name in names[:40]) or "nothing"
