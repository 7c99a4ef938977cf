"""The fast twin of the model's forward pass, for training on a CPU. It does no work on padding.

Everything but attention treats each token by itself. So a batch's tokens are packed into one long list,
(tokens, d_model), and only attention sees them as padded sentences.
"""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from transloom.data.batching import pad, unpadded_indices
from transloom.model import TransloomForConditionalGeneration
from transloom.model.embeddings import PositionalEncoding
from transloom.model.layers import Residual
from transloom.model.masks import causal_mask
from transloom.model.stacks import Stack
from transloom.search.fast_paths import agree, has_standard_layers, probe_sources

# In bf16, a CPU compiles a kernel for each shape of product. Rounding the number of tokens up leaves few shapes.
TOKEN_MULTIPLE = 64


def can_pack(model: TransloomForConditionalGeneration) -> bool:
    """Whether the model is on a CPU, and has nothing that would be lost if its layers' `forward` were skipped."""
    if model.device.type != "cpu" or model.is_activation_checkpointing or not has_standard_layers(model):
        return False
    if torch.nn.modules.module._has_any_global_hook():
        return False
    for module in model.modules():
        hooks = module._forward_hooks, module._forward_pre_hooks, module._backward_hooks, module._backward_pre_hooks
        if any(hooks) or "forward" in vars(module) or module._compiled_call_impl:
            return False
    return True


@torch.no_grad()
@torch.autocast("cpu", enabled=False)
def packing_agrees(model: TransloomForConditionalGeneration) -> bool:
    """Whether packing computes what the model does, which it may not after an edit to `model/`.

    Only the dropout that packing knows of is turned off for the comparison, so that any other shows as a difference.
    """
    pad_id = model.config.pad_token_id
    ids = pad(probe_sources(model), pad_id)
    indices, mask = unpadded_indices(ids, pad_id), ids != pad_id
    known = [part.dropout for part in model.modules() if isinstance(part, Residual | PositionalEncoding)]
    turned_off = [dropout.eval() for dropout in known if dropout.training]
    with torch.random.fork_rng(devices=[]):
        plain = model.decoder(ids, model.encoder(ids, mask).last_hidden_state, mask).last_hidden_state
        packed = packed_hidden_states(model, ids, ids, indices)
    for dropout in turned_off:
        dropout.train()
    return agree(packed, plain.flatten(0, 1)[indices].float())


def packed_hidden_states(
    model: TransloomForConditionalGeneration, source_ids: Tensor, decoder_input: Tensor, token_indices: Tensor
) -> Tensor:
    """Returns the decoder's output at `token_indices`, the places of the flattened target that are not padding."""
    is_target_token = torch.zeros(decoder_input.shape, dtype=torch.bool)
    is_target_token.view(-1)[token_indices] = True
    source = Packing(source_ids != model.config.pad_token_id, model.config.num_heads)
    target = Packing(is_target_token, model.config.num_heads)
    source_penalty = _penalty(source.is_token.repeat_interleave(source.heads, dim=0)[:, None])
    causal_penalty = _penalty(causal_mask(decoder_input.size(1), earlier=0, device=model.device))
    layer: Any

    x = source.embed(model.encoder, source_ids)
    for layer in model.encoder.layers:
        x = _self_attention(layer, x, source, source_penalty)
        x = _feed_forward(layer, x)
    memory = model.encoder.final_norm(x)

    x = target.embed(model.decoder, decoder_input)
    for layer in model.decoder.layers:
        x = _self_attention(layer, x, target, causal_penalty)
        queries = layer.cross_attention.query(layer.cross_residual.read(x))
        keys, values = layer.cross_attention.key_value(memory).chunk(2, dim=-1)
        attended = _Attention.apply(queries, keys, values, target, source, source_penalty)
        x = layer.cross_residual.add(x, layer.cross_attention.output(attended))
        x = _feed_forward(layer, x)
    return model.decoder.final_norm(x).index_select(0, target.token_at_place[token_indices]).float()


def _self_attention(layer: Any, x: Tensor, side: "Packing", penalty: Tensor) -> Tensor:
    queries, keys, values = layer.self_attention.query_key_value(layer.self_residual.read(x)).chunk(3, dim=-1)
    attended = _Attention.apply(queries, keys, values, side, side, penalty)
    return layer.self_residual.add(x, layer.self_attention.output(attended))


def _feed_forward(layer: Any, x: Tensor) -> Tensor:
    return layer.feed_forward_residual.add(x, layer.feed_forward(layer.feed_forward_residual.read(x)))


