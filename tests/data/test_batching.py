from collections import Counter

import numpy as np
import pytest
from support import batches_of, read_lines, tokenized, write_lines, write_toy_corpus

from transloom.corpus.mixture import load_mixture
from transloom.corpus.toy import toy_corpus
from transloom.data.augmentation import Augmentation
from transloom.data.batching import TrainingBatches, plan_epoch
from transloom.data.prepare import prepare
from transloom.data.settings import DataSettings


def pairs_in(batches, vocabulary):
    return [
        (vocabulary.decode(source.tolist()), vocabulary.decode(target.tolist()))
        for batch in batches
        for source, target in zip(batch["source"], batch["target"], strict=True)
        if target.any()
    ]


@pytest.mark.parametrize(
    ("processes", "accumulation", "tokens"), [(1, 1, 300), (2, 1, 300), (3, 2, 60), (2, 2, 12_000), (2, 1, 20_000)]
)
def test_each_pair_comes_once_an_epoch_and_all_processes_take_as_many_steps(
    tiny_corpus, processes, accumulation, tokens
):
    data = tokenized(tiny_corpus)
    loaders = [list(batches_of(data, tokens, 1, rank, processes, accumulation)) for rank in range(processes)]
    assert len({len(batches) for batches in loaders}) == 1
    seen = [pair for batches in loaders for pair in pairs_in(batches, data.vocabulary)]
    assert sorted(map("\t".join, seen)) == sorted(read_lines(tiny_corpus / "train.tsv"))
    first_update = [batch for batches in loaders for batch in batches[:accumulation]]
    assert {batch["update_tokens"] for batch in first_update} == {
        sum(int(batch["target"].count_nonzero()) for batch in first_update)
    }


def test_batches_fit_their_tokens_and_group_by_length(tiny_corpus):
    batches = list(batches_of(tokenized(tiny_corpus), 200, seed=1))
    assert max(batch[side].numel() for batch in batches for side in ("source", "target")) <= 200
    lengths = [np.maximum(*((batch[side] != 0).sum(1).numpy() for side in ("source", "target"))) for batch in batches]
    assert sum(map(sum, lengths)) / sum(len(rows) * max(rows) for rows in lengths) > 0.9


def test_the_order_depends_on_the_seed_and_the_epoch_alone(tiny_corpus):
    data = tokenized(tiny_corpus)

    def order(seed, *epochs):
        batches = batches_of(data, 200, seed)
        for epoch in epochs:
            batches.set_epoch(epoch)
            pairs = pairs_in(batches, data.vocabulary)
        return pairs

    assert order(1, 0, 1, 2) == order(1, 2)
    assert order(1, 2) != order(1, 1) and order(1, 2) != order(2, 2)


def test_only_training_pairs_are_dropped_for_length_or_shape_the_tokenizer(tmp_path):
    corpus = write_toy_corpus(tmp_path, train=100)
    overlong = "I love you. " * 20 + "\t" + "我爱你。" * 20
    write_lines(corpus / "train2.tsv", [overlong])
    for split in ("validation", "test"):
        write_lines(corpus / f"{split}.tsv", [overlong, "zqzq zqzq zqzq\t龘龘龘"])
    settings = DataSettings(
        corpus=str(corpus), source_lang="en", target_lang="zh", vocab_size=600, max_tokens=50, remove_overlap=False
    )
    mixture = load_mixture(settings)
    data = prepare(mixture, settings)
    [splits] = mixture.corpora.values()
    assert {name: len(split) for name, split in splits.items()} == {"train": 100, "validation": 2, "test": 2}
    assert len(splits["train"].origin.dropped["over_max_tokens"]) == 1
    assert not any("zq" in token or "龘" in token for token in data.vocabulary.learned_tokens())


def test_the_toy_corpus_tests_on_unseen_sentences():
    splits = toy_corpus()
    trained = {text for pair in splits["train"] for text in pair}
    assert not trained & {text for pair in splits["validation"] + splits["test"] for text in pair}
    assert not trained & {"I love you.", "Bob is a boy, he is smart."}


@pytest.mark.parametrize("repeats", [0.3, 1.5, 3])
def test_a_weighted_source_is_drawn_anew_for_each_epoch_and_fills_as_many_updates(repeats, tiny_corpus):
    pairs = tokenized(tiny_corpus)
    [source] = pairs.sources
    pairs.sources = [source._replace(size=140), source._replace(size=100, repeats=repeats)]
    plans = [plan_epoch(pairs, 200, seed=1, epoch=epoch) for epoch in range(5)]
    counts = [Counter(np.concatenate(plan).tolist()) for plan in plans]
    assert len({len(plan) for plan in plans}) == 1 and (counts[0] != counts[1] or repeats == 3)
    for count in counts:
        assert {count[index] for index in range(140)} == {1}
        weighted = [count[index] for index in range(140, 240)]
        assert sum(weighted) == round(100 * repeats) and max(weighted) - min(weighted) <= 1


def test_a_process_augments_only_its_own_blocks_of_a_large_update(tiny_corpus, monkeypatch):
    pairs = tokenized(tiny_corpus, placeholder_rate=0.3)
    [direction] = pairs.directions
    settings = DataSettings(source_lang="en", target_lang="zh", placeholder_rate=0.3, noise_rate=0.9)
    augmentations = {direction: Augmentation.for_direction(direction, pairs, settings)}
    whole = TrainingBatches(pairs, augmentations, 16_384, 1)[0]
    built, apply = [], Augmentation.apply
    monkeypatch.setattr(
        Augmentation, "apply", lambda self, sources, *rest: built.extend(sources) or apply(self, sources, *rest)
    )
    shares = [TrainingBatches(pairs, augmentations, 16_384, 1, rank, 4)[0] for rank in range(4)]
    assert pairs_in(shares, pairs.vocabulary) == pairs_in([whole], pairs.vocabulary) and len(built) == 240
    assert {share["update_tokens"] for share in shares} == {whole["update_tokens"]}
