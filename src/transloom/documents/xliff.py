"""An XLIFF 1.2 or 2.0 file, with targets for the segments that lack one."""

from collections.abc import Iterator
from copy import deepcopy
from itertools import islice
from typing import Any, NamedTuple

from lxml import etree

from transloom.common.errors import InputError
from transloom.corpus.readers import xliff
from transloom.corpus.readers.xml import Element, name_of, whole_tree
from transloom.text.languages import language_code

from .passage import Passage
from .units import Job

_AROUND_TEXT = {"g", "pc", "mrk"}
_OPENING, _CLOSING = {"bpt", "bx", "sc", "sm"}, {"ept", "ex", "ec", "em"}
_NOT_IN_XML = dict.fromkeys({*range(32), 0xFFFE, 0xFFFF} - set(b"\t\n\r"))
_FOR_REVIEW = {
    "trans-unit": {"state": "needs-review-translation", "state-qualifier": "mt-suggestion"},
    "segment": {"state": "translated", "subState": xliff.MACHINE_SUBSTATE},
}


class _Step(NamedTuple):
    """Of building a target: "copy" an element whole, "enter" an empty copy of it, or "leave" that."""

    action: str
    element: Element
    following: tuple[Element, ...] = ()  # copied too, with the text between


def fill_xliff(job: Job) -> tuple[str, int]:
    """The new file, and how many segments were filled in."""
    tree = whole_tree(job.file, job.settings)
    if name_of(tree.getroot()) != "xliff":
        raise InputError(f"{job.file} is not XLIFF: its root element is {name_of(tree.getroot())}.")
    gaps = []
    for unit in list(tree.iter("{*}trans-unit", "{*}segment")):
        if xliff.inherited(unit, "translate") != "no" and (own := list(_gaps(unit))):
            _check_and_state_languages(unit, job)
            (unit if name_of(unit) == "segment" else unit.find("{*}target")).attrib.update(_FOR_REVIEW[name_of(unit)])
            gaps += own
    passages = [_add_content(Passage(source.sourceline), source) for source, _ in gaps]
    for (_, target), parts in zip(gaps, job.translate(passages), strict=True):
        _write(target, parts)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{etree.tostring(tree, encoding="unicode")}\n', len(gaps)


def _check_and_state_languages(unit: Element, job: Job) -> None:
    job.check_languages(*xliff.languages_of(unit))
    owner, name = ("xliff", "trgLang") if name_of(unit) == "segment" else ("file", "target-language")
    for element in unit.iterancestors(f"{{*}}{owner}") if language_code(job.settings.target_lang) else ():
        element.set(name, element.get(name) or job.settings.target_lang.replace("_", "-"))


def _gaps(unit: Element) -> Iterator[tuple[Element, Element]]:
    """Each untranslated source, and its target, which is made if need be."""
    source, segmented, target = (unit.find(f"{{*}}{name}") for name in ("source", "seg-source", "target"))
    state = (unit if name_of(unit) == "segment" or target is None else target).get("state")
    if source is None or not _text(source) or state in xliff.CHECKED_STATES or unit.get("approved") == "yes":
        return

    def is_untranslated(source: Element, target: Element | None) -> bool:
        """Tools start a target as a copy of its source. Any other text in it is somebody's work."""
        return target is None or _text(target) in ("", _text(source) * (state in xliff.UNTRANSLATED_STATES))

    sentences = xliff.marked_sentences(segmented)
    if is_untranslated(source, target):
        if target is None:
            before = source if segmented is None else segmented
            before.addnext(target := unit.makeelement(source.tag.removesuffix("source") + "target"))
            target.tail, before.tail = before.tail, unit.text if unit.text and unit.text.isspace() else None
        if not sentences:
            yield source, target
            return
        target.text, target[:] = segmented.text, map(deepcopy, segmented)
        yield from zip(sentences.values(), xliff.marked_sentences(target).values(), strict=True)
    else:
        marks = xliff.marked_sentences(target).items()
        yield from ((sentences[key], mark) for key, mark in marks if key in sentences and not _text(mark))


def _text(element: Element) -> str:
    return "".join(element.itertext()).strip()


def _add_content(passage: Passage[_Step], element: Element) -> Passage[_Step]:
    passage.add_text(element.text)
    children = iter(element)
    for child in children:
        name, last = name_of(child), child
        link = child.get("rid") or child.get("startRef") or child.get("id")
        passage.keeps_order |= child.get("canReorder") == "no"
        if name == "sm" and child.get("translate") == "no" and (kept := _up_to_its_end(child)):
            passage.add(_Step("copy", child, kept))
            *_, last = islice(children, len(kept))
        elif name in _AROUND_TEXT and child.get("translate") != "no" and child.get("mtype") != "protected":
            passage.add(_Step("enter", child), opens=child)
            _add_content(passage, child).close(_Step("leave", child), closes=child)
        elif name in _CLOSING:
            passage.close(_Step("copy", child), closes=link)
        else:
            passage.add(_Step("copy", child), opens=link if name in _OPENING else None)
        passage.add_text(last.tail)
    return passage


def _up_to_its_end(start: Element) -> tuple[Element, ...]:
    """What follows a start marker, to its end marker. Nothing if that is in another element."""
    siblings = tuple(start.itersiblings())
    ends = (count for count, sibling in enumerate(siblings, 1) if sibling.get("startRef") == start.get("id"))
    return siblings[: next(ends, 0)]


def _write(target: Element, parts: list[Any]) -> None:
    target.text, target[:], parent = None, [], target
    for part in parts:
        if isinstance(part, str):
            text = part.translate(_NOT_IN_XML) or None
            setattr(*((parent[-1], "tail") if len(parent) else (parent, "text")), text)
        elif part.action == "leave":
            parent = parent.getparent()
        elif part.action == "enter":
            parent = etree.SubElement(parent, part.element.tag, part.element.attrib)
        else:
            parent.extend(map(deepcopy, (part.element, *part.following)))
