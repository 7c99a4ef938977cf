"""Dropout (section 5.4), with a cheaper mask on a CPU."""

from functools import lru_cache

import torch
from torch import Tensor, nn

MASK_STARTS = 2**20


class Dropout(nn.Dropout):
    """Like `nn.Dropout`, which on a CPU spends longer drawing random numbers than a linear layer takes.

    Here the mask is a stretch of one long random tape, and only the place where it starts is drawn each time.
    """

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or self.p == 0 or x.device.type != "cpu":
            return super().forward(x)
        start = int(torch.randint(MASK_STARTS, ()))
        tape = _mask_tape(self.p, MASK_STARTS + 2 ** x.numel().bit_length(), x.dtype)
        return x * tape[start : start + x.numel()].view(x.shape)


@lru_cache(maxsize=16)
@torch.inference_mode(False)
def _mask_tape(rate: float, length: int, dtype: torch.dtype) -> Tensor:
    """Each value is 0 with probability `rate`, and otherwise 1 / (1 - rate), which keeps the mean."""
    kept = torch.rand(length, generator=torch.Generator().manual_seed(0)) >= rate
    return (kept / (1 - rate)).to(dtype)
