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
    # Variables: %name%, $HOME
    r"%[a-zA-Z_][a-zA-Z0-9_]{1,50}+%(?![a-zA-Z0-9%(])",
    r"(?<!\w)\$[a-zA-Z_][a-zA-Z0-9_]{0,50}+",
    # printf: %%, %s, %(name)d, %2$-5.1f. After a digit, as in German "50%ig", a percent sign starts no field.
    r"%%",
    r"(?<!\d)%(?:\([^()\n]{1,100}+\)|\d{1,2}\$)?[-+#0']{0,4}(?:\d{1,3}|\*)?(?:\.(?:\d{1,3}|\*))?"
    r"(?:<PRI\w{1,12}>|(?:hh|ll|[hlLjzt])?(?!L\d)[a-zA-Z@])",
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
_LETTER = rf"[^\W{UNSPACED}]"  # or a digit, of a script that puts spaces between words

# The pattern for each kind of span. Of two that match at the same character, the earlier one wins.
PATTERNS = {
    # A role of reStructuredText: :func:`print`
    "role": r"(?::[a-zA-Z][\w.+-]{0,40}+){1,3}:`[^`\n]{1,1000}+`",
    "code": r"```[^\n]{1,1000}?```|``[^\n]{1,1000}?``(?!`)|`[^`\n]{1,1000}+`_{0,2}|" + _CODE_ELEMENT,
    "tag": rf"<!--[^\n]{{0,1000}}?-->|</?[a-zA-Z0-9][\w:.-]{{0,100}}+(?:{_ATTRIBUTE}){{0,50}}+\s*+/?>",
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
    # Quotes are left out, because tokenized corpora spell them as entities, and a translation often needs none.
    "entity": r"&(?!apos;|quot;)(?:[a-zA-Z]{2,8}|#\d{1,7}|#x[0-9a-fA-F]{1,6});",
}
# A document's markup comes as numbered tags that hold the mark. Those are spans even when protection is turned off,
# and so is a stray mark, which would otherwise be taken for another span.
_ALWAYS_PROTECTED = rf"(?P<tag></?{MARK}\d+/?>)|(?P<mark>{MARK})"
_NAMED_PATTERNS = [f"(?P<{kind}>{pattern})" for kind, pattern in PATTERNS.items()]
_STANDARD_SPAN = regex.compile("|".join([_ALWAYS_PROTECTED, *_NAMED_PATTERNS]))
# Each of those spans holds one of these, which are far quicker to look for.
_SIGN_OF_A_SPAN = regex.compile(rf"[`<@{{%$&{MARK}]|://|www\.|mailto:")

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
            a span with a pair of tags around it, or "term".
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
        self._built_in_pattern = _STANDARD_SPAN if standard else regex.compile(_ALWAYS_PROTECTED)
        self._custom_patterns = CustomPatterns(patterns)

    def find(self, text: str) -> list[Span]:
        """Returns the spans of a text, in order. Matches that overlap become one span."""
        spans = []
        if _SIGN_OF_A_SPAN.search(text):
            spans = [Span(match[0], match.lastgroup, *match.span()) for match in self._built_in_pattern.finditer(text)]
        if custom := [Span(text[start:end], "custom", start, end) for start, end in self._custom_patterns.find(text)]:
            spans = _merge_overlaps(spans + custom, text)
        return _merge_wrapping_tags(spans)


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


def _merge_wrapping_tags(spans: list[Span]) -> list[Span]:
    """Returns the spans, with a pair of tags that holds nothing but one span, as in `<b>%s</b>`, made into one."""
    merged: list[Span] = []
    for span in spans:
        merged.append(span)
        if len(merged) >= 3 and span.tag and span.closes:
            opening, inner, closing = merged[-3:]
            are_a_pair = opening.tag == Tag(span.tag.name, opens=True)
            are_touching = opening.end == inner.start and inner.end == closing.start
            if are_a_pair and are_touching and not inner.tag:
                merged[-3:] = [Span(opening.text + inner.text + closing.text, "wrapped", opening.start, closing.end)]
    return merged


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
