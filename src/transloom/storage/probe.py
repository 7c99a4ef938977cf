"""Other formats have fixed layers, and ours can be edited. So a conversion must prove that it computes the same."""

from collections.abc import Callable

import torch
from torch import Tensor

from transloom.common.errors import InputError
from transloom.model import TransloomForConditionalGeneration

PROBE_TOKENS = 12
TOLERANCE = 1e-3


@torch.no_grad()
def refuse_if_unequal(
    model: TransloomForConditionalGeneration, their_logprobs: Callable[[Tensor, Tensor], Tensor], format_name: str
) -> None:
    """`their_logprobs` takes a source and a target, each (length,), and gives each target token's log-probability."""
    ids = torch.randint(3, model.config.vocab_size, (2, PROBE_TOKENS), generator=torch.Generator().manual_seed(0))
    source, target = ids
    difference = float((logprobs_of(model, source, target) - their_logprobs(source, target)).abs().max())
    if not difference < TOLERANCE:
        raise InputError(
            f"The {format_name} format cannot express this model: converted, its log-probabilities differ by "
            f"{difference:.2g}. It has only the standard layers. --format hub carries the model's own code."
        )


def logprobs_of(model: torch.nn.Module, source: Tensor, target: Tensor) -> Tensor:
    logits = model(input_ids=source[None], labels=target[None]).logits[0]
    return logits.log_softmax(dim=-1).gather(1, target[:, None])[:, 0]
