"""`RunPlan`: everything about a run is decided here, from the user's settings, the corpus and the device.

Nothing is built until the plan is made, and nothing in the plan changes afterwards.
"""

import math
import os
import secrets
import time
from dataclasses import dataclass, replace
from pathlib import Path

from transloom.common.errors import InputError
from transloom.corpus.privacy import umask_for
from transloom.data.settings import DataSettings
from transloom.storage.checkpoints import restore_network
from transloom.storage.migration import migrate_run, read_record
from transloom.storage.record import Config, RunRecord, hash_corpus_files
from transloom.storage.run_folder import FORMAT_VERSION, RunFolder

from ..base import Base
from ..hardware import fastest_precision
from ..start import Start, find_start
from .resume import ResumePoint, find_resume_point, resumed_settings
from .settings import RunSettings
from .trainer import Process, budget_of

MAX_MIGRATION_SECONDS = 3600


@dataclass(frozen=True)
class RunPlan:
    run: RunFolder
    settings: RunSettings  # with none left on auto
    record: RunRecord
    process: Process
    start: Start | ResumePoint

    @property
    def first_step(self) -> int:
        return self.start.step if isinstance(self.start, ResumePoint) else 0

    @property
    def max_seconds(self) -> float:
        return budget_of(self.settings.trainer).seconds or math.inf

    @property
    def precision(self) -> str | int | None:
        """The user's precision, or else the fastest. A plugin may bring its own, so with plugins none is chosen."""
        trainer = self.settings.trainer
        if trainer["precision"] is not None or trainer["plugins"]:
            return trainer["precision"]
        return fastest_precision(self.process.device, self.settings.model.d_model)


def plan_run(run: RunFolder, given: RunSettings, record: RunRecord | None, process: Process) -> RunPlan:
    """Returns the plan for a new run or, if there is a record, for going on with the one in the folder."""
    settings = resumed_settings(record, given) if record else given
    # A run that has a checkpoint loads what it has stored, and derives nothing again.
    if record and (resume_point := find_resume_point(run)):
        if record.format_version < FORMAT_VERSION:
            record = _migrated_record(run, record, settings.data, resume_point, process)
        return RunPlan(run, settings, record, process, resume_point)

    base = Base.load(settings.model.init_from, settings.trust_remote_code) if settings.model.init_from else None
    has_gpu = process.device.type == "cuda"
    start = find_start(settings.data, settings.model, base, budget_of(settings.trainer), has_gpu)
    trainer = settings.trainer | {"max_epochs": start.max_epochs}
    settings = replace(settings, data=start.data, model=start.model, trainer=trainer)
    if record:  # the run was stopped before its first checkpoint
        wandb_id, first_given = record.wandb_id, record.given
    else:
        wandb_id = os.environ.get("WANDB_RUN_ID") or secrets.token_hex(4)  # a sweep's agent chooses it
        first_given = given.as_config()
    return RunPlan(run, settings, _new_record(run, wandb_id, first_given, settings, start), process, start)


def _migrated_record(
    run: RunFolder, record: RunRecord, data: DataSettings, resume_point: ResumePoint, process: Process
) -> RunRecord:
    """Brings a run of an earlier release to today's format, and returns its new record."""
    if process.is_first:
        _, vocabulary = restore_network(resume_point.checkpoint)
        migrate_run(run, record, data, vocabulary)
    # Processes that were started apart cannot talk to each other yet, so the others watch the record.
    deadline = time.monotonic() + MAX_MIGRATION_SECONDS
    while (record := read_record(run)).format_version < FORMAT_VERSION:
        if time.monotonic() > deadline:
            raise InputError(f"The first process has not migrated {run} within an hour. See its log for the cause.")
        time.sleep(1)
    return record


def _new_record(run: RunFolder, wandb_id: str, given: Config, settings: RunSettings, start: Start) -> RunRecord:
    """Returns a run's record with all that it starts from: its settings, its files and its base model."""
    files = hash_corpus_files(settings.data)
    inputs = [Path(name) for hashes in files.values() for name in hashes]
    base_weights = ""
    if base := start.base:
        base_weights = base.weights_hash()
        inputs += base.files
        if base.run and start.base_data:
            inputs.append(base.run.split("test"))
    return RunRecord(
        wandb_id,
        settings.as_config(),
        given,
        files,
        base_weights=base_weights,
        knows_base=start.knows_base,
        umask=umask_for(inputs, run.path),
    )
