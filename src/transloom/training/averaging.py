"""A running average of the weights, in place of the paper's mean of the last checkpoints (section 6.1)."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from lightning.pytorch import Callback, LightningModule, Trainer
from torch import Tensor


class WeightAverage(Callback):
    """Step t counts in proportion to about t**(1/fraction - 1), so the window grows with the run.

    It needs no planned length, and is as good after an early stop as at the end of the budget.
    """

    def __init__(self, fraction: float) -> None:
        self._fraction = fraction
        self._steps = 0
        self.weights: list[Tensor] = []

    @torch.no_grad()
    def on_train_batch_end(self, trainer: Trainer, module: LightningModule, *_: Any) -> None:
        if not self._fraction or trainer.global_step == self._steps:
            return
        self._steps = trainer.global_step
        current: list[Tensor] = list(module.parameters())
        self.weights = [mean.to(module.device) for mean in self.weights] or [weight.clone() for weight in current]
        torch._foreach_lerp_(self.weights, current, 1 / (1 + self._fraction * (self._steps - 1)))

    @contextmanager
    def applied(self, module: LightningModule) -> Iterator[None]:
        own = [weight.data for weight in module.parameters()]
        for weight, mean in zip(module.parameters(), self.weights, strict=True):
            weight.data = mean.to(weight.device)
        try:
            yield
        finally:
            for weight, data in zip(module.parameters(), own, strict=True):
                weight.data = data

    def state_dict(self) -> dict[str, Any]:
        return {"steps": self._steps, "weights": self.weights}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._steps, self.weights = state_dict["steps"], state_dict["weights"]
