"""Which columns, files and sheets are the pairs."""

import datetime
import json
import zipfile

import openpyxl
import pandas
import pytest
from support import corpus_report, read_pairs, refusal, write_lines

from transloom.common.errors import InputError
from transloom.corpus.readers.columns import ColumnChoiceError

HELLO = [("Hello", "你好")]


@pytest.mark.parametrize(
    "header",
    [
        "zh\ten",
        "zh-CN\tEN",
        "zh_Hans\ten_US",
        "Chinese\tEnglish",
        "中文\t英文",
        "Chinese (Simplified)\teng",
        "target\tsource",
    ],
)
def test_columns_are_found_by_language_in_any_spelling(header, tmp_path):
    file = write_lines(tmp_path / "c.tsv", [f"id\t{header}", "1\t你好\tHello"])
    assert read_pairs(file, target_lang="zh") == HELLO


def test_settings_choose_columns_by_name(tmp_path):
    file = write_lines(tmp_path / "c.csv", ["id,question,answer", "1,你好,Hello"])
    assert read_pairs(file, source_column="Answer", target_column="question") == HELLO


def test_settings_choose_columns_by_number(tmp_path):
    file = write_lines(tmp_path / "c.csv", ["1,你好,Hello"])
    assert read_pairs(file, source_column="3", target_column="2") == HELLO


def test_a_csv_may_state_its_delimiter(tmp_path):
    assert read_pairs(write_lines(tmp_path / "c.csv", ["sep=:", "a,b:c,d"])) == [("a,b", "c,d")]


def test_with_no_header_the_first_two_columns_are_the_pair(tmp_path):
    assert read_pairs(write_lines(tmp_path / "c.txt", ["Hello\t你好\tCC-BY"]), target_lang="zh") == HELLO


def test_an_ambiguous_or_missing_language_lists_the_columns(tmp_path):
    file = write_lines(tmp_path / "c.csv", ["en,zh-CN,zh-TW", "Hello,你好,妳好"])
    for language in ("zh", "fr"):
        with pytest.raises(InputError, match="'en', 'zh-CN', 'zh-TW'"):
            read_pairs(file, target_lang=language)
    assert read_pairs(file, target_lang="zh_Hans") == HELLO


def test_a_doubt_about_columns_keeps_its_finding_apart_from_its_advice(tmp_path):
    file = write_lines(tmp_path / "c.csv", ["en,fr", "one,un"])
    with pytest.raises(ColumnChoiceError) as raised:
        read_pairs(file)
    finding = f"{file} has nothing for the target, 'de'. It has: 'en', 'fr'."
    assert raised.value.finding == finding
    message = refusal("corpus", file, "--source_lang", "en", "--target_lang", "de")
    assert message == f"error: {finding} Choose with --target_lang or --target_column.\n"


def test_several_sheets_with_no_header_need_the_columns_chosen(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["one", "eins"])
    book.create_sheet("More").append(["two", "zwei"])
    book.save(tmp_path / "c.xlsx")
    with pytest.raises(ColumnChoiceError, match="has the sheets 'Sheet', 'More'"):
        read_pairs(tmp_path / "c.xlsx")
    pairs = read_pairs(tmp_path / "c.xlsx", source_column="1", target_column="2")
    assert sorted(pairs) == [("one", "eins"), ("two", "zwei")]


def test_stray_quotes_in_a_tsv_are_text(tmp_path):
    pairs = [('"Stop', "Halt"), ("he said", 'sagte er"'), ('"Go"', '"Los"'), ('a 5" nail', "Nagel")]
    assert read_pairs(write_lines(tmp_path / "c.tsv", map("\t".join, pairs))) == pairs


def test_an_unclosed_quote_in_a_csv_names_its_line(tmp_path):
    with pytest.raises(InputError, match=r"c\.csv, line 3"):
        read_pairs(write_lines(tmp_path / "c.csv", ["en,de", "a,b", '"Stop,Halt', "c,d"]))


