"""What a decoder layer keeps between steps, so that a step computes only its own new position."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from torch import Tensor
from transformers import EncoderDecoderCache

KeysAndValues = tuple[Tensor, Tensor]  # each (batch, heads, length, d_k)


class LayerCache(Protocol):
    @property
    def length(self) -> int:
        """How many target positions it holds."""

    def extend_target(self, keys: Tensor, values: Tensor) -> KeysAndValues:
        """Adds the newest target positions, and returns all of them."""

    def source(self, project: Callable[[], KeysAndValues]) -> KeysAndValues:
        """The source's keys and values. They never change, so `project` is called only the first time."""


@dataclass
class GenerateCache:
    """One layer's view of the cache that `generate()` owns."""

    cache: EncoderDecoderCache
    layer: int

    @property
    def length(self) -> int:
        return int(self.cache.get_seq_length(self.layer))

    def extend_target(self, keys: Tensor, values: Tensor) -> KeysAndValues:
        return self.cache.self_attention_cache.update(keys, values, self.layer)

    def source(self, project: Callable[[], KeysAndValues]) -> KeysAndValues:
        if not self.cache.is_updated.get(self.layer):
            self.cache.cross_attention_cache.update(*project(), self.layer)
            self.cache.is_updated[self.layer] = True
        stored: Any = self.cache.cross_attention_cache.layers[self.layer]
        return stored.keys, stored.values
