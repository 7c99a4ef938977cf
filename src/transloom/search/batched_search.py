"""The fast twin of `beam_search`. It searches many sentences at once, and holds their beams in tensors."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from .beam_search import Stepper
from .policy import Hypothesis, SearchPolicy, best_first

TOKEN_GROUPS = 128  # see `best_candidates`


@torch.inference_mode()
def batched_beam_search(
    stepper: Stepper, sources: Sequence[Sequence[int]], policy: SearchPolicy
) -> list[list[Hypothesis]]:
    """Returns, for each source, what `beam_search` would. A sentence leaves the batch as soon as its search is over.

    If one of the sources has placeholders, all the translations may hold them.
    """
    device, beam_size = stepper.device, policy.beam_size
    limits = [policy.length_limit(source) for source in sources]
    banned = torch.tensor(policy.banned_for(sources), dtype=torch.long, device=device)
    finished: list[list[Hypothesis]] = [[] for _ in sources]

    stepper.start(sources)
    searched = list(range(len(sources)))  # for each row of the batch, the index of its source
    prefixes = torch.full((len(sources), 1, 1), policy.start_id, device=device)  # (rows, beams, length)
    beam_logprobs = torch.zeros(len(sources), 1, device=device)  # (rows, beams)

    for length in range(1, max(limits) + 1):
        logprobs = stepper.step(prefixes[:, :, -1]).index_fill_(2, banned, -math.inf)
        if length == 1:
            logprobs[:, :, policy.end_id] = -math.inf
        totals, parents, tokens = best_candidates(beam_logprobs, logprobs, 2 * beam_size)
        candidates = torch.cat([prefixes.take_along_dim(parents[:, :, None], dim=1), tokens[:, :, None]], dim=2)

        is_end = tokens == policy.end_id
        is_at_limit = torch.tensor([limits[source] == length for source in searched], device=device)
        has_ended = (is_end | is_at_limit[:, None]) & (totals > -math.inf)
        ended = has_ended[:, :beam_size].nonzero(as_tuple=True)
        for row, ids, logprob in zip(
            ended[0].tolist(), candidates[ended].tolist(), totals[ended].tolist(), strict=True
        ):
            finished[searched[row]].append(Hypothesis(ids[1:], policy.score(logprob, length)))

        beam_logprobs, live = totals.masked_fill(is_end, -math.inf).topk(min(beam_size, totals.size(1)))
        open_rows = [
            row
            for row, (source, best_logprob) in enumerate(zip(searched, beam_logprobs[:, 0].tolist(), strict=True))
            if length < limits[source] and not policy.can_stop(finished[source], policy.score(best_logprob, length))
        ]
        if not open_rows:
            break

        open_rows = _fill_gaps_from_the_end(open_rows)
        searched = [searched[row] for row in open_rows]
        kept = torch.tensor(open_rows, device=device)
        beam_logprobs, live = beam_logprobs[kept], live[kept]
        prefixes = candidates[kept[:, None], live]
        stepper.reorder(kept, parents[kept[:, None], live])

    return [best_first(hypotheses) for hypotheses in finished]


def _fill_gaps_from_the_end(rows: list[int]) -> list[int]:
    """Orders the rows that stay in a batch so that few have to move in the cache: [0, 2, 3, 5] becomes [0, 5, 2, 3]."""
    staying = set(rows)
    from_the_end = reversed(rows)
    return [row if row in staying else next(from_the_end) for row in range(len(rows))]


def best_candidates(beam_logprobs: Tensor, logprobs: Tensor, count: int) -> tuple[Tensor, Tensor, Tensor]:
    """Returns the `count` likeliest ways to extend each sentence's beams by a token, the best first.

    It takes the beams' log-probabilities, (sentences, beams), and the next tokens', (sentences, beams, vocab_size). It
    returns the candidates' total log-probabilities, their beams and their tokens, each (sentences, count).

    A top-k over all of those would take longer than computing them. So the tokens are dealt out into groups, token t
    into group t % groups, and only the `count` groups with the highest maxima are searched. They must hold the best.
    """
    sentence_count, _, vocab_size = logprobs.shape
    groups = min(TOKEN_GROUPS, vocab_size)
    left_over = vocab_size % groups
    maxima = logprobs[:, :, : vocab_size - left_over].unflatten(2, (-1, groups)).amax(dim=2)
    maxima[:, :, :left_over].clamp_(min=logprobs[:, :, vocab_size - left_over :])
    group_totals = (beam_logprobs[:, :, None] + maxima).flatten(1)  # (sentences, beams * groups)
    best_groups = group_totals.topk(min(count, group_totals.size(1)), sorted=False).indices[:, :, None]

    # These three are (sentences, best groups, tokens in a group). A group's last token may lie beyond the vocabulary.
    beams = best_groups // groups
    tokens = best_groups % groups + torch.arange(0, vocab_size, groups, device=logprobs.device)
    flat_indices = beams * vocab_size + tokens.clamp(max=vocab_size - 1)
    totals = logprobs.view(sentence_count, -1).gather(1, flat_indices.flatten(1)).view(tokens.shape)
    totals = (totals + beam_logprobs[:, :, None].gather(1, beams)).masked_fill_(tokens >= vocab_size, -math.inf)

    best = totals.flatten(1).topk(min(count, totals[0].numel()))
    chosen = flat_indices.flatten(1).gather(1, best.indices)
    return best.values, chosen // vocab_size, chosen % vocab_size
