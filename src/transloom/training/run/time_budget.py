"""Turning `max_time` into a size of model and a number of steps, by timing a few real steps on this machine.

From then on the run follows its steps like any other, so it resumes exactly and can be repeated.
"""

import logging
import math
import time
from copy import deepcopy
from dataclasses import replace
from typing import Any, NamedTuple

from lightning.pytorch import Callback, Trainer
from lightning.pytorch.plugins.environments import LightningEnvironment
from tqdm import tqdm

from transloom.common.errors import setting
from transloom.data.batching import plan_epoch

from ..automatic import MAX_TIMED_EPOCHS, Budget
from ..datamodule import TranslationData
from ..module import TranslationModule
from ..settings import ARCHITECTURE
from ..start import Start
from .trainer import Process, budget_of, precision_for

log = logging.getLogger(__name__)

PLANNED_SHARE = 0.9  # of the time. The rest is for saving, logging, and steps that turn out slower
VALIDATION_SHARE = 0.05  # of the planned time, unless the user says when to validate
BACK_TRANSLATION_SHARE = 0.12  # of the planned time, at most, unless the user says how many lines
# A trial ends after this share of the time, within these bounds.
TRIAL_SHARE = 0.02
MIN_TRIAL_SECONDS, MAX_TRIAL_SECONDS = 1, 15
MIN_TRIAL_STEPS, MAX_TRIAL_STEPS = 3, 150

TrainerSettings = dict[str, Any]


class Pace(NamedTuple):
    """What a trial has found out about a model on this machine."""

    step_seconds: float
    validation_seconds: float
    translation_seconds: float  # to back-translate one line
    steps_in_an_epoch: int
    work_of_a_step: int  # its tokens, times the model's parameters


def fit_to_time(first_guess: Start, given: TrainerSettings, process: Process) -> tuple[Start, TrainerSettings]:
    """Returns the start that ends best within the Trainer's `max_time`, and the settings with steps in its place."""
    budget, has_gpu = budget_of(given), process.device.type == "cuda"
    assert budget.seconds
    planned_seconds = PLANNED_SHARE * budget.seconds
    trial_seconds = min(MAX_TRIAL_SECONDS, max(MIN_TRIAL_SECONDS, TRIAL_SHARE * budget.seconds))
    log.info("Timing a few steps, to see what fits into %s.", tqdm.format_interval(budget.seconds))

    # The pace of any model tells the size to take. The pace of that size then tells the steps.
    pace = time_steps(first_guess, given, process, trial_seconds)
    work = planned_seconds / pace.step_seconds * pace.work_of_a_step
    sized = first_guess.with_budget(budget._replace(work=work), has_gpu)
    if _size_of(sized) != _size_of(first_guess):
        pace = time_steps(sized, given, process, trial_seconds)

    trainer = _with_validation_interval(given, pace)
    lines, translating_seconds = _lines_to_back_translate(sized, pace, planned_seconds)
    seconds_of_a_step = pace.step_seconds + pace.validation_seconds / _steps_between_validations(trainer, pace)
    steps = _within_other_limits(max(1, int((planned_seconds - translating_seconds) / seconds_of_a_step)), budget, pace)
    epochs = steps / pace.steps_in_an_epoch
    log.info("The run gets %s, which is %.3g epochs.", setting("trainer.max_steps", steps), epochs)
    start = sized.with_budget(budget._replace(work=work, timed_epochs=epochs), has_gpu)
    start = replace(start, data=replace(start.data, max_monolingual=lines))
    return start, trainer | {"max_steps": steps, "max_time": None}


def _lines_to_back_translate(start: Start, pace: Pace, planned_seconds: float) -> tuple[int, float]:
    """Returns the most lines to take of each language's monolingual text, and the seconds that they will need."""
    mixture, lines = start.mixture, start.data.max_monolingual
    available = [len(mixture.monolingual[target]) for _, target in mixture.directions if target in mixture.monolingual]
    if available and start.given.data.max_monolingual is None:
        affordable = BACK_TRANSLATION_SHARE * planned_seconds / pace.translation_seconds / len(available)
        lines = min(lines, max(1, int(affordable)))
    return lines, sum(min(lines, count) for count in available) * pace.translation_seconds


def _size_of(start: Start) -> list[object]:
    """Returns the settings that auto may choose, and that decide how long a step takes."""
    return [start.data.vocab_size, start.data.batch_tokens, *(getattr(start.model, name) for name in ARCHITECTURE)]


