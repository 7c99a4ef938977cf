"""A folder that transformers loads with its own classes: Marian for post-norm, Pegasus for pre-norm."""

import math
from collections.abc import Iterator
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AutoConfig, AutoModelForSeq2SeqLM, PreTrainedModel, PreTrainedTokenizerFast

from transloom.data.atomic import written_atomically
from transloom.model import TransloomForConditionalGeneration
from transloom.text.errors import InputError
from transloom.text.tokens import MAX_INPUT_TOKENS

from .card import Provenance, model_card
from .probe import logprobs_of, refuse_if_unequal


def write_stock_folder(
    model: TransloomForConditionalGeneration, tokenizer: PreTrainedTokenizerFast, provenance: Provenance, folder: Path
) -> None:
    stock = to_stock(model)
    with written_atomically(folder) as draft:
        stock.save_pretrained(draft)
        tokenizer.save_pretrained(draft)
        (draft / "README.md").write_text(model_card(model, provenance, "stock"), encoding="utf-8")


@torch.no_grad()
def to_stock(model: TransloomForConditionalGeneration) -> PreTrainedModel:
    stock = AutoModelForSeq2SeqLM.from_config(stock_config(model)).eval()
    # Our sines and cosines alternate. Theirs come in two halves, so every vector of the stream is reordered to match.
    order = torch.arange(model.config.d_model).view(-1, 2).T.flatten()
    stock.model.shared.weight.copy_(model.encoder.embedding.weight[:, order])
    for theirs, weight, bias in _layers(model, stock.model, order):
        theirs.weight.copy_(weight)
        theirs.bias.copy_(bias)
    stock.generation_config = deepcopy(model.generation_config)
    refuse_if_unequal(model, partial(logprobs_of, stock), "stock")
    return stock


def stock_config(model: TransloomForConditionalGeneration) -> Any:
    config = model.config
    scaled = math.isclose(config.embedding_scale or 0, math.sqrt(config.d_model))
    if not scaled and config.embedding_scale != 1:
        raise InputError(
            f"The stock format cannot express an embedding_scale of {config.embedding_scale:g}: Marian and Pegasus "
            "scale by sqrt(d_model) or not at all. --format hub and --format ctranslate2 can."
        )
    same = (
        "vocab_size", "d_model", "encoder_layers", "decoder_layers", "dropout", "pad_token_id", "eos_token_id",
        "decoder_start_token_id", "source_lang", "target_lang", "max_length_ratio", "bleu_tokenize",
    )  # fmt: skip
    return AutoConfig.for_model(
        "pegasus" if config.norm == "pre" else "marian",
        **{name: getattr(config, name) for name in same},
        encoder_attention_heads=config.num_heads,
        decoder_attention_heads=config.num_heads,
        encoder_ffn_dim=config.d_ff,
        decoder_ffn_dim=config.d_ff,
        max_position_embeddings=max(MAX_INPUT_TOKENS, model.generation_config.max_length or 0),
        scale_embedding=scaled,
        activation_function="relu",
        forced_eos_token_id=None,
    )


_Copy = tuple[Any, Tensor, Tensor]  # their layer, and the weight and bias that it gets


def _layers(model: TransloomForConditionalGeneration, stock: Any, order: Tensor) -> Iterator[_Copy]:
    def reading(ours: nn.Linear, *theirs: nn.Linear) -> Iterator[_Copy]:
        """A layer that reads the stream. One of ours may be several of theirs."""
        return zip(theirs, ours.weight[:, order].chunk(len(theirs)), _bias(ours).chunk(len(theirs)), strict=True)

    def writing(ours: Any, theirs: nn.Module) -> _Copy:
        return theirs, ours.weight[order], _bias(ours)[order]

    stacks: list[Any] = [(model.encoder, stock.encoder), (model.decoder, stock.decoder)]
    for our_stack, their_stack in stacks:
        for ours, theirs in zip(our_stack.layers, their_stack.layers, strict=True):
            own = theirs.self_attn
            yield from reading(ours.self_attention.query_key_value, own.q_proj, own.k_proj, own.v_proj)
            yield writing(ours.self_attention.output, own.out_proj)
            yield writing(ours.self_residual.norm, theirs.self_attn_layer_norm)
            if our_stack is model.decoder:
                cross = theirs.encoder_attn
                yield from reading(ours.cross_attention.query, cross.q_proj)
                yield from reading(ours.cross_attention.key_value, cross.k_proj, cross.v_proj)
                yield writing(ours.cross_attention.output, cross.out_proj)
                yield writing(ours.cross_residual.norm, theirs.encoder_attn_layer_norm)
            yield from reading(ours.feed_forward.expand, theirs.fc1)
            yield writing(ours.feed_forward.contract, theirs.fc2)
            yield writing(ours.feed_forward_residual.norm, theirs.final_layer_norm)
        if model.config.norm == "pre":
            yield writing(our_stack.final_norm, their_stack.layer_norm)


def _bias(layer: Any) -> Tensor:
    return torch.zeros(len(layer.weight)) if layer.bias is None else layer.bias
