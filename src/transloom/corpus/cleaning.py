"""The rules that drop a training pair, and the measurements that they, the guards and the splits rest on."""

from dataclasses import dataclass
from typing import get_args

import numpy as np
import pyarrow as pa

from transloom.text.languages import are_two_languages
from transloom.text.writing_systems import is_in_script, width

from .damage import decode_entities, has_lost_characters, is_mojibake
from .hashes import fold, is_among, pair_hashes, repeated_hashes, text_hashes
from .settings import PairRule, ReadSettings, Rule
from .tables import Columns, StoredTable, derive_columns

RULES: tuple[PairRule, ...] = get_args(PairRule)
# These are off for other tasks, such as summarising, or mending just such damage.
TRANSLATION_RULES: set[Rule] = {"entities", "mojibake", "lost_characters", "copy", "length_ratio", "wrong_script"}
MAX_WIDTH = 2000
MAX_RATIO = 3
RATIO_SLACK = 10  # added to both widths, because the ratio of short phrases means little

_MEASURE_TYPES = {
    "hash": pa.uint64(),
    "folded_hash": pa.uint64(),
    "width": pa.int32(),
    **dict.fromkeys(["in_script", "has_entities", "is_mojibake", "has_lost_characters"], pa.bool_()),
}


class Side:
    """What was measured of the sources, or of the targets. Each array has one value for each pair.

    The hashes would be two thirds of its memory, so they are read from the disk whenever they are asked for.
    """

    def __init__(self, table: StoredTable, side: str) -> None:
        self._table, self._side = table, side
        self.width = self._read("width")  # the length in letters, with a Chinese, Japanese or Korean character as three
        self.in_script = self._read("in_script")  # whether the text is written in its language's script
        self.has_entities = self._read("has_entities")  # whether it has any that the rule `entities` would decode
        self.is_mojibake = self._read("is_mojibake")
        self.has_lost_characters = self._read("has_lost_characters")

    @property
    def hash(self) -> np.ndarray:
        """Hashes that are the same for exact copies."""
        return self._read("hash")

    @property
    def folded_hash(self) -> np.ndarray:
        """Hashes that are the same for near-copies."""
        return self._read("folded_hash")

    def _read(self, name: str) -> np.ndarray:
        return self._table.column(f"{self._side}_{name}")


@dataclass
class Measures:
    """A few numbers for each pair. They fit in memory where the text would not, and most steps need nothing else."""

    source: Side
    target: Side

    @property
    def sides(self) -> tuple[Side, Side]:
        return self.source, self.target

    @property
    def pair_hash(self) -> np.ndarray:
        return pair_hashes(self.source.hash, self.target.hash)

    def sentence_hashes(self, rows: np.ndarray) -> np.ndarray:
        """Returns the hashes of these rows' folded sources and targets.

        Texts without letters are left out. They all fold to "", so every number would repeat every other.
        """
        hashes = np.concatenate([self.source.folded_hash[rows], self.target.folded_hash[rows]])
        return hashes[hashes != text_hashes([""])]

    def repeats(self, rows: np.ndarray, sentence_hashes: np.ndarray) -> np.ndarray:
        """Returns, for each of `rows`, whether its folded source or target is among those sentences."""
        source_repeats = is_among(self.source.folded_hash[rows], sentence_hashes)
        target_repeats = is_among(self.target.folded_hash[rows], sentence_hashes)
        return source_repeats | target_repeats


def measure(pairs: StoredTable, settings: ReadSettings) -> Measures:
    """Returns the measures of every pair in the table, from the cache if they are there."""
    languages = {"source": settings.source_lang, "target": settings.target_lang}
    decodes_entities = is_on("entities", settings)

    def measure_batch(batch: Columns) -> Columns:
        columns: Columns = {}
        for side, language in languages.items():
            texts = batch[side]
            columns[f"{side}_hash"] = text_hashes(texts)
            # A held-out sentence keeps its entities, and must still be a near-copy of one that has had them decoded.
            decoded = [decode_entities(text) for text in texts] if decodes_entities else texts
            columns[f"{side}_folded_hash"] = text_hashes(fold(text) for text in decoded)
            columns[f"{side}_width"] = [width(text) for text in texts]
            columns[f"{side}_in_script"] = [is_in_script(text, language) for text in texts]
            columns[f"{side}_has_entities"] = [old != new for old, new in zip(texts, decoded, strict=True)]
            columns[f"{side}_is_mojibake"] = [is_mojibake(text) for text in texts]
            columns[f"{side}_has_lost_characters"] = [has_lost_characters(text) for text in texts]
        return columns

    types = {f"{side}_{name}": kind for side in languages for name, kind in _MEASURE_TYPES.items()}
    key = repr((languages, decodes_entities))
    table = derive_columns(pairs, np.arange(len(pairs)), measure_batch, types, key, "Checking")
    return Measures(source=Side(table, "source"), target=Side(table, "target"))


def is_translation(settings: ReadSettings) -> bool:
    """Returns whether the sides are two languages, and not the input and output of some other text-to-text task."""
    return are_two_languages(settings.source_lang, settings.target_lang)


def is_on(rule: Rule, settings: ReadSettings) -> bool:
    """Returns whether a cleaning rule applies, which depends on the user's settings and on the task."""
    return rule not in settings.disable_rules and (rule not in TRANSLATION_RULES or is_translation(settings))


def broken_rules(measures: Measures, settings: ReadSettings, rows: np.ndarray) -> dict[str, np.ndarray]:
    """Returns, for each rule that is on, those of `rows` that it drops. A pair counts under its first rule only."""
    source, target = measures.source, measures.target
    shorter = np.minimum(source.width, target.width)
    longer = np.maximum(source.width, target.width)
    breaks_rule = {
        "empty": shorter == 0,
        "mojibake": source.is_mojibake | target.is_mojibake,
        # A pair such as "???" and "？？？" has lost nothing, because neither side says any more.
        "lost_characters": (source.has_lost_characters | target.has_lost_characters) & ~_has_no_letters(measures),
        "duplicate": _is_duplicate(measures.pair_hash, rows),
        "copy": source.hash == target.hash,
        "too_long": longer > MAX_WIDTH,
        "length_ratio": longer + RATIO_SLACK > MAX_RATIO * (shorter + RATIO_SLACK),
        "wrong_script": ~(source.in_script & target.in_script),
    }
    dropped: dict[str, np.ndarray] = {}
    for rule in RULES:
        if is_on(rule, settings):
            is_broken = breaks_rule[rule][rows]
            dropped[rule] = rows[is_broken]
            rows = rows[~is_broken]
    return dropped


def _has_no_letters(measures: Measures) -> np.ndarray:
    """Returns, for each pair, whether both its sides fold to nothing."""
    nothing = text_hashes([""])
    return (measures.source.folded_hash == nothing) & (measures.target.folded_hash == nothing)


def _is_duplicate(hashes: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Returns a flag for each hash, which is True for those of `rows` whose hash an earlier one of them has."""
    copies = rows[is_among(hashes[rows], repeated_hashes(hashes[rows]))]
    _, first_indices = np.unique(hashes[copies], return_index=True)
    is_duplicate = np.zeros(len(hashes), dtype=bool)
    is_duplicate[np.delete(copies, first_indices)] = True
    return is_duplicate
