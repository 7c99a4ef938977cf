"""The ways to load a corpus. `load_corpus` takes every step that training needs, and the others stop sooner."""

import logging

import numpy as np

from transloom.common.errors import InputError, setting

from .cleaning import broken_rules
from .damage import decode_entities
from .guards import apply_guards
from .language_guards import refuse_country_codes
from .locate import Selection, locate, locate_all, locate_split
from .origin import Origin
from .overlap import BaseData, handle_overlap, keep_apart_from_base, met_by_base
from .parts import Unread, unread_warnings
from .settings import CorpusSettings, Names, ReadSettings, listed, refusal_by
from .split_names import HELD_OUT, PartsBySplit
from .splits import Corpus, Split, cut_missing_splits, sample

log = logging.getLogger(__name__)

SPLIT_NAMES = ("train", *HELD_OUT)
MAX_UNQUESTIONED_PAIRS = 100  # a held-out split of this size may be larger than the training split


def load_corpus(corpus: Names, settings: CorpusSettings, base: BaseData | None = None) -> Corpus:
    """Returns the splits "train", "validation" and "test". Those that the corpus lacks are cut from the training pairs.

    In fine-tuning, `base` says which sentences the base model has met.
    """
    splits = cleaned_splits(corpus, settings)
    if "train" not in splits:
        raise InputError(f"{', '.join(listed(corpus))} has no training pairs, only: {', '.join(splits)}.")
    train = splits["train"]
    if base is not None:
        keep_apart_from_base(splits, base, settings)
    handle_overlap(splits, settings)
    if not len(train):
        raise _everything_dropped(corpus, train)

    must_stay = np.zeros(len(train), dtype=bool) if base is None else met_by_base(train, base)
    cut_missing_splits(splits, settings.split_seed, must_stay)
    # After the cut, so that samples of any size are scored on the same pairs.
    sample(train, settings)
    return {name: splits[name] for name in SPLIT_NAMES}


def inspect_corpus(corpus: Names, settings: CorpusSettings) -> Corpus:
    """Returns the splits that the corpus has, and cuts none. It succeeds even if cleaning leaves nothing."""
    splits = cleaned_splits(corpus, settings)
    if "train" in splits:
        handle_overlap(splits, settings)
        sample(splits["train"], settings)
    return splits


def cleaned_splits(corpus: Names, settings: CorpusSettings) -> Corpus:
    """Returns the splits that the corpus has, after the guards and the cleaning rules.

    The guards see every split. The rules see only the training pairs, because a score must be on a whole test set.
    """
    refuse_country_codes(settings)
    parts, passed_over = _locate_with_given_splits(corpus, settings)
    origins = {name: Origin.read(parts[name], settings) for name in SPLIT_NAMES if name in parts}
    first_origin = next(iter(origins.values()))
    first_origin.passed_over = passed_over  # the report gathers these from the origins, so one of them is enough
    apply_guards(list(origins.values()), settings)

    splits = {name: Split(origin, origin.kept()) for name, origin in origins.items()}
    if "train" in splits:
        if "left_out" not in settings.disable_rules:
            _refuse_oversized_splits(splits, settings)
        train = splits["train"]
        _decode_entities(train.origin, settings)
        for rule, rows in broken_rules(train.origin.measures, settings, train.rows).items():
            train.origin.drop(rule, rows)
        train.rows = train.origin.kept()
    return splits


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


def _locate_with_given_splits(corpus: Names, settings: CorpusSettings) -> PartsBySplit:
    """Returns the parts of each split. A validation or test corpus in the settings replaces the corpus's own split."""
    given = {name: locate_split(names, name, settings) for name, names in _given_splits(settings).items()}
    given_parts = [part for selection in given.values() for part in selection.parts]
    parts, passed_over = locate(corpus, settings, held_out=given_parts)
    for name, selection in given.items():
        replaced = {part.name for part in parts.get(name, [])} - {part.name for part in selection.parts}
        for part_name in sorted(replaced):
            passed_over.append(Unread(part_name, f"another {name} split was given", holds_pairs="no"))
        passed_over += selection.passed_over
        parts[name] = selection.parts
    return PartsBySplit(parts, passed_over)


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


def _everything_dropped(corpus: Names, train: Split) -> InputError:
    reasons = ", ".join(f"{len(rows)} {reason}" for reason, rows in train.origin.dropped.items())
    return InputError(
        f"Every pair of {', '.join(listed(corpus))} was dropped: {reasons}. Check the languages and the order of the "
        f"columns with `transloom corpus`. If the target comes first, give {setting('data.source_column', 2)} "
        f"{setting('data.target_column', 1)}. Or turn off what dropped them (a rule: {setting('data.disable_rules')})."
    )


def _read_without_cleaning(selection: Selection, settings: ReadSettings) -> Split:
    """Returns the pairs that the guards keep. No report will be made of them, so it logs what the guards did."""
    origin = Origin.read(selection.parts, settings)
    apply_guards([origin], settings)
    for warning in unread_warnings(selection.passed_over) + origin.warnings:
        log.warning("%s", warning)
    if "ragged" in origin.dropped:
        ragged = origin.dropped["ragged"]
        log.warning("Rows dropped for having too many cells: %d, from %s.", len(ragged), origin.place(ragged[0]))
    if "mixed_script" in origin.repaired:
        log.warning("Pairs converted to the one Chinese script: %d.", len(origin.repaired["mixed_script"]))
    return Split(origin, origin.kept())
