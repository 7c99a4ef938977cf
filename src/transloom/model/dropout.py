"""Dropout (section 5.4), with a cheaper mask on a CPU."""

import torch
from torch import Tensor, nn

LEVELS = 2**16


class Dropout(nn.Dropout):
    """Like `nn.Dropout`, which on a CPU spends longer drawing random numbers than a linear layer takes.

    One 64-bit draw here decides four elements, so the rate is rounded down to a multiple of 1/65536.
    """

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or self.p == 0 or x.device.type != "cpu":
            return super().forward(x)
        draws = torch.empty((x.numel() + 3) // 4, dtype=torch.int64).random_(-(2**63), None)
        noise = draws.view(torch.int16)[: x.numel()].view(x.shape)
        dropped_levels = int(self.p * LEVELS)
        keep = noise >= dropped_levels - LEVELS // 2
        return x * keep.to(x.dtype).mul_(LEVELS / (LEVELS - dropped_levels))
