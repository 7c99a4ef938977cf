"""Attention masks (section 3.2.3). A mask is True where a query may attend to a key."""

import torch
from torch import Tensor


def padding_mask(attention_mask: Tensor | None) -> Tensor | None:
    """Returns a mask that hides the padding from every head and every query, (batch, 1, 1, keys).

    `attention_mask` is what a tokenizer gives: (batch, keys), with 1 for a token and 0 for padding.
    """
    if attention_mask is None:
        return None
    return attention_mask[:, None, None, :].bool()


def left_padding_mask(ids: Tensor, pad_id: int) -> Tensor:
    """Returns an `attention_mask`, (batch, length), that is False for the padding before each row's first token."""
    return (ids != pad_id).cumsum(dim=1) > 0


def causal_mask(queries: int, earlier: int, device: torch.device) -> Tensor:
    """Returns a mask that lets each position attend only to itself and those before it, (queries, earlier + queries).

    Without it, the decoder could read the very token that it is to predict. `earlier` is the number of tokens that
    are already in the cache, which every query may attend to.
    """
    return torch.ones(queries, earlier + queries, dtype=torch.bool, device=device).tril(earlier)
