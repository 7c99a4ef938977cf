"""`transloom fit`, `validate`, `test` and `predict`."""

import logging
import os
import sys
import warnings
from pathlib import Path
from typing import Any

import yaml
from lightning.pytorch import Trainer
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI
from lightning.pytorch.utilities.exceptions import MisconfigurationException

from transloom.common.errors import InputError
from transloom.data.settings import DataSettings
from transloom.evaluation.scores import unseen_scores
from transloom.storage.run_folder import RunFolder
from transloom.training.datamodule import TranslationData
from transloom.training.fit import Fit
from transloom.training.flags import as_flags, with_flags
from transloom.training.migration import read_record
from transloom.training.module import TranslationModule
from transloom.training.precision import fastest_precision
from transloom.training.restore import restore_for_scoring
from transloom.training.signals import Interrupted
from transloom.training.trainer_settings import max_seconds, trainer_defaults, trainer_overrides
from transloom.training.wandb_log import WandbSettings

from .console import command_line, print_scores
from .fit_summary import print_summary
from .lightning_parser import Parser, add_run_arguments, config_argument, run_dir_of, value_of, with_configs_read
from .parser import LIGHTNING_COMMANDS

log = logging.getLogger(__name__)

# How the processes that Lightning starts learn the folder that the first one chose.
_RUN_DIR_VARIABLE = "TRANSLOOM_RUN_DIR"


def run(argv: list[str]) -> "TransloomCLI":
    _quieten_lightning()
    try:
        return TransloomCLI(argv)
    except MisconfigurationException as error:
        raise InputError(str(error)) from error


class TransloomCLI(LightningCLI):
    model: TranslationModule
    datamodule: TranslationData
    folder: Path  # of the run that fit makes

    def __init__(self, argv: list[str]) -> None:
        self._argv, self._command = argv, argv[0]
        args = with_configs_read(argv)
        self._stored: dict[str, Any] = {}
        if self._command == "fit":
            args[1:1] = _stored_settings(args)
        elif its_run := _run_to_score(argv):
            self._stored = {key: read_record(its_run).settings[key] for key in ("model", "data")}
            args[1:1] = [config_argument(self._stored), f"--run_dir={its_run}"]
        super().__init__(
            TranslationModule,
            TranslationData,
            args=args,
            parser_class=Parser,
            parser_kwargs={"prog": "transloom", self._command: {"description": LIGHTNING_COMMANDS[self._command]}},
            trainer_defaults=trainer_defaults(),
            seed_everything_default=1,
            save_config_callback=None,
            auto_configure_optimizers=False,
            load_from_checkpoint_support=False,
        )

    def subcommands(self) -> dict[str, set[str]]:  # type: ignore[override]
        """Only the one in use, because each takes a while to build."""
        fixed = {"verbose", "return_predictions", "weights_only"}
        return {self._command: LightningCLI.subcommands()[self._command] | fixed}

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        add_run_arguments(parser)

    def _set_seed(self) -> None:
        if not 0 <= (seed := self.config[self._command].seed_everything) < 2**32:
            raise InputError(f"--seed_everything must be from 0 to {2**32 - 1}, not {seed}.")
        super()._set_seed()

    def _parse_ckpt_path(self) -> None:
        """Our checkpoints hold no hyperparameters for Lightning to put in place of the flags."""

    def instantiate_trainer(self, **kwargs: Any) -> Trainer:
        given = self.config_init[self._command]
        overrides = trainer_overrides(given.trainer.as_dict())
        if self._command == "fit":
            self._fit = self._plan_fit(given)
            if given.trainer.precision is None and not given.trainer.plugins:
                overrides["precision"] = fastest_precision(given.trainer.accelerator, self.model.settings.d_model)
            own = given.trainer.callbacks or []
            overrides["callbacks"] = [*self._fit.callbacks, *(own if isinstance(own, list) else [own])]
            overrides["enable_progress_bar"] = given.trainer.enable_progress_bar is not False
        else:
            overrides |= {"enable_progress_bar": False, "enable_checkpointing": False}
        try:
            trainer = super().instantiate_trainer(**overrides)
        except (ValueError, TypeError) as error:
            raise InputError(f"A --trainer setting is wrong: {error}") from error
        if not trainer.is_global_zero:
            logging.getLogger("transloom").setLevel(logging.ERROR)
        return trainer

    def _plan_fit(self, given: Any) -> Fit:
        data = self.datamodule.settings
        if missing := [
            f"--data.{name}" for name in ("corpus", "source_lang", "target_lang") if not getattr(data, name)
        ]:
            raise InputError(f"fit needs {' and '.join(missing)}, or a recipe such as --config quickstart.")
        if given.ckpt_path:
            raise InputError(
                "fit takes no --ckpt_path. To resume, run the same command with the same --run_dir. "
                "To train on from a checkpoint, use --model.init_from."
            )
        if given.seed_everything is False:
            raise InputError("Batches and dropout follow the seed, so --seed_everything takes a number, or true.")
        if given.checkpoint_every_n_steps is not None and given.checkpoint_every_n_steps < 1:
            raise InputError(f"checkpoint_every_n_steps must be at least 1, not {given.checkpoint_every_n_steps}.")
        folder = given.run_dir or ("LOCAL_RANK" in os.environ and os.environ.get(_RUN_DIR_VARIABLE))
        if not folder and (given.trainer.num_nodes > 1 or int(os.environ.get("WORLD_SIZE", 1)) > 1):
            raise InputError("Processes that start apart need a --run_dir, on a filesystem that they all share.")
        its_run = RunFolder(folder) if folder else RunFolder.fresh(data.source_lang, data.target_lang)
        self.folder, os.environ[_RUN_DIR_VARIABLE] = its_run.path, str(its_run)

        config = _as_plain(self._parser("fit"), self.config.fit)
        names = ("project", "entity", "group", "name", "tags")
        wandb = WandbSettings(given.wandb, *(given[f"wandb_{name}"] for name in names))
        return Fit(its_run, self.model, self.datamodule, config, wandb, max_seconds(given.trainer.max_time))

    def fit(self, **_: Any) -> None:
        fit, trainer = self._fit, self.trainer
        try:
            fit(trainer)
        except Interrupted as interruption:
            again = [*self._argv, *([] if self.config.fit.run_dir else ["--run_dir", fit.run])]
            log.info("Interrupted. To resume:\n  %s", command_line("transloom", *again))
            # Lightning kills the first process, perhaps mid-message, as soon as one that it started fails.
            sys.exit(128 + interruption.number if trainer.local_rank == 0 else 0)
        except OSError as error:
            raise InputError(
                f"{error}\nCheck that {fit.run} is writable and that its disk has room. Any saved checkpoint is "
                f"whole, and the same command with --run_dir {fit.run} resumes from it."
            ) from error
        if trainer.is_global_zero:
            print_summary(fit.run, fit.wandb_log.sync_folder)

    def validate(self, **_: Any) -> None:
        self._score("validation", self.trainer.validate)

    def test(self, **_: Any) -> None:
        self._score("test", self.trainer.test)

    def predict(self, **_: Any) -> None:
        if self.trainer.world_size > 1:
            raise InputError("predict prints in order, so it runs in one process. Drop --trainer.devices.")
        self._restore("test")
        for translations in self.trainer.predict(self.model, datamodule=self.datamodule) or []:
            sys.stdout.writelines(f"{line}\n" for line in translations)

    def _score(self, split: str, loop: Any) -> None:
        self._restore(split)
        loop(self.model, datamodule=self.datamodule, verbose=False)
        if self.trainer.is_global_zero:
            print_scores(self.model.assessment.scores | self._unseen_scores(), prefix=f"{split} ")

    def _unseen_scores(self) -> dict[str, Any]:
        assessment, config = self.model.assessment, self.model.network.config
        if not (folder := self.config[self._command].run_dir):
            return {}
        references = [pair.reference for pair in assessment.pairs]
        seen = RunFolder(folder).was_trained_on([pair.source for pair in assessment.pairs], references).tolist()
        scoring = config.target_lang, config.bleu_tokenize
        return {"unseen": unseen_scores(assessment.translations, [references], seen, *scoring)} if any(seen) else {}

    def _restore(self, split: str) -> None:
        given, parser = self.config[self._command], self._parser(self._command)
        stored = parser.parse_object(self._stored)
        its_run = RunFolder(given.run_dir) if given.run_dir else None
        changed = {name for name, value in given.model.items() if value != stored.model[name]}
        restore_for_scoring(
            self.model, self.datamodule, split, its_run, given.ckpt_path, DataSettings(**stored.data), changed
        )


