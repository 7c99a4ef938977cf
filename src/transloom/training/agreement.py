"""Small decisions that every process of a run must make alike, or they would wait for each other forever."""

from functools import cache

import torch
from torch import distributed


def highest_of_any_process(*values: float) -> list[float]:
    if not distributed.is_initialized() or distributed.get_world_size() == 1:
        return list(values)
    own = torch.tensor(values, dtype=torch.float64, device="cpu")
    distributed.all_reduce(own, distributed.ReduceOp.MAX, _between_processors(distributed.group.WORLD))
    return own.tolist()


@cache
def _between_processors(world: distributed.ProcessGroup) -> distributed.ProcessGroup:
    """A message between GPUs would wait for all the work that is queued on them."""
    return distributed.new_group(backend="gloo")
