"""Sharing one model among requests. One thread uses it, and the requests that arrive meanwhile form its next batch."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Generic, TypeVar

MAX_WAITING = 256
MAX_BATCH_CHARACTERS = 16_000  # so that a batch holds up those behind it for only a moment

Item = TypeVar("Item")  # something to translate, such as a document
Result = TypeVar("Result")
Value = TypeVar("Value")


class QueueFullError(Exception):
    """Raised for a request that arrives while `MAX_WAITING` others are waiting."""


@dataclass(eq=False)
class _Job(Generic[Item, Result]):
    """One request's items, and the future through which it gets their results."""

    items: list[Item]
    n_best: int
    characters: int
    results: asyncio.Future[list[Result]]


class Batcher(Generic[Item, Result]):
    """Queues requests, and translates them in batches on the model's thread.

    Args:
        translate_batch: Takes items and a number of candidates, and returns one result for each item.
        count_characters: Returns the size of an item.
    """

    def __init__(
        self, translate_batch: Callable[[list[Item], int], list[Result]], count_characters: Callable[[Item], int]
    ) -> None:
        self._translate_batch = translate_batch
        self._count_characters = count_characters
        self._model_thread = ThreadPoolExecutor(1)
        self._queue: deque[_Job[Item, Result]] = deque()
        self._worker: asyncio.Task[None] | None = None
        self.waiting = 0  # requests that were accepted, and are not answered yet

    async def translate(self, items: list[Item], n_best: int) -> list[Result]:
        """Returns a result for each item, once the batch that they join has been translated."""
        with self._place_in_queue():
            characters = sum(self._count_characters(item) for item in items)
            job: _Job[Item, Result] = _Job(items, n_best, characters, asyncio.get_running_loop().create_future())
            self._queue.append(job)
            if self._worker is None or self._worker.done():
                self._worker = asyncio.create_task(self._empty_queue())
            try:
                return await job.results
            finally:
                if job in self._queue:  # it was cancelled, because its client has left
                    self._queue.remove(job)

    async def run_alone(self, work: Callable[[], Value]) -> Value:
        """Runs other work that needs the model, between two batches, and returns its value."""
        with self._place_in_queue():
            return await self._on_model_thread(work)

    @contextmanager
    def _place_in_queue(self) -> Iterator[None]:
        """Counts a request as waiting, or refuses it if too many are."""
        if self.waiting >= MAX_WAITING:
            raise QueueFullError
        self.waiting += 1
        try:
            yield
        finally:
            self.waiting -= 1

    async def _on_model_thread(self, work: Callable[[], Value]) -> Value:
        return await asyncio.get_running_loop().run_in_executor(self._model_thread, work)

    async def _empty_queue(self) -> None:
        while self._queue:
            await self._run_batch(self._take_batch())

    def _take_batch(self) -> list[_Job[Item, Result]]:
        """Takes the oldest job from the queue, with the next ones that want as many candidates and so the same beam."""
        n_best = self._queue[0].n_best
        matching_jobs = [job for job in self._queue if job.n_best == n_best]
        batch: list[_Job[Item, Result]] = []
        characters = 0
        for job in matching_jobs:
            characters += job.characters
            if batch and characters > MAX_BATCH_CHARACTERS:
                break
            batch.append(job)
            self._queue.remove(job)
        return batch

    async def _run_batch(self, batch: list[_Job[Item, Result]]) -> None:
        """Gives each job its results. If the batch fails, its jobs are tried one by one, so only the guilty one fails.

        A job is cancelled when nobody waits for it any more, and then takes neither results nor an error.
        """
        items = [item for job in batch for item in job.items]
        try:
            results = await self._on_model_thread(lambda: self._translate_batch(items, batch[0].n_best))
        except Exception as error:
            if len(batch) > 1:
                for job in batch:
                    await self._run_batch([job])
            elif not batch[0].results.cancelled():
                batch[0].results.set_exception(error)
            return
        remaining = iter(results)
        for job in batch:
            job_results = list(islice(remaining, len(job.items)))
            if not job.results.cancelled():
                job.results.set_result(job_results)
