import numpy as np
import pytest
from scripted import vocabulary

from transloom.data.alignment import WordAlignment
from transloom.data.augmentation import Augmentation
from transloom.data.placeholders import MadeUpPlaceholders, encode_with_spans
from transloom.data.tokenizer import BpeVocabulary, train_tokenizer
from transloom.text.spans import SpanFinder

START_ID, END_ID, HIDDEN_ID, REVERSE_START_ID, PLACEHOLDER_IDS = (
    1,
    2,
    30,
    31,
    range(3, 27),
)  # as stored models have them
SOURCE, TARGET = np.array([*range(100, 120), END_ID]), np.array([*range(200, 210), END_ID])


def examples(progress=0.0, **settings):
    return Augmentation(vocabulary(), **settings).apply(
        [SOURCE] * 1000, [TARGET] * 1000, progress, np.random.default_rng(0)
    )[0]


def placeholders(ids):
    return [token for token in ids if token in PLACEHOLDER_IDS]


@pytest.mark.parametrize(("progress", "share"), [(0.39, 0.5), (0.4, 0)])
def test_half_of_the_early_pairs_run_backwards_and_are_marked(progress, share):
    found = examples(progress, reverse_fraction=0.4)
    assert {(one.source[0], one.decoder_input[0], one.target[0]) for one in found} <= {
        (100, START_ID, 200),
        (200, REVERSE_START_ID, 100),
    }
    assert np.mean([one.source[0] == 200 for one in found]) == pytest.approx(share, abs=0.05)


def test_token_dropout_hides_inputs_and_never_targets():
    source, decoder_input, target = map(np.stack, zip(*examples(token_dropout=0.2), strict=True))
    for inputs in (source[:, :-1], decoder_input[:, 1:]):
        assert (inputs == HIDDEN_ID).mean() == pytest.approx(0.2, abs=0.02)
    assert (target == TARGET).all() and (source[:, -1] == END_ID).all() and (decoder_input[:, 0] == START_ID).all()


def test_a_pairs_own_spans_are_numbered_by_the_source():
    [source], [target] = encode_with_spans(
        vocabulary(), ["Open {a} in {b} or {c}."], ["In {b} ist {a} offen."], SpanFinder()
    )
    assert (placeholders(source), placeholders(target)) == ([3, 4], [4, 3])
    assert "{c}" in vocabulary().decode(source)


def test_made_up_placeholders_replace_a_word_and_its_translation():
    rng, words = np.random.default_rng(0), [a + b + "x" for a in "abcdefghijklmn" for b in "abcdefghijklmn"]
    sources = [" ".join(rng.choice(words, 3, replace=False)) for _ in range(2000)]
    targets = [" ".join(source.upper().split()[::-1]) for source in sources]
    learned = BpeVocabulary(train_tokenizer(sources + targets, 2500).to_str(), has_placeholders=True)
    sides = [list(map(np.array, learned.encode(side))) for side in (sources, targets)]
    made_up, replaced = MadeUpPlaceholders(learned, WordAlignment(learned, *sides)), 0
    for pair in zip(*sides, strict=True):
        source, target = made_up.add_to(*pair, rng)
        assert placeholders(source) == sorted(placeholders(target)) != []
        left, right = (learned.decode(ids).lower().split() for ids in (source, target))
        assert sorted(left) == sorted(right)
        replaced += len(left) < 3
    assert replaced > 1000
