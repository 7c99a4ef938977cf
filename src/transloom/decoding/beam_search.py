"""Beam search over a batch of sentences (section 6.1). With one beam it is greedy search."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from transloom.model import TransloomForConditionalGeneration

from .cache import BeamCache


@torch.inference_mode()
def beam_search(
    model: TransloomForConditionalGeneration,
    source: Tensor,
    limits: Sequence[int],
    beam_size: int,
    length_penalty: float = 1.0,
    banned: Sequence[int] = (),
) -> list[list[int]]:
    """For each row of `source`, (sentences, length), the ids that maximise logprob / length**length_penalty.

    Row i gets from one to `limits[i]` tokens before the end token, and none of the `banned` ones.
    """
    config, device = model.config, source.device
    source_mask = source != config.pad_token_id
    memory = model.encoder(source, source_mask).last_hidden_state
    caches = [BeamCache(len(source) * beam_size, max(limits)) for _ in range(config.decoder_layers)]
    banned_ids = torch.tensor(banned, dtype=torch.long, device=device)
    finished = _Finished(limits, beam_size, length_penalty)

    # Each sentence starts with one beam. Its beams are then the best continuations that have not ended.
    prefixes = torch.full((len(source), 1), config.decoder_start_token_id, device=device)  # (rows, length)
    scores = torch.zeros(len(source), 1, device=device)  # (sentences, beams)
    for length in range(1, max(limits) + 1):
        hidden = model.decoder(prefixes[:, -1:], memory, source_mask, caches=caches).last_hidden_state
        logprobs = model.output_projection(hidden[:, 0]).float().log_softmax(dim=-1)
        logprobs.index_fill_(1, banned_ids, -math.inf)
        if length == 1:
            logprobs[:, config.eos_token_id] = -math.inf

        # Twice the beam, because at most one continuation of each beam is the end token.
        scores, parents, tokens = _best_continuations(scores, logprobs, 2 * beam_size)
        ends = tokens == config.eos_token_id
        finished.collect(prefixes, scores, parents, tokens, ends)
        beams = min(beam_size, scores.size(1))
        scores, going_on = scores.masked_fill(ends, -math.inf).topk(beams)
        parents, tokens = parents.gather(1, going_on), tokens.gather(1, going_on)

        unsettled = finished.unsettled(scores[:, 0], length)
        if not unsettled:
            break
        if len(unsettled) < len(scores):
            kept = torch.tensor(unsettled, device=device)
            scores, parents, tokens, source_mask = scores[kept], parents[kept], tokens[kept], source_mask[kept]
            for cache in caches:
                cache.keep_sources(kept)
        parents = parents.flatten()
        prefixes = torch.cat([prefixes[parents], tokens.view(-1, 1)], dim=1)
        for cache in caches:
            cache.continue_from(parents)
    return finished.best_ids


def _best_continuations(scores: Tensor, logprobs: Tensor, count: int) -> tuple[Tensor, Tensor, Tensor]:
    """Each sentence's best continuations as (score, the row continued, token), each (sentences, count)."""
    sentences, beams = scores.shape
    vocab_size = logprobs.size(1)
    totals = logprobs.add_(scores.view(-1, 1)).view(sentences, -1)
    best, places = totals.topk(min(count, totals.size(1)))
    first_rows = torch.arange(sentences, device=scores.device)[:, None] * beams
    return best, first_rows + places // vocab_size, places % vocab_size


class _Finished:
    """The best whole translation of each sentence so far, and which sentences are still being searched."""

    def __init__(self, limits: Sequence[int], beam_size: int, length_penalty: float) -> None:
        self.best_ids: list[list[int]] = [[] for _ in limits]
        self._best_scores = [-math.inf] * len(limits)
        self._counts = [0] * len(limits)
        self._active = list(range(len(limits)))
        self._limits, self._beam_size, self._length_penalty = limits, beam_size, length_penalty

    def collect(self, prefixes: Tensor, scores: Tensor, parents: Tensor, tokens: Tensor, ends: Tensor) -> None:
        """A continuation within the beam is whole if it is the end token, or if it reaches the limit."""
        length = prefixes.size(1)
        at_limit = torch.tensor([self._limits[sentence] == length for sentence in self._active], device=ends.device)
        whole = ((ends | at_limit[:, None]) & (scores > -math.inf))[:, : self._beam_size].nonzero(as_tuple=True)
        ids = torch.cat([prefixes[parents[whole], 1:], tokens[whole][:, None]], dim=1)
        normalised = scores[whole] / length**self._length_penalty
        for place, score, its_ids in zip(whole[0].tolist(), normalised.tolist(), ids.tolist(), strict=True):
            sentence = self._active[place]
            self._counts[sentence] += 1
            if score > self._best_scores[sentence]:
                self._best_scores[sentence], self.best_ids[sentence] = score, its_ids

    def unsettled(self, leading_scores: Tensor, length: int) -> list[int]:
        """Places of the sentences that go on. One settles when a beam's worth have ended and none running leads."""
        leading = (leading_scores / length**self._length_penalty).tolist()
        places = [
            place
            for place, sentence in enumerate(self._active)
            if length < self._limits[sentence]
            and (self._counts[sentence] < self._beam_size or leading[place] > self._best_scores[sentence])
        ]
        self._active = [self._active[place] for place in places]
        return places
