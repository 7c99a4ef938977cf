"""Telling the user how far a run is and how long it will take, on standard error."""

import logging
import math
import time
from typing import Any

from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import ProgressBar
from tqdm import tqdm

from transloom.common.errors import setting
from transloom.common.progress import progress_bar

from ..budget import run_progress, total_steps
from ..monitor import Monitor

log = logging.getLogger(__name__)

WARM_UP_STEPS, TIMED_STEPS = 3, 15  # the first steps are slow, as memory is claimed


class Forecast(Callback):
    """Logs the time that the run still needs, once, as soon as its first steps show it.

    If we chose the run's length, it also says how to ask for another.
    """

    def __init__(self, chose_length: bool) -> None:
        self._chose_length = chose_length
        self._end_times: dict[int, float] = {}  # of this process's first steps

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        step = trainer.global_step
        if len(self._end_times) > WARM_UP_STEPS + TIMED_STEPS or step in self._end_times:
            return
        self._end_times[step] = time.monotonic()
        if len(self._end_times) <= WARM_UP_STEPS + TIMED_STEPS or total_steps(trainer) == math.inf:
            return
        step_seconds = (self._end_times[step] - self._end_times[step - TIMED_STEPS]) / TIMED_STEPS
        seconds = (total_steps(trainer) - step) * step_seconds
        log.info("Expected time: %s, and that of validation.", tqdm.format_interval(seconds))
        if self._chose_length:
            example = setting("trainer.max_time", "00:02:00:00")
            log.info("For a quicker model or a better one, give the time that you have. %s is two hours.", example)


class RunProgressBar(ProgressBar):
    """One bar for the whole run. Lightning's own bars would write to standard output, which is for results."""

    def __init__(self, monitor: Monitor) -> None:
        super().__init__()
        self._monitor = monitor
        self._is_enabled = True
        self._bar = progress_bar(disable=True)

    def disable(self) -> None:
        self._is_enabled = False

    def enable(self) -> None:
        self._is_enabled = True

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        self._bar = progress_bar(
            total=1.0,
            initial=run_progress(trainer, trainer.global_step),
            bar_format="Training {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}",
            miniters=0,
            smoothing=0,
            disable=not self._is_enabled,
        )

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        status = f"epoch {trainer.current_epoch + 1}, step {trainer.global_step}"
        if latest := self._monitor.latest:
            status += f", loss {latest['train/loss']:.2f}, {latest['train/tokens_per_second']:,.0f} tokens/s"
        self._bar.set_postfix_str(status, refresh=False)
        # It stays just under 1, because tqdm warns if rounding takes a bar past its total.
        self._bar.update(min(run_progress(trainer, trainer.global_step), 1 - 1e-9) - self._bar.n)

    def on_train_end(self, *_: Any) -> None:
        self._bar.close()

    def on_exception(self, *_: Any) -> None:
        self._bar.close()
