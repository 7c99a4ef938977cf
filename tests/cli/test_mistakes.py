"""Slips of the hand that must cost nothing."""

import pytest
from support import corpus_report, refusal, transloom, write_lines

LANGUAGES = ["--source_lang", "en", "--target_lang", "zh"]


def test_no_output_replaces_an_input(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    texts = {"c.en": "I love you.", "c.zh": "我爱你。", "more": "我爱你", "f/a.jsonl": '["a", "甲"]'}
    for name, text in texts.items():
        write_lines(tmp_path / name, [text])
    for command in [
        ["corpus", "c", *LANGUAGES, "--output", "c.zh"],
        ["corpus", "f", *LANGUAGES, "--output", "f/a.jsonl"],
        ["evaluate", trained.run, "c", "--output", "./c.zh"],
        ["evaluate", trained.run, "c", "--reference", "more", "--output", "more"],
        ["translate", trained.run, "--input", "c.en", "--output", tmp_path / "c.en"],
    ]:
        assert "would be lost" in refusal(*command)
    assert {name: (tmp_path / name).read_text("utf-8").strip() for name in texts} == texts


@pytest.mark.parametrize("name", ["clean.tsv", "clean.jsonl.gz"])
def test_json_lines_get_no_other_formats_ending(name, tiny_corpus, tmp_path):
    assert ".jsonl" in refusal("corpus", tiny_corpus, *LANGUAGES, "--output", tmp_path / name)


def test_scoring_in_the_wrong_direction_gets_a_warning(trained, tmp_path):
    path = write_lines(tmp_path / "c.tsv", ["我爱你。\tI love you.", "他很聪明。\tHe is very smart."])
    assert "look swapped" in transloom("evaluate", trained.run, path).err
    reverse = ["--source_lang", "zh", "--target_lang", "en"]
    assert "translates en to zh, not zh to en" in transloom("evaluate", trained.run, path, *reverse).err


def test_a_language_that_is_not_the_one_named_gets_a_warning(tmp_path):
    rows = [
        f"There are {n} children playing in the garden.\tIl y a {n} enfants qui jouent dans le jardin."
        for n in range(30)
    ]
    path = write_lines(tmp_path / "c.tsv", rows)
    assert "the target reads as fr, not de" in corpus_report(path)["warnings"][0]
    assert not corpus_report(path, languages=("en", "fr"))["warnings"]
    assert "Chinese is zh" in corpus_report(path, languages=("en", "cn"))["warnings"][0]


def test_score_warns_of_a_wrong_language_and_of_the_same_file_twice(tmp_path):
    path = write_lines(tmp_path / "text", ["我爱你。"])
    warnings = transloom("score", *["--hypothesis", path] * 2, "--reference", path, "--lang", "en").err
    assert "Check --lang" in warnings and "mean nothing" in warnings


def test_rate_leaves_held_out_pairs_out_of_a_new_corpus(trained, tiny_corpus):
    assert transloom("rate", trained.run, tiny_corpus).out.count("\n") == 240


def test_a_models_files_are_all_as_readable_as_each_other(trained):
    assert len({path.stat().st_mode for path in trained.model.iterdir()}) == 1
