import json

import pytest
import xxhash
from support import corpus_report, read_lines, transloom, write_lines

from transloom.corpus.hashes import fold, text_hashes

EN_ZH = ("en", "zh")
GOOD = [
    "Hello.\t你好。",
    "The People's Republic of China was founded in 1949.\t中华人民共和国成立于1949年。",
    "Call os.path.join with two arguments.\t用两个参数调用 os.path.join。",
]
BAD = {
    "empty": "Nothing here\t",
    "duplicate": GOOD[0],
    "copy": "1, 2, 3\t1, 2, 3",
    "too_long": "word " * 500 + "\t" + "词" * 700,
    "length_ratio": "This sentence goes on and on, far beyond what its translation says.\t好",
    "wrong_script": "Good morning.\tДоброе утро.",
    "mojibake": "I donâ€™t know.\t我不知道。",
    "lost_characters": "Good night.\t???? ???",
}


@pytest.fixture
def dirty(tmp_path):
    return write_lines(tmp_path / "dirty.tsv", [*GOOD, *BAD.values()])


def test_each_rule_drops_its_pair_and_says_where(dirty, tmp_path):
    report = corpus_report(dirty, "--output", tmp_path / "clean.jsonl", languages=EN_ZH)
    assert report["dropped"] == dict.fromkeys(BAD, 1)
    assert [report["examples"][rule][0]["line"] for rule in BAD] == [4, 5, 6, 7, 8, 9, 10, 11]
    assert [json.loads(line) for line in read_lines(tmp_path / "clean.jsonl")] == [
        {"translation": dict(zip(EN_ZH, line.split("\t"), strict=True))} for line in GOOD
    ]
    text = transloom("corpus", dirty, "--source_lang", "en", "--target_lang", "zh").out
    assert "Read 11 pairs, kept 3" in text and "dirty.tsv, line 9" in text and "Доброе утро." in text and "###" in text


@pytest.mark.parametrize("rule", BAD)
def test_each_rule_can_be_turned_off(dirty, rule):
    assert set(corpus_report(dirty, "--disable_rules", rule, languages=EN_ZH)["dropped"]) == set(BAD) - {rule}


@pytest.mark.parametrize("task", [("article", "headline"), ("en", "en")])
def test_rules_about_languages_are_off_for_other_tasks(dirty, task):
    assert set(corpus_report(dirty, languages=task)["dropped"]) == {"empty", "duplicate", "too_long"}


def test_rules_leave_validation_and_test_pairs_alone(dirty, tmp_path):
    train = write_lines(tmp_path / "other.tsv", ["Bye.\t再见。"])
    report = corpus_report(train, "--validation", dirty, "--test", dirty, languages=EN_ZH)
    assert report["splits"] == {"train": 1, "validation": 11, "test": 11}


@pytest.mark.parametrize(
    ("script", "expected"), [("simplified", ["我们学习。", "他说话。"]), ("traditional", ["我們學習。", "他說話。"])]
)
def test_chinese_is_converted_to_the_script_that_is_asked_for(script, expected, tmp_path):
    file = write_lines(tmp_path / "c.tsv", ["We study.\t我們學習。", "He speaks.\t他说话。"])
    report = corpus_report(file, "--chinese_script", script, "--output", tmp_path / "out.jsonl", languages=EN_ZH)
    assert report["warnings"] == []
    assert [json.loads(line)["translation"]["zh"] for line in read_lines(tmp_path / "out.jsonl")] == expected


def test_folding_is_as_stored_runs_have_it():
    """Their train_hashes.npy holds hashes of folded sentences."""
    texts = {"<b>Größe</b> 12, ＯＫ!": "grösseok", "我爱你。": "我爱你", "a < b": "ab", "Cafe\u0301": "café", "1.": ""}
    assert {text: fold(text) for text in texts} == texts
    assert text_hashes(["grösseok"]).tolist() == [xxhash.xxh3_64_intdigest("grösseok".encode())]
