"""TMX translation memories, which may hold many languages."""

from collections.abc import Iterator
from itertools import combinations

from transloom.common.errors import InputError
from transloom.common.files import File
from transloom.text.languages import best_matches, compatible_matches, parse_language

from ..settings import ReadSettings
from .columns import OtherLanguagesError, listing
from .inline import segment_texts
from .pair import Pair
from .xml import XML_LANG, Element, units


def read_tmx(file: File, settings: ReadSettings) -> Iterator[Pair]:
    combinations_found = {frozenset(_segments(unit)) for unit in units(file, settings, "tu")}
    if not combinations_found:
        return
    labels = sorted(frozenset().union(*combinations_found))
    wanted = settings.source_column or settings.source_lang, settings.target_column or settings.target_lang
    sides = [_labels_for(language, labels, combinations_found, file) for language in wanted]
    if not all(sides) or set(sides[0]) & set(sides[1]):
        raise OtherLanguagesError(file, labels, settings)
    for unit in units(file, settings, "tu"):
        segments = _segments(unit)
        source, target = (next((segments[label] for label in side if label in segments), None) for side in sides)
        texts = segment_texts(source, target, settings)
        yield Pair(*texts, unit.sourceline, "" if all(text.strip() for text in texts) else "untranslated")


def _segments(unit: Element) -> dict[str, Element]:
    variants = unit.iterchildren("{*}tuv")
    # Plain `lang` is from before TMX 1.4.
    return {variant.get(XML_LANG) or variant.get("lang", ""): variant.find("{*}seg") for variant in variants}


def _labels_for(wanted: str, labels: list[str], found: set[frozenset[str]], file: File) -> list[str]:
    """Merged memories have `EN` in some units, `en-US` in others and `en-GB` in others still. All are `en`."""
    language = parse_language(wanted)
    every_region = compatible_matches(language, labels) if language and not language.region else []
    for indices in (every_region, best_matches(wanted, labels)):
        matches = [labels[i] for i in indices]
        if matches and not any(_are_rivals(one, other, found) for one, other in combinations(matches, 2)):
            return matches
    if matches:
        raise InputError(f"{file} has more than one choice for {wanted!r}: {listing(matches)}. Give one of those.")
    return []


def _are_rivals(one: str, other: str, found: set[frozenset[str]]) -> bool:
    """They stand side by side in a unit, or are in different scripts."""
    first, second = parse_language(one), parse_language(other)
    return any({one, other} <= unit for unit in found) or bool(first and second and not first.is_compatible(second))
