"""`metrics.csv`, with one row a step. Lightning's CSVLogger would delete it when a run resumes."""

import csv
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lightning.pytorch.loggers import Logger
from lightning.pytorch.utilities import rank_zero_only

from transloom.common.atomic import written_atomically

COLUMNS = [
    "step", "epoch", "train/loss", "train/learning_rate", "train/tokens", "train/tokens_per_second",
    "validation/loss", "validation/bleu", "validation/chrf", "averaged/loss", "averaged/bleu", "averaged/chrf",
    "test/bleu", "test/chrf",
]  # fmt: skip


Row = dict[str, float]


class CsvLog(Logger):
    name = version = ""

    def __init__(self, path: Path) -> None:
        self._path = path
        # A step's metrics may come in several calls, so the last row is written again as it grows.
        self._last_row: Row = {}
        self._last_row_offset = 0

    def start(self, step: int) -> list[Row]:
        """Drops the rows after the step that the run starts from, which will be logged again, and returns the rest."""
        rows = [row for row in self._read_rows() if row["step"] <= step]
        lines = [_as_line(row) for row in rows]
        with written_atomically(self._path) as draft:
            draft.write_bytes(",".join(COLUMNS).encode() + b"\n" + b"".join(lines))
        if rows:
            self._last_row = dict(rows[-1])
            self._last_row_offset = self._path.stat().st_size - len(lines[-1])
        return rows

    def _read_rows(self) -> list[Row]:
        if not self._path.exists():
            return []
        *whole_lines, _ = self._path.read_text(encoding="utf-8").split("\n")  # a kill may have cut the last one short
        return [{column: float(text) for column, text in row.items() if text} for row in csv.DictReader(whole_lines)]

    @rank_zero_only
    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        known = {name: value for name, value in metrics.items() if name in COLUMNS and name != "step"}
        if step is None or not known.keys() - {"epoch"}:
            return
        if self._last_row.get("step") != step:
            self._last_row, self._last_row_offset = {"step": step}, self._path.stat().st_size
        self._last_row |= known
        with self._path.open("r+b") as file:
            file.seek(self._last_row_offset)
            file.write(_as_line(self._last_row))
            file.truncate()

    def log_hyperparams(self, *_: Any, **__: Any) -> None:
        """Writes nothing, because the settings are in config.yaml."""


def _as_line(row: Row) -> bytes:
    cells = [f"{row[column]:.15g}" if column in row else "" for column in COLUMNS]
    return (",".join(cells) + "\n").encode()
