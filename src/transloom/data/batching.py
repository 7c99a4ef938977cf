"""Batches that are sized in tokens, and that hold pairs of about the same length (section 5.1).

An update is one step of the optimizer. Its pairs may be shared out over several processes and steps of gradient
accumulation, and each such share is a batch.

A batch is a pure function of the seed, the epoch, its index and the process's rank. So a run that is resumed sees just
the batches that it would have seen anyway.
"""

import math
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import TYPE_CHECKING, TypedDict

import numpy as np
import torch
from torch import Tensor

from transloom.text.languages import Direction

from .augmentation import Augmentation, Example
from .grouping import group_by_length

if TYPE_CHECKING:  # translating pads its batches here too, and should not wait for `datasets` to load
    from .pairs import TokenizedPairs

PREFETCHED_BATCHES = 2
BLOCK_TOKENS = 4096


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


def plan_epoch(pairs: "TokenizedPairs", batch_tokens: int, seed: int, epoch: int, updates: int = 0) -> list[np.ndarray]:
    """Returns the indices of the pairs in each update of an epoch, which has so many `updates` if that is given.

    The first shuffle only decides which pairs of equal length meet, so every epoch has the same number of updates.
    The second shuffle puts the updates in a random order.
    """
    random = np.random.default_rng([seed, epoch])
    lengths = np.maximum(pairs.source_lengths, pairs.target_lengths)
    plan: list[np.ndarray] = []
    while len(plan) < max(1, updates):
        chosen = [_repeated(indices, source.repeats, lengths, random) for source, indices in pairs.ranges()]
        shuffled = random.permutation(np.concatenate(chosen))
        groups = [shuffled[group] for group in group_by_length(lengths[shuffled], batch_tokens)]
        plan += [groups[index] for index in random.permutation(len(groups))]
    return plan[:updates] if updates else plan


def _repeated(indices: range, repeats: float, lengths: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Returns each index `repeats` times on average: with 1.5, every pair once and a random half of them twice.

    That half is every other pair in order of length, so each epoch has the same lengths, and as many updates.
    """
    chosen = np.arange(indices.start, indices.stop, dtype=np.int32)
    if repeats == 1:
        return chosen
    shuffled = random.permutation(chosen)
    by_length = shuffled[np.argsort(lengths[shuffled], kind="stable")]
    copies_so_far = np.ceil(np.arange(len(chosen) + 1) * repeats).astype(int)
    return np.repeat(by_length, np.diff(copies_so_far))


@dataclass
class TrainingBatches:
    """The batches of one process, which Lightning takes in place of a DataLoader.

    Each update is shared out over the processes and the steps of gradient accumulation. However many there are of
    those, the update has the same pairs.
    """

    pairs: "TokenizedPairs"
    augmentations: Mapping[Direction, Augmentation]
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
    updates_per_epoch: int = 0  # 0 takes as many as the pairs fill

    def __post_init__(self) -> None:
        self._epoch = 0
        self._updates = plan_epoch(self.pairs, self.batch_tokens, self.seed, self._epoch, self.updates_per_epoch)
        self._is_resuming = False
        self._successor: tuple[tuple[int, int], TrainingBatches] | None = None

    def __len__(self) -> int:
        return len(self._updates) * self.accumulation

    def __getitem__(self, index: int) -> Batch:
        if self._successor and (self._epoch, index) >= self._successor[0]:
            self._successor[1].set_epoch(self._epoch)
            return self._successor[1][index]
        update, accumulation_step = divmod(index, self.accumulation)
        share, update_tokens = self._share(update, accumulation_step * self.world_size + self.rank)
        copies = 2 if self.consistency else 1
        # A small update may leave a process nothing, but every process must take part in every step. So it gets a
        # pair whose target is all padding, which adds nothing to the loss.
        vocabulary = self.pairs.vocabulary
        pad_id = vocabulary.pad_id
        empty_pair = Example(np.array([vocabulary.end_id]), np.array([vocabulary.start_id]), np.array([pad_id]))
        examples = copies * (share or [empty_pair])
        target = pad([example.target for example in examples], pad_id)

        # The indices are found here, because on a GPU counting them would wait for the device.
        indices_by_copy = unpadded_indices(target, pad_id).unflatten(0, (copies, -1))
        return Batch(
            source=pad([example.source for example in examples], pad_id),
            decoder_input=pad([example.decoder_input for example in examples], pad_id),
            target=target,
            token_indices=indices_by_copy.T.flatten(),  # a token's two copies come side by side
            consistency=self.consistency,
            update_tokens=copies * update_tokens,
        )

    def _share(self, update: int, share: int) -> tuple[list[Example], int]:
        """Returns the examples of one share of an update, and the target tokens of the whole update.

        An update is augmented in blocks, so that the way it is shared out changes no random draw, and a process need
        not build all of a large one. The tokens of several blocks are therefore counted before augmentation.
        """
        indices, shares = self._updates[update], self.accumulation * self.world_size
        blocks = math.ceil(self.batch_tokens / BLOCK_TOKENS)
        examples, tokens = [], int(self.pairs.target_lengths[indices].sum())
        for block in range(blocks):
            # The shares divide the row of blocks evenly: of 3 blocks, the first of 2 shares gets 1.5. These are the
            # fractions of this block at which the share starts and ends.
            start = max(Fraction(0), Fraction(share * blocks, shares) - block)
            end = min(Fraction(1), Fraction((share + 1) * blocks, shares) - block)
            if start < end:
                # The last number keeps the first update's draws apart from those of `plan_epoch`.
                whole = self._augmented(indices[block::blocks], [self.seed, self._epoch, update, 1 + block])
                examples += whole[int(len(whole) * start) : int(len(whole) * end)]
                if blocks == 1:  # every share has built the whole update, so it can count what is really there
                    tokens = sum(len(example.target) for example in whole)
        return examples, tokens

    def _augmented(self, indices: np.ndarray, seed: list[int]) -> list[Example]:
        """Each source has the same random draws, so that a block is noisy in all its directions or in none."""
        examples = []
        for source, own in self.pairs.ranges():
            own_indices = indices[(own.start <= indices) & (indices < own.stop)]
            if len(own_indices):
                augmentation, random = self.augmentations[source.direction], np.random.default_rng(seed)
                examples += augmentation.apply(*self.pairs.ids(own_indices), random, source.tag_count)
        return examples

    def switch_to(self, pairs: "TokenizedPairs", epoch: int, index: int) -> None:
        """Takes other pairs from this batch on. Epochs keep their length, because Lightning reads that only once."""
        self._successor = (epoch, index), replace(self, pairs=pairs, updates_per_epoch=len(self._updates))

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
            self._updates = plan_epoch(self.pairs, self.batch_tokens, self.seed, epoch, self.updates_per_epoch)

    def state_dict(self) -> dict[str, int]:
        """Stores nothing, because Lightning's own counts of epochs and batches decide the next batch."""
        return {}

    def load_state_dict(self, state: dict[str, int]) -> None:
        self._is_resuming = True
