"""Each sentence's best next tokens, out of its beams times the whole vocabulary."""

import math

import torch
from torch import Tensor

from .probabilities import NextTokens

Continuations = tuple[Tensor, Tensor, Tensor]  # totals, their beams and their tokens, each (sentences, continuations)


def best_continuations(scores: Tensor, next_tokens: NextTokens, count: int, end_id: int) -> Continuations:
    """Each beam's ending, and the `count` best ways to go on, the best first.

    `scores` is (sentences, beams). A continuation's total is its beam's score plus its token's log-probability.
    """
    offsets = scores - next_tokens.sums.log().view_as(scores)
    endings = offsets + next_tokens.ending.log().view_as(scores)
    own_beams = torch.arange(scores.size(1), device=scores.device).expand_as(scores)
    ending = endings, own_beams, torch.full_like(own_beams, end_id)
    going_on = _best_going_on(offsets, next_tokens, count)
    totals, beams, tokens = (torch.cat(both, dim=1) for both in zip(going_on, ending, strict=True))
    totals, order = totals.sort(descending=True, stable=True)
    return totals, beams.gather(1, order), tokens.gather(1, order)


def _best_going_on(offsets: Tensor, next_tokens: NextTokens, count: int) -> Continuations:
    """Ranking every token would take longer than computing the logits. The best `count` lie in the best groups."""
    sentences, vocab_size, groups = len(offsets), next_tokens.weights.size(1), next_tokens.highest.size(1)
    totals = (next_tokens.highest.log() + offsets.view(-1, 1)).view(sentences, -1)
    best_groups = totals.topk(min(count, totals.size(1)), sorted=False).indices[:, :, None]

    beams = best_groups // groups
    tokens = best_groups % groups + torch.arange(0, vocab_size, groups, device=offsets.device)
    places = (beams * vocab_size + tokens.clamp(max=vocab_size - 1)).view(sentences, -1)
    totals = next_tokens.weights.view(sentences, -1).gather(1, places).log_().view(tokens.shape)
    totals.add_(offsets[:, :, None].gather(1, beams)).masked_fill_(tokens >= vocab_size, -math.inf)
    best, chosen = totals.flatten(1).topk(min(count, places.size(1)), sorted=False)
    places = places.gather(1, chosen)
    return best, places // vocab_size, places % vocab_size
