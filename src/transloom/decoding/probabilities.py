"""From the decoder's output to the probability of every next token, which is the costliest part of a step."""

from functools import cache, cached_property

import torch
import torch.nn.functional as F
from torch import Tensor

# Logits of this size stay in a processor's cache. A GPU prefers fewer, larger calls.
CHUNK_LOGITS = {"cpu": 2**19}
DEFAULT_CHUNK_LOGITS = 2**28


@cache
def onednn_pays() -> bool:
    """MKL, torch's library for 32-bit products, leaves the AVX-512 of AMD's processors unused. Only they have SSE4a."""
    processor = torch.cpu.get_capabilities()
    return bool(processor.get("sse4a") and processor.get("avx512_f")) and torch.backends.mkldnn.is_available()


class NextTokenProbabilities:
    """softmax(hidden @ embedding.T). Each result overwrites the last: taking that much memory at each step is slow."""

    def __init__(self, embedding: Tensor, most_rows: int) -> None:
        self._embedding, self._memory = embedding, embedding.new_empty(most_rows, len(embedding))
        self._rows = max(1, CHUNK_LOGITS.get(embedding.device.type, DEFAULT_CHUNK_LOGITS) // len(embedding))
        self._onednn = embedding.is_cpu and embedding.dtype == torch.float32 and onednn_pays()

    def __call__(self, hidden: Tensor) -> Tensor:
        """(sentences, beams, d_model) -> (sentences, beams, vocab_size)"""
        flat = hidden.flatten(0, 1)
        result = self._memory[: len(flat)]
        for chunk, out in zip(flat.split(self._rows), result.split(self._rows), strict=True):
            # oneDNN compiles and keeps a kernel for each shape, so it gets only the full chunks.
            if self._onednn and len(chunk) == self._rows:
                logits = F.linear(chunk.to_mkldnn(), self._onednn_embedding).to_dense()
            else:
                logits = torch.mm(chunk, self._embedding.T, out=out)
            torch.softmax(logits, dim=1, out=out)
        return result.view(*hidden.shape[:2], -1)

    @cached_property
    def _onednn_embedding(self) -> Tensor:
        return self._embedding.to_mkldnn()
