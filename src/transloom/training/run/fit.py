"""A whole run: plan it, build it, train it or resume it, and then export and score its best weights."""

import json
import logging
import os
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import datasets
import transformers
from lightning.pytorch import Trainer
from lightning.pytorch.loggers import Logger
from lightning.pytorch.utilities.exceptions import MisconfigurationException

from transloom.common.errors import InputError, setting
from transloom.common.progress import show_log
from transloom.corpus.privacy import withholding
from transloom.storage.migration import read_record
from transloom.storage.run_folder import RunFolder

from ..budget import Clock
from ..hardware import describe_device, keep_few_kernels
from .checkpointer import Checkpointer, CheckpointFiles
from .csv_log import CsvLog
from .finish import finish_run, summary
from .monitor import Monitor
from .plan import FreshStart, RunPlan, plan_run
from .progress import Forecast, RunProgressBar
from .resume import ResumePoint, refuse_changed_inputs, refuse_changed_settings
from .selection import Selection, WeightAverage
from .settings import RunSettings, SettingsParser, last_path, read_config, stored_settings
from .signals import Interrupted, SignalHolder, raising_on_signals
from .start import Learner, build_from_checkpoint, build_from_corpus, store_start
from .trainer import Process, build_trainer, find_process, quieten_lightning
from .wandb_log import WandbLog

log = logging.getLogger(__name__)

# The processes that Lightning starts learn from this variable which folder the first one chose.
_RUN_DIR_VARIABLE = "TRANSLOOM_RUN_DIR"


def fit(config: str | os.PathLike[str] | None = None, **settings: Any) -> Path:
    """Trains, exports and scores as `transloom fit` does, and returns the run's folder.

    Args:
        config: A recipe's name, or a YAML file.
        settings: The command's flags, with a dict for each section: `run_dir="runs/mine", model={"dropout": 0.2}`.
    """
    show_log()
    quieten_lightning()
    datasets.disable_progress_bars()
    transformers.logging.disable_progress_bar()
    configs = [] if config is None else [read_config(os.fspath(config))]
    configs.append(json.loads(json.dumps(settings, default=os.fspath)))  # paths become text, and tuples lists
    run_dir = last_path("run_dir", configs)

    parser = SettingsParser()
    parser.add_settings()
    given = parser.settings_of(parser.parse_configs([stored_settings(run_dir), *configs]))
    run = choose_folder(run_dir, given)
    try:
        fit_run(run, given)
    except Interrupted as interruption:
        log.info("Interrupted. To resume, call fit again with %s.", setting("run_dir", str(run)))
        raise SystemExit(interruption.exit_status) from None
    return run.path


def choose_folder(run_dir: str | None, given: RunSettings) -> RunFolder:
    """Returns the folder that the user named, or else a new one, which all the processes of the run agree on."""
    if not run_dir and "LOCAL_RANK" in os.environ:
        run_dir = os.environ.get(_RUN_DIR_VARIABLE)
    if not run_dir and (given.trainer["num_nodes"] > 1 or int(os.environ.get("WORLD_SIZE", 1)) > 1):
        raise InputError(
            f"Processes that start apart need a {setting('run_dir')}, on a filesystem that they all share."
        )
    run = RunFolder(run_dir) if run_dir else RunFolder.fresh(given.data.source_lang, given.data.target_lang)
    os.environ[_RUN_DIR_VARIABLE] = str(run)
    return run


def fit_run(run: RunFolder, given: RunSettings) -> None:
    """Takes the run in a folder to its end, wherever it stands. Every process of the run comes through here."""
    missing = [
        setting(f"data.{name}") for name in ("corpus", "source_lang", "target_lang") if not getattr(given.data, name)
    ]
    if missing:
        raise InputError(f"fit needs {' and '.join(missing)}, or a recipe such as {setting('config', 'quickstart')}.")
    process = find_process(given.trainer)
    if not process.is_first:
        logging.getLogger("transloom").setLevel(logging.ERROR)
    try:
        with raising_on_signals():
            wandb_folder = _fit(run, given, process)
    except OSError as error:
        raise InputError(
            f"{error}\nCheck that {run} is writable and that its disk has room. Any saved checkpoint is whole, and "
            f"the same command with {setting('run_dir', str(run))} resumes from it."
        ) from error
    if process.is_first:
        print(summary(run, wandb_folder))


