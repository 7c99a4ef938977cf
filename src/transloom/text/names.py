"""Names that a model has hardly seen, and so is likely to garble or to replace with a word that it knows."""

from difflib import SequenceMatcher
from functools import cache

import regex

from .casing import CAPITALISES_NOUNS, WORD, Style, is_first_word, lower
from .languages import locale_of, parse_language
from .lexicon import Lexicon
from .number_words import find_number_words
from .spans import Span
from .writing_systems import SEVERAL_SCRIPTS

# These languages have Latin letters, but spell a foreign name as it sounds: John is Džons in Latvian.
RESPELLS_NAMES = {"lv", "lt", "sq", *SEVERAL_SCRIPTS}
# These add at most an s to a name. Any other language may give it an ending, which may take the place of a last vowel.
LEAVES_NAMES_UNINFLECTED = {"af", "ca", "da", "de", "en", "es", "fr", "id", "it", "nb", "nl", "no", "pt", "sv", "vi"}

# A smaller vocabulary spells even common words in parts, so it cannot tell a name from them.
MIN_LEXICON_TOKENS = 1000
# A model with a larger one, as OPUS-MT's have, has read enough to copy names. A capitalised word that it changes is
# mostly one that needs translating, such as "Britons" or "Judiciary".
MAX_LEXICON_TOKENS_FOR_CAPITALS = 20_000
# A foreign name falls into short tokens, and a rare word of the language into long ones, such as "par" and "ents".
MAX_LETTERS_PER_TOKEN = 3
# A word with no others around it, such as the label of a button, shows nothing by its capital.
MIN_WORDS = 3
# A word is a garbled copy of a name if it has the same initial, and the two share this much of their letters.
MIN_LIKENESS = 0.5

# English capitalises an adjective such as "Mexican", which is no name.
ENGLISH_ADJECTIVE = regex.compile(r"(?<=\b(?i:an?|the) (?:\p{Ll}{1,20} )?)\p{Lu}\p{Ll}+(?:ese|ish|[cei]an|ist|ern)\b")
# Every first word has a capital. In English these are the signs that one is an ordinary word all the same.
_ENGLISH_OPENING_WORDS = (
    "after|also|although|another|any|anyone|are|because|before|both|but|can|could|despite|did|do|does|each|even|every"
    "|everyone|few|first|had|has|have|he|hello|her|here|hi|his|how|however|if|instead|is|it|its|just|last|let|many"
    "|maybe|meanwhile|most|much|must|my|never|next|no|nor|not|now|often|once|only|our|please|she|should|since|so|some"
    "|someone|sorry|still|such|that|their|then|there|these|they|those|though|thus|today|tomorrow|unless|until|was|we"
    "|welcome|were|what|when|where|whether|which|while|who|why|will|would|yes|yesterday|yet|you|your"
)
_ENGLISH_AFTER_NO_NAME = (
    "an?|the|this|that|these|your?|my|our|his|her|their|me|us|him|them|i|he|she|we|they|it|of|are|were"
)
ENGLISH_ORDINARY_WORD = regex.compile(
    rf"(?:{_ENGLISH_OPENING_WORDS})\b|\p{{L}}+n['’]t\b"
    r"|\p{L}{2,}(?:[^aeiou]s|ies|ous|ing|[^mr]ed|[^ilr]ly|[au]lly|ful|[bp]le|[st]ion|ment|ery|ety|ive|body|men)\b"
    rf"|\p{{L}}+ (?:{_ENGLISH_AFTER_NO_NAME})\b",
    regex.IGNORECASE,
)

_LATIN_NAME = regex.compile(r"(?=\p{Lu})[\p{Latin}\p{M}]{2,}+(?:['’]\p{Lu}\p{Ll}\p{Latin}*+)?")
_HYPHENATED_PARTS = regex.compile(r"(?:-\p{Lu}\p{Latin}*+){0,5}+")  # as in Spider-Man
# The name of a product, a file or a variable, such as ASP.NET, iPhone or my_dog, is spelled alike in every language.
CODE_NAME = regex.compile(
    r"(?<![\p{Latin}\d_.'’-])(?:[a-zA-Z]{2,40}+(?:[._][a-zA-Z]{2,40}+){1,9}+|[a-z]{1,40}+[A-Z][a-zA-Z]{2,40}+)"
    r"(?![\p{Latin}\d_])"
)
_SEAM = regex.compile(r"\.|(?<=[a-z])(?=[A-Z])")
_LETTERS = regex.compile(r"[\p{Latin}\p{M}]++")
_LOWER_CASE_WORD = regex.compile(r"(?<!\p{LC})\p{Ll}|\p{Lo}")


def copies_names(source_lang: str, target_lang: str) -> bool:
    """Whether a capital shows a name in the source language, and the target language spells that name the same."""
    source, target = parse_language(source_lang), parse_language(target_lang)
    if not target or (source and source.code in CAPITALISES_NOUNS):
        return False
    return target.usual_script == "Latn" and target.code not in RESPELLS_NAMES


