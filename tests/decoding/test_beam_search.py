from itertools import product

import pytest
import torch
from support import random_model

from transloom.decoding.beam_search import beam_search

SOURCE = torch.tensor([[5, 4, 3, 3, 2], [3, 2, 0, 0, 0], [4, 4, 5, 2, 0]])
WORDS, END, BANNED = [3, 4, 5], 2, [0, 1]


def exhaustive_search(model, source, limit, length_penalty):
    endings = [[*words, END] for length in range(1, limit) for words in product(WORDS, repeat=length)]
    candidates = endings + [list(words) for words in product(WORDS, repeat=limit)]

    def score(ids):
        loss = model(source[source != 0][None], labels=torch.tensor([ids])).loss
        return -loss.item() * len(ids) / len(ids) ** length_penalty

    return max(candidates, key=score)


@pytest.mark.parametrize(("seed", "length_penalty"), [(0, 0.0), (1, 0.6), (2, 1.0), (3, 1.0), (4, 2.0)])
@torch.no_grad()
def test_a_beam_wide_enough_finds_what_exhaustive_search_does(seed, length_penalty):
    model, limits = random_model(seed, vocab_size=6, encoder_layers=1), [4, 2, 3]
    expected = [exhaustive_search(model, *case, length_penalty) for case in zip(SOURCE, limits, strict=True)]
    assert beam_search(model, SOURCE, limits, 128, length_penalty, BANNED) == expected


@pytest.mark.parametrize("seed", range(3))
def test_one_beam_is_generates_greedy_search(seed):
    model = random_model(seed, norm="pre")
    expected = model.generate(
        SOURCE, attention_mask=SOURCE != 0, max_new_tokens=12, suppress_tokens=BANNED, begin_suppress_tokens=[END]
    )
    assert beam_search(model, SOURCE, [12] * 3, 1, banned=BANNED) == [
        [token for token in ids[1:] if token] for ids in expected.tolist()
    ]


@pytest.mark.parametrize("seed", range(3))
def test_a_sentence_is_searched_as_if_it_were_alone(seed):
    model, limits = random_model(seed, vocab_size=9), [11, 3, 7]
    alone = [beam_search(model, ids[ids != 0][None], [limit], 4)[0] for ids, limit in zip(SOURCE, limits, strict=True)]
    assert beam_search(model, SOURCE, limits, 4) == alone
