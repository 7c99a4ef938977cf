"""From the decoder's output to the probability of every next token, which is the costliest part of a step."""

from functools import cache, cached_property

import torch
from torch import Tensor

from .scratch import scratch

# oneDNN compiles and keeps a kernel for each shape, so it gets only whole chunks, of up to this many logits.
CHUNK_LOGITS = 2**19


@cache
def onednn_pays() -> bool:
    """MKL, torch's library for 32-bit products, leaves the AVX-512 of AMD's processors unused. Only they have SSE4a."""
    processor = torch.cpu.get_capabilities()
    # torch offers oneDNN's product with weights packed beforehand only under a private name, which may go.
    return bool(processor.get("sse4a") and processor.get("avx512_f")) and hasattr(torch.ops.mkldnn, "_linear_pointwise")


class NextTokenProbabilities:
    """softmax(hidden @ embedding.T). Each result overwrites the last: taking that much memory at each step is slow."""

    def __init__(self, embedding: Tensor, most_rows: int) -> None:
        self._embedding, self._memory = embedding, scratch(embedding, most_rows, len(embedding))
        self._rows = max(1, CHUNK_LOGITS >> len(embedding).bit_length())  # a power of two
        self._onednn = embedding.is_cpu and embedding.dtype == torch.float32 and onednn_pays()

    def __call__(self, hidden: Tensor) -> Tensor:
        """(sentences, beams, d_model) -> (sentences, beams, vocab_size)"""
        flat = hidden.flatten(0, 1)
        result = self._memory[: len(flat)]
        by_onednn = len(flat) - len(flat) % self._rows if self._onednn else 0
        for start in range(0, by_onednn, self._rows):
            rows = slice(start, start + self._rows)
            logits = torch.ops.mkldnn._linear_pointwise(flat[rows], self._onednn_embedding, None, "none", [], "")
            torch.softmax(logits, dim=1, out=result[rows])
        rest = torch.mm(flat[by_onednn:], self._embedding.T, out=result[by_onednn:])
        torch.softmax(rest, dim=1, out=rest)
        return result.view(*hidden.shape[:2], -1)

    @cached_property
    def _onednn_embedding(self) -> Tensor:
        return torch.ops.mkldnn._reorder_linear_weight(self._embedding, self._rows)
