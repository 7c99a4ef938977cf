"""Sampling: each token of a translation is drawn at random, by the probability that the model gives it."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from .beam_search import Stepper
from .policy import Hypothesis, SearchPolicy


@torch.inference_mode()
def sample(
    stepper: Stepper,
    sources: Sequence[Sequence[int]],
    policy: SearchPolicy,
    seeds: Sequence[Sequence[int]],
    temperature: float,
) -> list[Hypothesis]:
    """Returns one translation of each source. Each has its own seed, so it does not depend on the rest of its batch."""
    limits = [policy.length_limit(source) for source in sources]
    banned = policy.banned_for(sources)
    draws = np.stack([np.random.default_rng(seed).random(max(limits), dtype=np.float32) for seed in seeds])
    uniform = torch.from_numpy(draws).to(stepper.device)  # (sentences, steps)
    translations: list[list[int]] = [[] for _ in sources]
    totals = [0.0] * len(sources)
    unfinished = set(range(len(sources)))

    stepper.start(sources)
    tokens = torch.full((len(sources), 1), policy.start_id, device=stepper.device)
    for length in range(1, max(limits) + 1):
        logprobs = stepper.step(tokens)[:, 0]  # (sentences, vocab_size)
        logprobs[:, banned] = -math.inf
        if length == 1:
            logprobs[:, policy.end_id] = -math.inf  # a translation is never empty
        tokens = _draw(logprobs, temperature, uniform[:, length - 1])

        token_ids, token_logprobs = tokens[:, 0].tolist(), logprobs.gather(1, tokens)[:, 0].tolist()
        for row in list(unfinished):
            translations[row].append(token_ids[row])
            totals[row] += token_logprobs[row]
            if token_ids[row] == policy.end_id or length == limits[row]:
                unfinished.remove(row)
        if not unfinished:
            break
    return [Hypothesis(ids, policy.score(total, len(ids))) for ids, total in zip(translations, totals, strict=True)]


def _draw(logprobs: Tensor, temperature: float, uniform: Tensor) -> Tensor:
    """Draws a token for each row, (sentences, 1), by inverse transform sampling.

    The tokens' probabilities are laid end to end, and the row's uniform random number says which of them is hit.
    """
    weights = ((logprobs - logprobs.amax(dim=-1, keepdim=True)) / temperature).exp()
    cumulative = weights.cumsum(dim=-1)
    # The numbers can be 0 but never 1. Turned round, they never choose a first token whose probability is 0.
    return torch.searchsorted(cumulative, (1 - uniform[:, None]) * cumulative[:, -1:])
