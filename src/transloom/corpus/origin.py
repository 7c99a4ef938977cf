"""Reading parts into one table of pairs, and keeping account of the pairs that were dropped or repaired."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields
from itertools import islice
from typing import Any

import numpy as np
import opencc
import pyarrow as pa
import pyarrow.compute

from transloom.common.errors import InputError, setting
from transloom.common.files import MAX_SEGMENT_CHARACTERS
from transloom.common.progress import progress
from transloom.text.languages import language_code
from transloom.text.writing_systems import has_half_character, trim

from .cache import cache_key, cached
from .cleaning import Measures, measure
from .parts import Part
from .readers.pair import NoPairsError, OtherLanguagesError, Pair
from .settings import ReadSettings
from .tables import BATCH_ROWS, Columns, StoredTable, derive_columns, write_table

# The table of pairs has the fields of `Pair`, and "part", which is an index into the list of parts.
_COLUMN_TYPES = {
    "source": pa.string(),
    "target": pa.string(),
    "part": pa.int32(),
    "line": pa.int64(),
    "skipped": pa.string(),
    "ragged": pa.bool_(),
    "other_columns": pa.string(),
}
_OPENCC_CONVERSIONS = {"simplified": "t2s", "traditional": "s2t"}


@dataclass(eq=False)
class Origin:
    """All the pairs that some parts hold. A split is a choice of its rows, and several splits may share one origin.

    A dropped pair stays in the table, so that row numbers never change and the report can show it.
    """

    parts: list[Part]
    pairs: StoredTable
    measures: Measures
    dropped: dict[str, np.ndarray]  # reason -> rows
    overlap: dict[str, np.ndarray] = field(default_factory=dict)  # supplied split -> rows that repeat its sentences
    repaired: dict[str, np.ndarray] = field(default_factory=dict)  # rule -> rows whose text it changed
    warnings: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, parts: list[Part], settings: ReadSettings) -> "Origin":
        """Reads the parts, or finds them in the cache. The pairs that a reader skipped start out as dropped."""
        pairs = _read_table(parts, settings)
        origin = cls(parts, pairs, measure(pairs, settings), dropped=_skipped_rows(pairs))
        if "above_header" in origin.dropped:
            rows = origin.dropped["above_header"]
            origin.warnings.append(
                f"Rows above a header that were taken for a title: {len(rows)}, from {origin.place(rows[0])}. If they "
                f"are pairs, number the columns with {setting('data.source_column')} and "
                f"{setting('data.target_column')}."
            )
        return origin

    def parts_with_pairs(self) -> list[Part]:
        """Returns the parts that have any row, even one that was dropped."""
        return [self.parts[index] for index in np.flatnonzero(np.bincount(self.pairs.column("part")))]

    def kept(self) -> np.ndarray:
        """Returns the rows that nothing has dropped."""
        is_kept = np.ones(len(self.pairs), dtype=bool)
        for rows in self.dropped.values():
            is_kept[rows] = False
        return np.flatnonzero(is_kept)

    def kept_by_part(self) -> list[np.ndarray]:
        """Returns the kept rows of each part that has any."""
        rows = self.kept()
        if not len(rows):
            return []
        part_of_row = self.pairs.column("part")[rows]
        boundaries = np.flatnonzero(np.diff(part_of_row)) + 1
        return np.split(rows, boundaries)

    def place(self, row: int, last_row: int | None = None) -> str:
        """Returns where a person would look for a row, or for a range of rows, such as "train.tsv, line 7"."""
        pair = self.pairs.row(row)
        name = self.parts[pair["part"]].name
        if last_row is None:
            return f"{name}, line {pair['line']}"
        return f"{name}, lines {pair['line']} to {self.pairs.row(last_row)['line']}"

    def drop(self, reason: str, rows: np.ndarray) -> None:
        if len(rows):
            _add_rows(self.dropped, reason, rows)

    def turn_round(self, rows: np.ndarray, settings: ReadSettings) -> None:
        """Exchanges the source and the target of these rows."""
        is_swapped = np.zeros(len(self.pairs), dtype=bool)
        is_swapped[rows] = True

        def turn_batch(batch: Columns) -> Columns:
            sources, targets = batch["source"], batch["target"]
            for index in np.flatnonzero(is_swapped[batch["row"]]):
                sources[index], targets[index] = targets[index], sources[index]
            return batch

        self._repair("swapped", turn_batch, cache_key(rows.tobytes()), settings)

    def convert(self, guard: str, side: str, conversion: Callable[[str], str], settings: ReadSettings) -> None:
        """Replaces each text of one side, "source" or "target", with its conversion."""

        def convert_batch(batch: Columns) -> Columns:
            return batch | {side: [conversion(text) for text in batch[side]]}

        self._repair(guard, convert_batch, f"{side} {conversion.__name__}", settings)

    def _repair(self, guard: str, rewrite: Callable[[Columns], Columns], key: str, settings: ReadSettings) -> None:
        """Replaces the table with a rewritten copy, and counts the rows that changed as repaired by `guard`."""
        hashes_before = self.measures.pair_hash
        all_rows = np.arange(len(self.pairs))
        self.pairs = derive_columns(self.pairs, all_rows, rewrite, self.pairs.types, key, "Repairing")
        self.measures = measure(self.pairs, settings)
        _add_rows(self.repaired, guard, np.flatnonzero(hashes_before != self.measures.pair_hash))


def _add_rows(rows_by_reason: dict[str, np.ndarray], reason: str, rows: np.ndarray) -> None:
    if reason in rows_by_reason:
        rows = np.concatenate([rows_by_reason[reason], rows])
    rows_by_reason[reason] = np.unique(rows)


def _read_table(parts: list[Part], settings: ReadSettings) -> StoredTable:
    """Returns the pairs of all the parts as one table on disk. Pairs of every format go this one way."""
    # Only the settings for reading count, so that a change to those for cleaning reads nothing again.
    read_settings = [getattr(settings, read_setting.name) for read_setting in fields(ReadSettings)]
    key = cache_key([part.fingerprint() for part in parts], read_settings)
    schema = pa.schema(_COLUMN_TYPES)

    def batches() -> Iterator[pa.RecordBatch]:
        rows = _table_rows(parts, settings)
        while batch := list(islice(rows, BATCH_ROWS)):
            yield pa.RecordBatch.from_pylist(batch, schema)

    folder = cached(key, lambda folder: write_table(folder / "pairs.arrow", schema, batches()))
    return StoredTable([str(folder / "pairs.arrow")], key)


def _table_rows(parts: list[Part], settings: ReadSettings) -> Iterator[dict[str, Any]]:
    """Yields a row for each pair that has any text. It is an error if none of them is a translation."""
    tidy_source = _tidier(settings.source_lang, settings)
    tidy_target = _tidier(settings.target_lang, settings)
    has_translation = False
    skipped_counts: Counter[str] = Counter()
    other_languages_error = None
    with progress("Reading") as bar:
        for index, part in enumerate(parts):
            try:
                for pair in part.read():
                    _check_texts(pair, part)
                    source, target = tidy_source(pair.source), tidy_target(pair.target)
                    if not (source or target):
                        continue
                    if pair.skipped:
                        skipped_counts[pair.skipped] += 1
                    else:
                        has_translation = True
                    bar.update()
                    yield pair._asdict() | {"source": source, "target": target, "part": index}
            except OtherLanguagesError as error:  # a folder may hold files in other languages too
                other_languages_error = error
    if has_translation:
        return
    if other_languages_error:
        raise other_languages_error
    skipped = "".join(f" Skipped as {reason}: {count:,}." for reason, count in skipped_counts.items())
    raise NoPairsError(f"Found no translated pairs in {', '.join(part.name for part in parts)}.{skipped}")


def _check_texts(pair: Pair, part: Part) -> None:
    for text in (pair.source, pair.target):
        if len(text) > MAX_SEGMENT_CHARACTERS:
            raise InputError(
                f"{part.name}, line {pair.line}: a text is longer than the limit of {MAX_SEGMENT_CHARACTERS:,} "
                "characters. Split it into sentences."
            )
        if has_half_character(text):
            raise InputError(f"{part.name}, line {pair.line}: a \\u escape holds half a character (a lone surrogate).")


def _tidier(language: str, settings: ReadSettings) -> Callable[[str], str]:
    """Returns a function that trims a text, composes its accents, and converts it to any Chinese script asked for."""
    composes = "decomposed" not in settings.disable_rules
    converter = None
    if settings.chinese_script and language_code(language) == "zh":
        converter = opencc.OpenCC(_OPENCC_CONVERSIONS[settings.chinese_script])

    def tidy(text: str) -> str:
        text = trim(text)
        if composes:
            text = unicodedata.normalize("NFC", text)
        return converter.convert(text) if converter else text

    return tidy


def _skipped_rows(pairs: StoredTable) -> dict[str, np.ndarray]:
    """Returns the rows that the files themselves mark as no translation, by the reason, such as "fuzzy"."""
    # concat_arrays copies. A view would keep its whole batch alive, with all its sentences.
    reasons = pa.chunked_array([pa.concat_arrays([batch]) for batch in pairs.column_parts("skipped")])
    rows_by_reason = {}
    for reason in reasons.unique().to_pylist():
        if reason:
            rows_by_reason[reason] = np.flatnonzero(pyarrow.compute.equal(reasons, reason).to_numpy())
    return rows_by_reason
