"""Drawing each token at random, by its probability."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from transloom.model import TransloomForConditionalGeneration

from .cache import BeamCache
from .policy import Hypothesis


@torch.inference_mode()
def sample(
    model: TransloomForConditionalGeneration, source: Tensor, limits: Sequence[int], draws: Tensor,
    temperature: float, length_penalty: float, banned: Sequence[int],
) -> list[Hypothesis]:  # fmt: skip
    """`draws` is (sentences, steps), uniform from 0 to 1. Each sentence has its own, whatever its batch."""
    config, source_mask = model.config, source != model.config.pad_token_id
    memory = model.encoder(source, source_mask).last_hidden_state
    cache = BeamCache(config.decoder_layers, len(source), max(limits), source.device)
    tokens = torch.full((len(source), 1), config.decoder_start_token_id, device=source.device)
    ids: list[list[int]] = [[] for _ in limits]
    totals, running = [0.0] * len(limits), set(range(len(limits)))
    for step in range(max(limits)):
        hidden = model.decoder(tokens, memory, source_mask, cache=cache).last_hidden_state
        logprobs = model.output_projection(hidden[:, 0]).log_softmax(dim=-1)
        logprobs[:, [*banned, *[config.eos_token_id] * (step == 0)]] = -math.inf
        shifted = logprobs - logprobs.amax(dim=-1, keepdim=True)
        cumulative = (shifted / temperature).exp().cumsum(dim=-1)
        tokens = torch.searchsorted(cumulative, (1 - draws[:, step, None]) * cumulative[:, -1:])
        chosen, its_logprobs = tokens[:, 0].tolist(), logprobs.gather(1, tokens)[:, 0].tolist()
        for row in list(running):
            ids[row].append(chosen[row])
            totals[row] += its_logprobs[row]
            if chosen[row] == config.eos_token_id or step + 1 == limits[row]:
                running.remove(row)
        if not running:
            break
    divisors = [config.length_divisor(len(row), length_penalty) for row in ids]
    return [Hypothesis(row, total / divisor) for row, total, divisor in zip(ids, totals, divisors, strict=True)]
