"""All the pairs that some files hold, and which of them were dropped."""

import pickle
from dataclasses import dataclass, field

import datasets
import numpy as np
import pyarrow.compute

from .cleaning import Measures, measure
from .formats import Part
from .reading import read_parts
from .settings import ReadSettings


@dataclass(eq=False)
class Origin:
    parts: list[Part]
    pairs: datasets.Dataset
    measures: Measures
    dropped: dict[str, np.ndarray]  # reason -> rows
    overlap: dict[str, np.ndarray] = field(default_factory=dict)  # supplied split -> rows that repeat its sentences
    warnings: list[str] = field(default_factory=list)  # about files that were left unread

    @classmethod
    def read(cls, parts: list[Part], settings: ReadSettings) -> "Origin":
        pairs = read_parts(parts, settings)
        reasons = pairs.data.column("skipped")
        skipped = {
            reason: np.flatnonzero(pyarrow.compute.equal(reasons, reason).to_numpy())
            for reason in reasons.unique().to_pylist()
            if reason
        }
        return cls(parts, pairs, measure(pairs, settings), skipped)

    def kept(self) -> np.ndarray:
        """The rows that nothing has dropped."""
        kept = np.ones(len(self.pairs), dtype=bool)
        for rows in self.dropped.values():
            kept[rows] = False
        return np.flatnonzero(kept)

    def drop(self, reason: str, rows: np.ndarray) -> None:
        if len(rows):
            self.dropped[reason] = rows

    def release_text(self) -> None:
        """Maps the file anew. The pages that were read count as the process's memory for as long as they are mapped."""
        self.pairs = pickle.loads(pickle.dumps(self.pairs))

    def place(self, row: int, last_row: int | None = None) -> str:
        """Where a person would look for it."""
        pair = self.pairs[int(row)]
        lines = (
            f"line {pair['line']}"
            if last_row is None
            else f"lines {pair['line']} to {self.pairs[int(last_row)]['line']}"
        )
        return f"{self.parts[pair['part']].name}, {lines}"
