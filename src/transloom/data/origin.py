"""All the pairs that some files hold, and which of them were dropped."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute

from .cleaning import Measures, measure
from .formats import Part, first_names
from .reading import read_parts
from .settings import ReadSettings
from .stored_table import StoredTable


@dataclass(eq=False)
class Origin:
    parts: list[Part]
    pairs: StoredTable
    measures: Measures
    dropped: dict[str, np.ndarray]  # reason -> rows
    overlap: dict[str, np.ndarray] = field(default_factory=dict)  # supplied split -> rows that repeat its sentences
    warnings: list[str] = field(default_factory=list)  # about files that were left unread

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
        return cls(parts, pairs, measure(pairs, settings), skipped, warnings=warnings)

    def kept(self) -> np.ndarray:
        """The rows that nothing has dropped."""
        kept = np.ones(len(self.pairs), dtype=bool)
        for rows in self.dropped.values():
            kept[rows] = False
        return np.flatnonzero(kept)

    def drop(self, reason: str, rows: np.ndarray) -> None:
        if len(rows):
            self.dropped[reason] = rows

    def place(self, row: int, last_row: int | None = None) -> str:
        """Where a person would look for it."""
        pair = self.pairs.row(row)
        first, last = pair["line"], None if last_row is None else self.pairs.row(last_row)["line"]
        lines = f"line {first}" if last is None else f"lines {first} to {last}"
        return f"{self.parts[pair['part']].name}, {lines}"
