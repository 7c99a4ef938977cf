"""Keeping held-out sentences out of training, because a score on sentences that a model has learned is too high.

In fine-tuning this goes for the base model too: what it was trained on cannot be held out, and what it was tested on
cannot be trained on.
"""

import logging
from dataclasses import dataclass

import numpy as np

from transloom.common.errors import InputError, setting
from transloom.text.languages import Direction

from .hashes import is_among
from .origin import Origin
from .parts import Part
from .settings import CorpusSettings
from .split_names import HELD_OUT
from .splits import Corpus, Split

log = logging.getLogger(__name__)

MAX_OVERLAP_SHARE = 0.2  # if more of the training pairs overlap, the corpus is refused
# With fewer pairs than these that are new to the base model, a corpus is in effect the base's own.
MIN_NEW_PAIRS = 20
MIN_NEW_SHARE = 0.1


@dataclass
class BaseData:
    """What the model that is being fine-tuned has already met. Sentences are given as hashes of their folded text."""

    trained: np.ndarray
    tested: np.ndarray  # never to be trained on
    validated: np.ndarray
    held_out: dict[Direction, dict[str, Part]]  # its run's validation and test splits, for the pairs that it has


def handle_overlap(
    train: Split, held_out: dict[str, np.ndarray], settings: CorpusSettings, is_own: bool = False
) -> None:
    """Counts the training pairs that repeat a held-out sentence and, unless told not to, drops them.

    `held_out` has the hashes of the sentences of each split. If those are the pairs' own splits, a large overlap is a
    mistake. With another language's it is not: a small language has often translated the same texts.
    """
    overlaps = np.zeros(len(train), dtype=bool)
    for name, hashes in held_out.items():
        repeats = train.repeats(hashes)
        earlier = train.origin.overlap.get(name, train.rows[:0])
        train.origin.overlap[name] = np.union1d(earlier, train.rows[repeats])
        overlaps |= repeats
    if not settings.remove_overlap:
        return
    if is_own and overlaps.sum() > MAX_OVERLAP_SHARE * len(train):
        raise InputError(
            f"{overlaps.sum():,} of the {len(train):,} training pairs repeat a validation or test sentence, or nearly, "
            f"which is too many to drop. The first is {train.origin.place(train.rows[overlaps][0])}. Give splits that "
            "are apart from training. To keep the pairs, and get scores that are too high, give "
            f"{setting('data.remove_overlap', False)}."
        )
    train.drop("overlap", overlaps)


def keep_apart_from_base(splits: Corpus, base: BaseData, settings: CorpusSettings) -> None:
    """Keeps the base's test pairs out of training, and its training pairs out of the held-out splits."""
    train = splits["train"]
    was_tested = train.repeats(base.tested)
    if len(train) and was_tested.all():
        raise InputError("Every training pair repeats a test sentence of the base run, and those are never trained on.")
    train.drop("base_test", was_tested)
    if settings.remove_overlap:
        _drop_pairs_seen_by_base(splits, base)
    base_splits = base.held_out.get(Direction(settings.source_lang, settings.target_lang))
    if base_splits and (not _has_enough_new_pairs(train, base) or _extends_base_corpus(train, base, base_splits)):
        _borrow_missing_splits(splits, base_splits, settings)


def must_stay_in_training(train: Split, base: BaseData | None) -> np.ndarray:
    """Returns, for each pair, whether it cannot be held out, because the base model has met one of its sentences."""
    # A new language may come as a translation of the base's own sentences. Some of those then have to serve.
    if base is None or not _has_enough_new_pairs(train, base):
        return np.zeros(len(train), dtype=bool)
    return _met_by_base(train, base)


def new_parts(train: Split, base: BaseData) -> Split:
    """Returns the pairs of those files of which the base model has not been trained on most."""
    measures = train.origin.measures
    is_old = np.logical_and(*(is_among(side.folded_hash[train.rows], base.trained) for side in measures.sides))
    parts = train.origin.pairs.column("part")[train.rows]
    is_new_part = 2 * np.bincount(parts, weights=is_old) < np.bincount(parts)
    return Split(train.origin, train.rows[is_new_part[parts]])


def _met_by_base(train: Split, base: BaseData) -> np.ndarray:
    """Returns, for each pair, whether the base model has met one of its sentences."""
    was_trained = train.repeats(base.trained)
    was_validated = train.repeats(base.validated)
    # The base never learned from its validation pairs. If the corpus is mostly those, some of them have to serve.
    if was_validated.sum() > len(train) / 2:
        return was_trained
    return was_trained | was_validated


def _drop_pairs_seen_by_base(splits: Corpus, base: BaseData) -> None:
    for name in HELD_OUT:
        if name not in splits:
            continue
        was_trained = splits[name].repeats(base.trained)
        if was_trained.all():
            raise InputError(
                f"The base model was trained on a sentence of every pair of the {name} split. Give another with "
                f"{setting(f'data.{name}')}. To keep it, and get a score that is too high, give "
                f"{setting('data.remove_overlap', False)}."
            )
        splits[name].drop("seen_by_base", was_trained)


def _has_enough_new_pairs(train: Split, base: BaseData) -> bool:
    """Returns whether held-out splits can be cut from the pairs that the base model has not met."""
    is_new = ~_met_by_base(train, base)
    if is_new.all():
        return True
    return bool(is_new.sum() >= MIN_NEW_PAIRS and is_new.mean() >= MIN_NEW_SHARE)


def _extends_base_corpus(train: Split, base: BaseData, base_splits: dict[str, Part]) -> bool:
    """Whether the pairs are the base's whole corpus and fewer new ones, which alone would give far smaller splits."""
    validation_pairs = sum(1 for _ in base_splits["validation"].read())
    has_validation = 2 * train.repeats(base.validated).sum() >= validation_pairs
    return bool(has_validation and train.repeats(base.trained).mean() > 0.5)


def _borrow_missing_splits(splits: Corpus, base_splits: dict[str, Part], settings: CorpusSettings) -> None:
    """Takes each held-out split that `splits` lacks from the base's run, and drops its sentences from training."""
    train = splits["train"]
    for name in HELD_OUT:
        if name not in splits:
            pair = Direction(settings.source_lang, settings.target_lang)
            log.info("The base model has met most %s pairs, so its run's %s split is used.", pair, name)
            origin = Origin.read([base_splits[name]], settings)
            splits[name] = Split(origin, origin.kept())
            train.drop(f"base_{name}", train.repeats(splits[name].sentence_hashes()))
