"""`transloom fit`, `validate`, `test` and `predict`, which are the subcommands of a LightningCLI."""

import argparse
import logging
import os
import sys
from importlib.util import find_spec
from typing import Any

from jsonargparse import Namespace
from lightning.pytorch import Trainer
from lightning.pytorch.cli import LightningCLI

from transloom.common.errors import InputError, command_line
from transloom.evaluation.scores import describe_scores
from transloom.storage.record import Config, by_name, with_values
from transloom.storage.run_folder import RunFolder
from transloom.training.run.fit import choose_folder, fit_run
from transloom.training.run.parsing import SettingsParser, last_path, read_config, stored_settings
from transloom.training.run.scoring import Scoring
from transloom.training.run.signals import Interrupted
from transloom.training.run.slurm import as_slurm_task
from transloom.training.run.trainer import quieten_lightning

from .parser import PlainParser

log = logging.getLogger(__name__)

# Lightning starts further processes by repeating the command. They learn from this variable which folder is the run's.
_RUN_DIR_VARIABLE = "TRANSLOOM_RUN_DIR"


def run(argv: list[str]) -> None:
    quieten_lightning()
    # Lightning starts further processes as `python -m` with the program's module. On Windows, transloom.exe is a zip
    # file whose module has the name "__main__", by which they would find nothing.
    program = sys.modules["__main__"]
    if program.__spec__ and program.__spec__.name == "__main__":
        program.__spec__ = find_spec("transloom.__main__")
    with as_slurm_task():
        TransloomCLI(argv)


class TransloomCLI(LightningCLI):
    """Parses a command's settings. From the weakest to the strongest, they come from the defaults, the run that is
    being resumed or scored, each --config in turn, and the flags.
    """

    def __init__(self, argv: list[str]) -> None:
        self._argv, self._command = argv, argv[0]
        super().__init__(
            args=argv,
            parser_class=SettingsParser,
            parser_kwargs={"prog": "transloom"},
            auto_configure_optimizers=False,
            load_from_checkpoint_support=False,
        )

    def subcommands(self) -> dict[str, set[str]]:  # type: ignore[override]
        """Returns only the subcommand in use, because each takes a while to build, with the arguments that it lacks."""
        not_for_users = {"verbose", "return_predictions", "weights_only"}
        return {self._command: LightningCLI.subcommands()[self._command] | not_for_users}

    def add_default_arguments_to_parser(self, parser: Any) -> None:
        """Adds nothing, because the seed is among our settings."""

    def add_core_arguments_to_parser(self, parser: Any) -> None:
        parser.add_settings()
        self._settings_parser: SettingsParser = parser

    def parse_arguments(self, parser: Any, args: Any) -> None:
        # These three decide which defaults the other flags override, so they are read first.
        early, flags = _early_parser().parse_known_args(args[1:])
        configs = [read_config(name) for name in early.config]
        if early.protect:
            configs.append({"data": {"protect": early.protect}})
        # Lightning does not get to see the checkpoint, or it would load it in search of settings.
        self._checkpoint = early.ckpt_path or last_path("ckpt_path", configs)
        self._run_dir = early.run_dir or last_path("run_dir", configs)
        if self._command == "fit":
            self._stored = _without_appended(stored_settings(self._run_dir), flags)
        else:
            self._stored = self._settings_to_score_with()

        configs = [self._stored, *configs, {"run_dir": self._run_dir, "ckpt_path": None}]
        defaults = Namespace({self._command: self._settings_parser.parse_configs(configs)})
        self.config = parser.parse_args([self._command, *flags], defaults)
        self._given = self._settings_parser.settings_of(self.config[self._command])

    def _settings_to_score_with(self) -> Config:
        """Finds the run that --run_dir names or that --ckpt_path lies in, and returns its model and data settings."""
        if self._run_dir and not RunFolder(self._run_dir).is_run():
            raise InputError(f"{self._run_dir} is not a run: it has no run.json.")
        if not self._run_dir and self._checkpoint and (around := RunFolder.around(self._checkpoint)):
            self._run_dir = str(around)
        return {key: value for key, value in stored_settings(self._run_dir).items() if key in ("model", "data")}

    def instantiate_classes(self) -> None:
        """Builds nothing yet. The model depends on a corpus or a checkpoint, so each subcommand builds its own."""
        self.config_init, self.model, self.datamodule = self.config, None, None
        self.trainer = Trainer  # type: ignore[assignment]  # Lightning only checks that it has the subcommand

    def fit(self, **_: Any) -> None:
        if self._checkpoint:
            raise InputError(
                "fit takes no --ckpt_path. To resume, run the same command with the same --run_dir. "
                "To train on from a checkpoint, use --model.init_from."
            )
        inherited_dir = os.environ.get(_RUN_DIR_VARIABLE) if "LOCAL_RANK" in os.environ else None
        run = choose_folder(self._run_dir or inherited_dir, self._given)
        os.environ[_RUN_DIR_VARIABLE] = str(run)
        try:
            fit_run(run, self._given)
        except Interrupted as interruption:
            resuming = self._argv if self._run_dir else [*self._argv, "--run_dir", str(run)]
            log.info("Interrupted. To resume:\n  %s", command_line("transloom", *resuming))
            sys.exit(interruption.exit_status)

    def validate(self, **_: Any) -> None:
        self._print_scores("validation")

    def test(self, **_: Any) -> None:
        self._print_scores("test")

    def predict(self, **_: Any) -> None:
        sys.stdout.writelines(f"{line}\n" for line in self._scoring().translations())

    def _print_scores(self, split: str) -> None:
        if scores := self._scoring().scores(split):
            print(describe_scores(scores, prefix=f"{split} "))

    def _scoring(self) -> Scoring:
        parser = self._settings_parser
        stored = parser.settings_of(parser.parse_configs([self._stored]))
        return Scoring(RunFolder(self._run_dir) if self._run_dir else None, self._checkpoint, stored, self._given)


def _early_parser() -> argparse.ArgumentParser:
    parser = PlainParser(prog="transloom fit", add_help=False)
    parser.add_argument("-c", "--config", action="append", default=[])
    parser.add_argument("--run_dir")
    parser.add_argument("--ckpt_path")
    # jsonargparse would read a regular expression as YAML, and keep only the last of several.
    parser.add_argument("--data.protect", dest="protect", action="append")
    return parser


def _without_appended(stored: Config, flags: list[str]) -> Config:
    """Leaves out the lists that a flag appends to, as in --trainer.callbacks+=Mine, or they would hold it twice."""
    appended = {flag.removeprefix("--").partition("+")[0] for flag in flags if "+" in flag}
    return with_values({}, {name: value for name, value in by_name(stored).items() if name not in appended})
