"""A corpus that is known to be broken is repaired or refused, and a good one is left as it is."""

import json
import random
from itertools import pairwise
from typing import get_args

import openpyxl
import pytest
from support import corpus_report, read_lines, read_pairs, real_corpus, refusal, transloom, write_lines

from transloom import Translator
from transloom.corpus.settings import Guard, GuardError
from transloom.corpus.toy import toy_corpus

EN_ZH, EN_DE = ("en", "zh"), ("en", "de")
CORPORA = ["toy", "multi30k", "tatoeba"]


def pairs_of(name):
    if name == "toy":
        return toy_corpus()["train"][:1000], EN_ZH
    if name == "multi30k":
        sides = [read_lines(real_corpus(f"multi30k/train.{lang}"))[:1000] for lang in EN_DE]
        return list(zip(*sides, strict=True)), EN_DE
    return [tuple(line.split("\t")[:2]) for line in read_lines(real_corpus("tatoeba-en-zh/test.tsv"))], EN_ZH


def written(pairs, folder, name="c.tsv", separator="\t"):
    return write_lines(folder / name, map(separator.join, pairs))


def refused(corpus, guard, *flags, languages=EN_DE):
    """Returns the message, once it has checked that the switch which the message names does turn the guard off."""
    command = ["corpus", corpus, "--source_lang", languages[0], "--target_lang", languages[1], *flags]
    message = refusal(*command)
    assert f"--disable_rules {guard}" in message
    transloom(*command, "--disable_rules", f"{guard},wrong_language")
    return message


@pytest.mark.slow
@pytest.mark.parametrize("name", CORPORA)
@pytest.mark.parametrize(("first", "last"), [(1, 1000), (401, 450)])
def test_swapped_pairs_are_turned_round(name, first, last, tmp_path):
    pairs, languages = pairs_of(name)
    file = written([pair[::-1] if first <= line <= last else pair for line, pair in enumerate(pairs, 1)], tmp_path)
    assert read_pairs(file, target_lang=languages[1]) == pairs
    report = corpus_report(file, "--disable_rules", "entities", languages=languages)
    assert report["repaired"] == {"swapped": last - first + 1} and f"lines {first} to {last}" in report["warnings"][0]
    unguarded = corpus_report(file, "--disable_rules", "entities,swapped,wrong_language", languages=languages)
    assert not unguarded["repaired"]


@pytest.mark.slow
def test_scattered_swapped_pairs_are_turned_round(tmp_path):
    pairs, _ = pairs_of("multi30k")
    rng = random.Random(0)
    found = read_pairs(written([pair[::-1] if rng.random() < 0.3 else pair for pair in pairs], tmp_path))
    assert sum(one == other for one, other in zip(found, pairs, strict=True)) >= 995


@pytest.mark.slow
def test_columns_that_the_user_named_are_never_turned_round(tmp_path):
    file = written([pair[::-1] for pair in pairs_of("toy")[0]], tmp_path)
    assert "swapped" in refused(file, "swapped", "--source_column", 1, "--target_column", 2, languages=EN_ZH)
    assert not corpus_report(file, "--source_column", 2, "--target_column", 1, languages=EN_ZH)["repaired"]


def test_a_refusal_carries_its_guard_and_its_finding(tmp_path):
    with pytest.raises(GuardError) as raised:
        read_pairs(written([("Hello.", "你好。")], tmp_path), target_lang="cn")
    error = raised.value
    assert error.guard == "wrong_language" and "Did you mean zh?" in error.finding
    assert str(error) == f"{error.finding}\nTo go on as it is, give data.disable_rules=['wrong_language']."


def test_a_model_from_a_backwards_file_translates_the_way_that_it_says(tiny_fit, tmp_path):
    file = written([pair[::-1] for pair in pairs_of("toy")[0][:200]], tmp_path)
    shown = transloom(*tiny_fit, "--data.corpus", file, "--trainer.max_steps", 1, "--run_dir", tmp_path / "run").err
    assert "Repaired 200 swapped" in shown
    assert all(json.loads(line)["source"].isascii() for line in read_lines(tmp_path / "run/splits/test.jsonl"))


