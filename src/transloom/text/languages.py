"""Recognising a language by any of the labels that files and users give it, such as `EN`, `zh_Hans` or `Deutsch`."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import NamedTuple

from babel import Locale, UnknownLocaleError
from babel.core import get_global

# These are valid codes of rare languages, or aliases, but in a corpus they nearly always mean something else.
_NOT_LANGUAGES = {"src", "tgt", "trg", "ref", "hyp", "out", "doc", "sum"}
# Names other than the English ones. Babel has every language's own name too, but loading them all takes seconds.
_OTHER_NAMES = {
    "ar": ["العربية"], "cs": ["čeština"], "da": ["dansk"], "de": ["deutsch", "德语", "德文"], "el": ["ελληνικά"],
    "en": ["englisch", "英文", "英语"], "es": ["español"], "fi": ["suomi"], "fr": ["français", "法语"],
    "he": ["עברית"], "hi": ["हिन्दी"], "hu": ["magyar"], "it": ["italiano"], "ja": ["日本語", "日语"],
    "ko": ["한국어"], "nl": ["nederlands"], "no": ["norsk"], "pl": ["polski"], "pt": ["português"], "ro": ["română"],
    "ru": ["русский"], "sv": ["svenska"], "th": ["ไทย"], "tr": ["türkçe"], "uk": ["українська"], "vi": ["tiếng việt"],
    "zh": ["中文", "汉语", "mandarin"], "zh-Hans": ["简体中文", "chinese simplified", "zh-CHS"],
    "zh-Hant": ["繁體中文", "繁体中文", "chinese traditional", "zh-CHT"],
}  # fmt: skip
_RIGHT_TO_LEFT_SCRIPTS = {"Adlm", "Arab", "Aran", "Hebr", "Mand", "Nkoo", "Rohg", "Samr", "Syrc", "Thaa", "Yezi"}
# A normalised language tag: a code, then perhaps a script, a region and the year of a spelling, as in de-DE-1996.
_TAG = re.compile(r"([a-z]{2,3})(?: ([a-z]{4}))?(?: ([a-z]{2}|\d{2,3}))?(?: 19\d\d)?")


@dataclass(frozen=True)
class Language:
    """The parts of a language tag such as zh-Hant-TW. A part that the tag does not state is empty."""

    code: str
    script: str = ""
    region: str = ""

    @property
    def usual_script(self) -> str:
        """The stated script, or else the likeliest one, such as `Hant` for zh-TW. It is empty if that is unknown."""
        if self.script:
            return self.script
        likely_tags = get_global("likely_subtags")  # maps `zh_TW` to `zh_Hant_TW`
        full_tag = likely_tags.get(f"{self.code}_{self.region}") or likely_tags.get(self.code)
        return full_tag.split("_")[1] if full_tag else ""

    def is_compatible(self, other: "Language") -> bool:
        """Returns whether two tags may mean one language in one script.

        `zh` is compatible with both `zh-CN` and `zh-TW`, but those two are not compatible with each other.
        """
        if self.code != other.code:
            return False
        both_are_specific = (self.script or self.region) and (other.script or other.region)
        return not both_are_specific or self.usual_script == other.usual_script


class Direction(NamedTuple):
    """The language to translate from, and the one to translate into, as the user has labelled them."""

    source: str
    target: str

    def __str__(self) -> str:
        return f"{self.source}-{self.target}"

    @property
    def reverse(self) -> "Direction":
        return Direction(self.target, self.source)


def list_directions(directions: Iterable[Direction]) -> str:
    """Returns directions as a part of a message, such as "de to hsb, hsb to de"."""
    return ", ".join(f"{source} to {target}" for source, target in directions)


def normalise_label(label: str) -> str:
    """Returns a label as lower-case words between single spaces, so that `zh_CN` and `ZH (cn)` are both `zh cn`."""
    return " ".join(re.split(r"[\s_\-(),.:/]+", label.casefold())).strip()


@lru_cache(maxsize=4096)
def parse_language(label: str) -> Language | None:
    """Returns the language that a tag or a name stands for, or None for a label such as `question` that is neither."""
    normalised = normalise_label(label)
    if normalised in _NOT_LANGUAGES:
        return None
    if language := _parse_tag(normalised):
        return language
    without_brackets = normalise_label(re.sub(r"\(.*\)", "", label))  # as in `English (source)`
    tag = _tags_by_name().get(normalised) or _tags_by_name().get(without_brackets)
    return parse_language(tag) if tag else None


def _parse_tag(normalised: str) -> Language | None:
    """Returns the language of a normalised tag, or None if it is no tag, or its code or script does not exist."""
    match = _TAG.fullmatch(normalised)
    if not match:
        return None
    code, script, region = match.groups(default="")
    code = get_global("language_aliases").get(code, code).split("_")[0]  # `deu` becomes `de`
    script = script.title()
    english = Locale("en")  # has a name for every language and script that Babel knows
    is_private = "qaa" <= code <= "qtz" and len(code) == 3  # ISO 639 keeps these for languages that have no code
    if not (code in english.languages or is_private) or (script and script not in english.scripts):
        return None
    return Language(code, script, region.upper())


@cache
def _tags_by_name() -> dict[str, str]:
    """Returns the tag for each normalised name of a language."""
    tags = {}
    for tag, name in Locale("en").languages.items():
        if len(name) > 3:  # a shorter name, such as Ga, could be mistaken for the code of another language
            tags[normalise_label(name)] = tag
    for tag, names in _OTHER_NAMES.items():
        for name in names:
            tags[normalise_label(name)] = tag
    # A name that is its own tag would make `parse_language` call itself for ever.
    return {name: tag for name, tag in tags.items() if name != normalise_label(tag)}


def language_code(label: str | None) -> str | None:
    """Returns the bare code of the language that a label names, such as `zh` for `zh-TW`, or None if it names none."""
    language = parse_language(label) if label else None
    return language.code if language else None


def language_tag(label: str) -> str:
    """Returns a label as a file should state it, such as `de` for `German` or `zh-CN` for `ZH_cn`. It may be empty."""
    language = parse_language(label)
    if not language:
        return ""
    written_code = normalise_label(label).split()[0]
    # Babel renames some current codes, such as `tl` to `fil`. The user's own is what their other tools know.
    code = written_code if len(written_code) == 2 and written_code.isascii() else language.code
    return "-".join(part for part in (code, language.script, language.region) if part)


def locale_of(label: str) -> Locale | None:
    """Returns Babel's facts about a language, for its script and region if it has those. It lacks many languages."""
    language = parse_language(label)
    if not language:
        return None
    for parts in ((language.code, language.script, language.region), (language.code,)):
        try:
            return Locale.parse("_".join(filter(None, parts)))
        except (UnknownLocaleError, ValueError):
            continue
    return None


