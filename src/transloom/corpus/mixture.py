"""All that a run learns from: the clean splits of each two languages, and any text in one language.

Two languages are read and split once, whichever way they are translated. No sentence that one direction is scored on
is trained on in any other.
"""

import logging
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from transloom.common.errors import InputError, setting
from transloom.text.languages import Direction, language_code, list_directions

from .cache import trim_cache
from .corpus import SPLIT_NAMES, Reading, clean, read_origins
from .cutting import MAX_CUT_PAIRS, cut_missing_splits
from .locate import corpus_paths
from .monolingual import monolingual_paths, read_monolingual
from .origin import Origin
from .overlap import BaseData, handle_overlap, keep_apart_from_base, must_stay_in_training
from .parts import Unread
from .readers.pair import NoPairsError, OtherLanguagesError
from .settings import MixtureSettings, Names, listed
from .split_names import HELD_OUT
from .splits import Corpus, Split, sample

log = logging.getLogger(__name__)

MIN_CUT_PAIRS = 500  # with many languages the splits are smaller, or validation would take longer than training


class Source(NamedTuple):
    """Training pairs of one direction that have the same weight."""

    direction: Direction
    pairs: Split
    repeats: float  # the times that each pair comes in an epoch
    is_helper: bool  # whether the direction is learned only in order to back-translate


@dataclass
class Mixture:
    settings: MixtureSettings
    corpora: dict[Direction, Corpus]  # by language pair
    monolingual: dict[str, Split] = field(default_factory=dict)  # by language
    passed_over: list[Unread] = field(default_factory=list)

    @property
    def directions(self) -> list[Direction]:
        """The directions that were asked for, and that have pairs."""
        return [direction for direction in self.settings.directions if {direction, direction.reverse} & {*self.corpora}]

    @property
    def helper_directions(self) -> list[Direction]:
        """The further directions that the model needs in order to back-translate the text in one language."""
        backward = [direction.reverse for direction in self.directions if direction.target in self.monolingual]
        return [direction for direction in backward if direction not in self.directions]

    def split(self, name: str, direction: Direction) -> Split:
        if direction in self.corpora:
            return self.corpora[direction][name]
        return replace(self.corpora[direction.reverse][name], is_reversed=True)

    def splits(self, name: str) -> list[Split]:
        """Returns one split of each language pair that has it."""
        return [corpus[name] for corpus in self.corpora.values() if name in corpus]

    def sentence_hashes(self, name: str) -> np.ndarray:
        """Returns the hashes of the folded sentences of one split, in all its languages."""
        return _hashes_by_split(self.corpora.values(), [name]).get(name, np.zeros(0, np.uint64))

    def sources(self) -> list[Source]:
        """Returns the training pairs, with the times that an epoch takes them.

        Those are their corpus's weight times (largest / own) ** (1 - 1 / temperature), where `own` is the number of
        their direction's pairs, and `largest` that of the largest direction's.
        """
        weights, largest = self.settings.weights, max(map(len, self.splits("train")))
        sources = []
        for direction in self.directions + self.helper_directions:
            train = self.split("train", direction)
            balance = (largest / max(1, len(train))) ** (1 - 1 / self.settings.temperature)
            part_weights = np.array([weights.get(part.corpus, 1.0) for part in train.origin.parts])
            for weight in np.unique(part_weights).tolist():
                pairs = train
                if (part_weights != weight).any():
                    has_weight = part_weights[train.origin.pairs.column("part")[train.rows]] == weight
                    pairs = replace(train, rows=train.rows[has_weight])
                if len(pairs):
                    sources.append(Source(direction, pairs, weight * balance, direction not in self.directions))
        return sources

    def estimated_tokens(self) -> int:
        """Returns roughly how many tokens one side of an epoch has, for use before there is a tokenizer."""
        return max(1, round(sum(source.repeats * source.pairs.estimated_tokens() for source in self.sources())))


def load_mixture(settings: MixtureSettings, base: BaseData | None = None) -> Mixture:
    """Returns a training, a validation and a test split for each language pair, cutting those that are missing.

    In fine-tuning, `base` says which sentences the base model has met.
    """
    mixture = _read_and_clean(settings)
    corpus_name = ", ".join(settings.corpus_names)
    if not mixture.splits("train"):
        split_names = [name for name in HELD_OUT if mixture.splits(name)]
        raise InputError(f"{corpus_name} has no training pairs, only: {', '.join(split_names)}.")
    for pair, corpus in mixture.corpora.items():
        if base is not None and "train" in corpus:
            keep_apart_from_base(corpus, base, settings.for_direction(pair))
    _handle_overlap(mixture)

    for pair in [pair for pair, corpus in mixture.corpora.items() if "train" not in corpus]:
        log.warning("%s and %s have only held-out pairs, so the model will not translate between them.", *pair)
        del mixture.corpora[pair]
    _refuse_unused_languages(mixture)
    _check_what_is_left(mixture)
    _cut_missing_splits(mixture, base)
    _check_what_is_left(mixture)
    # After the cut, so that samples of any size are scored on the same pairs.
    for train in mixture.splits("train"):
        sample(train, settings.max_pairs, settings.split_seed)
    _add_monolingual(mixture, base)
    return mixture


