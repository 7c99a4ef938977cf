"""`RunPlan`: everything about a run is decided here, from the user's settings, the corpus and the device.

Nothing is built until the plan is made, and nothing in the plan changes afterwards.
"""

import math
import os
import secrets
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from filelock import FileLock

from transloom.common.errors import InputError
from transloom.corpus.cache import cache_folder, cache_key
from transloom.corpus.corpus import load_corpus
from transloom.corpus.overlap import BaseData
from transloom.corpus.privacy import umask_for
from transloom.corpus.splits import Corpus
from transloom.data.settings import DataSettings
from transloom.evaluation.scores import bleu_metric
from transloom.search.policy import SearchPolicy
from transloom.storage.checkpoints import restore_network
from transloom.storage.migration import migrate_run, read_record
from transloom.storage.record import Config, RunRecord, by_name, hash_corpus_files
from transloom.storage.run_folder import FORMAT_VERSION, RunFolder

from ..automatic import choose, with_defaults
from ..hardware import fastest_precision
from ..network import network_config
from .base import Base
from .resume import ResumePoint, find_resume_point, resumed_settings
from .settings import RunSettings
from .trainer import Process, budget_of

MAX_MIGRATION_SECONDS = 3600


@dataclass(frozen=True)
class FreshStart:
    """What a run starts from if it has no checkpoint yet."""

    corpus: Corpus
    base: Base | None  # the model to fine-tune
    base_data: BaseData | None  # the sentences that the base has met, if they are known
    keeps_task: bool  # whether the base has the run's own direction, and so a skill to keep and a score to beat
    chosen: dict[str, Any]  # the values that were chosen for the corpus and the device, by their settings' names


@dataclass(frozen=True)
class RunPlan:
    run: RunFolder
    settings: RunSettings  # with none left on auto
    record: RunRecord
    process: Process
    start: FreshStart | ResumePoint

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

    settings, start = _resolve(settings, has_gpu=process.device.type != "cpu")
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


def _resolve(given: RunSettings, has_gpu: bool) -> tuple[RunSettings, FreshStart]:
    """Reads the corpus, and returns the settings with a value for every auto: from the base model, or else by size."""
    data, model = given.data, given.model
    base = Base.load(model.init_from) if model.init_from else None
    if base:
        data, model = base.pass_on_settings(data, model)
    model = with_defaults(
        model,
        beam_size=SearchPolicy.beam_size,
        length_penalty=SearchPolicy.length_penalty,
        length_offset=SearchPolicy.length_offset,
    )

    # What can be refused without the corpus is refused before it is read.
    budget = budget_of(given.trainer)
    bleu_metric(data.target_lang, model.bleu_tokenize)
    if model.d_model is not None and model.num_heads is not None:
        network_config(model)

    # What the base has met stays out of the held-out splits, even if the new run translates the other way.
    base_data = base.known_sentences(data) if base else None
    with corpus_lock(data):
        corpus = load_corpus(data.corpus, data, base_data)
    keeps_task = base is not None and base.has_direction(data)
    choices = choose(data, model, budget, corpus["train"].estimated_tokens(), has_gpu, keeps_task)
    network_config(choices.model)

    settings = replace(
        given, data=choices.data, model=choices.model, trainer=given.trainer | {"max_epochs": choices.max_epochs}
    )
    before = by_name(replace(given, data=data, model=model).as_config())
    chosen = {name: value for name, value in by_name(settings.as_config()).items() if value != before[name]}
    return settings, FreshStart(corpus, base, base_data, keeps_task, chosen)


def corpus_lock(data: DataSettings) -> FileLock:
    """Returns a lock for work on a corpus. The first process to get it does the work, and the others find it cached."""
    return FileLock(cache_folder() / f"{cache_key(data.corpus)}.lock")


def _new_record(run: RunFolder, wandb_id: str, given: Config, settings: RunSettings, start: FreshStart) -> RunRecord:
    """Returns a run's record with all that it starts from: its settings, its files and its base model."""
    files = hash_corpus_files(settings.data)
    inputs = [Path(name) for hashes in files.values() for name in hashes]
    base_weights, knows_base = "", False
    if base := start.base:
        base_weights = base.weights_hash()
        inputs += base.files
        if base.run and start.base_data:
            knows_base = read_record(base.run).knows_all_sentences()
            inputs.append(base.run.split("test"))
    return RunRecord(
        wandb_id,
        settings.as_config(),
        given,
        files,
        base_weights=base_weights,
        knows_base=knows_base,
        umask=umask_for(inputs, run.path),
    )
