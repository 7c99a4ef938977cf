"""Reading a corpus in two languages: with the cleaning that training needs, or as it is. `mixture.py` builds on it."""

import logging
from typing import NamedTuple

import numpy as np

from transloom.common.errors import setting

from .cleaning import broken_rules
from .damage import decode_entities
from .guards import apply_guards
from .language_guards import refuse_country_codes
from .locate import Selection, locate, locate_all, locate_split
from .origin import Origin
from .parts import LACKS_LANGUAGES, Unread, unread_warnings
from .readers.pair import NoPairsError, OtherLanguagesError
from .settings import CorpusSettings, Names, ReadSettings, refusal_by
from .split_names import HELD_OUT
from .splits import Corpus, Split

log = logging.getLogger(__name__)

SPLIT_NAMES = ("train", *HELD_OUT)
MAX_UNQUESTIONED_PAIRS = 100  # a held-out split of this size may be larger than the training split


class Reading(NamedTuple):
    """The pairs of each split that a corpus has, before any cleaning, and what was passed over."""

    origins: dict[str, Origin]
    passed_over: list[Unread]


def read_origins(corpus: Names, settings: CorpusSettings) -> Reading:
    """Reads every split. A validation or test corpus in the settings replaces the corpus's own split.

    If other languages are read too, a split need not have pairs of these two.
    """
    refuse_country_codes(settings)
    among_others = bool(settings.all_langs)
    given: dict[str, Selection] = {}
    for name, names in _given_splits(settings).items():
        try:
            given[name] = locate_split(names, name, settings)
        except OtherLanguagesError:
            if not among_others:
                raise
    given_parts = [part for selection in given.values() for part in selection.parts]
    parts, passed_over = locate(corpus, settings, held_out=given_parts)

    origins: dict[str, Origin] = {}
    for name in SPLIT_NAMES:
        own_parts = parts.get(name, [])
        if name in given:
            passed_over += given[name].passed_over
            try:
                origins[name] = Origin.read(given[name].parts, settings)
            except NoPairsError:
                if not among_others:
                    raise
        if name in origins:
            for replaced in sorted({part.name for part in own_parts} - {part.name for part in given[name].parts}):
                passed_over.append(Unread(replaced, f"another {name} split was given", holds_pairs="no"))
        elif own_parts:
            try:
                origins[name] = Origin.read(own_parts, settings)
            except NoPairsError as error:
                is_for_other_languages = isinstance(error, OtherLanguagesError) and "train" in origins
                if not (among_others or is_for_other_languages):
                    raise
                passed_over += [Unread(part.name, LACKS_LANGUAGES) for part in own_parts]
    for origin in origins.values():
        passed_over += _parts_without_pairs(origin)
    return Reading(origins, passed_over)


def _parts_without_pairs(origin: Origin) -> list[Unread]:
    with_pairs = {part.name for part in origin.parts_with_pairs()}
    return [Unread(part.name, LACKS_LANGUAGES) for part in origin.parts if part.name not in with_pairs]


def clean(origins: dict[str, Origin], settings: CorpusSettings) -> Corpus:
    """Returns the splits after the guards and the cleaning rules.

    The guards see every split. The rules see only the training pairs, because a score must be on a whole test set.
    """
    apply_guards(list(origins.values()), settings)
    splits = {name: Split(origin, origin.kept()) for name, origin in origins.items()}
    if "train" in splits:
        if "left_out" not in settings.disable_rules:
            _refuse_oversized_splits(splits, settings)
        _decode_entities(splits["train"].origin, settings)
        apply_rules(splits["train"], settings)
    return splits


def apply_rules(train: Split, settings: ReadSettings) -> None:
    """Drops the training pairs that break a cleaning rule."""
    for rule, rows in broken_rules(train.origin.measures, settings, train.rows).items():
        train.origin.drop(rule, rows)
    train.rows = train.origin.kept()


def cleaned_splits(corpus: Names, settings: CorpusSettings) -> Corpus:
    """Returns the splits that the corpus has, after the guards and the cleaning rules. It cuts none."""
    return clean(read_origins(corpus, settings).origins, settings)


def read_split(corpus: Names, name: str, settings: ReadSettings) -> tuple[list[str], list[str]]:
    """Returns the sources and targets to score on. The guards apply, and the cleaning rules do not.

    A row that a guard drops keeps its place, so that other files still line up. It loses its target, and so its score.
    """
    refuse_country_codes(settings)
    split = _read_without_cleaning(locate_split(corpus, name, settings), settings)
    rows = split.rows
    for guard in ("ragged", "slipped"):
        if guard in split.origin.dropped:
            rows = np.union1d(rows, split.origin.dropped[guard])
    sources, targets = Split(split.origin, rows).texts()
    for index in np.flatnonzero(~np.isin(rows, split.rows)):
        targets[index] = ""
    return sources, targets


def read_pairs(corpus: Names, settings: ReadSettings) -> list[tuple[str, str]]:
    """Returns the pairs of every split together. The guards apply, and the cleaning rules do not."""
    sources, targets = _read_without_cleaning(locate_all(corpus, settings), settings).texts()
    return list(zip(sources, targets, strict=True))


def training_pairs(corpus: Names, settings: ReadSettings) -> Split:
    """Returns the training split. The guards apply, and the cleaning rules do not."""
    refuse_country_codes(settings)
    return _read_without_cleaning(locate_split(corpus, "train", settings), settings)


def _decode_entities(origin: Origin, settings: ReadSettings) -> None:
    """Applies the rule `entities`. It comes before the other rules, so that they see the text as it will be learned."""
    for side in ("source", "target"):
        if getattr(origin.measures, side).has_entities.any():
            origin.convert("entities", side, decode_entities, settings)


def _given_splits(settings: CorpusSettings) -> dict[str, Names]:
    """Returns the corpora that the user gave as held-out splits, by the split's name."""
    corpora = {"validation": settings.validation, "test": settings.test}
    return {name: corpus for name, corpus in corpora.items() if corpus}


def _refuse_oversized_splits(splits: Corpus, settings: CorpusSettings) -> None:
    """Refuses a held-out split that is larger than the training split, if only a file's name made it one."""
    train = splits["train"]
    for name in HELD_OUT:
        if name not in splits or name in _given_splits(settings):
            continue
        split = splits[name]
        if len(split) > max(len(train), MAX_UNQUESTIONED_PAIRS):
            raise refusal_by(
                "left_out",
                f"By its name, {split.origin.parts[0].name} would be the {name} split, which then has {len(split):,} "
                f"pairs where training has {len(train):,}. If that is right, also give it as "
                f"{setting(f'data.{name}')}. If not, rename it.",
            )


def _read_without_cleaning(selection: Selection, settings: ReadSettings) -> Split:
    """Returns the pairs that the guards keep. No report will be made of them, so it logs what the guards did."""
    origin = Origin.read(selection.parts, settings)
    apply_guards([origin], settings)
    for warning in unread_warnings(selection.passed_over + _parts_without_pairs(origin)) + origin.warnings:
        log.warning("%s", warning)
    if "ragged" in origin.dropped:
        ragged = origin.dropped["ragged"]
        log.warning("Rows dropped for having too many cells: %d, from %s.", len(ragged), origin.place(ragged[0]))
    if "mixed_script" in origin.repaired:
        log.warning("Pairs converted to the one Chinese script: %d.", len(origin.repaired["mixed_script"]))
    return Split(origin, origin.kept())
