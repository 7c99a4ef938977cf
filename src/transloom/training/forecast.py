"""How long a run will take, told as soon as its first steps show it."""

import logging
import time
from typing import Any

from lightning.pytorch import Callback, Trainer
from tqdm import tqdm

from .schedule import Schedule

log = logging.getLogger(__name__)

UNTIMED_STEPS, TIMED_STEPS = 3, 15  # the first ones are slow, as memory is claimed


class Forecast(Callback):
    def __init__(self, schedule: Schedule) -> None:
        self._schedule = schedule
        self._ends: dict[int, float] = {}  # of this process's first steps

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        if len(self._ends) > UNTIMED_STEPS + TIMED_STEPS or trainer.global_step in self._ends:
            return
        self._ends[trainer.global_step] = time.monotonic()
        if len(self._ends) > UNTIMED_STEPS + TIMED_STEPS:
            schedule, ends = self._schedule, list(self._ends.values())
            before, done = (schedule.in_mean_steps(trainer.global_step - back) for back in (TIMED_STEPS, 0))
            seconds = (schedule.total_steps - done) * (ends[-1] - ends[UNTIMED_STEPS]) / (done - before)
            if schedule.max_seconds:
                seconds = min(seconds, schedule.max_seconds - schedule.seconds)
            if seconds < float("inf"):
                log.info("Expected time: %s, and that of validation.", tqdm.format_interval(max(0, seconds)))
