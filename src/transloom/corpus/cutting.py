"""Cutting held-out splits from the training pairs, so that they share no sentence with them.

Pairs that share a sentence form a group, and a group moves as a whole. If the corpus tells which document each pair is
from, whole documents move, because a model does far better on the rest of a document that it has learned from.
"""

import logging
from typing import NamedTuple

import numpy as np

from transloom.common.errors import InputError, setting

from .cleaning import Measures
from .hashes import is_among, mix, repeated_hashes
from .settings import CorpusSettings
from .split_names import HELD_OUT
from .splits import Corpus, Split
from .whole_documents import NO_DOCUMENT, document_numbers

log = logging.getLogger(__name__)

# A split that is cut takes this fraction of the training pairs, up to a limit.
CUT_FRACTION = 0.05
MAX_CUT_PAIRS = 2000
# A large family of near-copies would fill a split with one sentence, so it stays in training.
MAX_GROUP_PAIRS = 8
MAX_QUEUED_PAIRS = 1_000_000  # to put more into a random order would only take memory

# For each split that is to be cut, a flag for each training pair: whether that split of two other languages has one of
# its sentences. Such a pair could not be trained on, so it is the first to be held out.
Claims = dict[str, np.ndarray]
Cuts = dict[str, np.ndarray]  # for each split, indices into the training pairs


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


def cut_missing_splits(
    splits: Corpus, settings: CorpusSettings, must_stay: np.ndarray, claims: Claims, max_size: int = MAX_CUT_PAIRS
) -> None:
    """Adds the held-out splits that `claims` names, by moving pairs out of the training split.

    `must_stay` is True for each training pair that may not be held out.
    """
    if not claims:
        return
    train = splits["train"]
    size = min(max_size, max(1, int((~must_stay).sum() * CUT_FRACTION)))
    cutter = _Cutter(splits, must_stay, claims, size, settings.split_seed)
    documents = document_numbers(train, settings)
    cuts = None
    if documents is not None:
        cuts = cutter.cut_documents(documents, at_any_size=bool(settings.split_by))
        if cuts is None and settings.split_by:
            raise InputError(
                f"Cannot cut {' and '.join(claims)} pairs by {setting('data.split_by', settings.split_by)}: too few "
                "of its values have sentences of their own. Each split needs one, and training another."
            )
        if cuts is None:
            log.warning(
                "No documents fit into a split of %d pairs, so single pairs are held out, and a new document will "
                "score lower. To hold out documents, give them as %s and %s.",
                size,
                setting("data.validation"),
                setting("data.test"),
            )
    cuts = cuts or cutter.cut_sentences()

    shuffle_keys = mix(train.pair_hashes(), settings.split_seed)
    is_held_out = np.zeros(len(train), dtype=bool)
    for name, cut in cuts.items():
        shuffled = cut[np.argsort(shuffle_keys[cut])][:max_size]
        splits[name] = Split(train.origin, train.rows[shuffled])
        is_held_out[shuffled] = True
    is_left_over = cutter.is_in_held_out_document[~is_held_out]
    train.rows = train.rows[~is_held_out]
    train.drop("held_out_document", is_left_over)


