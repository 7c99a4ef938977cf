"""Protected spans: the stretches of a text, such as links and tags, that must come through a translation unchanged."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import regex

from .custom_patterns import CustomPatterns
from .writing_systems import UNSPACED

# The mark stands for a span in a masked text. Unicode keeps this character for a program's own use.
MARK = "\ufdd0"

# Each repeat in these patterns is bounded or possessive (`++`, `*+`, `{m,n}+`), so a search takes linear time.
_LETTER = rf"[^\W{UNSPACED}]"  # or a digit, of a script that puts spaces between words
_NOT_AN_AMOUNT = rf"(?!{_LETTER}|[.,]\d|[ -](?i:[bm]illion|trillion|thousand|mio|mrd)\b| ?[百千万亿])"
_DIRECTIVE_AFTER_DIGIT = r"%(?:\(\w{1,100}+\)|\d{1,2}\$)?\d{0,2}(?:\.\d{1,2})?l{0,2}[sdifux@](?!['’]?\p{Latin})"
_FIELD_FORMS = [
    # Templates: {{ user.name }}, {% if a %}, { $limit }
    r"[$%#]?\{\{[^{}\n]{0,200}+\}\}",
    r"\{%[^{}\n]{0,200}%\}",
    r"\{ [$-][\w.-]{1,100}+ \}",
    # Braces: {name}, ${HOME}, {0:>{width}}
    r"[$%#]?\{(?:[^{}\s]|\{\w{0,50}+\}){0,200}+\}",
    # The escaped braces around a field: {{{name}}}
    r"\{\{(?=\{)|(?<=\})\}\}",
    # An ICU argument is protected whole, with the words in its plural forms: {n, plural, one {# file} other {# files}}
    r"\{ ?\w{1,50}+, ?(?:number|date|time|plural|select)"
    r"(?:[^{}\n]|\{(?:[^{}\n]|\{[^{}\n]{0,200}+\}){0,500}+\}){0,500}+\}",
    # Variables: %name%, $HOME, Chrome's $USER$, $(APP_NAME), i18next's $t(key), Apple's %#@count@, Weblate's [X7X]
    r"%[a-zA-Z_][a-zA-Z0-9_]{1,50}+%(?![a-zA-Z0-9%(])",
    r"\$\([\w.:-]{1,100}+\)|\$t\((?:[^()\n]|\([^()\n]{0,200}+\)){1,200}+\)",
    rf"\$[a-zA-Z_][a-zA-Z0-9_@]{{0,50}}+\$|(?<!{_LETTER})\$[a-zA-Z_][a-zA-Z0-9_]{{0,50}}+",
    r"%(?:\d{1,2}\$)?#@\w{1,50}+@",
    r"\[X\d{1,4}X\]",
    # Numbered variables start at $1. Without that one nearby, $5 is a price.
    rf"(?<!{_LETTER})\$(?:1|[2-9](?:(?<=\$1{_NOT_AN_AMOUNT}.{{0,200}})|(?=.{{0,200}}\$1{_NOT_AN_AMOUNT}))){_NOT_AN_AMOUNT}",
    # printf: %%, %s, %(name)d, %2$-5.1f. After a digit, as in German "50%ig", a percent sign starts no field.
    r"%%",
    r"(?<!\d)%(?:\([^()\n]{1,100}+\)|\d{1,2}\$)?[-+#0']{0,4}(?:\d{1,3}|\*)?(?:\.(?:\d{1,3}|\*))?"
    r"(?:<PRI\w{1,12}>|(?:hh|ll|[hlLjzt])?(?!L\d)[a-zA-Z@])",
    # But it does in 7%d, where no word goes on. The digits are a part of the span, so that they stay beside it.
    rf"(?<![\d§])\d{{1,20}}+{_DIRECTIVE_AFTER_DIGIT}|(?<=\d){_DIRECTIVE_AFTER_DIGIT}",
    # Qt: %1, %L1
    r"(?<!\d)%L?\d{1,2}",
]
_FIELD = "|".join(_FIELD_FORMS)
_UNIT = r"(?:[kKMGTP]i?)?B|[mnµ]?s|min|h|px|pt|[kcm]?m|k?g|[kMG]?Hz"
_CODE_ELEMENT = "|".join(
    rf"<{name}(?: [^<>]{{0,200}}+)?>[^<\n]{{1,1000}}+</{name}>" for name in ("code", "kbd", "samp", "tt")
)
_ATTRIBUTE = r"""\s++[\w:@.-]++(?:\s*+=\s*+(?:"[^"]{0,2000}+"|'[^']{0,2000}+'|[^\s"'<>]++))?"""
_URL_CHARACTER = rf"[^\s<>\"`()\[\]{UNSPACED}\p{{Pi}}\p{{Pf}}\u3000-\u303f\uff00-\uffef]"
# An attribute that no prose would hold: it has a value or a hyphen, or it is one of HTML's own that need no value.
_SURE_ATTRIBUTE = (
    r"(?=\s++(?:\w*+(?:[:@.-]|\s*+=)|(?:allowfullscreen|async|autofocus|autoplay|checked|controls|defer|disabled"
    rf"|download|hidden|loop|multiple|muted|novalidate|nowrap|open|readonly|required|reversed|selected)\b)){_ATTRIBUTE}"
)
_TAG_NAME = r"[a-zA-Z][\w:.-]{0,100}+"
# The signs in "<18 years or >65" and in "a<b and c>d" are comparisons, so no form here may match those.
_TAG_FORMS = [
    r"<!--[^\n]{0,1000}?-->",
    r"</?\d{1,9}+ ?/?>",  # as in a translation memory
    rf"</?{_TAG_NAME}(?:{_SURE_ATTRIBUTE}){{0,50}}+\s*+/?>",
    rf"""<{_TAG_NAME}(?=[^<>]{{0,200}}=["'])(?:{_ATTRIBUTE}){{0,50}}+\s*+/?>""",
    rf"<{_TAG_NAME}(?:{_ATTRIBUTE}){{1,50}}+(?:\s*+/>|>(?!{_LETTER}))",  # <file name>
]
# In `no' and `yes', the second backtick opens another quotation, and in "don`t" one is an apostrophe.
_OPENS_QUOTATION = rf"(?<=[\s(/,])`{{1,2}}+(?:{_LETTER}|[%$<{{-])"
_CODE_FORMS = [
    r"```[^\n]{1,1000}?```",
    rf"``(?>[^\n]{{1,1000}}?(?=``(?!`)))(?!{_OPENS_QUOTATION})``",
    rf"(?!(?<={_LETTER})`{_LETTER})`[^`\n]{{1,1000}}+(?!{_OPENS_QUOTATION})`_{{0,2}}",
    _CODE_ELEMENT,
]
# The parts of [text](target "title") and of [text][label]. The text may hold an image.
_LINK_TEXT = r"(?:[^\[\]\n]|\[[^\[\]\n]{0,200}+\]){1,300}+"
_LINK_TARGET = r"""\((?:[^\s()]|\([^\s()]{0,200}+\)){1,2000}+(?: "[^"\n]{0,200}+")?\)|(?<!\d\])\[[\w -]{0,50}+\]"""
_LINK_START = rf"(?<!{_LETTER}|[\]\\])\["
_PATH_STEP = rf"(?:{_LETTER}|[.~+-]){{1,100}}(?<!\.)"  # a full stop at the end belongs to the sentence
# A path of one step must look like a file's name, because prose has slashes too, as in "Mai /Juni" and "and /or".
_STARTS_A_PATH = rf"(?=/[a-zA-Z._]\w{{1,50}}+[/.]\w|/(?!(?:or|and|oder|und)\b)[a-z._][a-z0-9_.]++(?!{_LETTER}))"

# The pattern for each kind of span. Of two that match at the same character, the earlier one wins.
PATTERNS = {
    # A role of reStructuredText: :func:`print`
    "role": r"(?::[a-zA-Z][\w.+-]{0,40}+){1,3}:`[^`\n]{1,1000}+`",
    "code": "|".join(_CODE_FORMS),
    "tag": "|".join(_TAG_FORMS),
    # The two ends of a Markdown link, which count as a pair of tags, so that the text between them is translated.
    "link": (
        rf"!?{_LINK_START}(?={_LINK_TEXT}\](?:{_LINK_TARGET}))"
        rf"|(?=\](?:{_LINK_TARGET}))(?<={_LINK_START}{_LINK_TEXT})\](?:{_LINK_TARGET})"
    ),
    "url": (
        r"(?<![a-zA-Z0-9])(?:[a-zA-Z][a-zA-Z0-9+]{1,15}+://|www\.|mailto:)"
        rf"(?:{_URL_CHARACTER}"
        rf"|\({_URL_CHARACTER}{{0,200}}+\)|\[{_URL_CHARACTER}{{0,200}}+\]"  # brackets, but only in pairs
        rf"|(?<=[/=#_])[{UNSPACED}]++"  # Chinese, but only after a separator
        rf"|(?<=[/=])<[\w{MARK}-]{{1,50}}+/?>(?=[/?&#]))+"  # a tag between two separators: /<id>/edit
        r"(?<![.,;:!?'*])"  # punctuation at the end belongs to the sentence
    ),
    "email": (
        rf"(?<!{_LETTER}|[.+-])(?:{_LETTER}|[.+-]){{1,64}}+"
        rf"@(?:{_LETTER}|-){{1,63}}+(?:\.(?:{_LETTER}|-){{1,63}}+)+"
    ),
    "field": (
        rf"(?:{_FIELD})"
        rf"(?:[a-zA-Z0-9_./:\\@=-]{{0,40}}?(?:{_FIELD}))*+"  # fields that are joined to it: {host}:{port}
        r"(?:(?:\.[a-z]|/[a-zA-Z])[a-zA-Z0-9_]*+)*+"  # the rest of a path: {name}.txt
        rf"(?:(?:{_UNIT})(?!{_LETTER}))?"  # a unit: {size}MB
    ),
    # A game's colour code, such as §a. Before a digit the sign is a law's, as in §7 or §7a, unless a word follows it.
    "colour": r"§(?:[a-fk-or]|\d(?=[§%${]|\p{Lu}|\p{L}{3}))",
    # A hashtag or a user's name. In Chinese, only a space or a second # shows where a hashtag ends.
    "handle": (
        rf"(?<!{_LETTER}|[&#/])#(?:\w{{2,30}}+#|(?=\d{{0,10}}+\p{{L}}){_LETTER}{{2,100}}+)"
        r"|(?<!\S)[#@]\p{L}\w{0,15}+(?!\S)"
        rf"|(?<!{_LETTER}|@)(?:@(?!\d){_LETTER}{{2,50}}+(?:[.-]{_LETTER}{{1,50}}+){{0,5}}+){{1,2}}+"
    ),
    # /home, ~/a.txt, ./run, C:\Users. A slash that follows a word, as in and/or, starts no path.
    "path": (
        rf"(?<![^\s\p{{Ps}}\p{{Pi}}\"'=：，。])(?:~|\.\.?)?{_STARTS_A_PATH}(?:/{_PATH_STEP}){{1,50}}+/?"
        rf"|(?<=[{UNSPACED}])(?:/{_PATH_STEP}){{2,50}}+/?"
        rf"|(?<!{_LETTER})[A-Z]:(?:\\{_PATH_STEP}){{1,50}}+\\?"
    ),
    # A telephone number or an ISBN: three or more groups of digits between hyphens, unless they could be a date.
    "serial": (
        rf"(?<!{_LETTER}|-)(?!\d{{1,4}}-\d{{1,2}}-\d{{1,4}}(?![\d-]))"
        rf"\+?\d{{1,12}}+(?:-\d{{1,12}}+){{2,9}}+(?!{_LETTER}|-)"
    ),
    # Quotes are left out, because tokenized corpora spell them as entities, and a translation often needs none.
    "entity": r"&(?!apos;|quot;)(?:[a-zA-Z]{2,8}|#\d{1,7}|#x[0-9a-fA-F]{1,6});",
}
ADDRESS_KINDS = ("url", "email")
# A document's markup comes as numbered tags that hold the mark. Those are spans even when protection is turned off,
# and so is a stray mark, which would otherwise be taken for another span.
_ALWAYS_PROTECTED = rf"(?P<tag></?{MARK}\d+/?>)|(?P<mark>{MARK})"
_NAMED_PATTERNS = [f"(?P<{kind}>{pattern})" for kind, pattern in PATTERNS.items()]
STANDARD_SPAN = regex.compile("|".join([_ALWAYS_PROTECTED, *_NAMED_PATTERNS]))
# Each of those spans holds one of these, which are far quicker to look for.
_SIGN_OF_A_SPAN = regex.compile(rf"[`<@{{%$&#§/\\\[{MARK}]|www\.|mailto:|-\d++-\d")

_OPENING_OR_CLOSING_TAG = regex.compile(rf"<(?P<slash>/?)(?P<name>[\w{MARK}][\w:.-]*+).*(?<!/)>", regex.DOTALL)
# These HTML elements have no closing tag.
_VOID_TAGS = {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "track", "wbr"}
# The group matches a field without a name or a number. The two alternatives before it only skip %% and %name%.
_UNNAMED_FIELD = regex.compile(r"%%|%\w\w+%(?![\w%(])|(%(?![( }]|L?\d++(?![.a-zA-Z]))|\{[:!}])")


class Tag(NamedTuple):
    """An opening tag such as `<b>`, or a closing tag such as `</b>`."""

    name: str
    opens: bool


@dataclass(frozen=True, eq=False)
class Span:
    """A protected stretch of a text, or a glossary term in it. Two spans are never equal, even if their texts are.

    Attributes:
        kind: A key of `PATTERNS`, or "mark" for a stray mark, "custom" for a match of the user's pattern, "wrapped" for
            a span with a pair of tags around it, or "term". Spans that touch become one of the kind "field".
        translation: What the glossary gives for a term. It is empty for every other kind.
    """

    text: str
    kind: str
    start: int
    end: int
    translation: str = ""

    @property
    def target_text(self) -> str:
        """Returns the text that the translation must hold for this span."""
        return self.translation or self.text

    @property
    def shown(self) -> str:
        """Returns the target text as a person or a model sees it, which is without marks."""
        return self.target_text.replace(MARK, "")

    @cached_property
    def tag(self) -> Tag | None:
        """Returns the opening or closing tag that this span is. It is None for any other span, and for `<br/>`."""
        if self.kind == "link":
            return Tag("[", opens=self.text.endswith("["))
        if self.kind != "tag":
            return None
        match = _OPENING_OR_CLOSING_TAG.fullmatch(self.text)
        if not match or match["name"] in _VOID_TAGS:
            return None
        return Tag(match["name"].lower(), opens=not match["slash"])

    @property
    def opens(self) -> bool:
        """Whether this span is an opening tag."""
        return self.tag is not None and self.tag.opens

    @property
    def closes(self) -> bool:
        """Whether this span is a closing tag."""
        return self.tag is not None and not self.tag.opens

    @property
    def is_positional(self) -> bool:
        """Whether this span holds a field such as `%s` or `{}`, which a program fills in by its order."""
        return self.kind in ("field", "wrapped") and any(_UNNAMED_FIELD.findall(self.text))


class SpanFinder:
    """Finds the protected spans of a text.

    Args:
        patterns: The user's regular expressions, whose matches are protected.
        standard: Whether links, format fields, code and tags are protected.
    """

    def __init__(self, patterns: Iterable[str] = (), standard: bool = True) -> None:
        self._built_in_pattern = STANDARD_SPAN if standard else regex.compile(_ALWAYS_PROTECTED)
        self.custom_patterns = CustomPatterns(patterns)

    def find(self, text: str) -> list[Span]:
        """Returns the spans of a text, in order. Matches that overlap become one span."""
        spans = []
        if _SIGN_OF_A_SPAN.search(text):
            spans = [Span(match[0], match.lastgroup, *match.span()) for match in self._built_in_pattern.finditer(text)]
        if custom := [Span(text[start:end], "custom", start, end) for start, end in self.custom_patterns.find(text)]:
            spans = _merge_overlaps(spans + custom, text)
        return _merge_neighbours(spans)


def _merge_overlaps(spans: list[Span], text: str) -> list[Span]:
    """Returns the spans in order. One that lies inside another is dropped, and two that overlap in part are joined."""
    merged: list[Span] = []
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        if not merged or span.start >= merged[-1].end:
            merged.append(span)
        elif span.end > merged[-1].end:
            start = merged[-1].start
            merged[-1] = Span(text[start : span.end], "custom", start, span.end)
    return merged


def _merge_neighbours(spans: list[Span]) -> list[Span]:
    """Returns the spans, with those that no translation may part made into one.

    Those are spans that touch, as in `§a%s§r`, and a pair of tags that holds nothing but one span, as in `<b>%s</b>`.
    """
    merged: list[Span] = []
    for span in spans:
        merged.append(span)
        if len(merged) >= 3 and span.tag and span.closes:
            opening, inner, closing = merged[-3:]
            are_a_pair = opening.tag == Tag(span.tag.name, opens=True)
            are_touching = opening.end == inner.start and inner.end == closing.start
            if are_a_pair and are_touching and not inner.tag:
                merged[-3:] = [Span(opening.text + inner.text + closing.text, "wrapped", opening.start, closing.end)]
        if len(merged) >= 2:
            first, second = merged[-2:]
            if _are_one_unit(first, second):
                merged[-2:] = [Span(first.text + second.text, "field", first.start, second.end)]
    return merged


def _are_one_unit(first: Span, second: Span) -> bool:
    """Returns whether two spans touch, and neither is an address or one of a pair of tags."""
    if first.end != second.start or first.text[-1].isspace() or second.text[0].isspace():
        return False
    return not any(span.tag or span.kind in ADDRESS_KINDS for span in (first, second))


def pair_tags(spans: Sequence[Span]) -> dict[Span, Span]:
    """Returns the partner of each tag that has one: the closing tag of an opening tag, and the other way round."""
    partners = {}
    unclosed: dict[str, list[Span]] = defaultdict(list)  # the opening tags of each name, the innermost last
    for span in spans:
        if span.tag is None:
            continue
        if span.opens:
            unclosed[span.tag.name].append(span)
        elif unclosed[span.tag.name]:
            opening = unclosed[span.tag.name].pop()
            partners[opening] = span
            partners[span] = opening
    return partners


def text_between(text: str, spans: Sequence[Span]) -> list[str]:
    """Returns the text before, between and after the spans, which is one more stretch than there are spans."""
    between = []
    start = 0
    for span in spans:
        between.append(text[start : span.start])
        start = span.end
    return [*between, text[start:]]


def mask(between: Sequence[str], spans: Sequence[Span]) -> str:
    """Returns the text for a model: the stretches `between` the spans, with a mark for each span.

    The space before an opening tag moves behind it, so that the next word keeps its usual token, which starts with one.
    """
    between = list(between)
    for index, span in enumerate(spans):
        if span.opens and between[index].endswith(" ") and not between[index + 1].startswith(" "):
            between[index] = between[index][:-1]
            between[index + 1] = " " + between[index + 1]
    return MARK.join(between)
