"""Markdown, as CommonMark and GitHub have it. Each paragraph, heading, list item and table cell is a passage.

pulldown-cmark parses it, by way of pyromark, because it tells where in the text each thing stands.
"""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import unquote

import pyromark
from pyromark import Options

from transloom.common.files import WholeText
from transloom.text.wrapping import space_between

from .document import Document, DocumentSettings, Source, read_text
from .edits import Edit, EditedText
from .html_tokens import VERBATIM
from .markdown_inline import Markup, write_inline
from .passage import Passage, TranslatedPassage

_OPTIONS = (
    Options.ENABLE_DEFINITION_LIST
    | Options.ENABLE_FOOTNOTES
    | Options.ENABLE_HEADING_ATTRIBUTES
    | Options.ENABLE_MATH
    | Options.ENABLE_PLUSES_DELIMITED_METADATA_BLOCKS
    | Options.ENABLE_STRIKETHROUGH
    | Options.ENABLE_TABLES
    | Options.ENABLE_TASKLISTS
    | Options.ENABLE_YAML_STYLE_METADATA_BLOCKS
)
_EMPHASES = ("Emphasis", "Strong", "Strikethrough")
_INLINE = {*_EMPHASES, "Link", "Image", "Text", "Code", "InlineMath", "DisplayMath", "InlineHtml", "FootnoteReference"}
_INLINE |= {"SoftBreak", "HardBreak"}
# The parser would take the syntax of other dialects for words. So it is given something else of the same length.
_FOREIGN_LINES = [
    r"\[![\w-]+\][+-]?",  # an alert's [!NOTE]
    r"""(?::::|!!! |\?\?\?\+? |=== "|--8<-- |\*\[\w+\]: |import .* from ['"]).*""",  # Docusaurus and MkDocs
    r"\{% *highlight (?:(?!```|\{% *highlight)[\s\S])*?\{% *endhighlight *%\}",  # Jekyll's code
    r"\\\[[ \r]*\n(?:(?!```|\\\[)[\s\S])*?\\\]",  # LaTeX's display
    r"(?:\{[%:].*\}|\{\{[<%].*\}\}|\[+_?TOC_?\]+)(?=[ \r]*$)",  # a template's tag, attributes, or a table of contents
]
_FOREIGN_LINE = re.compile(rf"^(?P<quotes>[ \t>]*+)(?P<syntax>{'|'.join(_FOREIGN_LINES)})", re.MULTILINE)
_FOREIGN_SPAN = re.compile(
    r"\\\([^`\n]{1,500}?\\\)|\\\[(?=[^`\n\]]*[_^=])[^`\n]{1,500}?\\\]"  # LaTeX's maths
    r"|(?<!\S):[a-z+][\w+-]+:(?!\w)|\[\[[^`\[\]\n]+\]\](?![(\[])"  # :smile: and [[a wiki's page]]
)
_HTML_TAG = re.compile(r"<(?P<closes>/?)(?P<name>[\w-]*)")
_KEPT_ELEMENTS = {*VERBATIM, "sup", "sub"}
_FRAGMENT = re.compile(r"#([^\s#)>\"']+)")


class _Event(NamedTuple):
    """What the parser has met. The start and the end of an element each have the offsets of the whole element."""

    kind: str  # such as "Text" or "Link"
    step: str  # "Start", "End", or "" for a thing that has nothing inside it
    value: Any
    start: int
    end: int


class _Slot(NamedTuple):
    """A passage, and the stretch of the file that its translation replaces."""

    start: int
    end: int
    passage: Passage[Markup]
    bare_characters: set[str]  # those that its source has as text without any escape
    is_image_text: bool
    before: str = ""  # what a changed text needs on each side
    after: str = ""


class MarkdownDocument(Document):
    """A translated paragraph is written on one line. Every byte outside those stays as it was."""

    def __init__(self, source: Source, settings: DocumentSettings) -> None:
        self._source = read_text(source, settings.encoding)
        linked = settings.linked_fragments | linked_fragments(self._source.text)
        slug_counts: Counter[str] = Counter()
        self._slots: list[_Slot] = []
        for block, events in _inline_runs(_parse(self._source.text)):
            slots = _PassageBuilder(self._source).slots_of(events)
            is_named_by_its_text = (block.kind, block.step) == ("Heading", "Start") and not block.value["id"]
            if is_named_by_its_text and (slug := _slug(events, slug_counts)) in linked:
                # With the heading's old name as an anchor, no link to it has to change, in this file or another.
                slots[0] = slots[0]._replace(before=f'<a id="{slug}"></a>')
            self._slots += [slot for slot in slots if slot.passage.has_words]
        self.passages = [slot.passage for slot in self._slots]

    def write(self, translations: list[TranslatedPassage]) -> bytes:
        changed = [pair for pair in zip(self._slots, translations, strict=True) if not pair[1].is_unchanged]
        edits: list[Edit] = []
        # The texts of images come first, because an image may move within its sentence.
        for is_image_text in (True, False):
            edited = EditedText(self._source.text, edits)
            for slot, result in changed:
                if slot.is_image_text == is_image_text:
                    text = write_inline(result.parts, edited, slot.bare_characters)
                    edits.append(Edit(slot.start, slot.end, slot.before + text + slot.after))
        return self._source.encoded(EditedText(self._source.text, edits).whole())


