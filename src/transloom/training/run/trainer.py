"""Making Lightning's Trainer from a run's settings, and refusing the settings that would spoil a run."""

import logging
import os
import warnings
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

import torch
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.callbacks import ProgressBar, Timer
from lightning.pytorch.loggers import Logger
from lightning.pytorch.profilers import Profiler
from lightning.pytorch.utilities.exceptions import MisconfigurationException

from transloom.common.errors import InputError, setting
from transloom.search.devices import default_device

from ..automatic import Budget
from ..hardware import fastest_precision
from .parsing import SettingsParser

PRECISIONS = ("32", "32-true", "bf16", "bf16-mixed", "16", "16-mixed")


class Process(NamedTuple):
    """Where this process of a run works."""

    device: torch.device
    is_first: bool  # only the first process writes files and prints
    starts_others: bool  # whether Lightning would start further processes from this one
    world_size: int  # the number of processes in the run


class TrainerObjects(NamedTuple):
    """What a caller in Python has given the Trainer as objects. They are no settings, so a run does not store them."""

    callbacks: Sequence[Callback] = ()
    loggers: Sequence[Logger] = ()
    profiler: Profiler | None = None


def find_process(settings: dict[str, Any]) -> Process:
    """Asks Lightning where a Trainer with these settings would run. A wrong one is so refused before any work."""
    trial = build_trainer(settings | {"callbacks": None, "logger": False, "profiler": None})
    strategy: Any = trial.strategy
    starts_others = strategy.launcher is not None and not strategy.cluster_environment.creates_processes_externally
    return Process(strategy.root_device, trial.is_global_zero, starts_others, trial.num_devices * trial.num_nodes)


def budget_of(settings: dict[str, Any]) -> Budget:
    """Returns the limits that the Trainer's settings give. Lightning writes -1 for no limit."""
    seconds = None
    if settings["max_time"] is not None:
        with suppress(MisconfigurationException):
            seconds = Timer(_instantiate({"max_time": settings["max_time"]})["max_time"]).time_remaining()
        if not seconds or seconds <= 0:
            raise InputError(f"{setting('trainer.max_time')} must be above 0, and have the form DD:HH:MM:SS.")
    return Budget(settings["max_epochs"], settings["max_steps"] if settings["max_steps"] > 0 else None, seconds)


def precision_for(settings: dict[str, Any], device: torch.device, d_model: int) -> str | int | None:
    """Returns the user's precision, or else the fastest. A plugin may bring its own, so with plugins none is chosen."""
    if settings["precision"] is not None or settings["plugins"]:
        return settings["precision"]
    return fastest_precision(device, d_model)


def build_trainer(
    settings: dict[str, Any],
    objects: TrainerObjects | None = None,
    callbacks: Sequence[Callback] = (),
    loggers: Sequence[Logger] = (),
    plugins: Sequence[Any] = (),
    **overrides: Any,
) -> Trainer:
    """Returns a Trainer with the user's settings and objects, and our callbacks, loggers and plugins beside those."""
    objects = objects or TrainerObjects()
    _refuse_harmful(settings)
    try:
        arguments = _instantiate(settings)
        if arguments["accelerator"] == "auto":
            arguments["accelerator"] = default_device().type
        if arguments["logger"] in (True, None):  # Lightning's own choice of logger
            arguments["logger"] = Trainer(accelerator="cpu", default_root_dir=arguments["default_root_dir"]).loggers
        users_callbacks = [*as_list(arguments["callbacks"]), *objects.callbacks]
        if any(isinstance(callback, ProgressBar) for callback in users_callbacks):  # Lightning allows only one
            callbacks = [callback for callback in callbacks if not isinstance(callback, ProgressBar)]
            overrides["enable_progress_bar"] = True
        arguments["callbacks"] = [*callbacks, *users_callbacks]
        arguments["logger"] = [*as_list(arguments["logger"]), *objects.loggers, *loggers]
        arguments["profiler"] = objects.profiler or arguments["profiler"]
        arguments["plugins"] = [*as_list(arguments["plugins"]), *plugins]
        arguments["max_time"] = None  # `Clock` keeps the time
        arguments["use_distributed_sampler"] = False  # the batches are shared out already
        if arguments["max_epochs"] is None:
            arguments["max_epochs"] = -1  # no limit, where Lightning's default would be 1,000
        if isinstance(arguments["val_check_interval"], int) and arguments["check_val_every_n_epoch"] == 1:
            arguments["check_val_every_n_epoch"] = None  # the count then goes on across epochs, and may exceed one
        trainer = Trainer(**arguments | overrides)
    except (ValueError, TypeError, MisconfigurationException) as error:
        raise InputError(f"A {setting('trainer')} setting is wrong: {error}") from error
    _refuse_other_count_than_launched(trainer)
    return trainer


