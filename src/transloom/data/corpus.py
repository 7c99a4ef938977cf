"""A corpus: read, cleaned and split."""

from dataclasses import dataclass

import datasets
import numpy as np
import pyarrow.compute
import xxhash

from .cleaning import Measures, broken_rules, measure
from .errors import InputError
from .locate import Part, locate
from .reading import read_parts
from .settings import CorpusSettings, ReadSettings
from .splits import cut_splits

HELD_OUT = ("validation", "test")


@dataclass
class Origin:
    """Everything that some files hold, and what was dropped from it."""

    parts: list[Part]
    pairs: datasets.Dataset
    measures: Measures
    dropped: dict[str, np.ndarray]  # reason -> rows

    @classmethod
    def read(cls, parts: list[Part], settings: CorpusSettings) -> "Origin":
        pairs = read_parts(parts, settings)
        return cls(parts, pairs, measure(pairs, settings), _skipped_rows(pairs))

    def kept(self) -> np.ndarray:
        """True for each row that nothing has dropped."""
        kept = np.ones(len(self.pairs), dtype=bool)
        for rows in self.dropped.values():
            kept[rows] = False
        return kept

    def drop(self, reason: str, rows: np.ndarray) -> None:
        if len(rows):
            self.dropped[reason] = rows


@dataclass
class Split:
    origin: Origin
    rows: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    def dataset(self) -> datasets.Dataset:
        return self.origin.pairs.select(self.rows)

    def texts(self) -> tuple[list[str], list[str]]:
        columns = self.dataset()[:]
        return columns["source"], columns["target"]

    def sentence_hashes(self) -> np.ndarray:
        """Of both sides, folded."""
        measures = self.origin.measures
        return np.concatenate([measures.source.folded_hash[self.rows], measures.target.folded_hash[self.rows]])

    def fingerprint(self) -> str:
        """Of the sentences and their order, whatever format they came in."""
        return xxhash.xxh3_64_hexdigest(self.origin.measures.pair_hash[self.rows].tobytes())


Corpus = dict[str, Split]


def load_corpus(corpus: str, settings: CorpusSettings) -> Corpus:
    """The splits "train", "validation" and "test". Only training pairs are cleaned."""
    parts = locate(corpus, settings)
    if "train" not in parts:
        raise InputError(f"{corpus} has no training pairs, only: {', '.join(parts)}.")
    for name in HELD_OUT:
        if override := getattr(settings, name):
            parts[name] = locate_split(override, name, settings)
    origins = {name: Origin.read(its_parts, settings) for name, its_parts in parts.items()}

    train = origins["train"]
    for rule, broken in broken_rules(train.measures, settings, train.kept()).items():
        train.drop(rule, np.flatnonzero(broken))
    splits = {name: Split(origin, np.flatnonzero(origin.kept())) for name, origin in origins.items()}
    if not splits["train"]:
        reasons = ", ".join(f"{len(rows)} {reason}" for reason, rows in train.dropped.items())
        raise InputError(
            f"Every pair of {corpus} was dropped: {reasons}. Check the languages and the order of the columns, "
            "or turn a rule off with --disable_rules (--data.disable_rules in fit)."
        )

    supplied = [origins[name].measures for name in HELD_OUT if name in origins]
    missing = [name for name in HELD_OUT if name not in origins]
    for name, rows in cut_splits(missing, train.measures, splits["train"].rows, supplied, settings.split_seed).items():
        splits[name] = Split(train, rows)
        splits["train"].rows = np.setdiff1d(splits["train"].rows, rows, assume_unique=True)
    return {name: splits[name] for name in ("train", *HELD_OUT)}


def locate_split(corpus: str, name: str, settings: ReadSettings) -> list[Part]:
    """The named split where the corpus has splits, and else all of it."""
    parts = locate(corpus, settings)
    if name not in parts and len(parts) > 1:
        raise InputError(f"{corpus} has no {name} split, only: {', '.join(parts)}. Name the file that you mean.")
    return parts.get(name) or next(iter(parts.values()))


def read_split(corpus: str, name: str, settings: ReadSettings) -> tuple[list[str], list[str]]:
    """Sources and targets to score on, none of them dropped by a rule."""
    columns = read_parts(locate_split(corpus, name, settings), settings)[:]
    rows = [row for row, skipped in enumerate(columns["skipped"]) if not skipped]
    return [columns["source"][row] for row in rows], [columns["target"][row] for row in rows]


def _skipped_rows(pairs: datasets.Dataset) -> dict[str, np.ndarray]:
    reasons = pairs.data.column("skipped")
    return {
        reason: np.flatnonzero(pyarrow.compute.equal(reasons, reason).to_numpy())
        for reason in reasons.unique().to_pylist()
        if reason
    }
