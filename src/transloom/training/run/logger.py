"""A run's own logs, `metrics.csv` and W&B. Each has one row a step, however often the run is resumed."""

import csv
import io
import logging
from collections.abc import Callable, Mapping
from contextlib import suppress
from numbers import Real
from pathlib import Path
from typing import Any

from lightning.pytorch.loggers import Logger
from lightning.pytorch.utilities import rank_zero_only

from transloom.common.atomic import written_atomically

from .wandb_log import Row, WandbLog

log = logging.getLogger(__name__)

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
        self._rows: list[Row] = []
        # A step's metrics may come in several calls, so the last row is written again as it grows.
        self._last_row_offset = 0
        self._is_behind = False  # whether the file lacks more than that row

    def start(self, step: int) -> list[Row]:
        """Drops the rows after the step that the run starts from, which will be logged again, and returns the rest."""
        self._rows = [row for row in self._read_rows() if row["step"] <= step]
        self._write_anew()
        return [dict(row) for row in self._rows]

    def log(self, metrics: Mapping[str, Any], step: int) -> None:
        numbers = {name: float(value) for name, value in metrics.items() if isinstance(value, Real)}
        if not self._rows or self._rows[-1]["step"] != step:
            self._rows.append({})
            self._last_row_offset = self._path.stat().st_size
        self._rows[-1] |= numbers | {"step": step}
        try:
            with self._path.open("r+b") as file:
                file.seek(self._last_row_offset)
                file.write(self._as_line(self._rows[-1]))
                file.truncate()
        except PermissionError:  # Excel locks a file that it shows, and a look at the log must not end the run
            if not self._is_behind:
                log.warning("Another program has locked %s. Close it there, or it will lack the new rows.", self._path)
            self._is_behind = True
            return
        if self._is_behind or numbers.keys() - set(self._columns):
            self._write_anew()

    def _write_anew(self) -> None:
        self._columns = list(dict.fromkeys([*self._columns, *(name for row in self._rows for name in row)]))
        header = io.StringIO()
        csv.writer(header, lineterminator="\n").writerow(self._columns)
        lines = [header.getvalue().encode(), *(self._as_line(row) for row in self._rows)]
        with written_atomically(self._path) as draft:
            draft.write_bytes(b"".join(lines))
        self._last_row_offset, self._is_behind = sum(map(len, lines[:-1])), False

    def _read_rows(self) -> list[Row]:
        """Returns the rows that can be read. It is only a log, so damage to it must not keep a run from resuming."""
        if not self._path.exists():
            return []
        text = self._path.read_text(encoding="utf-8-sig", errors="replace")
        *whole_lines, _ = text.split("\n")  # a kill may have cut the last one short
        rows = []
        with suppress(csv.Error):
            for cells in csv.DictReader(whole_lines):
                with suppress(ValueError, TypeError):
                    rows.append({column: float(cell) for column, cell in cells.items() if cell})
        return [row for row in rows if "step" in row]

    def _as_line(self, row: Row) -> bytes:
        cells = [f"{row[column]:.15g}" if column in row else "" for column in self._columns]
        return (",".join(cells) + "\n").encode()
