"""Held-out splits of whole documents."""

import json

import pytest
from support import corpus_report, read_lines, write_lines
from three_languages import sentences, write_table

from transloom.common.errors import InputError
from transloom.corpus.mixture import load_mixture
from transloom.corpus.settings import MixtureSettings

LANGUAGES = ("smn", "hsb")
NUMBER_OF_SENTENCE = {row["smn"]: number for number, row in enumerate(sentences())}


def documents_of_splits(corpus, size, **settings):
    """Document N has the sentences from N * size on."""
    names = list(map(str, corpus)) if isinstance(corpus, list) else str(corpus)
    mixture = load_mixture(MixtureSettings(corpus=names, source_lang="smn", target_lang="hsb", **settings))
    [splits] = mixture.corpora.values()
    return [{NUMBER_OF_SENTENCE[text] // size for text in split.texts()[0]} for split in splits.values()]


def are_apart(splits):
    return all(splits) and sum(map(len, splits)) == len(set.union(*splits))


def write_files(folder, count, size, name="game{}.tsv"):
    for number in range(count):
        write_table(folder / name.format(number), LANGUAGES, slice(number * size, (number + 1) * size))
    return folder


def write_one_table(path, count, size):
    rows = [
        f"{row['smn']},{row['hsb']},game {number // size}" for number, row in enumerate(sentences()[: count * size])
    ]
    return write_lines(path, ["smn,hsb,Game", *rows])


@pytest.mark.parametrize(("count", "held_out"), [(20, 1), (60, 3)])
def test_twenty_files_or_more_are_held_out_whole(count, held_out, tmp_path):
    splits = documents_of_splits(write_files(tmp_path, count, 30), 30)
    assert are_apart(splits) and [len(split) for split in splits] == [count - 2 * held_out, held_out, held_out]


@pytest.mark.parametrize(
    ("count", "name"),
    [(19, "game{}.tsv"), (30, "train-{:05}-of-00030.tsv"), (30, "part_{}.tsv"), (30, "shard{:02}.tsv")],
)
def test_a_few_files_and_shards_are_no_documents(count, name, tmp_path):
    train, validation, test = documents_of_splits(write_files(tmp_path, count, 30, name), 30)
    assert len(train) == count and len(validation) > 5 and len(test) > 5


def test_a_sentence_that_other_documents_have_too_is_not_held_out(tmp_path):
    for number, path in enumerate(write_files(tmp_path, 40, 30).iterdir()):
        write_lines(path, [*read_lines(path), f"Kata {number}.\tHoho {number}."])
    mixture = load_mixture(MixtureSettings(corpus=str(tmp_path), source_lang="smn", target_lang="hsb"))
    counts = [
        sum("Kata " in text and text[5].isdigit() for text in split.texts()[0])
        for split in mixture.corpora[LANGUAGES].values()
    ]
    assert counts == [36, 0, 0]


def test_files_that_do_not_fit_get_a_warning_and_a_cut_of_sentences(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr("transloom.corpus.mixture.MAX_CUT_PAIRS", 20)
    monkeypatch.setattr("transloom.corpus.mixture.MIN_CUT_PAIRS", 20)
    train, _, test = documents_of_splits(write_files(tmp_path, 20, 30), 30)
    assert len(train) == 20 and len(test) > 5 and "No documents fit" in caplog.text


@pytest.mark.parametrize(("count", "size"), [(100, 10), (4, 200)])
def test_a_column_groups_the_pairs_however_large_its_groups(count, size, tmp_path):
    assert are_apart(documents_of_splits(write_one_table(tmp_path / "c.csv", count, size), size, split_by="game"))


def test_a_column_that_cannot_group_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"No training pair .* has a value .* have: 'Game'"):
        documents_of_splits(write_one_table(tmp_path / "c.csv", 9, 10), 10, split_by="gmae")
    with pytest.raises(InputError, match="too few of its values"):
        documents_of_splits(write_one_table(tmp_path / "d.csv", 2, 100), 100, split_by="Game")


def test_the_cleaned_corpus_keeps_its_columns_and_its_files(tmp_path):
    table, files = write_one_table(tmp_path / "c.csv", 40, 10), write_files(tmp_path / "files", 40, 10)
    corpus_report(table, "--output", tmp_path / "table.jsonl", languages=LANGUAGES)
    corpus_report(files, "--output", tmp_path / "files.jsonl", languages=LANGUAGES)
    assert json.loads(read_lines(tmp_path / "table.jsonl")[0])["Game"] == "game 0"
    expected = documents_of_splits(files, 10)
    assert are_apart(expected) and documents_of_splits(tmp_path / "files.jsonl", 10) == expected
    assert documents_of_splits(tmp_path / "table.jsonl", 10, split_by="Game") == expected


def test_documents_are_found_however_the_files_are_given(tmp_path):
    files = sorted(write_files(tmp_path / "files", 40, 10).iterdir())
    assert documents_of_splits(files, 10) == documents_of_splits(tmp_path / "files", 10)
    table = write_one_table(tmp_path / "c.csv", 40, 10)
    write_lines(table, ["smn,hsb,Document", *read_lines(table)[1:]])
    assert are_apart(documents_of_splits([write_table(tmp_path / "plain.tsv", LANGUAGES, slice(400, 420)), table], 10))
