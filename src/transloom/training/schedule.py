"""The learning rate through a run, whether its budget is in epochs, steps or minutes."""

import math
import time
from collections import deque
from statistics import median_low
from typing import Any

from lightning.pytorch import Callback, LightningModule, Trainer
from torch.optim import Optimizer

from transloom.data.settings import DataSettings

from .agreement import highest_of_any_process
from .settings import ModelSettings


def warmup_hold_decay(progress: float, warmup_fraction: float, decay_fraction: float) -> float:
    """The share of the peak rate at `progress`, which runs from 0 to 1."""
    rise = progress / warmup_fraction if warmup_fraction else 1.0
    fall = (1 - progress) / decay_fraction if decay_fraction else 1.0
    return max(0.0, min(rise, 1.0, fall))


def inverse_sqrt(step: int, warmup_steps: int) -> float:
    """The paper's equation 3, as a share of its peak, (d_model * warmup_steps)**-0.5. Steps count from 1."""
    return min(step / warmup_steps, math.sqrt(warmup_steps / step))


class Schedule(Callback):
    """Sets each update's learning rate, and stops the run when its time is spent."""

    def __init__(self, settings: ModelSettings, data: DataSettings, max_seconds: float | None) -> None:
        self._settings, self._data, self.max_seconds = settings, data, max_seconds
        self.total_steps = math.inf
        self.seconds = 0.0  # of training and validation, over all the processes that this run has been
        self._started = 0.0
        self._step_seconds: deque[float] = deque(maxlen=9)

    def progress(self, steps: float) -> float:
        """Of whichever budget is nearer its end."""
        return min(1.0, max(steps / self.total_steps, self.seconds / (self.max_seconds or math.inf)))

    def in_mean_steps(self, steps: int) -> float:
        """How long the first `steps` take, in the run's mean steps. One that shows each pair twice takes double."""
        if not self._data.consistency or self.total_steps == math.inf:
            return steps
        single = self._data.reverse_fraction
        return (steps + max(0.0, steps - single * self.total_steps)) / (2 - single)

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        self._started = time.monotonic() - self.seconds
        if trainer.estimated_stepping_batches > 0:
            self.total_steps = trainer.estimated_stepping_batches

    def on_before_optimizer_step(self, trainer: Trainer, module: LightningModule, optimizer: Optimizer) -> None:
        previous, self.seconds = self.seconds, time.monotonic() - self._started
        if self.max_seconds:
            [self.seconds] = highest_of_any_process(self.seconds * trainer.is_global_zero)  # the first one's clock
            # The median, because a few steps also hold a validation or a save.
            self._step_seconds.append(self.seconds - previous)
            trainer.should_stop |= self.seconds + 2 * median_low(self._step_seconds) >= self.max_seconds
        settings = self._settings
        if settings.schedule == "inverse_sqrt":
            share = inverse_sqrt(trainer.global_step + 1, settings.warmup_steps)
        else:
            # The middle of the step, so that neither the first step nor the last has a rate of zero.
            progress = self.progress(trainer.global_step + 0.5)
            share = warmup_hold_decay(progress, settings.warmup_fraction, settings.decay_fraction)
        for group in optimizer.param_groups:
            group["lr"] = settings.learning_rate * share

    def state_dict(self) -> dict[str, Any]:
        return {"seconds": self.seconds}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.seconds = state_dict["seconds"]
