"""A corpus: read, cleaned and split."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import xxhash

from transloom.common.errors import InputError

from .cleaning import broken_rules
from .formats import Part, Unread, unread_warnings
from .guards import apply_guards, refuse_country_codes
from .hashes import mix, pair_hashes, text_hashes
from .locate import locate, locate_all
from .origin import Origin
from .settings import CorpusSettings, Names, ReadSettings, listed, refusal_by
from .splits import cut_splits
from .stored_table import Columns

log = logging.getLogger(__name__)

HELD_OUT = ("validation", "test")
LETTERS_A_TOKEN = 4
MAX_OVERLAP_SHARE = 0.2
MAX_UNQUESTIONED_PAIRS = 100  # of a held-out split that is larger than the training split
# With fewer pairs than these that are new to the base model, a corpus is in effect the base's own.
MIN_NEW_PAIRS, MIN_NEW_SHARE = 20, 0.1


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

    def repeats(self, sentence_hashes: np.ndarray) -> np.ndarray:
        """Returns, for each pair, whether either side is among those sentences."""
        return self.origin.measures.repeats(self.rows, sentence_hashes)

    def holds_pairs(self, sources: list[str], targets: list[str]) -> np.ndarray:
        """Returns, for each pair, whether it is exactly one of those."""
        return np.isin(
            self.origin.measures.pair_hash[self.rows], pair_hashes(text_hashes(sources), text_hashes(targets))
        )

    def fingerprint(self) -> str:
        """Of the sentences and their order, whatever format they came in."""
        return xxhash.xxh3_64_hexdigest(self.origin.measures.pair_hash[self.rows].tobytes())

    def drop(self, reason: str, unwanted: np.ndarray) -> None:
        """`unwanted` is True or False for each of the split's pairs."""
        self.origin.drop(reason, self.rows[unwanted])
        self.rows = self.rows[~unwanted]


Corpus = dict[str, Split]


@dataclass
class BaseData:
    """What the model that is being fine-tuned has already met. Sentences are given as hashes of their folded text."""

    trained: np.ndarray
    tested: np.ndarray  # never to be trained on
    validated: np.ndarray
    held_out: dict[str, Part]  # its run's validation and test splits


def load_corpus(corpus: Names, settings: CorpusSettings, base: BaseData | None = None) -> Corpus:
    """The splits "train", "validation" and "test". Those that the corpus lacks are cut from the training pairs."""
    splits = cleaned_splits(corpus, settings)
    if "train" not in splits:
        raise InputError(f"{', '.join(listed(corpus))} has no training pairs, only: {', '.join(splits)}.")
    train = splits["train"]
    if base:
        _keep_apart_from_base(splits, base, settings)
    _handle_overlap(splits, settings)
    if not train:
        reasons = ", ".join(f"{len(rows)} {reason}" for reason, rows in train.origin.dropped.items())
        raise InputError(
            f"Every pair of {', '.join(listed(corpus))} was dropped: {reasons}. Check the languages and the order of "
            "the columns with `transloom corpus`. If the target comes first, give --data.source_column 2 "
            "--data.target_column 1. Or turn off what dropped them (a rule: --data.disable_rules)."
        )
    supplied = [splits[name].origin.measures for name in HELD_OUT if name in splits]
    missing = [name for name in HELD_OUT if name not in splits]
    cuts = cut_splits(missing, train.origin.measures, train.rows, supplied, settings.split_seed, _met(train, base))
    for name, rows in cuts.items():
        splits[name] = Split(train.origin, rows)
        train.rows = np.setdiff1d(train.rows, rows, assume_unique=True)
    # After the cut, so that samples of any size are scored on the same pairs.
    sample(train, settings)
    return {name: splits[name] for name in ("train", *HELD_OUT)}


