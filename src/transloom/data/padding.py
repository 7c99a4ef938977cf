"""Sequences of unequal length, packed into rectangles with little waste."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from .tokens import PAD_ID

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def pad(sequences: Sequence[Sequence[int] | np.ndarray]) -> Tensor:
    padded = np.full((len(sequences), max(map(len, sequences))), PAD_ID, dtype=np.int64)
    for row, ids in zip(padded, sequences, strict=True):
        row[: len(ids)] = ids
    return torch.from_numpy(padded)


def real_places(padded: Tensor) -> Tensor:
    """Found while the ids are on the CPU. On a GPU, counting them would wait for the device."""
    return (padded.flatten() != PAD_ID).nonzero()[:, 0]


def group_by_length(
    lengths: np.ndarray, max_tokens: int, max_rows: int | None = None, order: np.ndarray | None = None
) -> list[np.ndarray]:
    """Groups of rows, from long to short, that hold at most `max_tokens` once padded. Ties keep their `order`.

    A row longer than that gets a group of its own.
    """
    order = np.arange(len(lengths)) if order is None else order
    order = order[np.argsort(-lengths[order], kind="stable")]
    groups, start = [], 0
    while start < len(order):
        rows = min(max(1, max_tokens // int(lengths[order[start]])), max_rows or len(order))
        groups.append(order[start : start + rows])
        start += rows
    return groups


def in_batches(
    work: Callable[[list[_Item]], list[_Result]], items: list[_Item], lengths: list[int], max_tokens: int,
    max_rows: int, mapper: Callable[..., Iterable[list[_Result]]] = map,
) -> list[_Result]:  # fmt: skip
    """`work` gets items of about one length. Its results come back in the order of the items."""
    groups = [rows.tolist() for rows in group_by_length(np.array(lengths, dtype=int), max_tokens, max_rows)]
    results: dict[int, _Result] = {}
    for rows, done in zip(groups, mapper(work, [[items[row] for row in rows] for rows in groups]), strict=True):
        results |= zip(rows, done, strict=True)
    return [results[row] for row in range(len(items))]
