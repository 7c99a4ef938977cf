"""Entities, wrong encodings, lost characters and decomposed accents. The sentences are model-written."""

import json
import unicodedata

import pytest
from support import corpus_report, exported_weights, read_lines, transloom, write_lines

from transloom import Translator
from transloom.corpus.damage import decode_entities, has_lost_characters, is_mojibake
from transloom.corpus.toy import toy_corpus

SOUND = [
    "Die Tür ist groß.", "I don’t know.", "Voilà un café.", "Žena přišla.", "Dziękuję bardzo.", "Привет, как дела?",
    "Καλημέρα σας.", "مرحبا بكم", "我不知道。", "こんにちは", "Tiếng Việt", "Good 😀", "5 °C",
]  # fmt: skip
# Each of these holds letters and signs that are also the bytes of a UTF-8 character.
LOOKALIKES = ["„Fuß“ und »Gruß«", "«\xa0café\xa0»", "“IRMÃ”", "Úžasný plášť", "TÄMÄ…", "VÄŠINA", "什么", "联通", "Ні"]


def written_pairs(corpus, *flags):
    output = corpus.with_suffix(".jsonl")
    report = corpus_report(corpus, "--output", output, *flags)
    return report, [tuple(json.loads(line)["translation"].values()) for line in read_lines(output)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Die T&uuml;r, T&#252;r, T&#xFC;r, T&amp;uuml;r, Tu&#776;r", "Die Tür, Tür, Tür, Tür, Tür"),
        ("&quot;Tom &amp; Jerry&quot;&nbsp;", '"Tom & Jerry"'),
        ("`&lt;` or <code>&lt;</code> is &lt;", "`&lt;` or <code>&lt;</code> is <"),
        ('<a title="&quot;">www.a.org/?a&amp;b', None),
        ("R&D; &notit; &copy &#10; &#0; &#xD800; &#9999999;", None),
    ],
)
def test_entities_are_decoded_outside_code(text, expected):
    assert decode_entities(text) == (expected or text)


@pytest.mark.parametrize("encoding", ["latin-1", "cp1252"])
@pytest.mark.parametrize("text", SOUND)
def test_utf8_that_was_read_as_western_text_is_mojibake(text, encoding):
    misread = "".join(bytes([byte]).decode(encoding, "ignore") or chr(byte) for byte in text.encode())
    assert is_mojibake(misread) and not is_mojibake(f"It shows `{misread}`.")


@pytest.mark.parametrize(("text", "encoding"), [("Die Tür", "mac_roman"), ("Привет", "cp1251"), ("你好", "gbk")])
def test_so_is_utf8_that_was_read_in_another_encoding(text, encoding):
    assert is_mojibake(text.encode().decode(encoding))


@pytest.mark.parametrize("text", [*SOUND, *LOOKALIKES, "What???", "Quoi ??? Vraiment ???", "?", "Use `?? ??` here."])
def test_sound_text_is_not_damaged(text):
    assert not is_mojibake(text) and not has_lost_characters(text)


@pytest.mark.parametrize("text", ["???? ???", "????.", "Tom ??? ????.", "Die T\ufffdr"])
def test_what_counts_as_lost_characters(text):
    assert has_lost_characters(text)


def test_a_corpus_is_repaired_before_its_duplicates_are_dropped(tmp_path):
    rows = ["The door\tDie T&uuml;r", "The door\tDie Tür", "A door\tEine TÃ¼r", "Two doors\t???? ???", "???\t?!"]
    corpus = write_lines(tmp_path / "c.tsv", rows)
    report, pairs = written_pairs(corpus)
    assert pairs == [("The door", "Die Tür"), ("???", "?!")]
    assert report["repaired"] == {"entities": 1}
    assert report["dropped"] == {"mojibake": 1, "lost_characters": 1, "duplicate": 1}
    _, pairs = written_pairs(corpus, "--disable_rules", "entities,mojibake,lost_characters")
    assert ["\t".join(pair) for pair in pairs] == rows


def test_a_held_out_sentence_keeps_its_entities_and_is_still_kept_out_of_training(tmp_path):
    others = [f"A {word}\tEin {word}" for word in ("Hotel", "Taxi", "Radio", "Piano", "Sofa")]
    corpus = write_lines(tmp_path / "c.tsv", ["That door\tDie T&uuml;r", *others])
    report, _ = written_pairs(corpus, "--test", write_lines(tmp_path / "t.tsv", ["The door\tDie T&uuml;r"]))
    assert report["dropped"] == {"overlap": 1} and "T&uuml;r" in read_lines(tmp_path / "c.test.jsonl")[0]


def test_a_decomposed_corpus_reads_as_the_composed_one(tmp_path):
    row = "The café\tDas schöne Café"
    corpus = write_lines(tmp_path / "c.tsv", [unicodedata.normalize("NFD", row), row])
    report, pairs = written_pairs(corpus)
    assert (pairs, report["dropped"]) == ([("The café", "Das schöne Café")], {"duplicate": 1})
    assert corpus_report(corpus, "--disable_rules", "decomposed")["kept"] == 2


def test_a_decomposed_corpus_is_rated_as_the_composed_one(trained, tmp_path):
    row = "Zoë loves André.\t佐伊爱André。"
    corpus = write_lines(tmp_path / "c.tsv", [unicodedata.normalize("NFD", row), row])
    decomposed, composed = map(json.loads, transloom("rate", trained.model, corpus).out.splitlines())
    assert decomposed["score"] == pytest.approx(composed["score"], abs=1e-4)
    sides = [[unicodedata.normalize(form, text) for form in ("NFD", "NFC")] for text in row.split("\t")]
    assert Translator.from_pretrained(trained.model).rate(*sides) == pytest.approx([composed["score"]] * 2, abs=1e-4)


@pytest.mark.slow
def test_a_decomposed_corpus_trains_the_same_model(tiny_fit, tmp_path):
    rows = [f"{source} Zoë\t{target}André" for source, target in toy_corpus()["train"][:60]]
    for form in ("NFC", "NFD"):
        corpus = write_lines(tmp_path / f"{form}.tsv", [unicodedata.normalize(form, row) for row in rows])
        transloom(*tiny_fit, "--data.corpus", corpus, "--trainer.max_steps", 2, "--run_dir", tmp_path / form)
    assert exported_weights(tmp_path / "NFC") == exported_weights(tmp_path / "NFD")
