"""HTML, translated one block of text at a time. Inline tags move with their words, and all other markup stays."""

import html
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import NamedTuple

import webencodings

from transloom.common.files import File, WholeText
from transloom.text.languages import is_right_to_left, language_code, language_tag
from transloom.text.wrapping import ends_with_stop

from .document import Document, DocumentSettings, Source, read_text
from .edits import Edit, EditedText
from .html_tokens import NO_PARTNER, Token, attributes_of, tokenize, unescape
from .passage import Passage, TranslatedPassage

_TRANSLATED_ATTRIBUTES = ("alt", "title", "placeholder")
_SPACES = re.compile(r"[ \t\r\n\f]+")  # a browser shows these as one space
_DECLARED_CHARSET = r"""<(?:meta\b[^<>]*?charset|\?xml\b[^<>]*?encoding)\s*=\s*["']?(?P<charset>[\w-]+)"""
_HEAD_BYTES = 4096

_Tags = list[Token]  # the markup of a passage: one tag, or several that are written together


class _Slot(NamedTuple):
    """A passage, and the stretch of the page that its translation replaces."""

    start: int
    end: int
    passage: Passage[_Tags]
    is_attribute: bool = False


class HtmlDocument(Document):
    """A page, or a fragment of one."""

    def __init__(self, source: Source, settings: DocumentSettings) -> None:
        self._source = read_text(source, _encoding_of(source, settings))
        self._is_file = isinstance(source, File)
        self._tokens = list(tokenize(self._source.text))
        self._language_edits = list(_language_edits(self._tokens, settings))
        slots = [*_attribute_slots(self._tokens, self._source), *_text_slots(self._tokens, self._source)]
        self._slots = sorted((slot for slot in slots if slot.passage.has_words), key=lambda slot: slot.start)
        self.passages = [slot.passage for slot in self._slots]

    def write(self, translations: list[TranslatedPassage]) -> bytes:
        page = self._source.text
        changed = [pair for pair in zip(self._slots, translations, strict=True) if not pair[1].is_unchanged]
        # Attributes come first, because their tags may move within a sentence.
        edits = list(self._language_edits)
        for slot, result in changed:
            if slot.is_attribute:
                quote = page[slot.start] if page[slot.start] in "\"'" else '"'
                text = html.escape("".join(result.parts), quote=False).replace(quote, html.escape(quote))
                edits.append(Edit(slot.start, slot.end, quote + text + quote))
        with_attributes = EditedText(page, edits)
        for slot, result in changed:
            if not slot.is_attribute:
                written = [
                    html.escape(part, quote=False)
                    if isinstance(part, str)
                    else "".join(with_attributes.between(tag.start, tag.end) for tag in part)
                    for part in result.parts
                ]
                edits.append(Edit(slot.start, slot.end, "".join(written)))
        translated = EditedText(page, edits).whole()
        return self._source.encoded(_declared_as_utf8(translated, page) if self._is_file else translated)


def _encoding_of(source: Source, settings: DocumentSettings) -> str:
    """Returns the charset that a file declares, unless the user has named another encoding."""
    if isinstance(source, str) or settings.encoding != "utf-8":
        return settings.encoding
    declared = re.search(_DECLARED_CHARSET.encode(), next(source.chunks(), b"")[:_HEAD_BYTES], re.IGNORECASE)
    label = declared["charset"].decode() if declared else "utf-8"
    # On the web, some labels mean more than they say: latin1 is Windows's 1252, and gb2312 is GBK.
    encoding = webencodings.lookup(label)
    return encoding.codec_info.name if encoding and not encoding.name.startswith("utf-16") else "utf-8"


def _declared_as_utf8(translated: str, original: str) -> str:
    """Returns a page that declares UTF-8, if it declares any charset, or has only now come to need one."""

    def as_utf8(match: re.Match[str]) -> str:
        return match[0] if match["charset"].lower() == "utf-8" else match[0].removesuffix(match["charset"]) + "utf-8"

    page, declarations = re.subn(_DECLARED_CHARSET, as_utf8, translated, flags=re.IGNORECASE)
    if declarations or page.isascii() or not original.isascii():
        return page
    for name in ("head", "html", "!doctype"):  # a page may leave out any of these, and a fragment has none
        if tag := re.search(rf"<{name}(\s[^<>]*)?>", page, re.IGNORECASE):
            return f'{page[: tag.end()]}<meta charset="utf-8"/>{page[tag.end() :]}'
    return page


def _language_edits(tokens: list[Token], settings: DocumentSettings) -> Iterator[Edit]:
    """Yields edits that give the target's language and direction to the page, and to what states the source's."""
    if not (tag := language_tag(settings.target_lang)):
        return
    source_direction, direction = ("rtl" if is_right_to_left(lang) else "ltr" for lang in (settings.source_lang, tag))
    for token in tokens:
        if not token.opens:
            continue
        attributes = attributes_of(token)
        for name in ("lang", "xml:lang"):
            stated = attributes.get(name)
            if stated and (token.name == "html" or language_code(stated.value) == language_code(settings.source_lang)):
                yield Edit(stated.start, stated.end, f'"{tag}"')
        stated = attributes.get("dir")
        if stated and stated.value.lower() == source_direction != direction:
            yield Edit(stated.start, stated.end, f'"{direction}"')
        if token.name == "html":
            added = "" if "lang" in attributes else f' lang="{tag}"'
            if direction == "rtl" and "dir" not in attributes:
                added += ' dir="rtl"'
            yield Edit(token.end - 1, token.end - 1, added)


