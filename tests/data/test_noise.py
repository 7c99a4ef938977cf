import re
from collections import Counter
from functools import cache

import numpy as np
import pytest
import torch
from sacrebleu.metrics.lib_ter import BeamEditDistance
from support import tokenized

from transloom.data.alignment import WordAlignment
from transloom.data.augmentation import Augmentation
from transloom.data.batching import TrainingBatches
from transloom.data.noise import TypingNoise
from transloom.data.placeholders import encode_with_spans
from transloom.data.settings import DataSettings
from transloom.data.tokenizer import Vocabulary, train_tokenizer
from transloom.text.spans import SpanFinder


def noisy_copies(source, target, source_lang="en", count=200):
    """How often each pair of texts comes of one pair. A placeholder shows as the mark."""
    vocabulary = Vocabulary(train_tokenizer([source, target] * 2, 400).to_str(), has_placeholders=True)
    sides = [[np.array(ids)] for [ids] in encode_with_spans(vocabulary, [source], [target], SpanFinder([r"#\d"]))]
    noise = TypingNoise(vocabulary, WordAlignment(vocabulary, *sides), 0.99, source_lang)
    noisy = noise.add_to(sides[0] * count, sides[1] * count, np.random.default_rng(0))
    texts = ([vocabulary.decode_masked(ids.tolist())[0] for ids in side] for side in noisy)
    return Counter(zip(*texts, strict=True))


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        ("we go.", "Wir gehen.", ("we go", "Wir gehen")),
        ("we go .", "wir gehen .", ("we go", "wir gehen")),
        ("走吧。", "We go.", ("走吧", "We go")),
        ("we go.", "हम चले।", ("we go", "हम चले")),
        ("ልጁ መጣ።", "He came.", ("ልጁ መጣ", "He came")),
        ("we go.", "เราไป", ("we go", "เราไป")),
        ("do we go?", "Gehen wir?", None),
        ("走吧！", "Go!", None),
        ("we go...", "Wir gehen...", None),
        ("we go", "Wir gehen.", None),
    ],
)
def test_a_final_stop_goes_from_both_sides_or_from_neither(source, target, expected):
    assert set(noisy_copies(source, target)) == {(source, target), expected} - {None}


@pytest.mark.parametrize(
    ("language", "source", "lower_case"),
    [
        ("en", "I am Al", "i am al"),
        ("tr", "Irk İki", "ırk iki"),
        ("de", "Das Maß", "das maß"),
        ("el", "ΩΣ ΕΝ", "ως εν"),
    ],
)
def test_only_the_source_is_put_in_lower_case_and_by_its_own_rules(language, source, lower_case):
    assert set(noisy_copies(source, "So Ist Es", language)) == {(source, "So Ist Es"), (lower_case, "So Ist Es")}


@pytest.mark.parametrize("source", ["a yellow dog has 1234 #1", "собака бежит 1234 #1", "黄色的小狗在跑 1234 #1"])
def test_a_typo_is_one_slip_in_the_source_and_spares_numbers_and_placeholders(source):
    copies = noisy_copies(source, "Hund 1234 #1")
    clean = source.replace("#1", "\ufdd0")
    assert {target for _, target in copies} == {"Hund 1234 \ufdd0"} and len(copies) > 15
    assert {len(typed) - len(clean) for typed, _ in copies} == {-1, 0, 1}
    for typed, _ in copies:
        edits, _ = BeamEditDistance(list(clean))(list(typed))
        assert typed.endswith(" 1234 \ufdd0") and edits <= (2 if sorted(typed) == sorted(clean) else 1)


def test_text_that_holds_the_marks_own_character_keeps_it():
    assert all("\ufdd0" in source for source, _ in noisy_copies("a yellow \ufdd0 dog", "Hund"))


@cache
def word_for_word():
    """A vocabulary, and pairs whose target has the source's words in their order, each with -o added."""
    random, words = np.random.default_rng(0), [a + b + "x" for a in "abcdefghij" for b in "abcdefghij"]
    sources = ["so " + " ".join(random.choice(words, 9, replace=False)) + "." for _ in range(600)]
    targets = [re.sub(r"\w+", r"\g<0>o", source) for source in sources]
    vocabulary = Vocabulary(train_tokenizer(sources + targets, 900).to_str())
    return vocabulary, [list(map(np.array, vocabulary.encode(side))) for side in (sources, targets)]


def test_some_updates_are_cut_up_into_true_words_and_phrases_that_take_no_more_room():
    vocabulary, (sources, targets) = word_for_word()
    noise = TypingNoise(vocabulary, WordAlignment(vocabulary, sources, targets), 0.9, "en")
    updates = [noise.add_to(sources[:40], targets[:40], np.random.default_rng(seed)) for seed in range(60)]
    cut_up = [update for update in updates if len(update[0]) != 40]
    assert 1 <= len(cut_up) <= 12
    word_counts = set()
    for short_sources, short_targets in cut_up:
        assert len(short_sources) * max(map(len, short_sources + short_targets)) <= 40 * len(sources[0])
        for source, target in zip(short_sources, short_targets, strict=True):
            words = vocabulary.decode(source).split(" ")
            assert [word.lower() + "o" for word in words] == vocabulary.decode(target).split()
            word_counts.add(len(words))
    assert {1, 2, 3} <= word_counts


def test_no_noise_reaches_a_target_while_pairs_are_turned_round():
    vocabulary, (sources, targets) = word_for_word()
    noise = TypingNoise(vocabulary, WordAlignment(vocabulary, sources, targets), 0.9, "en")
    augmentation = Augmentation(vocabulary, reverse_fraction=0.5, noise=noise)
    [examples] = augmentation.apply(sources, targets, 0.2, np.random.default_rng(0))
    assert {tuple(example.target) for example in examples} <= set(map(tuple, sources + targets))


def test_a_noisy_update_is_the_same_in_any_order_and_however_it_is_shared(tiny_corpus):
    pairs = tokenized(tiny_corpus, placeholder_rate=0.2)

    def batches(noise_rate=0.9, **share):
        settings = DataSettings(
            source_lang="en", target_lang="zh", reverse_fraction=0, placeholder_rate=0.2, noise_rate=noise_rate
        )
        return TrainingBatches(pairs, Augmentation.for_pairs(pairs, settings), 100, seed=1, **share)

    def rows(*batches):
        return sorted(row[row != 0].tolist() for batch in batches for row in batch["source"][batch["target"].any(1)])

    whole, shares, clean = list(batches()), [batches(rank=rank, world_size=2) for rank in (0, 1)], batches(0.0)
    for index in reversed(range(len(whole))):
        assert rows(*(share[index] for share in shares)) == rows(whole[index])
    assert not any(torch.equal(whole[index]["source"], clean[index]["source"]) for index in range(3))
