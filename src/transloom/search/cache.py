"""The key-value cache of our own beam search.

A sentence is one row of the batch, and its beams stand side by side in that row, all at the same position. So they
share one copy of the source's keys. Their own keys never move when the beams change places: each beam only has a
mask that shows it its ancestors.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from transloom.model.cache import KeysAndValues

from .scratch import scratch


def select_beams(rows: Tensor, beams: Tensor) -> Tensor:
    """`rows[i, beams[i, j]]` at [i, j], for rows of (sentences, beams, length)."""
    return rows.gather(1, beams[:, :, None].expand(-1, -1, rows.size(2)))


class BeamCache:
    def __init__(self, layers: int, sentences: int, expected_tokens: int, device: torch.device) -> None:
        self.layers = [_Layer(expected_tokens) for _ in range(layers)]
        self._position = 0
        self._ancestors = torch.empty(sentences, 1, 0, dtype=torch.bool, device=device)  # (sentences, beams, tokens)

    def place(self, count: int, device: torch.device) -> tuple[Tensor, Tensor]:
        itself = torch.eye(count, dtype=torch.bool, device=device).expand(len(self._ancestors), -1, -1)
        self._ancestors = torch.cat([self._ancestors, itself], dim=2)
        self._position += 1
        return torch.full((1,), self._position - 1, device=device), self._ancestors[:, None]

    def continue_from(self, parents: Tensor) -> None:
        """Beam j of sentence i takes over the past of that sentence's beam `parents[i, j]`."""
        self._ancestors = select_beams(self._ancestors, parents)

    def keep(self, sentences: Tensor) -> None:
        """Row i becomes what row `sentences[i]` was. Only rows that change places are copied."""
        self._ancestors = self._ancestors[sentences]
        moved = (sentences != torch.arange(len(sentences), device=sentences.device)).nonzero()[:, 0]
        for layer in self.layers:
            layer.keep(len(sentences), moved, sentences[moved])


class _Layer:
    def __init__(self, expected_tokens: int) -> None:
        self._room, self._used = expected_tokens, 0
        # Keys and values, each (sentences, heads, tokens, d_k).
        self._target: list[Tensor] = []
        self._source: list[Tensor] = []

    def extend_target(self, keys: Tensor, values: Tensor) -> KeysAndValues:
        sentences, heads, added, d_k = keys.shape
        start, self._used = self._used, self._used + added
        if not self._target or self._used > self._room:
            self._room = max(self._room, 2 * self._used)
            smaller, self._target = self._target, [scratch(keys, sentences, heads, self._room, d_k) for _ in range(2)]
            for stored, old in zip(self._target, smaller, strict=False):
                stored[:, :, :start] = old[:, :, :start]
        all_keys, all_values = (stored[:, :, : self._used] for stored in self._target)
        all_keys[:, :, start:], all_values[:, :, start:] = keys, values
        return all_keys, all_values

    def source(self, project: Callable[[], KeysAndValues]) -> KeysAndValues:
        if not self._source:
            keys, values = project()
            # Every step multiplies by the keys' transpose, which is faster if it lies so in memory.
            self._source = [keys.mT.contiguous().mT if keys.is_cpu else keys, values]
        return self._source[0], self._source[1]

    def keep(self, count: int, new_rows: Tensor, old_rows: Tensor) -> None:
        for stored in (*(part[:, :, : self._used] for part in self._target), *self._source):
            stored.index_copy_(0, new_rows, stored.index_select(0, old_rows))
        self._target, self._source = ([stored[:count] for stored in side] for side in (self._target, self._source))
