"""XLIFF 1.2 and 2.0, whose untranslated segments get a target that is marked for review.

A unit here is the element that holds a source and its target: `<trans-unit>` in 1.2, and `<segment>` in 2.0.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from copy import deepcopy
from typing import Any, Literal, NamedTuple

from lxml import etree

from transloom.common.errors import InputError
from transloom.common.files import File
from transloom.corpus.readers import xliff
from transloom.corpus.readers.pair import Pair
from transloom.corpus.readers.xml import XML_SPACE, Element, name_of, valid_text, whole_tree
from transloom.corpus.settings import ReadSettings
from transloom.text.languages import language_tag
from transloom.translation.memory import Memory
from transloom.translation.memory_file import settled_entries

from .document import Document, DocumentSettings
from .localisation import NOTE_PREFIX, StoredTranslation, check_languages, log_filled_units, note_for_reviewer
from .message import Message
from .passage import Parts, Passage, TranslatedPassage

# Inline elements either enclose text to translate, or are codes, some of which come in pairs.
_ENCLOSING_ELEMENTS = {"g", "pc", "mrk"}
_OPENING_CODES = {"bpt", "bx", "sc", "sm"}
_CLOSING_CODES = {"ept", "ex", "ec", "em"}
_LINE_BREAK = re.compile(r"(?<![ \t\r\n])[ \t\r]*+\n[ \t\r\n]*+")


class _Gap(NamedTuple):
    """An element with untranslated text, and the element that its translation goes into."""

    source: Element
    target: Element


class _Step(NamedTuple):
    """One instruction for building a target: copy an element whole, enter an empty copy of it, or leave that copy."""

    action: Literal["copy", "enter", "leave"]
    element: Element
    following: tuple[Element, ...] = ()  # later siblings that are copied too, with the text between them


class XliffDocument(Document):
    """An XLIFF file. Each untranslated segment is a passage, whose markup is its inline codes."""

    def __init__(self, file: File, settings: DocumentSettings) -> None:
        self._tree = whole_tree(file, settings)
        root_name = name_of(self._tree.getroot())
        if root_name != "xliff":
            raise InputError(f"{file} is not XLIFF: its root element is {root_name}.")
        # The parser has turned every line end into LF. Without its zeros, UTF-16 spells them as other encodings do.
        self._line_end = "\r\n" if b"\r\n" in next(file.chunks()).replace(b"\0", b"") else "\n"
        self.approved = Memory(settled_entries(_approved_pairs(self._tree, settings), file))

        self._gaps: list[_Gap] = []
        for unit in list(self._tree.iter("{*}trans-unit", "{*}segment")):
            if gaps := _prepare_gaps(unit):
                stated_source, stated_target = xliff.languages_of(unit)
                check_languages(file, stated_source, stated_target, settings)
                _state_target_language(unit, settings.target_lang)
                _mark_for_review(unit, gaps)
                self._gaps += gaps
        self.passages = [_as_passage(gap.source, settings.target_lang) for gap in self._gaps]

    def write(self, translations: list[TranslatedPassage]) -> bytes:
        results_by_unit: dict[Element, list[TranslatedPassage]] = defaultdict(list)
        for gap, result in zip(self._gaps, translations, strict=True):
            _fill_target(gap.target, result.parts)
            results_by_unit[next(gap.target.iterancestors("{*}trans-unit", "{*}unit", "{*}file"))].append(result)
        for unit, results in results_by_unit.items():
            _set_note(unit, note_for_reviewer(results))
        log_filled_units(len(self._gaps))
        text = f'<?xml version="1.0" encoding="UTF-8"?>\n{etree.tostring(self._tree, encoding="unicode")}\n'
        return text.replace("\n", self._line_end).encode()

    @staticmethod
    def stored_translations(file: File, settings: ReadSettings) -> list[StoredTranslation]:
        pairs = xliff.read_xliff(file, settings)
        return [StoredTranslation(pair.target, is_reviewed=not pair.skipped) for pair in pairs]

    @staticmethod
    def merge_advice(output: File, input_file: File | None) -> str:
        return "Merge the two in your translation tool first, as msgmerge does for PO"


def _approved_pairs(tree: Any, settings: ReadSettings) -> Iterator[Pair]:
    for unit in tree.iter("{*}trans-unit", "{*}unit"):
        if not any(target.get("state", "").startswith("needs-") for target in unit.iterchildren("{*}target")):
            yield from xliff.pairs_of(unit, settings)


def _is_version_2(unit: Element) -> bool:
    return name_of(unit) == "segment"


def _text_of(element: Element) -> str:
    return "".join(element.itertext()).strip()


def _prepare_gaps(unit: Element) -> list[_Gap]:
    """Returns what is untranslated in a unit, and gives it a target if it needs one.

    In XLIFF 1.2, a `<seg-source>` may repeat the source with its sentences marked. Each is then a gap of its own.
    """
    source = unit.find("{*}source")
    segmented_source = unit.find("{*}seg-source")
    target = unit.find("{*}target")
    state = unit.get("state") if _is_version_2(unit) or target is None else target.get("state")
    if source is None or not _text_of(source):
        return []
    if xliff.inherited(unit, "translate") == "no" or state in xliff.CHECKED_STATES or unit.get("approved") == "yes":
        return []

    source_sentences = xliff.marked_sentences(segmented_source)
    locked = {mark_id for mark_id, state in xliff.trados_states(unit).items() if state.get("locked") == "true"}
    if locked and locked.issuperset(source_sentences):
        return []
    if target is None:
        target = unit.makeelement(source.tag.removesuffix("source") + "target")
        _add_after(target, source if segmented_source is None else segmented_source)
    elif _holds_a_translation(target, source, state):
        return [
            _Gap(source_sentences[sentence_id], sentence)
            for sentence_id, sentence in xliff.marked_sentences(target).items()
            if sentence_id in source_sentences and sentence_id not in locked and not _text_of(sentence)
        ]
    if not source_sentences:
        return [_Gap(source, target)]
    target.text = segmented_source.text
    target[:] = [deepcopy(child) for child in segmented_source]
    gaps = []
    for sentence_id, sentence in xliff.marked_sentences(target).items():
        _fill_target(sentence, [])
        if sentence_id not in locked:
            gaps.append(_Gap(source_sentences[sentence_id], sentence))
    return gaps


def _holds_a_translation(target: Element, source: Element, state: str | None) -> bool:
    """Returns whether a target has somebody's work in it. Tools start a new target as a copy of its source."""
    text = _text_of(target)
    is_fresh_copy = state in xliff.UNTRANSLATED_STATES and text == _text_of(source)
    return bool(text) and not is_fresh_copy


