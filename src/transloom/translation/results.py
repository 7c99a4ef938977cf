"""A text's translation, with its alternatives and with what may be wrong in it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product

# A stretch that comes this often in a row, and covers this many tokens, is a loop.
LOOP_REPEATS, LOOP_TOKENS, MAX_LOOP_PERIOD = 3, 6, 20


@dataclass
class Candidate:
    text: str
    score: float  # logprob / length**length_penalty. Of several sentences, their mean


@dataclass
class Translation:
    candidates: list[Candidate]  # the best first
    warnings: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return self.candidates[0].text


def best_combinations(options: list[list[Candidate]], count: int) -> list[tuple[list[str], float]]:
    """Returns the best ways to take one candidate for each segment, with their mean scores.

    The first takes each segment's first candidate, even where a later one, from a wider beam, scores higher.
    """
    best: list[tuple[list[str], float]] = [([], 0.0)]
    for candidates in options:
        first, *others = product(best, candidates)
        ranked = [first, *sorted(others, key=lambda pair: -pair[0][1] - pair[1].score)][:count]
        best = [([*texts, candidate.text], total + candidate.score) for (texts, total), candidate in ranked]
    return [(texts, total / max(1, len(options))) for texts, total in best]


def has_loop(ids: Sequence[int]) -> bool:
    if len(ids) - len(set(ids)) < LOOP_TOKENS - 2:
        return False
    for period in range(1, MAX_LOOP_PERIOD + 1):
        run, needed = 0, max(LOOP_REPEATS * period, LOOP_TOKENS) - period
        for token, earlier in zip(ids[period:], ids, strict=False):
            run = run + 1 if token == earlier else 0
            if run >= needed:
                return True
    return False
