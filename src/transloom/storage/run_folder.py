"""The folder that holds everything of one training run."""

import json
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import regex
from filelock import FileLock, Timeout

from transloom.common.atomic import DRAFT_PREFIX, write_text, written_atomically
from transloom.common.errors import InputError, setting
from transloom.common.files import File
from transloom.corpus.hashes import fold, is_among, text_hashes
from transloom.text.languages import Direction

FORMAT_VERSION = 2  # of run folders and checkpoints
BASE_TEST = "base_test"  # the name of a fine-tuned run's copy of its base run's test split
_LOCK = ".lock"


class TextPairs(NamedTuple):
    sources: list[str]
    targets: list[str]


HeldOut = dict[Direction, TextPairs]  # a validation or a test split


class RunFolder:
    """Knows where each of a run's files lies. The folder need not exist yet."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        self.record = self.path / "run.json"  # written first: it makes the folder a run
        self.config = self.path / "config.yaml"
        self.corpus_report = self.path / "corpus.json"
        self.last = self.path / "checkpoints" / "last.ckpt"
        self.best = self.path / "checkpoints" / "best.ckpt"
        self.start = self.path / "checkpoints" / "start.ckpt"  # the first weights, for a run's other processes
        self.log = self.path / "metrics.csv"
        self.test_translations = self.path / "test_translations.txt"
        self.model = self.path / "model"
        self.metrics = self.path / "metrics.json"  # written last: it makes the run finished
        self.training_ids = self.path / "splits" / "train_ids.arrow"  # kept until the run has finished
        self.back_translation = self.path / "splits" / "back_translation"  # a folder, likewise
        # Hashes of folded sentences: those that this run or a base of it was trained on, and its bases' test sentences.
        self.trained_hashes = self.path / "splits" / "train_hashes.npy"
        self.base_test_hashes = self.path / "splits" / "base_test_hashes.npy"

    def __str__(self) -> str:
        return str(self.path)

    @classmethod
    def fresh(cls, directions: list[Direction]) -> "RunFolder":
        """Returns a folder in runs/ whose name no other run has."""
        labels = list(dict.fromkeys(label for direction in directions for label in direction))
        languages = regex.sub(r"[^\w-]", "_", "-".join(labels[:4] if len(directions) != 1 else directions[0]))
        return cls(Path("runs") / f"{languages}-{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}")

    @classmethod
    def around(cls, name: str | Path) -> "RunFolder | None":
        """Returns the run that `name` is, or whose model folder or checkpoint it is. Otherwise it returns None."""
        path = Path(name).expanduser().resolve()
        if path.is_file() and path.parent.name == "checkpoints":
            path = path.parents[1]
        elif path.name == "model" and not cls(path).is_run():
            path = path.parent
        return cls(path) if cls(path).is_run() else None

    def is_run(self) -> bool:
        return self.record.exists()

    def is_finished(self) -> bool:
        return self.metrics.exists()

    def owns(self, path: Path) -> bool:
        """Whether this is a run that writes such a file, outside its model folder. `path` starts with `self.path`."""
        if not (self.record.is_file() and self.config.is_file()):
            return False
        if self.best.parent in path.parents:
            return path.suffix == self.best.suffix
        if self.trained_hashes.parent in path.parents:
            return path.suffix in (".jsonl", ".json", self.trained_hashes.suffix, self.training_ids.suffix)
        if self.path / "wandb" in path.parents:
            return True
        return path in (self.record, self.config, self.corpus_report, self.log, self.test_translations, self.metrics)

    def refuse_other_files(self) -> None:
        """Refuses a folder that is no run but holds something, which a new run could overwrite."""
        if not self.path.exists() or self.is_run():
            return
        if self.path.is_file() or any(not item.name.startswith((_LOCK, DRAFT_PREFIX)) for item in self.path.iterdir()):
            raise InputError(f"{self} is neither empty nor a run. Choose another {setting('run_dir')}.")

    def different_run_error(self, differences: list[str]) -> InputError:
        """Returns the error for a command that would resume this run, but differs from it in the given ways."""
        if self.best.exists() or self.last.exists():
            cure = (
                f"Restore that to resume it, or choose another {setting('run_dir')}. "
                f"To go on from its weights, add {setting('model.init_from', str(self.best_checkpoint()))}"
            )
        else:
            cure = f"That run has saved no weights. Delete its folder, or choose another {setting('run_dir')}."
        listing = "".join(f"\n  {difference}" for difference in differences)
        return InputError(f"{self} holds a different run:{listing}\n{cure}")

    @contextmanager
    def locked(self, must_be_new: bool = False) -> Iterator[None]:
        """Keeps other processes out of the run. The system frees the lock when its process dies, however it dies."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.path / _LOCK).acquire(blocking=False)
        except Timeout:
            raise InputError(
                f"Another process is training in {self}. Stop it, or choose another {setting('run_dir')}."
            ) from None
        with lock:
            if must_be_new and self.is_run():
                raise InputError(f"Another process has just made a run in {self}. Choose another {setting('run_dir')}.")
            # A process that was killed may have left half-written files.
            for draft in list(self.path.rglob(f"{DRAFT_PREFIX}*")):
                shutil.rmtree(draft, ignore_errors=True)
            yield

    def remove_working_files(self) -> None:
        """Deletes what only an unfinished run needs."""
        for path in (self.start, self.training_ids, self.training_ids.with_suffix(".json")):
            path.unlink(missing_ok=True)
        shutil.rmtree(self.back_translation, ignore_errors=True)

    def best_checkpoint(self) -> Path:
        """Returns the checkpoint with the best validation score or, before any validation, the last one."""
        for path in (self.best, self.last):
            if path.exists():
                return path
        raise InputError(f"{self} has no checkpoint{' yet' if self.is_run() else ', and is not a run'}.")

    def split(self, name: str) -> Path:
        return self.path / "splits" / f"{name}.jsonl"

    def write_split(self, name: str, split: HeldOut) -> None:
        """Writes a split. If it has several directions, each row names its languages."""
        lines = []
        for direction, pairs in split.items():
            languages = {"source_lang": direction.source, "target_lang": direction.target} if len(split) > 1 else {}
            for source, target in zip(*pairs, strict=True):
                lines.append(json.dumps({"source": source, "target": target, **languages}, ensure_ascii=False) + "\n")
        write_text(self.split(name), "".join(lines))

    def read_split(self, name: str, direction: Direction | None = None) -> TextPairs:
        """Returns a split's pairs. If it has several directions and one is given, only those of that one."""
        try:
            rows = [json.loads(line) for line in File(self.split(name)).lines() if line.strip()]
            if direction and any("source_lang" in row for row in rows):
                rows = [row for row in rows if (row["source_lang"], row["target_lang"]) == direction]
            return TextPairs([row["source"] for row in rows], [row["target"] for row in rows])
        except (json.JSONDecodeError, KeyError, TypeError) as error:
            raise InputError(f"{self.split(name)} is damaged. Name the corpus to use in its place.") from error

    def read_held_out(self, name: str, directions: list[Direction]) -> HeldOut:
        return {direction: self.read_split(name, direction) for direction in directions}

    def was_trained_on(self, sources: list[str], targets: list[str]) -> np.ndarray:
        """Returns, for each pair, whether this run or a base of it was trained on either sentence, or a near-copy."""
        hashes, trained = text_hashes(map(fold, sources + targets)), read_hashes(self.trained_hashes)
        source_was_seen, target_was_seen = np.isin(hashes, trained[is_among(trained, hashes)]).reshape(2, -1)
        return source_was_seen | target_was_seen


def write_hashes(path: Path, hashes: np.ndarray) -> None:
    """Writes hashes in their own order, which says nothing about the corpus's. It sorts the array in place."""
    hashes.sort()
    with written_atomically(path) as draft:
        np.save(draft, hashes)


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
