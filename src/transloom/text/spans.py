"""Stretches of a text that must come through a translation unchanged, and how they are hidden from the model."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import regex

from transloom.common.errors import InputError

from .writing_systems import UNSPACED

# Stands for a span in a masked text. Unicode keeps it for a program's own use.
MARK = "\ufdd0"

_IN_URL = rf"[^\s<>\"`()\[\]{UNSPACED}\p{{Pi}}\p{{Pf}}\u3000-\u303f\uff00-\uffef]"
_FIELD = "|".join([
    r"[$%#]?\{\{[^{}\n]{0,200}+\}\}|\{%[^{}\n]{0,200}%\}|\{ [$-][\w.-]{1,100}+ \}",
    r"[$%#]?\{(?:[^{}\s]|\{\w{0,50}+\}){0,200}+\}",
    r"\{\{(?=\{)|(?<=\})\}\}",  # escaped braces around a field
    # ICU's, whole: the words in its plural forms are not translated.
    r"\{ ?\w{1,50}+, ?(?:number|date|time|plural|select)"
    r"(?:[^{}\n]|\{(?:[^{}\n]|\{[^{}\n]{0,200}+\}){0,500}+\}){0,500}+\}",
    r"%[a-zA-Z_][a-zA-Z0-9_]{1,50}+%(?![a-zA-Z0-9%(])|(?<!\w)\$[a-zA-Z_][a-zA-Z0-9_]{0,50}+",
    # After a digit, as in German "50%ig", a percent sign is only that.
    r"%%|(?<!\d)%(?:\([^()\n]{1,100}+\)|\d{1,2}\$)?[-+#0']{0,4}(?:\d{1,3}|\*)?(?:\.(?:\d{1,3}|\*))?"
    r"(?:<PRI\w{1,12}>|(?:hh|ll|[hlLjzt])?(?!L\d)[a-zA-Z@])|(?<!\d)%L?\d{1,2}",
])  # fmt: skip
_UNIT = r"(?:[kKMGTP]i?)?B|[mnµ]?s|min|h|px|pt|[kcm]?m|k?g|[kMG]?Hz"
# Each repeat is bounded or possessive, so that the time is linear in the length of any text.
PATTERNS = {
    "role": r"(?::[a-zA-Z][\w.+-]{0,40}+){1,3}:`[^`\n]{1,1000}+`",
    "code": r"```[^\n]{1,1000}?```|``[^\n]{1,1000}?``(?!`)|`[^`\n]{1,1000}+`_{0,2}|"
    + "|".join(rf"<{name}(?: [^<>]{{0,200}}+)?>[^<\n]{{1,1000}}+</{name}>" for name in ("code", "kbd", "samp", "tt")),
    "tag": r"<!--[^\n]{0,1000}?-->|</?[a-zA-Z0-9][\w:.-]{0,100}+"
    r"""(?:\s++[\w:@.-]++(?:\s*+=\s*+(?:"[^"]{0,2000}+"|'[^']{0,2000}+'|[^\s"'<>]++))?){0,50}+\s*+/?>""",
    # Brackets count in pairs, Chinese after a separator, and a tag between two. A sentence's punctuation is left out.
    "url": rf"(?<![a-zA-Z0-9])(?:[a-zA-Z][a-zA-Z0-9+]{{1,15}}+://|www\.|mailto:)"
    rf"(?:{_IN_URL}|\({_IN_URL}{{0,200}}+\)|\[{_IN_URL}{{0,200}}+\]|(?<=[/=#_])[{UNSPACED}]++"
    rf"|(?<=[/=])<[\w{MARK}-]{{1,50}}+/?>(?=[/?&#]))+(?<![.,;:!?'*])",
    "email": rf"(?<![^\W{UNSPACED}]|[.+-])(?:[^\W{UNSPACED}]|[.+-]){{1,64}}+@(?:[^\W{UNSPACED}]|-){{1,63}}+"
    rf"(?:\.(?:[^\W{UNSPACED}]|-){{1,63}}+)+",
    # With all that is joined to it, as in {host}:{port}, {name}.txt and {size}MB.
    "field": rf"(?:{_FIELD})(?:[a-zA-Z0-9_./:\\@=-]{{0,40}}?(?:{_FIELD}))*+(?:(?:\.[a-z]|/[a-zA-Z])[a-zA-Z0-9_]*+)*+"
    rf"(?:(?:{_UNIT})(?![^\W{UNSPACED}]))?",
    # Not quotes, which tokenized corpora spell so, and which a translation often has no use for.
    "entity": r"&(?!apos;|quot;)(?:[a-zA-Z]{2,8}|#\d{1,7}|#x[0-9a-fA-F]{1,6});",
}
# A file's own markup comes as tags that hold the mark, and is kept whatever the user has turned off.
_ALWAYS = rf"(?P<tag></?{MARK}\d+/?>)|(?P<mark>{MARK})"
_STANDARD = regex.compile("|".join([_ALWAYS, *(f"(?P<{kind}>{pattern})" for kind, pattern in PATTERNS.items())]))
_IN_EVERY_SPAN = regex.compile(rf"[`<@{{%$&{MARK}]|://|www\.|mailto:")  # far quicker to look for
_TAG = regex.compile(rf"<(?P<closes>/?)(?P<name>[\w{MARK}][\w:.-]*+).*(?<!/)>", regex.DOTALL)
_UNNAMED = regex.compile(r"%%|%\w\w+%(?![\w%(])|(%(?![( }]|L?\d++(?![.a-zA-Z]))|\{[:!}])")
_VOID_TAGS = {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "track", "wbr"}


@dataclass(frozen=True, eq=False)
class Span:
    text: str
    kind: str  # a key of PATTERNS, "own" for a user's pattern, "wrapped" for tags around a span, or "term"
    start: int
    end: int
    translation: str = ""  # of a term

    @property
    def shown(self) -> str:
        """As a person or a model would see it in the translation."""
        return self.translation or self.text.replace(MARK, "")

    @cached_property
    def tag(self) -> tuple[str, bool] | None:
        """The name of a tag that is one of a pair, and whether it opens."""
        match = _TAG.fullmatch(self.text) if self.kind == "tag" else None
        return (match["name"].lower(), not match["closes"]) if match and match["name"] not in _VOID_TAGS else None

    @property
    def opens(self) -> bool:
        return bool((tag := self.tag) and tag[1])

    @property
    def is_positional(self) -> bool:
        """A program fills `%s` and `{}` in their order."""
        return self.kind in ("field", "wrapped") and any(_UNNAMED.findall(self.text))


class SpanFinder:
    def __init__(self, patterns: Iterable[str] = (), standard: bool = True) -> None:
        self._standard = _STANDARD if standard else regex.compile(_ALWAYS)
        try:
            self._own = [regex.compile(pattern) for pattern in patterns]
        except regex.error as error:
            raise InputError(f"The pattern {error.pattern!r} is not a valid regular expression: {error}.") from None

    def find(self, text: str) -> list[Span]:
        """In order. Of two that overlap, the one that starts first wins, and then the longer."""
        matches = list(self._standard.finditer(text)) if _IN_EVERY_SPAN.search(text) else []
        found = [Span(match[0], match.lastgroup, *match.span()) for match in matches]
        if not self._own:
            return _with_wrappers(found)
        found += [Span(match[0], "own", *match.span()) for own in self._own for match in own.finditer(text) if match[0]]
        spans: list[Span] = []
        for span in sorted(found, key=lambda span: (span.start, -span.end)):
            if not spans or span.start >= spans[-1].end:
                spans.append(span)
            elif span.end > spans[-1].end:  # so that no part of either is lost
                start = spans[-1].start
                spans[-1] = Span(text[start : span.end], "own", start, span.end)
        return _with_wrappers(spans)


def _with_wrappers(found: list[Span]) -> list[Span]:
    """A pair of tags that holds nothing but one span, as a link may hold its address, is one with that span."""
    spans: list[Span] = []
    for span in found:
        spans.append(span)
        if len(spans) > 2 and span.tag and not span.opens:
            opening, inner = spans[-3:-1]
            touching = (opening.end, inner.end) == (inner.start, span.start)
            if touching and opening.tag == (span.tag[0], True) and not inner.tag:
                spans[-3:] = [Span(opening.text + inner.text + span.text, "wrapped", opening.start, span.end)]
    return spans


def partners_of(spans: Sequence[Span]) -> dict[Span, Span]:
    """Each opening tag's closing tag, and the other way round."""
    partners, unclosed = {}, dict[str, list[Span]]()
    for span in spans:
        name, opens = span.tag or ("", False)
        if opens:
            unclosed.setdefault(name, []).append(span)
        elif unclosed.get(name):
            partners[span] = opening = unclosed[name].pop()
            partners[opening] = span
    return partners


def text_between(text: str, spans: Sequence[Span]) -> list[str]:
    """What comes before, between and after them."""
    starts, ends = [*(span.start for span in spans), len(text)], [0, *(span.end for span in spans)]
    return [text[end:start] for end, start in zip(ends, starts, strict=True)]


def mask(between: Sequence[str], spans: Sequence[Span]) -> str:
    """With a mark for each span. A space moves behind an opening tag, so that the next word keeps its usual token."""
    parts = list(between)
    for place, span in enumerate(spans):
        if span.opens and parts[place].endswith(" ") and not parts[place + 1].startswith(" "):
            parts[place], parts[place + 1] = parts[place][:-1], " " + parts[place + 1]
    return MARK.join(parts)
