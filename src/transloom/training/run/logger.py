"""A run's own logs, `metrics.csv` and W&B. Each has one row a step, however often the run is resumed."""

import csv
import io
from collections.abc import Callable, Mapping
from numbers import Real
from pathlib import Path
from typing import Any

from lightning.pytorch.loggers import Logger
from lightning.pytorch.utilities import rank_zero_only

from transloom.common.atomic import written_atomically

from .wandb_log import Row, WandbLog

# Any other metric, such as one that a user's callback logs, gets a column after these.
USUAL_COLUMNS = [
    "step", "epoch", "train/loss", "train/learning_rate", "train/tokens", "train/tokens_per_second",
    "validation/loss", "validation/bleu", "validation/chrf", "validation/chrf++",
    "averaged/loss", "averaged/bleu", "averaged/chrf", "averaged/chrf++",
    "test/bleu", "test/chrf", "test/chrf++",
]  # fmt: skip


class RunLogger(Logger):
    """Logs everything at the number of updates so far, which `updates` returns.

    Lightning passes a count of its own, which lags one behind, and drifts when a run resumes.
    """

    name = version = ""

    def __init__(self, csv_log: "CsvLog", wandb_log: WandbLog, updates: Callable[[], int]) -> None:
        self._csv_log, self._wandb_log, self._updates = csv_log, wandb_log, updates

    @rank_zero_only
    def log_metrics(self, metrics: Mapping[str, Any], step: int | None = None) -> None:
        metrics = dict(metrics)
        if "train/loss" not in metrics:
            metrics.pop("epoch", None)  # Lightning adds the whole epochs, where `Monitor` logs their fraction too
        if metrics:
            self._csv_log.log(metrics, self._updates())
            self._wandb_log.log(metrics, self._updates())

    def log_hyperparams(self, *_: Any, **__: Any) -> None:
        """Logs nothing, because config.yaml and W&B are given all the settings when the run starts."""


class CsvLog:
    """`metrics.csv`. Lightning's CSVLogger would delete it when a run resumes."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._columns = list(USUAL_COLUMNS)
        # A step's metrics may come in several calls, so the last row is written again as it grows.
        self._last_row: Row = {}
        self._last_row_offset = 0

    def start(self, step: int) -> list[Row]:
        """Drops the rows after the step that the run starts from, which will be logged again, and returns the rest."""
        rows = [row for row in self._read_rows() if row["step"] <= step]
        self._write_anew(rows)
        return rows

    def log(self, metrics: Mapping[str, Any], step: int) -> None:
        numbers = {name: float(value) for name, value in metrics.items() if isinstance(value, Real)}
        if self._last_row.get("step") != step:
            self._last_row, self._last_row_offset = {"step": step}, self._path.stat().st_size
        self._last_row |= numbers | {"step": step}
        if numbers.keys() - set(self._columns):
            self._write_anew([row for row in self._read_rows() if row["step"] != step] + [self._last_row])
            return
        with self._path.open("r+b") as file:
            file.seek(self._last_row_offset)
            file.write(self._as_line(self._last_row))
            file.truncate()

    def _write_anew(self, rows: list[Row]) -> None:
        self._columns = list(dict.fromkeys([*self._columns, *(name for row in rows for name in row)]))
        header = io.StringIO()
        csv.writer(header, lineterminator="\n").writerow(self._columns)
        lines = [self._as_line(row) for row in rows]
        with written_atomically(self._path) as draft:
            draft.write_bytes(header.getvalue().encode() + b"".join(lines))
        if rows:
            self._last_row = dict(rows[-1])
            self._last_row_offset = self._path.stat().st_size - len(lines[-1])

    def _read_rows(self) -> list[Row]:
        if not self._path.exists():
            return []
        *whole_lines, _ = self._path.read_text(encoding="utf-8").split("\n")  # a kill may have cut the last one short
        return [{column: float(text) for column, text in row.items() if text} for row in csv.DictReader(whole_lines)]

    def _as_line(self, row: Row) -> bytes:
        cells = [f"{row[column]:.15g}" if column in row else "" for column in self._columns]
        return (",".join(cells) + "\n").encode()
