"""Several models as one. They make different mistakes, so the mean of their predictions is better than any of them."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from .beam_search import Stepper


def log_mean(logprobs: Sequence[Tensor]) -> Tensor:
    """Takes each model's log-probabilities, and returns the logarithm of their mean probability."""
    total = logprobs[0]
    for others in logprobs[1:]:
        total = torch.logaddexp(total, others)
    return total - math.log(len(logprobs))


class EnsembleStepper:
    """A stepper that gives the same tokens to the steppers of several models, which must share a vocabulary."""

    def __init__(self, members: Sequence[Stepper]) -> None:
        self._members, self.device = members, members[0].device

    def start(self, sources: Sequence[Sequence[int]]) -> None:
        for member in self._members:
            member.start(sources)

    def step(self, tokens: Tensor) -> Tensor:
        return log_mean([member.step(tokens) for member in self._members])

    def reorder(self, sentences: Tensor, parents: Tensor) -> None:
        for member in self._members:
            member.reorder(sentences, parents)