def test_a_side_in_another_language_is_refused(tmp_path):
    rows = [(f"There are {n} children in the garden.", f"Il y a {n} enfants dans le jardin.") for n in range(30)]
    file = written(rows, tmp_path)
    assert "the target reads as fr, not as de" in refused(file, "wrong_language")
    for languages in [("en", "fr"), ("en", "hsb"), ("question", "answer"), ("qa", "xx")]:
        assert corpus_report(file, languages=languages)["kept"] == 30


@pytest.mark.slow
@pytest.mark.parametrize("wrong", ["fr", "nl", "sv"])
def test_german_is_not_taken_for_a_neighbour(wrong, tmp_path):
    assert "reads as de" in refused(
        written(pairs_of("multi30k")[0], tmp_path), "wrong_language", languages=("en", wrong)
    )


def test_a_countrys_code_is_refused_with_its_language(tiny_fit, tmp_path):
    message = refusal(*tiny_fit, "--data.target_lang", "cn", "--run_dir", tmp_path / "run")
    assert "--data.target_lang zh --data.target_column cn" in message
    assert "--data.disable_rules [wrong_language]" in message
    write_lines(tmp_path / "c.en", ["Hello."])
    write_lines(tmp_path / "c.cn", ["你好。"])
    assert "--target_lang zh --target_column cn" in refused(tmp_path / "c", "wrong_language", languages=("en", "cn"))
    assert read_pairs(tmp_path / "c", target_lang="zh", target_column="cn") == [("Hello.", "你好。")]


def slipped(name, first, last, lines=1):
    pairs, languages = pairs_of(name)
    sources, targets = map(list, zip(*pairs, strict=True))
    for _ in range(lines):
        targets.insert(last - 1, targets.pop(first - 1))
    return list(zip(sources, targets, strict=True)), languages


@pytest.mark.parametrize("name", CORPORA)
@pytest.mark.parametrize(("last", "lines"), [(800, 1), (1000, 1), (1000, 7), (980, 14)])
def test_a_long_slip_is_refused_with_its_lines(name, last, lines, tmp_path):
    pairs, languages = slipped(name, 600, last, lines)
    message = refused(written(pairs, tmp_path), "slipped", languages=languages)
    found_first, _, found_last = message.partition("lines ")[2].partition(":")[0].split()
    assert (int(found_first), int(found_last)) == pytest.approx((600, last), abs=15)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["toy", "multi30k"])
def test_a_short_slip_is_dropped(name, tmp_path):
    pairs, languages = slipped(name, 600, 640)
    kept = [pair for pair in read_pairs(written(pairs, tmp_path), target_lang=languages[1]) if pair[1]]
    assert set(kept) <= set(pairs_of(name)[0]) and len(kept) >= 930


@pytest.mark.slow
@pytest.mark.parametrize("name", CORPORA)
@pytest.mark.parametrize("order", ["in turn", "sorted"])
def test_good_rows_in_any_order_of_length_are_no_slip(name, order, tmp_path):
    pairs, languages = pairs_of(name)
    pairs.sort(key=lambda pair: len(pair[0]))
    if order == "in turn":
        pairs = [pair for two in zip(pairs[:500], pairs[500:], strict=True) for pair in two]
    assert read_pairs(written(pairs, tmp_path), target_lang=languages[1]) == pairs


@pytest.mark.slow
def test_a_dialogue_whose_reply_is_the_next_prompt_is_no_slip(tmp_path):
    lines = [source for source, _ in pairs_of("toy")[0]]
    file = written(pairwise(lines), tmp_path)
    for languages in [("en", "en"), ("prompt", "reply")]:
        assert "slipped" not in corpus_report(file, languages=languages)["dropped"]


def test_a_row_cut_at_an_unquoted_comma_is_dropped(tmp_path):
    file = write_lines(tmp_path / "c.csv", ["en,de", "Good.,Gut.", "Yes, please.,Ja, bitte."])
    report = corpus_report(file)
    assert report["dropped"] == {"ragged": 1} and report["examples"]["ragged"][0]["line"] == 3
    assert corpus_report(file, "--disable_rules", "ragged")["kept"] == 2


