"""Multi-head attention (section 3.2).

A `cache` keeps the keys and values of earlier tokens while translating (see `cache.py`). In training it is None.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .cache import LayerCache
from .config import TransloomConfig

MIN_FUSED_CPU_LENGTH = 48


def attend(
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    mask: Tensor | None,
    need_weights: bool,
    implementation: str | None = None,
) -> tuple[Tensor, Tensor | None]:
    """Scaled dot-product attention, the paper's equation 1: softmax(Q K^T / sqrt(d_k)) V.

    Each query gets a weighted mean of the values, in which a value counts for more the better its key fits the query.

    Args:
        queries: (batch, heads, queries, d_k)
        keys, values: (batch, heads, keys, d_k)
        mask: True where a query may attend to a key.
        need_weights: Whether the caller wants the weights. If not, they may be None.
        implementation: "eager" is the formula as it is written here, and "sdpa" is torch's one kernel for all of it.
            None takes the faster.

    Returns:
        The weighted means, (batch, heads, queries, d_k), and the weights, (batch, heads, queries, keys).
    """
    if implementation is None:
        implementation = "sdpa" if fused_attention_is_faster(queries) else "eager"
    if implementation == "sdpa" and not need_weights:
        return F.scaled_dot_product_attention(queries, keys, values, mask), None

    d_k = queries.size(-1)
    scores = queries @ keys.transpose(-2, -1) / math.sqrt(d_k)
    if mask is not None:
        # The paper masks with -inf. The lowest finite number gets a weight of 0 too, and unlike -inf it gives no NaN
        # for a query whose keys are all masked.
        scores = scores.masked_fill(~mask, torch.finfo(scores.dtype).min)
    weights = scores.softmax(dim=-1)
    return weights @ values, weights


def fused_attention_is_faster(queries: Tensor) -> bool:
    """Whether torch's kernel beats the written formula. On a CPU it does so only for long inputs in 32 bits."""
    return not queries.is_cpu or (queries.size(-2) >= MIN_FUSED_CPU_LENGTH and queries.dtype == torch.float32)


def split_heads(x: Tensor, heads: int) -> Tensor:
    """Cuts each vector into a piece for each head: (batch, length, d_model) becomes (batch, heads, length, d_k)."""
    return x.unflatten(-1, (heads, -1)).transpose(1, 2)


def join_heads(x: Tensor) -> Tensor:
    """Concatenates the heads' pieces again: (batch, heads, length, d_k) becomes (batch, length, d_model)."""
    return x.transpose(1, 2).flatten(2)


class MultiHeadAttention(nn.Module):
    """Several attentions side by side, each on its own d_k numbers, so that each can look for something else.

    The two subclasses differ in where their queries, keys and values come from. In both, the heads' small projection
    matrices stand side by side in one linear layer.
    """

    output: nn.Linear  # the paper's W^O

    def __init__(self, config: TransloomConfig) -> None:
        super().__init__()
        self.config, self.heads = config, config.num_heads

    def attend_and_join(
        self, queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None, need_weights: bool
    ) -> tuple[Tensor, Tensor | None]:
        """Returns Concat(head_1, ..., head_h) W^O, (batch, queries, d_model), and the attention weights."""
        head_outputs, weights = attend(queries, keys, values, mask, need_weights, self.config._attn_implementation)
        return self.output(join_heads(head_outputs)), weights


class SelfAttention(MultiHeadAttention):
    """A sequence attends to itself: to all of itself in the encoder, and only to its past in the decoder."""

    def __init__(self, config: TransloomConfig) -> None:
        super().__init__(config)
        self.query_key_value = nn.Linear(config.d_model, 3 * config.d_model, bias=config.bias)
        self.output = nn.Linear(config.d_model, config.d_model, bias=config.bias)

    def forward(
        self,
        x: Tensor,
        mask: Tensor | None,
        cache: LayerCache | None,
        need_weights: bool,
        positions: Tensor | None = None,
    ) -> tuple[Tensor, Tensor | None]:
        """Takes (batch, length, d_model), and returns the same shape and the attention weights.

        The paper's attention does not use the tokens' `positions`, (batch or 1, length), since `x` already holds them.
        They are here for variants, such as rotary positions.
        """
        queries, keys, values = (split_heads(part, self.heads) for part in self.query_key_value(x).chunk(3, dim=-1))
        if cache is not None:
            keys, values = cache.extend_target(keys, values)
        return self.attend_and_join(queries, keys, values, mask, need_weights)


class CrossAttention(MultiHeadAttention):
    """The target attends to the source: the queries come from the decoder, and the keys and values from the encoder."""

    def __init__(self, config: TransloomConfig) -> None:
        super().__init__(config)
        self.query = nn.Linear(config.d_model, config.d_model, bias=config.bias)
        self.key_value = nn.Linear(config.d_model, 2 * config.d_model, bias=config.bias)
        self.output = nn.Linear(config.d_model, config.d_model, bias=config.bias)

    def forward(
        self, x: Tensor, memory: Tensor, mask: Tensor | None, cache: LayerCache | None, need_weights: bool
    ) -> tuple[Tensor, Tensor | None]:
        """Takes (batch, target, d_model), and returns the same shape and the attention weights.

        `memory` is the encoder's output, (batch, source, d_model).
        """
        stored = None if cache is None else cache.stored_source()
        if stored is None:
            keys, values = (split_heads(part, self.heads) for part in self.key_value(memory).chunk(2, dim=-1))
            if cache is not None:
                cache.store_source(keys, values)
        else:
            keys, values = stored
        queries = split_heads(self.query(x), self.heads)
        return self.attend_and_join(queries, keys, values, mask, need_weights)
