"""A mask is True where a query may look at a key (section 3.2.3)."""

import torch
from torch import Tensor


def padding_mask(attention_mask: Tensor | None) -> Tensor | None:
    """(batch, keys) with 0 for padding -> (batch, 1, 1, keys)"""
    return None if attention_mask is None else attention_mask[:, None, None, :].bool()


def causal_mask(queries: int, earlier: int, device: torch.device) -> Tensor:
    """(queries, earlier + queries): each position sees itself and all before it, `earlier` cached ones included."""
    return torch.ones(queries, earlier + queries, dtype=torch.bool, device=device).tril(earlier)
