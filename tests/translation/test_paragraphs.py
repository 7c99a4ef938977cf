"""Paragraphs, alternatives, sampling and rating."""

import math
import random
from collections import Counter
from copy import deepcopy
from itertools import product

import pytest
import torch
from support import random_model, read_lines, translator_of

from transloom import Translator
from transloom.search.beam_search import PlainStepper
from transloom.search.policy import SearchPolicy
from transloom.search.sampling import sample
from transloom.storage.networks import load_model
from transloom.text import sentences
from transloom.translation.results import Candidate, best_combinations, has_loop


@pytest.fixture(scope="module")
def translator(trained):
    return Translator.from_pretrained(trained.model)


@pytest.fixture(scope="module")
def pairs(trained):
    return [line.split("\t") for line in read_lines(trained.corpus / "test.tsv")[:30]]


def test_a_paragraph_is_its_sentences_joined_and_keeps_its_indent(translator, pairs):
    sentences = [source for source, _ in pairs[:5]]
    paragraph = "\t  " + " ".join(sentences)
    assert translator.translate([paragraph]) == ["\t  " + "".join(translator.translate(sentences))]
    [whole] = translator.search([paragraph], split=False)
    assert whole.text != translator.translate([paragraph])[0] and "far longer" in whole.warnings[0]


@pytest.mark.parametrize(
    ("lang", "text", "expected"),
    [
        ("English", "Dr. Smith paid 3.50 dollars. Why?", "Dr. Smith paid 3.50 dollars.|Why?"),
        ("en", "Use ASP.NET or .NET here. Open README.TXT.", "Use ASP.NET or .NET here.|Open README.TXT."),
        ("zh-CN", "他说：“你好。”我没回答。", "他说：“你好。”|我没回答。"),
        ("en", '"Go!" he said.', '"Go!" he said.'),
        ("en", '"He runs. She doesn\'t. We eat."', '["]He runs.|She doesn\'t.|We eat.["]'),
        ("zh", "“我来了。你呢？”", "[“]我来了。|你呢？[”]"),
        ("en", "- 1. Open it\nClose it", "[- 1. ]Open it|Close it"),
    ],
)
def test_where_sentences_end_and_what_is_copied(lang, text, expected):
    found = sentences.sentences(text, lang)
    assert "|".join(f"[{part.before}]{part.text}[{part.after}]" for part in found).replace("[]", "") == expected


def test_what_has_no_letters_is_copied(translator):
    [love] = translator.translate(["I love you."])
    assert translator.translate(["---", " 42", "2. I love you."]) == ["---", " 42", f"2. {love}"]
    assert translator.sample(["* * *"])[0].text == "* * *"


def test_splitting_loses_no_text():
    rng = random.Random(0)
    pieces = ["word", "Mr.", ".", "?", " ", " ", ",", '"', "(", "。", "你好", "“", "”", "😀", "\n", "\u2028", "1.", "é"]
    for _ in range(3000):
        line = "".join(rng.choices(pieces, k=rng.randint(1, 40)))
        found = sentences.sentences(line, rng.choice(["en", "zh", "de"]))
        parts = [part for sentence in found for part in sentences.clauses(sentence, lambda text: len(text) < 12)]
        assert "".join("".join(part.before + part.text + part.after for part in parts).split()) == "".join(line.split())
        assert all(len(part.text) < 12 for part in parts)


def test_a_long_sentence_is_cut_between_clauses_and_joined_as_one():
    sentence = sentences.Segment("When it rains, we stay in; when it is dry, we go out.")
    parts = sentences.clauses(sentence, lambda text: len(text) < 30)
    assert [part.text for part in parts] == ["When it rains, we stay in;", "when it is dry, we go out."]
    assert sentences.join(parts, ["Eins.", "zwei."], "de") == "Eins, zwei."
    assert sentences.join(parts, ["一。", "二。"], "zh") == "一，二。"


def test_a_sentence_of_any_length_is_translated_in_parts(translator):
    [found] = translator.search(["I love you, " * 900])
    assert "in parts" in found.warnings[0] and found.text.count("爱") > 150