def _add_after(element: Element, sibling: Element) -> None:
    """Adds an element to a unit, indented like the unit's first child."""
    indent = sibling.getparent().text
    tail, sibling.tail = sibling.tail, indent if indent and indent.isspace() else None
    sibling.addnext(element)
    element.tail = tail


def _state_target_language(unit: Element, target_lang: str) -> None:
    """Writes the model's target language into a file that states none."""
    if not language_tag(target_lang):
        return
    ancestor_name, attribute = ("xliff", "trgLang") if _is_version_2(unit) else ("file", "target-language")
    for ancestor in unit.iterancestors(f"{{*}}{ancestor_name}"):
        if not ancestor.get(attribute):
            ancestor.set(attribute, language_tag(target_lang))


def _mark_for_review(unit: Element, gaps: list[_Gap]) -> None:
    if _is_version_2(unit):
        unit.attrib.update({"state": "translated", "subState": xliff.MACHINE_SUBSTATE})
    else:
        target = unit.find("{*}target")
        target.attrib.update({"state": "needs-review-translation", "state-qualifier": "mt-suggestion"})
    trados_states = xliff.trados_states(unit)
    for gap in gaps:
        if (state := trados_states.get(gap.source.get("mid"))) is not None:
            state.attrib.update({"conf": "Draft", "origin": "mt"})