def linked_fragments(text: str) -> frozenset[str]:
    """Returns what follows each # in a text, among which are the names of the headings that it links to."""
    return frozenset(unquote(fragment).lower() for fragment in _FRAGMENT.findall(text))


def _slug(heading: list[_Event], counts: Counter[str]) -> str:
    """Returns the name that GitHub gives to a heading, which is numbered if earlier headings have the same."""
    text = "".join(event.value for event in heading if event.kind in ("Text", "Code"))
    slug = re.sub(r"[^\w -]", "", text.strip().lower()).replace(" ", "-")
    counts[slug] += 1
    return slug if counts[slug] == 1 else f"{slug}-{counts[slug] - 1}"


def _parse(text: str) -> list[_Event]:
    """Returns the parser's events, with offsets in characters. Its own are in bytes."""
    text = _FOREIGN_SPAN.sub(_as_autolink, _FOREIGN_LINE.sub(_as_empty_headings, text))
    content, raw_events = text.encode(), list(pyromark.events_with_range(text, options=_OPTIONS))
    characters, previous = {0: 0}, 0
    for offset in sorted({offset for _, span in raw_events for offset in (span["start"], span["end"])}):
        characters[offset] = characters[previous] + len(content[previous:offset].decode())
        previous = offset

    events = []
    for raw_event, span in raw_events:
        step, (kind, value) = "", _name_and_value(raw_event)
        if kind in ("Start", "End"):
            step, (kind, value) = kind, _name_and_value(value)
        start, end = characters[span["start"]], characters[span["end"]]
        if kind in ("Link", "Image") and text[end - 1] == "]" and text.startswith("[]", end):
            end += len("[]")  # the parser leaves out the second half of [label][]
        events.append(_Event(kind, step, value, start, end))
    return events


def _as_empty_headings(match: re.Match[str]) -> str:
    """Returns an empty heading for each line of some foreign syntax. It parts the text above from the text below."""
    return match["quotes"] + re.sub(r"[^\r\n]+", lambda line: "#".ljust(len(line[0])), match["syntax"])


def _as_autolink(match: re.Match[str]) -> str:
    """Returns an address in angle brackets, which is kept whole, and does no harm inside code."""
    return "<ab:".ljust(len(match[0]) - 1, "c") + ">" if len(match[0]) >= len("<ab:>") else match[0]


def _name_and_value(variant: Any) -> tuple[str, Any]:
    """Unpacks one of Rust's variants, which comes as its name, or as a dict from its name to its value."""
    return (variant, None) if isinstance(variant, str) else next(iter(variant.items()))


def _inline_runs(events: list[_Event]) -> Iterator[tuple[_Event, list[_Event]]]:
    """Yields each run of inline events that is prose, with the block event before it, such as a heading's start."""
    block, run = _Event("", "", None, 0, 0), []
    for event in events:
        if event.kind in _INLINE:
            run.append(event)
            continue
        if run and not (block.step == "Start" and block.kind in ("CodeBlock", "MetadataBlock", "HtmlBlock")):
            yield block, run
        block, run = event, []


