"""Beam search over a batch of sentences (section 6.1). With one beam it is greedy search."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from transloom.model import TransloomForConditionalGeneration

from .cache import BeamCache, select_beams
from .continuations import best_continuations
from .encoding import encode_in_chunks
from .policy import Hypothesis
from .probabilities import NextTokenWeigher


class Step(NamedTuple):
    """What one step weighed. The first three are (sentences, continuations, ...), the best first."""

    continuations: Tensor
    scores: Tensor
    whole: Tensor  # which of them count as finished translations
    going_on: Tensor  # (sentences, beams), the places of those that are kept


@torch.inference_mode()
def beam_search(
    model: TransloomForConditionalGeneration,
    source: Tensor,
    limits: Sequence[int],
    beam_size: int,
    length_penalty: float = 1.0,
    banned: Sequence[int] = (),
    watch: Callable[[Step], None] | None = None,
) -> list[list[Hypothesis]]:
    """For each row of `source`, (sentences, length), translations, by logprob / `config.length_divisor`.

    Row i gets from one to `limits[i]` tokens before the end token, and none of the `banned` ones.
    """
    config, device = model.config, source.device
    source_mask = source != config.pad_token_id
    memory = encode_in_chunks(model, source, source_mask)
    # Room for a usual translation. By the time the cache must grow, most sentences have left it.
    usual_length = int(source_mask.sum()) // len(source) + 6
    cache = BeamCache(config.decoder_layers, len(source), beam_size * usual_length, device)
    weigh = NextTokenWeigher(model.output_projection.weight, len(source) * beam_size, config.eos_token_id, banned)
    finished = _Finished(limits, beam_size, lambda length: config.length_divisor(length, length_penalty))

    # Each sentence starts with one beam. Its beams are then the best continuations that have not ended.
    prefixes = torch.full(
        (len(source), 1, 1), config.decoder_start_token_id, device=device
    )  # (sentences, beams, length)
    scores = torch.zeros(len(source), 1, device=device)  # (sentences, beams)
    for length in range(1, max(limits) + 1):
        hidden = model.decoder(prefixes[:, :, -1], memory, source_mask, cache=cache).last_hidden_state
        next_tokens = weigh(hidden.flatten(0, 1))
        if length == 1:
            next_tokens.ending.zero_()

        # Someone who watches also sees the runners-up.
        count = 2 * beam_size if watch else beam_size
        ranked = best_continuations(scores, next_tokens, count, config.eos_token_id)
        totals, parents, tokens = (part[:, : 2 * beam_size] for part in ranked)
        prefixes = torch.cat([select_beams(prefixes, parents), tokens[:, :, None]], dim=2)
        ends = tokens == config.eos_token_id
        whole = finished.collect(prefixes[:, :, 1:], totals, ends)
        scores, going_on = totals.masked_fill(ends, -math.inf).topk(min(beam_size, totals.size(1)))
        if watch:
            watch(Step(prefixes[:, :, 1:], totals, whole, going_on))
        prefixes = select_beams(prefixes, going_on)
        cache.continue_from(parents.gather(1, going_on))

        unsettled = finished.unsettled(scores[:, 0], length)
        if not unsettled:
            break
        if len(unsettled) < len(scores):
            kept = torch.tensor(unsettled, device=device)
            scores, prefixes, source_mask = scores[kept], prefixes[kept], source_mask[kept]
            cache.keep(kept)
    return [sorted(found, key=lambda hypothesis: -hypothesis.score) for found in finished.found]


class _Finished:
    """The whole translations of each sentence so far, and which sentences are still being searched."""

    def __init__(self, limits: Sequence[int], beam_size: int, divisor: Callable[[int], float]) -> None:
        self.found: list[list[Hypothesis]] = [[] for _ in limits]
        self._best_scores = [-math.inf] * len(limits)
        self._active = list(range(len(limits)))
        self._limits, self._beam_size, self._divisor = limits, beam_size, divisor

    def collect(self, continuations: Tensor, scores: Tensor, ends: Tensor) -> Tensor:
        """A continuation within the beam is whole if it is the end token, or if it reaches the limit."""
        length = continuations.size(2)
        at_limit = torch.tensor([self._limits[sentence] == length for sentence in self._active], device=ends.device)
        is_whole = (ends | at_limit[:, None]) & (scores > -math.inf)
        is_whole[:, self._beam_size :] = False
        whole = is_whole.nonzero(as_tuple=True)
        ids, normalised = continuations[whole], scores[whole] / self._divisor(length)
        for place, score, its_ids in zip(whole[0].tolist(), normalised.tolist(), ids.tolist(), strict=True):
            sentence = self._active[place]
            self.found[sentence].append(Hypothesis(its_ids, score))
            self._best_scores[sentence] = max(self._best_scores[sentence], score)
        return is_whole

    def unsettled(self, leading_scores: Tensor, length: int) -> list[int]:
        """Places of the sentences that go on. One settles when a beam's worth have ended and none running leads."""
        leading = (leading_scores / self._divisor(length)).tolist()
        places = [
            place
            for place, sentence in enumerate(self._active)
            if length < self._limits[sentence]
            and (len(self.found[sentence]) < self._beam_size or leading[place] > self._best_scores[sentence])
        ]
        # The last ones fill the gaps, so that the others stay where they are in the cache.
        staying, last_ones = set(places), reversed(places)
        places = [place if place in staying else next(last_ones) for place in range(len(places))]
        self._active = [self._active[place] for place in places]
        return places
