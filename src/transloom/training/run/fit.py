"""A whole run: plan it, build it, train it or resume it, and then export and score its best weights."""

import logging
import math
import os
from contextlib import ExitStack
from pathlib import Path

from lightning.pytorch import Trainer
from lightning.pytorch.utilities.exceptions import MisconfigurationException

from transloom.common.errors import InputError, setting
from transloom.corpus.privacy import withholding
from transloom.storage.migration import read_record
from transloom.storage.run_folder import RunFolder

from ..budget import Clock
from ..hardware import describe_device
from ..monitor import Monitor
from ..start import Start
from .back_translation import BackTranslation
from .build import Learner, build_learner, store_start
from .checkpointer import Checkpointer, CheckpointFiles
from .finish import finish_run
from .logger import CsvLog, RunLogger
from .plan import RunPlan, plan_run
from .progress import Forecast, RunProgressBar
from .resume import ResumePoint, refuse_changed_inputs, refuse_changed_settings
from .selection import Selection, WeightAverage
from .settings import RunSettings
from .signals import SignalHolder, raising_on_signals
from .summary import summary
from .trainer import Process, TrainerObjects, build_trainer, find_process
from .variant import refuse_other_variant
from .wandb_log import WandbLog

log = logging.getLogger(__name__)


def choose_folder(run_dir: str | None, given: RunSettings) -> RunFolder:
    """Returns the folder that the user named, or else a new one."""
    if run_dir:
        return RunFolder(run_dir)
    if given.trainer["num_nodes"] > 1 or int(os.environ.get("WORLD_SIZE", 1)) > 1:
        raise InputError(
            f"Processes that start apart need a {setting('run_dir')}, on a filesystem that they all share."
        )
    return RunFolder.fresh(given.data.directions)


def fit_run(run: RunFolder, given: RunSettings, objects: TrainerObjects | None = None) -> None:
    """Takes the run in a folder to its end, wherever it stands. Every process of the run comes through here."""
    missing = [
        setting(f"data.{name}") for name in ("corpus", "source_lang", "target_lang") if not getattr(given.data, name)
    ]
    if missing:
        raise InputError(f"fit needs {' and '.join(missing)}, or a recipe such as {setting('config', 'quickstart')}.")
    process = find_process(given.trainer)
    if not process.is_first:
        logging.getLogger("transloom").setLevel(logging.ERROR)
    if given.trainer["fast_dev_run"]:
        _try_out(run, given, objects, process)
        return
    try:
        with raising_on_signals():
            wandb_folder = _fit(run, given, objects, process)
    except OSError as error:
        raise InputError(
            f"{error}\nCheck that {run} is writable and that its disk has room. Any saved checkpoint is whole, and "
            f"the same command with {setting('run_dir', str(run))} resumes from it."
        ) from error
    if process.is_first:
        print(summary(run, wandb_folder))


def _try_out(run: RunFolder, given: RunSettings, objects: TrainerObjects | None, process: Process) -> None:
    """Lightning's `fast_dev_run`: a few batches of training, validation and test, for which nothing is written."""
    plan = plan_run(run, given, record=None, process=process)
    learner = build_learner(plan)
    trainer = build_trainer(plan.settings.trainer, objects, precision=plan.precision, enable_progress_bar=False)
    _train(plan, learner, trainer)
    trainer.test(learner.module, datamodule=learner.data, verbose=False)
    if process.is_first:
        print(f"Training, validation and test work. With {setting('trainer.fast_dev_run')}, no run is written.")


def _fit(run: RunFolder, given: RunSettings, objects: TrainerObjects | None, process: Process) -> Path | None:
    """Returns the folder of the offline W&B run that it wrote, if it wrote one."""
    run.refuse_other_files()
    record = read_record(run) if run.is_run() else None
    with ExitStack() as stack:
        if record:
            refuse_changed_settings(run, record, given)
            refuse_other_variant(run, record, given)
            if process.is_first:  # it reads every file of the corpus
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
        learner = build_learner(plan)
        csv_log, wandb_log = CsvLog(run.log), WandbLog(run, plan.settings)

        def updates() -> int:
            return max(learner.module.global_step, plan.first_step)  # a resumed run may have none left to make

        trainer = _build_trainer(plan, objects, RunLogger(csv_log, wandb_log, updates))

        # A new run's folder is made only now, so that a mistake in its corpus or its settings leaves none behind.
        if process.is_first:
            stack.enter_context(withholding(plan.record.umask))
            if not record:
                stack.enter_context(run.locked(must_be_new=True))
            if isinstance(plan.start, Start):
                store_start(plan, plan.start, learner)
            history, corpus_hash = csv_log.start(plan.first_step), learner.module.provenance.corpus_hash
            stack.enter_context(wandb_log.started(plan.record.wandb_id, corpus_hash, history))

        _train(plan, learner, trainer)
        if learner.data.train:
            learner.data.train.close()
        if process.is_first:
            finish_run(run, trainer, updates(), wandb_log, type(learner.module.network))
            run.remove_working_files()
        return wandb_log.sync_folder


def _build_trainer(plan: RunPlan, objects: TrainerObjects | None, logger: RunLogger) -> Trainer:
    settings = plan.settings
    signals, clock, monitor = SignalHolder(), Clock(plan.given_budget.seconds or math.inf), Monitor()
    average = WeightAverage(settings.model.average_fraction)
    patience = settings.model.validations_before_stopping
    selection = Selection(plan.run, monitor, average, patience, plan.base_handicap)
    checkpointer = Checkpointer(plan.run, settings.checkpoint_every_n_steps, monitor, selection, signals)
    callbacks = [signals, clock, monitor, average, selection, Forecast(plan.given_budget.is_open), checkpointer]
    if settings.data.monolingual:
        callbacks.append(BackTranslation(plan.run, settings.data, average, monitor, signals))
    shows_progress = settings.trainer["enable_progress_bar"] is not False
    if shows_progress:
        callbacks.append(RunProgressBar(monitor))
    return build_trainer(
        settings.trainer,
        objects,
        callbacks,
        [logger],
        plugins=[CheckpointFiles()],
        precision=plan.precision,
        enable_progress_bar=shows_progress,
    )


def _train(plan: RunPlan, learner: Learner, trainer: Trainer) -> None:
    checkpoint_path = None
    if isinstance(plan.start, ResumePoint) and plan.start.step > 0:
        log.info("Resuming from step %d (%s).", plan.start.step, plan.start.path)
        if plan.start.training_done:
            return
        checkpoint_path = plan.start.path
    log.info("Training on %s, in %s.", describe_device(plan.process.device), trainer.precision)
    try:
        trainer.fit(learner.module, datamodule=learner.data, ckpt_path=checkpoint_path, weights_only=True)
    except MisconfigurationException as error:
        raise InputError(str(error)) from error
