"""From token ids to vectors that know their position (sections 3.4 and 3.5)."""

from typing import cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .config import TransloomConfig
from .dropout import Dropout


class TokenEmbedding(nn.Embedding):
    """Looks up a learned vector for each token id, and scales it so that the positions do not drown it out."""

    def __init__(self, config: TransloomConfig, vocab_size: int | None = None) -> None:
        super().__init__(vocab_size or config.vocab_size, config.d_model)
        self.scale = cast(float, config.embedding_scale)  # the config has replaced None
        # Checking the ids makes the CPU wait for a GPU to catch up, so a caller that trusts them may turn it off.
        self.check_ids = True

    def forward(self, ids: Tensor) -> Tensor:
        """Turns ids, (batch, length), into vectors, (batch, length, d_model)."""
        if self.check_ids:
            check_token_ids(ids, len(self.weight))
        return super().forward(ids) * self.scale


def token_positions(x: Tensor, attention_mask: Tensor | None = None) -> Tensor:
    """Returns the position of each vector of `x`, (batch or 1, length): the number of tokens before it.

    Padding, where `attention_mask` is 0, does not count. So a sentence starts at 0, on whichever side it is padded.
    """
    length = x.size(1)
    if attention_mask is None:
        return torch.arange(length, device=x.device)[None]
    is_token = attention_mask.long()
    tokens_before = is_token.cumsum(dim=1) - is_token
    return tokens_before[:, -length:]  # the mask also covers the tokens that are in a cache


def sinusoids(positions: Tensor, d_model: int) -> Tensor:
    """Returns a vector for each position, (..., d_model), made of waves whose wavelengths grow geometrically.

    Column 2i is sin(position / 10000^(2i / d_model)), and column 2i + 1 is the cosine of the same angle.
    """
    exponents = torch.arange(0, d_model, 2, device=positions.device) / d_model
    angles = positions[..., None] / 10000**exponents
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(-2)  # sines and cosines alternate


class PositionalEncoding(nn.Module):
    """Adds to each token's vector the sinusoids of its position. Without them, attention would not know word order.

    They are computed and not stored, so a sentence may have any length.
    """

    def __init__(self, config: TransloomConfig) -> None:
        super().__init__()
        self.dropout = Dropout(config.dropout)

    def forward(self, x: Tensor, positions: Tensor | None = None) -> Tensor:
        """Takes and returns (batch, length, d_model). The positions are 0, 1, 2 and so on, unless they are given."""
        if positions is None:
            positions = token_positions(x)
        d_model = x.size(-1)
        if len(positions) > 1 and positions.is_cpu:  # sines are slow there, so the rows of a batch share one table
            waves = F.embedding(positions, sinusoids(torch.arange(int(positions.max()) + 1), d_model))
        else:
            waves = sinusoids(positions, d_model)
        return self.dropout(x + waves.to(x.dtype))


def check_token_ids(ids: Tensor, vocab_size: int) -> None:
    """Names an id that lies outside the vocabulary. torch's own error would not, and on a GPU it ends the process."""
    is_outside = (ids < 0) | (ids >= vocab_size)
    if is_outside.any():
        raise ValueError(
            f"Token id {int(ids[is_outside][0])} is outside the vocabulary of {vocab_size} tokens "
            f"(ids 0 to {vocab_size - 1}). Use the tokenizer that was saved with this model."
        )
