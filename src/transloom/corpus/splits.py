"""A split of a corpus: some of the pairs that were read, such as those for training."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import xxhash

from .hashes import mix, pair_hashes, text_hashes
from .origin import Origin
from .tables import Columns

LETTERS_PER_TOKEN = 4


@dataclass
class Split:
    """The training, validation or test pairs: some rows of an origin, in order. The text itself stays on disk."""

    origin: Origin
    rows: np.ndarray
    is_reversed: bool = False  # whether it gives the origin's targets as its sources

    def __len__(self) -> int:
        return len(self.rows)

    def batches(self) -> Iterator[Columns]:
        """Yields the pairs a batch at a time, with the columns "source" and "target" among others."""
        return map(self._oriented, self.origin.pairs.batches(self.rows))

    def _oriented(self, columns: Columns) -> Columns:
        """Returns some of the origin's rows with their sides as this split has them."""
        if self.is_reversed:
            return columns | {"source": columns["target"], "target": columns["source"]}
        return columns

    def texts(self) -> tuple[list[str], list[str]]:
        """Returns all the sources, and all the targets."""
        columns = self._oriented(self.origin.pairs.take(self.rows))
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


def sample(split: Split, count: int | None, seed: int, reason: str = "over_max_pairs") -> None:
    """Drops all but `count` of the pairs. Their text and the seed decide which, and not their order."""
    if not count or len(split) <= count:
        return
    # Mixed twice, so that this is not the order that chose the held-out pairs.
    order = np.argsort(mix(mix(split.pair_hashes(), seed)), kind="stable")
    unwanted = np.ones(len(split), dtype=bool)
    unwanted[order[:count]] = False
    split.drop(reason, unwanted)
