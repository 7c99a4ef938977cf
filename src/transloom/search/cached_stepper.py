"""The fast twin of `PlainStepper`. It keeps each layer's keys and values, so a step computes only the newest tokens.

A sentence is one row of the batch, and its beams stand side by side in that row, all at the same position. So they
share one copy of the source's keys and values. Their own keys and values never move when beams change places. Each beam
has a mask instead, which lets it attend only to its ancestors.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from transloom.data.batching import pad
from transloom.model import TransloomForConditionalGeneration
from transloom.model.cache import KeysAndValues

from .products import OutputSoftmax, fastest_linear_layers

# The cache starts with room for a translation this much longer than the mean source, and grows if it must.
USUAL_EXTRA_TOKENS = 6


class CachedStepper:
    """A stepper with a key-value cache, for up to `beam_size` beams of each sentence."""

    def __init__(self, model: TransloomForConditionalGeneration, beam_size: int) -> None:
        self.model, self.device, self._beam_size = model, model.device, beam_size
        self._output = OutputSoftmax(model.output_projection.weight, model.output_projection.bias)

    def start(self, sources: Sequence[Sequence[int]]) -> None:
        config = self.model.config
        source = pad(sources, config.pad_token_id).to(self.device)
        self._source_mask = source != config.pad_token_id
        with fastest_linear_layers(self.model, rows=source.numel()):
            self._memory = self.model.encoder(source, self._source_mask).last_hidden_state
        usual_length = sum(map(len, sources)) // len(sources) + USUAL_EXTRA_TOKENS
        self._cache = BeamCache(config.decoder_layers, len(sources), self._beam_size * usual_length, self.device)
        # Every step writes its result here, because getting that much new memory each time is slow.
        self._logprobs = self._memory.new_empty(len(sources) * self._beam_size, config.vocab_size)

    def step(self, tokens: Tensor) -> Tensor:
        # After the first step the cache has all that is needed of the memory, so the memory is never reordered.
        with fastest_linear_layers(self.model, rows=tokens.numel()):
            hidden = self.model.decoder(tokens, self._memory, self._source_mask, cache=self._cache).last_hidden_state
        logprobs = self._logprobs[: tokens.numel()]
        self._output.write_logprobs(hidden.flatten(0, 1), out=logprobs)
        return logprobs.unflatten(0, tokens.shape)

    def reorder(self, sentences: Tensor, parents: Tensor) -> None:
        self._source_mask = self._source_mask[sentences]
        self._cache.reorder(sentences, parents)


class BeamCache:
    """The decoder's cache for a beam search. It is a `DecoderCache`."""

    def __init__(self, layer_count: int, sentence_count: int, expected_tokens: int, device: torch.device) -> None:
        self.layers = [_LayerCache(expected_tokens) for _ in range(layer_count)]
        self._position = 0
        # (sentences, beams, cached tokens): True where a cached token is one of the beam's own.
        self._ancestors = torch.empty(sentence_count, 1, 0, dtype=torch.bool, device=device)

    def positions_and_mask(self, count: int, device: torch.device) -> tuple[Tensor, Tensor]:
        # The new tokens are one for each beam. Each sees itself, but not the others.
        itself = torch.eye(count, dtype=torch.bool, device=device).expand(len(self._ancestors), -1, -1)
        self._ancestors = torch.cat([self._ancestors, itself], dim=2)
        positions = torch.full((1, count), self._position, device=device)
        self._position += 1
        return positions, self._ancestors[:, None]

    def reorder(self, sentences: Tensor, parents: Tensor) -> None:
        """See `Stepper.reorder`. Only the sentences that change rows are copied."""
        self._ancestors = self._ancestors[sentences[:, None], parents]
        moved_to = (sentences != torch.arange(len(sentences), device=sentences.device)).nonzero()[:, 0]
        for layer in self.layers:
            layer.keep_rows(len(sentences), sentences[moved_to], moved_to)


class _LayerCache:
    """One decoder layer's keys and values, each (sentences, heads, tokens, d_k). It is a `LayerCache`."""

    def __init__(self, expected_tokens: int) -> None:
        self._capacity, self._length = expected_tokens, 0
        self._target: KeysAndValues | None = None  # they have room for `_capacity` tokens, of which `_length` are used
        self._source: KeysAndValues | None = None

    def extend_target(self, keys: Tensor, values: Tensor) -> KeysAndValues:
        start, end = self._length, self._length + keys.size(2)
        if self._target is None or end > self._capacity:
            self._target = self._larger_target(keys, capacity=max(self._capacity, 2 * end))
        all_keys, all_values = self._target
        all_keys[:, :, start:end] = keys
        all_values[:, :, start:end] = values
        self._length = end
        return all_keys[:, :, :end], all_values[:, :, :end]

    def _larger_target(self, like: Tensor, capacity: int) -> KeysAndValues:
        self._capacity = capacity
        sentences, heads, _, d_k = like.shape
        larger = like.new_empty(sentences, heads, capacity, d_k), like.new_empty(sentences, heads, capacity, d_k)
        if self._target is not None:
            for new, old in zip(larger, self._target, strict=True):
                new[:, :, : self._length] = old[:, :, : self._length]
        return larger

    def stored_source(self) -> KeysAndValues | None:
        return self._source

    def store_source(self, keys: Tensor, values: Tensor) -> None:
        self._source = keys.contiguous(), values.contiguous()  # or else every step's product would copy them

    def keep_rows(self, count: int, moved_from: Tensor, moved_to: Tensor) -> None:
        """Copies some rows over others, and then keeps only the first `count`."""
        if self._target is None or self._source is None:
            return
        if len(moved_to):
            used_target = [stored[:, :, : self._length] for stored in self._target]
            for stored in [*used_target, *self._source]:
                stored.index_copy_(0, moved_to, stored.index_select(0, moved_from))
        self._target = self._target[0][:count], self._target[1][:count]
        self._source = self._source[0][:count], self._source[1][:count]
