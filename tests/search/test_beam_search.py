from itertools import product

import pytest
import torch
from support import random_model

from transloom.search import continuations, encoding, probabilities
from transloom.search.beam_search import beam_search
from transloom.search.cache import BeamCache
from transloom.search.scratch import scratch

SOURCE = torch.tensor([[5, 4, 3, 3, 2], [3, 2, 0, 0, 0], [4, 4, 5, 2, 0]])
WORDS, END, BANNED = [3, 4, 5], 2, [0, 1]


def best(*arguments, **keywords):
    return [found[0].ids for found in beam_search(*arguments, **keywords)]


def exhaustive_search(model, source, limit, length_penalty, offset):
    endings = [[*words, END] for length in range(1, limit) for words in product(WORDS, repeat=length)]
    candidates = endings + [list(words) for words in product(WORDS, repeat=limit)]

    def score(ids):
        loss = model(source[source != 0][None], labels=torch.tensor([ids])).loss
        return -loss.item() * len(ids) / ((offset + len(ids)) / (offset + 1)) ** length_penalty

    return max(candidates, key=score)


@pytest.mark.parametrize(
    ("seed", "length_penalty", "offset"), [(0, 0.0, 0), (1, 0.6, 0), (2, 1.0, 0), (3, 1.0, 5), (4, 2.0, 0), (4, 2.0, 5)]
)
@torch.no_grad()
def test_a_beam_wide_enough_finds_what_exhaustive_search_does(seed, length_penalty, offset):
    model, limits = random_model(seed, vocab_size=6, encoder_layers=1, length_offset=offset), [4, 2, 3]
    expected = [exhaustive_search(model, *case, length_penalty, offset) for case in zip(SOURCE, limits, strict=True)]
    assert best(model, SOURCE, limits, 128, length_penalty, BANNED) == expected


@pytest.mark.parametrize("seed", range(3))
def test_one_beam_is_generates_greedy_search(seed):
    model = random_model(seed, norm="pre")
    expected = model.generate(
        SOURCE, attention_mask=SOURCE != 0, max_new_tokens=12, suppress_tokens=BANNED, begin_suppress_tokens=[END]
    )
    assert best(model, SOURCE, [12] * 3, 1, banned=BANNED) == [
        [token for token in ids[1:] if token] for ids in expected.tolist()
    ]


@pytest.mark.parametrize("seed", range(3))
def test_a_sentence_is_searched_as_if_it_were_alone(seed):
    model, limits = random_model(seed, vocab_size=9), [11, 3, 7]
    alone = [best(model, ids[ids != 0][None], [limit], 4)[0] for ids, limit in zip(SOURCE, limits, strict=True)]
    assert best(model, SOURCE, limits, 4) == alone


@pytest.mark.parametrize(("beams", "vocab_size", "count"), [(1, 6, 3), (4, 128, 4), (4, 1000, 8), (3, 4001, 200)])
def test_the_best_continuations_are_those_of_ranking_them_all(beams, vocab_size, count):
    torch.manual_seed(0)
    scores, hidden, embedding = (
        torch.randn(*shape).double() for shape in [(50, beams), (50, beams, 8), (vocab_size, 8)]
    )
    embedding[-1] *= 3  # one of the tokens that fill no whole round of the groups
    every = scores[:, :, None] + (hidden @ embedding.T).log_softmax(-1)
    going_on = every.index_fill(2, torch.tensor([END, *BANNED]), -torch.inf).flatten(1).topk(count).values
    next_tokens = probabilities.NextTokenWeigher(embedding, 50 * beams, END, BANNED)(hidden.flatten(0, 1))
    totals, parents, tokens = continuations.best_continuations(scores, next_tokens, count, END)
    torch.testing.assert_close(totals, torch.cat([going_on, every[:, :, END]], dim=1).sort(descending=True).values)
    torch.testing.assert_close(totals, every.flatten(1).gather(1, parents * vocab_size + tokens))


@pytest.mark.parametrize("onednn", [False, True] if torch.backends.mkldnn.is_available() else [False])
@pytest.mark.parametrize("rows", [1, 15, 16])
@pytest.mark.parametrize("shift", [0, 100, -100])
def test_weights_in_chunks_give_the_plain_softmax_however_large_the_logits(onednn, rows, shift, monkeypatch):
    monkeypatch.setattr(probabilities, "CHUNK_LOGITS", 4 * 32)
    monkeypatch.setattr(probabilities, "onednn_pays", lambda: onednn)
    torch.manual_seed(0)
    hidden, embedding = torch.randn(rows, 8), torch.randn(30, 8)
    hidden[-1, 0], embedding[:, 0] = shift, 1
    found = probabilities.NextTokenWeigher(embedding, 20, END, BANNED)(hidden)
    expected = (hidden @ embedding.T).softmax(-1)
    torch.testing.assert_close(found.ending / found.sums, expected[:, END], atol=0, rtol=1e-4)
    expected[:, [END, *BANNED]] = 0
    torch.testing.assert_close(found.weights / found.sums[:, None], expected, atol=0, rtol=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_watching_a_search_changes_nothing_in_it(seed):
    model, steps = random_model(seed, vocab_size=9), []
    assert beam_search(model, SOURCE, [9] * 3, 3, watch=steps.append) == beam_search(model, SOURCE, [9] * 3, 3)
    assert {step.scores.size(1) for step in steps} == {6}


@pytest.mark.parametrize("chunk_tokens", [1, 6, 10, 100])
@torch.no_grad()
def test_encoding_in_chunks_gives_each_real_token_the_same_memory(chunk_tokens, monkeypatch):
    monkeypatch.setattr(encoding, "CHUNK_TOKENS", chunk_tokens)
    model, real = random_model(), SOURCE != 0
    whole = model.encoder(SOURCE, real).last_hidden_state
    torch.testing.assert_close(encoding.encode_in_chunks(model, SOURCE, real)[real], whole[real])


@torch.no_grad()
def test_each_beam_in_the_cache_sees_exactly_its_own_past():
    model, source, beams = random_model(), SOURCE, 3
    memory, cache = model.encoder(source, source != 0).last_hidden_state, BeamCache(2, 3, 1, source.device)
    prefixes = torch.ones(3, 1, 1, dtype=torch.long)
    for step in range(8):
        cached = model.decoder(prefixes[:, :, -1], memory, source != 0, cache=cache).last_hidden_state
        for beam in range(prefixes.size(1)):
            whole = model.decoder(prefixes[:, beam], memory, source != 0).last_hidden_state
            torch.testing.assert_close(cached[:, beam], whole[:, -1])
        parents = torch.randint(prefixes.size(1), (len(source), beams))
        tokens = torch.randint(50, (len(source), beams, 1))
        prefixes = torch.cat([prefixes.take_along_dim(parents[:, :, None], dim=1), tokens], dim=2)
        cache.continue_from(parents)
        if step == 3:
            kept = torch.tensor([2, 1])
            source, memory, prefixes = source[kept], memory[kept], prefixes[kept]
            cache.keep(kept)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float64])
def test_scratch_memory_is_like_a_new_tensor(dtype):
    values = torch.arange(30).view(2, 3, 5).to(dtype)
    memory = scratch(values, 2, 3, 5).copy_(values)
    assert (memory.dtype, memory.stride(), memory.data_ptr() % 64) == (dtype, values.stride(), 0)
    assert torch.equal(memory, values)
