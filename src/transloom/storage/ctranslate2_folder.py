"""The ctranslate2 format: a folder for CTranslate2, a fast engine that needs neither torch nor transformers.

CTranslate2 describes a model by a "spec", a tree of layers that we fill with our weights.
"""

import json
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from transloom.common.atomic import filled_atomically
from transloom.data.vocabulary import Side, Vocabulary
from transloom.model import TransloomForConditionalGeneration
from transloom.model.embeddings import sinusoids
from transloom.search.ctranslate2_backend import import_ctranslate2
from transloom.search.policy import MAX_INPUT_TOKENS, length_limit

from .card import History, model_card
from .probe import refuse_if_unequal
from .vocabularies import write_vocabulary


def write_ctranslate2_folder(
    model: TransloomForConditionalGeneration,
    vocabulary: Vocabulary,
    history: History,
    folder: Path,
    int8: bool = False,
) -> None:
    """Writes a model in CTranslate2's format, with its tokenizer and its card. `int8` quantizes the weights."""
    ctranslate2 = import_ctranslate2()
    with filled_atomically(folder) as draft:
        # The check needs full precision, so even a model that is to be quantized is first saved as it is.
        _save(_spec_of(ctranslate2, model, vocabulary), draft, quantization=None)
        refuse_if_unequal(model, partial(_target_logprobs, ctranslate2, draft, vocabulary), "ctranslate2")
        if int8:
            _save(_spec_of(ctranslate2, model, vocabulary), draft, quantization="int8")
        model.generation_config.save_pretrained(draft)
        write_vocabulary(vocabulary, draft)
        (draft / "README.md").write_text(model_card(model, vocabulary, history, "ctranslate2"), encoding="utf-8")


def _save(spec: Any, folder: Path, quantization: str | None) -> None:
    spec.validate()
    spec.optimize(quantization)
    spec.save(str(folder))


def _target_logprobs(ctranslate2: Any, folder: Path, vocabulary: Vocabulary, source: Tensor, target: Tensor) -> Tensor:
    """Returns the log-probability that the CTranslate2 model in `folder` gives each target token."""
    source_tokens = _tokens(vocabulary, source.tolist(), "source")
    target_tokens = _tokens(vocabulary, target.tolist(), "target")
    [result] = ctranslate2.Translator(str(folder)).score_batch([source_tokens], [target_tokens])
    return torch.tensor(result.log_probs[: len(target)])  # it has also scored an end token that it added


def _tokens(vocabulary: Vocabulary, ids: Iterable[int], side: Side) -> list[str]:
    """An embedding table may have more rows than the vocabulary has tokens, and CTranslate2 needs a token for each."""
    [padding] = vocabulary.tokens_of([vocabulary.pad_id])
    return [token or padding for token in vocabulary.tokens_of(ids, side)]


def _spec_of(ctranslate2: Any, model: Any, vocabulary: Vocabulary) -> Any:
    """Returns a spec that holds the model's weights, its vocabulary and its config."""
    config = model.config
    spec = ctranslate2.specs.TransformerSpec.from_config(
        (config.encoder_layers, config.decoder_layers),
        config.num_heads,
        pre_norm=config.norm == "pre",
        activation=ctranslate2.specs.Activation[config.activation.upper()],
    )
    source_table, target_table = model.encoder.embedding.weight, model.decoder.embedding.weight
    spec.encoder.embeddings[0].weight = _array(source_table)
    spec.decoder.embeddings.weight = _array(target_table)
    _copy_linear(model.output_projection, spec.decoder.projection)

    longest = max(MAX_INPUT_TOKENS, length_limit(MAX_INPUT_TOKENS, config.max_length_ratio))
    positions = sinusoids(torch.arange(longest + 1), config.d_model).numpy()
    for stack, stack_spec in [(model.encoder, spec.encoder), (model.decoder, spec.decoder)]:
        stack_spec.scale_embeddings = np.float32(config.embedding_scale)
        stack_spec.position_encodings.encodings = positions
        for layer, layer_spec in zip(stack.layers, stack_spec.layer, strict=True):
            _copy_self_attention(layer, layer_spec.self_attention)
            if stack is model.decoder:
                _copy_cross_attention(layer, layer_spec.attention)
            _copy_feed_forward(layer, layer_spec.ffn)
        if config.norm == "pre":
            _copy_norm(stack.final_norm, stack_spec.layer_norm)

    spec.register_source_vocabulary(_tokens(vocabulary, range(len(source_table)), "source"))
    spec.register_target_vocabulary(_tokens(vocabulary, range(len(target_table)), "target"))
    spec.config.layer_norm_epsilon = model.encoder.layers[0].self_residual.norm.eps
    [spec.config.decoder_start_token] = vocabulary.tokens_of([vocabulary.start_id])
    spec.config.bos_token = spec.config.decoder_start_token
    # CTranslate2 would add a token for unknown text to a vocabulary that has none.
    unknown_id = vocabulary.pad_id if vocabulary.unknown_id is None else vocabulary.unknown_id
    [spec.config.unk_token] = vocabulary.tokens_of([unknown_id])
    spec.config.add_attribute("transloom", json.loads(config.to_json_string()))
    return spec


def _copy_self_attention(layer: Any, spec: Any) -> None:
    query_key_value, output = spec.linear  # CTranslate2 fuses the projections just as we do
    _copy_linear(layer.self_attention.query_key_value, query_key_value)
    _copy_linear(layer.self_attention.output, output)
    _copy_norm(layer.self_residual.norm, spec.layer_norm)


def _copy_cross_attention(layer: Any, spec: Any) -> None:
    query, key_value, output = spec.linear
    _copy_linear(layer.cross_attention.query, query)
    _copy_linear(layer.cross_attention.key_value, key_value)
    _copy_linear(layer.cross_attention.output, output)
    _copy_norm(layer.cross_residual.norm, spec.layer_norm)


def _copy_feed_forward(layer: Any, spec: Any) -> None:
    _copy_linear(layer.feed_forward.expand, spec.linear_0)
    _copy_linear(layer.feed_forward.contract, spec.linear_1)
    _copy_norm(layer.feed_forward_residual.norm, spec.layer_norm)


def _copy_linear(linear: torch.nn.Linear, spec: Any) -> None:
    spec.weight = _array(linear.weight)
    if linear.bias is not None:
        spec.bias = _array(linear.bias)


def _copy_norm(norm: torch.nn.LayerNorm, spec: Any) -> None:
    spec.gamma = _array(norm.weight)
    spec.beta = np.zeros_like(spec.gamma) if norm.bias is None else _array(norm.bias)


def _array(weight: Tensor) -> np.ndarray:
    return weight.detach().numpy().copy()
