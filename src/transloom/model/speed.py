"""Faster ways to the same attention. A first reading can skip this file."""

import torch
import torch.nn.functional as F
from torch import Tensor

MIN_FUSED_CPU_LENGTH = 48
REGISTER_BYTES = 64


def fused_attention_pays(queries: Tensor) -> bool:
    """torch has one kernel for the whole formula, which stores no weights. On a CPU it wins on long 32-bit inputs."""
    return not queries.is_cpu or (queries.size(2) >= MIN_FUSED_CPU_LENGTH and queries.dtype == torch.float32)


def scaled_and_masked(scores: Tensor, scale: float, mask: Tensor | None) -> Tensor:
    """`scores * scale`, and the lowest number where `mask` is False. As one sum, it passes over the scores once."""
    if mask is None:
        return scores * scale
    # Not -inf, so that a row of nothing but padding gives no NaN.
    penalty = (~mask).to(scores.dtype) * (torch.finfo(scores.dtype).min / 2)
    return torch.add(penalty, scores, alpha=scale)


def softmax(scores: Tensor) -> Tensor:
    """Over the last dimension. A CPU takes three times as long over rows that do not fill a vector register."""
    length, width = scores.size(-1), REGISTER_BYTES // scores.element_size()
    if length >= width or not scores.is_cpu:
        return scores.softmax(dim=-1)
    return F.pad(scores, (0, width - length), value=-torch.inf).softmax(dim=-1)[..., :length]