def _fit(run: RunFolder, given: RunSettings, process: Process) -> Path | None:
    """Returns the folder of the offline W&B run that it wrote, if it wrote one."""
    run.refuse_other_files()
    record = read_record(run) if run.is_run() else None
    with ExitStack() as stack:
        if record:
            refuse_changed_settings(run, record, given)
            refuse_changed_inputs(run, record, given)
            if run.is_finished():
                training_on = setting("model.init_from", str(run))
                log.info(
                    "%s is finished, and nothing was changed. To train on, start a new run with %s", run, training_on
                )
                return None
            if process.is_first:
                stack.enter_context(run.locked())

        plan = plan_run(run, given, record, process)
        if isinstance(plan.start, FreshStart):
            learner = build_from_corpus(plan, plan.start)
        else:
            learner = build_from_checkpoint(plan, plan.start)
        csv_log, wandb_log = CsvLog(run.log), WandbLog(run, plan.settings)
        trainer = _build_trainer(plan, learner, [csv_log, wandb_log])

        # A new run's folder is made only now, so that a mistake in its corpus or its settings leaves none behind.
        if process.is_first:
            stack.enter_context(withholding(plan.record.umask))
            if not record:
                stack.enter_context(run.locked(must_be_new=True))
            if isinstance(plan.start, FreshStart):
                store_start(plan, plan.start, learner)
            history = csv_log.start(plan.first_step)
            stack.enter_context(wandb_log.started(plan.record.wandb_id, learner.provenance.corpus_hash, history))

        _train(plan, learner, trainer)
        if process.is_first:
            finish_run(run, trainer, max(trainer.global_step, plan.first_step), wandb_log)
        return wandb_log.sync_folder


def _build_trainer(plan: RunPlan, learner: Learner, loggers: list[Logger]) -> Trainer:
    settings = plan.settings
    signals, clock, monitor = SignalHolder(), Clock(plan.max_seconds), Monitor()
    average = WeightAverage(settings.model.average_fraction)
    has_base_to_beat = isinstance(plan.start, FreshStart) and plan.start.keeps_task
    selection = Selection(plan.run, monitor, average, settings.model.validations_before_stopping, has_base_to_beat)
    checkpointer = Checkpointer(
        plan.run, learner.provenance, settings.checkpoint_every_n_steps, monitor, selection, signals
    )
    callbacks = [signals, clock, monitor, average, selection, Forecast(settings.data, clock), checkpointer]
    shows_progress = settings.trainer["enable_progress_bar"] is not False
    if shows_progress:
        callbacks.append(RunProgressBar(settings.data, monitor))
    return build_trainer(
        settings.trainer,
        callbacks,
        loggers,
        plugins=[CheckpointFiles()],
        precision=plan.precision,
        enable_progress_bar=shows_progress,
    )


def _train(plan: RunPlan, learner: Learner, trainer: Trainer) -> None:
    checkpoint_path = None
    if isinstance(plan.start, ResumePoint):
        log.info("Resuming from step %d (%s).", plan.start.step, plan.start.path)
        if plan.start.training_done:
            return
        checkpoint_path = plan.start.path
    log.info("Training on %s, in %s.", describe_device(plan.process.device), trainer.precision)
    keep_few_kernels()
    try:
        trainer.fit(learner.module, datamodule=learner.data, ckpt_path=checkpoint_path, weights_only=True)
    except MisconfigurationException as error:
        raise InputError(str(error)) from error
