"""Which weights are a run's best: those of one of its validations, their running average, or its base model's."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
from lightning.pytorch import Callback, LightningModule, Trainer
from torch import Tensor

from transloom.evaluation.scores import scores_to_log
from transloom.storage.run_folder import RunFolder

from ..monitor import Monitor, log_metrics

log = logging.getLogger(__name__)


class WeightAverage(Callback):
    """A running average of the weights, in place of the paper's mean of the last checkpoints (section 6.1).

    It covers about the last `fraction` of the steps so far: step t counts in proportion to t ** (1 / fraction - 1). So
    it needs no planned length, and is as good after an early stop as at the end of the budget.
    """

    def __init__(self, fraction: float) -> None:
        self._fraction = fraction
        self._steps = 0
        self.weights: list[Tensor] = []

    @torch.no_grad()
    def on_train_batch_end(self, trainer: Trainer, module: LightningModule, *_: Any) -> None:
        if not self._fraction or trainer.global_step == self._steps:  # gradients are still being accumulated
            return
        self._steps = trainer.global_step
        current: list[Tensor] = list(module.parameters())
        if self.weights:
            self.weights = [mean.to(module.device) for mean in self.weights]  # a checkpoint gives them on the CPU
        else:
            self.weights = [weight.clone() for weight in current]
        torch._foreach_lerp_(self.weights, current, 1 / (1 + self._fraction * (self._steps - 1)))

    @contextmanager
    def applied(self, module: LightningModule) -> Iterator[None]:
        """Within this context the module has the averaged weights."""
        trained = [weight.data for weight in module.parameters()]
        for weight, mean in zip(module.parameters(), self.weights, strict=True):
            weight.data = mean.to(weight.device)
        try:
            yield
        finally:
            for weight, data in zip(module.parameters(), trained, strict=True):
                weight.data = data

    def state_dict(self) -> dict[str, Any]:
        return {"steps": self._steps, "weights": self.weights}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._steps, self.weights = state_dict["steps"], state_dict["weights"]


class Validation(NamedTuple):
    scores: dict[str, Any]
    is_best: bool  # whether no other weights of the run have scored higher


class Selection(Callback):
    """Keeps the best validation score so far, and stops the run early when it no longer improves.

    The base model's weights and the averaged ones are in the module only for a moment, so it saves those itself.

    Attributes:
        latest: The validation of the module's present weights, if they have had one. `Checkpointer` clears it.
        training_done: Whether the last update has been made.
    """

    def __init__(
        self, run: RunFolder, monitor: Monitor, average: WeightAverage, patience: float, base_handicap: float | None
    ) -> None:
        self._run, self._monitor, self._average = run, monitor, average
        self._patience, self._base_handicap = patience, base_handicap
        self._best_merit: list[float] | None = None
        self._validations_since_best, self._stopped_early = 0, False
        self.latest: Validation | None = None
        self.training_done = False

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        if not self._run.best.exists():  # the user may have deleted a damaged one
            self._best_merit = None
        if self._base_handicap is not None:
            scores = self._validate(trainer, module, "validation").scores
            self._best_merit = [scores["bleu"] - self._base_handicap, -scores["loss"]]
            trainer.save_checkpoint(self._run.best, weights_only=False)
            self._monitor.restart_clock()

    def on_validation_end(self, trainer: Trainer, module: Any) -> None:
        if trainer.sanity_checking:
            return
        self._record(trainer, "validation", module.assessment.scores)
        if self._validations_since_best >= self._patience:
            log.info("Stopping early: no new best in %d validations.", self._validations_since_best)
            trainer.should_stop = self._stopped_early = True

    def on_train_end(self, trainer: Trainer, module: LightningModule) -> None:
        """Gives the last weights and their average each a chance to be the best."""
        self._monitor.log_window(trainer)
        last = self.latest or self._validate(trainer, module, "validation")
        self.training_done = True
        if self._average.weights:
            with self._average.applied(module):
                if self._validate(trainer, module, "averaged").is_best:
                    trainer.save_checkpoint(self._run.best, weights_only=False)
                    last = last._replace(is_best=False)
        self.latest = last

    def _validate(self, trainer: Any, module: Any, name: str) -> Validation:
        """Validates outside Lightning's loop, where the module cannot log its scores itself."""
        scores = module.assess(trainer.datamodule.val_dataloader()).scores
        log_metrics(trainer, scores_to_log(name, scores))
        return self._record(trainer, name, scores)

    def _record(self, trainer: Trainer, name: str, scores: dict[str, Any]) -> Validation:
        merit = [scores["bleu"], -scores["loss"]]  # the loss decides while BLEU is still 0
        is_best = self._best_merit is None or merit > self._best_merit
        if is_best:
            self._best_merit, self._validations_since_best = merit, 0
        else:
            self._validations_since_best += 1
        log.info(
            "Epoch %.3g, step %d%s: validation loss %.3f, BLEU %.2f%s",
            self._monitor.epoch,
            trainer.global_step,
            ", averaged weights" if name == "averaged" else "",
            scores["loss"],
            scores["bleu"],
            " (best)" if is_best else "",
        )
        if by_direction := scores.get("directions"):
            log.info("  %s", ", ".join(f"{direction} {own['bleu']:.2f}" for direction, own in by_direction.items()))
        self.latest = Validation(scores, is_best)
        return self.latest

    def state_dict(self) -> dict[str, Any]:
        return {
            "best": self._best_merit,
            "validations_since_best": self._validations_since_best,
            "stopped_early": self._stopped_early,  # only the run's last checkpoint can have this true
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._best_merit, self._validations_since_best = state_dict["best"], state_dict["validations_since_best"]
