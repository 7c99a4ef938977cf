"""Dropout (section 5.4), which keeps the model from relying on any one of its features."""

from functools import lru_cache

import torch
from torch import Tensor, nn

TAPE_STARTS = 2**20  # the number of places at which a mask may begin in the tape


def dropout(x: Tensor, rate: float, generator: torch.Generator | None = None) -> Tensor:
    """Sets each element to 0 with probability `rate`, and scales the others up so that the mean stays the same."""
    is_kept = torch.rand(x.shape, generator=generator) >= rate
    return x * is_kept / (1 - rate)


class Dropout(nn.Dropout):
    """Applies dropout in training, and nothing otherwise. It uses a faster twin of `dropout` on each kind of device."""

    def forward(self, x: Tensor) -> Tensor:
        if self.training and self.p > 0 and x.is_cpu:
            return dropout_from_tape(x, self.p)
        return super().forward(x)


def dropout_from_tape(x: Tensor, rate: float) -> Tensor:
    """Applies dropout with a single random draw. On a CPU, a draw for each element costs more than a layer.

    The tape is one very long dropout mask, which is made once. Each call draws a place in it, and takes the numbers
    from there on as its own mask.
    """
    # The length is rounded up, so that a few tapes serve inputs of every size.
    tape = _tape(rate, TAPE_STARTS + 2 ** x.numel().bit_length(), x.dtype)
    start = int(torch.randint(TAPE_STARTS, ()))
    return x * tape[start : start + x.numel()].view(x.shape)


@lru_cache(maxsize=16)
@torch.inference_mode(False)  # a tape that was first made during inference could not be used in training
def _tape(rate: float, length: int, dtype: torch.dtype) -> Tensor:
    return dropout(torch.ones(length), rate, torch.Generator().manual_seed(0)).to(dtype)
