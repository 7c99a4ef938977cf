"""The key-value cache, in which the decoder keeps its work between steps, so that a step computes only its new token.

The layers know only the two protocols here. `generate()` and our own search each bring a cache that follows them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import torch
from torch import Tensor
from transformers import EncoderDecoderCache

from .masks import causal_mask

KeysAndValues = tuple[Tensor, Tensor]  # each (batch, heads, length, d_k)


class LayerCache(Protocol):
    """The keys and values of one decoder layer."""

    def extend_target(self, keys: Tensor, values: Tensor) -> KeysAndValues:
        """Adds the keys and values of the newest target tokens, and returns those of all the target tokens so far."""

    def stored_source(self) -> KeysAndValues | None:
        """Returns the keys and values of the source, which never change, or None before they have been stored."""

    def store_source(self, keys: Tensor, values: Tensor) -> None: ...


class DecoderCache(Protocol):
    """The caches of all the decoder's layers. It knows how many tokens have gone before."""

    @property
    def layers(self) -> Sequence[LayerCache]: ...

    def positions_and_mask(self, count: int, device: torch.device) -> tuple[Tensor, Tensor]:
        """Returns the positions of `count` new tokens, (1, count), and a mask of the tokens that each may attend to."""


class GenerateCache:
    """A `DecoderCache` over the cache object that transformers' `generate()` owns."""

    def __init__(self, cache: EncoderDecoderCache, layer_count: int) -> None:
        if not isinstance(cache, EncoderDecoderCache) or cache.is_compileable:
            raise ValueError(
                "This model needs a cache that grows, an EncoderDecoderCache of two DynamicCaches, and cannot use a "
                "static cache. Leave out cache_implementation and cache, and generate() makes the right one."
            )
        self._cache = cache
        self.layers = [_GenerateLayerCache(cache, index) for index in range(layer_count)]

    def positions_and_mask(self, count: int, device: torch.device) -> tuple[Tensor, Tensor]:
        earlier = int(self._cache.get_seq_length())
        return torch.arange(earlier, earlier + count, device=device)[None], causal_mask(count, earlier, device)


@dataclass
class _GenerateLayerCache:
    cache: EncoderDecoderCache
    index: int

    def extend_target(self, keys: Tensor, values: Tensor) -> KeysAndValues:
        return self.cache.self_attention_cache.update(keys, values, self.index)

    def stored_source(self) -> KeysAndValues | None:
        if not self.cache.is_updated.get(self.index):
            return None
        stored: Any = self.cache.cross_attention_cache.layers[self.index]
        return stored.keys, stored.values

    def store_source(self, keys: Tensor, values: Tensor) -> None:
        self.cache.cross_attention_cache.update(keys, values, self.index)
        self.cache.is_updated[self.index] = True
