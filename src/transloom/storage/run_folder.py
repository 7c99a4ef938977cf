"""The folder that holds all of a run. Imports no Lightning, so that any command can read one quickly."""

import json
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import regex
from filelock import FileLock, Timeout

from transloom.common.atomic import DRAFT_PREFIX, write_text, written_atomically
from transloom.common.errors import InputError
from transloom.common.files import File
from transloom.corpus.hashes import fold, text_hashes

_LOCK = ".lock"


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        self.identity = self.path / "run.json"  # written first: it makes the folder a run
        self.config = self.path / "config.yaml"
        self.corpus_report = self.path / "corpus.json"
        self.last = self.path / "checkpoints" / "last.ckpt"
        self.best = self.path / "checkpoints" / "best.ckpt"
        self.log = self.path / "metrics.csv"
        self.test_translations = self.path / "test_translations.txt"
        self.model = self.path / "model"
        self.metrics = self.path / "metrics.json"  # written last: it makes the run finished
        self.training_ids = self.path / "splits" / "train_ids.arrow"  # kept until the run has finished
        # Hashes of folded sentences: those that this run or a base of it was trained on, and its bases' test sentences.
        self.trained_hashes = self.path / "splits" / "train_hashes.npy"
        self.base_test_hashes = self.path / "splits" / "base_test_hashes.npy"

    def __str__(self) -> str:
        return str(self.path)

    @classmethod
    def fresh(cls, source_lang: str, target_lang: str) -> "RunFolder":
        languages = regex.sub(r"[^\w-]", "_", f"{source_lang}-{target_lang}")
        return cls(Path("runs") / f"{languages}-{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}")

    @classmethod
    def around(cls, name: str | Path) -> "RunFolder | None":
        """Returns the run that `name` is, or whose model folder or checkpoint it is."""
        path = Path(name).expanduser().resolve()
        folders = [path, path.parent] if path.name == "model" else [path]
        if path.is_file() and path.parent.name == "checkpoints":
            folders = [path.parents[1]]
        return next((run for run in map(cls, folders) if run.identity.exists()), None)

    def refuse_foreign(self) -> None:
        if not self.path.exists() or self.identity.exists():
            return
        if self.path.is_file() or any(not item.name.startswith((_LOCK, DRAFT_PREFIX)) for item in self.path.iterdir()):
            raise InputError(f"{self} is neither empty nor a run. Choose another --run_dir.")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The system frees the lock when its process dies, however it dies."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.path / _LOCK).acquire(blocking=False)
        except Timeout:
            raise InputError(f"Another process is training in {self}. Stop it, or choose another --run_dir.") from None
        with lock:
            for draft in list(self.path.rglob(f"{DRAFT_PREFIX}*")):
                shutil.rmtree(draft, ignore_errors=True)
            yield

    def best_checkpoint(self) -> Path:
        for path in (self.best, self.last):
            if path.exists():
                return path
        raise InputError(f"{self} has no checkpoint{' yet' if self.identity.exists() else ', and is not a run'}.")

    def write_split(self, name: str, sources: list[str], targets: list[str]) -> None:
        rows = ({"source": source, "target": target} for source, target in zip(sources, targets, strict=True))
        write_text(self.split(name), "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows))

    def read_split(self, name: str) -> tuple[list[str], list[str]]:
        try:
            rows = [json.loads(line) for line in File(self.split(name)).lines() if line.strip()]
            return [row["source"] for row in rows], [row["target"] for row in rows]
        except (json.JSONDecodeError, KeyError, TypeError) as error:
            raise InputError(f"{self.split(name)} is damaged. Name the corpus to use in its place.") from error

    def split(self, name: str) -> Path:
        return self.path / "splits" / f"{name}.jsonl"

    def was_trained_on(self, sources: list[str], targets: list[str]) -> np.ndarray:
        """Returns, for each pair, whether this run or a base of it was trained on either sentence, or a near-copy."""
        hashes = text_hashes(map(fold, sources + targets))
        return np.logical_or(*np.isin(hashes, read_hashes(self.trained_hashes)).reshape(2, -1))


def write_hashes(path: Path, hashes: np.ndarray) -> None:
    with written_atomically(path) as draft:
        np.save(draft, np.unique(hashes))


def read_hashes(path: Path) -> np.ndarray:
    try:
        return np.load(path)
    except (OSError, ValueError, EOFError) as error:
        raise InputError(
            f"{path} is missing or damaged, so nothing tells which sentences the run was trained on. Restore it, or "
            "use a copy of the run's model folder."
        ) from error


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is damaged: {error}") from error


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, ensure_ascii=False, indent=2) + "\n")
