import random
import re

import pytest
from support import corpus_report, write_lines

from transloom.data.corpus import load_corpus
from transloom.data.settings import CorpusSettings
from transloom.text.errors import InputError


def word(rng):
    return "".join(rng.choices("abcdefghij", k=8))


def near_copies(seed, count):
    """Pairs that often repeat a source or a target, under another case, number, mark or tag."""
    rng = random.Random(seed)
    sources, targets = ([word(rng) for _ in range(2 * count)] for _ in range(2))
    disguises = ["{}", "{}!", "{} 12", "<1>{}</1>", "<b>{}</b>…", "“{}” 7."]

    def disguised(texts):
        return rng.choice(disguises).format(rng.choice([str.lower, str.upper])(rng.choice(texts)))

    return [f"{disguised(sources)}\t{disguised(targets)}" for _ in range(count)]


def splits_of(lines, folder, **settings):
    file = write_lines(folder / "c.tsv", lines)
    corpus = load_corpus(str(file), CorpusSettings(source_lang="en", target_lang="de", **settings))
    return {name: sorted(zip(*split.texts(), strict=True)) for name, split in corpus.items()}


@pytest.mark.parametrize("seed", range(3))
def test_cut_splits_share_no_sentence_or_near_copy(seed, tmp_path):
    lines = near_copies(seed, 1000)
    splits = splits_of(lines, tmp_path)
    cores = [set(re.findall("[a-j]{8}", str(pairs).lower())) for pairs in splits.values()]
    assert len(set.union(*cores)) == sum(map(len, cores))
    assert sorted("\t".join(pair) for pairs in splits.values() for pair in pairs) == sorted(set(lines))
    assert 40 <= len(splits["validation"]) <= 50 and 40 <= len(splits["test"]) <= 50


def test_cuts_and_samples_follow_the_seed_and_not_the_row_order(tmp_path):
    lines = near_copies(0, 500)
    splits = splits_of(lines, tmp_path, max_pairs=100)
    assert len(splits["train"]) == 100
    assert splits_of(lines[::-1], tmp_path, max_pairs=100) == splits
    assert splits_of(lines, tmp_path)["test"] == splits["test"]
    other = splits_of(lines, tmp_path, max_pairs=100, split_seed=1)
    assert all(other[name] != splits[name] for name in splits)


def test_a_cut_has_at_most_2000_pairs(tmp_path):
    rng = random.Random(0)
    splits = splits_of([f"{word(rng)}\t{word(rng)}" for _ in range(42_000)], tmp_path)
    assert [len(pairs) for pairs in splits.values()] == [38_000, 2000, 2000]


def test_a_cut_split_avoids_a_supplied_one(tmp_path):
    lines = near_copies(0, 300)
    supplied = write_lines(tmp_path / "held.tsv", lines[:150])
    splits = splits_of(lines, tmp_path, test=str(supplied))
    assert splits["validation"] and not set(splits["validation"]) & set(splits["test"])


def test_overlap_with_supplied_splits_is_reported_and_removed_on_request(tmp_path):
    write_lines(tmp_path / "train.tsv", ["A cat.\tEine Katze.", "A dog!\tEin Köter.", "A hound.\tein Hund"])
    write_lines(tmp_path / "test.tsv", ["A dog.\tEin Hund."])
    report = corpus_report(tmp_path)
    assert (report["overlap"], report["splits"]["train"]) == ({"test": 2}, 3)
    assert "train.tsv, line 2" in report["warnings"][0]
    report = corpus_report(tmp_path, "--remove_overlap")
    assert (report["dropped"], report["warnings"]) == ({"overlap": 2}, [])


def test_too_few_pairs_to_cut_are_refused(tmp_path):
    with pytest.raises(InputError, match="Cannot cut validation and test pairs from 2"):
        splits_of(["one\teins", "two\tzwei"], tmp_path)
