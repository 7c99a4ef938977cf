"""How much of a run's budget is spent, whether that budget is in epochs, steps or time."""

import math
import time
from collections import deque
from statistics import median_low
from typing import Any

from lightning.pytorch import Callback, LightningModule, Trainer
from torch.optim import Optimizer

from .hardware import highest_of_any_process


def total_steps(trainer: Trainer) -> float:
    """Returns the number of updates that a run will make, or infinity if only time limits it."""
    steps = trainer.estimated_stepping_batches
    return steps if steps > 0 else math.inf


def run_progress(trainer: Trainer, steps: float) -> float:
    """Returns the fraction of the run that is done after so many updates: by steps or by time, whichever is larger."""
    progress = steps / total_steps(trainer)
    for callback in trainer.callbacks:  # type: ignore[attr-defined]
        if isinstance(callback, Clock):
            progress = max(progress, callback.seconds / callback.max_seconds)
    return min(1.0, progress)


class Clock(Callback):
    """Counts the seconds of a run, and stops it just before they reach `max_seconds`.

    It stands in for Lightning's own `max_time`, whose clock each process reads for itself. The learning rate and the
    batches follow the time, so all processes must agree on it.
    """

    def __init__(self, max_seconds: float = math.inf) -> None:
        self.max_seconds = max_seconds
        self.seconds = 0.0  # of training and validation, including those before the run was resumed
        self._started = 0.0
        self._recent_step_seconds: deque[float] = deque(maxlen=9)

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        self._started = time.monotonic() - self.seconds

    def on_before_optimizer_step(self, trainer: Trainer, module: LightningModule, optimizer: Optimizer) -> None:
        previous_seconds = self.seconds
        self.seconds = time.monotonic() - self._started
        if self.max_seconds == math.inf:
            return
        [self.seconds] = highest_of_any_process(self.seconds if trainer.is_global_zero else 0.0)
        self._recent_step_seconds.append(self.seconds - previous_seconds)
        # The median is taken because a few steps also hold a validation or a save.
        if self.seconds + 2 * median_low(self._recent_step_seconds) >= self.max_seconds:
            trainer.should_stop = True

    def state_dict(self) -> dict[str, Any]:
        return {"seconds": self.seconds}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.seconds = state_dict["seconds"]