def test_other_text_to_text_tasks_are_not_split(trained):
    model, vocabulary = load_model(trained.model)
    model.config = deepcopy(model.config)
    model.config.source_lang = "question"
    translator, text = translator_of(model, vocabulary), ["I love you. He is smart."]
    assert (
        translator.translate(text) == translator.translate(text, split=False) != translator.translate(text, split=True)
    )


def test_an_output_that_loops_to_its_limit_is_reported(trained):
    _, vocabulary = load_model(trained.model)
    model = random_model(vocab_size=len(vocabulary))
    model.decoder.layers[-1].feed_forward_residual.norm.bias.data += 50 * model.output_projection.weight.data[-1]
    blank, stuck = translator_of(model, vocabulary).search(["", "I love you."])
    assert not blank.warnings and ["limit" in stuck.warnings[0], "repeats" in stuck.warnings[1]] == [True, True]


@pytest.mark.parametrize(
    ("text", "loops"),
    [("xabababy", True), ("abcabcabc", True), ("aaaaaa", True), ("1000x", False), ("abcdabcdx", False)],
)
def test_what_counts_as_a_loop(text, loops):
    assert has_loop(text.encode()) == loops


def test_alternatives_differ_and_their_scores_are_the_models(translator, pairs):
    sources = [source for source, _ in pairs]
    found = translator.search(sources, n_best=4)
    assert [translation.text for translation in found] == translator.translate(sources)
    for translation in found:
        scores = [candidate.score for candidate in translation.candidates]
        assert len({candidate.text for candidate in translation.candidates}) == len(scores) > 1
        assert scores == sorted(scores, reverse=True)
    rated = translator.rate(sources, [translation.text for translation in found])
    same = [math.isclose(one, other.candidates[0].score, abs_tol=1e-4) for one, other in zip(rated, found, strict=True)]
    assert sum(same) >= 27  # a few are spelled with other tokens than the tokenizer's


def test_the_best_combinations_are_those_of_trying_all():
    rng = random.Random(0)
    options = [[Candidate(f"{part}{rank}", -rng.random()) for rank in range(3)] for part in "abcd"]
    options = [sorted(candidates, key=lambda candidate: -candidate.score) for candidates in options]
    every = sorted(product(*options), key=lambda taken: -sum(candidate.score for candidate in taken))
    assert [texts for texts, _ in best_combinations(options, 5)] == [[c.text for c in taken] for taken in every[:5]]


def test_a_rating_is_minus_the_loss(trained, translator, pairs):
    model, vocabulary = load_model(trained.model)
    ids = [[torch.tensor(vocabulary.encode([text])) for text in pair] for pair in pairs]
    losses = [model(source, labels=target).loss.item() for source, target in ids]
    assert translator.rate(*zip(*pairs, strict=True)) == pytest.approx([-loss for loss in losses], abs=1e-4)


@pytest.mark.parametrize("temperature", [1.0, 0.5])
@torch.no_grad()
def test_samples_follow_the_models_probabilities(temperature):
    model, source = random_model(vocab_size=8), torch.tensor([[5, 4, 2]])
    logits = model(source, decoder_input_ids=torch.tensor([[1]])).logits[0, 0, 3:]
    policy = SearchPolicy(start_id=1, end_id=2, banned_ids=[0, 1], max_length_ratio=-3)  # a limit of one token
    drawn = sample(PlainStepper(model), source.tolist() * 4000, policy, [[seed] for seed in range(4000)], temperature)
    counts = Counter(ids[0] for ids, _ in drawn)
    assert [counts[token] / 4000 for token in range(3, 8)] == pytest.approx((logits / temperature).softmax(0), abs=0.03)


def test_samples_follow_the_seed_and_not_the_batch(translator, pairs):
    def texts(lines, **options):
        return [found.text for found in translator.sample(lines, temperature=1.5, **options)]

    lines = [source for source, _ in pairs]
    assert texts(lines, seed=1) == texts(lines, seed=1, batch_size=3) != texts(lines, seed=2)
    assert texts(lines[10:], seed=1, first_line=10) == texts(lines, seed=1)[10:]
