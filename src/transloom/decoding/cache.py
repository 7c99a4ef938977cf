"""The key-value cache of our own beam search: allocated once, with one copy of each source for all its beams."""

from collections.abc import Callable

from torch import Tensor

from transloom.model.cache import KeysAndValues


class BeamCache:
    """One decoder layer's `LayerCache`. Its rows are the beams of sentence 0, then those of sentence 1, and so on."""

    def __init__(self, max_rows: int, max_length: int) -> None:
        self.length = 0
        self._max_rows, self._max_length = max_rows, max_length
        self._target: list[Tensor] = []  # keys and values, each (max_rows, heads, max_length, d_k)
        self._source: KeysAndValues | None = None

    def extend_target(self, keys: Tensor, values: Tensor) -> KeysAndValues:
        rows, heads, added, d_k = keys.shape
        if not self._target:
            self._target = [keys.new_empty(self._max_rows, heads, self._max_length, d_k) for _ in range(2)]
        self.length += added
        all_keys, all_values = (stored[:rows, :, : self.length] for stored in self._target)
        all_keys[:, :, -added:], all_values[:, :, -added:] = keys, values
        return all_keys, all_values

    def source(self, project: Callable[[], KeysAndValues]) -> KeysAndValues:
        if self._source is None:
            keys, values = project()
            self._source = keys.contiguous(), values.contiguous()
        return self._source

    def continue_from(self, parents: Tensor) -> None:
        """Row i takes over the past of row `parents[i]`."""
        for stored in self._target:
            past = stored[:, :, : self.length]
            past[: len(parents)] = past.index_select(0, parents)

    def keep_sources(self, sentences: Tensor) -> None:
        if self._source is not None:
            self._source = self._source[0][sentences], self._source[1][sentences]
