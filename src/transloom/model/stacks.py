"""The encoder and the decoder: embeddings, then a stack of layers (the two halves of figure 1)."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn
from transformers.modeling_outputs import BaseModelOutput, BaseModelOutputWithPastAndCrossAttentions

from .cache import DecoderCache
from .config import TransloomConfig
from .embeddings import PositionalEncoding, TokenEmbedding
from .layers import DecoderLayer, EncoderLayer
from .masks import causal_mask, padding_mask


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

    def embed(self, input_ids: Tensor | None, inputs_embeds: Tensor | None) -> Tensor:
        if (input_ids is None) == (inputs_embeds is None):
            raise ValueError(f"The {type(self).__name__.lower()} takes either token ids or embeddings: give one.")
        return self.embedding(input_ids) if inputs_embeds is None else inputs_embeds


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
        x = self.positions(self.embed(input_ids, inputs_embeds))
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
        cache: DecoderCache | None = None,
        output_attentions: bool = False,
        output_hidden_states: bool = False,
    ) -> BaseModelOutputWithPastAndCrossAttentions:
        """(batch, target) ids -> (batch, target, d_model). With a `cache`, give only the new ids."""
        x = self.embed(input_ids, inputs_embeds)
        positions, mask = (
            cache.positions_and_mask(x.size(1), x.device) if cache else (None, causal_mask(x.size(1), 0, x.device))
        )
        x = self.positions(x, positions)
        if (real_targets := padding_mask(attention_mask)) is not None:
            mask = mask & real_targets
        memory_mask = padding_mask(source_mask)
        states: Any = ()
        attentions: Any = ()
        cross_attentions: Any = ()
        for index, layer in enumerate(self.layers):
            states += (x,) if output_hidden_states else ()
            its_cache = cache.layers[index] if cache else None
            x, self_weights, cross_weights = layer(x, mask, memory, memory_mask, its_cache, output_attentions)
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
