"""The reader of XLIFF files.

In XLIFF 1.2, a `trans-unit` has one source and one target, in which marks (`mrk`) may set off the sentences. In XLIFF
2.0, a `unit` has a `segment` for each sentence, with its own source and target.
"""

from collections.abc import Iterator
from typing import NamedTuple

from transloom.common.files import File

from ..settings import ReadSettings
from .pair import BACKWARD, FORWARD, OTHER_LANGUAGES, Pair, direction, other_languages_error
from .xml import XML_LANG, Element, name_of, segment_texts, stream_elements

UNTRANSLATED_STATES = {"new", "needs-translation", "initial"}
CHECKED_STATES = {"translated", "reviewed", "final", "signed-off"}
# XLIFF 2.0 has no state for a machine's translation that awaits review, so Transloom marks its own with this substate.
MACHINE_SUBSTATE = "transloom:mt"
# The state qualifiers by which XLIFF 1.2 says that a target is only a tool's suggestion.
_SUGGESTION_QUALIFIERS = {"fuzzy-match", "mt-suggestion", "tm-suggestion"}
# Trados gives each sentence one of these levels of confirmation, if a person has confirmed it and nobody objects.
_CONFIRMED_IN_TRADOS = {"Translated", "ApprovedTranslation", "ApprovedSignOff"}


class _Segment(NamedTuple):
    """The elements of one sentence in a unit. Each is None if the file lacks it."""

    source: Element
    target: Element
    state_holder: Element  # its attributes give the state of the translation
    trados_state: Element = None


def read_xliff(file: File, settings: ReadSettings) -> Iterator[Pair]:
    """Yields a pair for each sentence of an XLIFF file. Units in other languages are passed over."""
    other_languages: set[str] = set()
    has_wanted_languages = False
    for unit in stream_elements(file, settings, "trans-unit", "unit"):
        default_source_language, default_target_language = languages_of(unit)
        source_language = _stated_language(unit.find("{*}source")) or default_source_language
        target_language = _stated_language(unit.find("{*}target")) or default_target_language
        unit_direction = direction(source_language, target_language, settings)
        if unit_direction == OTHER_LANGUAGES:
            other_languages |= {source_language, target_language} - {""}
            continue

        has_wanted_languages = True
        yield from pairs_of(unit, settings, unit_direction)
    if other_languages and not has_wanted_languages:
        raise other_languages_error(file, sorted(other_languages), settings)


def pairs_of(unit: Element, settings: ReadSettings, unit_direction: int = FORWARD) -> Iterator[Pair]:
    for segment in _segments(unit):
        source, target = (segment.target, segment.source) if unit_direction == BACKWARD else segment[:2]
        source_text, target_text = segment_texts(source, target, settings)
        skipped = _why_skipped(unit, segment) if source_text.strip() and target_text.strip() else "untranslated"
        yield Pair(source_text, target_text, unit.sourceline, skipped)


def languages_of(unit: Element) -> tuple[str, str]:
    """Returns the source and target languages that a file states for a unit, with "" for one that it does not state."""
    return inherited(unit, "source-language", "srcLang"), inherited(unit, "target-language", "trgLang")


def inherited(unit: Element, *names: str) -> str:
    """Returns the value of any of these attributes on the unit, or on its nearest ancestor that has one, or else ""."""
    for element in (unit, *unit.iterancestors()):
        for name in names:
            if value := element.get(name):
                return str(value)
    return ""


def marked_sentences(element: Element | None) -> dict[str, Element]:
    """Returns the marks that set off the sentences in a source or target of XLIFF 1.2, by their ids."""
    if element is None:
        return {}
    return {mark.get("mid"): mark for mark in element.iter("{*}mrk") if mark.get("mtype") == "seg"}


def trados_states(unit: Element) -> dict[str, Element]:
    """Returns the elements in which Trados keeps the state of each of a unit's sentences, by the ids of their marks."""
    # The mark of a sentence that was split has the id 7_x0020_a, where its state has "7 a".
    return {state.get("id", "").replace(" ", "_x0020_"): state for state in unit.iterfind("{*}seg-defs/{*}seg")}


def _stated_language(element: Element | None) -> str | None:
    """Returns the language that a source or target states for itself, as it may in XLIFF 1.2."""
    return None if element is None else element.get(XML_LANG)


def _segments(unit: Element) -> list[_Segment]:
    """Returns the sentences of a unit. A unit that does not set off its sentences on both sides counts as one."""
    if name_of(unit) == "unit":  # XLIFF 2.0
        return [
            _Segment(segment.find("{*}source"), segment.find("{*}target"), state_holder=segment)
            for segment in unit.iterchildren("{*}segment")
        ]
    target = unit.find("{*}target")
    source_marks = marked_sentences(unit.find("{*}seg-source"))
    target_marks = marked_sentences(target)
    if source_marks and target_marks:
        states = trados_states(unit)
        return [_Segment(mark, target_marks.get(key), target, states.get(key)) for key, mark in source_marks.items()]
    return [_Segment(unit.find("{*}source"), target, state_holder=target)]


def _why_skipped(unit: Element, segment: _Segment) -> str:
    """Returns why the state of a segment makes it no translation to learn from, or "" if it is one."""
    attributes = {} if segment.state_holder is None else segment.state_holder.attrib
    state = attributes.get("state")
    if inherited(unit, "translate") == "no" or state in UNTRANSLATED_STATES:
        return "untranslated"
    if segment.trados_state is not None:
        return "" if segment.trados_state.get("conf") in _CONFIRMED_IN_TRADOS else "fuzzy"
    if state == "translated" and attributes.get("subState") == MACHINE_SUBSTATE:
        return "fuzzy"
    is_checked = state in CHECKED_STATES or unit.get("approved") == "yes"
    is_suggestion = attributes.get("state-qualifier") in _SUGGESTION_QUALIFIERS or state == "needs-adaptation"
    if is_suggestion and not is_checked:
        return "fuzzy"
    return ""
