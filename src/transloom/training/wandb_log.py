"""The run in Weights & Biases. However often it is resumed, it stays one run with each step once."""

import logging
import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import wandb
from lightning.pytorch.loggers import Logger
from lightning.pytorch.utilities import rank_zero_only

from transloom.text.errors import InputError

from .run_folder import RunFolder

log = logging.getLogger(__name__)


@dataclass
class WandbSettings:
    mode: Literal["offline", "online", "disabled"] = "offline"
    project: str | None = None
    entity: str | None = None
    group: str | None = None
    name: str | None = None
    tags: list[str] = field(default_factory=list)


class WandbLog(Logger):
    """Lightning's WandbLogger can neither keep a model offline nor resume offline."""

    name = version = ""

    def __init__(self, run: RunFolder, settings: WandbSettings) -> None:
        self._folder, self._settings = run, settings
        self._run: Any = None
        self._first_new_step = 0
        self.sync_folder: Path | None = None

    def start(self, run_id: str, config: dict[str, Any], history: list[dict[str, float]]) -> None:
        """`history` is the CSV log so far. W&B gets whatever of it that it lacks."""
        settings, root = self._settings, self._folder.path.resolve()
        if settings.mode == "disabled":
            return
        # An offline file cannot be appended to, and may be cut short. The CSV log has all that it held.
        for earlier in root.glob("wandb/offline-run-*"):
            shutil.rmtree(earlier, ignore_errors=True)
        # An offline artifact waits in this folder until it is synced, so it must travel with the run.
        os.environ.setdefault("WANDB_DATA_DIR", str(root / "wandb"))
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        try:
            self._run = wandb.init(
                id=run_id,
                dir=root,
                mode=settings.mode,
                resume="allow" if settings.mode == "online" else None,
                project=settings.project or os.environ.get("WANDB_PROJECT", "transloom"),
                entity=settings.entity,
                group=settings.group,
                name=settings.name or root.name,
                tags=settings.tags or None,
                config=config,
                settings=wandb.Settings(silent=True, console="off", symlink=False),
            )
        except (wandb.Error, ValueError) as error:
            raise InputError(f"W&B did not start: {error}\nCheck the --wandb flags, or use --wandb offline.") from error
        if settings.mode == "offline":
            self.sync_folder = Path(self._run.dir).parent
        else:
            self._first_new_step = self._run.step
            log.info("W&B run: %s", self._run.url)
        for row in history:
            self.log_metrics({key: value for key, value in row.items() if key != "step"}, int(row["step"]))

    @rank_zero_only
    def log_metrics(self, metrics: Mapping[str, Any], step: int | None = None) -> None:
        if self._run and step is not None and step >= self._first_new_step:
            self._run.log(dict(metrics), step=step)

    def log_results(self, metrics: dict[str, Any], samples: list[tuple[str, str, str]]) -> None:
        if not self._run:
            return
        table = wandb.Table(columns=["source", "reference", "translation"], data=[list(row) for row in samples])
        # The summary has the exported weights' scores, where W&B's own would have the last step's.
        scores = {f"{split}/{key}": value for split in ("validation", "test") for key, value in metrics[split].items()}
        self._run.log({"test/samples": table}, commit=True)
        self._run.summary.update(scores)
        artifact = wandb.Artifact(f"model-{self._run.id}", type="model", metadata=scores)
        for file in sorted(self._folder.model.iterdir()):  # add_dir prints, even when silent
            artifact.add_file(str(file))
        try:
            self._run.log_artifact(artifact)
        except wandb.Error as error:  # no reason to leave a trained and scored run unfinished
            log.warning("W&B did not take the model, which is safe in %s: %s", self._folder.model, error)

    def close(self, exit_code: int) -> None:
        run, self._run = self._run, None
        if run:
            run.finish(exit_code=exit_code)

    def log_hyperparams(self, *_: Any, **__: Any) -> None:
        """`start` gives the whole config."""
