import random
import re

import pytest
from support import corpus_report, read_lines, read_pairs, refusal, write_lines

from transloom.common.errors import InputError
from transloom.corpus.mixture import load_mixture
from transloom.corpus.settings import MixtureSettings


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
    mixture = load_mixture(MixtureSettings(corpus=str(file), source_lang="en", target_lang="de", **settings))
    [corpus] = mixture.corpora.values()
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
    splits = splits_of(lines, tmp_path, test=str(supplied), remove_overlap=False)
    assert splits["validation"] and not set(splits["validation"]) & set(splits["test"])


@pytest.fixture
def overlapping(tmp_path):
    rng = random.Random(0)
    others = [f"{word(rng)}\t{word(rng)}" for _ in range(8)]
    write_lines(tmp_path / "c" / "train.tsv", [*others, "A dog!\tEin Köter.", "A hound.\tein Hund"])
    write_lines(tmp_path / "c" / "test.tsv", ["A dog.\tEin Hund."])
    return tmp_path / "c"


def test_overlap_with_supplied_splits_is_removed_unless_switched_off(overlapping):
    for flags in ([], ["--remove_overlap"]):
        report = corpus_report(overlapping, *flags)
        assert (report["dropped"], report["warnings"]) == ({"overlap": 2}, [])
    report = corpus_report(overlapping, "--remove_overlap", "false")
    assert (report["overlap"], report["splits"]["train"]) == ({"test": 2}, 10)
    assert "train.tsv, line 9" in report["warnings"][0]


def test_overlap_of_more_than_a_fifth_is_refused(overlapping):
    write_lines(overlapping / "train2.tsv", ["a DOG\tEin Wauwau."])
    message = refusal("corpus", overlapping, "--source_lang", "en", "--target_lang", "de")
    assert "3 of the 11" in message and "--remove_overlap false" in message


def test_the_written_corpus_keeps_its_splits_apart(overlapping, tmp_path):
    corpus_report(overlapping, "--output", tmp_path / "out" / "clean.jsonl")
    assert len(read_lines(tmp_path / "out" / "clean.jsonl")) == 8
    assert read_pairs(tmp_path / "out", "test") == [("A dog.", "Ein Hund.")]
    assert corpus_report(tmp_path / "out")["splits"] == {"train": 8, "test": 1}


def test_too_few_pairs_to_cut_are_refused(tmp_path):
    with pytest.raises(InputError, match="Cannot cut validation and test pairs from 2"):
        splits_of(["one\teins", "two\tzwei"], tmp_path)
