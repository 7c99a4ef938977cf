"""The run in Weights & Biases. However often it is resumed, it stays one run with each step once."""

import logging
import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import wandb
from lightning.pytorch.loggers import Logger
from lightning.pytorch.utilities import rank_zero_only

from transloom.common.errors import InputError
from transloom.storage.run_folder import RunFolder

from .provenance import public_name

log = logging.getLogger(__name__)

# W&B would record the git remote, the host's and the user's names, and the command with its paths.
_NOTHING_OF_THE_MACHINE: dict[str, Any] = {
    "host": "transloom",  # given none, it would take the real one
    "disable_git": True,
    "disable_code": True,
    "save_code": False,
    "disable_job_creation": True,
    "x_disable_meta": True,
    "x_disable_machine_info": True,
    "x_save_requirements": False,
}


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
        os.environ["WANDB_DATA_DIR"] = str(root / "wandb")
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
                config=_without_folders(config),
                settings=wandb.Settings(silent=True, console="off", symlink=False, **_NOTHING_OF_THE_MACHINE),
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

    def log_results(self, metrics: dict[str, Any], samples: list[tuple[str, str, str]], files: list[Path]) -> None:
        """`files` are the model's own, because its folder may also hold files of the user's."""
        if not self._run:
            return
        table = wandb.Table(columns=["source", "reference", "translation"], data=[list(row) for row in samples])
        # W&B would make this artifact itself, but with an absolute path.
        table_artifact = wandb.Artifact(f"samples-{self._run.id}", type="samples")
        table_artifact.add(table, "samples")
        self._log_artifact(table_artifact)
        table.bind_to_run(self._run, "test/samples", self._run.step)
        self._run.log({"test/samples": table}, commit=True)
        # The summary has the exported weights' scores, where W&B's own would have the last step's.
        scores = {f"{split}/{key}": value for split in ("validation", "test") for key, value in metrics[split].items()}
        self._run.summary.update(scores)
        artifact = wandb.Artifact(f"model-{self._run.id}", type="model", metadata=scores)
        for file in files:
            artifact.add_file(str(file))
        self._log_artifact(artifact)

    def _log_artifact(self, artifact: wandb.Artifact) -> None:
        """Offline, its files are named from the working folder, as the run is in the `wandb sync` command."""
        if self.sync_folder:
            for entry in artifact.manifest.entries.values():
                with suppress(ValueError):  # on another of Windows's drives
                    entry.local_path = os.path.relpath(str(entry.local_path))
        try:
            self._run.log_artifact(artifact)
        except wandb.Error as error:  # no reason to leave a trained and scored run unfinished
            log.warning("W&B did not take the %s. All is safe in %s: %s", artifact.type, self._folder, error)

    def close(self, exit_code: int) -> None:
        run, self._run = self._run, None
        if run:
            debug_logs = Path(run.dir).parent / "logs"  # they hold paths, and no sync needs them
            run.finish(exit_code=exit_code)
            shutil.rmtree(debug_logs, ignore_errors=True)

    def log_hyperparams(self, *_: Any, **__: Any) -> None:
        """`start` gives the whole config."""


def _without_folders(setting: Any) -> Any:
    """Returns a config in which each path has only its last name, as on the model card."""
    if isinstance(setting, dict):
        return {key: _without_folders(value) for key, value in setting.items()}
    if isinstance(setting, list):
        return [_without_folders(value) for value in setting]
    is_path = isinstance(setting, str) and ("/" in setting or os.sep in setting)
    return public_name(setting) if is_path else setting