def _set_note(unit: Element, text: str) -> None:
    """Gives a `<trans-unit>`, or a `<unit>` of XLIFF 2.0, a note in place of any earlier one of ours."""
    namespace = unit.tag.removesuffix(name_of(unit))
    ours = [note for note in unit.iter(f"{namespace}note") if (note.text or "").startswith(NOTE_PREFIX)]
    note = ours[0] if ours else unit.makeelement(f"{namespace}note")
    note.text = valid_text(text)
    if ours:
        return
    if name_of(unit) == "trans-unit":
        _add_after(note, unit.find("{*}target"))
        return
    notes = unit.find(f"{namespace}notes")
    if notes is None:  # it must come before the unit's other elements of XLIFF's own
        notes = unit.makeelement(f"{namespace}notes")
        notes.tail = unit.text
        next(unit.iterchildren(f"{namespace}*")).addprevious(notes)
    notes.append(note)


def _as_passage(source: Element, target_lang: str) -> Passage[_Step]:
    passage = Message[_Step]("", source.sourceline, "", target_lang)
    max_width = xliff.inherited(source, "maxwidth")
    if max_width.isdecimal() and xliff.inherited(source, "size-unit") in ("", "char"):
        passage.max_length = int(max_width)
    _add_content(passage, source)
    return passage


def _add_content(passage: Passage[_Step], element: Element) -> None:
    """Adds an element's text to a passage, with a step for each inline element in it."""
    passage.add_text(_unwrapped(element.text, element, is_first=True, is_last=not len(element)))
    children = iter(element)
    for child in children:
        name = name_of(child)
        pair_id = child.get("rid") or child.get("startRef") or child.get("id")
        is_protected = child.get("translate") == "no" or child.get("mtype") == "protected"
        if child.get("canReorder") == "no":
            passage.keeps_markup_order = True

        last_added = child
        if protected_run := _protected_run(child):
            passage.add_markup(_Step("copy", child, protected_run))
            for _ in protected_run:
                last_added = next(children)
        elif name in _ENCLOSING_ELEMENTS and not is_protected:
            passage.add_markup(_Step("enter", child), key=child)
            _add_content(passage, child)
            passage.add_closing_markup(_Step("leave", child), key=child)
        elif name in _OPENING_CODES:
            passage.add_markup(_Step("copy", child), key=pair_id)
        elif name in _CLOSING_CODES:
            passage.add_closing_markup(_Step("copy", child), key=pair_id)
        else:
            passage.add_markup(_Step("copy", child))
        passage.add_text(_unwrapped(last_added.tail, element, is_first=False, is_last=last_added.getnext() is None))


def _unwrapped(text: str | None, parent: Element, is_first: bool, is_last: bool) -> str | None:
    """Returns a stretch of a source without its line breaks, which are only the file's layout unless it says so."""
    if not text or "\n" not in text or xliff.inherited(parent, XML_SPACE) == "preserve":
        return text
    lines = _LINE_BREAK.split(text)
    if name_of(parent) == "source":  # at its two ends, a break is not even a space
        if is_first and not lines[0]:
            del lines[0]
        if is_last and not lines[-1]:
            del lines[-1]
    return " ".join(lines)


def _protected_run(start: Element) -> tuple[Element, ...]:
    """Returns the siblings after an `<sm translate="no">` marker, up to and with its end marker.

    It returns none for any other element, or if the end marker has another parent.
    """
    if name_of(start) != "sm" or start.get("translate") != "no":
        return ()
    siblings = []
    for sibling in start.itersiblings():
        siblings.append(sibling)
        if sibling.get("startRef") == start.get("id"):
            return tuple(siblings)
    return ()


def _fill_target(target: Element, parts: Parts) -> None:
    """Replaces a target's content with translated text and copies of the source's inline elements."""
    comments = [] if _text_of(target) else list(target.iterchildren(etree.Comment))
    target.text = None
    target[:] = [etree.Comment(comment.text) for comment in comments]
    parent = target
    for part in parts:
        if isinstance(part, str):
            text = valid_text(part) or None
            if len(parent):  # lxml keeps the text after a child as that child's tail
                parent[-1].tail = text
            else:
                parent.text = text
        elif part.action == "enter":
            parent = etree.SubElement(parent, part.element.tag, part.element.attrib)
        elif part.action == "leave":
            parent = parent.getparent()
        else:
            parent.extend(deepcopy(element) for element in (part.element, *part.following))
