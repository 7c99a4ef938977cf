"""One real forward pass, watched through hooks."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from transloom.model import TransloomForConditionalGeneration
from transloom.model.attention import split_heads

Values = dict[str, Tensor]


@dataclass
class Recording:
    embedded: Tensor  # (source, d_model), scaled
    with_positions: Tensor
    # For "encoder" and "decoder", each layer's sublayers by name, each with the values that pass through it.
    layers: dict[str, list[dict[str, Values]]]
    probabilities: Tensor  # (target, vocab_size)


@torch.no_grad()
def record(model: TransloomForConditionalGeneration, source: list[int], target: list[int]) -> Recording:
    seen: dict[nn.Module, tuple[Tensor, Tensor]] = {}

    def keep(module: nn.Module, inputs: tuple[Any, ...], output: Any) -> None:
        first = output[0] if isinstance(output, tuple) else output
        if inputs and isinstance(inputs[0], Tensor) and isinstance(first, Tensor):
            seen[module] = inputs[0][0].cpu().clone(), first[0].cpu().clone()

    hooks = [module.register_forward_hook(keep) for module in model.modules()]
    try:
        source_ids, labels = (torch.tensor([ids], device=model.device) for ids in (source, target))
        outputs = model(source_ids, labels=labels, output_attentions=True)
    finally:
        for hook in hooks:
            hook.remove()

    def through(sublayer: Any, residual: Any) -> Values:
        (read, update), (before_norm, normed) = seen[sublayer], seen[residual.norm]
        stream = before_norm if residual.pre_norm else read
        return {"input": stream, "normed": normed, "update": update, "sum": stream + update}

    def attention(sublayer: Any, residual: Any, weights: Tensor) -> Values:
        fused = [sublayer.query, sublayer.key_value] if hasattr(sublayer, "query") else [sublayer.query_key_value]
        parts = [part for linear in fused for part in seen[linear][1].split(model.config.d_model, dim=-1)]
        queries, keys, values, mixed = (
            split_heads(part[None], sublayer.heads)[0] for part in (*parts, seen[sublayer.output][0])
        )
        scores = queries @ keys.mT / math.sqrt(queries.size(-1))
        by_head = {"queries": queries, "keys": keys, "values": values, "scores": scores, "mixed": mixed}
        return through(sublayer, residual) | by_head | {"weights": weights[0].cpu()}

    def opened(layer: Any, self_weights: Tensor, cross_weights: Tensor | None = None) -> dict[str, Values]:
        sublayers = {"self_attention": attention(layer.self_attention, layer.self_residual, self_weights)}
        if cross_weights is not None:
            sublayers["cross_attention"] = attention(layer.cross_attention, layer.cross_residual, cross_weights)
        hidden = {"hidden": seen[layer.feed_forward.contract][0]}
        return sublayers | {"feed_forward": through(layer.feed_forward, layer.feed_forward_residual) | hidden}

    layers = {
        "encoder": list(map(opened, model.encoder.layers, outputs.encoder_attentions)),
        "decoder": list(map(opened, model.decoder.layers, outputs.decoder_attentions, outputs.cross_attentions)),
    }
    return Recording(*seen[model.encoder.positions], layers, outputs.logits[0].softmax(-1).cpu())