class _Cutter:
    """Chooses about `size` pairs for each missing split.

    Attributes:
        is_in_held_out_document: A flag for each training pair, once documents have been cut. Those of their pairs that
            share a sentence with another document are neither held out nor trained on.
    """

    def __init__(self, splits: Corpus, must_stay: np.ndarray, claims: Claims, size: int, seed: int) -> None:
        self._train, self._must_stay, self._claims = splits["train"], must_stay, claims
        self._supplied = [splits[name].origin.measures for name in HELD_OUT if name in splits]
        self._size, self._seed = size, seed
        self.is_in_held_out_document = np.zeros(len(self._train), dtype=bool)

    def cut_sentences(self) -> Cuts:
        """Returns cuts of whole groups, which are as far apart as the corpus allows."""
        for separation in _SEPARATIONS:
            groups, can_move = self._groups(separation)
            group_names, group_sizes = np.unique(groups[can_move & self._is_near_front(groups)], return_counts=True)
            queue = np.argsort(mix(group_names, self._seed))
            queue = queue[group_sizes[queue] <= min(MAX_GROUP_PAIRS, self._size)]
            cuts = {}
            for name in self._claims:
                ordered = queue[self._order_for(name, group_names[queue], groups)]
                taken = ordered[np.cumsum(group_sizes[ordered]) <= self._size]
                cuts[name] = np.flatnonzero(is_among(groups, group_names[taken]))
                queue = queue[~np.isin(queue, taken)]
            are_half_full = all(2 * len(cut) >= self._size for cut in cuts.values())
            if are_half_full and sum(map(len, cuts.values())) < len(self._train):
                if separation.warning:
                    log.warning(separation.warning)
                return cuts
        raise InputError(
            f"Cannot cut {' and '.join(self._claims)} pairs from {len(self._train)} training pairs: too few of them "
            f"differ. Give more pairs, or separate ones with {setting('data.validation')} and {setting('data.test')}."
        )

    def _is_near_front(self, groups: np.ndarray) -> np.ndarray:
        """Returns, for each pair, whether its group is early enough in the queue to have a chance, or is claimed."""
        last_place = min(2**64 - 1, 2**64 * MAX_QUEUED_PAIRS // len(groups))
        claimed_groups = np.concatenate([groups[is_claimed] for is_claimed in self._claims.values()])
        return (mix(groups, self._seed) <= np.uint64(last_place)) | is_among(groups, claimed_groups)

    def cut_documents(self, documents: np.ndarray, at_any_size: bool) -> Cuts | None:
        """Returns cuts of whole documents, or None if there are none. `documents` has each pair's number.

        With `at_any_size`, a document that is too large is held out rather than none.
        """
        for separation in _SEPARATIONS if at_any_size else _SEPARATIONS[:1]:
            groups, can_move = self._groups(separation)
            is_own = can_move & _is_within_one_document(groups, documents) & (documents != NO_DOCUMENT)
            sizes = np.bincount(documents)
            # A document that mostly repeats others, such as another version of one, would lose most of its pairs.
            candidates = np.flatnonzero(2 * np.bincount(documents[is_own], minlength=len(sizes)) >= sizes.clip(min=1))
            contents = np.zeros(len(sizes), dtype=np.uint64)  # so that the choice does not depend on names or order
            np.bitwise_xor.at(contents, documents, self._train.pair_hashes())
            queue = candidates[np.argsort(mix(contents[candidates], self._seed))]

            taken = {}
            for name in self._claims:
                taken[name] = self._fill(queue[self._order_for(name, queue, documents)], sizes, at_any_size)
                queue = queue[~np.isin(queue, taken[name])]
            is_taken = np.isin(documents, np.concatenate(list(taken.values())))
            if all(map(len, taken.values())) and not is_taken.all():
                if separation.warning:
                    log.warning(separation.warning)
                self.is_in_held_out_document = is_taken
                return {name: np.flatnonzero(is_own & np.isin(documents, numbers)) for name, numbers in taken.items()}
        return None

    def _fill(self, queue: np.ndarray, sizes: np.ndarray, at_any_size: bool) -> np.ndarray:
        """Returns the first documents of the queue that fit into one split, or none if they leave it half empty."""
        taken, room = [], self._size
        for document in queue:
            if sizes[document] <= room:
                taken.append(document)
                room -= sizes[document]
        if 2 * room <= self._size:
            return np.array(taken)
        if not at_any_size:
            return queue[:0]
        rest = queue[~np.isin(queue, taken)]
        smallest = rest[np.argsort(sizes[rest], kind="stable")][:1]
        return np.array([*taken, *smallest], dtype=int)

    def _groups(self, separation: _Separation) -> tuple[np.ndarray, np.ndarray]:
        """Returns the group of each training pair, and whether that group may be held out."""
        groups, supplied_groups = _group_pairs(self._train, self._supplied, separation)
        return groups, ~is_among(groups, supplied_groups) & ~is_among(groups, groups[self._must_stay])

    def _order_for(self, split: str, queue: np.ndarray, unit_of_pair: np.ndarray) -> np.ndarray:
        """Returns an order for a queue of groups or documents: first those that this split claims, last another's."""
        ranks = np.zeros(len(queue), dtype=np.int8)
        for name, is_claimed in self._claims.items():
            ranks[np.isin(queue, unit_of_pair[is_claimed])] += -1 if name == split else 1
        return np.argsort(ranks, kind="stable")


def _is_within_one_document(groups: np.ndarray, documents: np.ndarray) -> np.ndarray:
    """Returns, for each pair, whether all the pairs of its group are in its document."""
    in_families = np.flatnonzero(is_among(groups, repeated_hashes(groups)))
    _, first_pairs, families = np.unique(groups[in_families], return_index=True, return_inverse=True)
    elsewhere = in_families[documents[in_families] != documents[in_families[first_pairs]][families]]
    return ~is_among(groups, groups[elsewhere])


def _group_pairs(train: Split, supplied: list[Measures], separation: _Separation) -> tuple[np.ndarray, np.ndarray]:
    """Returns the group of each training pair, and the group of each pair of the supplied splits."""

    def hashes_of(side: str) -> np.ndarray:
        kind = "folded_hash" if separation.near_copies else "hash"
        own, *others = (getattr(getattr(measures, side), kind) for measures in [train.origin.measures, *supplied])
        return np.concatenate([own[train.rows], *others])

    groups = sources = hashes_of("source")
    if separation.targets:
        targets = hashes_of("target")
        # Most pairs share no sentence with any other, and are a group by themselves.
        shared = repeated_hashes(sources, targets)
        is_linked = is_among(sources, shared) | is_among(targets, shared)
        groups = np.minimum(sources, targets)
        groups[is_linked] = _connected_groups(sources[is_linked], targets[is_linked])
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
