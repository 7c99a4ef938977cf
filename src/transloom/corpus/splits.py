"""Cutting validation and test pairs out of the training pairs, so that no sentence is on both sides of a cut."""

import logging
from collections.abc import Iterator

import numpy as np

from transloom.common.errors import InputError

from .cleaning import Measures
from .hashes import mix

log = logging.getLogger(__name__)

MAX_CUT_PAIRS = 2000
CUT_FRACTION = 0.05
# A large family of near-copies would fill a split with one sentence, so it stays in training.
MAX_GROUP_PAIRS = 8


def cut_splits(
    names: list[str], measures: Measures, rows: np.ndarray, supplied: list[Measures], seed: int, barred: np.ndarray
) -> dict[str, np.ndarray]:
    """Some of `rows` for each name. They share no sentence with each other, the other rows or `supplied` splits.

    `barred` is True for each row that must stay in training.
    """
    if not names:
        return {}
    size = min(MAX_CUT_PAIRS, max(1, int((~barred).sum() * CUT_FRACTION)))
    for groups, warning in _groupings(measures, rows, supplied):
        groups[np.isin(groups.data, groups.data[barred])] = np.ma.masked
        cuts = _take_groups(groups, size, len(names), seed)
        if all(2 * len(cut) >= size for cut in cuts) and sum(map(len, cuts)) < len(rows):
            if warning:
                log.warning(warning)
            order = mix(measures.pair_hash, seed)
            return {name: rows[cut][np.argsort(order[rows[cut]])] for name, cut in zip(names, cuts, strict=True)}
    raise InputError(
        f"Cannot cut {' and '.join(names)} pairs from {len(rows)} training pairs: too few of them differ. "
        "Give more pairs, or separate ones with --data.validation and --data.test."
    )


def _groupings(
    measures: Measures, rows: np.ndarray, supplied: list[Measures]
) -> Iterator[tuple[np.ma.MaskedArray, str]]:
    """Ways to group the rows, the strictest first. A masked row's group reaches into a supplied split."""

    def keys(side: str, kind: str) -> np.ndarray:
        own = getattr(getattr(measures, side), kind)[rows]
        return np.concatenate([own, *(getattr(getattr(other, side), kind) for other in supplied)])

    scores = "The score of the pairs that share no near-copy with training is given too."
    for kind, second_side, warning in [
        ("folded_hash", "target", ""),
        ("hash", "target", f"Most pairs are near-copies, so the splits only avoid exact copies. {scores}"),
        ("hash", "source", f"Most targets repeat, so the splits only keep their sources apart. {scores}"),
    ]:
        groups, taken = np.split(connected_groups(keys("source", kind), keys(second_side, kind)), [len(rows)])
        yield np.ma.masked_array(groups, np.isin(groups, taken)), warning


def connected_groups(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Pairs that share a key, directly or through others, form a group. Each pair gets its group's lowest key."""
    keys, nodes = np.unique(np.concatenate([left, right]), return_inverse=True)
    left, right = nodes.reshape(2, -1)
    root = np.arange(len(keys))
    while not np.array_equal(root[left], root[right]):
        ends = root[left], root[right]
        np.minimum.at(root, np.maximum(*ends), np.minimum(*ends))
        while not np.array_equal(root, root[root]):
            root = root[root]
    return keys[root[left]]


def _take_groups(groups: np.ma.MaskedArray, size: int, count: int, seed: int) -> list[np.ndarray]:
    """`count` sets of whole groups, each of at most `size` rows."""
    names, sizes = np.unique(groups.compressed(), return_counts=True)
    order = np.argsort(mix(names, seed))
    order = order[sizes[order] <= min(MAX_GROUP_PAIRS, size)]
    cuts = []
    for _ in range(count):
        fits = np.cumsum(sizes[order]) <= size
        cuts.append(np.flatnonzero(np.isin(groups.data, names[order[fits]])))
        order = order[~fits]
    return cuts
