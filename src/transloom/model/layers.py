"""The layers that the encoder and the decoder are stacks of (sections 3.1 and 3.3).

A `GradientCheckpointingLayer` is an `nn.Module` that, on request, saves memory by running again in the backward pass.
"""

import torch.nn.functional as F
from torch import Tensor, nn
from transformers.modeling_layers import GradientCheckpointingLayer

from .attention import CrossAttention, SelfAttention
from .cache import LayerCache
from .config import TransloomConfig
from .dropout import Dropout


class FeedForward(nn.Module):
    """The paper's equation 2, max(0, x W1 + b1) W2 + b2. It works on each position by itself.

    max(0, x) is ReLU. The config may name a smooth relative of it instead: GELU or swish.
    """

    def __init__(self, config: TransloomConfig) -> None:
        super().__init__()
        self.expand = nn.Linear(config.d_model, config.d_ff, bias=config.bias)
        self.activation = {"relu": F.relu_, "gelu": F.gelu, "swish": F.silu}[config.activation]
        self.contract = nn.Linear(config.d_ff, config.d_model, bias=config.bias)

    def forward(self, x: Tensor) -> Tensor:
        return self.contract(self.activation(self.expand(x)))


class Residual(nn.Module):
    """The "Add & Norm" around a sublayer. The sublayer reads `x`, and its result is added back to `x`.

    post-norm: LayerNorm(x + sublayer(x))        pre-norm: x + sublayer(LayerNorm(x))
    """

    def __init__(self, config: TransloomConfig) -> None:
        super().__init__()
        self.pre_norm = config.norm == "pre"
        self.norm = nn.LayerNorm(config.d_model, bias=config.bias)
        self.dropout = Dropout(config.dropout)

    def read(self, x: Tensor) -> Tensor:
        """Returns the sublayer's input."""
        return self.norm(x) if self.pre_norm else x

    def add(self, x: Tensor, update: Tensor) -> Tensor:
        """Returns `x` with the sublayer's output added to it."""
        x = x + self.dropout(update)
        return x if self.pre_norm else self.norm(x)


class EncoderLayer(GradientCheckpointingLayer):
    """Self-attention, in which the source's tokens exchange information, and then the feed-forward network."""

    def __init__(self, config: TransloomConfig) -> None:
        super().__init__()
        self.self_attention = SelfAttention(config)
        self.self_residual = Residual(config)
        self.feed_forward = FeedForward(config)
        self.feed_forward_residual = Residual(config)

    def forward(
        self, x: Tensor, mask: Tensor | None, need_weights: bool, positions: Tensor | None = None
    ) -> tuple[Tensor, Tensor | None]:
        """Takes (batch, source, d_model), and returns the same shape and the attention weights."""
        update, weights = self.self_attention(
            self.self_residual.read(x), mask, cache=None, need_weights=need_weights, positions=positions
        )
        x = self.self_residual.add(x, update)

        update = self.feed_forward(self.feed_forward_residual.read(x))
        x = self.feed_forward_residual.add(x, update)
        return x, weights


class DecoderLayer(GradientCheckpointingLayer):
    """Self-attention over the target so far, cross-attention to the source, and then the feed-forward network."""

    def __init__(self, config: TransloomConfig) -> None:
        super().__init__()
        self.self_attention = SelfAttention(config)
        self.self_residual = Residual(config)
        self.cross_attention = CrossAttention(config)
        self.cross_residual = Residual(config)
        self.feed_forward = FeedForward(config)
        self.feed_forward_residual = Residual(config)

    def forward(
        self,
        x: Tensor,
        mask: Tensor,
        memory: Tensor,
        memory_mask: Tensor | None,
        cache: LayerCache | None,
        need_weights: bool,
        positions: Tensor | None = None,
    ) -> tuple[Tensor, Tensor | None, Tensor | None]:
        """Takes (batch, target, d_model), and returns the same shape and the weights of both attentions.

        `memory` is the encoder's output, (batch, source, d_model).
        """
        update, self_weights = self.self_attention(self.self_residual.read(x), mask, cache, need_weights, positions)
        x = self.self_residual.add(x, update)

        update, cross_weights = self.cross_attention(
            self.cross_residual.read(x), memory, memory_mask, cache, need_weights
        )
        x = self.cross_residual.add(x, update)

        update = self.feed_forward(self.feed_forward_residual.read(x))
        x = self.feed_forward_residual.add(x, update)
        return x, self_weights, cross_weights
