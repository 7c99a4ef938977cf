"""The plain search is held to exhaustive search and to generate(), and the fast twins to the plain ones."""

from dataclasses import dataclass, replace
from itertools import product

import pytest
import torch
from support import random_model

from transloom.search.batched_search import batched_beam_search, best_candidates
from transloom.search.beam_search import PlainStepper, beam_search
from transloom.search.cached_stepper import CachedStepper
from transloom.search.policy import SearchPolicy

SOURCES = [[5, 4, 3, 3, 2], [3, 2], [4, 4, 5, 2]]
WORDS, END, BANNED = [3, 4, 5], 2, [0, 1]
POLICY = SearchPolicy(start_id=1, end_id=END, banned_ids=BANNED, max_length_ratio=1.0)


@dataclass(frozen=True)
class ShortPolicy(SearchPolicy):
    def length_limit(self, source):
        return min(4, len(source))


def exhaustive_search(model, source, limit, length_penalty, offset):
    endings = [[*words, END] for length in range(1, limit) for words in product(WORDS, repeat=length)]
    candidates = endings + [list(words) for words in product(WORDS, repeat=limit)]

    def score(ids):
        loss = model(torch.tensor([source]), labels=torch.tensor([ids])).loss
        return -loss.item() * len(ids) / ((offset + len(ids)) / (offset + 1)) ** length_penalty

    return max(candidates, key=score)


@pytest.mark.parametrize(
    ("seed", "length_penalty", "offset"), [(0, 0.0, 0), (1, 0.6, 0), (2, 1.0, 0), (3, 1.0, 5), (4, 2.0, 0), (4, 2.0, 5)]
)
@torch.no_grad()
def test_a_beam_wide_enough_finds_what_exhaustive_search_does(seed, length_penalty, offset):
    model = random_model(seed, vocab_size=6, encoder_layers=1)
    policy = ShortPolicy(1, END, BANNED, beam_size=128, length_penalty=length_penalty, length_offset=offset)
    expected = [exhaustive_search(model, ids, policy.length_limit(ids), length_penalty, offset) for ids in SOURCES]
    assert [beam_search(PlainStepper(model), source, policy)[0].ids for source in SOURCES] == expected
    assert [found[0].ids for found in batched_beam_search(CachedStepper(model, 128), SOURCES, policy)] == expected


@pytest.mark.parametrize("beam_size", [1, 2, 4])
@pytest.mark.parametrize("seed", range(8))
def test_the_search_finds_what_generate_does(seed, beam_size):
    """In so small a vocabulary, translations end early and often, so the rule for stopping decides the result."""
    model, policy = random_model(seed, vocab_size=12, norm="pre"), replace(POLICY, beam_size=beam_size)
    for source in SOURCES:
        options = {"num_beams": beam_size, "suppress_tokens": BANNED, "begin_suppress_tokens": [END]}
        [expected] = model.generate(torch.tensor([source]), max_new_tokens=policy.length_limit(source), **options)
        assert beam_search(PlainStepper(model), source, policy)[0].ids == expected[1:].tolist()


@pytest.mark.parametrize("beam_size", [1, 2, 5])
@pytest.mark.parametrize("vocab_size", [7, 12, 300])
@pytest.mark.parametrize("seed", range(3))
def test_the_batched_search_over_the_cache_finds_what_the_plain_one_does_alone(seed, vocab_size, beam_size):
    model, policy = random_model(seed, vocab_size=vocab_size), replace(POLICY, beam_size=beam_size)
    together = batched_beam_search(CachedStepper(model, beam_size), SOURCES, policy)
    for source, fast in zip(SOURCES, together, strict=True):
        plain = beam_search(PlainStepper(model), source, policy)
        assert [found.ids for found in fast] == [found.ids for found in plain]
        assert [found.score for found in fast] == pytest.approx([found.score for found in plain], abs=1e-4)


@torch.no_grad()
def test_the_cached_stepper_gives_the_plain_ones_probabilities_however_its_beams_move():
    model = random_model()
    steppers = PlainStepper(model), CachedStepper(model, beam_size=3)
    tokens = torch.ones(3, 1, dtype=torch.long)
    for stepper in steppers:
        stepper.start(SOURCES)
    for step in range(25):  # enough for the cache to grow
        torch.testing.assert_close(*(stepper.step(tokens) for stepper in steppers))
        sentences = torch.tensor([2, 1]) if step == 3 else torch.arange(len(tokens))
        parents = torch.randint(tokens.size(1), (len(sentences), 3))
        tokens = torch.randint(50, parents.shape)
        for stepper in steppers:
            stepper.reorder(sentences, parents)


def test_a_search_takes_any_stepper():
    """This one averages two models' probabilities, as an ensemble would. Of a model and itself, that is the model."""

    class Mean:
        device = torch.device("cpu")

        def __init__(self, *steppers):
            self.steppers = steppers

        def start(self, sources):
            for stepper in self.steppers:
                stepper.start(sources)

        def step(self, tokens):
            return torch.stack([stepper.step(tokens).exp() for stepper in self.steppers]).mean(0).log()

        def reorder(self, sentences, parents):
            for stepper in self.steppers:
                stepper.reorder(sentences, parents)

    def best(stepper):
        return [found[0].ids for found in batched_beam_search(stepper, SOURCES, POLICY)]

    model, other = random_model(0), random_model(1)
    assert best(Mean(PlainStepper(model), CachedStepper(model, 4))) == best(PlainStepper(model))
    assert best(Mean(PlainStepper(model), PlainStepper(other))) != best(PlainStepper(model))


@pytest.mark.parametrize(("beams", "vocab_size", "count"), [(1, 6, 3), (4, 128, 4), (4, 1000, 8), (3, 4001, 200)])
def test_the_best_candidates_are_those_of_ranking_them_all(beams, vocab_size, count):
    torch.manual_seed(0)
    beam_logprobs, logprobs = torch.randn(50, beams).double(), torch.randn(50, beams, vocab_size).double()
    logprobs[:, :, -1] *= 3  # one of the tokens that fill no whole round of the groups
    expected = (beam_logprobs[:, :, None] + logprobs).flatten(1).topk(count)
    totals, parents, tokens = best_candidates(beam_logprobs, logprobs, count)
    assert torch.equal(totals, expected.values) and torch.equal(parents * vocab_size + tokens, expected.indices)
