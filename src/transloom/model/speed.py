"""Faster ways to the same attention. A first reading can skip this file."""

import torch
import torch.nn.functional as F
from torch import Tensor

MIN_FUSED_CPU_LENGTH = 48
VECTOR_WIDTH = 16


def fused_attention_pays(queries: Tensor) -> bool:
    """torch has one kernel for the whole formula, which stores no weights. On a CPU it wins only on long inputs."""
    return queries.device.type != "cpu" or queries.size(2) >= MIN_FUSED_CPU_LENGTH


def softmax(scores: Tensor) -> Tensor:
    """Over the last dimension. A CPU takes three times as long over rows that do not fill a vector register."""
    length = scores.size(-1)
    if length >= VECTOR_WIDTH or scores.device.type != "cpu":
        return scores.softmax(dim=-1)
    return F.pad(scores, (0, VECTOR_WIDTH - length), value=-torch.inf).softmax(dim=-1)[..., :length]
