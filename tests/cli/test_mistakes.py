"""Slips of the hand that must cost nothing."""

import json
import os
import shlex
import shutil
import signal

import pytest
from interruptions import fit_in_a_process
from support import COMMAND, process, read_json, read_lines, refusal, transloom, write_lines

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


def test_no_output_replaces_a_file_of_a_run_or_a_model(trained, tmp_path):
    run = shutil.copytree(trained.run, tmp_path / "run")
    model = shutil.copytree(trained.model, tmp_path / "model")
    (tmp_path / "link").symlink_to(model / "tokenizer.json")
    run_files = ["splits/test.jsonl", "checkpoints/best.ckpt", "model/model.safetensors", "metrics.json"]
    for path in [*(run / name for name in run_files), model / "config.json", tmp_path / "link"]:
        before = path.read_bytes()
        for command in (["translate", run], ["evaluate", run], ["explain", run, "I love you."]):
            assert "belongs to the" in refusal(*command, "--output", path, stdin="I love you.")
        assert path.read_bytes() == before
    for path in [run / "mine.txt", run / "splits/mine.txt"]:
        transloom("translate", run, "--output", path, stdin="I love you.")
        assert read_lines(path) == ["我爱你。"]


@pytest.mark.skipif(os.name == "nt", reason="needs a POSIX shell")
@pytest.mark.parametrize("redirection", ["--input - --output f < f", "--input f >> f", "< f >> f"])
def test_a_redirection_cannot_destroy_the_input(redirection, trained, tmp_path):
    file = write_lines(tmp_path / "f", ["I love you."])
    command = f"{shlex.join([*COMMAND, 'translate', str(trained.run)])} {redirection}"
    assert "would be lost" in process("sh", "-c", command, cwd=tmp_path, expect=2).err
    assert read_lines(file) == ["I love you."]


def test_a_read_only_output_is_refused(trained, tmp_path):
    file = write_lines(tmp_path / "out", ["mine"])
    file.chmod(0o444)
    assert "read-only" in refusal("translate", trained.run, "--output", file, stdin="I love you.")
    assert read_lines(file) == ["mine"]


@pytest.mark.parametrize("name", ["page.xml", "README.RST", "film.ass", "strings.yaml.gz"])
def test_a_structured_file_is_refused_by_name(name, trained, tmp_path):
    message = refusal("translate", trained.run, "--input", write_lines(tmp_path / name, ["I love you."]))
    assert name in message and "--format text" in message


@pytest.mark.parametrize(("name", "flags"), [("page.html", ["--format", "text"]), ("news.en", []), ("notes", [])])
def test_other_files_are_lines(name, flags, trained, tmp_path):
    file = write_lines(tmp_path / name, ["I love you."])
    assert transloom("translate", trained.run, "--input", file, *flags).out == "我爱你。\n"


@pytest.mark.parametrize("name", ["runs/mine", "models/mine", "data/pairs", "mine/pairs.tsv", "mine/best.ckpt"])
def test_a_path_from_the_wrong_folder_is_not_sent_to_the_hub(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for command in (["translate", name], ["corpus", name, *LANGUAGES]):
        result = transloom(*command, expect=2)
        assert "Found no" in result.err and "looked up" not in result.err


def test_a_hub_id_is_announced(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "looked up on the Hugging Face Hub" in transloom("translate", "some/model", expect=2).err
    assert "looked up on the Hugging Face Hub" in transloom("corpus", "some/pairs", *LANGUAGES, expect=2).err


@pytest.mark.parametrize("format_name", ["hub", "stock", "ctranslate2"])
def test_another_models_tokenizer_and_a_damaged_search_are_refused(format_name, trained, tmp_path):
    transloom("export", trained.run, tmp_path, "--format", format_name)
    tokenizer = read_json(tmp_path / "tokenizer.json")
    vocabulary = tokenizer["model"]["vocab"]
    vocabulary["我"], vocabulary["你"] = vocabulary["你"], vocabulary["我"]  # so it has the right size
    search = (tmp_path / "generation_config.json").read_text("utf-8")
    for name, content in [
        ("tokenizer.json", json.dumps(tokenizer)),
        ("tokenizer.json", "{}"),
        ("generation_config.json", search[: len(search) // 2]),
        ("generation_config.json", "{}"),
    ]:
        original = (tmp_path / name).read_bytes()
        (tmp_path / name).write_text(content, encoding="utf-8")
        assert f"its {name}" in refusal("translate", tmp_path)
        (tmp_path / name).write_bytes(original)


def test_scoring_in_the_wrong_direction_gets_a_warning(trained, tmp_path):
    path = write_lines(tmp_path / "c.tsv", ["我爱你。\tI love you.", "他很聪明。\tHe is very smart."])
    assert "Turned round 2" in transloom("evaluate", trained.run, path).err
    reverse = ["--source_lang", "zh", "--target_lang", "en"]
    assert "translates en to zh, not zh to en" in transloom("evaluate", trained.run, path, *reverse).err


def test_score_refuses_a_wrong_language_and_warns_of_the_same_file_twice(tmp_path):
    path = write_lines(tmp_path / "text", ["我爱你。"])
    command = ["score", *["--hypothesis", path] * 2, "--reference", path, "--lang"]
    assert "Check --lang, or choose with --tokenize." in refusal(*command, "en")
    assert "Did you mean zh?" in refusal(*command, "cn")
    result = transloom(*command, "answer")
    assert "no difference to test" in result.err and "tok:zh" in result.out


def test_a_glossary_gets_no_advice_that_is_only_for_a_corpus(trained, tmp_path):
    headed = write_lines(tmp_path / "headed.tsv", ["fr\tde\tit", "chat\tKatze\tgatto"])
    message = refusal("translate", trained.run, "--glossary", headed)
    assert "Head its columns en and zh." in message and "--source" not in message
    ragged = write_lines(tmp_path / "ragged.csv", ["en,zh", *(f"term, {letter},术语" for letter in "abcdefgh")])
    message = refusal("translate", trained.run, "--glossary", ragged)
    assert "ragged.csv" in message and "--disable_rules" not in message


def test_rate_leaves_held_out_pairs_out_of_a_new_corpus(trained, tiny_corpus):
    assert transloom("rate", trained.run, tiny_corpus).out.count("\n") == 240


def test_a_models_files_are_all_as_readable_as_each_other(trained):
    assert len({path.stat().st_mode for path in trained.model.iterdir()}) == 1


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX links and homes")
def test_an_output_that_leads_nowhere_or_would_be_misnamed_is_refused(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "loop").symlink_to("loop")
    for name, cause in {"~nobody-here/x": "home", "loop": "loop", "out.txt.gz": ".gz", "new/": "folder"}.items():
        assert cause in refusal("translate", trained.run, "--output", name, stdin="I love you.")
    assert [path.name for path in tmp_path.iterdir()] == ["loop"]


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
def test_sigterm_leaves_no_draft(trained, tmp_path):
    moment = ("transloom.common.atomic._flush_to_disk", 1)
    assert fit_in_a_process(["export", trained.run, tmp_path / "out"], signal.SIGTERM, moment).code == 143
    assert not list(tmp_path.iterdir())


def test_a_minimum_score_that_is_no_number_is_refused(trained):
    assert "--min_score" in refusal("rate", trained.run, trained.corpus, "--min_score", "nan")