def test_a_workbooks_numbers_and_dates_read_as_they_are_shown(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes for translators"])
    sheet = book.create_sheet("Terms")
    for row in [["Glossary"], [], ["en", "de"], [7, 42], [datetime.date(2020, 1, 1), 2.5]]:
        sheet.append(row)
    sheet["A4"].number_format = "000"
    book.save(tmp_path / "c.xlsx")
    assert read_pairs(tmp_path / "c.xlsx") == [("007", "42"), ("2020-01-01", "2.5")]


def test_several_files_join_as_a_list_or_a_folder(tmp_path):
    files = [
        write_lines(tmp_path / "a.tsv", ["one\teins"]),
        write_lines(tmp_path / "more" / "b.jsonl", ['{"translation": {"en": "two", "de": "zwei"}}']),
    ]
    write_lines(tmp_path / "README.txt", ["About this corpus"])
    assert read_pairs(files) == read_pairs(tmp_path) == [("one", "eins"), ("two", "zwei")]


def test_any_text_to_text_pairs_by_prefix(tmp_path):
    write_lines(tmp_path / "train.question", ["2 + 2"])
    write_lines(tmp_path / "train.answer", ["4"])
    assert read_pairs(tmp_path / "train", source_lang="question", target_lang="answer") == [("2 + 2", "4")]


def test_aligned_files_of_unequal_length_are_refused_with_both_counts(tmp_path):
    write_lines(tmp_path / "c.en", "abcde")
    write_lines(tmp_path / "c.de", "abc")
    with pytest.raises(InputError, match=r"c\.en has 5 and .*c\.de has 3"):
        read_pairs(tmp_path / "c")


def test_one_column_is_refused_even_if_a_sentence_holds_a_separator(tmp_path):
    path = write_lines(tmp_path / "c.csv", ["Deutsch", "Hallo.", "Guten Morgen; gut geschlafen?", "Danke."])
    with pytest.raises(InputError, match="one column"):
        read_pairs(path)


@pytest.mark.parametrize(
    "header", ["key,de_text,en_text", "id,sentence_de,sentence_en", "#,Target (German),English text"]
)
def test_a_language_is_found_beside_a_word_like_text(header, tmp_path):
    assert read_pairs(write_lines(tmp_path / "c.csv", [header, "a1,eins,one"])) == [("one", "eins")]


def test_a_column_of_keys_is_not_taken_for_the_source(tmp_path):
    path = write_lines(tmp_path / "c.csv", ["key,before,after", "menu.open,Open,Öffnen", "menu_close,Close,Schließen"])
    with pytest.raises(ColumnChoiceError, match="a number or a key"):
        read_pairs(path)


def test_a_pair_that_looks_like_a_header_loses_nothing(tmp_path):
    pairs = [(word, word.upper()) for word in ("one", "two", "three", "four")]
    pairs += [("English", "Deutsch"), ("no", "nein")]
    path = write_lines(tmp_path / "c.tsv", map("\t".join, pairs))
    with pytest.raises(ColumnChoiceError, match="line 5 may be a header"):
        read_pairs(path)
    assert read_pairs(path, source_column="1", target_column="2") == pairs


def test_records_may_respell_a_language_partway(tmp_path):
    rows = ['{"en": "a", "zh": "甲"}', '{"en": "b", "zh-CN": "乙"}']
    assert read_pairs(write_lines(tmp_path / "c.jsonl", rows), target_lang="zh") == [("a", "甲"), ("b", "乙")]


@pytest.mark.parametrize(
    ("header", "settings"),
    [
        ("source,english,german", {"source_column": "englsh"}),
        ("source,english,german", {"source_column": "9"}),
        ("source,en-US,en-GB,de", {}),
        ("Category,English,Translated German", {}),
        ("context,question,answer", {"source_lang": "question", "target_lang": "anwser"}),
        ("id,English,Indonesian", {"target_lang": "id"}),
        ("id,source,target", {"target_lang": "id"}),
        ("No.,English,Norwegian", {"target_lang": "no"}),
    ],
)
def test_a_header_that_leaves_a_side_in_doubt_is_refused_with_its_columns(header, settings, tmp_path):
    file = write_lines(tmp_path / "c.csv", [header, ",".join("abcd"[: header.count(",") + 1])])
    with pytest.raises(ColumnChoiceError, match=", ".join(map(repr, header.split(",")))):
        read_pairs(file, **settings)


@pytest.mark.parametrize(
    ("header", "settings"),
    [
        ("en,id", {"target_lang": "id"}),
        ("Sentence,Translation", {}),
        ("English,German", {"source_column": "1", "target_column": "2"}),
    ],
)
def test_a_header_is_no_pair(header, settings, tmp_path):
    assert read_pairs(write_lines(tmp_path / "c.csv", [header, "a,b"]), **settings) == [("a", "b")]


@pytest.mark.parametrize("row", ["en,de,{0},{1}", "{0},{1},EN,DE", "de,en,{1},{0}", "en,{0},de,{1}"])
def test_rows_of_two_texts_and_their_languages_need_no_header(row, tmp_path):
    pairs = [("one", "eins"), ("two", "zwei")]
    assert read_pairs(write_lines(tmp_path / "c.csv", [row.format(*pair) for pair in pairs])) == pairs


def test_wider_rows_that_each_state_the_languages_need_the_columns_chosen(tmp_path):
    file = write_lines(tmp_path / "c.tsv", ["en\tde\tweb\tone\teins", "en\tde\tweb\ttwo\tzwei"])
    with pytest.raises(ColumnChoiceError, match=r"in every row.*source_column"):
        read_pairs(file)
    assert read_pairs(file, source_column="4", target_column="5") == [("one", "eins"), ("two", "zwei")]


@pytest.mark.parametrize("ending", ["csv", "jsonl"])
def test_a_row_that_states_its_languages_is_turned_round_or_skipped(ending, tmp_path):
    names = ["source", "target", "source_lang", "target_lang"]
    rows = [
        ["one", "eins", "en", "de-DE"],
        ["zwei", "two", "de", "en"],
        ["six", "six", "en", "fr"],
        ["a", "ein", "", ""],
    ]
    records = [json.dumps(dict(zip(names, row, strict=True))) for row in rows]
    file = write_lines(tmp_path / f"c.{ending}", records if ending == "jsonl" else map(",".join, [names, *rows]))
    assert read_pairs(file) == [("one", "eins"), ("two", "zwei"), ("a", "ein")]
    assert corpus_report(file)["dropped"] == {"other_languages": 1}
    with pytest.raises(InputError, match="Skipped as other_languages: 3"):
        read_pairs(write_lines(file, file.read_text("utf-8").splitlines()[:-1]), target_lang="zh")


def test_json_as_pandas_saves_it(tmp_path):
    table, file = pandas.DataFrame({"de": ["eins"], "en": ["one"]}), tmp_path / "c.json"
    for orient in ("records", "split"):
        table.to_json(file, orient=orient)
        assert read_pairs(file) == [("one", "eins")]
    table.to_json(file)
    with pytest.raises(InputError, match='orient="records"'):
        read_pairs(file)


def test_a_table_is_read_even_if_it_is_named_like_a_note(tmp_path):
    for name in ("notice.tsv", "LICENSE.txt", "README.zh-CN.md"):
        write_lines(tmp_path / name, [f"{name}\teins"])
    assert read_pairs(tmp_path) == [("notice.tsv", "eins")]


def test_an_error_in_utf_16_names_its_line_though_characters_hold_the_byte_of_a_newline(tmp_path):
    (tmp_path / "c.tsv").write_bytes(("on top\t上上上\n" * 3).encode("utf-16") + b"\x00\xd8a\x00")
    with pytest.raises(InputError, match="line 4:"):
        read_pairs(tmp_path / "c.tsv", target_lang="zh")


def test_a_cell_that_points_past_the_workbooks_strings_is_named_as_damage(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["en", "de"])
    book.active.append([4711, "Hund"])
    book.save(tmp_path / "whole.xlsx")
    with zipfile.ZipFile(tmp_path / "whole.xlsx") as whole, zipfile.ZipFile(tmp_path / "a.xlsx", "w") as damaged:
        for name in whole.namelist():
            damaged.writestr(name, whole.read(name).replace(b't="n"><v>4711', b't="s"><v>4711'))
    with pytest.raises(InputError, match=r"a\.xlsx"):
        read_pairs(tmp_path / "a.xlsx")
