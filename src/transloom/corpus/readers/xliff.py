"""XLIFF 1.2 and 2.0."""

from collections.abc import Iterator

from transloom.common.files import File

from ..settings import ReadSettings
from .columns import OtherLanguagesError, direction
from .inline import segment_texts
from .pair import Pair
from .xml import XML_LANG, Element, name_of, units

UNTRANSLATED_STATES = {"new", "needs-translation", "initial"}
_UNCHECKED_ORIGINS = {"fuzzy-match", "mt-suggestion", "tm-suggestion"}
CHECKED_STATES = {"translated", "reviewed", "final", "signed-off"}
MACHINE_SUBSTATE = "transloom:mt"  # XLIFF 2.0 has no state of its own for what awaits review


def read_xliff(file: File, settings: ReadSettings) -> Iterator[Pair]:
    others: set[str] = set()
    found = False
    for unit in units(file, settings, "trans-unit", "unit"):
        own = (unit.find(f"{{*}}{side}") for side in ("source", "target"))  # in 1.2, each may state its language
        stated = [None if side is None else side.get(XML_LANG) for side in own]
        languages = stated[0] or languages_of(unit)[0], stated[1] or languages_of(unit)[1]
        if not (step := direction(*languages, settings)):
            others.update(filter(None, languages))
            continue
        found = True
        for source, target, state_holder in _segments(unit):
            source, target = (source, target)[::step]
            texts = segment_texts(source, target, settings)
            yield Pair(*texts, unit.sourceline, _why_skipped(unit, state_holder, texts))
    if others and not found:
        raise OtherLanguagesError(file, sorted(others), settings)


def languages_of(unit: Element) -> tuple[str, str]:
    return inherited(unit, "source-language", "srcLang"), inherited(unit, "target-language", "trgLang")


def _segments(unit: Element) -> list[tuple[Element, Element, Element]]:
    """Each sentence's source, its target, and the element that has its state."""
    if name_of(unit) == "unit":
        return [(part.find("{*}source"), part.find("{*}target"), part) for part in unit.iterchildren("{*}segment")]
    target = unit.find("{*}target")
    sources, targets = marked_sentences(unit.find("{*}seg-source")), marked_sentences(target)
    if sources and targets:
        return [(source, targets.get(key), target) for key, source in sources.items()]
    return [(unit.find("{*}source"), target, target)]


def marked_sentences(element: Element | None) -> dict[str, Element]:
    marks = [] if element is None else element.iter("{*}mrk")
    return {mark.get("mid"): mark for mark in marks if mark.get("mtype") == "seg"}


def _why_skipped(unit: Element, holder: Element | None, texts: tuple[str, str]) -> str:
    state = {} if holder is None else holder.attrib
    if inherited(unit, "translate") == "no" or state.get("state") in UNTRANSLATED_STATES:
        return "untranslated"
    if not all(text.strip() for text in texts):
        return "untranslated"
    if (state.get("state"), state.get("subState")) == ("translated", MACHINE_SUBSTATE):
        return "fuzzy"
    checked = state.get("state") in CHECKED_STATES or unit.get("approved") == "yes"
    unsure = state.get("state-qualifier") in _UNCHECKED_ORIGINS or state.get("state") == "needs-adaptation"
    return "fuzzy" if unsure and not checked else ""


def inherited(unit: Element, *names: str) -> str:
    values = (element.get(name) for element in (unit, *unit.iterancestors()) for name in names)
    return next(filter(None, values), "")