def inspect_mixture(settings: MixtureSettings) -> Mixture:
    """Returns the splits that the corpora have, and cuts none. It succeeds even if cleaning leaves nothing."""
    mixture = _read_and_clean(settings)
    _handle_overlap(mixture)
    for train in mixture.splits("train"):
        sample(train, settings.max_pairs, settings.split_seed)
    return mixture


def _read_and_clean(settings: MixtureSettings) -> Mixture:
    trim_cache()
    pairs = settings.language_pairs
    if not pairs:
        raise InputError(f"{setting('data.source_lang')} and {setting('data.target_lang')} leave no direction.")
    if unknown := [lang for lang in settings.all_langs if not language_code(lang)]:
        log.warning(
            "%s is no language code that Transloom knows, so its sentences, numbers and names are not looked after. "
            "For a language without a code, use qaa, qab and so on.",
            unknown[0],
        )
    readings: dict[Direction, Reading] = {}
    for pair in pairs:
        try:
            readings[pair] = read_origins(settings.corpus_names, settings.for_direction(pair))
        except NoPairsError:
            if len(pairs) == 1:
                raise
    if not any(reading.origins for reading in readings.values()):
        raise InputError(f"{', '.join(settings.corpus_names)} has no pairs for any of: {list_directions(pairs)}.")
    if len(pairs) > 1:
        _refuse_unlabelled_parts(readings)
        _refuse_unused_splits(readings, settings)

    corpora = {pair: clean(origins, settings.for_direction(pair)) for pair, (origins, _) in readings.items() if origins}
    return Mixture(settings, corpora, passed_over=_passed_over_by_all(readings, settings))


def _origins(readings: dict[Direction, Reading]) -> list[Origin]:
    return [origin for reading in readings.values() for origin in reading.origins.values()]


def _refuse_unlabelled_parts(readings: dict[Direction, Reading]) -> None:
    """Refuses a file that gave the same texts for two language pairs, as one without a header does for any."""
    read_as: dict[tuple[str, int], Direction] = {}
    for pair, reading in readings.items():
        for origin in reading.origins.values():
            hashes = origin.measures.source.hash + origin.measures.target.hash
            for rows in origin.kept_by_part():
                name = origin.parts[origin.pairs.row(rows[0])["part"]].name
                content = int(hashes[rows].sum())
                if (other := read_as.setdefault((name, content), pair)) != pair:
                    raise InputError(
                        f"{name} does not name both of its languages, so it could be {other.source} and "
                        f"{other.target}, or {pair.source} and {pair.target}. Head each of its columns with a "
                        "language. If it is a PO file, first convert it with `transloom corpus --output`."
                    )


def _refuse_unused_splits(readings: dict[Direction, Reading], settings: MixtureSettings) -> None:
    used = {part.corpus for origin in _origins(readings) for part in origin.parts_with_pairs()}
    for name in HELD_OUT:
        if (given := getattr(settings, name)) and used.isdisjoint(listed(given)):
            raise InputError(f"{setting(f'data.{name}', given)} has no pairs for any of: {list_directions(readings)}.")


def _passed_over_by_all(readings: dict[Direction, Reading], settings: MixtureSettings) -> list[Unread]:
    """Returns what no language pair has read, and what is not read as text in one language either."""
    parts = [part for origin in _origins(readings) for part in origin.parts_with_pairs()]
    used = {name for part in parts for name in (part.name, part.corpus, *part.aligned_names)}
    monolingual = {path.resolve() for path in monolingual_paths(settings)}
    unread = {entry.name: entry for reading in readings.values() for entry in reading.passed_over}
    for reading in readings.values():  # what this reading has not passed over has its languages
        passed_over = {entry.name for entry in reading.passed_over}
        used |= {name for name in settings.corpus_names if name not in passed_over}
    return [entry for name, entry in unread.items() if name not in used and Path(name).resolve() not in monolingual]


def _refuse_unused_languages(mixture: Mixture) -> None:
    settings = mixture.settings
    for side in ("source", "target"):
        with_pairs = {getattr(direction, side) for direction in mixture.directions}
        for direction in settings.directions:
            if getattr(direction, side) not in with_pairs:
                raise InputError(
                    f"{setting(f'data.{side}_lang')} has {getattr(direction, side)}, but no direction with that {side} "
                    f"has training pairs. Those that have: {list_directions(mixture.directions)}."
                )