def inspect_corpus(corpus: Names, settings: CorpusSettings) -> Corpus:
    """The splits that the corpus has, with nothing cut. It succeeds even if cleaning leaves nothing."""
    splits = cleaned_splits(corpus, settings)
    if "train" in splits:
        _handle_overlap(splits, settings)
        sample(splits["train"], settings)
    return splits


def cleaned_splits(corpus: Names, settings: CorpusSettings) -> Corpus:
    """The guards see every split. The rules for single pairs see only training: a score must be on all of its pairs."""
    refuse_country_codes(settings)
    given = {name: _locate_split(names, name, settings) for name in HELD_OUT if (names := getattr(settings, name))}
    located = locate(corpus, settings, [part for parts, _ in given.values() for part in parts])
    parts, passed_over = located.splits, located.passed_over
    for name, (its_parts, its_passed_over) in given.items():
        replaced = {part.name for part in parts.get(name, [])} - {part.name for part in its_parts}
        passed_over += [Unread(part, f"another {name} split was given", holds_pairs="no") for part in sorted(replaced)]
        passed_over += its_passed_over
        parts[name] = its_parts
    origins = {name: Origin.read(parts[name], settings) for name in ("train", *HELD_OUT) if name in parts}
    next(iter(origins.values())).passed_over = passed_over
    apply_guards(list(origins.values()), settings)
    splits = {name: Split(origin, origin.kept()) for name, origin in origins.items()}
    if (train := splits.get("train")) is None:
        return splits

    for name in HELD_OUT:
        is_oversized = name in splits and len(splits[name]) > max(len(train), MAX_UNQUESTIONED_PAIRS)
        if is_oversized and name not in given and "left_out" not in settings.disable_rules:
            raise refusal_by(
                "left_out",
                f"By its name, {parts[name][0].name} would be the {name} split, which then has {len(splits[name]):,} "
                f"pairs where training has {len(train):,}. If that is right, also give it as --{name} (in fit: "
                f"--data.{name}). If not, rename it.",
            )
    for rule, rows in broken_rules(train.origin.measures, settings, train.rows).items():
        train.origin.drop(rule, rows)
    train.rows = train.origin.kept()
    return splits


def _handle_overlap(splits: Corpus, settings: CorpusSettings) -> None:
    """Counts the training pairs that repeat a sentence of a supplied split and, unless told not to, drops them."""
    train = splits["train"]
    for name in HELD_OUT:
        if name in splits:
            train.origin.overlap[name] = train.rows[train.repeats(splits[name].sentence_hashes())]
    if not (settings.remove_overlap and train.origin.overlap):
        return
    overlaps = np.isin(train.rows, np.concatenate(list(train.origin.overlap.values())))
    if overlaps.sum() > MAX_OVERLAP_SHARE * len(train):
        raise InputError(
            f"{overlaps.sum():,} of the {len(train):,} training pairs repeat a validation or test sentence, or nearly, "
            f"which is too many to drop. The first is {train.origin.place(train.rows[overlaps][0])}. Give splits that "
            "are apart from training. To keep the pairs, and get scores that are too high, give --remove_overlap "
            "false (in fit: --data.remove_overlap false)."
        )
    train.drop("overlap", overlaps)


def _keep_apart_from_base(splits: Corpus, base: BaseData, settings: CorpusSettings) -> None:
    """Keeps the base's test pairs out of training, and its training pairs out of the held-out splits."""
    train = splits["train"]
    is_tested = train.repeats(base.tested)
    if len(train) and is_tested.all():
        raise InputError("Every training pair repeats a test sentence of the base run, and those are never trained on.")
    train.drop("base_test", is_tested)
    for name in HELD_OUT:
        if name in splits and settings.remove_overlap:
            seen = splits[name].repeats(base.trained)
            if seen.all():
                raise InputError(
                    f"The base model was trained on a sentence of every pair of the {name} split. Give another with "
                    f"--data.{name}. To keep it, and get a score that is too high, give --data.remove_overlap false."
                )
            splits[name].drop("seen_by_base", seen)
    is_new = ~_met(train, base)
    if is_new.all() or (is_new.sum() >= MIN_NEW_PAIRS and is_new.mean() >= MIN_NEW_SHARE):
        return  # the missing splits can be cut from the new pairs
    for name in HELD_OUT:
        if name not in splits:
            log.info("The base model has met nearly all of this corpus, so its run's %s split is used.", name)
            origin = Origin.read([base.held_out[name]], settings)
            splits[name] = Split(origin, origin.kept())
            train.drop(f"base_{name}", train.repeats(splits[name].sentence_hashes()))


