"""A Word paragraph as a passage, and its translation as a paragraph again.

Word keeps text in runs, each with its own formatting, and starts a new one at every edit, even in mid-word. So runs
that look alike are joined. The look that most of the text has needs no markup, and any other becomes a pair of tags.
"""

from collections import Counter
from collections.abc import Iterator
from copy import deepcopy
from itertools import groupby
from typing import Literal, NamedTuple

from lxml import etree

from transloom.corpus.readers.xml import XML_SPACE, Element, name_of, valid_text

from .passage import Parts, Passage
from .word_properties import attribute_of, child_of, look_of

MAX_MARK_CHARACTERS = 2  # raised or lowered text this short is no word, but an exponent or an index
# These hold runs, whose text is a part of the sentence.
_CONTAINERS = {"hyperlink", "smartTag", "customXml", "sdt", "dir", "bdo"}
_BREAKS = {"tab", "ptab", "br", "cr"}
# These cannot be seen, so the model need not place them. They move to the paragraph's start or to its end.
_RANGE_STARTS = {"bookmarkStart", "commentRangeStart", "permStart"}
_RANGE_ENDS = {"bookmarkEnd", "commentRangeEnd", "permEnd", "commentReference"}
# Word makes these anew.
_DROPPED = {"proofErr", "lastRenderedPageBreak", "softHyphen"}
# These stand for no word, so at a paragraph's start or end they stay there.
_DECORATIONS = {"drawing", "pict", "AlternateContent", "footnoteRef", "endnoteRef"}


class _Item(NamedTuple):
    """One thing in a paragraph, such as some text, a tab or a link. `run` is the run that it is in, if any."""

    element: Element
    run: Element = None

    @property
    def name(self) -> str:
        return name_of(self.element)

    @property
    def text(self) -> str | None:
        return (
            {"t": self.element.text or "", "noBreakHyphen": "\u2011"}.get(self.name) if self.run is not None else None
        )

    @property
    def field_step(self) -> str:
        """Returns "begin", "separate" or "end" for the marks around a field's instruction and its result."""
        return attribute_of(self.element, "fldCharType") if self.name == "fldChar" else ""


class _Step(NamedTuple):
    """One instruction for building a paragraph. It writes some items, and may open or close a stretch with them."""

    action: Literal["write", "open", "close"]
    items: list[_Item]
    look: Element = None  # for "open": a run whose formatting the text inside gets
    container: Element = None  # and the element that it goes into


