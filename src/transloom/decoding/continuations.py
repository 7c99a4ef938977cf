"""Each sentence's best next tokens, out of its beams times the whole vocabulary."""

import math

import torch
from torch import Tensor

GROUPS = 128
# Logits of this size stay in a processor's cache. A GPU prefers fewer, larger calls.
CHUNK_LOGITS = {"cpu": 2**20}
DEFAULT_CHUNK_LOGITS = 2**28


def next_token_probabilities(hidden: Tensor, embedding: Tensor, memory: Tensor) -> Tensor:
    """softmax(hidden @ embedding.T), written into `memory`: taking that much anew at each step is slow."""
    rows = max(1, CHUNK_LOGITS.get(hidden.device.type, DEFAULT_CHUNK_LOGITS) // len(embedding))
    flat = hidden.flatten(0, 1)
    for chunk, out in zip(flat.split(rows), memory[: len(flat)].split(rows), strict=True):
        torch.softmax(torch.mm(chunk, embedding.T, out=out), dim=1, out=out)
    return memory[: len(flat)].view(*hidden.shape[:2], -1)


def best_continuations(scores: Tensor, probabilities: Tensor, count: int) -> tuple[Tensor, Tensor, Tensor]:
    """The highest of `scores[:, :, None] + probabilities.log()`, as (that total, its beam, its token).

    `scores` is (sentences, beams), `probabilities` is (sentences, beams, vocab_size), and each result is
    (sentences, count). Ranking every total would take longer than computing the logits. So tokens are dealt out to
    groups, whose highest values are quick to find: the best `count` totals all lie in the best `count` groups.
    """
    sentences, _, vocab_size = probabilities.shape
    groups = min(GROUPS, vocab_size)
    left_over = vocab_size % groups
    highest = probabilities[:, :, : vocab_size - left_over].unflatten(2, (-1, groups)).amax(2)
    highest[:, :, :left_over].clamp_(min=probabilities[:, :, vocab_size - left_over :])
    totals = (highest.log_() + scores[:, :, None]).flatten(1)
    best_groups = totals.topk(min(count, totals.size(1)), sorted=False).indices[:, :, None]

    beams, tokens = (
        best_groups // groups,
        best_groups % groups + torch.arange(0, vocab_size, groups, device=scores.device),
    )
    places = (beams * vocab_size + tokens.clamp(max=vocab_size - 1)).view(sentences, -1)
    totals = probabilities.view(sentences, -1).gather(1, places).log_().view(tokens.shape)
    totals.add_(scores[:, :, None].gather(1, beams)).masked_fill_(tokens >= vocab_size, -math.inf)
    best, chosen = totals.flatten(1).topk(min(count, places.size(1)))
    places = places.gather(1, chosen)
    return best, places // vocab_size, places % vocab_size
