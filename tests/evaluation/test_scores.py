import sys
import unicodedata

import evaluate
import pytest
from support import process, real_corpus, refusal, transloom, write_lines

from transloom import TranslationMetric
from transloom.evaluation import metric

TEXTS = {
    "de": [
        ["Ein Hund läuft über die Wiese.", "", "Zwei Männer, die am Herd stehen, kochen."],
        ["Ein Hund rennt über die Wiese.", "Gut.", "Zwei Männer, die am Herd stehen, bereiten Essen zu."],
        ["Ein Hund läuft über eine Wiese.", "Schön.", "Zwei Männer kochen."],
    ],
    "zh": [
        ["我明天在学校看书。", "他很聪明。"],
        ["我明天在家看书。", "他非常聪明。"],
        ["明天我在学校看书。", "他聪明。"],
    ],
}


@pytest.mark.slow
@pytest.mark.parametrize(("lang", "spelling"), [("de", "de"), ("zh", "zh-CN")])
def test_score_and_the_metric_equal_sacrebleus_command(lang, spelling, tmp_path):
    hypothesis, *references = (write_lines(tmp_path / str(i), lines) for i, lines in enumerate(TEXTS[lang]))
    options = ["-i", hypothesis, "-l", f"en-{lang}", "-m", "bleu", "chrf", "-w", 6]
    bleu, chrf = process(sys.executable, "-m", "sacrebleu", *references, *options).json()
    _, with_words = process(sys.executable, "-m", "sacrebleu", *references, *options, "--chrf-word-order", 2).json()
    assert with_words["name"] == "chrF2++"
    expected = {
        "bleu": pytest.approx(bleu["score"]),
        "chrf": pytest.approx(chrf["score"]),
        "bleu_signature": bleu["signature"],
        "chrf_signature": chrf["signature"],
        "chrf++": pytest.approx(with_words["score"]),
        "chrf++_signature": with_words["signature"],
    }
    flags = [word for path in references for word in ("--reference", path)]
    scores = transloom("score", "--hypothesis", hypothesis, *flags, "--lang", spelling, "--json").json()
    assert scores.items() >= expected.items()
    rows = [list(row) for row in zip(*TEXTS[lang][1:], strict=True)]
    for module in (TranslationMetric(), evaluate.load(metric.__file__)):
        assert module.compute(predictions=TEXTS[lang][0], references=rows, lang=spelling) == expected


@pytest.mark.slow
@pytest.mark.parametrize(
    ("lang", "system", "bleu", "chrf", "bleu_of_both"),
    [
        ("de", "Online-B", 38.3685, 64.6401, 52.3153),
        ("de", "Lan-Bridge", 36.1344, 64.1149, 49.3654),
        ("zh", "Online-B", 49.1039, 44.3515, 79.9942),
        ("zh", "Lan-Bridge", 48.2704, 42.8324, 66.5467),
    ],
)
def test_wmt22s_published_scores(lang, system, bleu, chrf, bleu_of_both):
    def file(part):
        return next(real_corpus("wmt22").rglob(f"*en-{lang}*{part}*"))

    command = ["score", "--hypothesis", file(system), "--lang", lang, "--json", "--reference", file("ref.A")]
    scores = transloom(*command).json()
    assert (scores["bleu"], scores["chrf"]) == pytest.approx((bleu, chrf), abs=0.01)
    assert transloom(*command, "--reference", file("ref.B")).json()["bleu"] == pytest.approx(bleu_of_both, abs=0.01)


@pytest.mark.parametrize(
    ("lang", "text", "tokenizer"),
    [
        ("bo", "ཁྱི་དེ་རྒྱུག་དོ།", "char"),
        ("dz", "ཁྱི་དེ་རྒྱུག་དོ།", "char"),
        ("shn", "မႃလႅၼ်ႈယူႇ", "char"),
        ("pi-Thai", "สุนัขวิ่ง", "char"),
        ("hak", "狗仔走等。", "zh"),
        ("zh-Latn", "gǒu zài pǎo bù", "13a"),
        ("answer", "狗在跑步。", "zh"),
        ("answer", "ឆ្កែរត់លឿន។", "char"),
        ("answer", "犬が走ります。", "char"),
        ("answer", "A dog runs fast.", "13a"),
    ],
)
def test_bleus_tokenizer_follows_the_script(lang, text, tokenizer):
    scores = TranslationMetric().compute(predictions=[text], references=[text], lang=lang)
    assert f"|tok:{tokenizer}|" in scores["bleu_signature"] and scores["bleu"] == pytest.approx(100)


