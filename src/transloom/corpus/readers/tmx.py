"""The reader of TMX translation memories.

A memory is a list of translation units (`tu`). A unit has a variant (`tuv`) for each of any number of languages, and
the text of a variant is in its segment (`seg`).
"""

from collections.abc import Iterator
from itertools import combinations

from transloom.common.errors import InputError
from transloom.common.files import File
from transloom.text.languages import best_matches, compatible_matches, parse_language

from ..settings import ReadSettings
from .pair import Pair, listing, other_languages_error, wanted_labels
from .xml import XML_LANG, Element, segment_texts, stream_elements

# Each combination of language labels that some unit of a memory has.
_LabelSets = set[frozenset[str]]


def read_tmx(file: File, settings: ReadSettings) -> Iterator[Pair]:
    """Yields a pair for each unit of a TMX file. A first pass finds out how the file labels the wanted languages."""
    label_sets = {frozenset(_segments_by_label(unit)) for unit in stream_elements(file, settings, "tu")}
    if not label_sets:
        return
    labels = sorted(frozenset().union(*label_sets))
    wanted_source, wanted_target = wanted_labels(settings)
    source_labels = _labels_for(wanted_source, labels, label_sets, file)
    target_labels = _labels_for(wanted_target, labels, label_sets, file)
    if not source_labels or not target_labels or set(source_labels) & set(target_labels):
        raise other_languages_error(file, labels, settings)

    for unit in stream_elements(file, settings, "tu"):
        segments = _segments_by_label(unit)
        source_segment = _first_segment(segments, source_labels)
        target_segment = _first_segment(segments, target_labels)
        source, target = segment_texts(source_segment, target_segment, settings)
        skipped = "" if source.strip() and target.strip() else "untranslated"
        yield Pair(source, target, unit.sourceline, skipped)


def _segments_by_label(unit: Element) -> dict[str, Element]:
    segments = {}
    for variant in unit.iterchildren("{*}tuv"):
        label = variant.get(XML_LANG) or variant.get("lang", "")  # plain `lang` is from before TMX 1.4
        segments[label] = variant.find("{*}seg")
    return segments


def _first_segment(segments: dict[str, Element], labels: list[str]) -> Element | None:
    """Returns the segment under the first of the labels that a unit has, or None if it has none of them."""
    return next((segments[label] for label in labels if label in segments), None)


def _labels_for(wanted: str, labels: list[str], label_sets: _LabelSets, file: File) -> list[str]:
    """Returns the labels under which a memory keeps the wanted language, which may be several or none.

    A merged memory has `EN` in some units, `en-US` in others and `en-GB` in others still. All of them serve for `en`,
    unless the memory tells them apart. Then only the most exact match serves.
    """
    language = parse_language(wanted)
    if language and not language.region:
        regional_labels = [labels[index] for index in compatible_matches(language, labels)]
        if regional_labels and not _are_told_apart(regional_labels, label_sets):
            return regional_labels
    closest_labels = [labels[index] for index in best_matches(wanted, labels)]
    if _are_told_apart(closest_labels, label_sets):
        raise InputError(
            f"{file} has more than one choice for {wanted!r}: {listing(closest_labels)}. Give one of those."
        )
    return closest_labels


def _are_told_apart(labels: list[str], label_sets: _LabelSets) -> bool:
    """Returns whether any two of the labels stand side by side in a unit, or name different scripts."""
    for first, second in combinations(labels, 2):
        if any(first in label_set and second in label_set for label_set in label_sets):
            return True
        first_language, second_language = parse_language(first), parse_language(second)
        if first_language and second_language and not first_language.is_compatible(second_language):
            return True
    return False
