"""Batches sized in tokens and grouped by length. Each is a pure function of (seed, epoch, index, rank)."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TypedDict

import numpy as np
from torch import Tensor

from .augmentation import Augmentation
from .padding import group_by_length, pad, real_places
from .prefetch import prefetched
from .prepare import Prepared
from .tokens import PAD_ID


class Batch(TypedDict):
    source: Tensor  # (batch, source), padded
    decoder_input: Tensor  # (batch, target), padded
    target: Tensor  # (batch, target), padded
    real: Tensor  # (tokens,), the places in the flattened target that are not padding
    consistency: float  # if above 0, each token has two places in a row in `real`, one in each copy of its pair
    update_tokens: int  # real target tokens of the whole update that this batch is a share of


def plan_epoch(data: Prepared, batch_tokens: int, seed: int, epoch: int) -> list[np.ndarray]:
    """The rows of each update. Only ties are shuffled before the cut, so every epoch has as many updates."""
    random = np.random.default_rng([seed, epoch])
    lengths = np.maximum(data.source_lengths, data.target_lengths)
    updates = group_by_length(lengths, batch_tokens, order=random.permutation(len(lengths)))
    return [updates[index] for index in random.permutation(len(updates))]


@dataclass
class TrainingBatches:
    """Each update is shared out over the processes and the accumulation steps, so they do not change its pairs."""

    data: Prepared
    batch_tokens: int
    seed: int
    rank: int = 0
    world_size: int = 1
    accumulation: int = 1
    for_gpu: bool = False
    augmentation: Augmentation = field(default_factory=Augmentation)
    progress: Callable[[int, int], float] = lambda epoch, update: 0.0  # of the run, from 0 to 1

    def __post_init__(self) -> None:
        self._epoch = -1
        self._start = self._latest = 0
        self.set_epoch(0)

    @property
    def sampler(self) -> "TrainingBatches":
        """Where Lightning looks for `set_epoch`."""
        return self

    def set_epoch(self, epoch: int) -> None:
        if epoch != self._epoch:
            self._epoch, self._updates = epoch, plan_epoch(self.data, self.batch_tokens, self.seed, epoch)

    def __len__(self) -> int:
        return len(self._updates) * self.accumulation

    def __iter__(self) -> Iterator[Batch]:
        start, self._start = self._start, 0
        indices = range(start, len(self))
        batches = prefetched(self._pinned, indices) if self.for_gpu else map(self.__getitem__, indices)
        for index, batch in zip(indices, batches, strict=True):
            self._latest = index
            yield batch

    def state_dict(self) -> dict[str, int]:
        """Checkpoints are saved just before a batch is trained on, so a resumed run starts with that batch."""
        return {"start": self._latest}

    def load_state_dict(self, state: dict[str, int]) -> None:
        self._start = state["start"]

    def __getitem__(self, index: int) -> Batch:
        update, step = divmod(index, self.accumulation)
        # The whole update is augmented, so that how it is shared out changes no draw.
        ids, progress = self.data.ids(self._updates[update]), self.progress(self._epoch, update)
        random = np.random.default_rng([self.seed, self._epoch, update, 1])
        examples = self.augmentation.examples(zip(ids["source"], ids["target"], strict=True), progress, random)
        copies = self.augmentation.copies(progress)
        own = slice(step * self.world_size + self.rank, None, self.accumulation * self.world_size)
        share = [example for copy in range(copies) for example in examples[copy::copies][own]]
        source, decoder_input, target = map(pad, zip(*(share or examples[:1]), strict=True))
        if not share:
            target.fill_(PAD_ID)  # nothing to learn, but every process must take part in every step
        return Batch(
            source=source,
            decoder_input=decoder_input,
            target=target,
            real=real_places(target).unflatten(0, (copies, -1)).T.flatten(),
            consistency=self.augmentation.consistency if copies == 2 else 0.0,
            update_tokens=sum(len(example.target) for example in examples),
        )

    def _pinned(self, index: int) -> Batch:
        """From pinned memory, a GPU copies a batch without holding up the processor."""
        batch = self[index]
        for name in ("source", "decoder_input", "target", "real"):
            batch[name] = batch[name].pin_memory()
        return batch
