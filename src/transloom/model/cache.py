"""What the decoder keeps between steps, so that a step computes only its own new position."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import torch
from torch import Tensor
from transformers import EncoderDecoderCache

from .masks import causal_mask

KeysAndValues = tuple[Tensor, Tensor]  # each (batch, heads, length, d_k)


class LayerCache(Protocol):
    def extend_target(self, keys: Tensor, values: Tensor) -> KeysAndValues:
        """Adds the newest target tokens, and returns all of them."""

    def source(self, project: Callable[[], KeysAndValues]) -> KeysAndValues:
        """The source's keys and values. They never change, so `project` is called only the first time."""


class DecoderCache(Protocol):
    @property
    def layers(self) -> Sequence[LayerCache]: ...

    def place(self, count: int, device: torch.device) -> tuple[Tensor, Tensor]:
        """The positions of `count` new tokens, and the mask of what each may see."""


class GenerateCache:
    """Our view of the cache that `generate()` owns."""

    def __init__(self, cache: EncoderDecoderCache, layers: int) -> None:
        self._cache, self.layers = cache, [_GenerateLayer(cache, layer) for layer in range(layers)]

    def place(self, count: int, device: torch.device) -> tuple[Tensor, Tensor]:
        earlier = int(self._cache.get_seq_length())
        return torch.arange(earlier, earlier + count, device=device), causal_mask(count, earlier, device)


@dataclass
class _GenerateLayer:
    cache: EncoderDecoderCache
    layer: int

    def extend_target(self, keys: Tensor, values: Tensor) -> KeysAndValues:
        return self.cache.self_attention_cache.update(keys, values, self.layer)

    def source(self, project: Callable[[], KeysAndValues]) -> KeysAndValues:
        if not self.cache.is_updated.get(self.layer):
            self.cache.cross_attention_cache.update(*project(), self.layer)
            self.cache.is_updated[self.layer] = True
        stored: Any = self.cache.cross_attention_cache.layers[self.layer]
        return stored.keys, stored.values
