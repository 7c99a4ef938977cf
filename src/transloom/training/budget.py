"""How much of a run's budget is spent, whether that budget is in epochs, steps or time."""

import logging
import math
import time
from collections import deque
from statistics import median_low
from typing import Any

from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import Timer
from torch.optim import Optimizer

from .automatic import Budget
from .hardware import highest_of_any_process

log = logging.getLogger(__name__)


def budget_of_trainer(trainer: Trainer) -> Budget:
    """Returns the limits that a Trainer was made with. It keeps its `max_time` in a `Timer`."""
    seconds = None
    for callback in trainer.callbacks:  # type: ignore[attr-defined]
        if isinstance(callback, Timer) and (remaining := callback.time_remaining()) is not None:
            seconds = callback.time_elapsed() + remaining
    return Budget(trainer.max_epochs, trainer.max_steps if trainer.max_steps > 0 else None, seconds)


def total_steps(trainer: Trainer) -> float:
    """Returns the number of updates that a run will make, or infinity if only time limits it."""
    steps = trainer.estimated_stepping_batches
    return steps if steps > 0 else math.inf


def run_progress(trainer: Trainer, steps: float) -> float:
    """Returns the fraction of the run that is done after so many updates.

    `fit` turns a time budget into steps before it starts. A user's own Trainer cannot, so there the time counts too.
    """
    progress = steps / total_steps(trainer)
    for callback in trainer.callbacks:  # type: ignore[attr-defined]
        if isinstance(callback, Clock) and callback.paces_schedule:
            progress = max(progress, callback.seconds / callback.max_seconds)
    return min(1.0, progress)


class Clock(Callback):
    """Counts the seconds of a run, and stops it just before they reach `max_seconds`.

    It stands in for Lightning's own `Timer`, whose clock each process reads for itself, because all processes must
    agree on the time. With `paces_schedule`, the learning rate follows it.
    """

    def __init__(self, max_seconds: float = math.inf, paces_schedule: bool = False) -> None:
        self.max_seconds, self.paces_schedule = max_seconds, paces_schedule
        self.seconds = 0.0  # of training and validation, including those before the run was resumed
        self._started: float | None = None
        self._recent_step_seconds: deque[float] = deque(maxlen=9)

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        self._started = None

    def on_train_batch_start(self, *_: Any) -> None:
        if self._started is None:  # only now, so that scoring a base model does not pass for a very slow first step
            self._started = time.monotonic() - self.seconds

    def on_before_optimizer_step(self, trainer: Trainer, module: LightningModule, optimizer: Optimizer) -> None:
        assert self._started is not None
        previous_seconds = self.seconds
        self.seconds = time.monotonic() - self._started
        if self.max_seconds == math.inf:
            return
        # Every process takes the first one's time, since the others offer 0.
        [self.seconds] = highest_of_any_process(self.seconds if trainer.is_global_zero else 0.0)
        self._recent_step_seconds.append(self.seconds - previous_seconds)
        # Stop if two more steps would not fit: this one has yet to end, and the next would run whole. The median is
        # taken because a few steps also hold a validation or a save.
        if self.seconds + 2 * median_low(self._recent_step_seconds) >= self.max_seconds:
            if not self.paces_schedule and not trainer.should_stop:
                _warn_if_cut_short(trainer)
            trainer.should_stop = True

    def state_dict(self) -> dict[str, Any]:
        return {"seconds": self.seconds}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.seconds = state_dict["seconds"]


def _warn_if_cut_short(trainer: Trainer) -> None:
    steps_made, planned = trainer.global_step + 1, total_steps(trainer)
    if steps_made < planned:
        log.warning("The time is up after %d of %d steps, because they have become slower.", steps_made, planned)


class ValidateAtTheEnd(Callback):
    """Makes Lightning validate the last weights, also if the budget ends between two validations.

    Otherwise a callback that watches a score, such as `ModelCheckpoint`, would miss those weights, or get no score.
    """

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        self._every_n_epochs = trainer.check_val_every_n_epoch

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        if trainer.global_step >= total_steps(trainer):
            trainer.should_stop = True  # Lightning validates before it stops on request...
        if trainer.should_stop and self._every_n_epochs != 1:
            trainer.check_val_every_n_epoch = None  # ...but only in an epoch that is due for it

    def on_train_end(self, trainer: Trainer, module: LightningModule) -> None:
        trainer.check_val_every_n_epoch = self._every_n_epochs
