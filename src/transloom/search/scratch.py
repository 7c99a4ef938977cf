"""Memory for the large tensors that a search fills anew for each batch."""

import math

import numpy as np
import torch
from torch import Tensor

CACHE_LINE_BYTES = 64


def scratch(like: Tensor, *shape: int) -> Tensor:
    """`like.new_empty(shape)`. numpy asks Linux for huge pages, where torch's tensors arrive 4 KB at a time."""
    if not like.is_cpu:
        return like.new_empty(shape)
    size = math.prod(shape) * like.element_size()
    memory = torch.from_numpy(np.empty(size + CACHE_LINE_BYTES, dtype=np.uint8))
    start = -memory.data_ptr() % CACHE_LINE_BYTES
    return memory[start : start + size].view(like.dtype).view(shape)
