"""The commands that use a trained model."""

import json
import shutil
import sys

import pytest
from support import COMMAND, process, read_json, read_lines, refusal, transloom, write_lines

from transloom import Translator


@pytest.fixture(scope="module")
def held_out(trained):
    return [tuple(json.loads(line).values()) for line in read_lines(trained.run / "splits" / "test.jsonl")]


def test_translate_speaks_utf8_through_pipes_in_any_locale(trained):
    lines = ["I love you.", "", "Größe\u2028你好", "Bob is a boy, he is smart."]
    locale = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0", "PYTHONIOENCODING": "cp1252"}
    result = process(*COMMAND, "translate", trained.run, stdin="\r\n".join(lines).encode("utf-8-sig"), env=locale)
    translations = Translator.from_pretrained(trained.model).translate(lines)
    assert result.out.split("\n") == [*(text.replace("\u2028", " ") for text in translations), ""]
    assert result.err == ""


def test_translating_lines_loads_only_what_it_needs(trained):
    report = process(sys.executable, "-X", "importtime", "-m", "transloom", "translate", trained.run, stdin=b"I").err
    loaded = {line.rpartition("|")[2].strip() for line in report.splitlines()}
    assert "torch" in loaded
    assert not loaded & {"datasets", "lightning", "transloom.documents", "transloom.explain", "transloom.serving"}


def test_a_failed_translation_leaves_the_old_output(trained, held_out, tmp_path):
    sources, file = write_lines(tmp_path / "sources", [source for source, _ in held_out]), tmp_path / "output"
    transloom("translate", trained.model, "--input", sources, "--output", file)
    assert read_lines(file) == read_lines(trained.run / "test_translations.txt")
    message = refusal("translate", trained.model, "--no_split", "--output", file, stdin="fine\n" + "word " * 3000)
    assert "Line 2 is longer" in message
    assert read_lines(file) == read_lines(trained.run / "test_translations.txt")


def test_evaluate_and_score_give_the_runs_own_result(trained, held_out, tmp_path):
    expected = read_json(trained.run / "metrics.json")["test"]
    references = write_lines(tmp_path / "references", [target for _, target in held_out])
    score = ["score", "--hypothesis", trained.run / "test_translations.txt", "--reference", references, "--lang", "zh"]
    assert transloom(*score, "--json").json().items() >= expected.items()
    assert transloom("evaluate", trained.run, "--json").json().items() >= expected.items()
    assert transloom("evaluate", trained.model, trained.corpus, "--json").json().items() >= expected.items()
    both = transloom("evaluate", trained.run, "--reference", trained.run / "test_translations.txt", "--json").json()
    assert both["bleu"] == pytest.approx(100) and "nrefs:2" in both["bleu_signature"]


def test_evaluate_warns_about_sentences_that_were_trained_on(trained, tmp_path):
    lines = ["Never seen.\t没见过。", "1.\t1。", read_lines(trained.corpus / "train.tsv")[5].upper()]
    assert "1 of the 3 test pairs" in transloom("evaluate", trained.run, write_lines(tmp_path / "a.tsv", lines)).err
    assert "warning" not in transloom("evaluate", trained.run, write_lines(tmp_path / "b.tsv", lines[:2])).err


def test_evaluate_gives_the_score_of_the_unseen_pairs_too(trained, held_out, tmp_path):
    unseen = ["\t".join(pair) for pair in held_out[:30]]
    alone = transloom("evaluate", trained.run, write_lines(tmp_path / "a.tsv", unseen), "--json").json()
    mixed = write_lines(tmp_path / "b.tsv", [*read_lines(trained.corpus / "train.tsv")[:20], *unseen])
    unseen_scores = transloom("evaluate", trained.model, mixed, "--json").json()["unseen"]
    assert unseen_scores == {"seen": 20, "sentences": 30, **{key: alone[key] for key in ("bleu", "chrf", "chrf++")}}
    assert "The 30 unseen pairs have BLEU" in transloom("evaluate", trained.run, mixed).out
    tested = transloom("test", "--run_dir", trained.run, "--data.test", mixed).out
    assert f"The 30 unseen pairs have BLEU {alone['bleu']:.2f}" in tested


def test_a_dropped_test_row_keeps_its_line(trained, held_out, tmp_path):
    rows = ["I love\tyou.\t我爱你。", *map("\t".join, held_out[:9])]
    corpus = write_lines(tmp_path / "c.tsv", rows)
    report = transloom("evaluate", trained.run, corpus, "--output", tmp_path / "out", "--json").json()
    assert report["blank_references"] == 1
    assert read_lines(tmp_path / "out")[1:] == read_lines(trained.run / "test_translations.txt")[:9]


@pytest.mark.parametrize("flags", [[], ["--no_split"]])
def test_evaluate_scores_what_translate_gives(flags, trained, tmp_path):
    text = "I love you. He is smart. Bob is a boy."
    corpus = write_lines(tmp_path / "c.tsv", [f"{text}\t我爱你。他很聪明。鲍勃是一个男孩。"])
    transloom("evaluate", trained.run, corpus, "--output", tmp_path / "out", *flags)
    [translation] = read_lines(tmp_path / "out")
    assert f"{translation}\n" == transloom("translate", trained.run, *flags, stdin=text).out
    assert (translation.count("。") == 3) == (not flags)


def test_a_split_is_never_cut_again(trained):
    assert "--data.split_seed cannot change" in refusal("test", "--run_dir", trained.run, "--data.split_seed", 5)


def test_validate_test_and_predict_need_only_the_run_even_after_it_has_moved(trained, tmp_path):
    run, metrics = shutil.copytree(trained.run, tmp_path / "moved"), read_json(trained.run / "metrics.json")
    config = run / "config.yaml"
    config.write_bytes(config.read_bytes().replace(b"/toy", b"/gone"))
    for command, split in [("validate", "validation"), ("test", "test")]:
        assert f"{split} BLEU {metrics[split]['bleu']:.2f}" in transloom(command, "--run_dir", run).out
    assert transloom("predict", "--run_dir", run).out.splitlines() == read_lines(run / "test_translations.txt")


def test_flags_override_the_runs_checkpoint_and_pairs(trained, held_out, tmp_path):
    other = write_lines(tmp_path / "other.tsv", map("\t".join, held_out[3:5]))
    predicted = transloom("predict", "--run_dir", trained.run, "--data.test", other).out
    assert predicted.splitlines() == read_lines(trained.run / "test_translations.txt")[3:5]
    assert "no checkpoint" in refusal("test", "--run_dir", trained.run, "--ckpt_path", tmp_path / "none.ckpt")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["translate", "no-such-model"], "Found no folder no-such-model"),
        (["translate", "."], "neither a model folder"),
        (["translate"], "MODEL"),
        (["transalte"], "translate"),
        (["test"], "--run_dir"),
        (["fit"], "--data.corpus"),
        (["export", ".", "out"], "neither a model folder"),
        (["score", "--hypothesis", "gone", "--reference", "gone", "--lang", "de"], "Cannot read gone"),
    ],
)
def test_a_mistake_is_one_message(arguments, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cause in refusal(*arguments)


@pytest.mark.parametrize(
    "command", ["fit", "predict", "corpus", "translate", "rate", "evaluate", "score", "export", "explain", "serve"]
)
def test_help(command):
    assert f"transloom {command}" in transloom(command, "--help").out.replace("[options] ", "")
