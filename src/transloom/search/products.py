"""The matrix products of a search, which are most of its time.

torch gives those in 32 bits to MKL, which leaves the AVX-512 of AMD's processors unused. There, oneDNN is about twice
as fast.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cache, cached_property
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

ONEDNN_ROWS = 64  # oneDNN compiles a kernel for each shape, so it only gets multiples of this many rows
MIN_ONEDNN_LAYER_ROWS = 192  # with fewer, the padding and the detour through Python cost more than is gained


@cache
def onednn_is_faster() -> bool:
    """Whether this is an AMD processor with AVX-512."""
    capabilities = torch.cpu.get_capabilities()
    is_amd = bool(capabilities.get("sse4a"))  # no other maker has these instructions
    # torch offers oneDNN's product only under private names, which may go.
    has_operators = all(hasattr(torch.ops.mkldnn, name) for name in ("_linear_pointwise", "_reorder_linear_weight"))
    return is_amd and bool(capabilities.get("avx512_f")) and has_operators


def _suits_onednn(weight: Tensor) -> bool:
    return weight.is_cpu and weight.dtype == torch.float32 and onednn_is_faster()


def _onednn_product(rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")  # with no activation after it


class OutputSoftmax:
    """Computes `log_softmax(hidden @ embedding.T + bias)`, the costliest part of a step, without new memory."""

    def __init__(self, embedding: Tensor, bias: Tensor | None = None) -> None:
        self._embedding, self._bias = embedding, bias
        self._uses_onednn = _suits_onednn(embedding)

    def write_logprobs(self, hidden: Tensor, out: Tensor) -> None:
        """Takes (rows, d_model), and fills `out`, (rows, vocab_size)."""
        # oneDNN is given only full chunks, and torch takes the rest.
        onednn_rows = len(hidden) - len(hidden) % ONEDNN_ROWS if self._uses_onednn else 0
        for start in range(0, onednn_rows, ONEDNN_ROWS):
            chunk = slice(start, start + ONEDNN_ROWS)
            logits = _onednn_product(hidden[chunk], self._packed_embedding, self._bias)
            torch.log_softmax(logits, dim=-1, out=out[chunk])
        logits = torch.mm(hidden[onednn_rows:], self._embedding.T, out=out[onednn_rows:])
        if self._bias is not None:
            logits += self._bias
        torch.log_softmax(logits, dim=-1, out=logits)

    @cached_property
    def _packed_embedding(self) -> Tensor:
        return torch.ops.mkldnn._reorder_linear_weight(self._embedding, ONEDNN_ROWS)


def fastest_linear_layers(model: nn.Module, rows: int) -> AbstractContextManager[Any]:
    """Returns a context in which this thread's linear layers use oneDNN, if that pays for so many rows of input."""
    if rows >= MIN_ONEDNN_LAYER_ROWS and _suits_onednn(next(model.parameters())):
        return _LinearLayersByOnednn()
    return nullcontext()


class _LinearLayersByOnednn(TorchFunctionMode):
    """Within this context torch hands over each of its calls, so the model needs no change."""

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if function is F.linear and not kwargs:
            return _linear_by_onednn(*args)
        return function(*args, **(kwargs or {}))


def _linear_by_onednn(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    rows = x.reshape(-1, x.size(-1))
    padded = torch.cat([rows, rows.new_zeros(-len(rows) % ONEDNN_ROWS, x.size(-1))])
    return _onednn_product(padded, weight, bias)[: len(rows)].view(*x.shape[:-1], -1)
