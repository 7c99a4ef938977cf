"""The reader of TMX translation memories.

A memory is a list of translation units (`tu`). A unit has a variant (`tuv`) for each of any number of languages, and
the text of a variant is in its segment (`seg`).
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations, product

from transloom.common.errors import InputError
from transloom.common.files import File
from transloom.text.languages import best_matches, compatible_matches, parse_language

from ..settings import ReadSettings
from .pair import Pair, listing, other_languages_error, wanted_labels
from .xml import XML_LANG, Element, segment_texts, stream_elements

MAX_VARIANTS = 100  # of one language in one unit. Each is paired with each of the other language's
# Each combination of language labels that some unit of a memory has.
_LabelSets = set[frozenset[str]]


def read_tmx(file: File, settings: ReadSettings) -> Iterator[Pair]:
    """Yields a pair for each variant in each unit. A first pass finds out how the file labels the wanted languages."""
    label_sets = {frozenset(_variants_by_label(unit)) for unit in stream_elements(file, settings, "tu")}
    if not label_sets:
        return
    labels = sorted(frozenset().union(*label_sets))
    wanted_source, wanted_target = wanted_labels(settings)
    source_labels = _labels_for(wanted_source, labels, label_sets, file)
    target_labels = _labels_for(wanted_target, labels, label_sets, file)
    if not source_labels or not target_labels or set(source_labels) & set(target_labels):
        raise other_languages_error(file, labels, settings)

    for unit in stream_elements(file, settings, "tu"):
        variants = _variants_by_label(unit)
        for both in product(_variants_of(variants, source_labels), _variants_of(variants, target_labels)):
            source_segment, target_segment = (None if variant is None else variant.find("{*}seg") for variant in both)
            source, target = segment_texts(source_segment, target_segment, settings)
            skipped = "" if source.strip() and target.strip() else "untranslated"
            yield Pair(source, target, unit.sourceline, skipped, date=_date_of(both[1], unit))


def _variants_by_label(unit: Element) -> dict[str, list[Element]]:
    variants = defaultdict(list)
    for variant in unit.iterchildren("{*}tuv"):
        label = variant.get(XML_LANG) or variant.get("lang", "")  # plain `lang` is from before TMX 1.4
        variants[label].append(variant)
    return variants


def _variants_of(variants: dict[str, list[Element]], labels: list[str]) -> list[Element | None]:
    """Returns the variants under the first of the labels that a unit has, or one None if it has none of them."""
    return next((variants[label][:MAX_VARIANTS] for label in labels if label in variants), [None])


def _date_of(variant: Element | None, unit: Element) -> str:
    """Returns when a translation was last changed. A variant's own dates are more exact than its unit's."""
    holders = [unit] if variant is None else [variant, unit]
    dates = (holder.get(name) for holder in holders for name in ("changedate", "creationdate"))
    return next(filter(None, dates), "")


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
