"""One thread uses the model. The requests that arrive while it is busy make up its next batch."""

import asyncio
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from transloom.translation.results import Translation

MAX_WAITING = 256
# So that a batch holds up those behind it for only a moment.
MAX_BATCH_CHARACTERS = 16_000
_Result = TypeVar("_Result")


class QueueFullError(Exception):
    pass


@dataclass(eq=False)
class _Job:
    texts: list[str]
    n_best: int
    answer: asyncio.Future[list[Translation]]


class Batcher:
    def __init__(self, search: Callable[[list[str], int], list[Translation]]) -> None:
        self._search = search
        self._thread = ThreadPoolExecutor(1)
        self._jobs: deque[_Job] = deque()
        self._working: asyncio.Task[None] | None = None
        self.waiting = 0  # requests that were accepted, and are not answered yet

    async def translate(self, texts: list[str], n_best: int) -> list[Translation]:
        def submit() -> asyncio.Future[list[Translation]]:
            self._jobs.append(job := _Job(texts, n_best, asyncio.get_running_loop().create_future()))
            if not self._working or self._working.done():
                self._working = asyncio.create_task(self._work())
            return job.answer

        return await self._queued(submit)

    async def run_alone(self, work: Callable[[], _Result]) -> _Result:
        return await self._queued(lambda: asyncio.wrap_future(self._thread.submit(work)))

    async def _queued(self, submit: Callable[[], asyncio.Future[Any]]) -> Any:
        if self.waiting >= MAX_WAITING:
            raise QueueFullError
        self.waiting += 1
        try:
            return await submit()
        finally:
            self.waiting -= 1

    async def _work(self) -> None:
        while self._jobs:
            await self._answer(self._next_batch())

    def _next_batch(self) -> list[_Job]:
        """The oldest job, and the next ones that want as many candidates, which decides the beam."""
        batch: list[_Job] = []
        characters = 0
        for job in [job for job in self._jobs if job.n_best == self._jobs[0].n_best]:
            characters += sum(map(len, job.texts))
            if batch and characters > MAX_BATCH_CHARACTERS:
                break
            batch.append(job)
            self._jobs.remove(job)
        return batch

    async def _answer(self, batch: list[_Job]) -> None:
        texts = [text for job in batch for text in job.texts]
        try:
            found = iter(await asyncio.wrap_future(self._thread.submit(self._search, texts, batch[0].n_best)))
        except Exception as error:
            if len(batch) == 1:
                with suppress(asyncio.InvalidStateError):  # nobody waits for it any more
                    batch[0].answer.set_exception(error)
            for job in batch if len(batch) > 1 else ():  # one by one, so that only the guilty job fails
                await self._answer([job])
            return
        for job in batch:
            with suppress(asyncio.InvalidStateError):
                job.answer.set_result([next(found) for _ in job.texts])