class _PassageBuilder:
    """Makes the passage of one run of inline events."""

    def __init__(self, source: WholeText, is_image_text: bool = False) -> None:
        self._source, self._is_image_text = source, is_image_text
        self._passage = Passage[Markup]()
        self._bare_characters: set[str] = set()
        self._image_slots: list[_Slot] = []

    def slots_of(self, events: list[_Event]) -> list[_Slot]:
        """Returns the run's own slot, and then one for the text of each of its images."""
        self._events, self._partners = events, _pair_up(events)
        self._is_menu = not _has_words_outside_links(events)
        index = 0
        while index < len(events):
            index = self._add(index) + 1
        start = self._start_of(events[0])
        self._passage.line = self._source.line_of(start)
        return [
            _Slot(start, events[-1].end, self._passage, self._bare_characters, self._is_image_text),
            *self._image_slots,
        ]

    def _start_of(self, event: _Event) -> int:
        """Returns where an event starts. The parser leaves out the backslash before an escaped character."""
        is_escaped = event.kind == "Text" and self._source.text[event.start - 1 : event.start] == "\\"
        return event.start - 1 if is_escaped else event.start

    def _add(self, index: int) -> int:
        """Adds an event to the passage, and returns the index of the last event that this has used up."""
        event, partner = self._events[index], self._partners.get(index, index)
        if event.kind == "Text":
            self._passage.add_text(re.sub(r"[\t\r\n]", " ", event.value))
            if self._source.text[event.start : event.end] == event.value:
                self._bare_characters.update(event.value[event.start - self._start_of(event) :])
        elif event.kind == "SoftBreak":
            before, after = self._source.text[event.start - 1], self._source.text[self._events[index + 1].start]
            self._passage.add_text(space_between(before, after))
        elif event.kind == "HardBreak":  # up to the next line's text, so with the marks of a quote or a list's indent
            self._passage.add_break(Markup(event.start, self._start_of(self._events[index + 1]), "break"))
        elif event.kind == "DisplayMath":
            self._passage.add_break(Markup(event.start, event.end))
        elif event.kind == "Image":
            self._add_image(index, partner)
            return partner
        elif partner == index or _is_kept_whole(event):
            self._passage.add_markup(Markup(event.start, self._events[partner].end))
            return partner
        else:
            self._add_delimiter(index, partner)
        return index

    def _add_image(self, first: int, last: int) -> None:
        """Adds an image as one piece of markup, since its text is no part of the sentence around it."""
        image = self._events[first]
        self._passage.add_markup(Markup(image.start, image.end))
        if last > first + 1 and not self._is_image_text:
            [slot] = _PassageBuilder(self._source, is_image_text=True).slots_of(self._events[first + 1 : last])
            if label := _label_of(image):
                slot = slot._replace(end=image.end, after=f"][{label}]")
            self._image_slots.append(slot)

    def _add_delimiter(self, index: int, partner: int) -> None:
        """Adds one end of an emphasis, a link or an HTML element."""
        event, opens = self._events[index], partner > index
        if event.kind == "InlineHtml":
            markup = Markup(event.start, event.end)
        elif opens:
            inside = self._start_of(self._events[index + 1]) if partner > index + 1 else event.start + 1
            markup = Markup(event.start, inside, "opens" if event.kind in _EMPHASES else "link")
        else:
            inside = self._events[index - 1].end if partner < index - 1 else event.start + 1
            markup = Markup(
                inside, event.end, "closes" if event.kind in _EMPHASES else "", _label_of(self._events[partner])
            )
        if self._is_menu and event.kind == "Link":
            self._passage.add_break(markup)
        elif opens:
            self._passage.add_markup(markup, key=index)
        else:
            self._passage.add_closing_markup(markup, key=partner)


def _label_of(event: _Event) -> str:
    """Returns the label of a link or an image such as `[The dog]`, which it must state once its text is another."""
    is_own_label = event.kind in ("Link", "Image") and event.value["link_type"] in ("Shortcut", "Collapsed")
    return event.value["id"] if is_own_label else ""


def _is_kept_whole(event: _Event) -> bool:
    if event.kind == "Link" and event.step == "Start":
        return event.value["link_type"] in ("Autolink", "Email")
    tag = _HTML_TAG.match(event.value) if event.kind == "InlineHtml" else None
    return bool(
        tag and not tag["closes"] and (tag["name"].lower() in _KEPT_ELEMENTS or 'translate="no"' in event.value)
    )


def _pair_up(events: list[_Event]) -> dict[int, int]:
    """Returns the index of each element's other end. HTML tags are paired too, if they lie within one element."""
    partners: dict[int, int] = {}
    open_indices: list[tuple[str, int]] = []
    for index, event in enumerate(events):
        name, step = event.kind, event.step
        if event.kind == "InlineHtml" and (tag := _HTML_TAG.match(event.value)):
            name, step = f"<{tag['name'].lower()}", "End" if tag["closes"] else "Start"
        if step == "Start":
            open_indices.append((name, index))
        elif step == "End":
            while open_indices and open_indices[-1][0] != name and open_indices[-1][0].startswith("<"):
                open_indices.pop()  # a tag such as <br>, which is never closed
            if open_indices and open_indices[-1][0] == name:
                _, first = open_indices.pop()
                partners[first], partners[index] = index, first
    return partners


def _has_words_outside_links(events: list[_Event]) -> bool:
    depth = 0
    for event in events:
        if event.kind in ("Link", "Image"):
            depth += 1 if event.step == "Start" else -1
        elif event.kind == "Text" and depth == 0 and any(map(str.isalpha, event.value)):
            return True
    return False
