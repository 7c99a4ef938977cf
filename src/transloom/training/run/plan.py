"""`RunPlan`: everything about a run is decided here, from the user's settings, the corpus and the device.

Nothing is built until the plan is made, and nothing in the plan changes afterwards.
"""

import math
import os
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from transloom.common.errors import InputError
from transloom.corpus.privacy import umask_for
from transloom.storage.checkpoints import read_checkpoint, restore_network
from transloom.storage.migration import migrate_run, read_record, with_time_as_steps
from transloom.storage.record import Config, RunRecord, hash_corpus_files
from transloom.storage.run_folder import FORMAT_VERSION, RunFolder

from ..automatic import Budget
from ..base import Base
from ..start import Start, find_start
from .resume import ResumePoint, find_resume_point, resumed_settings
from .settings import RunSettings
from .time_budget import fit_to_time
from .trainer import Process, budget_of, precision_for

MAX_WAITING_HOURS = 3  # for the first process to prepare the corpus
ONE_EPOCH_VALIDATIONS = 4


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
    def base_handicap(self) -> float | None:
        """See `Start.base_handicap`. It is None once the base has been validated, as in a run that is resumed."""
        if isinstance(self.start, Start):
            return self.start.base_handicap
        return self.start.checkpoint.get("base_handicap")

    @property
    def given_budget(self) -> Budget:
        """The budget as the user first gave it. The run's settings have epochs or steps in its place."""
        return budget_of(self.settings.trainer | self.record.given["trainer"])  # an old record may lack a setting

    @property
    def precision(self) -> str | int | None:
        return precision_for(self.settings.trainer, self.process.device, self.settings.model.d_model)


def plan_run(run: RunFolder, given: RunSettings, record: RunRecord | None, process: Process) -> RunPlan:
    """Returns the plan for a new run or, if there is a record, for going on with the one in the folder."""
    settings = resumed_settings(record, given) if record else given
    # A run that has a checkpoint loads what it has stored, and derives nothing again.
    if record and (resume_point := find_resume_point(run)):
        if record.format_version < FORMAT_VERSION:
            record = _migrated_record(run, record, settings, resume_point, process)
        return RunPlan(run, resumed_settings(record, given), record, process, resume_point)

    if not process.is_first and not settings.trainer["fast_dev_run"]:
        _wait_for_first_process(run, run.start.exists)
        record = read_record(run)
        first_weights = ResumePoint(run.start, read_checkpoint(run.start))
        return RunPlan(run, resumed_settings(record, given), record, process, first_weights)

    base = Base.load(settings.model.init_from, settings.trust_remote_code) if settings.model.init_from else None
    trainer, budget = settings.trainer, budget_of(settings.trainer)
    start = find_start(settings.data, settings.model, base, budget, has_gpu=process.device.type == "cuda")
    if budget.seconds and not trainer["fast_dev_run"]:
        start, trainer = fit_to_time(start, trainer, process)
    trainer = _with_several_validations(trainer | {"max_epochs": start.max_epochs}, start)
    settings = replace(settings, data=start.data, model=start.model, trainer=trainer)
    if record:  # the run was stopped before its first checkpoint
        wandb_id, first_given = record.wandb_id, record.given
    else:
        wandb_id = os.environ.get("WANDB_RUN_ID") or secrets.token_hex(4)  # a sweep's agent chooses it
        first_given = given.as_config()
    return RunPlan(run, settings, _new_record(run, wandb_id, first_given, settings, start), process, start)


def _with_several_validations(trainer: dict[str, Any], start: Start) -> dict[str, Any]:
    """Returns the Trainer's settings so that a run of one epoch, as a large corpus gets, validates on its way too."""
    has_user_chosen = trainer["val_check_interval"] is not None or trainer["check_val_every_n_epoch"] != 1
    if trainer["max_epochs"] != 1 or has_user_chosen:
        return trainer
    steps = math.ceil(start.mixture.estimated_tokens() / start.data.batch_tokens / ONE_EPOCH_VALIDATIONS)
    return trainer | {"val_check_interval": steps * trainer["accumulate_grad_batches"]}


def _migrated_record(
    run: RunFolder, record: RunRecord, settings: RunSettings, resume_point: ResumePoint, process: Process
) -> RunRecord:
    """Brings a run of an earlier release to today's format, and returns its new record."""
    if process.is_first:
        _, vocabulary = restore_network(resume_point.checkpoint)
        if seconds := budget_of(settings.trainer).seconds:
            record = with_time_as_steps(record, resume_point.checkpoint, seconds)
        migrate_run(run, record, settings.data, vocabulary)
    _wait_for_first_process(run, lambda: read_record(run).format_version == FORMAT_VERSION)
    return read_record(run)


def _wait_for_first_process(run: RunFolder, has_written: Callable[[], bool]) -> None:
    """Waits for a file, because processes that were started apart cannot talk to each other yet."""
    deadline = time.monotonic() + 3600 * MAX_WAITING_HOURS
    while not has_written():
        if time.monotonic() > deadline:
            raise InputError(f"The first process has not prepared {run} in {MAX_WAITING_HOURS} hours. See its log.")
        time.sleep(0.2)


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
