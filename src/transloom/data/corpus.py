"""A corpus: read, cleaned and split."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import xxhash

from transloom.text.errors import InputError

from .cleaning import broken_rules, mix
from .formats import Part
from .locate import locate
from .origin import Origin
from .settings import CorpusSettings, Names, ReadSettings, listed
from .splits import cut_splits
from .stored_table import Columns
from .suspicions import suspicions

log = logging.getLogger(__name__)

HELD_OUT = ("validation", "test")
LETTERS_A_TOKEN = 4


@dataclass
class Split:
    origin: Origin
    rows: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    def batches(self) -> Iterator[Columns]:
        return self.origin.pairs.batches(self.rows)

    def texts(self) -> tuple[list[str], list[str]]:
        columns = self.origin.pairs.take(self.rows)
        return columns["source"], columns["target"]

    def estimated_tokens(self) -> int:
        """Of one side, before there is a tokenizer."""
        widths = sum(int(side.width[self.rows].sum()) for side in self.origin.measures.sides)
        return max(1, widths // (2 * LETTERS_A_TOKEN))

    def sentence_hashes(self) -> np.ndarray:
        return self.origin.measures.sentence_hashes(self.rows)

    def fingerprint(self) -> str:
        """Of the sentences and their order, whatever format they came in."""
        return xxhash.xxh3_64_hexdigest(self.origin.measures.pair_hash[self.rows].tobytes())

    def drop(self, reason: str, unwanted: np.ndarray) -> None:
        """`unwanted` is True or False for each of the split's pairs."""
        self.origin.drop(reason, self.rows[unwanted])
        self.rows = self.rows[~unwanted]


Corpus = dict[str, Split]


def load_corpus(corpus: Names, settings: CorpusSettings) -> Corpus:
    """The splits "train", "validation" and "test". Those that the corpus lacks are cut from the training pairs."""
    splits = _cleaned_splits(corpus, settings)
    if "train" not in splits:
        raise InputError(f"{', '.join(listed(corpus))} has no training pairs, only: {', '.join(splits)}.")
    train = splits["train"]
    if not train:
        reasons = ", ".join(f"{len(rows)} {reason}" for reason, rows in train.origin.dropped.items())
        raise InputError(
            f"Every pair of {', '.join(listed(corpus))} was dropped: {reasons}. Check the languages and the order of "
            "the columns with `transloom corpus`. If the target comes first, give --data.source_column 2 "
            "--data.target_column 1. Or turn off what dropped them (a rule: --data.disable_rules)."
        )
    supplied = [splits[name].origin.measures for name in HELD_OUT if name in splits]
    missing = [name for name in HELD_OUT if name not in splits]
    for name, rows in cut_splits(missing, train.origin.measures, train.rows, supplied, settings.split_seed).items():
        splits[name] = Split(train.origin, rows)
        train.rows = np.setdiff1d(train.rows, rows, assume_unique=True)
    # After the cut, so that samples of any size are scored on the same pairs.
    _sample(train, settings)
    return {name: splits[name] for name in ("train", *HELD_OUT)}


def inspect_corpus(corpus: Names, settings: CorpusSettings) -> Corpus:
    """The splits that the corpus has, with nothing cut. It succeeds even if cleaning leaves nothing."""
    splits = _cleaned_splits(corpus, settings)
    if "train" in splits:
        _sample(splits["train"], settings)
    return splits


def _cleaned_splits(corpus: Names, settings: CorpusSettings) -> Corpus:
    """Only training pairs are cleaned: a score must be on all of its pairs."""
    located = locate(corpus, settings)
    parts, warnings = located.splits, located.warnings
    for name in HELD_OUT:
        if override := getattr(settings, name):
            parts[name], its_warnings = _locate_split(override, name, settings)
            warnings += its_warnings
    origins = {name: Origin.read(parts[name], settings) for name in ("train", *HELD_OUT) if name in parts}
    next(iter(origins.values())).warnings += warnings
    splits = {name: Split(origin, origin.kept()) for name, origin in origins.items()}
    if (train := splits.get("train")) is None:
        return splits

    measures = train.origin.measures
    for rule, rows in broken_rules(measures, settings, train.rows).items():
        train.origin.drop(rule, rows)
    train.rows = train.origin.kept()
    for name in (name for name in HELD_OUT if name in splits):
        train.origin.overlap[name] = train.rows[measures.repeats(train.rows, splits[name].sentence_hashes())]
    if settings.remove_overlap and train.origin.overlap:
        train.drop("overlap", np.isin(train.rows, np.concatenate(list(train.origin.overlap.values()))))
    return splits


def _sample(train: Split, settings: CorpusSettings) -> None:
    if settings.max_pairs and len(train) > settings.max_pairs:
        # Not the order that chose the held-out pairs.
        order = np.argsort(mix(mix(train.origin.measures.pair_hash[train.rows], settings.split_seed)), kind="stable")
        unwanted = np.ones(len(train), dtype=bool)
        unwanted[order[: settings.max_pairs]] = False
        train.drop("over_max_pairs", unwanted)


def _locate_split(corpus: Names, name: str, settings: ReadSettings) -> tuple[list[Part], list[str]]:
    """The named split where the corpus has splits, and else all of it. Then any warnings."""
    located = locate(corpus, settings)
    parts = located.splits
    if name not in parts and len(parts) > 1:
        raise InputError(
            f"{', '.join(listed(corpus))} has no {name} split, only: {', '.join(parts)}. Name the file that you mean."
        )
    return parts.get(name) or next(iter(parts.values())), located.warnings


def read_split(corpus: Names, name: str, settings: ReadSettings) -> tuple[list[str], list[str]]:
    """Sources and targets to score on, none of them dropped by a rule."""
    return _uncleaned(*_locate_split(corpus, name, settings), settings).texts()


def read_pairs(corpus: Names, settings: ReadSettings) -> list[tuple[str, str]]:
    """Of every split, in order, with none dropped by a rule."""
    located = locate(corpus, settings)
    parts = [part for its_parts in located.splits.values() for part in its_parts]
    return list(zip(*_uncleaned(parts, located.warnings, settings).texts(), strict=True))


def training_pairs(corpus: Names, settings: ReadSettings) -> Split:
    """None of them dropped by a rule."""
    return _uncleaned(*_locate_split(corpus, "train", settings), settings)


def _uncleaned(parts: list[Part], warnings: list[str], settings: ReadSettings) -> Split:
    origin = Origin.read(parts, settings)
    for warning in [*warnings, *origin.warnings, *suspicions(origin, settings)]:
        log.warning("%s", warning)
    return Split(origin, origin.kept())
