"""Which sentences share a batch. Training and every engine that translates group them alike, so this needs no torch."""

import numpy as np


def group_by_length(lengths: np.ndarray, max_tokens: int, max_rows: int | None = None) -> list[np.ndarray]:
    """Sorts rows from long to short, and cuts them into groups that hold at most `max_tokens` once they are padded.

    Returns the indices of each group. Rows of one length keep their order, and a row that is longer than `max_tokens`
    gets a group of its own.
    """
    order = np.argsort(-lengths, kind="stable")
    groups = []
    start = 0
    while start < len(order):
        longest = int(lengths[order[start]])
        size = max(1, max_tokens // longest)
        if max_rows:
            size = min(size, max_rows)
        groups.append(order[start : start + size])
        start += size
    return groups
