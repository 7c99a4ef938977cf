"""How long a run will take, told as soon as its first steps show it."""

import logging
import math
import time
from typing import Any

from lightning.pytorch import Callback, Trainer
from tqdm import tqdm

from transloom.data.settings import DataSettings

from .schedule import Schedule

log = logging.getLogger(__name__)

UNTIMED_STEPS, TIMED_STEPS = 3, 15  # the first ones are slow, as memory is claimed


class Forecast(Callback):
    def __init__(self, schedule: Schedule, data: DataSettings) -> None:
        self._schedule, self._data = schedule, data
        self._ends: dict[int, float] = {}  # of this process's first steps

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        if len(self._ends) > UNTIMED_STEPS + TIMED_STEPS or trainer.global_step in self._ends:
            return
        self._ends[trainer.global_step] = time.monotonic()
        if len(self._ends) > UNTIMED_STEPS + TIMED_STEPS:
            schedule, ends = self._schedule, list(self._ends.values())
            before, done = self._work(trainer.global_step - TIMED_STEPS), self._work(trainer.global_step)
            seconds = (self._work(schedule.total_steps) - done) / (done - before) * (ends[-1] - ends[UNTIMED_STEPS])
            if schedule.max_seconds:
                seconds = min(seconds, schedule.max_seconds - schedule.seconds)
            if seconds < math.inf:
                log.info("Expected time: %s, and that of validation.", tqdm.format_interval(max(0, seconds)))

    def _work(self, steps: float) -> float:
        """Of a run's first `steps`, those that show each pair twice count twice."""
        if not self._data.consistency or self._schedule.total_steps == math.inf:
            return steps
        return steps + max(0.0, steps - self._data.reverse_fraction * self._schedule.total_steps)
