"""Normalising: a text that can be typed in several ways is given to a model in the way that it was trained on."""

import unicodedata

import regex

from .lexicon import Lexicon

# These are applied for every model, in this order. A corpus has too few of such characters for a model to learn them.
TIDYING = [
    # Soft hyphens, word joiners, byte-order marks, and the marks that set the direction of writing
    (regex.compile(r"[\u00ad\u2060\ufeff\u200e\u200f\u061c\u202a-\u202e\u2066-\u2069]"), ""),
    # Zero-width characters, in the scripts that have no use for them. Persian, Hindi, Khmer and emoji keep theirs.
    (regex.compile(r"(?<![^\p{Latin}\p{Greek}\p{Cyrillic}\p{Han}\p{P}\d\s])[\u200b-\u200d]+"), ""),
    # Spaces of any kind and number
    (regex.compile(r"[\t\p{Zs}]{2,}|[^\P{Zs} ]|\t"), " "),
]
# No script has so many accents on one letter, and composing them would take quadratic time.
_SURPLUS_ACCENTS = regex.compile(r"(?<=\p{M}{30})\p{M}+")

# The ways to type the same characters, the plainest first. A model gets the first way that it has read.
_SAME_CHARACTERS = [
    ["'", "’", "ʼ"],
    ["-", "\u2010", "\u2011"],
    ["0123456789", "０１２３４５６７８９"],
    ["abcdefghijklmnopqrstuvwxyz", "ａｂｃｄｅｆｇｈｉｊｋｌｍｎｏｐｑｒｓｔｕｖｗｘｙｚ"],
    ["ABCDEFGHIJKLMNOPQRSTUVWXYZ", "ＡＢＣＤＥＦＧＨＩＪＫＬＭＮＯＰＱＲＳＴＵＶＷＸＹＺ"],
]
# These are only alike. One is exchanged for another if the model has never read it, and if it is not in ASCII.
_SIMILAR_CHARACTERS = [
    '"“”„«»「」', "'‘‚‹›´", "-–—", ",，、", ".。",
    "یي", "کك", "șş", "țţ", "ȘŞ", "ȚŢ",  # Persian typed on an Arabic keyboard, and Romanian on an old one
]  # fmt: skip
# Unicode's own equivalents are used for these too, as in `ﬁ` and `…`. For a symbol they may change a fact, as in 10².
_HAS_EQUIVALENTS = regex.compile(r"[\p{L}\p{Nd}\p{P}]")

# Within Chinese or Japanese, punctuation is full-width, and there are no spaces.
_IDEOGRAPH = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]")
_FULL_WIDTH = dict(zip(",.?!:;", "，。？！：；", strict=True))
_SPACE_BETWEEN_IDEOGRAPHS = regex.compile(rf"(?<={_IDEOGRAPH.pattern}) (?={_IDEOGRAPH.pattern})")
# A corpus that was segmented into words shows it by so many tokens that follow a space, for each ideograph.
MIN_SPACED_SHARE = 0.25


def tidy(text: str) -> str:
    """Returns a text with plain spaces, composed accents and no invisible characters. It looks much the same."""
    if text.isascii() and "  " not in text and "\t" not in text:
        return text
    for pattern, replacement in TIDYING:
        text = pattern.sub(replacement, text)
    return composed(text)


def composed(text: str) -> str:
    """Returns a text with each accent joined to its letter, which is Unicode's form NFC."""
    return unicodedata.normalize("NFC", _SURPLUS_ACCENTS.sub("", text))


class Normaliser:
    """Respells tidy texts for one model."""

    def __init__(self, lexicon: Lexicon) -> None:
        self._known = lexicon.characters
        ideographs = sum(1 for character in lexicon.characters if _IDEOGRAPH.match(character))
        spaced_words = sum(1 for word in lexicon.words if _IDEOGRAPH.match(word))
        # The patterns for Chinese and Japanese text, each with what replaces it.
        self.replacements = [
            (regex.compile(rf"(?<={_IDEOGRAPH.pattern})[{narrow}] ?(?={_IDEOGRAPH.pattern}|$)"), wide)
            for narrow, wide in _FULL_WIDTH.items()
            if wide in self._known
        ]
        if spaced_words <= MIN_SPACED_SHARE * ideographs:
            self.replacements.append((_SPACE_BETWEEN_IDEOGRAPHS, ""))
        self._table: dict[int, str] = {}
        for ways in _SAME_CHARACTERS:
            usual = self._first_known(ways) or ways[0]
            for way in ways:
                self._table |= dict(zip(map(ord, way), usual, strict=True))

    def normalise(self, text: str) -> str:
        """Returns a text in the model's own characters, where it has any that mean the same."""
        if not text.isascii():
            for pattern, replacement in self.replacements:
                text = pattern.sub(replacement, text)
            unread = [character for character in set(text) - self._known if not character.isascii()]
            text = text.translate({ord(character): self._substitute(character) for character in unread})
        return text.translate(self._table)

    def _substitute(self, character: str) -> str:
        """Returns what the model knows in place of a character that it has never read, or else that character."""
        forms = [form for similar in _SIMILAR_CHARACTERS if character in similar for form in similar]
        if _HAS_EQUIVALENTS.match(character):
            forms += [unicodedata.normalize("NFKC", character), unicodedata.normalize("NFD", character)]
        in_ascii = [form for form in forms if form.isascii()]  # a full-width "？" is at least as foreign as "?"
        return self._first_known(forms) or next(iter(in_ascii), character)

    def _first_known(self, forms: list[str]) -> str | None:
        return next((form for form in forms if set(form) <= self._known), None)
