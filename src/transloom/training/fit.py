"""A whole run: prepare the corpus, claim the folder, train or resume, then export and score."""

import logging
import os
import secrets
import time
from contextlib import ExitStack
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from lightning.pytorch import Callback, Trainer, seed_everything

from transloom.common.errors import InputError
from transloom.corpus.cleaning import is_translation
from transloom.corpus.corpus import HELD_OUT, BaseData
from transloom.corpus.privacy import umask_for, withholding
from transloom.corpus.report import corpus_report, short_form
from transloom.evaluation.scores import bleu_metric
from transloom.storage.checkpoints import FORMAT_VERSION, provenance_of, read_checkpoint, restore_network
from transloom.storage.run_folder import RunFolder, write_hashes, write_json

from .allocator import keep_few_kernels, keep_freed_memory
from .automatic import FEW_PAIRS, SEARCH_DEFAULTS, choose, left_open
from .averaging import WeightAverage
from .base import Base, load_base
from .checkpointer import AtomicCheckpointIO, Checkpointer
from .csv_log import CsvLog
from .datamodule import TranslationData
from .finish import BASE_TEST, export_and_score, score_test_splits
from .flags import Config, Flags, as_flags, with_flags
from .forecast import Forecast
from .migration import migrate_run, read_record
from .module import TranslationModule
from .monitor import Monitor
from .network import build_network, ready_to_train
from .precision import describe_device
from .progress_bar import RunProgressBar
from .provenance import describe_origin, hashes_by_role, weights_hash
from .record import RunRecord
from .resume import ResumePoint, find_resume_point, refuse_changed_inputs, refuse_changed_settings, weight_settings
from .schedule import Schedule
from .settings import ModelSettings
from .signals import Interrupted, raise_on_signals
from .wandb_log import WandbLog, WandbSettings

log = logging.getLogger(__name__)


