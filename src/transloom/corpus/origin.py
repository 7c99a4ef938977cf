"""All the pairs that some files hold, and which of them were dropped."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute

from .cache import cache_key, derive_columns
from .cleaning import Measures, measure
from .formats import Part, Unread, first_names
from .reading import read_parts
from .settings import ReadSettings
from .stored_table import Columns, StoredTable


def spread(rows: np.ndarray, count: int) -> np.ndarray:
    """Returns at most `count` of the rows, evenly spaced from the first to the last."""
    return rows[np.unique(np.linspace(0, len(rows) - 1, min(count, len(rows))).astype(int))]


@dataclass(eq=False)
class Origin:
    parts: list[Part]
    pairs: StoredTable
    measures: Measures
    dropped: dict[str, np.ndarray]  # reason -> rows
    overlap: dict[str, np.ndarray] = field(default_factory=dict)  # supplied split -> rows that repeat its sentences
    repaired: dict[str, np.ndarray] = field(default_factory=dict)  # guard -> rows whose text it changed
    passed_over: list[Unread] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, parts: list[Part], settings: ReadSettings) -> "Origin":
        pairs = read_parts(parts, settings)
        reasons = pa.chunked_array([pa.concat_arrays([part]) for part in pairs.column_parts("skipped")])  # copies
        skipped = {
            reason: np.flatnonzero(pyarrow.compute.equal(reasons, reason).to_numpy())
            for reason in reasons.unique().to_pylist()
            if reason
        }
        used = set(np.unique(pairs.column("part")).tolist())
        unused = [part.name for index, part in enumerate(parts) if index not in used]
        warnings = [f"Found no pairs of these languages in: {first_names(unused)}"] if unused else []
        origin = cls(parts, pairs, measure(pairs, settings), skipped, warnings=warnings)
        if len(above := skipped.get("above_header", np.empty(0))):
            origin.warnings.append(
                f"Rows above a header that were taken for a title: {len(above)}, from {origin.place(above[0])}. "
                "If they are pairs, number the columns with --source_column and --target_column."
            )
        return origin

    def kept(self) -> np.ndarray:
        """The rows that nothing has dropped."""
        kept = np.ones(len(self.pairs), dtype=bool)
        for rows in self.dropped.values():
            kept[rows] = False
        return np.flatnonzero(kept)

    def kept_by_part(self) -> list[np.ndarray]:
        """Returns the kept rows of each part that has any."""
        rows = self.kept()
        starts = np.flatnonzero(np.diff(self.pairs.column("part")[rows])) + 1
        return np.split(rows, starts) if len(rows) else []

    def drop(self, reason: str, rows: np.ndarray) -> None:
        if len(rows):
            self.dropped[reason] = np.union1d(self.dropped.get(reason, rows), rows)

    def turn_round(self, rows: np.ndarray, settings: ReadSettings) -> None:
        """Exchanges the source and the target of these rows."""
        is_swapped = iter(np.isin(np.arange(len(self.pairs)), rows))

        def turn(batch: Columns) -> Columns:
            pairs = zip(batch["source"], batch["target"], strict=True)
            sources, targets = zip(*(pair[::-1] if next(is_swapped) else pair for pair in pairs), strict=True)
            return batch | {"source": sources, "target": targets}

        self._repair("swapped", turn, cache_key(rows.tobytes()), settings)

    def convert(self, guard: str, side: str, conversion: Callable[[str], str], settings: ReadSettings) -> None:
        """Replaces each text of one side with its conversion."""

        def convert_batch(batch: Columns) -> Columns:
            return batch | {side: [conversion(text) for text in batch[side]]}

        self._repair(guard, convert_batch, f"{side} {conversion.__name__}", settings)

    def _repair(self, guard: str, rewrite: Callable[[Columns], Columns], key: str, settings: ReadSettings) -> None:
        before = self.measures.pair_hash
        self.pairs = derive_columns(self.pairs, np.arange(len(self.pairs)), rewrite, self.pairs.types, key, "Repairing")
        self.measures = measure(self.pairs, settings)
        changed = np.flatnonzero(before != self.measures.pair_hash)
        self.repaired[guard] = np.union1d(self.repaired.get(guard, changed), changed)

    def place(self, row: int, last_row: int | None = None) -> str:
        """Where a person would look for it."""
        pair = self.pairs.row(row)
        first, last = pair["line"], None if last_row is None else self.pairs.row(last_row)["line"]
        lines = f"line {first}" if last is None else f"lines {first} to {last}"
        return f"{self.parts[pair['part']].name}, {lines}"