def _refuse_other_count_than_launched(trainer: Trainer) -> None:
    """With too few devices, several processes would each take themselves for the first."""
    if "LOCAL_WORLD_SIZE" in os.environ:  # torchrun or srun has started this process
        launched, wanted = int(os.environ["WORLD_SIZE"]), trainer.num_devices * trainer.num_nodes
        if launched != wanted:
            raise InputError(
                f"{launched} processes were started, but {setting('trainer.devices')} and "
                f"{setting('trainer.num_nodes')} come to {wanted}. Leave them out, or start {wanted}."
            )


def _instantiate(settings: dict[str, Any]) -> dict[str, Any]:
    """Returns the Trainer's arguments, with an object in place of each class that is given by its path."""
    parser = _trainer_parser()
    return dict(vars(parser.instantiate(parser.parse_object({"trainer": settings})).trainer))


@cache
def _trainer_parser() -> SettingsParser:
    parser = SettingsParser()
    parser.add_lightning_class_args(Trainer, "trainer")
    return parser


def as_list(argument: Any) -> list[Any]:
    """Lightning takes one object, several or none."""
    if not argument:
        return []
    return list(argument) if isinstance(argument, list | tuple) else [argument]


def _refuse_harmful(settings: dict[str, Any]) -> None:
    """Refuses the settings that would leave a run without weights to export, or with a half-made update."""

    def refusal(name: str, reason: str) -> InputError:
        return InputError(f"{setting(f'trainer.{name}')} {reason}")

    for name in ("max_epochs", "max_steps", "limit_train_batches"):
        if settings[name] == 0:
            raise refusal(name, "0 would train nothing.")
    for name in ("val_check_interval", "check_val_every_n_epoch", "log_every_n_steps"):
        if isinstance(settings[name], int | float) and settings[name] <= 0:
            raise refusal(name, "must be above 0.")
    if (settings["gradient_clip_val"] or 0) < 0:
        raise refusal("gradient_clip_val", "must not be below 0.")
    if settings["precision"] is not None and str(settings["precision"]) not in PRECISIONS:
        raise refusal("precision", "is 32, bf16-mixed or 16-mixed, because weights are kept in 32 bits.")
    if settings["barebones"]:
        raise refusal("barebones", "cannot be true, because a run needs its logs and its checkpoints.")
    if settings["enable_checkpointing"] is False:
        raise refusal("enable_checkpointing", "cannot be false, because a run exports its best checkpoint.")
    accumulation = settings["accumulate_grad_batches"]
    if accumulation < 1:
        raise refusal("accumulate_grad_batches", f"must be at least 1, not {accumulation}.")
    for name in ("val_check_interval", "limit_train_batches"):
        if isinstance(settings[name], int) and settings[name] % accumulation:
            raise refusal(name, f"counts micro-batches, so it must be a multiple of {accumulation}.")


def quieten_lightning() -> None:
    """Hides Lightning's notes on the hardware, and its warnings about things that we do on purpose."""
    for name in ("lightning", "lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    logging.getLogger("lightning.pytorch.profilers").setLevel(logging.INFO)  # a profiler's report is such a note
    for message in (
        "You requested to overfit",
        "LightningCLI's args parameter",
        "The number of training batches",
        "It is recommended to use `self.log",
        ".*LeafSpec",
        "The `srun` command is available",
        "GPU available but not used",
        "The AccumulateGrad node's stream",
    ):
        warnings.filterwarnings("ignore", message=message)
