"""Beam search (section 6.1), written plainly, for one sentence.

A model gives only the probability of each next token, and there are too many translations to try them all. So the
search keeps the few likeliest beginnings, its beams, and extends them a token at a time. With one beam it is greedy
search. `batched_search.py` and the other steppers find the same translations faster, and are tested against this file.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from transloom.data.batching import pad
from transloom.model import TransloomForConditionalGeneration

from .policy import Hypothesis, SearchPolicy, best_first


class Stepper(Protocol):
    """A model as a search sees it. It remembers the tokens that each beam of each sentence has been given."""

    device: torch.device

    def start(self, sources: Sequence[Sequence[int]]) -> None:
        """Encodes the sources, and gives each of them one empty beam."""

    def step(self, tokens: Tensor) -> Tensor:
        """Adds one token to each beam, (sentences, beams), and returns the log-probability of every next token.

        The result is (sentences, beams, vocab_size). The caller may change it, and the next step may overwrite it.
        """

    def reorder(self, sentences: Tensor, parents: Tensor) -> None:
        """Drops the beams and sentences that the search has given up, and copies each beam that has several children.

        Afterwards, row i is the sentence that was row `sentences[i]`, and its beam j continues beam `parents[i, j]`.
        """


class PlainStepper:
    """A stepper that runs the decoder over each beam's whole prefix again at every step."""

    def __init__(self, model: TransloomForConditionalGeneration) -> None:
        self.model, self.device = model, model.device

    def start(self, sources: Sequence[Sequence[int]]) -> None:
        source = pad(sources, self.model.config.pad_token_id).to(self.device)
        self.source_mask = source != self.model.config.pad_token_id
        self.memory = self.model.encoder(source, self.source_mask).last_hidden_state
        self.prefixes = source.new_empty(len(source), 1, 0)  # (sentences, beams, length)

    def step(self, tokens: Tensor) -> Tensor:
        sentence_count, beam_count = tokens.shape
        self.prefixes = torch.cat([self.prefixes, tokens[:, :, None]], dim=2)
        # To the decoder, each beam is a row of the batch, with its own copy of its sentence's memory.
        memory = self.memory.repeat_interleave(beam_count, dim=0)
        source_mask = self.source_mask.repeat_interleave(beam_count, dim=0)
        hidden = self.model.decoder(self.prefixes.flatten(0, 1), memory, source_mask).last_hidden_state
        logits = self.model.output_projection(hidden[:, -1])
        return logits.log_softmax(dim=-1).view(sentence_count, beam_count, -1)

    def reorder(self, sentences: Tensor, parents: Tensor) -> None:
        self.memory, self.source_mask = self.memory[sentences], self.source_mask[sentences]
        self.prefixes = self.prefixes[sentences[:, None], parents]


class Beam(NamedTuple):
    """The beginning of a translation."""

    ids: list[int]
    logprob: float  # the sum over its tokens
    parent: int  # the index of the live beam that it extends


class SearchStep(NamedTuple):
    """The candidates of one step, the likeliest first, and what became of them."""

    candidates: list[Beam]
    ended: list[Beam]
    live: list[Beam]


@torch.inference_mode()
def beam_search(
    stepper: Stepper, source: Sequence[int], policy: SearchPolicy, watch: Callable[[SearchStep], None] | None = None
) -> list[Hypothesis]:
    """Returns the translations that it found for a source, the best first. `watch` is called at every step."""
    device, limit = stepper.device, policy.length_limit(source)
    stepper.start([source])
    live = [Beam(ids=[], logprob=0.0, parent=0)]
    finished: list[Hypothesis] = []

    for length in range(1, limit + 1):
        last_tokens = [beam.ids[-1] if beam.ids else policy.start_id for beam in live]
        logprobs = stepper.step(torch.tensor([last_tokens], device=device))[0]  # (beams, vocab_size)
        logprobs[:, policy.banned_for([source])] = -math.inf
        if length == 1:
            logprobs[:, policy.end_id] = -math.inf  # a translation is never empty

        # Every live beam can be extended by every token. At most one candidate of each beam is the end token, so the
        # best 2 * beam_size candidates hold at least beam_size that can go on.
        totals = torch.tensor([beam.logprob for beam in live], device=device)[:, None] + logprobs
        best = totals.flatten().topk(min(2 * policy.beam_size, totals.numel()))
        candidates = []
        for total, index in zip(best.values.tolist(), best.indices.tolist(), strict=True):
            parent, token = divmod(index, logprobs.size(1))
            if total > -math.inf:
                candidates.append(Beam([*live[parent].ids, token], total, parent))

        # One of the best beam_size candidates is finished if its token is the end token, or if it has no room to go on.
        ended = [beam for beam in candidates[: policy.beam_size] if beam.ids[-1] == policy.end_id or length == limit]
        finished += [Hypothesis(beam.ids, policy.score(beam.logprob, length)) for beam in ended]
        live = [beam for beam in candidates if beam.ids[-1] != policy.end_id][: policy.beam_size]
        if watch:
            watch(SearchStep(candidates, ended, live))

        if not live or policy.can_stop(finished, policy.score(live[0].logprob, length)):
            break
        parents = torch.tensor([[beam.parent for beam in live]], device=device)
        stepper.reorder(sentences=torch.tensor([0], device=device), parents=parents)

    return best_first(finished)