def _within_other_limits(steps: int, budget: Budget, pace: Pace) -> int:
    """Returns the steps that the time allows, or fewer if another limit comes first. It then tells the user so."""
    limits = {}
    if budget.steps:
        limits[f"it has {setting('trainer.max_steps', budget.steps)}"] = budget.steps
    if max_epochs := budget.epoch_limit:
        limits[f"it has {setting('trainer.max_epochs', max_epochs)}"] = max_epochs * pace.steps_in_an_epoch
    if not (budget.steps or budget.epochs):
        limits[f"more than {MAX_TIMED_EPOCHS} epochs add little"] = MAX_TIMED_EPOCHS * pace.steps_in_an_epoch
    if not limits or steps <= min(limits.values()):
        return steps
    reason = min(limits, key=lambda reason: limits[reason])
    log.info("The run will end early, because %s.", reason)
    return limits[reason]


def _with_validation_interval(trainer: TrainerSettings, pace: Pace) -> TrainerSettings:
    """Returns the settings with as many validations as fit into their share of the time, unless the user has chosen."""
    if trainer["val_check_interval"] is not None or trainer["check_val_every_n_epoch"] != 1:
        return trainer
    steps = math.ceil(pace.validation_seconds / VALIDATION_SHARE / pace.step_seconds)
    return trainer | {"val_check_interval": steps * trainer["accumulate_grad_batches"]}


def _steps_between_validations(trainer: TrainerSettings, pace: Pace) -> float:
    interval = trainer["val_check_interval"]
    if isinstance(interval, int):
        return float(interval / trainer["accumulate_grad_batches"])
    share_of_epoch = interval if isinstance(interval, float) else 1.0
    return float(share_of_epoch * (trainer["check_val_every_n_epoch"] or 1) * pace.steps_in_an_epoch)


def time_steps(start: Start, settings: TrainerSettings, process: Process, seconds: float) -> Pace:
    """Trains a model for about so many seconds, in this process alone, and then throws it away."""
    start = replace(start, mixture=deepcopy(start.mixture))  # tokenizing drops pairs, which another vocabulary may keep
    pairs, held_out = start.tokenize(), start.held_out()
    network = start.build_network(pairs)
    # Each process does its share of an update. But processes on a CPU that are yet to start will share these cores.
    shares = 1 if process.device.type == "cpu" and process.starts_others else process.world_size
    share = replace(start.data, batch_tokens=math.ceil(start.data.batch_tokens / shares))
    stopwatch = _Stopwatch(seconds)
    trainer = Trainer(
        accelerator=process.device.type,
        devices=[process.device.index] if process.device.index else 1,
        plugins=[LightningEnvironment()],  # or it would look for the other processes of a cluster
        precision=precision_for(settings, process.device, start.model.d_model),  # type: ignore[arg-type]
        accumulate_grad_batches=settings["accumulate_grad_batches"],
        gradient_clip_val=settings["gradient_clip_val"],
        max_steps=MAX_TRIAL_STEPS,
        limit_val_batches=0,
        callbacks=[stopwatch],
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    module = TranslationModule.from_network(start.model, network, pairs.vocabulary, start.provenance())
    trainer.fit(module, datamodule=TranslationData.from_prepared(share, pairs.vocabulary, held_out, pairs))

    step_seconds, steps_in_an_epoch = stopwatch.step_seconds(), len(plan_epoch(pairs, start.data.batch_tokens, 0, 0))
    step_tokens = pairs.epoch_tokens() // steps_in_an_epoch
    # To validate a token costs about as much as to train on one for each beam, and for the loss. Saving takes a second.
    references = [target for split in held_out["validation"].values() for target in split.targets]
    validation_tokens = sum(map(len, pairs.vocabulary.encode(references, "target")))
    validation_seconds = 1 + (start.model.beam_size + 1) * validation_tokens / step_tokens * step_seconds
    # A greedy translation costs about as much as to train on it.
    translation_seconds = float(pairs.target_lengths.mean()) / step_tokens * step_seconds
    work = step_tokens * network.num_parameters()
    return Pace(step_seconds, validation_seconds, translation_seconds, steps_in_an_epoch, work)


class _Stopwatch(Callback):
    """Times each update, and stops the Trainer once it has seen enough of them."""

    def __init__(self, max_seconds: float) -> None:
        self._max_seconds = max_seconds
        self._times: list[float] = []

    def on_before_optimizer_step(self, trainer: Trainer, *_: Any) -> None:
        self._times.append(time.monotonic())
        if len(self._times) >= MIN_TRIAL_STEPS and self._times[-1] - self._times[0] >= self._max_seconds:
            trainer.should_stop = True

    def step_seconds(self) -> float:
        """Returns the mean time of a step. The first third is left out, since it claims memory and makes kernels."""
        times = self._times[len(self._times) // 3 :]
        return (times[-1] - times[0]) / (len(times) - 1)
