"""A stepper for variants of the model. It is slower than `CachedStepper`, and assumes only what `generate()` does."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor
from transformers import DynamicCache, EncoderDecoderCache
from transformers.modeling_outputs import BaseModelOutput

from transloom.data.batching import pad
from transloom.model import TransloomForConditionalGeneration


class ForwardStepper:
    """A stepper that calls the model's own `forward`, with transformers' cache and a row of the batch for each beam."""

    def __init__(self, model: TransloomForConditionalGeneration) -> None:
        self.model, self.device = model, model.device

    def start(self, sources: Sequence[Sequence[int]]) -> None:
        source = pad(sources, self.model.config.pad_token_id).to(self.device)
        self._source_mask = source != self.model.config.pad_token_id
        self._memory = self.model.encoder(source, self._source_mask).last_hidden_state
        self._cache = EncoderDecoderCache(DynamicCache(), DynamicCache())
        self._beam_count = 1

    def step(self, tokens: Tensor) -> Tensor:
        logits = self.model(
            encoder_outputs=BaseModelOutput(self._memory),
            attention_mask=self._source_mask,
            decoder_input_ids=tokens.reshape(-1, 1),
            cache=self._cache,
        ).logits
        return logits.float().log_softmax(dim=-1).view(*tokens.shape, -1)

    def reorder(self, sentences: Tensor, parents: Tensor) -> None:
        rows: Any = (sentences[:, None] * self._beam_count + parents).flatten()
        self._memory, self._source_mask = self._memory[rows], self._source_mask[rows]
        self._cache.reorder_cache(rows)
        self._beam_count = parents.size(1)