def _penalty(mask: Tensor) -> Tensor:
    """Turns a mask into numbers to add to the attention scores: 0 where it is True, and the lowest number elsewhere."""
    return torch.where(mask, 0.0, torch.finfo(torch.float32).min)


class Packing:
    """Moves one side of a batch between its packed form, a list of tokens, and its padded form, a grid of places.

    The list ends in a few spare tokens, and the grid in a spare sentence. Each place of padding is filled from a spare
    token, and each spare token from the spare sentence. None of these reaches the loss, so their gradients are zero.

    Args:
        is_token: (batch, length), False at the padding, which is on the right.
    """

    def __init__(self, is_token: Tensor, heads: int) -> None:
        self.is_token, self.heads = F.pad(is_token, (0, 0, 0, 1)), heads
        places = self.is_token.flatten().nonzero()[:, 0]
        spare_tokens = TOKEN_MULTIPLE - len(places) % TOKEN_MULTIPLE
        self.place_of_token = F.pad(places, (0, spare_tokens), value=self.is_token.numel() - 1)
        self.token_at_place = torch.full((self.is_token.numel(),), len(places))
        self.token_at_place[places] = torch.arange(len(places))

    def embed(self, stack: Stack, ids: Tensor) -> Tensor:
        """Turns ids, (batch, length), into the input of a stack's first layer, (tokens, d_model)."""
        packed_ids = F.pad(ids, (0, 0, 0, 1)).flatten()[self.place_of_token]
        positions = self.place_of_token % ids.size(1)
        x = stack.positions(stack.embedding(packed_ids[:, None]), positions[:, None]).squeeze(1)
        if torch.is_autocast_enabled("cpu"):  # left in 32 bits, it would be converted before and after every sublayer
            return x.to(torch.get_autocast_dtype("cpu"))
        return x

    def to_heads(self, x: Tensor) -> Tensor:
        """Turns (tokens, d_model) into (sentences * heads, length, d_k), in 32 bits."""
        padded = x.index_select(0, self.token_at_place).view(*self.is_token.shape, self.heads, -1)
        return padded.transpose(1, 2).to(torch.float32, memory_format=torch.contiguous_format).flatten(0, 1)

    def from_heads(self, x: Tensor, dtype: torch.dtype) -> Tensor:
        """Undoes `to_heads`."""
        padded = x.unflatten(0, (-1, self.heads)).transpose(1, 2).to(dtype, memory_format=torch.contiguous_format)
        return padded.reshape(self.is_token.numel(), -1).index_select(0, self.place_of_token)


class _Attention(torch.autograd.Function):
    """Multi-head attention between packed tokens, with its gradients derived by hand, which saves several copies.

    With the scores S = Q K^T / sqrt(d_k), the weights W = softmax(S), and G the gradient of the result W V:

        dV = W^T G      dW = G V^T      dS = W (dW - sum(W dW))      dQ = dS K / sqrt(d_k)      dK = dS^T Q / sqrt(d_k)

    It works in 32 bits. Its products are so small that compiling them for bf16 would cost more than it saves.
    """

    @staticmethod
    @torch.autocast("cpu", enabled=False)
    def forward(
        ctx: Any, queries: Tensor, keys: Tensor, values: Tensor, query_side: Packing, key_side: Packing, penalty: Tensor
    ) -> Tensor:
        ctx.sides, dtype = (query_side, key_side), queries.dtype
        queries, keys, values = query_side.to_heads(queries), key_side.to_heads(keys), key_side.to_heads(values)
        weights = torch.baddbmm(penalty, queries, keys.mT, alpha=1 / math.sqrt(keys.size(-1))).softmax(dim=-1)
        ctx.save_for_backward(queries, keys, values, weights)
        return query_side.from_heads(weights @ values, dtype)

    @staticmethod
    @torch.autocast("cpu", enabled=False)
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        queries, keys, values, weights = ctx.saved_tensors
        (query_side, key_side), dtype = ctx.sides, gradient.dtype
        gradient = query_side.to_heads(gradient)
        scores_grad = (gradient @ values.mT).mul_(weights)
        scores_grad.addcmul_(weights, scores_grad.sum(dim=-1, keepdim=True), value=-1).div_(math.sqrt(keys.size(-1)))
        return (
            query_side.from_heads(scores_grad @ keys, dtype),
            key_side.from_heads(scores_grad.mT @ queries, dtype),
            key_side.from_heads(weights.mT @ gradient, dtype),
            None,
            None,
            None,
        )
