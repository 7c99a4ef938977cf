"""What training measures as it goes, for the logs, and to notice that it has diverged."""

import math
import time
from typing import Any

import torch
from lightning.pytorch import Callback, LightningModule, Trainer
from torch import Tensor

from transloom.common.errors import InputError, setting


def log_metrics(trainer: Trainer, metrics: dict[str, float]) -> None:
    """Logs at the number of updates so far, from any hook. Callbacks that watch a metric see these too."""
    trainer.callback_metrics.update(
        {name: torch.tensor(float(value)) for name, value in metrics.items() if "/" in name}
    )
    for logger in trainer.loggers:
        logger.log_metrics(metrics, step=trainer.global_step)


class Monitor(Callback):
    """Logs the loss, the learning rate and the speed, each over the window of steps since it last logged.

    The loss is summed on the device. It is read only to log or to save, because reading it waits for a GPU.
    """

    def __init__(self) -> None:
        self.latest: dict[str, float] = {}  # what was last logged
        self.epoch = 0.0  # with its fraction
        self._tokens_seen = 0
        self._window_loss, self._window_tokens = 0.0, 0  # since the last logging step
        self._unread_loss: Tensor | float = 0.0
        # The window's time and tokens again, but only those of this process, so without any from before it resumed.
        self._timed_seconds, self._timed_tokens = 0.0, 0
        self._batch_started = 0.0

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        self.restart_clock()

    def on_validation_start(self, trainer: Trainer, module: LightningModule) -> None:
        if trainer.state.fn == "fit" and not trainer.sanity_checking:
            self.log_window(trainer)

    def on_validation_end(self, trainer: Trainer, module: LightningModule) -> None:
        self.restart_clock()

    def restart_clock(self) -> None:
        """Leaves the time since the last batch, such as that of a validation, out of the training speed."""
        self._batch_started = time.perf_counter()

    def on_train_batch_end(self, trainer: Any, module: Any, outputs: Any, batch: Any, batch_idx: int) -> None:
        # Lightning hands on this process's share of the mean over the update's tokens, times the number of processes.
        self._unread_loss = self._unread_loss + outputs["loss"] * (batch["update_tokens"] / trainer.world_size)
        if (batch_idx + 1) % trainer.accumulate_grad_batches:  # the update is not complete yet
            return
        self._tokens_seen += batch["update_tokens"]
        self._window_tokens += batch["update_tokens"]
        self._timed_tokens += batch["update_tokens"]
        self._timed_seconds += time.perf_counter() - self._batch_started
        self.restart_clock()
        self.epoch = trainer.current_epoch + (batch_idx + 1) / trainer.num_training_batches
        if trainer.log_every_n_steps and trainer.global_step % trainer.log_every_n_steps == 0:
            self.log_window(trainer)

    def log_window(self, trainer: Trainer) -> None:
        self.check_finite(trainer)
        if not self._timed_tokens:
            return
        self.latest = {
            "epoch": self.epoch,
            "train/loss": self._window_loss / self._window_tokens,
            "train/learning_rate": trainer.optimizers[0].param_groups[0]["lr"],
            "train/tokens": self._tokens_seen,
            "train/tokens_per_second": self._timed_tokens / self._timed_seconds,
        }
        log_metrics(trainer, self.latest)
        trainer.progress_bar_metrics["train/loss"] = self.latest["train/loss"]
        self._window_loss, self._window_tokens = 0.0, 0
        self._timed_seconds, self._timed_tokens = 0.0, 0

    def check_finite(self, trainer: Trainer) -> None:
        """Reads the loss, and stops a run that has diverged. Every process must call it at the same step."""
        module = trainer.lightning_module
        unread = torch.as_tensor(self._unread_loss, device=module.device)
        self._unread_loss = 0.0
        self._window_loss += float(trainer.strategy.reduce(unread, reduce_op="sum"))
        # The latest update can spoil the weights before any loss shows it.
        weights_norm = torch.nn.utils.get_total_norm([weight.detach() for weight in module.parameters()])
        if not math.isfinite(self._window_loss + float(weights_norm)):
            raise InputError(
                f"Training diverged: by step {trainer.global_step} the loss or the weights were not finite, and those "
                f"weights were not saved. Start a new run with a lower {setting('model.learning_rate')}, a longer "
                f"warm-up, {setting('trainer.gradient_clip_val', 1)} or {setting('trainer.precision', 32)}."
            )

    def state_dict(self) -> dict[str, Any]:
        return {"tokens_seen": self._tokens_seen, "loss": self._window_loss, "tokens": self._window_tokens}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._tokens_seen = state_dict["tokens_seen"]
        self._window_loss, self._window_tokens = state_dict["loss"], state_dict["tokens"]