class Paragraph:
    """A `<w:p>`, with the passage that is made from it. The bookmarks with these ids stay around their words."""

    def __init__(self, element: Element, name: str, quoted_bookmarks: set[str]) -> None:
        self._quoted_bookmarks = quoted_bookmarks
        self.element, self.passage = element, Passage[_Step](name=name)
        self._first_items: list[_Item] = []
        self._last_items: list[_Item] = []
        items = self._visible_items(element)
        while items and items[0].name in _DECORATIONS:
            self._first_items.append(items.pop(0))
        while items and items[-1].name in _DECORATIONS:
            self._last_items.insert(0, items.pop())
        self._usual_run = _usual_run(items)
        self._add_items(items, self._usual_run)

    def _visible_items(self, parent: Element) -> list[_Item]:
        visible = []
        for item in _items_of(parent):
            if item.name.startswith("bookmark") and attribute_of(item.element, "id") in self._quoted_bookmarks:
                visible.append(item)
            elif item.name in _RANGE_STARTS:
                self._first_items.append(item)
            elif item.name in _RANGE_ENDS:
                self._last_items.append(item)
            elif item.name not in _DROPPED and item.text != "":
                visible.append(item)
        return visible

    def _add_items(self, items: list[_Item], usual_run: Element) -> None:
        def look_of_group(group: list[_Item]) -> object:
            return None if group[0].text is None else look_of(group[0].run)

        for look, groups in groupby(_with_fields_grouped(items), key=look_of_group):
            if look is None:
                for group in groups:
                    self._add_markup(group)
                continue
            texts = [item for [item] in groups]
            text = "".join(item.text or "" for item in texts)
            if look == look_of(usual_run) or text.isspace():
                self.passage.add_text(text)
            elif len(text) <= MAX_MARK_CHARACTERS and texts[0].run.find("{*}rPr/{*}vertAlign") is not None:
                self.passage.add_markup(_Step("write", texts))
            else:
                self.passage.add_markup(_Step("open", [], texts[0].run), key="look")
                self.passage.add_text(text)
                self.passage.add_closing_markup(_Step("close", []), key="look")

    def _add_markup(self, group: list[_Item]) -> None:
        """Adds an item that is no text, or all the items of a field. Only a link's result is translated."""
        first = group[0]
        steps = [item.field_step for item in group]
        instruction = "".join(item.element.text or "" for item in group if item.name == "instrText")
        is_link = instruction.split()[:1] == ["HYPERLINK"] and "separate" in steps and steps[-1] == "end"
        if is_link and steps.count("begin") == 1:
            result_start = steps.index("separate") + 1
            self._add_stretch(group[:result_start], group[result_start:-1], group[-1:])
        elif first.run is None and first.name in _CONTAINERS:
            self._add_stretch([first], self._visible_items(_content_of(first.element)), [], first.element)
        elif first.name.startswith("bookmark"):
            add = self.passage.add_markup if first.name == "bookmarkStart" else self.passage.add_closing_markup
            add(_Step("write", group), attribute_of(first.element, "id"))
        elif first.name in _BREAKS or steps.count("begin") != steps.count("end"):  # a field may span paragraphs
            self.passage.add_break(_Step("write", group))
        else:
            self.passage.add_markup(_Step("write", group))

    def _add_stretch(
        self, opening: list[_Item], inside: list[_Item], closing: list[_Item], container: Element = None
    ) -> None:
        usual_run = _usual_run(inside)
        self.passage.add_markup(_Step("open", opening, usual_run, container), key=opening[0].element)
        self._add_items(inside, usual_run)
        self.passage.add_closing_markup(_Step("close", closing), key=opening[0].element)

    def fill(self, parts: Parts) -> None:
        """Replaces the paragraph's content. Items are moved and not copied, because a text box has paragraphs too."""
        _empty(self.element)
        stretches = [(self.element, self._usual_run)]  # for each that is open, where its runs go and how they look
        for part in [_Step("write", self._first_items), *parts, _Step("write", self._last_items)]:
            parent, run = stretches[-1]
            if isinstance(part, str):
                if part:
                    text = etree.Element(_sibling_name(self.element, "t"), {XML_SPACE: "preserve"})
                    text.text = valid_text(part)
                    self._add_run(parent, run, text)
                continue
            for item in part.items:
                if item.run is None:
                    parent.append(item.element)
                else:
                    self._add_run(parent, item.run, item.element)
            if part.action == "close":
                stretches.pop()
            elif part.action == "open":
                if part.container is not None:
                    parent = _content_of(part.container)
                    _empty(parent)
                stretches.append((parent, run if part.look is None else part.look))

    def _add_run(self, parent: Element, model: Element, content: Element) -> None:
        run = etree.SubElement(parent, _sibling_name(self.element, "r"))
        if model is not None and (properties := child_of(model, "rPr")) is not None:
            run.append(deepcopy(properties))
        run.append(content)


def _sibling_name(element: Element, name: str) -> str:
    return f"{{{etree.QName(element).namespace}}}{name}"


def _is_properties(element: Element) -> bool:
    return name_of(element).endswith("Pr")


def _content_of(container: Element) -> Element:
    content = child_of(container, "sdtContent")
    return container if content is None else content


def _empty(element: Element) -> None:
    element[:] = [child for child in element if _is_properties(child)]


def _items_of(parent: Element) -> Iterator[_Item]:
    for child in parent.iterchildren(etree.Element):
        if name_of(child) == "r":
            yield from (_Item(inner, child) for inner in child.iterchildren(etree.Element) if not _is_properties(inner))
        elif not _is_properties(child):
            yield _Item(child)


def _with_fields_grouped(items: list[_Item]) -> Iterator[list[_Item]]:
    """Yields each item alone, but those of a field together. One that ends in a later paragraph ends at its result."""
    index = 0
    while index < len(items):
        last = _end_of_field(items, index) if items[index].field_step == "begin" else index
        yield items[index : last + 1]
        index = last + 1


def _end_of_field(items: list[_Item], first: int) -> int:
    depth, separator = 0, None
    for index in range(first, len(items)):
        step = items[index].field_step
        depth += {"begin": 1, "end": -1}.get(step, 0)
        if depth == 0:
            return index
        if step == "separate" and depth == 1:
            separator = index
    return separator or len(items) - 1


def _usual_run(items: list[_Item]) -> Element:
    """Returns a run with the look that most of the text has, or None if there is no text."""
    lengths: Counter[object] = Counter()
    runs: dict[object, Element] = {}
    for [item, *_] in _with_fields_grouped(items):
        if item.text is not None:
            lengths[look_of(item.run)] += len(item.text)
            runs.setdefault(look_of(item.run), item.run)
    return runs[lengths.most_common(1)[0][0]] if lengths else None
