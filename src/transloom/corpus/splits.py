"""A split of a corpus, and cutting held-out splits from the training pairs so that they share no sentence with them."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import xxhash

from transloom.common.errors import InputError, setting

from .cache import Columns
from .cleaning import Measures, Side
from .hashes import mix, pair_hashes, text_hashes
from .origin import Origin
from .settings import CorpusSettings
from .split_names import HELD_OUT

log = logging.getLogger(__name__)

LETTERS_PER_TOKEN = 4
# A split that is cut takes this fraction of the training pairs, up to a limit.
CUT_FRACTION = 0.05
MAX_CUT_PAIRS = 2000
# A large family of near-copies would fill a split with one sentence, so it stays in training.
MAX_GROUP_PAIRS = 8


@dataclass
class Split:
    """The training, validation or test pairs: some rows of an origin, in order. The text itself stays on disk."""

    origin: Origin
    rows: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    def batches(self) -> Iterator[Columns]:
        """Yields the pairs a batch at a time, with the columns "source" and "target" among others."""
        return self.origin.pairs.batches(self.rows)

    def texts(self) -> tuple[list[str], list[str]]:
        """Returns all the sources, and all the targets."""
        columns = self.origin.pairs.take(self.rows)
        return columns["source"], columns["target"]

    def estimated_tokens(self) -> int:
        """Returns roughly how many tokens one side has, for use before there is a tokenizer."""
        letters = sum(int(side.width[self.rows].sum()) for side in self.origin.measures.sides)
        return max(1, letters // (2 * LETTERS_PER_TOKEN))

    def sentence_hashes(self) -> np.ndarray:
        """Returns the hashes of the folded sources and targets, leaving out those that have no letters."""
        return self.origin.measures.sentence_hashes(self.rows)

    def repeats(self, sentence_hashes: np.ndarray) -> np.ndarray:
        """Returns, for each pair, whether its folded source or target is among those sentences."""
        return self.origin.measures.repeats(self.rows, sentence_hashes)

    def pair_hashes(self) -> np.ndarray:
        return self.origin.measures.pair_hash[self.rows]

    def holds_pairs(self, sources: list[str], targets: list[str]) -> np.ndarray:
        """Returns, for each pair, whether it is exactly one of the given pairs."""
        return np.isin(self.pair_hashes(), pair_hashes(text_hashes(sources), text_hashes(targets)))

    def fingerprint(self) -> str:
        """Returns a hash of the pairs and their order, which does not depend on the format that they came in."""
        return xxhash.xxh3_64_hexdigest(self.pair_hashes().tobytes())

    def drop(self, reason: str, unwanted: np.ndarray) -> None:
        """Drops the pairs for which `unwanted` is True. The report counts them under `reason`."""
        self.origin.drop(reason, self.rows[unwanted])
        self.rows = self.rows[~unwanted]


# The splits by name: "train", "validation" and "test".
Corpus = dict[str, Split]


def sample(train: Split, settings: CorpusSettings) -> None:
    """Drops all but `settings.max_pairs` of the pairs. Their text and the seed decide which, and not their order."""
    if not settings.max_pairs or len(train) <= settings.max_pairs:
        return
    # Mixed twice, so that this is not the order that chose the held-out pairs.
    order = np.argsort(mix(mix(train.pair_hashes(), settings.split_seed)), kind="stable")
    unwanted = np.ones(len(train), dtype=bool)
    unwanted[order[: settings.max_pairs]] = False
    train.drop("over_max_pairs", unwanted)


class _Separation(NamedTuple):
    """How far the splits are kept apart. They never share an exact copy of a source."""

    near_copies: bool  # they share no near-copy either
    targets: bool  # they share no target either
    warning: str


_ABOUT_SCORES = "The score of the pairs that share no near-copy with training is given too."
# The strictest comes first. A later one is used only if too few pairs differ for those before it.
_SEPARATIONS = [
    _Separation(near_copies=True, targets=True, warning=""),
    _Separation(
        near_copies=False,
        targets=True,
        warning=f"Most pairs are near-copies, so the splits only avoid exact copies. {_ABOUT_SCORES}",
    ),
    _Separation(
        near_copies=False,
        targets=False,
        warning=f"Most targets repeat, so the splits only keep their sources apart. {_ABOUT_SCORES}",
    ),
]


def cut_missing_splits(splits: Corpus, seed: int, must_stay: np.ndarray) -> None:
    """Adds each held-out split that `splits` lacks, by moving pairs out of the training split.

    Pairs that share a sentence form a group, and a group moves as a whole. So a new split shares no sentence with any
    other. `must_stay` is True for each training pair that may not be held out.
    """
    missing = [name for name in HELD_OUT if name not in splits]
    if not missing:
        return
    train = splits["train"]
    supplied = [splits[name].origin.measures for name in HELD_OUT if name in splits]
    size = min(MAX_CUT_PAIRS, max(1, int((~must_stay).sum() * CUT_FRACTION)))

    for separation in _SEPARATIONS:
        groups, supplied_groups = _group_pairs(train, supplied, separation)
        can_move = ~np.isin(groups, supplied_groups) & ~np.isin(groups, groups[must_stay])
        cuts = _take_groups(groups, can_move, size, len(missing), seed)
        are_half_full = all(2 * len(cut) >= size for cut in cuts)
        leave_training_pairs = sum(len(cut) for cut in cuts) < len(train)
        if are_half_full and leave_training_pairs:
            break
    else:
        raise InputError(
            f"Cannot cut {' and '.join(missing)} pairs from {len(train)} training pairs: too few of them differ. "
            f"Give more pairs, or separate ones with {setting('data.validation')} and {setting('data.test')}."
        )

    if separation.warning:
        log.warning(separation.warning)
    shuffle_keys = mix(train.pair_hashes(), seed)
    for name, cut in zip(missing, cuts, strict=True):
        shuffled = cut[np.argsort(shuffle_keys[cut])]
        splits[name] = Split(train.origin, train.rows[shuffled])
    train.rows = np.delete(train.rows, np.concatenate(cuts))


def _group_pairs(train: Split, supplied: list[Measures], separation: _Separation) -> tuple[np.ndarray, np.ndarray]:
    """Returns the group of each training pair, and the group of each pair of the supplied splits."""

    def hashes_of(side: Side) -> np.ndarray:
        return side.folded_hash if separation.near_copies else side.hash

    sources = [hashes_of(train.origin.measures.source)[train.rows]]
    targets = [hashes_of(train.origin.measures.target)[train.rows]]
    for measures in supplied:
        sources.append(hashes_of(measures.source))
        targets.append(hashes_of(measures.target))
    if not separation.targets:
        targets = sources
    groups = _connected_groups(np.concatenate(sources), np.concatenate(targets))
    return groups[: len(train)], groups[len(train) :]


def _connected_groups(source_hashes: np.ndarray, target_hashes: np.ndarray) -> np.ndarray:
    """Returns each pair's group. Pairs that share a hash, directly or through other pairs, are in the same group.

    This is union-find on a graph whose nodes are sentences and whose edges are pairs, done for all edges at once. A
    group is named by its lowest hash.
    """
    hashes, nodes = np.unique(np.concatenate([source_hashes, target_hashes]), return_inverse=True)
    source_nodes, target_nodes = np.split(nodes, 2)
    root = np.arange(len(hashes))
    while not np.array_equal(root[source_nodes], root[target_nodes]):
        # Wherever an edge joins two trees, hang the higher root under the lower.
        higher = np.maximum(root[source_nodes], root[target_nodes])
        lower = np.minimum(root[source_nodes], root[target_nodes])
        np.minimum.at(root, higher, lower)
        # Then point every node straight at its new root.
        while not np.array_equal(root, root[root]):
            root = root[root]
    return hashes[root[source_nodes]]


def _take_groups(groups: np.ndarray, can_move: np.ndarray, size: int, count: int, seed: int) -> list[np.ndarray]:
    """Returns `count` arrays of indices into `groups`. Each holds whole groups, and at most `size` pairs."""
    group_names, group_sizes = np.unique(groups[can_move], return_counts=True)
    queue = np.argsort(mix(group_names, seed))
    queue = queue[group_sizes[queue] <= min(MAX_GROUP_PAIRS, size)]
    cuts = []
    for _ in range(count):
        fits = np.cumsum(group_sizes[queue]) <= size
        cuts.append(np.flatnonzero(np.isin(groups, group_names[queue[fits]])))
        queue = queue[~fits]
    return cuts
