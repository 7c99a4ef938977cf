"""A whole run: prepare the corpus, claim the folder, train or resume, then export and score."""

import logging
import os
import secrets
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import yaml
from lightning.pytorch import Callback, Trainer, seed_everything

from transloom.data.atomic import write_text
from transloom.data.corpus import HELD_OUT
from transloom.data.report import corpus_report, short_form
from transloom.evaluation.scores import bleu_metric

from .allocator import keep_freed_memory
from .averaging import WeightAverage
from .checkpoint_file import FORMAT_VERSION
from .checkpointer import AtomicCheckpointIO, Checkpointer
from .csv_log import CsvLog
from .datamodule import TranslationData
from .finish import export_and_score
from .module import TranslationModule
from .monitor import Monitor
from .network import build_network, load_base, network_config
from .progress_bar import RunProgressBar
from .provenance import content_hashes, describe_origin
from .resume import find_resume_point, refuse_changes, weight_settings
from .run_folder import RunFolder, read_json, write_json
from .schedule import Schedule
from .signals import Interrupted, raise_on_signals
from .wandb_log import WandbLog, WandbSettings

log = logging.getLogger(__name__)


@dataclass
class Fit:
    run: RunFolder
    module: TranslationModule
    data: TranslationData
    config: dict[str, Any]  # every setting, as config.yaml has them
    defaults: dict[str, Any]
    wandb: WandbSettings
    max_seconds: float | None

    def __post_init__(self) -> None:
        monitor, average = Monitor(), WeightAverage(self.module.settings.average_fraction)
        schedule = Schedule(self.module.settings, self.max_seconds)
        self.data.progress = schedule.progress
        self._checkpointer = Checkpointer(self.run, self.config["checkpoint_every_n_steps"], monitor, average)
        self.callbacks: list[Callback] = [schedule, monitor, average, self._checkpointer]
        if self.config["trainer"]["enable_progress_bar"] is not False:
            self.callbacks.append(RunProgressBar(schedule, monitor))
        self._csv_log, self.wandb_log = CsvLog(self.run.log), WandbLog(self.run, self.wandb)

    def __call__(self, trainer: Trainer) -> None:
        """Every process of a run comes through here. Only the first writes."""
        raise_on_signals()
        run = self.run
        identity, defaults = weight_settings(self.config), weight_settings(self.defaults)
        run.refuse_foreign()
        refuse_changes(run, identity, defaults)
        with ExitStack() as stack:
            # An existing run is locked before the corpus is read, so that a second process is refused at once.
            # A new one is locked after, so that a mistake in the corpus leaves no folder behind.
            locked_early = trainer.is_global_zero and run.identity.exists() and not run.metrics.exists()
            if locked_early:
                stack.enter_context(run.locked())
            hashes = self._prepare()
            if trainer.is_global_zero and not locked_early and not run.metrics.exists():
                stack.enter_context(run.locked())
            refuse_changes(run, identity | hashes, defaults)
            if run.metrics.exists():
                log.info("%s is finished, and nothing was changed. To train on, start a new run with "
                         "--model.init_from %s", run, run)  # fmt: skip
                return
            if trainer.is_global_zero:
                self._write_inputs(identity | hashes)
            self._train_and_export(trainer, stack)

    def _prepare(self) -> dict[str, str]:
        """Gives the module its network and the data module its pairs. Returns their hashes."""
        module, data, settings = self.module, self.data, self.module.settings
        base, tokenizer = load_base(settings.init_from) if settings.init_from else (None, None)
        config = network_config(settings, data.settings, base.config if base else None)
        bleu_metric(config.target_lang, config.bleu_tokenize)  # a missing word splitter fails now, not in an hour
        data.prepare(tokenizer)
        module.seed = data.seed = seed_everything(self.config["seed_everything"], verbose=False)
        module.network, module.tokenizer = build_network(config, settings, data.prepared, base), data.prepared.tokenizer
        self._checkpointer.provenance = describe_origin(data.settings, data.prepared.corpus, settings.init_from)
        return content_hashes(data.prepared, base)

    def _write_inputs(self, identity: dict[str, Any]) -> None:
        run, corpus = self.run, self.data.prepared.corpus
        if not run.identity.exists():
            wandb_id = os.environ.get("WANDB_RUN_ID") or secrets.token_hex(4)  # a sweep's agent chooses it
            write_json(run.identity, {"format_version": FORMAT_VERSION, "wandb_id": wandb_id, "identity": identity})
        write_text(run.config, yaml.safe_dump(self.config, allow_unicode=True, sort_keys=False))
        for name in HELD_OUT:
            run.write_split(name, *self.data.held_out[name])
        run.write_trained_sentences(corpus["train"].sentence_hashes())
        report = corpus_report(corpus, self.data.settings)
        write_json(run.corpus_report, report)
        log.info("%s", short_form(report))
        for warning in report["warnings"]:
            log.warning("%s", warning)
        network = self.module.network
        log.info("Run %s: %s parameters, %s tokens of vocabulary.", run, *(
            f"{count:,}" for count in (network.num_parameters(), network.config.vocab_size)
        ))  # fmt: skip

    def _train_and_export(self, trainer: Trainer, stack: ExitStack) -> None:
        resume = find_resume_point(self.run)
        if resume:
            log.info("Resuming from step %d (%s).", resume.step, resume.path)
        if trainer.is_global_zero:
            history = self._csv_log.start(resume.step if resume else 0)
            config = self.config | {"corpus_hash": self._checkpointer.provenance.corpus_hash}
            stack.push(lambda kind, *_: self.wandb_log.close(exit_code=1 if kind else 0))
            self.wandb_log.start(read_json(self.run.identity)["wandb_id"], config, history)
        trainer.loggers = [*trainer.loggers, self._csv_log, self.wandb_log]
        trainer.strategy.checkpoint_io = AtomicCheckpointIO()

        if not (resume and resume.training_done):
            keep_freed_memory()
            trainer.fit(self.module, datamodule=self.data, ckpt_path=resume and resume.path, weights_only=True)
            raise_on_signals()
            if self._checkpointer.signal.number:
                raise Interrupted(self._checkpointer.signal.number)
        if trainer.is_global_zero:
            steps = max(trainer.global_step, resume.step if resume else 0)
            metrics, samples = export_and_score(self.run, trainer.strategy.root_device)
            for logger in trainer.loggers:
                logger.log_metrics({f"test/{name}": metrics["test"][name] for name in ("bleu", "chrf")}, step=steps)
            self.wandb_log.log_results(metrics, samples)
            self.wandb_log.close(exit_code=0)
            write_json(self.run.metrics, metrics | {"steps": steps})
