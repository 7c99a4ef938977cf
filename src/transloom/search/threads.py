"""Two batches at once on a CPU, each on half of its cores.

A step of a search is hundreds of small operations. Python's share of them, and the last steps of a batch, where few
sentences are left, keep only one core busy. The other batch's arithmetic fills that time.
"""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np
import torch

from transloom.data.padding import group_by_length

_Batch = TypeVar("_Batch")
_Result = TypeVar("_Result")

THREAD_BATCH_SIZE = 256
# With fewer batches, or smaller ones, one thread would mostly wait for the other.
MIN_BATCHES = 3


def thread_batch_size(lengths: list[int], max_tokens: int, batch_size: int) -> int | None:
    """How many sentences of these lengths to put in a batch, or None if two threads would not pay."""
    too_small = len(lengths) < MIN_BATCHES * THREAD_BATCH_SIZE or batch_size < THREAD_BATCH_SIZE
    if too_small or torch.get_num_threads() % 2:
        return None
    *sizes, last = map(len, group_by_length(np.array(lengths), max_tokens, THREAD_BATCH_SIZE))
    full = sizes.count(THREAD_BATCH_SIZE)
    # A small last batch would leave one thread idle, so the full ones share it out.
    extra = math.ceil(last / full) if full and last < THREAD_BATCH_SIZE / 2 else 0
    return min(batch_size, THREAD_BATCH_SIZE + extra)


def map_in_two_threads(work: Callable[[_Batch], _Result], batches: Sequence[_Batch]) -> list[_Result]:
    cores = torch.get_num_threads()

    def take_half_of_the_cores() -> None:
        torch.get_num_threads()  # torch sets a thread up at its first use, which would undo the next line
        torch.set_num_threads(max(1, cores // 2))

    try:
        with ThreadPoolExecutor(2, initializer=take_half_of_the_cores) as threads:
            return list(threads.map(work, batches))
    finally:
        torch.set_num_threads(cores)  # the number that was set last is also what each new thread starts with
