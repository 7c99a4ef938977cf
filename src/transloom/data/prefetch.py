"""Making the next batch while a GPU works on this one."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

_Item = TypeVar("_Item")
AHEAD = 2


def prefetched(make: Callable[[int], _Item], indices: Iterable[int]) -> Iterator[_Item]:
    """`map(make, indices)`, a little ahead."""
    waiting: deque[Future[_Item]] = deque()
    with ThreadPoolExecutor(1) as worker:
        for index in indices:
            waiting.append(worker.submit(make, index))
            if len(waiting) > AHEAD:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