class NameFinder:
    """Finds the names that must come through a translation unchanged. Between some languages there are none."""

    def __init__(self, lexicon: Lexicon, source_lang: str, target_lang: str) -> None:
        self._lexicon = lexicon
        source, target = parse_language(source_lang), parse_language(target_lang)
        self._source_lang = source.code if source else ""
        self._target_lang = target.code if target else ""
        # In the text of another script, a word in Latin letters is foreign, and so stands in its plain form.
        self._has_other_script = bool(source and source.usual_script != "Latn" and source.code not in SEVERAL_SCRIPTS)
        # An inflected name cannot be copied: the Czech "v Hamburku" is "in Hamburg", and "isiZulu" is "Zulu".
        has_plain_names = self._has_other_script or self._source_lang in LEAVES_NAMES_UNINFLECTED
        self.finds_any = len(lexicon) >= MIN_LEXICON_TOKENS and has_plain_names
        self.trusts_capitals = (
            copies_names(source_lang, target_lang) and len(lexicon) <= MAX_LEXICON_TOKENS_FOR_CAPITALS
        )

    def find(self, sentence: str, style: Style) -> list[Span]:
        """Returns the names of a sentence. They may overlap, and the surest come first."""
        if not self.finds_any:
            return []
        return self._code_names(sentence) + self._capitalised_names(sentence, style)

    def _code_names(self, sentence: str) -> list[Span]:
        """Returns the words that have a code's shape, except where a space is missing between two known words."""
        return [
            Span(match[0], "name", *match.span())
            for match in CODE_NAME.finditer(sentence)
            if not self._lexicon.words.issuperset(map(str.lower, _SEAM.split(match[0])))
        ]

    def _capitalised_names(self, sentence: str, style: Style) -> list[Span]:
        """Returns the capitalised words that the model does not know. Those that follow each other are one name."""
        if not self.trusts_capitals or style == "lower":
            return []
        if not _LOWER_CASE_WORD.search(sentence) and (style == "usual" or len(sentence.split()) < MIN_WORDS):
            return []
        names: list[Span] = []
        for word in WORD.finditer(sentence):
            letters = _LATIN_NAME.match(word[0])
            if not letters or not self._is_name(letters[0], word, style):
                continue
            start, end = word.start(), word.start() + letters.end()
            if style == "usual":
                end = _HYPHENATED_PARTS.match(sentence, end).end()
            if names and sentence[names[-1].end : start] in ("", " "):
                start = names.pop().start
            names.append(Span(sentence[start:end], "name", start, end))
        return names

    def _is_name(self, letters: str, word: regex.Match[str], style: Style) -> bool:
        """Whether the letters of a word, which lack any ending such as 's, are a name."""
        in_lower_case = lower(letters, self._source_lang)
        if in_lower_case in self._lexicon.words or any(map(self._lexicon.has_word, (letters, letters.title()))):
            return False
        if in_lower_case in translated_names(self._source_lang, self._target_lang):
            return False
        is_english = self._source_lang == "en"
        if is_english and ENGLISH_ADJECTIVE.match(word.string, word.start()):
            return False
        if self._has_other_script or not is_first_word(word):
            return style == "usual"
        if not is_english or ENGLISH_ORDINARY_WORD.match(word.string, word.start()):
            return False
        has_long_tokens = len(letters) > MAX_LETTERS_PER_TOKEN * self._lexicon.token_count(in_lower_case)
        return not has_long_tokens and not find_number_words(letters, "en")


@cache
def translated_names(source_lang: str, target_lang: str) -> frozenset[str]:
    """Returns the words for countries, languages, months and days that the target language has its own words for."""
    return _proper_words(source_lang) - _proper_words(target_lang)


def _proper_words(lang: str) -> frozenset[str]:
    locale = locale_of(lang)
    if not locale:
        return frozenset()
    # Babel's codes of three letters are mostly for small languages, whose names are often people's names too.
    languages = [name for code, name in locale.languages.items() if len(code.partition("_")[0]) == 2]
    months, days = locale.months["format"]["wide"], locale.days["format"]["wide"]
    names = [*locale.territories.values(), *languages, *months.values(), *days.values()]
    return frozenset(_LETTERS.findall(lower(" ".join(names), lang)))


def has_name(text: str, name: str, lang: str) -> bool:
    """Whether a text in this language has a name, in any case, and with any ending that the language may give it."""
    words, language = _LETTERS.findall(name), parse_language(lang)
    if language and language.code in LEAVES_NAMES_UNINFLECTED:
        forms = [word + "s?" for word in words]
    else:
        forms = [regex.sub(r"(?<=...)[aeo]$", r"\\p{Ll}", word) + r"\p{Ll}{0,6}" for word in words]
    pattern = r"(?<!\p{Latin})" + r"[\W_]?".join(forms) + r"(?!\p{Latin})"
    return bool(regex.search(pattern, text, regex.IGNORECASE))


def find_garbled_name(text: str, name: str) -> tuple[int, int] | None:
    """Returns the start and the end of the word that is most like a name, as "Maris" is like "Marisol", if any is."""
    likeness = {
        word.span(): SequenceMatcher(a=word[0].lower(), b=name.lower()).ratio()
        for word in _LETTERS.finditer(text)
        if word[0][0] == name[0]
    }
    best = max(likeness, key=lambda offsets: likeness[offsets], default=None)
    return best if best and likeness[best] >= MIN_LIKENESS else None