@pytest.mark.parametrize("header", [[EN_DE], []])
@pytest.mark.parametrize("every", [4, 1])
def test_many_ragged_rows_are_refused(header, every, tmp_path):
    rows = [(f"Dog {n}", f"Hund {n}") if n % every or n < 3 else (f"Yes, {n}", f"Ja, {n}") for n in range(100)]
    assert "more cells" in refused(written(header + rows, tmp_path, "c.csv", ","), "ragged")


@pytest.mark.parametrize(
    ("language", "traditional", "expected", "count"),
    [
        ("zh", 4, "说话", 4),
        ("zh", 6, "說話", 4),
        ("zh-Hans", 10, "说话", 10),
        ("zh-TW", 4, "說話", 6),
        ("zh", 10, "說話", 0),
    ],
)
def test_chinese_comes_in_the_named_script_or_else_the_commoner(language, traditional, expected, count, tmp_path):
    file = written([(f"Speak {n}", f"{'說話' if n < traditional else '说话'}{n}") for n in range(10)], tmp_path)
    assert [target for _, target in read_pairs(file, target_lang=language)] == [f"{expected}{n}" for n in range(10)]
    assert corpus_report(file, languages=("en", language))["repaired"].get("mixed_script", 0) == count
    assert not corpus_report(file, "--disable_rules", "mixed_script", languages=("en", language))["repaired"]


def test_a_sentence_in_both_scripts_is_converted_and_a_traditional_one_is_not_respelled(tmp_path):
    file = written([("Hard to say", "這個问题很难说"), ("In Taipei", "他們在台北")], tmp_path)
    assert [target for _, target in read_pairs(file, target_lang="zh-Hant")] == ["這個問題很難說", "他們在台北"]


def test_a_test_split_gets_the_script_of_the_training_pairs(tmp_path):
    written([("Speak", "说话")], tmp_path, "train.tsv")
    written([("Study", "學習")], tmp_path, "test.tsv")
    assert corpus_report(tmp_path, languages=EN_ZH)["repaired"] == {"mixed_script": 1}


def folder_of(names, folder):
    for name in names.split():
        written([(f"the {name}", f"das {name}")], folder, f"{name}.tsv")
    return folder


@pytest.mark.parametrize(
    ("names", "splits"),
    [
        ("manual unit-test-guide dev-guide", {"train": 3}),
        ("training-manual user-manual faq", {"train": 3}),
        ("manual website safety-training", {"train": 3}),
        ("blood-test", {"train": 1}),
        ("train_clean test_clean", {"train": 1, "test": 1}),
        ("train medical-test", {"train": 1, "test": 1}),
        ("news news-test_en-de dev2010", {"train": 1, "validation": 1, "test": 1}),
        ("news test_2016_flickr", {"train": 1, "test": 1}),
    ],
)
def test_only_names_that_mean_a_split_make_one(names, splits, tmp_path):
    assert corpus_report(folder_of(names, tmp_path))["splits"] == splits


@pytest.mark.parametrize(
    ("names", "named"),
    [
        ("manual blood-test", "blood-test"),
        ("manual web-dev", "web-dev"),
        ("safety-training blood-test", "blood-test"),
        ("train test extra", "extra"),
        ("train extra", "extra"),
    ],
)
def test_a_name_that_would_keep_pairs_from_training_is_refused(names, named, tmp_path):
    assert f"{named}.tsv" in refused(folder_of(names, tmp_path), "left_out")


def test_a_doubtful_file_may_be_named_for_what_it_is(tmp_path):
    folder = folder_of("manual blood-test", tmp_path / "a")
    assert corpus_report(folder, "--test", folder / "blood-test.tsv")["splits"] == {"train": 1, "test": 1}
    folder = folder_of("train extra", tmp_path / "b")
    assert len(read_pairs([folder, folder / "extra.tsv"])) == 2


