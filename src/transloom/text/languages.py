"""Language tags and names, in the many spellings that files use."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache

from babel import Locale
from babel.core import get_global

# Valid codes of rare languages or aliases, which in a corpus nearly always mean something else.
_NOT_LANGUAGES = {"src", "tgt", "trg", "ref", "hyp", "out", "doc", "sum"}
# Babel has every language's own name too, but loading them all takes seconds.
_OTHER_NAMES = {
    "ar": ["العربية"], "cs": ["čeština"], "da": ["dansk"], "de": ["deutsch", "德语", "德文"], "el": ["ελληνικά"],
    "en": ["englisch", "英文", "英语"], "es": ["español"], "fi": ["suomi"], "fr": ["français", "法语"],
    "he": ["עברית"], "hi": ["हिन्दी"], "hu": ["magyar"], "it": ["italiano"], "ja": ["日本語", "日语"],
    "ko": ["한국어"], "nl": ["nederlands"], "no": ["norsk"], "pl": ["polski"], "pt": ["português"], "ro": ["română"],
    "ru": ["русский"], "sv": ["svenska"], "th": ["ไทย"], "tr": ["türkçe"], "uk": ["українська"], "vi": ["tiếng việt"],
    "zh": ["中文", "汉语", "mandarin"], "zh-Hans": ["简体中文", "chinese simplified", "zh-CHS"],
    "zh-Hant": ["繁體中文", "繁体中文", "chinese traditional", "zh-CHT"],
}  # fmt: skip
_TAG = re.compile(r"([a-z]{2,3})(?: ([a-z]{4}))?(?: ([a-z]{2}|\d{2,3}))?(?: 19\d\d)?")  # as in de-DE-1996


@dataclass(frozen=True)
class Language:
    code: str
    script: str = ""
    region: str = ""

    @property
    def usual_script(self) -> str:
        """The stated script, or else the likeliest one: `Hant` for zh-TW. Empty if nobody knows."""
        likely = get_global("likely_subtags")
        tag = likely.get(f"{self.code}_{self.region}") or likely.get(self.code)
        return self.script or (tag.split("_")[1] if tag else "")

    def is_compatible(self, other: "Language") -> bool:
        """`zh` fits both `zh-CN` and `zh-TW`, but those two do not fit each other."""
        both_specific = (self.script or self.region) and (other.script or other.region)
        return self.code == other.code and not (both_specific and self.usual_script != other.usual_script)


def words(label: str) -> str:
    """`zh_CN`, ` ZH-cn ` and `zh (CN)` are all `zh cn`."""
    return " ".join(re.split(r"[\s_\-(),.:/]+", label.casefold())).strip()


@lru_cache(maxsize=4096)
def parse_language(label: str) -> Language | None:
    """The language that `EN`, `zh_Hans`, `deu`, `English` or `Deutsch` stands for. None for `question`."""
    plain = words(label)
    if plain in _NOT_LANGUAGES:
        return None
    if match := _TAG.fullmatch(plain):
        code, script, region = match.groups(default="")
        code = get_global("language_aliases").get(code, code).split("_")[0]
        if code in Locale("en").languages and (not script or script.title() in Locale("en").scripts):
            return Language(code, script.title(), region.upper())
    names = _tags_by_name()
    tag = names.get(plain) or names.get(words(re.sub(r"\(.*\)", "", label)))
    return parse_language(tag) if tag else None


def language_code(label: str | None) -> str | None:
    language = parse_language(label) if label else None
    return language.code if language else None


def language_of_country(label: str) -> str | None:
    """Returns the language that a country's code was probably meant for, such as zh for `cn`. None for a language."""
    if language_code(label) or not label.isalpha() or label.upper() not in Locale("en").territories:
        return None
    likely = get_global("likely_subtags")
    return str(likely.get(f"und_{label.upper()}", likely["und"])).split("_")[0]


def are_two_languages(source: str | None, target: str | None) -> bool:
    """Whether a task is translation, and not some other text-to-text task."""
    return len({language_code(source), language_code(target)} - {None}) == 2


def other_direction_warning(models: Sequence[str | None], asked: Sequence[str]) -> str | None:
    codes = zip(map(language_code, models), map(language_code, asked), strict=True)
    differ = any(one and other and one != other for one, other in codes)
    return "This model translates {} to {}, not {} to {}.".format(*models, *asked) if differ else None


@cache
def _tags_by_name() -> dict[str, str]:
    english = {words(name): tag for tag, name in Locale("en").languages.items() if len(name) > 3}
    others = {words(name): tag for tag, names in _OTHER_NAMES.items() for name in names}
    return {name: tag for name, tag in (english | others).items() if name != words(tag)}


def best_matches(wanted: str, labels: list[str]) -> list[int]:
    """Indices of the labels that name `wanted` most exactly. More than one means that the choice is ambiguous."""
    same_spelling = [i for i, label in enumerate(labels) if words(label) == words(wanted)]
    if same_spelling or not (language := parse_language(wanted)):
        return same_spelling
    same_tag = [i for i, label in enumerate(labels) if parse_language(label) == language]
    return same_tag or compatible_matches(language, labels)


def compatible_matches(language: Language, labels: list[str]) -> list[int]:
    return [i for i, label in enumerate(labels) if (other := parse_language(label)) and language.is_compatible(other)]
