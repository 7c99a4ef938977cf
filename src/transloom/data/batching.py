"""Batches that are sized in tokens, and that hold pairs of about the same length (section 5.1).

An update is one step of the optimizer. Its pairs may be shared out over several processes and steps of gradient
accumulation, and each such share is a batch.

A batch is a pure function of the seed, the epoch, its index and the process's rank. So a run that is resumed sees just
the batches that it would have seen anyway.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypedDict

import numpy as np
import torch
from torch import Tensor

from .augmentation import Augmentation

if TYPE_CHECKING:  # translating pads its batches here too, and should not wait for `datasets` to load
    from .prepare import TokenizedPairs

PREFETCHED_BATCHES = 2


class Batch(TypedDict):
    """One process's share of an update. Its tensors of ids are padded on the right."""

    source: Tensor  # (batch, source)
    decoder_input: Tensor  # (batch, target): the target, shifted right
    target: Tensor  # (batch, target)
    token_indices: Tensor  # (tokens,): the indices into the flattened target that are not padding
    # The weight of the consistency loss. If it is above 0, the batch holds each pair twice, and the two copies of a
    # token are neighbours in `token_indices`.
    consistency: float
    update_tokens: int  # the number of target tokens in the whole update, over all its shares


def pad(sequences: Sequence[Sequence[int] | np.ndarray], pad_id: int) -> Tensor:
    """Returns the sequences as the rows of one tensor, (sequences, longest)."""
    padded = np.full((len(sequences), max(map(len, sequences))), pad_id, dtype=np.int64)
    for row, ids in zip(padded, sequences, strict=True):
        row[: len(ids)] = ids
    return torch.from_numpy(padded)


def unpadded_indices(padded: Tensor, pad_id: int) -> Tensor:
    """Returns the indices into the flattened tensor that are not padding."""
    return (padded.flatten() != pad_id).nonzero()[:, 0]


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


def plan_epoch(pairs: "TokenizedPairs", batch_tokens: int, seed: int, epoch: int) -> list[np.ndarray]:
    """Returns the indices of the pairs in each update of an epoch.

    The first shuffle only decides which pairs of equal length meet, so every epoch has the same number of updates.
    The second shuffle puts the updates in a random order.
    """
    random = np.random.default_rng([seed, epoch])
    lengths = np.maximum(pairs.source_lengths, pairs.target_lengths)
    shuffled = random.permutation(len(lengths))
    updates = [shuffled[group] for group in group_by_length(lengths[shuffled], batch_tokens)]
    return [updates[index] for index in random.permutation(len(updates))]


@dataclass
class TrainingBatches:
    """The batches of one process, which Lightning takes in place of a DataLoader.

    Each update is shared out over the processes and the steps of gradient accumulation. However many there are of
    those, the update has the same pairs.
    """

    pairs: "TokenizedPairs"
    augmentation: Augmentation
    batch_tokens: int
    seed: int
    rank: int = 0
    world_size: int = 1
    accumulation: int = 1
    for_gpu: bool = False
    consistency: float = 0.0  # see `Batch`
    # Returns the number of the epoch's batches that have been trained on. It is asked when training is resumed.
    batches_done: Callable[[], int] = lambda: 0
    repeats_first_epoch: bool = False  # for overfitting a few batches on purpose

    def __post_init__(self) -> None:
        self._epoch = 0
        self._updates = plan_epoch(self.pairs, self.batch_tokens, self.seed, self._epoch)
        self._is_resuming = False

    def __len__(self) -> int:
        return len(self._updates) * self.accumulation

    def __getitem__(self, index: int) -> Batch:
        update, accumulation_step = divmod(index, self.accumulation)
        # Every process augments the whole update, so that the way it is shared out changes no random draw. The last
        # number keeps the first update's draws apart from those of `plan_epoch`.
        random = np.random.default_rng([self.seed, self._epoch, update, 1])
        whole_update = self.augmentation.apply(*self.pairs.ids(self._updates[update]), random)

        first_of_share = accumulation_step * self.world_size + self.rank
        share_count = self.accumulation * self.world_size
        share = whole_update[first_of_share::share_count]
        copies = 2 if self.consistency else 1
        # A small update may leave a process nothing, but every process must take part in every step. So it gets a
        # pair whose target is all padding, which adds nothing to the loss.
        examples = copies * (share or whole_update[:1])
        pad_id = self.pairs.vocabulary.pad_id
        target = pad([example.target for example in examples], pad_id)
        if not share:
            target.fill_(pad_id)

        # The indices are found here, because on a GPU counting them would wait for the device.
        indices_by_copy = unpadded_indices(target, pad_id).unflatten(0, (copies, -1))
        return Batch(
            source=pad([example.source for example in examples], pad_id),
            decoder_input=pad([example.decoder_input for example in examples], pad_id),
            target=target,
            token_indices=indices_by_copy.T.flatten(),  # a token's two copies come side by side
            consistency=self.consistency,
            update_tokens=copies * sum(len(example.target) for example in whole_update),
        )

    def __iter__(self) -> Iterator[Batch]:
        indices = range(self.batches_done() if self._is_resuming else 0, len(self))
        self._is_resuming = False
        if self.for_gpu:
            yield from self._prefetched(indices)
        else:
            yield from (self[index] for index in indices)

    def _prefetched(self, indices: range) -> Iterator[Batch]:
        """Yields batches that another thread has made while the GPU was working on the ones before."""
        waiting: deque[Future[Batch]] = deque()
        with ThreadPoolExecutor(1) as worker:
            for index in indices:
                waiting.append(worker.submit(self._pinned, index))
                if len(waiting) > PREFETCHED_BATCHES:
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()

    def _pinned(self, index: int) -> Batch:
        """Returns a batch in pinned memory, from which a GPU can copy it without holding up the CPU."""
        batch = self[index]
        for name in ("source", "decoder_input", "target", "token_indices"):
            batch[name] = batch[name].pin_memory()
        return batch

    @property
    def sampler(self) -> "TrainingBatches":
        """Lightning calls `set_epoch` on a loader's sampler, and this class is both."""
        return self

    def set_epoch(self, epoch: int) -> None:
        if epoch != self._epoch and not self.repeats_first_epoch:
            self._epoch = epoch
            self._updates = plan_epoch(self.pairs, self.batch_tokens, self.seed, epoch)

    def state_dict(self) -> dict[str, int]:
        """Stores nothing, because Lightning's own counts of epochs and batches decide the next batch."""
        return {}

    def load_state_dict(self, state: dict[str, int]) -> None:
        self._is_resuming = True