@pytest.mark.slow
def test_a_held_out_split_larger_than_training_is_refused(tmp_path):
    pairs, _ = pairs_of("toy")
    written(pairs[:10], tmp_path, "train.tsv")
    written(pairs[10:200], tmp_path, "blood-test.tsv")
    assert "190 pairs where training has 10" in refused(tmp_path, "left_out", languages=EN_ZH)


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title == "Hidden" else "visible"
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_all_that_is_passed_over_is_listed(tmp_path):
    names = ["_posts", "notice.en", "app.ts", "app.mo", "c.tsv.bz2", "README.md"]
    for name in ["_posts/blog.tsv", *names[1:]]:
        write_lines(tmp_path / name, ["one\teins"])
    workbook(tmp_path / "c.xlsx", Pairs=[EN_DE, ["two", "zwei"]], Notes=[["by", "me"]], Hidden=[EN_DE, ["a", "b"]])
    report = corpus_report(tmp_path)
    listed = {name.removeprefix(f"{tmp_path}/") for name in report["passed_over"]}
    assert report["kept"] == 1 and listed == {*names, "c.xlsx (sheet Notes)", "c.xlsx (sheet Hidden)"}
    assert all(name in "".join(report["warnings"]) for name in ("_posts", "c.tsv.bz2", "Hidden"))
    text = transloom("corpus", tmp_path, "--source_lang", "en", "--target_lang", "de").out
    assert all(name in text for name in listed)


def test_a_long_sheet_without_a_header_is_not_left_out(tmp_path):
    rows = [[f"dog {n}", f"Hund {n}"] for n in range(40)]
    assert "sheet More" in refused(workbook(tmp_path / "c.xlsx", Pairs=[EN_DE, ["two", "zwei"]], More=rows), "left_out")


@pytest.mark.parametrize("suffix", ["xlsx", "csv"])
def test_a_spreadsheets_error_is_an_empty_cell(suffix, trained, tmp_path):
    rows = [EN_ZH, ("Bob", "#N/A"), ("#REF!", "你"), ("Tom", "小汤")]
    file = workbook(tmp_path / "c.xlsx", Terms=rows) if suffix == "xlsx" else written(rows, tmp_path, "c.csv", ",")
    assert corpus_report(file, languages=EN_ZH)["dropped"] == {"empty": 2}
    assert ("Bob", "#N/A") in read_pairs(file, target_lang="zh", disable_rules=["error_cell"])
    bob, tom = Translator.from_pretrained(trained.model, glossary=file).translate(["Bob is smart.", "Tom is smart."])
    assert "#" not in bob and "小汤" in tom


def test_an_error_that_was_copied_from_a_spreadsheet_is_empty_too(tmp_path):
    write_lines(tmp_path / "c.en", ["dog"])
    for file in (
        write_lines(tmp_path / "c.de", ["#N/A"]),
        write_lines(tmp_path / "c.jsonl", ['{"en": "dog", "de": "#N/A"}']),
    ):
        assert read_pairs(file) == [("dog", "")]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "languages"),
    [
        ("multi30k", EN_DE), ("multi30k-tokenized", EN_DE), ("tatoeba-en-zh", ("en", "zh-Hans")), ("ntrex", EN_ZH),
        ("python-docs.en-zh.tsv.gz", EN_ZH), ("formats/tico19.en-zh.tmx", EN_ZH), ("formats/symfony.zh_CN.xlf", EN_ZH),
        ("formats/tico19-terms-google.csv", EN_ZH), ("formats/dgt-utf16.tmx", ("cs", "sk")),
        ("sorbian/de-hsb", ("de", "hsb")), ("sorbian/de-dsb", ("dsb", "de")), ("sorbian/dsb-hsb", ("dsb", "hsb")),
    ],
)  # fmt: skip
def test_no_guard_touches_a_clean_corpus(name, languages):
    report = corpus_report(real_corpus(name), languages=languages)
    assert not report["warnings"] and {*report["repaired"], *report["dropped"]}.isdisjoint(get_args(Guard))
