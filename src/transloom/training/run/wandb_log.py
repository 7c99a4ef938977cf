"""The run in Weights & Biases. However often it is resumed, it stays one run with each step once."""

import logging
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import wandb

from transloom.common.environment import with_variables
from transloom.common.errors import InputError, setting
from transloom.evaluation.scores import scores_to_log
from transloom.storage.card import public_name
from transloom.storage.run_folder import RunFolder

from .settings import RunSettings

log = logging.getLogger(__name__)

Row = dict[str, float]  # the metrics of one step, with the step itself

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


class WandbLog:
    """Lightning's own logger for W&B can neither keep a model offline nor resume offline."""

    def __init__(self, run: RunFolder, settings: RunSettings) -> None:
        self._folder, self._settings = run, settings
        self._run: Any = None
        self._is_callers_run = False
        self._first_new_step = 0  # the server already has the earlier ones
        self.sync_folder: Path | None = None  # of an offline run

    @contextmanager
    def started(self, run_id: str, corpus_hash: str, history: list[Row]) -> Iterator[None]:
        """Logs within this context. `history` is the CSV log so far, and W&B gets whatever of it that it lacks."""
        if self._settings.wandb == "disabled":
            yield
            return
        config = _without_folders(self._settings.as_config() | {"corpus_hash": corpus_hash})
        with ExitStack() as stack:
            # In a sweep, the caller may have started the trial's run, to read its settings. The scores belong there.
            if wandb.run and wandb.run.id == run_id:
                self._run, self._is_callers_run, self._first_new_step = wandb.run, True, wandb.run.step
                self._run.config.update({"transloom": config}, allow_val_change=True)
            else:
                # An offline artifact waits in this folder until it is synced, so it must travel with the run.
                stack.enter_context(with_variables({"WANDB_DATA_DIR": str(self._folder.path.resolve() / "wandb")}))
                self._start(run_id, config)
            stack.callback(self._close, exit_code=1)  # if the run comes to its end, `finish` closes it first
            for row in history:
                self.log({key: value for key, value in row.items() if key != "step"}, int(row["step"]))
            yield

    def _start(self, run_id: str, config: dict[str, Any]) -> None:
        settings, root = self._settings, self._folder.path.resolve()
        # An offline file cannot be appended to, and may be cut short. The CSV log has all that it held.
        for earlier in root.glob("wandb/offline-run-*"):
            shutil.rmtree(earlier, ignore_errors=True)
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        try:
            self._run = wandb.init(
                id=run_id,
                reinit="create_new",  # beside any other run that the caller has
                dir=root,
                mode=settings.wandb,
                resume="allow" if settings.wandb == "online" else None,
                project=settings.wandb_project or os.environ.get("WANDB_PROJECT", "transloom"),
                entity=settings.wandb_entity,
                group=settings.wandb_group,
                name=settings.wandb_name or root.name,
                tags=settings.wandb_tags or None,
                config=config,
                settings=wandb.Settings(silent=True, console="off", symlink=False, **_NOTHING_OF_THE_MACHINE),
            )
        except (wandb.Error, ValueError) as error:
            raise InputError(
                f"W&B did not start: {error}\nCheck its settings, or use {setting('wandb', 'offline')}."
            ) from error
        if settings.wandb == "offline":
            self.sync_folder = Path(self._run.dir).parent
        else:
            self._first_new_step = self._run.step
            log.info("W&B run: %s", self._run.url)

    def log(self, metrics: Mapping[str, Any], step: int) -> None:
        if self._run and step >= self._first_new_step:
            with self._surviving_its_loss():
                self._run.log(dict(metrics), step=step)

    @contextmanager
    def _surviving_its_loss(self) -> Iterator[None]:
        """W&B logs through a process of its own. A scheduler's SIGTERM ends that too, while the run has yet to save."""
        try:
            yield
        except (ConnectionError, wandb.Error) as error:
            self._run = None
            log.warning("W&B has stopped (%s). metrics.csv has all that it lacks.", error)
            with suppress(ConnectionError, wandb.Error):
                wandb.teardown()  # otherwise it would try that as Python exits, and print a traceback

    def finish(self, metrics: dict[str, Any], samples: list[tuple[str, str, str]], files: list[Path]) -> None:
        """Logs the results and the model, and ends the run. The model's folder may hold more than its own `files`."""
        if self._run:
            with self._surviving_its_loss():
                self._log_results(metrics, samples, files)
        self._close(exit_code=0)

    def _log_results(self, metrics: dict[str, Any], samples: list[tuple[str, str, str]], files: list[Path]) -> None:
        table = wandb.Table(columns=["source", "reference", "translation"], data=[list(row) for row in samples])
        # W&B would make this artifact itself, but with an absolute path.
        table_artifact = wandb.Artifact(f"samples-{self._run.id}", type="samples")
        table_artifact.add(table, "samples")
        self._log_artifact(table_artifact)
        table.bind_to_run(self._run, "test/samples", self._run.step)
        self._run.log({"test/samples": table}, commit=True)
        # The summary has the exported weights' scores, where W&B's own would have the last step's.
        scores: dict[str, Any] = {}
        for split in ("validation", "test"):
            scores |= {f"{split}/{key}": value for key, value in metrics[split].items() if key != "directions"}
            scores |= scores_to_log(split, metrics[split])
        self._run.summary.update(scores)
        artifact = wandb.Artifact(f"model-{self._run.id}", type="model", metadata=scores)
        for file in files:
            artifact.add_file(str(file))
        self._log_artifact(artifact)

    def _log_artifact(self, artifact: wandb.Artifact) -> None:
        """Logs an artifact. Offline, its paths are made relative to the working folder, where it will be synced."""
        if self.sync_folder:
            for entry in artifact.manifest.entries.values():
                with suppress(ValueError):  # on another of Windows's drives
                    entry.local_path = os.path.relpath(str(entry.local_path))
        try:
            self._run.log_artifact(artifact)
        except wandb.Error as error:  # no reason to leave a trained and scored run unfinished
            log.warning("W&B did not take the %s. All is safe in %s: %s", artifact.type, self._folder, error)

    def _close(self, exit_code: int) -> None:
        run, self._run = self._run, None
        if run and not self._is_callers_run:
            debug_logs = Path(run.dir).parent / "logs"  # they hold paths, and no sync needs them
            with self._surviving_its_loss():
                run.finish(exit_code=exit_code)
            shutil.rmtree(debug_logs, ignore_errors=True)


def _without_folders(value: Any) -> Any:
    """Returns a config, or a value in one, in which each path has only its last name, as on the model card."""
    if isinstance(value, dict):
        return {key: _without_folders(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_without_folders(inner) for inner in value]
    if isinstance(value, str) and ("/" in value or os.sep in value):
        return public_name(value)
    return value