def _stored_settings(args: list[str]) -> list[str]:
    """Returns the argument that makes an existing run's settings the defaults, so that only given ones can differ."""
    folder = run_dir_of(args)
    if not (folder and RunFolder(folder).identity.exists()):
        return []
    stored = as_flags(read_record(RunFolder(folder)).settings)
    appended = {word.partition("+")[0] for word in args if "+" in word}  # as in --trainer.callbacks+=Mine
    return [config_argument(with_flags({}, {flag: value for flag, value in stored.items() if flag not in appended}))]


def _run_to_score(argv: list[str]) -> RunFolder | None:
    """The run that --run_dir names, or else the one that --ckpt_path lies in."""
    if folder := value_of("--run_dir", argv):
        if not RunFolder(folder).identity.exists():
            raise InputError(f"{folder} is not a run: it has no run.json.")
        return RunFolder(folder)
    checkpoint = value_of("--ckpt_path", argv)
    return RunFolder.around(checkpoint) if checkpoint else None


def _as_plain(parser: LightningArgumentParser, config: Any) -> dict[str, Any]:
    """Without the folder, so that `fit --config RUN/config.yaml` repeats a run in a new one."""
    plain = yaml.safe_load(parser.dump(config, skip_none=False))
    return {key: value for key, value in plain.items() if key not in ("run_dir", "ckpt_path")}


def _quieten_lightning() -> None:
    """Its notes on hardware, and warnings about things that we do on purpose."""
    for name in ("lightning", "lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    for message in (
        "LightningCLI's args parameter",
        "The number of training batches",
        "It is recommended to use `self.log",
        ".*LeafSpec",
    ):
        warnings.filterwarnings("ignore", message=message)
