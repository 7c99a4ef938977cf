"""Telling the user how far a run is and how long it will take, on standard error."""

import logging
import math
import time
from typing import Any

from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import ProgressBar
from tqdm import tqdm

from transloom.common.progress import progress_bar
from transloom.data.settings import DataSettings

from ..budget import Clock, run_progress, total_steps
from ..monitor import Monitor

log = logging.getLogger(__name__)

WARM_UP_STEPS, TIMED_STEPS = 3, 15  # the first steps are slow, as memory is claimed


def work_done(trainer: Trainer, settings: DataSettings, steps: int) -> float:
    """Returns how long the first `steps` take, counted in average steps of the whole run.

    Steps differ only with the consistency loss, which doubles each step once the reverse direction has ended.
    """
    if not settings.consistency or total_steps(trainer) == math.inf:
        return steps
    doubled_steps = max(0.0, steps - settings.reverse_fraction * total_steps(trainer))
    average_cost = 2 - settings.reverse_fraction
    return (steps + doubled_steps) / average_cost


class Forecast(Callback):
    """Logs the time that the run still needs, once, as soon as its first steps show it."""

    def __init__(self, settings: DataSettings, clock: Clock) -> None:
        self._settings, self._clock = settings, clock
        self._end_times: dict[int, float] = {}  # of this process's first steps

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        step = trainer.global_step
        if len(self._end_times) > WARM_UP_STEPS + TIMED_STEPS or step in self._end_times:
            return
        self._end_times[step] = time.monotonic()
        if len(self._end_times) <= WARM_UP_STEPS + TIMED_STEPS:
            return
        timed_seconds = self._end_times[step] - self._end_times[step - TIMED_STEPS]
        done = work_done(trainer, self._settings, step)
        timed_work = done - work_done(trainer, self._settings, step - TIMED_STEPS)
        seconds_by_steps = (total_steps(trainer) - done) * timed_seconds / timed_work
        seconds = min(seconds_by_steps, self._clock.max_seconds - self._clock.seconds)
        if seconds < math.inf:
            log.info("Expected time: %s, and that of validation.", tqdm.format_interval(max(0, seconds)))


class RunProgressBar(ProgressBar):
    """One bar for the whole run. Lightning's own bars would write to standard output, which is for results."""

    def __init__(self, settings: DataSettings, monitor: Monitor) -> None:
        super().__init__()
        self._settings, self._monitor = settings, monitor
        self._is_enabled = True
        self._bar = progress_bar(disable=True)

    def disable(self) -> None:
        self._is_enabled = False

    def enable(self) -> None:
        self._is_enabled = True

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        self._bar = progress_bar(
            total=1.0,
            initial=self._fraction_of_time(trainer),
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
        self._bar.update(min(self._fraction_of_time(trainer), 1 - 1e-9) - self._bar.n)

    def _fraction_of_time(self, trainer: Trainer) -> float:
        return run_progress(trainer, work_done(trainer, self._settings, trainer.global_step))

    def on_train_end(self, *_: Any) -> None:
        self._bar.close()

    def on_exception(self, *_: Any) -> None:
        self._bar.close()
