import json

import pytest
from support import corpus_report, read_lines, refusal, shared_data, transloom, write_lines

from transloom.data.grammar import toy_corpus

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
}


@pytest.fixture
def dirty(tmp_path):
    return write_lines(tmp_path / "dirty.tsv", [*GOOD, *BAD.values()])


def test_each_rule_drops_its_pair_and_says_where(dirty, tmp_path):
    report = corpus_report(dirty, "--output", tmp_path / "clean.jsonl", languages=EN_ZH)
    assert report["dropped"] == dict.fromkeys(BAD, 1)
    assert [report["examples"][rule][0]["line"] for rule in BAD] == [4, 5, 6, 7, 8, 9]
    assert [json.loads(line) for line in read_lines(tmp_path / "clean.jsonl")] == [
        {"translation": dict(zip(EN_ZH, line.split("\t"), strict=True))} for line in GOOD
    ]
    text = transloom("corpus", dirty, "--source_lang", "en", "--target_lang", "zh").out
    assert "Read 9 pairs, kept 3" in text and "dirty.tsv, line 9" in text and "Доброе утро." in text and "###" in text


@pytest.mark.parametrize("rule", BAD)
def test_each_rule_can_be_turned_off(dirty, rule):
    assert set(corpus_report(dirty, "--disable_rules", rule, languages=EN_ZH)["dropped"]) == set(BAD) - {rule}


@pytest.mark.parametrize("task", [("article", "headline"), ("en", "en")])
def test_rules_about_languages_are_off_for_other_tasks(dirty, task):
    assert set(corpus_report(dirty, languages=task)["dropped"]) == {"empty", "duplicate", "too_long"}


def test_rules_leave_validation_and_test_pairs_alone(dirty, tmp_path):
    train = write_lines(tmp_path / "other.tsv", ["Bye.\t再见。"])
    report = corpus_report(train, "--validation", dirty, "--test", dirty, languages=EN_ZH)
    assert report["splits"] == {"train": 1, "validation": 9, "test": 9}


@pytest.mark.parametrize(
    ("script", "expected"), [("simplified", ["我们学习。", "他说话。"]), ("traditional", ["我們學習。", "他說話。"])]
)
def test_mixed_chinese_scripts_get_a_warning_until_converted(script, expected, tmp_path):
    file = write_lines(tmp_path / "c.tsv", ["We study.\t我們學習。", "He speaks.\t他说话。"])
    assert "50% of sentences are traditional" in corpus_report(file, languages=EN_ZH)["warnings"][0]
    report = corpus_report(file, "--chinese_script", script, "--output", tmp_path / "out.jsonl", languages=EN_ZH)
    assert report["warnings"] == []
    assert [json.loads(line)["translation"]["zh"] for line in read_lines(tmp_path / "out.jsonl")] == expected


def pairs_of(name):
    if name == "toy":
        return toy_corpus()["train"][:1000], EN_ZH
    if name == "multi30k":
        sides = [read_lines(shared_data(f"multi30k/train.{lang}"))[:1000] for lang in ("en", "de")]
        return list(zip(*sides, strict=True)), ("en", "de")
    return [line.split("\t")[:2] for line in read_lines(shared_data("tatoeba-en-zh/test.tsv"))], EN_ZH


def warnings_for(pairs, languages, folder):
    for lang, side in zip(languages, zip(*pairs, strict=True), strict=True):
        write_lines(folder / f"c.{lang}", side)
    return corpus_report(folder / "c", languages=languages)["warnings"]


@pytest.mark.parametrize("name", ["toy", "multi30k", "tatoeba"])
@pytest.mark.parametrize(("first", "last"), [(1, 1000), (401, 450)])
def test_swapped_sides_get_a_warning_that_says_where(name, first, last, tmp_path):
    pairs, languages = pairs_of(name)
    pairs[first - 1 : last] = [pair[::-1] for pair in pairs[first - 1 : last]]
    [warning] = warnings_for(pairs, languages, tmp_path)
    assert "swapped" in warning and f"lines {first} to {last}" in warning


@pytest.mark.parametrize("name", ["toy", "multi30k", "tatoeba"])
def test_a_slipped_line_gets_a_warning_that_says_where(name, tmp_path):
    pairs, languages = pairs_of(name)
    assert warnings_for(pairs, languages, tmp_path) == []
    sources, targets = map(list, zip(*pairs, strict=True))
    targets.insert(799, targets.pop(599))
    [warning] = warnings_for(zip(sources, targets, strict=True), languages, tmp_path)
    first, _, last = warning.partition("lines ")[2].partition(":")[0].split()
    assert "out of step" in warning and (int(first), int(last)) == pytest.approx((600, 800), abs=15)


def test_a_corpus_read_backwards_names_the_flags_that_turn_it(tiny_fit, tmp_path):
    backwards = [*tiny_fit, "--data.source_lang", "zh", "--data.target_lang", "en", "--run_dir", tmp_path]
    cure = "--data.source_column 2 --data.target_column 1"
    assert cure in refusal(*backwards)
    assert "dropped none" in transloom(*backwards, *cure.split(), "--trainer.max_steps", 1).err