def _attribute_slots(tokens: list[Token], source: WholeText) -> Iterator[_Slot]:
    for token in tokens:
        if token.opens and token.name != "link":  # a link's title names a style sheet
            for name, (value, start, end) in attributes_of(token).items():
                if name in _TRANSLATED_ATTRIBUTES and "<?" not in value:
                    passage = Passage[_Tags](_SPACES.sub(" ", value), source.line_of(start), name)
                    yield _Slot(start, end, passage, is_attribute=True)


def _text_slots(tokens: list[Token], source: WholeText) -> Iterator[_Slot]:
    for is_inline, group in groupby(tokens, key=lambda token: token.is_inline):
        if is_inline:
            for stretch in _stretches(list(group)):
                if stretch := _trimmed(stretch):
                    passage = _as_passage(stretch, source.line_of(stretch[0].start))
                    yield _Slot(stretch[0].start, stretch[-1].end, passage)


def _stretches(tokens: list[Token]) -> list[list[Token]]:
    """Returns a block's content as one stretch, or that of each of its elements if it is a menu and no sentence.

    A menu has no words outside its elements, and each of those is a link or, if no stop ends them, a label.
    """
    index_by_start = {token.start: index for index, token in enumerate(tokens) if not token.is_text}
    elements, index = [], 0
    while index < len(tokens):
        last = max(index, index_by_start.get(tokens[index].partner_start, index))
        if tokens[index].is_text and any(map(str.isalpha, unescape(tokens[index].source))):
            return [tokens]
        if last > index:
            elements.append(tokens[index : last + 1])
        index = last + 1

    def is_item(element: list[Token]) -> bool:
        looks_like_label = _text_of(element)[:1].isupper() or "class" in attributes_of(element[0])
        return element[0].name == "a" or (looks_like_label and not is_sentence)

    is_sentence = ends_with_stop(_text_of(tokens))
    return [element[1:-1] for element in elements] if all(map(is_item, elements)) else [tokens]


def _text_of(tokens: list[Token]) -> str:
    return "".join(unescape(token.source) for token in tokens if token.is_text).strip()


def _trimmed(tokens: list[Token]) -> list[Token]:
    """Returns tokens without the spaces, comments and icons at their two ends, which the model need not place."""
    content = [index for index, token in enumerate(tokens) if token.source.strip() and not token.is_decoration]
    if not content:
        return []
    tokens = tokens[content[0] : content[-1] + 1]
    if (first := tokens[0]).is_text:
        tokens[0] = first._replace(source=first.source.lstrip(), start=first.end - len(first.source.lstrip()))
    tokens[-1] = tokens[-1]._replace(source=tokens[-1].source.rstrip())
    return tokens


def _as_passage(tokens: list[Token], line: int) -> Passage[_Tags]:
    """Returns the passage of some inline tokens. The tags within a series are written at its end."""
    passage = Passage[_Tags](line=line)
    joints = _joints_of_series(tokens)
    second_halves = {opening.start for opening in joints.values()}
    first_of_series: dict[int, int] = {}  # for an element that continues a series, the offset of the first one
    surplus: dict[int, _Tags] = defaultdict(list)  # by that offset
    for token in tokens:
        first = first_of_series.get(token.partner_start, token.partner_start)
        if token.is_text:
            passage.add_text(_SPACES.sub(" ", unescape(token.source)))
        elif opening := joints.get(token.start):
            first_of_series[opening.start] = first
            surplus[first] += [token, opening]
        elif NO_PARTNER < token.partner_start < token.start:
            passage.add_closing_markup([*surplus[first], token], key=first)
        elif token.start not in second_halves:
            passage.add_markup([token], key=token.start)
    return passage


def _joints_of_series(tokens: list[Token]) -> dict[int, Token]:
    """Returns, by the offset of a closing tag, the opening tag of an equal element that follows it at once.

    Editors write `<span>A</span> <span>dog</span>`, and a model cannot place so many tags. But links stay apart, and
    so do badges, which have a class and are in no sentence.
    """
    is_sentence = ends_with_stop(_text_of(tokens))
    visible = {token.start: token for token in tokens if token.source.strip()}
    joints = {}
    for closing, opening in pairwise(visible.values()):
        earlier = visible.get(closing.partner_start)
        is_repeat = earlier and earlier.opens and earlier.source == opening.source and opening.partner_start in visible
        if is_repeat and opening.name != "a" and (is_sentence or "class" not in attributes_of(opening)):
            joints[closing.start] = opening
    return joints
