"""The rules that drop a training pair, and the measurements that they and the splits rest on."""

from dataclasses import dataclass
from typing import get_args

import numpy as np
import pyarrow as pa

from transloom.text.languages import are_two_languages
from transloom.text.writing_systems import is_in_script, width

from .cache import derive_columns
from .hashes import fold, pair_hashes, text_hashes
from .settings import CorpusSettings, PairRule, ReadSettings
from .stored_table import Columns, StoredTable

RULES: tuple[PairRule, ...] = get_args(PairRule)
TRANSLATION_RULES = {"copy", "length_ratio", "wrong_script"}
MAX_WIDTH = 2000
MAX_RATIO = 3
RATIO_SLACK = 10  # added to both widths, because the ratio of short phrases means little


@dataclass
class Side:
    """One value for each pair."""

    hash: np.ndarray
    folded_hash: np.ndarray
    width: np.ndarray
    in_script: np.ndarray


@dataclass
class Measures:
    source: Side
    target: Side

    @property
    def sides(self) -> tuple[Side, Side]:
        return self.source, self.target

    def sentence_hashes(self, rows: np.ndarray) -> np.ndarray:
        """Folded, of both sides. Those with no letters are left out, or every number would repeat every other."""
        hashes = np.concatenate([side.folded_hash[rows] for side in self.sides])
        return hashes[hashes != text_hashes([""])]

    def repeats(self, rows: np.ndarray, sentence_hashes: np.ndarray) -> np.ndarray:
        """For each of `rows`, whether either side is among those sentences."""
        return np.logical_or(*(np.isin(side.folded_hash[rows], sentence_hashes) for side in self.sides))

    @property
    def pair_hash(self) -> np.ndarray:
        return pair_hashes(self.source.hash, self.target.hash)


def measure(pairs: StoredTable, settings: ReadSettings) -> Measures:
    languages = {"source": settings.source_lang, "target": settings.target_lang}
    kinds = {"hash": "uint64", "folded_hash": "uint64", "width": "int32", "in_script": "bool"}

    def measure_batch(batch: Columns) -> Columns:
        measured: Columns = {}
        for side, language in languages.items():
            texts = batch[side]
            measured[f"{side}_hash"] = text_hashes(texts)
            measured[f"{side}_folded_hash"] = text_hashes(map(fold, texts))
            measured[f"{side}_width"] = [width(text) for text in texts]
            measured[f"{side}_in_script"] = [is_in_script(text, language) for text in texts]
        return measured

    types = {f"{side}_{name}": pa.type_for_alias(kind) for side in languages for name, kind in kinds.items()}
    table = derive_columns(pairs, np.arange(len(pairs)), measure_batch, types, repr(languages), "Checking")
    return Measures(*(Side(*(table.column(f"{side}_{name}") for name in kinds)) for side in languages))


def is_translation(settings: ReadSettings) -> bool:
    return are_two_languages(settings.source_lang, settings.target_lang)


def broken_rules(measures: Measures, settings: CorpusSettings, rows: np.ndarray) -> dict[str, np.ndarray]:
    """For each rule that is on, which of `rows` it drops. A pair counts under its first rule only."""
    source, target = measures.source, measures.target
    shorter, longer = np.minimum(source.width, target.width), np.maximum(source.width, target.width)
    repeated = np.ones(len(shorter), dtype=bool)
    repeated[rows[np.unique(measures.pair_hash[rows], return_index=True)[1]]] = False
    breaks = {
        "empty": shorter == 0,
        "duplicate": repeated,
        "copy": source.hash == target.hash,
        "too_long": longer > MAX_WIDTH,
        "length_ratio": longer + RATIO_SLACK > MAX_RATIO * (shorter + RATIO_SLACK),
        "wrong_script": ~(source.in_script & target.in_script),
    }
    disabled = {*settings.disable_rules, *(() if is_translation(settings) else TRANSLATION_RULES)}
    dropped: dict[str, np.ndarray] = {}
    for rule in RULES:
        if rule not in disabled:
            broken = breaks[rule][rows]
            dropped[rule], rows = rows[broken], rows[~broken]
    return dropped