def is_right_to_left(label: str) -> bool:
    language = parse_language(label)
    return language is not None and language.usual_script in _RIGHT_TO_LEFT_SCRIPTS


def language_of_country(label: str) -> str | None:
    """Returns the language that a country's code was probably meant for, such as `zh` for `cn`.

    The result is None if the label is no country's code, or is a language's code as well.
    """
    is_country = label.isalpha() and label.upper() in Locale("en").territories
    if not is_country or language_code(label):
        return None
    likely_tags = get_global("likely_subtags")  # in which `und` stands for an undetermined language
    full_tag: str = likely_tags.get(f"und_{label.upper()}", likely_tags["und"])
    return full_tag.split("_")[0]


def are_two_languages(source: str | None, target: str | None) -> bool:
    """Returns whether the labels name two different languages, as in translation but not other text-to-text tasks."""
    source_code, target_code = language_code(source), language_code(target)
    return source_code is not None and target_code is not None and source_code != target_code


def other_direction_warning(models: Sequence[str | None], asked: Sequence[str]) -> str | None:
    """Returns a warning if a model's source and target languages are not those asked for, or else None."""
    model_source, model_target = models
    asked_source, asked_target = asked
    if are_two_languages(model_source, asked_source) or are_two_languages(model_target, asked_target):
        return f"This model translates {model_source} to {model_target}, not {asked_source} to {asked_target}."
    return None


def best_matches(wanted: str, labels: list[str]) -> list[int]:
    """Returns the indices of the labels that name `wanted` most exactly. Several mean that the choice is ambiguous.

    The same spelling is best, then the same tag in another spelling, and then any compatible tag.
    """
    spelling = normalise_label(wanted)
    same_spelling = [index for index, label in enumerate(labels) if normalise_label(label) == spelling]
    if same_spelling:
        return same_spelling
    language = parse_language(wanted)
    if not language:
        return []
    same_tag = [index for index, label in enumerate(labels) if parse_language(label) == language]
    return same_tag or compatible_matches(language, labels)


def directions_matching(directions: Sequence[Direction], source: str | None, target: str | None) -> list[Direction]:
    """Returns the directions between these languages, however they are spelled. None stands for any language."""
    matches = list(directions)
    if source:
        matches = [matches[index] for index in best_matches(source, [match.source for match in matches])]
    if target:
        matches = [matches[index] for index in best_matches(target, [match.target for match in matches])]
    return matches


def compatible_matches(language: Language, labels: list[str]) -> list[int]:
    """Returns the indices of the labels that may mean this language, in the sense of `Language.is_compatible`."""
    indices = []
    for index, label in enumerate(labels):
        labelled_language = parse_language(label)
        if labelled_language and language.is_compatible(labelled_language):
            indices.append(index)
    return indices
