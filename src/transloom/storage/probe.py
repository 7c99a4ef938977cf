"""The check that a model which was converted to another format still computes the same.

Other formats have fixed layers, whereas a user can edit ours. A conversion copies only the weights, so it would lose
such an edit without a word. Therefore both models score one random pair of sentences, and must agree.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from transloom.common.errors import InputError, setting
from transloom.model import TransloomForConditionalGeneration
from transloom.search.fast_paths import random_ids

PROBE_TOKENS = 12
TOLERANCE = 1e-3

# Takes a source and a target, each (length,), and returns the log-probability of each target token, (length,).
Scorer = Callable[[Tensor, Tensor], Tensor]


@torch.no_grad()
def conversion_error(model: TransloomForConditionalGeneration, score_converted: Scorer) -> float:
    """Returns how far the log-probabilities that `score_converted` computes are, at most, from those of `model`."""
    source, target = random_ids(model, (2, PROBE_TOKENS), torch.Generator().manual_seed(0))
    return float((target_logprobs(model, source, target) - score_converted(source, target)).abs().max())


def refuse_if_unequal(model: TransloomForConditionalGeneration, score_converted: Scorer, format_name: str) -> None:
    """Refuses a conversion whose log-probabilities, which `score_converted` computes, are not those of `model`."""
    difference = conversion_error(model, score_converted)
    if not difference < TOLERANCE:  # written so that NaN is refused too
        raise InputError(
            f"The {format_name} format cannot express this model: converted, its log-probabilities differ by "
            f"{difference:.2g}. It has only the standard layers. {setting('format', 'hub')} carries the model's own "
            "code."
        )


def target_logprobs(model: torch.nn.Module, source: Tensor, target: Tensor) -> Tensor:
    """Returns the log-probability that a transformers model gives each target token. All three are (length,)."""
    logits = model(input_ids=source[None], labels=target[None]).logits[0]  # (length, vocab_size)
    logprobs = logits.log_softmax(dim=-1)
    return logprobs[torch.arange(len(target)), target]
