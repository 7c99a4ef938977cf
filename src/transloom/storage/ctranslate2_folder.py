"""A folder for CTranslate2, a fast engine that needs neither torch nor transformers."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from transloom.common.atomic import filled_atomically
from transloom.common.errors import import_extra
from transloom.data.tokenizer import PAD, Vocabulary, load_tokenizer
from transloom.model import TransloomForConditionalGeneration
from transloom.model.embeddings import sinusoids
from transloom.search.policy import MAX_INPUT_TOKENS, length_limit

from .card import Provenance, model_card
from .probe import refuse_if_unequal


def write_ctranslate2_folder(
    model: TransloomForConditionalGeneration,
    vocabulary: Vocabulary,
    provenance: Provenance,
    folder: Path,
    int8: bool = False,
) -> None:
    ctranslate2 = import_extra("ctranslate2", "ctranslate2")
    tokens = [token or PAD for token in vocabulary.tokens_of(range(model.config.vocab_size))]

    def save(draft: Path, quantization: str | None) -> None:
        spec = _spec(ctranslate2.specs.TransformerSpec, model, tokens)
        spec.validate()
        spec.optimize(quantization)
        spec.save(str(draft))

    def their_logprobs(source: Tensor, target: Tensor) -> Tensor:
        [scored] = ctranslate2.Translator(str(draft)).score_batch(
            *([[tokens[i] for i in ids]] for ids in (source, target))
        )
        return torch.tensor(scored.log_probs[: len(target)])

    with filled_atomically(folder) as draft:
        save(draft, None)
        refuse_if_unequal(model, their_logprobs, "ctranslate2")
        if int8:
            save(draft, "int8")
        model.generation_config.save_pretrained(draft)
        load_tokenizer(vocabulary.serialized).save_pretrained(draft)
        (draft / "README.md").write_text(model_card(model, provenance, "ctranslate2"), encoding="utf-8")


def _spec(kind: Any, model: TransloomForConditionalGeneration, tokens: list[str]) -> Any:
    config = model.config
    spec = kind.from_config(
        (config.encoder_layers, config.decoder_layers), config.num_heads, pre_norm=config.norm == "pre"
    )
    longest = max(MAX_INPUT_TOKENS, length_limit(MAX_INPUT_TOKENS, config.max_length_ratio))
    positions = sinusoids(torch.arange(longest + 1), config.d_model).numpy()
    stacks: list[Any] = [(model.encoder, spec.encoder), (model.decoder, spec.decoder)]
    for our_stack, their_stack in stacks:
        their_stack.scale_embeddings = np.float32(config.embedding_scale)
        their_stack.position_encodings.encodings = positions
        if config.norm == "pre":
            _copy_norm(our_stack.final_norm, their_stack.layer_norm)
        for ours, theirs in zip(our_stack.layers, their_stack.layer, strict=True):
            _copy_sublayer(ours.self_attention, ours.self_residual, theirs.self_attention)
            if our_stack is model.decoder:
                _copy_sublayer(ours.cross_attention, ours.cross_residual, theirs.attention)
            _copy_sublayer(ours.feed_forward, ours.feed_forward_residual, theirs.ffn)
    for table in (spec.encoder.embeddings[0], spec.decoder.embeddings, spec.decoder.projection):
        table.weight = _array(model.output_projection.weight)

    spec.register_source_vocabulary(tokens)
    spec.register_target_vocabulary(tokens)
    spec.config.layer_norm_epsilon = model.encoder.layers[0].self_residual.norm.eps  # type: ignore[union-attr]
    spec.config.unk_token = PAD  # none is ever needed, but CTranslate2 would add one to the vocabulary
    spec.config.add_attribute("transloom", json.loads(config.to_json_string()))
    return spec


def _copy_sublayer(ours: torch.nn.Module, residual: Any, theirs: Any) -> None:
    """Their linear layers are fused as ours are, and come in the same order."""
    their_linears = theirs.linear if hasattr(theirs, "linear") else [theirs.linear_0, theirs.linear_1]
    our_linears = [layer for layer in ours.children() if isinstance(layer, torch.nn.Linear)]
    for our_linear, their_linear in zip(our_linears, their_linears, strict=False):
        their_linear.weight = _array(our_linear.weight)
        if our_linear.bias is not None:
            their_linear.bias = _array(our_linear.bias)
    _copy_norm(residual.norm, theirs.layer_norm)


def _copy_norm(ours: Any, theirs: Any) -> None:
    theirs.gamma = _array(ours.weight)
    theirs.beta = np.zeros_like(theirs.gamma) if ours.bias is None else _array(ours.bias)


def _array(weight: Tensor) -> np.ndarray:
    return weight.detach().numpy().copy()
