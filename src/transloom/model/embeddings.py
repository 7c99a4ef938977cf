"""From token ids to vectors that know their position (sections 3.4 and 3.5)."""

from typing import cast

import torch
from torch import Tensor, nn

from .config import TransloomConfig
from .dropout import Dropout


def check_token_ids(ids: Tensor, vocab_size: int) -> None:
    outside = (ids < 0) | (ids >= vocab_size)
    if outside.any():
        raise ValueError(
            f"Token id {int(ids[outside][0])} is outside the vocabulary of {vocab_size} tokens "
            f"(ids 0 to {vocab_size - 1}). Use the tokenizer that was saved with this model."
        )


class TokenEmbedding(nn.Embedding):
    """Looks up one row for each id, and scales it so that the positions do not drown it out."""

    def __init__(self, config: TransloomConfig) -> None:
        super().__init__(config.vocab_size, config.d_model)
        self.scale = cast(float, config.embedding_scale)  # the config has replaced None
        # The check waits for the GPU, so a caller that trusts its ids may turn it off.
        self.check_ids = True

    def forward(self, ids: Tensor) -> Tensor:
        """(batch, length) -> (batch, length, d_model)"""
        if self.check_ids:
            check_token_ids(ids, len(self.weight))
        return super().forward(ids) * self.scale


def sinusoids(positions: Tensor, d_model: int) -> Tensor:
    """(length,) -> (length, d_model). Columns 2i and 2i + 1 are sin and cos of position / 10000^(2i / d_model)."""
    exponents = torch.arange(0, d_model, 2, device=positions.device) / d_model
    angles = positions[:, None] / 10000**exponents
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)


class PositionalEncoding(nn.Module):
    """Adds each position's sinusoids. They are computed, not stored, so any length works."""

    def __init__(self, config: TransloomConfig) -> None:
        super().__init__()
        self.dropout = Dropout(config.dropout)

    def forward(self, x: Tensor, positions: Tensor | None = None) -> Tensor:
        """`x` is (batch, length, d_model). Its positions are 0, 1, 2 and so on, unless they are given."""
        _, length, d_model = x.shape
        positions = torch.arange(length, device=x.device) if positions is None else positions
        return self.dropout(x + sinusoids(positions, d_model).to(x.dtype))
