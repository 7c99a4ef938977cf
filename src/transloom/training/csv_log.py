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


class CsvLog(Logger):
    name = version = ""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._latest: dict[str, float] = {}
        self._latest_starts_at = 0

    def start(self, step: int) -> list[dict[str, float]]:
        """Keeps and returns the rows up to `step`. The later ones were lost with their weights, and come again."""
        lines = self._path.read_text(encoding="utf-8").split("\n")[:-1] if self._path.exists() else []
        rows = [{key: float(text) for key, text in row.items() if text} for row in csv.DictReader(lines)]
        rows = [row for row in rows if row["step"] <= step]
        with written_atomically(self._path) as draft:
            draft.write_bytes(",".join(COLUMNS).encode() + b"\n" + b"".join(map(_line, rows)))
        self._latest = dict(rows[-1]) if rows else {}
        self._latest_starts_at = self._path.stat().st_size - (len(_line(rows[-1])) if rows else 0)
        return rows

    @rank_zero_only
    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        if step is None or not (known := {key: value for key, value in metrics.items() if key in COLUMNS[2:]}):
            return
        if self._latest.get("step") != step:
            self._latest, self._latest_starts_at = {"step": step}, self._path.stat().st_size
        self._latest |= known | ({"epoch": metrics["epoch"]} if "epoch" in metrics else {})
        with self._path.open("r+b") as file:
            file.seek(self._latest_starts_at)
            file.write(_line(self._latest))
            file.truncate()

    def log_hyperparams(self, *_: Any, **__: Any) -> None:
        """They are in config.yaml."""


def _line(row: Mapping[str, float]) -> bytes:
    return (",".join(f"{row[column]:.15g}" if column in row else "" for column in COLUMNS) + "\n").encode()
