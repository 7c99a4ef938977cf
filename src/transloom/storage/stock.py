"""The stock format: a folder that transformers loads with its own classes, and so without running any code of ours.

A post-norm model becomes a Marian model, and a pre-norm model a Pegasus model. Both compute what ours does, but for
the position encodings: our sines and cosines alternate, whereas theirs come as all the sines and then all the cosines.
So the conversion reorders the features of the residual stream, in every weight that reads or writes it.
"""

import math
from collections.abc import Iterator
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor
from transformers import AutoConfig, AutoModelForSeq2SeqLM, PreTrainedModel

from transloom.common.atomic import filled_atomically
from transloom.common.errors import InputError, setting
from transloom.data.tokenizer import BpeVocabulary
from transloom.data.vocabulary import Vocabulary
from transloom.model import TransloomConfig, TransloomForConditionalGeneration
from transloom.search.policy import MAX_INPUT_TOKENS

from .card import History, model_card
from .probe import refuse_if_unequal, target_logprobs
from .run_folder import read_json, write_json
from .vocabularies import write_vocabulary
from .weights import save_weights

# These settings have the same name in both configs. transformers ignores those after the token ids, which are there
# for `Translator`.
_SAME_SETTINGS = (
    "d_model", "encoder_layers", "decoder_layers", "dropout", "pad_token_id", "eos_token_id",
    "decoder_start_token_id", "source_lang", "target_lang", "max_length_ratio", "bleu_tokenize", "bias",
    "usual_source_tokens", "token_sides", "vocabulary_hash", "carries_placeholders", "protected_patterns",
    "length_offset", "output_bias", "max_positions", "tokenizer_class", "directions", "token_frequencies",
)  # fmt: skip


def write_stock_folder(
    model: TransloomForConditionalGeneration, vocabulary: Vocabulary, history: History, folder: Path
) -> None:
    """Writes a model as a Marian or Pegasus model, with its tokenizer and its card."""
    stock = to_stock(model)
    stock.config.tokenizer_class = vocabulary.tokenizer_class
    with filled_atomically(folder) as draft:
        save_weights(stock, draft)
        write_vocabulary(vocabulary, draft)
        if isinstance(vocabulary, BpeVocabulary):
            # If its own files name its class, transformers 5.0 to 5.2 need SentencePiece for any Marian model.
            settings = read_json(draft / "tokenizer_config.json")
            del settings["tokenizer_class"]
            write_json(draft / "tokenizer_config.json", settings)
        (draft / "README.md").write_text(model_card(model, vocabulary, history, "stock"), encoding="utf-8")


def is_stock_export(stored_config: dict[str, Any]) -> bool:
    """Returns whether a config.json is that of our own stock export, and not of another Marian or Pegasus model."""
    return stored_config.get("model_type") in ("marian", "pegasus") and "max_length_ratio" in stored_config


@torch.no_grad()
def to_stock(model: TransloomForConditionalGeneration) -> PreTrainedModel:
    """Returns a Marian or Pegasus model that computes the same as ours."""
    stock = AutoModelForSeq2SeqLM.from_config(stock_config(model)).eval()
    order = _stock_feature_order(model.config.d_model)
    stock.model.encoder.embed_tokens.weight.copy_(model.encoder.embedding.weight[:, order])
    stock.model.decoder.embed_tokens.weight.copy_(model.decoder.embedding.weight[:, order])
    if model.config.output_bias:
        stock.final_logits_bias.copy_(model.output_projection.bias)
    for match in _matching_layers(model, stock.model):
        weight, bias = match.layer.weight, match.layer.bias
        if bias is None:  # the stock layers always have one
            bias = torch.zeros(len(weight))
        weight, bias = _reordered(weight, bias, order, match.writes_stream)
        parts = len(match.stock_layers)
        for stock_layer, weight_part, bias_part in zip(
            match.stock_layers, weight.chunk(parts), bias.chunk(parts), strict=True
        ):
            stock_layer.weight.copy_(weight_part)
            stock_layer.bias.copy_(bias_part)
    stock.generation_config = deepcopy(model.generation_config)
    refuse_if_unequal(model, partial(target_logprobs, stock), "stock")
    return stock


@torch.no_grad()
def from_stock(stock: Any, config: TransloomConfig) -> TransloomForConditionalGeneration:
    """Undoes `to_stock`: returns a model with our `config` that has the weights of a Marian or Pegasus model."""
    model = TransloomForConditionalGeneration(config).eval()
    order = _stock_feature_order(model.config.d_model).argsort()  # the inverse permutation
    model.encoder.embedding.weight.copy_(stock.model.encoder.embed_tokens.weight[:, order])
    model.decoder.embedding.weight.copy_(stock.model.decoder.embed_tokens.weight[:, order])
    if config.output_bias:
        model.output_projection.bias.copy_(stock.final_logits_bias[0])
    for match in _matching_layers(model, stock.model):
        weight = torch.cat([stock_layer.weight for stock_layer in match.stock_layers])
        bias = torch.cat([stock_layer.bias for stock_layer in match.stock_layers])
        weight, bias = _reordered(weight, bias, order, match.writes_stream)
        match.layer.weight.copy_(weight)
        if match.layer.bias is not None:
            match.layer.bias.copy_(bias)
    return model


