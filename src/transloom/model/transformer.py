"""The whole Transformer, with the arguments and outputs that the Hugging Face ecosystem expects."""

from pathlib import Path
from typing import Any

import torch.nn.functional as F
from torch import Tensor, nn
from transformers import DynamicCache, EncoderDecoderCache, GenerationMixin, PreTrainedModel
from transformers import initialization as init
from transformers.modeling_outputs import BaseModelOutput, Seq2SeqLMOutput
from transformers.utils import can_return_tuple

from .cache import GenerateCache
from .config import TransloomConfig
from .embeddings import check_token_ids
from .masks import left_padding_mask
from .saving import carry_pipeline_files, refuse_config_of_variant
from .stacks import Decoder, Encoder

IGNORED_LABEL = -100
OUTPUT_GAIN = 4.0  # see `_init_weights`


class TransloomForConditionalGeneration(PreTrainedModel, GenerationMixin):
    """An encoder-decoder Transformer that predicts each target token from the source and the targets before it."""

    config: TransloomConfig
    config_class: type[TransloomConfig]  # a variant with fields of its own names its config class here
    # One table embeds the source, embeds the target and scores the next token (section 3.4).
    _tied_weights_keys = {  # noqa: RUF012
        "decoder.embedding.weight": "encoder.embedding.weight",
        "output_projection.weight": "encoder.embedding.weight",
    }
    supports_gradient_checkpointing = True
    _supports_sdpa = True

    def __init__(self, config: TransloomConfig) -> None:
        super().__init__(config)
        if type(self) is TransloomForConditionalGeneration:
            refuse_config_of_variant(config, type(self).__name__)
        self.encoder = Encoder(config)
        self.decoder = Decoder(config)
        self.output_projection = nn.Linear(config.d_model, config.vocab_size, bias=config.output_bias)
        if config.source_vocab_size:
            self._tied_weights_keys = {"output_projection.weight": "decoder.embedding.weight"}
        self.post_init()

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        decoder_input_ids: Tensor | None = None,
        decoder_attention_mask: Tensor | None = None,
        encoder_outputs: BaseModelOutput | tuple[Any, ...] | None = None,
        cache: EncoderDecoderCache | None = None,
        inputs_embeds: Tensor | None = None,
        decoder_inputs_embeds: Tensor | None = None,
        labels: Tensor | None = None,
        use_cache: bool | None = None,
        output_attentions: bool | None = None,
        output_hidden_states: bool | None = None,
    ) -> Seq2SeqLMOutput:
        """Returns the logits of each next token, (batch, target, vocab_size), and with `labels` their cross-entropy.

        Three steps matter: encode the source, decode the target, and project onto the vocabulary. The other arguments
        are those that transformers expects of any encoder-decoder model.

        Args:
            input_ids: The source, (batch, source). `attention_mask` is 0 at its padding.
            decoder_input_ids: The target, shifted right, (batch, target). It is made from `labels` if it is left out.
            encoder_outputs: The encoder's result, which `generate()` computes once and passes in at every step.
            inputs_embeds: Any features, (batch, source, d_model), in place of `input_ids`. Positions are added to them.
            labels: The target, (batch, target), with -100 at its padding, which may be on either side.
        """
        if output_attentions is None:
            output_attentions = self.config.output_attentions
        if output_hidden_states is None:
            output_hidden_states = self.config.output_hidden_states
        if use_cache is None:
            use_cache = self.config.use_cache
        if labels is not None:
            check_token_ids(labels[labels != IGNORED_LABEL], self.config.vocab_size)
            if decoder_input_ids is None and decoder_inputs_embeds is None:
                decoder_input_ids = self.prepare_decoder_input_ids_from_labels(labels)
        if decoder_attention_mask is None and cache is None:
            decoder_attention_mask = self._target_mask(decoder_input_ids)
        # A caller who decodes step by step gets a new cache at the first step, and passes it back at each later one.
        if use_cache and cache is None and labels is None and not (self.training and self.is_activation_checkpointing):
            cache = EncoderDecoderCache(DynamicCache(), DynamicCache())

        if encoder_outputs is None:
            encoded = self.encoder(input_ids, attention_mask, inputs_embeds, output_attentions, output_hidden_states)
        elif isinstance(encoder_outputs, tuple):
            encoded = BaseModelOutput(*encoder_outputs)
        else:
            encoded = encoder_outputs

        decoded = self.decoder(
            decoder_input_ids,
            memory=encoded.last_hidden_state,
            source_mask=attention_mask,
            attention_mask=decoder_attention_mask,
            inputs_embeds=decoder_inputs_embeds,
            cache=None if cache is None else GenerateCache(cache, self.config.decoder_layers),
            output_attentions=output_attentions,
            output_hidden_states=output_hidden_states,
        )

        logits = self.output_projection(decoded.last_hidden_state)

        loss: Any = None
        if labels is not None:
            loss = F.cross_entropy(logits.flatten(0, 1).float(), labels.flatten(), ignore_index=IGNORED_LABEL)
        return Seq2SeqLMOutput(
            loss=loss,
            logits=logits,
            cache=cache,
            decoder_hidden_states=decoded.hidden_states,
            decoder_attentions=decoded.attentions,
            cross_attentions=decoded.cross_attentions,
            encoder_last_hidden_state=encoded.last_hidden_state,
            encoder_hidden_states=encoded.hidden_states,
            encoder_attentions=encoded.attentions,
        )

    def prepare_decoder_input_ids_from_labels(self, labels: Tensor) -> Tensor:
        """Shifts the target right by one token: to predict `a b c </s>`, the decoder reads `<s> a b c`."""
        pad_id = self.config.pad_token_id
        target = labels.masked_fill(labels == IGNORED_LABEL, pad_id)
        shifted = F.pad(target[:, :-1], (1, 0), value=pad_id)
        first_token = (target != pad_id).int().argmax(dim=1, keepdim=True)  # 0, unless the padding is on the left
        return shifted.scatter(1, first_token, self.config.decoder_start_token_id)

    def _target_mask(self, decoder_input_ids: Tensor | None) -> Tensor | None:
        """Returns the mask that transformers' collators leave out. The causal mask hides padding on the right."""
        if decoder_input_ids is None or self.config.pad_token_id == self.config.decoder_start_token_id:
            return None
        return left_padding_mask(decoder_input_ids, self.config.pad_token_id)

    def _init_weights(self, module: nn.Module) -> None:
        """Draws the first weights of one module. transformers calls this for each of them.

        A standard deviation of 1 / sqrt(d_model) in the embeddings gives inputs and logits of unit variance. A pre-norm
        model learns faster if its embeddings start smaller, and the norm before the logits makes up for that.
        """
        gain = OUTPUT_GAIN if self.config.norm == "pre" else 1.0
        if isinstance(module, nn.Embedding):
            init.normal_(module.weight, std=self.config.d_model**-0.5 / gain)
        elif isinstance(module, nn.Linear):
            init.xavier_uniform_(module.weight)
            if module.bias is not None:
                init.zeros_(module.bias)
        else:
            super()._init_weights(module)
        if module is self.decoder.final_norm and isinstance(module, nn.LayerNorm | nn.RMSNorm):
            init.constant_(module.weight, gain)

    # transformers uses these four to tie and to resize the embeddings.

    def get_input_embeddings(self) -> nn.Module:
        return self.encoder.embedding

    def set_input_embeddings(self, value: Any) -> None:
        self.encoder.embedding = self.decoder.embedding = value

    def get_output_embeddings(self) -> nn.Module:
        return self.output_projection

    def set_output_embeddings(self, new_embeddings: nn.Linear) -> None:
        self.output_projection = new_embeddings

    def get_correct_attn_implementation(self, requested_attention: str | None, is_init_check: bool = False) -> Any:
        """Leaves the choice to `attend` if the user has made none. transformers would always choose "sdpa"."""
        if requested_attention is None:
            return None
        if requested_attention not in ("eager", "sdpa"):
            raise ValueError(f"attn_implementation must be 'eager' or 'sdpa', not {requested_attention!r}.")
        return requested_attention

    def save_pretrained(self, save_directory: Any, *args: Any, **kwargs: Any) -> None:
        """Saves the model as transformers does, and with it the code of its translation pipeline."""
        carry_pipeline_files(self.config, Path(save_directory))
        super().save_pretrained(save_directory, *args, **kwargs)