def test_files_of_unequal_length_are_refused_with_both_counts(tmp_path):
    three, two = write_lines(tmp_path / "out", "abc"), write_lines(tmp_path / "ref", "ab")
    message = refusal("score", "--hypothesis", three, "--reference", two, "--lang", "de")
    assert "out has 3 lines" in message and "ref has 2" in message


def test_the_metric_refuses_uneven_references():
    with pytest.raises(ValueError, match="same number of references"):
        TranslationMetric().compute(predictions=["a", "b"], references=[["a", "c"], ["b"]], lang="de")


def test_a_lone_reference_may_stand_beside_a_list_of_one():
    texts = ["the cat sat on the mat", "a dog is in the park"]
    scores = TranslationMetric().compute(predictions=texts, references=[texts[0], [texts[1]]], lang="en")
    assert scores["bleu"] == pytest.approx(100)


SENTENCES = [f"Der {word} läuft über die grüne Wiese am Fluss." for word in ("Hund", "Bär", "Löwe", "Käfer")]
GUESSES = [sentence.replace("am Fluss", "dort") for sentence in SENTENCES]


def scored(folder, hypotheses, *references):
    flags = ["--hypothesis", write_lines(folder / "hypotheses", hypotheses), "--lang", "de", "--json"]
    for number, lines in enumerate(references):
        flags += ["--reference", write_lines(folder / f"reference{number}", lines)]
    return transloom("score", *flags).json()


def test_segments_with_blank_references_are_left_out_and_counted(tmp_path):
    holes = [SENTENCES[0], "", SENTENCES[2], " "]
    assert scored(tmp_path, GUESSES, holes) == scored(tmp_path, GUESSES[::2], SENTENCES[::2]) | {"blank_references": 2}
    assert scored(tmp_path, GUESSES, SENTENCES, holes)["bleu"] == scored(tmp_path, GUESSES, SENTENCES)["bleu"]
    with pytest.raises(ValueError, match="Every reference is blank"):
        TranslationMetric().compute(predictions=["a"], references=[""], lang="de")


def test_decomposed_accents_score_as_composed_ones(tmp_path):
    decomposed = [unicodedata.normalize("NFD", sentence) for sentence in SENTENCES]
    assert scored(tmp_path, GUESSES, decomposed) == scored(tmp_path, GUESSES, SENTENCES)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"predictions": "ab"}, "predictions must be a list"),
        ({"references": "ab"}, "references must be a list"),
        ({"predictions": ["a", None]}, "None at index 1"),
        ({"references": ["a", None]}, "not NoneType"),
        ({"references": [["a"], [None]]}, "None at index 0"),
        ({"lang": "cn"}, "Did you mean zh"),
    ],
)
def test_the_metric_refuses_what_would_give_a_wrong_score(given, cause):
    with pytest.raises(ValueError, match=cause):
        TranslationMetric().compute(**{"predictions": ["a", "b"], "references": ["a", "b"], "lang": "de"} | given)


@pytest.fixture
def no_word_splitter(monkeypatch):
    monkeypatch.setattr("sacrebleu.tokenizers.tokenizer_ja_mecab.MeCab", None)


def test_a_missing_word_splitter_names_the_callers_own_setting(no_word_splitter, tmp_path):
    texts = {"predictions": ["猫が好きです。"], "references": ["猫が好きです。"], "lang": "ja"}
    with pytest.raises(ValueError, match=r"word splitter.* with tokenize='char'\.$"):
        TranslationMetric().compute(**texts)
    assert TranslationMetric().compute(**texts, tokenize="char")["bleu"] == pytest.approx(100)
    path = write_lines(tmp_path / "text", texts["references"])
    assert "with --tokenize char." in refusal("score", "--hypothesis", path, "--reference", path, "--lang", "ja")


def test_a_missing_word_splitter_names_a_runs_own_flag(no_word_splitter, trained):
    message = refusal("validate", "--run_dir", trained.run, "--model.bleu_tokenize", "ja-mecab")
    assert "with --model.bleu_tokenize char." in message
