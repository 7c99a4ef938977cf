"""Multi-head attention (section 3.2)."""

import math

import torch.nn.functional as F
from torch import Tensor, nn

from .cache import KeysAndValues, LayerCache
from .config import TransloomConfig
from .speed import fused_attention_pays, scaled_and_masked, softmax

Attended = tuple[Tensor, Tensor | None]  # the result, and the weights, which may be left out unless they are needed


def attend(queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None, need_weights: bool) -> Attended:
    """softmax(Q K^T / sqrt(d_k)) V, the paper's equation 1.

    Takes (batch, heads, queries or keys, d_k). Returns the mixed values, (batch, heads, queries, d_k),
    and the weights, (batch, heads, queries, keys).
    """
    if not need_weights and fused_attention_pays(queries):
        return F.scaled_dot_product_attention(queries, keys, values, mask), None
    scores = scaled_and_masked(queries @ keys.mT, 1 / math.sqrt(queries.size(-1)), mask)
    weights = softmax(scores)
    return weights @ values, weights


def split_heads(x: Tensor, heads: int, parts: int = 1) -> list[Tensor]:
    """(batch, length, parts * d_model) -> for each part, (batch, heads, length, d_k)"""
    return [part.transpose(1, 2).contiguous() for part in x.unflatten(-1, (parts, heads, -1)).unbind(2)]


def join_heads(x: Tensor) -> Tensor:
    """(batch, heads, length, d_k) -> (batch, length, d_model)"""
    return x.transpose(1, 2).flatten(2)


class SelfAttention(nn.Module):
    """A sequence looks at itself: all of it in the encoder, and only its past in the decoder."""

    def __init__(self, config: TransloomConfig) -> None:
        super().__init__()
        self.heads = config.num_heads
        self.query_key_value = nn.Linear(config.d_model, 3 * config.d_model, bias=config.bias)
        self.output = nn.Linear(config.d_model, config.d_model, bias=config.bias)

    def forward(self, x: Tensor, mask: Tensor | None, cache: LayerCache | None, need_weights: bool) -> Attended:
        """(batch, length, d_model) -> the same shape, and the attention weights"""
        queries, keys, values = split_heads(self.query_key_value(x), self.heads, parts=3)
        if cache is not None:
            keys, values = cache.extend_target(keys, values)
        mixed, weights = attend(queries, keys, values, mask, need_weights)
        return self.output(join_heads(mixed)), weights


class CrossAttention(nn.Module):
    """The target looks at the source: queries come from the decoder, keys and values from the encoder."""

    def __init__(self, config: TransloomConfig) -> None:
        super().__init__()
        self.heads = config.num_heads
        self.query = nn.Linear(config.d_model, config.d_model, bias=config.bias)
        self.key_value = nn.Linear(config.d_model, 2 * config.d_model, bias=config.bias)
        self.output = nn.Linear(config.d_model, config.d_model, bias=config.bias)

    def forward(
        self, x: Tensor, memory: Tensor, mask: Tensor | None, cache: LayerCache | None, need_weights: bool
    ) -> Attended:
        """`x` is (batch, target, d_model), and `memory`, the encoder's output, is (batch, source, d_model)."""
        stored = cache.stored_source() if cache else None
        keys, values = stored or self.project(memory)
        if cache and not stored:
            cache.store_source(keys, values)
        [queries] = split_heads(self.query(x), self.heads)
        mixed, weights = attend(queries, keys, values, mask, need_weights)
        return self.output(join_heads(mixed)), weights

    def project(self, memory: Tensor) -> KeysAndValues:
        keys, values = split_heads(self.key_value(memory), self.heads, parts=2)
        return keys, values
