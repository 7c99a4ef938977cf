"""The encoder and the decoder: embeddings, then a stack of layers (the two halves of figure 1)."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn
from transformers.modeling_outputs import BaseModelOutput, BaseModelOutputWithPastAndCrossAttentions

from .cache import DecoderCache
from .config import TransloomConfig
from .embeddings import PositionalEncoding, TokenEmbedding, token_positions
from .layers import DecoderLayer, EncoderLayer
from .masks import causal_mask, padding_mask


class Stack(nn.Module):
    """What the encoder and the decoder both have: embeddings, positions, layers and a final norm."""

    main_input_name = "input_ids"

    def __init__(self, config: TransloomConfig, layers: Sequence[nn.Module], vocab_size: int | None = None) -> None:
        super().__init__()
        self.embedding = TokenEmbedding(config, vocab_size)
        self.positions = PositionalEncoding(config)
        self.layers = nn.ModuleList(layers)
        # A post-norm layer ends in a norm already. A pre-norm stack needs one after its last layer.
        self.final_norm = nn.LayerNorm(config.d_model, bias=config.bias) if config.norm == "pre" else nn.Identity()

    def embed(self, input_ids: Tensor | None, inputs_embeds: Tensor | None) -> Tensor:
        """Returns the vectors of the token ids, or the vectors that the caller has given in their place."""
        if (input_ids is None) == (inputs_embeds is None):
            raise ValueError(f"The {type(self).__name__.lower()} takes either token ids or embeddings: give one.")
        return self.embedding(input_ids) if inputs_embeds is None else inputs_embeds


class Encoder(Stack):
    """Reads the whole source at once, and gives each of its tokens a vector that knows the token's context."""

    def __init__(self, config: TransloomConfig) -> None:
        super().__init__(config, [EncoderLayer(config) for _ in range(config.encoder_layers)], config.source_vocab_size)

    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        inputs_embeds: Tensor | None = None,
        output_attentions: bool = False,
        output_hidden_states: bool = False,
        return_dict: bool = True,  # generate() passes it
    ) -> BaseModelOutput:
        """Takes ids, (batch, source), and returns the memory, (batch, source, d_model), as `last_hidden_state`."""
        x = self.embed(input_ids, inputs_embeds)
        positions = token_positions(x, attention_mask)
        x = self.positions(x, positions)
        mask = padding_mask(attention_mask)

        layer_inputs: list[Any] = []
        all_weights = []
        for layer in self.layers:
            layer_inputs.append(x)
            x, weights = layer(x, mask, output_attentions, positions)
            all_weights.append(weights)
        x = self.final_norm(x)

        return BaseModelOutput(
            last_hidden_state=x,
            hidden_states=(*layer_inputs, x) if output_hidden_states else None,
            attentions=tuple(all_weights) if output_attentions else None,
        )


class Decoder(Stack):
    """Gives each target position a vector from which the next token is predicted. It sees no later positions."""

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
        """Takes ids, (batch, target), and returns vectors, (batch, target, d_model), as `last_hidden_state`.

        `source_mask` and `attention_mask` are 0 at the padding of the source and of the target. With a `cache`, give
        only the ids that it has not seen yet.
        """
        x = self.embed(input_ids, inputs_embeds)
        length = x.size(1)
        if cache is None:
            positions, mask = token_positions(x), causal_mask(length, earlier=0, device=x.device)
        else:
            positions, mask = cache.positions_and_mask(length, x.device)
        target_padding_mask, memory_mask = padding_mask(attention_mask), padding_mask(source_mask)
        if target_padding_mask is not None:
            positions, mask = token_positions(x, attention_mask), mask & target_padding_mask
        x = self.positions(x, positions)

        layer_inputs: list[Any] = []
        all_self_weights, all_cross_weights = [], []
        for index, layer in enumerate(self.layers):
            layer_inputs.append(x)
            layer_cache = None if cache is None else cache.layers[index]
            # Gradient checkpointing must keep the cache from a layer that runs twice, and finds it only by its keyword.
            x, self_weights, cross_weights = layer(
                x, mask, memory, memory_mask, cache=layer_cache, need_weights=output_attentions, positions=positions
            )
            all_self_weights.append(self_weights)
            all_cross_weights.append(cross_weights)
        x = self.final_norm(x)

        return BaseModelOutputWithPastAndCrossAttentions(
            last_hidden_state=x,
            hidden_states=(*layer_inputs, x) if output_hidden_states else None,
            attentions=tuple(all_self_weights) if output_attentions else None,
            cross_attentions=tuple(all_cross_weights) if output_attentions else None,
        )
