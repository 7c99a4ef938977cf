"""A folder that transformers loads with its own classes: Marian for post-norm, Pegasus for pre-norm."""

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
from transloom.common.errors import InputError
from transloom.data.tokenizer import Vocabulary, load_tokenizer
from transloom.model import TransloomConfig, TransloomForConditionalGeneration
from transloom.search.policy import MAX_INPUT_TOKENS

from .card import Provenance, model_card
from .probe import logprobs_of, refuse_if_unequal

# Under these names in both configs. Those after the token ids mean nothing to transformers, and serve `Translator`.
_SAME_SETTINGS = (
    "vocab_size", "d_model", "encoder_layers", "decoder_layers", "dropout", "pad_token_id", "eos_token_id",
    "decoder_start_token_id", "source_lang", "target_lang", "max_length_ratio", "bleu_tokenize", "bias",
    "usual_source_tokens", "token_sides", "vocabulary_hash", "carries_placeholders", "length_offset",
)  # fmt: skip


def write_stock_folder(
    model: TransloomForConditionalGeneration, vocabulary: Vocabulary, provenance: Provenance, folder: Path
) -> None:
    stock = to_stock(model)
    with filled_atomically(folder) as draft:
        stock.save_pretrained(draft)
        load_tokenizer(vocabulary.serialized).save_pretrained(draft)
        (draft / "README.md").write_text(model_card(model, provenance, "stock"), encoding="utf-8")


@torch.no_grad()
def to_stock(model: TransloomForConditionalGeneration) -> PreTrainedModel:
    stock = AutoModelForSeq2SeqLM.from_config(stock_config(model)).eval()
    order = _their_order(model.config.d_model)
    stock.model.shared.weight.copy_(model.encoder.embedding.weight[:, order])
    for ours, theirs, writes in _layers(model, stock.model):
        bias = torch.zeros(len(ours.weight)) if ours.bias is None else ours.bias
        weight, bias = (ours.weight[order], bias[order]) if writes else (ours.weight[:, order], bias)
        for layer, its_weight, its_bias in zip(theirs, weight.chunk(len(theirs)), bias.chunk(len(theirs)), strict=True):
            layer.weight.copy_(its_weight)
            layer.bias.copy_(its_bias)
    stock.generation_config = deepcopy(model.generation_config)
    refuse_if_unequal(model, partial(logprobs_of, stock), "stock")
    return stock


def is_stock_export(stored_config: dict[str, Any]) -> bool:
    """Whether a config.json is that of our own stock export, and not of another Marian or Pegasus model."""
    return stored_config.get("model_type") in ("marian", "pegasus") and "max_length_ratio" in stored_config


@torch.no_grad()
def from_stock(stock: Any) -> TransloomForConditionalGeneration:
    """Undoes `to_stock`."""
    config = stock.config
    model = TransloomForConditionalGeneration(
        TransloomConfig(
            **{name: getattr(config, name) for name in _SAME_SETTINGS if hasattr(config, name)},
            num_heads=config.encoder_attention_heads,
            d_ff=config.encoder_ffn_dim,
            norm="pre" if config.model_type == "pegasus" else "post",
            embedding_scale=None if config.scale_embedding else 1.0,
        )
    ).eval()
    order = _their_order(config.d_model).argsort()
    model.encoder.embedding.weight.copy_(stock.model.shared.weight[:, order])
    for ours, theirs, writes in _layers(model, stock.model):
        weight, bias = torch.cat([layer.weight for layer in theirs]), torch.cat([layer.bias for layer in theirs])
        ours.weight.copy_(weight[order] if writes else weight[:, order])
        if ours.bias is not None:
            ours.bias.copy_(bias[order] if writes else bias)
    refuse_if_unequal(model, partial(logprobs_of, stock), "stock")
    return model


def _their_order(d_model: int) -> Tensor:
    """Our sines and cosines alternate. Theirs come in two halves, so every vector of the stream is reordered."""
    return torch.arange(d_model).view(-1, 2).T.flatten()


def stock_config(model: TransloomForConditionalGeneration) -> Any:
    config = model.config
    scaled = math.isclose(config.embedding_scale or 0, math.sqrt(config.d_model))
    if not scaled and config.embedding_scale != 1:
        raise InputError(
            f"The stock format cannot express an embedding_scale of {config.embedding_scale:g}: Marian and Pegasus "
            "scale by sqrt(d_model) or not at all. --format hub and --format ctranslate2 can."
        )
    return AutoConfig.for_model(
        "pegasus" if config.norm == "pre" else "marian",
        **{name: getattr(config, name) for name in _SAME_SETTINGS},
        encoder_attention_heads=config.num_heads,
        decoder_attention_heads=config.num_heads,
        encoder_ffn_dim=config.d_ff,
        decoder_ffn_dim=config.d_ff,
        max_position_embeddings=max(MAX_INPUT_TOKENS, model.generation_config.max_length or 0),
        scale_embedding=scaled,
        activation_function="relu",
        forced_eos_token_id=None,
    )


class _Match(NamedTuple):
    ours: Any
    theirs: list[Any]  # one of our layers may be several of theirs
    writes: bool  # whether it writes the residual stream, or else reads it


def _layers(model: TransloomForConditionalGeneration, stock: Any) -> Iterator[_Match]:
    stacks: list[Any] = [(model.encoder, stock.encoder), (model.decoder, stock.decoder)]
    for our_stack, their_stack in stacks:
        for ours, theirs in zip(our_stack.layers, their_stack.layers, strict=True):
            own = theirs.self_attn
            yield _Match(ours.self_attention.query_key_value, [own.q_proj, own.k_proj, own.v_proj], writes=False)
            yield _Match(ours.self_attention.output, [own.out_proj], writes=True)
            yield _Match(ours.self_residual.norm, [theirs.self_attn_layer_norm], writes=True)
            if our_stack is model.decoder:
                cross = theirs.encoder_attn
                yield _Match(ours.cross_attention.query, [cross.q_proj], writes=False)
                yield _Match(ours.cross_attention.key_value, [cross.k_proj, cross.v_proj], writes=False)
                yield _Match(ours.cross_attention.output, [cross.out_proj], writes=True)
                yield _Match(ours.cross_residual.norm, [theirs.encoder_attn_layer_norm], writes=True)
            yield _Match(ours.feed_forward.expand, [theirs.fc1], writes=False)
            yield _Match(ours.feed_forward.contract, [theirs.fc2], writes=True)
            yield _Match(ours.feed_forward_residual.norm, [theirs.final_layer_norm], writes=True)
        if model.config.norm == "pre":
            yield _Match(our_stack.final_norm, [their_stack.layer_norm], writes=True)