@dataclass
class Fit:
    run: RunFolder
    module: TranslationModule
    data: TranslationData
    config: Config  # every setting. Those that are left open are None until the corpus is read
    wandb: WandbSettings
    max_seconds: float | None

    def __post_init__(self) -> None:
        monitor, average = Monitor(), WeightAverage(self.module.settings.average_fraction)
        schedule = Schedule(self.module.settings, self.data.settings, self.max_seconds)
        self.data.progress = schedule.progress
        self._checkpointer = Checkpointer(self.run, self.config["checkpoint_every_n_steps"], monitor, average)
        self.callbacks: list[Callback] = [schedule, monitor, average, Forecast(schedule), self._checkpointer]
        if self.config["trainer"]["enable_progress_bar"] is not False:
            self.callbacks.append(RunProgressBar(schedule, monitor))
        self._csv_log, self.wandb_log = CsvLog(self.run.log), WandbLog(self.run, self.wandb)
        self._base: Base | None = None

        # Now, because the Trainer's precision depends on the model's width.
        self.run.refuse_foreign()
        self._is_new = not self.run.identity.exists()
        if self._is_new:
            wandb_id = os.environ.get("WANDB_RUN_ID") or secrets.token_hex(4)  # a sweep's agent chooses it
            self._record = RunRecord(wandb_id, self.config)
            self._inherit_settings()
        else:
            self._record = read_record(self.run)
            refuse_changed_settings(self.run, self._record, self.config)
            self._adopt(weight_settings(self._record.settings))

    def __call__(self, trainer: Trainer) -> None:
        """Every process of a run comes through here. Only the first writes."""
        raise_on_signals()
        run, init_from = self.run, self.module.settings.init_from
        if run.metrics.exists():
            refuse_changed_inputs(run, self._record, self.data.settings, init_from)
            log.info("%s is finished, and nothing was changed. To train on, start a new run with "
                     "--model.init_from %s", run, run)  # fmt: skip
            return
        with ExitStack() as stack:
            # An existing run is locked at once, so that a second process is refused before it does any work.
            # A new one is locked once its corpus is read, so that a mistake in that leaves no folder behind.
            if trainer.is_global_zero and not self._is_new:
                stack.enter_context(run.locked())
            if not self._is_new:
                refuse_changed_inputs(run, self._record, self.data.settings, init_from)
            if resume := find_resume_point(run):
                self._load(trainer, resume)
                stack.enter_context(withholding(self._record.umask))
            else:
                self._start(trainer, stack)
            if self.config["trainer"]["max_epochs"]:
                trainer.fit_loop.max_epochs = self.config["trainer"]["max_epochs"]
            self._train_and_export(trainer, resume, stack)

    def _adopt(self, flags: Flags) -> None:
        """Changes these settings, and records what the user gave for them, so that the same command resumes."""
        given = as_flags(self.config)
        changes = {flag: value for flag, value in flags.items() if flag in given and value != given[flag]}
        self._record.replaced = {flag: given[flag] for flag in changes} | self._record.replaced
        self.config = with_flags(self.config, changes)
        for section, settings in [("model", self.module.settings), ("data", self.data.settings)]:
            vars(settings).update(self.config[section])  # in place, because the callbacks hold them

    def _inherit_settings(self) -> None:
        given, defaults = as_flags(self.config), SEARCH_DEFAULTS
        if base := self._load_base():
            for flag, size in base.sizes().items():
                default = getattr(ModelSettings, flag.partition(".")[2], None)
                if given[flag] not in (default, size):
                    log.warning("%s is ignored: --model.init_from has %s.", flag, size)
            self._adopt(base.sizes())
            if base.has_direction(self.data.settings):
                defaults = defaults | base.defaults()
        self._adopt(left_open(defaults, given))

    def _load_base(self) -> Base | None:
        if self.module.settings.init_from and not self._base:
            self._base = load_base(self.module.settings.init_from)
        return self._base

    def _load(self, trainer: Trainer, resume: ResumePoint) -> None:
        """Gives the module its network and the data module its pairs, all from what the run has stored."""
        module, data = self.module, self.data
        if self._record.format_version < FORMAT_VERSION and trainer.is_global_zero:
            self._record = migrate_run(self.run, self._record, data.settings, resume.path)
        while read_record(self.run).format_version < FORMAT_VERSION:
            time.sleep(1)  # the first process is migrating the run
        checkpoint = read_checkpoint(resume.path)
        network, module.tokenizer = restore_network(checkpoint)
        module.network, self._checkpointer.provenance = ready_to_train(network), provenance_of(checkpoint)
        if not resume.training_done:
            data.load(self.run, module.tokenizer)
        module.seed = data.seed = seed_everything(self.config["seed_everything"], verbose=False)

    def _start(self, trainer: Trainer, stack: ExitStack) -> None:
        """Gives the module its network and the data module its pairs, from the corpus, and stores them in the run."""
        module, data, base = self.module, self.data, self._load_base()
        bleu_metric(data.settings.target_lang, module.settings.bleu_tokenize)  # a missing word splitter fails now
        # What the base has met stays out of the held-out splits, even if the new run translates the other way.
        base_data = base.data(data.settings) if base else None
        # Only a run of the base's own direction has a skill to keep, and a score to beat.
        keeps_task = self._checkpointer.validates_base = base is not None and base.has_direction(data.settings)
        data.read(base_data)
        tokens, has_gpu = data.corpus["train"].estimated_tokens(), trainer.strategy.root_device.type != "cpu"
        chosen = choose(as_flags(self.config), tokens, has_gpu, is_translation(data.settings), keeps_task)
        self._adopt(chosen)
        data.prepare(base.tokenizer if base else None)
        module.seed = data.seed = seed_everything(self.config["seed_everything"], verbose=False)
        module.network = ready_to_train(build_network(module.settings, data.settings, data.prepared, base))
        module.tokenizer = data.prepared.tokenizer
        self._complete_record(base, base_data)
        self._checkpointer.provenance = describe_origin(
            data.settings, data.corpus, module.settings.init_from, self._record.knows_base
        )
        if not trainer.is_global_zero:
            return

        stack.enter_context(withholding(self._record.umask))
        if self._is_new:
            stack.enter_context(self.run.locked())
            if self.run.identity.exists():
                raise InputError(f"Another process has just made a run in {self.run}. Choose another --run_dir.")
        self._record.write(self.run)
        self._store_pairs(base_data)
        self._announce(chosen)
        if base and keeps_task:
            self._score_base(base, trainer.strategy.root_device)
        elif base:
            log.info("The base model has another direction, so this run takes the settings for a new model.")

    def _complete_record(self, base: Base | None, base_data: BaseData | None) -> None:
        record = self._record
        record.settings, record.format_version = self.config, FORMAT_VERSION
        record.files = hashes_by_role(self.data.settings)
        inputs = [Path(name) for hashes in record.files.values() for name in hashes]
        if base:
            record.base_weights = weights_hash(base.network)
            inputs += base.files
        if base and base.run and base_data:
            record.knows_base = read_record(base.run).knows_all_sentences()
            inputs.append(base.run.split("test"))
        record.umask = umask_for(inputs, self.run.path)

    def _store_pairs(self, base_data: BaseData | None) -> None:
        run, trained = self.run, self.data.corpus["train"].sentence_hashes()
        self._record.write_config(run)
        for name in HELD_OUT:
            run.write_split(name, *self.data.held_out[name])
        self.data.prepared.save(run.training_ids)
        if base_data:
            trained = np.concatenate([trained, base_data.trained])
            write_hashes(run.base_test_hashes, base_data.tested)
        write_hashes(run.trained_hashes, trained)

    def _score_base(self, base: Base, device: torch.device) -> None:
        """Scores the weights that the run starts from, now, because the base may be gone when the run ends."""
        log.info("Scoring the base model, before any training.")
        if base.run:
            self.run.write_split(BASE_TEST, *base.run.read_split("test"))
        network = deepcopy(self.module.network).to(device).eval()
        self._record.base_scores, _ = score_test_splits(self.run, network, self.module.tokenizer)
        self._record.write(self.run)

    def _announce(self, chosen: Flags) -> None:
        corpus, network = self.data.corpus, self.module.network
        report = corpus_report(corpus, self.data.settings)
        write_json(self.run.corpus_report, report)
        log.info("%s", short_form(report))
        for warning in report["warnings"]:
            log.warning("%s", warning)
        if len(corpus["train"]) < FEW_PAIRS and not self.module.settings.init_from:
            log.warning("%s training pairs are too few to learn a language from, so expect poor translations. Add "
                        "pairs, or fine-tune a model with --model.init_from.", f"{len(corpus['train']):,}")  # fmt: skip
        if chosen:
            choices = " ".join(f"{flag} {value}" for flag, value in chosen.items())
            log.info("Chosen for this corpus and device, and open to any flag: %s", choices)
        log.info("Run %s: %s parameters, %s tokens of vocabulary.", self.run, *(
            f"{count:,}" for count in (network.num_parameters(), network.config.vocab_size)
        ))  # fmt: skip

    def _train_and_export(self, trainer: Trainer, resume: ResumePoint | None, stack: ExitStack) -> None:
        if resume:
            log.info("Resuming from step %d (%s).", resume.step, resume.path)
        if trainer.is_global_zero:
            history = self._csv_log.start(resume.step if resume else 0)
            config = self.config | {"corpus_hash": self._checkpointer.provenance.corpus_hash}
            stack.push(lambda kind, *_: self.wandb_log.close(exit_code=1 if kind else 0))
            self.wandb_log.start(self._record.wandb_id, config, history)
        trainer.loggers = [*trainer.loggers, self._csv_log, self.wandb_log]
        trainer.strategy.checkpoint_io = AtomicCheckpointIO()

        if not (resume and resume.training_done):
            log.info("Training on %s, in %s.", describe_device(trainer.strategy.root_device), trainer.precision)
            keep_freed_memory()
            keep_few_kernels()
            trainer.fit(self.module, datamodule=self.data, ckpt_path=resume and resume.path, weights_only=True)
            raise_on_signals()
            if self._checkpointer.signal.number:
                raise Interrupted(self._checkpointer.signal.number)
        if trainer.is_global_zero:
            steps = max(trainer.global_step, resume.step if resume else 0)
            metrics, samples, model_files = export_and_score(self.run, trainer.strategy.root_device)
            for logger in trainer.loggers:
                logger.log_metrics({f"test/{name}": metrics["test"][name] for name in ("bleu", "chrf")}, step=steps)
            self.wandb_log.log_results(metrics, samples, model_files)
            self.wandb_log.close(exit_code=0)
            if self._record.base_scores:
                metrics["before"] = self._record.base_scores
            write_json(self.run.metrics, metrics | {"steps": steps})
            self.run.training_ids.unlink(missing_ok=True)
