"""Where our Trainer differs from Lightning's defaults."""

import os
from typing import Any

from lightning.pytorch.callbacks import Timer

from transloom.common.errors import InputError

PRECISIONS = ("32", "32-true", "bf16", "bf16-mixed", "16", "16-mixed")


def trainer_defaults() -> dict[str, Any]:
    # torchrun says how many processes it has started. Otherwise one, however many GPUs there are.
    devices = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    nodes = int(os.environ["WORLD_SIZE"]) // devices if "LOCAL_WORLD_SIZE" in os.environ else 1
    return {
        "devices": devices,
        "num_nodes": nodes,
        "logger": False,  # the CSV and W&B logs are added to whatever is given here
        "enable_model_summary": False,
        "num_sanity_val_steps": 0,
        "log_every_n_steps": 20,
        "use_distributed_sampler": False,
    }


def trainer_overrides(given: dict[str, Any]) -> dict[str, Any]:
    """Refuses the settings that would leave a run without weights to export, or with a half-made update."""
    for name in ("max_epochs", "max_steps", "limit_train_batches"):
        if given[name] == 0:
            raise InputError(f"--trainer.{name} 0 would train nothing.")
    for name in ("val_check_interval", "check_val_every_n_epoch"):
        if isinstance(given[name], int | float) and given[name] <= 0:
            raise InputError(f"--trainer.{name} must be above 0.")
    if given["precision"] is not None and str(given["precision"]) not in PRECISIONS:
        raise InputError("Weights are kept in 32 bits, so --trainer.precision is 32, bf16-mixed or 16-mixed.")
    for name in ("fast_dev_run", "barebones", "overfit_batches"):
        if given[name]:
            raise InputError(f"--trainer.{name} is not supported. For a quick trial, use --trainer.max_steps 20.")
    if given["enable_checkpointing"] is False:
        raise InputError("A run exports its best checkpoint, so --trainer.enable_checkpointing cannot be false.")
    if (accumulation := given["accumulate_grad_batches"]) < 1:
        raise InputError(f"--trainer.accumulate_grad_batches must be at least 1, not {accumulation}.")
    for name in ("val_check_interval", "limit_train_batches"):
        if isinstance(given[name], int) and given[name] % accumulation:
            raise InputError(f"--trainer.{name} counts micro-batches, so it must be a multiple of {accumulation}.")
    # `Schedule` keeps the time, because the learning rate depends on it.
    overrides: dict[str, Any] = {"max_time": None, "use_distributed_sampler": False}
    if isinstance(given["val_check_interval"], int) and given["check_val_every_n_epoch"] == 1:
        overrides["check_val_every_n_epoch"] = None  # the count goes on across epochs, and so may exceed one
    if given["max_epochs"] is None:
        overrides["max_epochs"] = -1  # no limit, unless the rule chooses one
    return overrides


def max_seconds(max_time: Any) -> float | None:
    seconds = None if max_time is None else Timer(max_time).time_remaining()
    if seconds is not None and seconds <= 0:
        raise InputError("--trainer.max_time must be above 0. Its form is DD:HH:MM:SS.")
    return seconds
