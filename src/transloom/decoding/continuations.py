"""Each sentence's best next tokens, out of its beams times the whole vocabulary."""

import math

import torch
from torch import Tensor

GROUPS = 128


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
