"""The twin of `PlainStepper` for one sentence or a few, on a small model.

There, a step is a hundred operations on a few thousand numbers each, and calling one costs more than computing it. So
this runs the decoder in NumPy, whose calls cost a fraction of torch's. It reads the model's own weights, uncopied.
"""

import math
from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch
from threadpoolctl import ThreadpoolController
from torch import Tensor, nn

from transloom.data.batching import pad
from transloom.model import TransloomForConditionalGeneration
from transloom.model.embeddings import sinusoids

Array = np.ndarray


def on_one_thread() -> AbstractContextManager[Any]:
    """Within this context NumPy starts no threads. They would fight torch's for the cores."""
    return _thread_pools().limit(limits=1, user_api="blas")


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


class _Weights(NamedTuple):
    """Those of a linear layer or of a norm."""

    weight: Array
    bias: Array | None

    @classmethod
    def of(cls, layer: Any) -> "_Weights":
        return cls(layer.weight.detach().numpy(), None if layer.bias is None else layer.bias.detach().numpy())

    def linear(self, x: Array) -> Array:
        """Takes (rows, inputs), and returns (rows, outputs)."""
        product = (self.weight @ x.T).T
        return product if self.bias is None else product + self.bias

    def norm(self, x: Array) -> Array:
        centred = x - np.add.reduce(x, axis=1, keepdims=True) / x.shape[1]
        variance = np.vecdot(centred, centred)[:, None] / x.shape[1]
        normed = centred / np.sqrt(variance + 1e-5) * self.weight
        return normed if self.bias is None else normed + self.bias


class NumpyStepper:
    """A stepper with a key-value cache, for the standard layers with ReLU."""

    def __init__(self, model: TransloomForConditionalGeneration) -> None:
        self.model, self.device = model, model.device
        self._heads, self._is_pre_norm = model.config.num_heads, model.config.norm == "pre"
        self._layers = [_weights_by_name(layer) for layer in model.decoder.layers]
        self._final_norm = _Weights.of(model.decoder.final_norm) if self._is_pre_norm else None
        self._output = _Weights.of(model.output_projection)
        self._table = model.decoder.embedding.weight.detach().numpy()
        self._waves = np.empty((0, model.config.d_model), np.float32)

    def start(self, sources: Sequence[Sequence[int]]) -> None:
        source = pad(sources, self.model.config.pad_token_id)
        is_token = source != self.model.config.pad_token_id
        memory = self.model.encoder(source, is_token).last_hidden_state.flatten(0, 1).numpy()
        self._source_mask = np.where(is_token.numpy(), 0, -np.inf).astype(np.float32)[:, None, None, None]
        # For each layer, the keys and values: (2, sentences, beams, heads, tokens, d_k). The beams share the source's.
        shape = (len(sources), 1, source.size(1))
        self._source = [
            self._by_head(layer["cross_attention.key_value"].linear(memory), *shape) for layer in self._layers
        ]
        self._target = [stored[..., :0, :] for stored in self._source]  # of the same shape, with no tokens yet

    def step(self, tokens: Tensor) -> Tensor:
        position = self._target[0].shape[4]
        if position == len(self._waves):
            self._waves = sinusoids(torch.arange(2 * position + 32), self.model.config.d_model).numpy()
        x = self._table[tokens.numpy().ravel()] * self.model.decoder.embedding.scale + self._waves[position]
        shape = (*tokens.shape, 1)
        for index, layer in enumerate(self._layers):
            norm = layer["self_residual.norm"]
            projected = self._by_head(layer["self_attention.query_key_value"].linear(self._read(norm, x)), *shape)
            self._target[index] = np.concatenate([self._target[index], projected[1:]], axis=4)
            x = self._add(norm, x, layer["self_attention.output"].linear(_attend(projected[0], self._target[index], 0)))

            norm = layer["cross_residual.norm"]
            [queries] = self._by_head(layer["cross_attention.query"].linear(self._read(norm, x)), *shape)
            mixed = _attend(queries, self._source[index], self._source_mask)
            x = self._add(norm, x, layer["cross_attention.output"].linear(mixed))

            norm = layer["feed_forward_residual.norm"]
            hidden = np.maximum(layer["feed_forward.expand"].linear(self._read(norm, x)), 0)
            x = self._add(norm, x, layer["feed_forward.contract"].linear(hidden))
        logits = self._output.linear(self._final_norm.norm(x) if self._final_norm else x)
        return torch.from_numpy(np.ascontiguousarray(logits)).log_softmax(dim=-1).view(*tokens.shape, -1)

    def reorder(self, sentences: Tensor, parents: Tensor) -> None:
        rows = sentences.numpy()
        self._target = [stored[:, rows[:, None], parents.numpy()] for stored in self._target]
        self._source, self._source_mask = [stored[:, rows] for stored in self._source], self._source_mask[rows]

    def _by_head(self, projected: Array, sentences: int, beams: int, length: int) -> Array:
        """Cuts projections that stand side by side, (rows, parts * d_model), into the shape of the caches."""
        d_k = self.model.config.d_model // self._heads
        parts = projected.reshape(sentences, beams, length, -1, self._heads, d_k)
        return parts.transpose(3, 0, 1, 4, 2, 5)  # (parts, sentences, beams, heads, length, d_k)

    def _read(self, norm: _Weights, x: Array) -> Array:
        """Returns a sublayer's input, as `Residual.read` does."""
        return norm.norm(x) if self._is_pre_norm else x

    def _add(self, norm: _Weights, x: Array, update: Array) -> Array:
        """Adds a sublayer's output, as `Residual.add` does."""
        return x + update if self._is_pre_norm else norm.norm(x + update)


def _weights_by_name(layer: nn.Module) -> dict[str, _Weights]:
    return {
        name: _Weights.of(part) for name, part in layer.named_modules() if isinstance(part, nn.Linear | nn.LayerNorm)
    }


def _attend(queries: Array, keys_and_values: Array, mask: Array | int) -> Array:
    """Equation 1 for one query of each beam and head. It returns the heads side by side, (rows, d_model)."""
    keys, values = keys_and_values
    sentences, beams, _, _, d_k = queries.shape
    scores = queries @ keys.mT / math.sqrt(d_k) + mask
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return (weights @ values / np.add.reduce(weights, axis=-1, keepdims=True)).reshape(sentences * beams, -1)
