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
from transloom.data.noise import Noise
from transloom.data.placeholders import encode_with_spans
from transloom.data.settings import DataSettings
from transloom.data.tokenizer import BpeVocabulary, train_tokenizer
from transloom.text.spans import SpanFinder


def noise_for(vocabulary, sources, targets, source_lang="en", target_lang="de", rate=0.99):
    alignment = WordAlignment(vocabulary, sources, targets)
    return Noise(rate, vocabulary, alignment, (sources, targets), source_lang, target_lang)


def noisy_copies(source, target, source_lang="en", count=200):
    """How often each pair of texts comes of one pair, which aligns no words. A placeholder shows as the mark."""
    vocabulary = BpeVocabulary(train_tokenizer([source, target] * 2, 400).to_str(), has_placeholders=True)
    pair = [np.array(ids) for [ids] in encode_with_spans(vocabulary, [source], [target], SpanFinder([r"#\d"]))]
    noise = noise_for(vocabulary, pair[:1], pair[1:], source_lang)
    noisy = noise.add_to([pair] * count, np.random.default_rng(0))
    return Counter(tuple(vocabulary.decode_masked(ids.tolist())[0] for ids in pair) for pair in noisy)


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


def test_a_typo_spares_a_word_that_the_target_copies():
    sources = {source.lower() for source, _ in noisy_copies("Marisol sleeps", "Marisol schläft")}
    assert len(sources) > 10 and all(source.startswith("marisol ") for source in sources)


def test_text_that_holds_the_marks_own_character_keeps_it():
    assert all("\ufdd0" in source for source, _ in noisy_copies("a yellow \ufdd0 dog", "Hund"))


@cache
def word_for_word(target_ending="."):
    """A vocabulary, and pairs whose target has the source's words in their order, each with -o added."""
    random, words = np.random.default_rng(0), [a + b + "x" for a in "abcdefghijklmnop" for b in "abcdefghijklmnop"]
    sources = ["so " + " ".join(random.choice(words, 9, replace=False)) + "." for _ in range(600)]
    targets = [re.sub(r"\w+", r"\g<0>o", source[:-1]) + target_ending for source in sources]
    vocabulary = BpeVocabulary(train_tokenizer(sources + targets, 2000).to_str())
    return vocabulary, [list(map(np.array, vocabulary.encode(side))) for side in (sources, targets)]


def test_some_updates_are_cut_up_into_true_words_and_phrases_that_take_no_more_room():
    vocabulary, (sources, targets) = word_for_word()
    noise = noise_for(vocabulary, sources, targets)
    pairs = list(zip(sources[:40], targets[:40], strict=True))
    updates = [noise.add_to(pairs, np.random.default_rng(seed)) for seed in range(60)]
    cut_up = [update for update in updates if len(update) != 40]
    assert 1 <= len(cut_up) <= 12
    word_counts = set()
    for short_pairs in cut_up:
        assert len(short_pairs) * max(len(ids) for pair in short_pairs for ids in pair) <= 40 * len(sources[0])
        for source, target in short_pairs:
            words = vocabulary.decode(source).split(" ")
            assert [word.lower() + "o" for word in words] == vocabulary.decode(target).split()
            word_counts.add(len(words))
    assert {1, 2, 3} <= word_counts


def made_up(pattern, source_lang="en", target_lang="de", target_ending="."):
    """Each match of a pattern in the noisy sources, with its place among the words and the target's word there."""
    vocabulary, (sources, targets) = word_for_word(target_ending)
    noise = noise_for(vocabulary, sources, targets, source_lang, target_lang)
    found = []
    for pair in noise.add_to(list(zip(sources, targets, strict=True)), np.random.default_rng(0)):
        source_words, target_words = (re.findall(r"\w+", vocabulary.decode(ids)) for ids in pair)
        for place, (word, translation) in enumerate(zip(source_words, target_words, strict=False)):
            if re.fullmatch(pattern, word) or re.fullmatch(pattern, translation):
                found.append((place, word, translation))
    return found


def test_a_made_up_name_stands_in_the_same_place_on_both_sides():
    names = made_up("[A-Z][a-z]+")
    assert len({name for _, name, _ in names}) > 40
    assert all(name == translation for _, name, translation in names)
    assert {place == 0 for place, _, _ in names} == {True, False}


@pytest.mark.parametrize("languages", [("en", "zh"), ("en", "ru"), ("en", "lv"), ("de", "en")])
def test_no_name_is_made_up_where_it_would_be_respelled_or_could_be_a_noun(languages):
    assert made_up("[A-Z][a-z]+", *languages) == []


@pytest.mark.parametrize(("target_ending", "digits"), [(".", "0123456789"), (" ۱۷.", "۰۱۲۳۴۵۶۷۸۹")])
def test_a_made_up_number_is_written_in_each_sides_own_digits(target_ending, digits):
    numbers = made_up("[0-9]+", target_ending=target_ending)
    assert {len(number) for _, number, _ in numbers} == {2, 3, 4}
    assert all(written == "".join(digits[int(digit)] for digit in number) for _, number, written in numbers)


def test_a_noisy_update_is_the_same_in_any_order_and_however_it_is_shared(tiny_corpus):
    pairs = tokenized(tiny_corpus, placeholder_rate=0.2)

    def batches(noise_rate=0.9, **share):
        settings = DataSettings(source_lang="en", target_lang="zh", placeholder_rate=0.2, noise_rate=noise_rate)
        [direction] = pairs.directions
        return TrainingBatches(
            pairs, {direction: Augmentation.for_direction(direction, pairs, settings)}, 100, seed=1, **share
        )

    def rows(*batches):
        return sorted(row[row != 0].tolist() for batch in batches for row in batch["source"][batch["target"].any(1)])

    whole, shares, clean = list(batches()), [batches(rank=rank, world_size=2) for rank in (0, 1)], batches(0.0)
    for index in reversed(range(len(whole))):
        assert rows(*(share[index] for share in shares)) == rows(whole[index])
    assert not any(torch.equal(whole[index]["source"], clean[index]["source"]) for index in range(3))
