import numpy as np
from scripted import vocabulary

from transloom.data.alignment import WordAlignment
from transloom.data.placeholders import MadeUpPlaceholders, encode_with_spans
from transloom.data.tokenizer import BpeVocabulary, train_tokenizer
from transloom.text.spans import SpanFinder

PLACEHOLDER_IDS = range(3, 27)  # as stored models have them


def placeholders(ids):
    return [token for token in ids if token in PLACEHOLDER_IDS]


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
