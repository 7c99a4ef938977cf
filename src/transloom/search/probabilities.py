"""From the decoder's output to the probability of every next token, which is the costliest part of a step."""

import math
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from .scratch import scratch

# A chunk of up to this many logits stays in a processor's cache for all the passes over it.
CHUNK_LOGITS = 2**19
GROUPS = 128
# Weights that sum to less may have lost their small ones to underflow.
LOWEST_SUM = 2**-14


@cache
def onednn_pays() -> bool:
    """MKL, torch's library for 32-bit products, leaves the AVX-512 of AMD's processors unused. Only they have SSE4a."""
    processor = torch.cpu.get_capabilities()
    # torch offers oneDNN's product with weights packed beforehand only under a private name, which may go.
    return bool(processor.get("sse4a") and processor.get("avx512_f")) and hasattr(torch.ops.mkldnn, "_linear_pointwise")


class NextTokens(NamedTuple):
    """A softmax before its division: a token's probability is its weight over `sums`. Each has a row for each beam."""

    weights: Tensor  # (rows, vocab_size), with 0 for the end token and the banned ones
    highest: Tensor  # (rows, groups): the highest weight of each group. Token t is in group t % groups
    ending: Tensor  # (rows,): the end token's weight
    sums: Tensor  # (rows,)


class NextTokenWeigher:
    """Each result overwrites the last: taking that much memory at each step is slow."""

    def __init__(self, embedding: Tensor, most_rows: int, end_id: int, banned: Sequence[int]) -> None:
        vocab_size = len(embedding)
        self._embedding, self._memory = embedding, scratch(embedding, most_rows, vocab_size)
        self._end_id, self._set_aside = end_id, torch.tensor([end_id, *banned], device=embedding.device)
        self._rows = max(1, CHUNK_LOGITS >> vocab_size.bit_length()) if embedding.is_cpu else most_rows
        self._onednn = embedding.is_cpu and embedding.dtype == torch.float32 and onednn_pays()
        self._subtract_highest = False

    def __call__(self, hidden: Tensor) -> NextTokens:
        """`hidden` is (rows, d_model)."""
        found = self._weigh(hidden)
        # A softmax subtracts the highest logit against overflow. A trained model's logits seldom need that pass.
        if not self._subtract_highest and not ((found.sums >= LOWEST_SUM) & found.sums.isfinite()).all():
            self._subtract_highest = True
            return self._weigh(hidden)
        return found

    def _weigh(self, hidden: Tensor) -> NextTokens:
        rows, vocab_size = len(hidden), len(self._embedding)
        groups = min(GROUPS, vocab_size)
        left_over = vocab_size % groups
        found = NextTokens(self._memory[:rows], hidden.new_empty(rows, groups), *hidden.new_empty(2, rows))
        # e^x is 2^(x log2 e), and torch raises 2 to a power in half the time.
        chunks = self._logits(hidden * math.log2(math.e), found.weights)
        for logits, weights, highest, ending, sums in zip(
            chunks, *(part.split(self._rows) for part in found), strict=True
        ):
            torch.exp2(logits - logits.amax(1, keepdim=True) if self._subtract_highest else logits, out=weights)
            torch.sum(weights, 1, out=sums)
            ending.copy_(weights[:, self._end_id])
            weights.index_fill_(1, self._set_aside, 0)
            torch.amax(weights[:, : vocab_size - left_over].unflatten(1, (-1, groups)), 1, out=highest)
        found.highest[:, :left_over].clamp_(min=found.weights[:, vocab_size - left_over :])
        return found

    def _logits(self, hidden: Tensor, room: Tensor) -> Iterator[Tensor]:
        """hidden @ embedding.T, chunk by chunk. oneDNN compiles a kernel for each shape, so it gets only whole ones."""
        by_onednn = len(hidden) - len(hidden) % self._rows if self._onednn else 0
        for start in range(0, by_onednn, self._rows):
            chunk = hidden[start : start + self._rows]
            yield torch.ops.mkldnn._linear_pointwise(chunk, self._onednn_embedding, None, "none", [], "")
        if by_onednn < len(hidden):
            yield from torch.mm(hidden[by_onednn:], self._embedding.T, out=room[by_onednn:]).split(self._rows)

    @cached_property
    def _onednn_embedding(self) -> Tensor:
        return torch.ops.mkldnn._reorder_linear_weight(self._embedding, self._rows)
