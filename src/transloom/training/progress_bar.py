"""One bar for the whole run, on standard error. Lightning's own bars write to standard output."""

from typing import Any

from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.callbacks import ProgressBar

from transloom.common.progress import progress_bar

from .monitor import Monitor
from .schedule import Schedule


class RunProgressBar(ProgressBar):
    def __init__(self, schedule: Schedule, monitor: Monitor) -> None:
        super().__init__()
        self._schedule, self._monitor = schedule, monitor
        self._enabled = True
        self._bar = progress_bar(disable=True)

    def disable(self) -> None:
        self._enabled = False

    def enable(self) -> None:
        self._enabled = True

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        self._bar = progress_bar(
            total=1.0,
            initial=self._share_of_time(trainer),
            bar_format="Training {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}",
            miniters=0,
            smoothing=0,
            disable=not self._enabled,
        )

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        status = f"epoch {trainer.current_epoch + 1}, step {trainer.global_step}"
        if latest := self._monitor.latest:
            status += f", loss {latest['train/loss']:.2f}, {latest['train/tokens_per_second']:,.0f} tokens/s"
        self._bar.set_postfix_str(status, refresh=False)
        self._bar.update(min(self._share_of_time(trainer), 1 - 1e-9) - self._bar.n)

    def _share_of_time(self, trainer: Trainer) -> float:
        return self._schedule.progress(self._schedule.in_mean_steps(trainer.global_step))

    def on_train_end(self, *_: Any) -> None:
        self._bar.close()

    def on_exception(self, *_: Any) -> None:
        self._bar.close()