def _met(train: Split, base: BaseData | None) -> np.ndarray:
    """Returns, for each pair, whether the base model has met one of its sentences, so that it cannot be held out."""
    if base is None:
        return np.zeros(len(train), dtype=bool)
    trained, validated = train.repeats(base.trained), train.repeats(base.validated)
    # The base was only chosen by its validation pairs. If the corpus is mostly those, some of them have to serve.
    return trained if 2 * validated.sum() > len(train) else trained | validated


def sample(train: Split, settings: CorpusSettings) -> None:
    if settings.max_pairs and len(train) > settings.max_pairs:
        # Not the order that chose the held-out pairs.
        order = np.argsort(mix(mix(train.origin.measures.pair_hash[train.rows], settings.split_seed)), kind="stable")
        unwanted = np.ones(len(train), dtype=bool)
        unwanted[order[: settings.max_pairs]] = False
        train.drop("over_max_pairs", unwanted)


def _locate_split(corpus: Names, name: str, settings: ReadSettings) -> tuple[list[Part], list[Unread]]:
    """The named split where the corpus has splits, and else all of it. Then what was passed over."""
    located = locate(corpus, settings)
    parts = located.splits
    if name not in parts and len(parts) > 1:
        raise InputError(
            f"{', '.join(listed(corpus))} has no {name} split, only: {', '.join(parts)}. Name the file that you mean."
        )
    return parts.get(name) or next(iter(parts.values())), located.passed_over


def read_split(corpus: Names, name: str, settings: ReadSettings) -> tuple[list[str], list[str]]:
    """Returns the sources and targets to score on. The guards apply, and the rules for single pairs do not.

    A row that a guard drops keeps its place, so that other files still line up. It loses its target, and so its score.
    """
    refuse_country_codes(settings)
    split = _uncleaned(*_locate_split(corpus, name, settings), settings)
    rows = split.rows
    for guard in ("ragged", "slipped"):
        rows = np.union1d(rows, split.origin.dropped.get(guard, rows))
    sources, targets = Split(split.origin, rows).texts()
    return sources, [target if kept else "" for target, kept in zip(targets, np.isin(rows, split.rows), strict=True)]


def read_pairs(corpus: Names, settings: ReadSettings) -> list[tuple[str, str]]:
    """Returns the pairs of every split that the guards keep."""
    return list(zip(*_uncleaned(*locate_all(corpus, settings), settings).texts(), strict=True))


def training_pairs(corpus: Names, settings: ReadSettings) -> Split:
    """Returns the training pairs that the guards keep."""
    refuse_country_codes(settings)
    return _uncleaned(*_locate_split(corpus, "train", settings), settings)


def _uncleaned(parts: list[Part], passed_over: list[Unread], settings: ReadSettings) -> Split:
    origin = Origin.read(parts, settings)
    apply_guards([origin], settings)
    for warning in [*unread_warnings(passed_over), *origin.warnings]:
        log.warning("%s", warning)
    if "ragged" in origin.dropped:
        ragged = origin.dropped["ragged"]
        log.warning("Rows dropped for having too many cells: %d, from %s.", len(ragged), origin.place(ragged[0]))
    if "mixed_script" in origin.repaired:
        log.warning("Pairs converted to the one Chinese script: %d.", len(origin.repaired["mixed_script"]))
    return Split(origin, origin.kept())