def _stock_feature_order(d_model: int) -> Tensor:
    """Returns, for each feature of a stock model's residual stream, its index in ours: the even ones, then the odd."""
    return torch.cat([torch.arange(0, d_model, 2), torch.arange(1, d_model, 2)])


def _reordered(weight: Tensor, bias: Tensor, order: Tensor, writes_stream: bool) -> tuple[Tensor, Tensor]:
    """Returns a layer's weight and bias for a residual stream whose features come in the given order.

    A linear layer's weight is (outputs, inputs). A norm's weight is (outputs,), and so is every bias.
    """
    if writes_stream:
        return weight[order], bias[order]
    return weight[:, order], bias


def stock_config(model: TransloomForConditionalGeneration) -> Any:
    """Returns the Marian or Pegasus config of a model like ours."""
    config = model.config
    is_scaled = math.isclose(config.embedding_scale or 0, math.sqrt(config.d_model))
    if not is_scaled and config.embedding_scale != 1:
        raise InputError(
            f"The stock format cannot express an embedding_scale of {config.embedding_scale:g}: Marian and Pegasus "
            f"scale by sqrt(d_model) or not at all. {setting('format', 'hub')} and "
            f"{setting('format', 'ctranslate2')} can."
        )
    if config.source_vocab_size:
        tables = {"vocab_size": config.source_vocab_size, "decoder_vocab_size": config.vocab_size}
        tables["share_encoder_decoder_embeddings"] = False
    else:
        tables = {"vocab_size": config.vocab_size}
    return AutoConfig.for_model(
        "pegasus" if config.norm == "pre" else "marian",
        **{name: getattr(config, name) for name in _SAME_SETTINGS if hasattr(config, name)},
        **tables,
        encoder_attention_heads=config.num_heads,
        decoder_attention_heads=config.num_heads,
        encoder_ffn_dim=config.d_ff,
        decoder_ffn_dim=config.d_ff,
        max_position_embeddings=config.max_positions or max(MAX_INPUT_TOKENS, model.generation_config.max_length or 0),
        scale_embedding=is_scaled,
        activation_function=config.activation,
        forced_eos_token_id=None,
    )


def transloom_config(config: Any) -> TransloomConfig:
    """Undoes `stock_config`: returns our config for a Marian or Pegasus config."""
    has_one_table = getattr(config, "share_encoder_decoder_embeddings", True)
    return TransloomConfig(
        **{name: getattr(config, name) for name in _SAME_SETTINGS if hasattr(config, name)},
        vocab_size=config.vocab_size if has_one_table else config.decoder_vocab_size,
        source_vocab_size=None if has_one_table else config.vocab_size,
        num_heads=config.encoder_attention_heads,
        d_ff=config.encoder_ffn_dim,
        activation="swish" if config.activation_function == "silu" else config.activation_function,
        norm="pre" if config.model_type == "pegasus" else "post",
        embedding_scale=None if config.scale_embedding else 1.0,
    )


class _Match(NamedTuple):
    """One of our linear layers or norms, and the stock layers that hold the same weights."""

    layer: Any
    stock_layers: list[Any]  # several, where we fuse the projections of queries, keys and values
    writes_stream: bool  # whether its outputs are the residual stream's features. If not, its inputs are.


def _matching_layers(model: Any, stock: Any) -> Iterator[_Match]:
    """Yields every layer of ours that has weights, but for the embedding, with its counterparts in the stock model."""
    for stack, stock_stack in [(model.encoder, stock.encoder), (model.decoder, stock.decoder)]:
        for layer, stock_layer in zip(stack.layers, stock_stack.layers, strict=True):
            yield from _self_attention_matches(layer, stock_layer)
            if stack is model.decoder:
                yield from _cross_attention_matches(layer, stock_layer)
            yield from _feed_forward_matches(layer, stock_layer)
        if model.config.norm == "pre":
            yield _Match(stack.final_norm, [stock_stack.layer_norm], writes_stream=True)


def _self_attention_matches(layer: Any, stock_layer: Any) -> Iterator[_Match]:
    attention, stock = layer.self_attention, stock_layer.self_attn
    yield _Match(attention.query_key_value, [stock.q_proj, stock.k_proj, stock.v_proj], writes_stream=False)
    yield _Match(attention.output, [stock.out_proj], writes_stream=True)
    yield _Match(layer.self_residual.norm, [stock_layer.self_attn_layer_norm], writes_stream=True)


def _cross_attention_matches(layer: Any, stock_layer: Any) -> Iterator[_Match]:
    attention, stock = layer.cross_attention, stock_layer.encoder_attn
    yield _Match(attention.query, [stock.q_proj], writes_stream=False)
    yield _Match(attention.key_value, [stock.k_proj, stock.v_proj], writes_stream=False)
    yield _Match(attention.output, [stock.out_proj], writes_stream=True)
    yield _Match(layer.cross_residual.norm, [stock_layer.encoder_attn_layer_norm], writes_stream=True)


def _feed_forward_matches(layer: Any, stock_layer: Any) -> Iterator[_Match]:
    yield _Match(layer.feed_forward.expand, [stock_layer.fc1], writes_stream=False)
    yield _Match(layer.feed_forward.contract, [stock_layer.fc2], writes_stream=True)
    yield _Match(layer.feed_forward_residual.norm, [stock_layer.final_layer_norm], writes_stream=True)
