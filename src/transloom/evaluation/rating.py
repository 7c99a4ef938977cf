"""Rating a corpus by how likely a model finds each pair. Misaligned and wrong pairs get low scores."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from transloom.common.progress import progress
from transloom.corpus.corpus import training_pairs
from transloom.corpus.settings import Names, ReadSettings
from transloom.corpus.splits import Split
from transloom.translation.limits import SentenceTooLongError
from transloom.translation.translator import Translator


class RatedPair(NamedTuple):
    source: str
    target: str
    score: float | None  # the mean log-probability of the target's tokens, or None if the pair is too long to rate

    def reaches(self, min_score: float | None) -> bool:
        """Returns whether the pair passes a threshold. Where there is none, every pair passes, even without a score."""
        if min_score is None:
            return True
        return self.score is not None and self.score >= min_score


def read_pairs_to_rate(corpus: Names, settings: ReadSettings) -> Split:
    """Returns a corpus's training pairs without cleaning. Misaligned lines stay in, because rating is to find them."""
    return training_pairs(corpus, replace(settings, disable_rules=[*settings.disable_rules, "slipped"]))


def rate_pairs(translator: Translator, pairs: Split, batch_size: int | None = None) -> Iterator[RatedPair]:
    """Yields each pair with its score, in order, and shows its progress."""
    with progress("Rating", len(pairs)) as bar:
        for batch in pairs.batches():
            sources, targets = batch["source"], batch["target"]
            scores = _scores(translator, sources, targets, batch_size)
            for source, target, score in zip(sources, targets, scores, strict=True):
                yield RatedPair(source, target, score)
            bar.update(len(sources))


def _scores(
    translator: Translator, sources: list[str], targets: list[str], batch_size: int | None
) -> list[float | None]:
    """Returns each pair's score. A pair that is too long gets None, because an unfiltered corpus may hold anything."""
    try:
        return list(translator.rate(sources, targets, batch_size=batch_size))
    except SentenceTooLongError:
        if len(sources) == 1:
            return [None]
    # Halving isolates the long pairs, and leaves most of the others in large batches.
    middle = len(sources) // 2
    first_half = _scores(translator, sources[:middle], targets[:middle], batch_size)
    second_half = _scores(translator, sources[middle:], targets[middle:], batch_size)
    return first_half + second_half
