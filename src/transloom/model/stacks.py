"""The encoder and the decoder: embeddings, then a stack of layers (the two halves of figure 1)."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn
from transformers.modeling_outputs import BaseModelOutput, BaseModelOutputWithPastAndCrossAttentions

from .attention import causal_mask, padding_mask
from .cache import LayerCache
from .config import TransloomConfig
from .embeddings import PositionalEncoding, TokenEmbedding
from .layers import DecoderLayer, EncoderLayer


class Stack(nn.Module):
    """What the two halves have in common."""

    main_input_name = "input_ids"

    def __init__(self, config: TransloomConfig, layers: Sequence[nn.Module]) -> None:
        super().__init__()
        self.embedding = TokenEmbedding(config)
        self.positions = PositionalEncoding(config)
        self.layers = nn.ModuleList(layers)
        # A post-norm layer ends in a norm already. A pre-norm stack needs one after its last layer.
        self.final_norm = nn.LayerNorm(config.d_model, bias=config.bias) if config.norm == "pre" else nn.Identity()

    def embed(self, input_ids: Tensor | None, inputs_embeds: Tensor | None, start: int = 0) -> Tensor:
        if (input_ids is None) == (inputs_embeds is None):
            raise ValueError(f"The {type(self).__name__.lower()} takes either token ids or embeddings: give one.")
        return self.positions(self.embedding(input_ids) if inputs_embeds is None else inputs_embeds, start)


class Encoder(Stack):
    def __init__(self, config: TransloomConfig) -> None:
        super().__init__(config, [EncoderLayer(config) for _ in range(config.encoder_layers)])

    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        inputs_embeds: Tensor | None = None,
        output_attentions: bool = False,
        output_hidden_states: bool = False,
        return_dict: bool = True,  # generate() passes it
    ) -> BaseModelOutput:
        """(batch, source) ids -> the memory, (batch, source, d_model)"""
        x = self.embed(input_ids, inputs_embeds)
        mask = padding_mask(attention_mask)
        states: Any = ()
        attentions: Any = ()
        for layer in self.layers:
            states += (x,) if output_hidden_states else ()
            x, weights = layer(x, mask, output_attentions)
            attentions += (weights,) if output_attentions else ()
        x = self.final_norm(x)
        states += (x,) if output_hidden_states else ()
        return BaseModelOutput(last_hidden_state=x, hidden_states=states or None, attentions=attentions or None)


class Decoder(Stack):
    def __init__(self, config: TransloomConfig) -> None:
        super().__init__(config, [DecoderLayer(config) for _ in range(config.decoder_layers)])

    def forward(
        self,
        input_ids: Tensor | None,
        memory: Tensor,
        source_mask: Tensor | None = None,
        attention_mask: Tensor | None = None,
        inputs_embeds: Tensor | None = None,
        caches: Sequence[LayerCache] | None = None,
        output_attentions: bool = False,
        output_hidden_states: bool = False,
    ) -> BaseModelOutputWithPastAndCrossAttentions:
        """(batch, target) ids -> (batch, target, d_model). With `caches`, one a layer, give only the new ids."""
        earlier = caches[0].length if caches else 0
        x = self.embed(input_ids, inputs_embeds, start=earlier)
        mask = causal_mask(x.size(1), earlier, x.device)
        if (real_targets := padding_mask(attention_mask)) is not None:
            mask = mask & real_targets
        memory_mask = padding_mask(source_mask)
        states: Any = ()
        attentions: Any = ()
        cross_attentions: Any = ()
        for index, layer in enumerate(self.layers):
            states += (x,) if output_hidden_states else ()
            cache = caches[index] if caches else None
            x, self_weights, cross_weights = layer(x, mask, memory, memory_mask, cache, output_attentions)
            attentions += (self_weights,) if output_attentions else ()
            cross_attentions += (cross_weights,) if output_attentions else ()
        x = self.final_norm(x)
        states += (x,) if output_hidden_states else ()
        return BaseModelOutputWithPastAndCrossAttentions(
            last_hidden_state=x,
            hidden_states=states or None,
            attentions=attentions or None,
            cross_attentions=cross_attentions or None,
        )
