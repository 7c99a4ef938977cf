"""A text's translation, with its alternatives and with what may be wrong in it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

# A loop is a stretch of tokens that comes at least this many times in a row, and covers at least this many tokens.
MIN_LOOP_REPEATS, MIN_LOOP_TOKENS = 3, 6
MAX_LOOP_PERIOD = 20  # the longest such stretch that is looked for


@dataclass
class Candidate:
    """One way to translate a text."""

    text: str
    score: float  # see `SearchPolicy.score`. A text of several sentences has the mean of their scores


@dataclass
class Translation:
    """All that a translator has to say about one text.

    Attributes:
        candidates: Its translations, the best first.
        weakest: The sentence that most needs a check: the lowest-scoring of the repaired ones, or else of all. It is
            None if the model wrote nothing, because the text was only copied, or came from a memory.
        is_reused: Whether any of it came from a memory.
    """

    candidates: list[Candidate]
    warnings: list[str] = field(default_factory=list)
    weakest: Candidate | None = field(default=None, compare=False, repr=False)
    is_reused: bool = field(default=False, compare=False, repr=False)

    @property
    def text(self) -> str:
        """Returns the text of the best candidate."""
        return self.candidates[0].text

    @property
    def is_repaired(self) -> bool:
        return any(warning.startswith("Repaired:") for warning in self.warnings)


def combined(parts: Sequence[Translation], candidates: list[Candidate]) -> Translation:
    """Returns the translation of a whole text, which has these candidates, and the doubts of all its parts."""
    written = [(part.is_repaired, part.weakest) for part in parts if part.weakest]
    _, weakest = min(written, key=lambda entry: (not entry[0], entry[1].score), default=(False, None))
    warnings = dict.fromkeys(warning for part in parts for warning in part.warnings)
    return Translation(candidates, list(warnings), weakest, any(part.is_reused for part in parts))


class _Beam(NamedTuple):
    """One choice of candidates for the segments so far. It links to the earlier ones, since copying them is slow."""

    earlier: "_Beam | None"
    text: str  # that of the latest segment
    total: float  # the sum of their scores

    def texts(self) -> list[str]:
        texts, beam = [], self
        while beam.earlier:
            texts.append(beam.text)
            beam = beam.earlier
        return texts[::-1]


def best_combinations(options: list[list[Candidate]], count: int) -> list[tuple[list[str], float]]:
    """Returns the `count` best ways to take one candidate for each segment: their texts, and their mean score.

    The first way takes each segment's first candidate, even where a later one, from a wider beam, scores higher.
    """
    # This is a beam search over the segments.
    beams = [_Beam(earlier=None, text="", total=0.0)]
    for candidates in options:
        first, *others = [
            _Beam(beam, candidate.text, beam.total + candidate.score) for beam, candidate in product(beams, candidates)
        ]
        others.sort(key=lambda beam: beam.total, reverse=True)
        beams = [first, *others][:count]
    return [(beam.texts(), beam.total / max(1, len(options))) for beam in beams]


def has_loop(ids: Sequence[int]) -> bool:
    """Whether the same tokens come again and again in a row, which is a common way for a weak model to fail."""
    # Even the shortest loop, "a b a b a b", repeats all but two of its tokens. Most sentences repeat fewer.
    repeated_tokens = len(ids) - len(set(ids))
    if repeated_tokens < MIN_LOOP_TOKENS - 2:
        return False
    for period in range(1, MAX_LOOP_PERIOD + 1):
        # In a loop, every token after the first stretch equals the token one period before it.
        matches_needed = max(MIN_LOOP_REPEATS * period, MIN_LOOP_TOKENS) - period
        matches_in_a_row = 0
        for token_id, earlier_id in zip(ids[period:], ids, strict=False):
            matches_in_a_row = matches_in_a_row + 1 if token_id == earlier_id else 0
            if matches_in_a_row >= matches_needed:
                return True
    return False