def _hashes_by_split(corpora: Collection[Corpus], names: Iterable[str] = HELD_OUT) -> dict[str, np.ndarray]:
    """Returns the hashes of the sentences of each of these splits that any of the corpora has."""
    hashes = {name: [corpus[name].sentence_hashes() for corpus in corpora if name in corpus] for name in names}
    return {name: np.concatenate(arrays) for name, arrays in hashes.items() if arrays}


def _handle_overlap(mixture: Mixture) -> None:
    for pair, corpus in mixture.corpora.items():
        if "train" in corpus:
            settings = mixture.settings.for_direction(pair)
            others = [splits for other, splits in mixture.corpora.items() if other != pair]
            handle_overlap(corpus["train"], _hashes_by_split([corpus]), settings, is_own=True)
            handle_overlap(corpus["train"], _hashes_by_split(others), settings)


def _cut_missing_splits(mixture: Mixture, base: BaseData | None) -> None:
    """Cuts the splits that each language pair lacks, and then keeps them out of the other pairs' training too."""
    max_size = max(MIN_CUT_PAIRS, MAX_CUT_PAIRS // len(mixture.corpora))
    cuts: dict[Direction, Corpus] = {}
    for pair, corpus in mixture.corpora.items():
        train, missing = corpus["train"], [name for name in HELD_OUT if name not in corpus]
        cut_so_far = _hashes_by_split(cuts.values())
        claims = {name: train.repeats(cut_so_far.get(name, np.zeros(0, np.uint64))) for name in missing}
        must_stay = must_stay_in_training(train, base)
        cut_missing_splits(corpus, mixture.settings.for_direction(pair), must_stay, claims, max_size)
        mixture.corpora[pair] = {name: corpus[name] for name in SPLIT_NAMES}
        cuts[pair] = {name: corpus[name] for name in missing}

    for pair, corpus in mixture.corpora.items():
        others = [splits for other, splits in cuts.items() if other != pair]
        handle_overlap(corpus["train"], _hashes_by_split(others), mixture.settings.for_direction(pair))


def _check_what_is_left(mixture: Mixture) -> None:
    """Refuses two languages that have lost all their training pairs, and warns of a corpus that has."""
    for train in mixture.splits("train"):
        if not len(train):
            raise _everything_dropped(train)
        origin = train.origin
        pairs_by_part = np.bincount(origin.pairs.column("part")[origin.kept()])
        left = {origin.parts[index].corpus for index in np.flatnonzero(pairs_by_part)}
        for name in sorted({part.corpus for part in origin.parts_with_pairs()} - left):
            warning = (
                f"Nothing of {name} is trained on: each pair breaks a rule, is a copy, or has a held-out sentence."
            )
            if warning not in origin.warnings:
                origin.warnings.append(warning)


def _add_monolingual(mixture: Mixture, base: BaseData | None) -> None:
    for language, names in mixture.settings.monolingual_files().items():
        direction = next(direction for direction in mixture.directions if direction.target == language)
        lines = read_monolingual(names, direction, mixture.settings)
        if mixture.settings.remove_overlap:
            for name in HELD_OUT:
                lines.drop("overlap", lines.repeats(mixture.sentence_hashes(name)))
        if base is not None:
            lines.drop("base_test", lines.repeats(base.tested))
        lines.drop("in_training_pairs", lines.repeats(mixture.sentence_hashes("train")))
        if not len(lines):
            raise InputError(f"Every line of {', '.join(names)} was dropped: {_reasons(lines)}.")
        mixture.monolingual[language] = lines


def _reasons(split: Split) -> str:
    return ", ".join(f"{len(rows)} {reason}" for reason, rows in split.origin.dropped.items())


def _everything_dropped(train: Split) -> InputError:
    names = ", ".join(dict.fromkeys(part.corpus for part in train.origin.parts))
    return InputError(
        f"Every pair of {names} was dropped: {_reasons(train)}. Check the languages and the order of the "
        f"columns with `transloom corpus`. If the target comes first, give {setting('data.source_column', 2)} "
        f"{setting('data.target_column', 1)}. Or turn off what dropped them (a rule: {setting('data.disable_rules')})."
    )


def input_paths(name: str, settings: MixtureSettings) -> list[Path]:
    """Returns the files on disk that a setting stands for: "corpus", "validation", "test" or "monolingual"."""
    if name == "monolingual":
        return monolingual_paths(settings)
    corpus: Names | None = settings.corpus_names if name == "corpus" else getattr(settings, name)
    if not corpus:
        return []
    paths = []
    for pair in settings.language_pairs:
        with suppress(OtherLanguagesError):
            paths += corpus_paths(corpus, settings.for_direction(pair))
    return list(dict.fromkeys(paths))  # an archive or a workbook comes once for each of its parts
