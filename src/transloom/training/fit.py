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
from transloom.data.cleaning import is_translation
from transloom.data.corpus import HELD_OUT
from transloom.data.report import corpus_report, short_form
from transloom.evaluation.scores import bleu_metric

from .allocator import keep_few_kernels, keep_freed_memory
from .automatic import FEW_PAIRS, Flags, choose, filled
from .averaging import WeightAverage
from .checkpoint_file import FORMAT_VERSION
from .checkpointer import AtomicCheckpointIO, Checkpointer
from .csv_log import CsvLog
from .datamodule import TranslationData
from .finish import export_and_score
from .forecast import Forecast
from .module import TranslationModule
from .monitor import Monitor
from .network import build_network, check_network, load_base, network_config
from .progress_bar import RunProgressBar
from .provenance import content_hashes, describe_origin
from .resume import as_flags, find_resume_point, refuse_changes, weight_settings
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
    config: dict[str, Any]  # every setting, as config.yaml has them. Those left open are None until the corpus is read
    defaults: dict[str, Any]
    wandb: WandbSettings
    max_seconds: float | None

    def __post_init__(self) -> None:
        monitor, average = Monitor(), WeightAverage(self.module.settings.average_fraction)
        schedule = Schedule(self.module.settings, self.data.settings, self.max_seconds)
        self.data.progress = schedule.progress
        self._chosen: Flags = {}
        self._checkpointer = Checkpointer(self.run, self.config["checkpoint_every_n_steps"], monitor, average)
        self.callbacks: list[Callback] = [schedule, monitor, average, Forecast(schedule), self._checkpointer]
        if self.config["trainer"]["enable_progress_bar"] is not False:
            self.callbacks.append(RunProgressBar(schedule, monitor))
        self._csv_log, self.wandb_log = CsvLog(self.run.log), WandbLog(self.run, self.wandb)

    def __call__(self, trainer: Trainer) -> None:
        """Every process of a run comes through here. Only the first writes."""
        raise_on_signals()
        run = self.run
        run.refuse_foreign()
        defaults = weight_settings(filled(self.defaults, {}))
        if resumes := run.identity.exists():
            self._adopt(read_json(run.identity).get("chosen", {}), trainer)
            refuse_changes(run, weight_settings(self.config), defaults)
        with ExitStack() as stack:
            # An existing run is locked before the corpus is read, so that a second process is refused at once.
            # A new one is locked after, so that a mistake in the corpus leaves no folder behind.
            locked_early = trainer.is_global_zero and resumes and not run.metrics.exists()
            if locked_early:
                stack.enter_context(run.locked())
            hashes = self._prepare(trainer, choosing=not resumes)
            identity = weight_settings(self.config) | hashes
            if trainer.is_global_zero and not locked_early and not run.metrics.exists():
                stack.enter_context(run.locked())
            refuse_changes(run, identity, defaults)
            if run.metrics.exists():
                log.info("%s is finished, and nothing was changed. To train on, start a new run with "
                         "--model.init_from %s", run, run)  # fmt: skip
                return
            if trainer.is_global_zero:
                self._write_inputs(identity)
            self._train_and_export(trainer, stack)

    def _adopt(self, chosen: Flags, trainer: Trainer) -> None:
        self._chosen, self.config = chosen, filled(self.config, chosen)
        for section, settings in [("model", self.module.settings), ("data", self.data.settings)]:
            vars(settings).update(self.config[section])  # in place, because the callbacks hold them
        if self.config["trainer"]["max_epochs"]:
            trainer.fit_loop.max_epochs = self.config["trainer"]["max_epochs"]

    def _prepare(self, trainer: Trainer, choosing: bool) -> dict[str, str]:
        """Gives the module its network and the data module its pairs. Returns their hashes."""
        module, data, settings = self.module, self.data, self.module.settings
        base, tokenizer = load_base(settings.init_from) if settings.init_from else (None, None)
        check_network(settings, data.settings, base.config if base else None)
        bleu_metric(data.settings.target_lang, settings.bleu_tokenize)  # a missing word splitter fails now
        data.read()
        if choosing:
            tokens, has_gpu = data.corpus["train"].estimated_tokens(), trainer.strategy.root_device.type != "cpu"
            self._adopt(choose(as_flags(self.config), tokens, has_gpu, is_translation(data.settings)), trainer)
        config = network_config(settings, data.settings, base.config if base else None)
        data.prepare(tokenizer)
        module.seed = data.seed = seed_everything(self.config["seed_everything"], verbose=False)
        module.network, module.tokenizer = build_network(config, settings, data.prepared, base), data.prepared.tokenizer
        self._checkpointer.provenance = describe_origin(data.settings, data.prepared.corpus, settings.init_from)
        return content_hashes(data.prepared, base)

    def _write_inputs(self, identity: dict[str, Any]) -> None:
        run, corpus = self.run, self.data.prepared.corpus
        if not run.identity.exists():
            wandb_id = os.environ.get("WANDB_RUN_ID") or secrets.token_hex(4)  # a sweep's agent chooses it
            stored = {"format_version": FORMAT_VERSION, "wandb_id": wandb_id, "identity": identity}
            write_json(run.identity, stored | {"chosen": self._chosen})
        write_text(run.config, yaml.safe_dump(self.config, allow_unicode=True, sort_keys=False))
        for name in HELD_OUT:
            run.write_split(name, *self.data.held_out[name])
        run.write_trained_sentences(corpus["train"].sentence_hashes())
        report = corpus_report(corpus, self.data.settings)
        write_json(run.corpus_report, report)
        log.info("%s", short_form(report))
        for warning in report["warnings"]:
            log.warning("%s", warning)
        if len(corpus["train"]) < FEW_PAIRS and not self.module.settings.init_from:
            log.warning("%s training pairs are too few to learn a language from, so expect poor translations. Add "
                        "pairs, or fine-tune a model with --model.init_from.", f"{len(corpus['train']):,}")  # fmt: skip
        if self._chosen:
            choices = " ".join(f"{flag} {value}" for flag, value in self._chosen.items())
            log.info("Chosen for this corpus and device, and open to any flag: %s", choices)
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
            keep_few_kernels()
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
