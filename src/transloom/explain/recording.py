"""The tensors of one real forward pass. Hooks collect them, so the model needs no code for being watched."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from transloom.model import TransloomForConditionalGeneration
from transloom.model.attention import split_heads

# The tensors that pass through one sublayer, by the names that docs/explain.md lists.
SublayerTensors = dict[str, Tensor]
# A layer's sublayers by name: "self_attention", in the decoder "cross_attention", and "feed_forward".
LayerTensors = dict[str, SublayerTensors]


@dataclass
class Recording:
    """What a model has computed for one pair of sentences. The tensors are on the CPU, and have no batch dimension."""

    embedded: Tensor  # (source, d_model), the scaled embeddings
    with_positions: Tensor  # (source, d_model), their sum with the positional encodings
    layers: dict[str, list[LayerTensors]]  # for "encoder" and for "decoder"
    probabilities: Tensor  # (target, vocab_size)


class _Call(NamedTuple):
    """The first argument and the first result of one module's `forward`, without the batch dimension."""

    input: Tensor
    output: Tensor


_Calls = dict[nn.Module, _Call]


@torch.no_grad()
def record(model: TransloomForConditionalGeneration, source: list[int], target: list[int]) -> Recording:
    """Returns the tensors of a forward pass in which the decoder is given the target, as it is in training."""
    outputs, calls = _run_with_hooks(model, source, target)
    encoder_layers = [
        _layer_tensors(calls, layer, self_weights, cross_weights=None)
        for layer, self_weights in zip(model.encoder.layers, outputs.encoder_attentions, strict=True)
    ]
    decoder_layers = [
        _layer_tensors(calls, layer, self_weights, cross_weights)
        for layer, self_weights, cross_weights in zip(
            model.decoder.layers, outputs.decoder_attentions, outputs.cross_attentions, strict=True
        )
    ]
    return Recording(
        embedded=calls[model.encoder.positions].input,
        with_positions=calls[model.encoder.positions].output,
        layers={"encoder": encoder_layers, "decoder": decoder_layers},
        probabilities=outputs.logits[0].softmax(dim=-1).cpu(),
    )


def _run_with_hooks(
    model: TransloomForConditionalGeneration, source: list[int], target: list[int]
) -> tuple[Any, _Calls]:
    """Returns the model's outputs, and what went into and came out of each of its modules."""
    calls: _Calls = {}

    def remember(module: nn.Module, inputs: tuple[Any, ...], output: Any) -> None:
        if isinstance(output, tuple):
            output = output[0]
        if inputs and isinstance(inputs[0], Tensor) and isinstance(output, Tensor):
            # These are copies, because the model changes some tensors in place.
            calls[module] = _Call(inputs[0][0].cpu().clone(), output[0].cpu().clone())

    hooks = [module.register_forward_hook(remember) for module in model.modules()]
    try:
        source_ids = torch.tensor([source], device=model.device)
        target_ids = torch.tensor([target], device=model.device)
        return model(source_ids, labels=target_ids, output_attentions=True), calls
    finally:
        for hook in hooks:
            hook.remove()


def _layer_tensors(calls: _Calls, layer: Any, self_weights: Tensor, cross_weights: Tensor | None) -> LayerTensors:
    """Returns the tensors of each sublayer. An encoder layer has no `cross_weights`."""
    sublayers = {"self_attention": _attention_tensors(calls, layer.self_attention, layer.self_residual, self_weights)}
    if cross_weights is not None:
        sublayers["cross_attention"] = _attention_tensors(
            calls, layer.cross_attention, layer.cross_residual, cross_weights
        )
    sublayers["feed_forward"] = {
        **_residual_tensors(calls, layer.feed_forward, layer.feed_forward_residual),
        "hidden": calls[layer.feed_forward.contract].input,
    }
    return sublayers


def _residual_tensors(calls: _Calls, sublayer: Any, residual: Any) -> SublayerTensors:
    """Returns the tensors of the "Add & Norm" around a sublayer, each (length, d_model)."""
    norm = calls[residual.norm]
    # The residual stream goes first into the LayerNorm with pre-norm, and first into the sublayer with post-norm.
    stream = norm.input if residual.pre_norm else calls[sublayer].input
    update = calls[sublayer].output
    scale, bias = residual.norm.weight.detach().cpu(), residual.norm.bias
    return {
        "input": stream,
        "normed": norm.output,
        "update": update,
        "sum": stream + update,
        "norm_scale": scale,
        "norm_bias": torch.zeros_like(scale) if bias is None else bias.detach().cpu(),
    }


def _attention_tensors(calls: _Calls, attention: Any, residual: Any, weights: Tensor) -> SublayerTensors:
    """Returns the tensors of an attention sublayer, with the terms of equation 1 for each head."""

    def by_head(vectors: Tensor) -> Tensor:
        """Turns (length, d_model) into (heads, length, d_k)."""
        return split_heads(vectors[None], attention.heads)[0]

    # One matrix makes all the projections that have the same input.
    if hasattr(attention, "query_key_value"):
        queries, keys, values = calls[attention.query_key_value].output.chunk(3, dim=-1)
    else:
        queries = calls[attention.query].output
        keys, values = calls[attention.key_value].output.chunk(2, dim=-1)
    queries, keys, values = by_head(queries), by_head(keys), by_head(values)
    return {
        **_residual_tensors(calls, attention, residual),
        "queries": queries,
        "keys": keys,
        "values": values,
        "scores": queries @ keys.mT / math.sqrt(queries.size(-1)),  # no module returns them, so they are made again
        "mixed": by_head(calls[attention.output].input),
        "weights": weights[0].cpu(),
    }
