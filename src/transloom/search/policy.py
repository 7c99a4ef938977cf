"""The rules that every search follows: what it may write, for how long, and how it ranks what it has found."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from transloom.data.vocabulary import Vocabulary

# The longest sentence that is translated. Attention's memory grows with the square of the length.
MAX_INPUT_TOKENS = 2048
# A translation may have this many tokens more than the length ratio allows, because short sentences vary most.
LENGTH_SLACK = 10


class Hypothesis(NamedTuple):
    """A finished translation, as token ids."""

    ids: list[int]  # they end in the end token, unless the length limit came first
    score: float  # see `SearchPolicy.score`


def length_limit(source_length: int, max_length_ratio: float) -> int:
    """Returns the most tokens that the translation of a source of this length may have."""
    return int(max_length_ratio * source_length) + LENGTH_SLACK


@dataclass(frozen=True)
class SearchPolicy:
    """The settings of a search, which `ModelSettings` explains, and the ids that it treats specially."""

    start_id: int
    end_id: int
    banned_ids: Sequence[int] = ()
    placeholder_ids: Sequence[int] = ()  # those of the banned ids that a source with placeholders allows
    beam_size: int = 4
    length_penalty: float = 1.0
    length_offset: int = 0
    max_length_ratio: float = 2.0

    @classmethod
    def of_model(cls, config: Any, generation_config: Any, vocabulary: Vocabulary) -> "SearchPolicy":
        """Returns the policy that a model has stored in its two configs."""
        length_penalty = generation_config.length_penalty
        return cls(
            vocabulary.start_id,
            vocabulary.end_id,
            vocabulary.banned_ids,
            vocabulary.placeholder_ids,
            beam_size=generation_config.num_beams or cls.beam_size,
            length_penalty=cls.length_penalty if length_penalty is None else length_penalty,
            length_offset=config.length_offset,
            max_length_ratio=config.max_length_ratio,
        )

    def length_limit(self, source: Sequence[int]) -> int:
        return length_limit(len(source), self.max_length_ratio)

    def has_placeholders(self, source: Sequence[int]) -> bool:
        return not set(source).isdisjoint(self.placeholder_ids)

    def banned_for(self, sources: Iterable[Sequence[int]]) -> list[int]:
        """Returns the tokens that the translations of these sources may not hold."""
        if any(self.has_placeholders(source) for source in sources):
            return [token_id for token_id in self.banned_ids if token_id not in self.placeholder_ids]
        return list(self.banned_ids)

    def score(self, logprob: float, length: int) -> float:
        """Returns what translations are ranked by: their log-probability, divided by a penalty for their length.

        Every token lowers the log-probability, so without the penalty the shortest translation would mostly win. With
        an offset of 5 this is the paper's penalty, from Wu et al. (2016).
        """
        penalty: float = ((self.length_offset + length) / (self.length_offset + 1)) ** self.length_penalty
        return logprob / penalty

    def can_stop(self, finished: Sequence[Hypothesis], best_live_score: float) -> bool:
        """Whether a beam search is over, by the rule of transformers' `generate()`.

        It is over once `beam_size` translations have finished, and the best live beam, scored at its present length,
        would not be among the best `beam_size` of them.
        """
        if len(finished) < self.beam_size:
            return False
        return best_live_score <= best_first(finished)[self.beam_size - 1].score


def best_first(hypotheses: Iterable[Hypothesis]) -> list[Hypothesis]:
    return sorted(hypotheses, key=lambda hypothesis: hypothesis.score, reverse=True)
