import json
import sys
from itertools import count
from pathlib import Path

import pytest
from hub_stand_in import hub
from huggingface_hub import ModelCard
from interruptions import fit_in_a_process
from support import COMMAND, ROOT, exported_weights, process, read_json, read_lines, refusal, transloom, write_lines
from transformers import AutoModelForSeq2SeqLM

from transloom import Translator, TransloomForConditionalGeneration
from transloom.corpus.toy import toy_corpus
from transloom.model.config import MIN_TRANSFORMERS

SENTENCES = [
    "I love you.", "", "Bob is a boy, he is smart.", "I love {name}. He is smart. See https://example.org/a.",
    "I LOVE  4,817 😀\nhe is smart",
]  # fmt: skip
WITHOUT_TRANSLOOM = """
import json, sys
sys.modules["transloom"] = None  # importing it now fails
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer, pipeline

name, texts = sys.argv[1], json.loads(sys.argv[2])
model = AutoModelForSeq2SeqLM.from_pretrained(name, trust_remote_code=True)
tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=True)
generated = model.generate(**tokenizer(texts[0], return_tensors="pt"))
translate = pipeline("translation", model=name, trust_remote_code=True)
results = [translate(texts), translate(texts, batch_size=3), translate(texts[0])]
print(json.dumps([[row["translation_text"] for row in rows] for rows in results]
                 + [tokenizer.batch_decode(generated, skip_special_tokens=True)]))
"""


def assert_works_without_transloom(name, trained, **options):
    expected = Translator.from_pretrained(trained.model).translate(SENTENCES)
    result = process(sys.executable, "-c", WITHOUT_TRANSLOOM, name, json.dumps(SENTENCES), **options)
    assert result.json() == [expected, expected, expected[:1], expected[:1]]


def test_transformers_alone_loads_the_folder(trained):
    assert_works_without_transloom(trained.model, trained)


def test_with_our_class_imported_no_remote_code_is_needed(trained):
    assert type(AutoModelForSeq2SeqLM.from_pretrained(trained.model)) is TransloomForConditionalGeneration


def test_the_card_has_languages_data_and_scores(trained):
    card, scores = ModelCard.load(trained.model / "README.md"), read_json(trained.run / "metrics.json")["test"]
    assert card.data.language == ["en", "zh"]
    [result] = [row for row in card.data.eval_results if (row.dataset_split, row.metric_name) == ("test", "BLEU")]
    assert result.metric_value == round(scores["bleu"], 2)
    assert result.metric_args["signature"] == scores["bleu_signature"]
    assert "`toy`, with 2,500 train" in card.text
    assert not any(str(trained.corpus.parent).encode() in path.read_bytes() for path in trained.model.iterdir())


@pytest.mark.parametrize("source", ["", "checkpoints/best.ckpt"])
def test_export_writes_the_runs_model_again(source, trained, tmp_path):
    transloom("export", trained.run / source, tmp_path / "model")
    assert exported_weights(tmp_path) == exported_weights(trained.run)
    assert (tmp_path / "model" / "README.md").read_bytes() == (trained.model / "README.md").read_bytes()


def test_export_replaces_nothing(trained, tmp_path):
    write_lines(tmp_path / "notes.txt", ["mine"])
    assert "already exists" in refusal("export", trained.run, tmp_path)


def test_export_fills_an_empty_folder_and_keeps_it(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = tmp_path.stat()
    transloom("export", trained.run, ".")
    assert (tmp_path.stat().st_ino, tmp_path.stat().st_mode) == (before.st_ino, before.st_mode)
    assert {path.name for path in Path().iterdir()} == {path.name for path in trained.model.iterdir()}


def test_a_push_is_private_and_replaces_nothing_unless_told_to(trained, tmp_path):
    repositories = {"me/open": {".gitattributes": b""}, "me/used": {"README.md": b"mine"}}
    private, folders = {"me/used"}, (tmp_path / str(number) for number in count())

    with hub(repositories, tmp_path / "cache", private) as env:

        def push(*flags, expect=0):
            return process(
                *COMMAND, "export", trained.run, next(folders), "--push_to_hub", *flags, env=env, expect=expect
            )

        assert "add --public" in push("me/open", expect=2).err and "add --overwrite" in push("me/used", expect=2).err
        assert repositories == {"me/open": {".gitattributes": b""}, "me/used": {"README.md": b"mine"}}
        for flags in (["me/new"], ["me/shown", "--public"], ["me/open", "--public"], ["me/used", "--overwrite"]):
            push(*flags)
    assert private == {"me/new", "me/used"} and all("model.safetensors" in files for files in repositories.values())
    advice = refusal("export", trained.run, tmp_path / "offline", "--push_to_hub", "me/new")
    assert advice.strip().endswith("--private")


def test_the_card_gives_the_overlap_and_no_score_from_a_few_sentences(tiny_fit, tiny_corpus, tmp_path):
    lines = read_lines(tiny_corpus / "train.tsv")
    test = write_lines(tmp_path / "test.tsv", [*lines[:10], *map("\t".join, toy_corpus()["test"][:50])])
    flags = ["--data.test", test, "--data.remove_overlap", "false", "--trainer.max_steps", 1]
    transloom(*tiny_fit, *flags, "--run_dir", tmp_path / "run")
    card = ModelCard.load(tmp_path / "run" / "model" / "README.md")
    assert "10 training pairs repeat a test sentence" in card.text and "The other 50 have BLEU" in card.text
    assert {row.dataset_split for row in card.data.eval_results} == {"test"} and "| validation |" not in card.text


def test_a_pushed_model_works_by_its_hub_id(trained, tmp_path):
    repositories = {}
    script = f"""
from transformers import AutoTokenizer
from transloom import Translator, TransloomForConditionalGeneration
from transloom.cli.main import main

main(["export", {str(trained.run)!r}, {str(tmp_path / "out")!r}, "--push_to_hub", "me/first"])
for kind in (TransloomForConditionalGeneration, AutoTokenizer):
    kind.from_pretrained("me/first").push_to_hub("me/second")
main(["translate", "me/second"])
"""
    with hub(repositories, tmp_path / "cache") as env:
        result = process(sys.executable, "-c", script, stdin=b"I love you.", env=env)
        assert_works_without_transloom("me/second", trained, env=env)
        assert "me/third" in process(*COMMAND, "translate", "me/third", env=env, expect=2).err
    assert repositories["me/first"] == {path.name: path.read_bytes() for path in trained.model.iterdir()}
    assert result.out.splitlines()[-1:] == Translator.from_pretrained(trained.model).translate(["I love you."])


def test_someone_who_was_given_a_model_can_convert_it_and_its_card_keeps_what_its_author_wrote(trained, tmp_path):
    files = {path.name: path.read_bytes() for path in trained.model.iterdir()}
    files["README.md"] = files["README.md"].replace(b"---\n", b"---\nlicense: cc-by-4.0\n", 1) + b"\n## Thanks\n"
    with hub({"me/model": files}, tmp_path / "cache") as env:
        process(*COMMAND, "export", "me/model", tmp_path / "stock", "--format", "stock", env=env, cwd=tmp_path)
    card = ModelCard.load(tmp_path / "stock" / "README.md")
    assert card.data.license == "cc-by-4.0" and card.data.eval_results
    assert all(words in card.text for words in ("2,500 train", "## Thanks", "transformers 4.57"))
    assert "pipeline" not in card.text

    (tmp_path / "stock" / "README.md").unlink()
    transloom("export", tmp_path / "stock", tmp_path / "model")
    assert exported_weights(tmp_path) == exported_weights(trained.run)
    assert f"transformers>={MIN_TRANSFORMERS}" in ModelCard.load(tmp_path / "model" / "README.md").text
    assert_works_without_transloom(tmp_path / "model", trained)


def test_the_models_minimum_of_transformers_is_the_packages():
    assert f'"transformers>={MIN_TRANSFORMERS},' in (ROOT / "pyproject.toml").read_text("utf-8")


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
@pytest.mark.parametrize("format_name", ["hub", "stock"])
def test_a_full_disk_is_a_message_and_leaves_nothing(format_name, trained, tmp_path):
    result = fit_in_a_process(["export", trained.run, tmp_path / "out", "--format", format_name], max_file_bytes=20_000)
    assert result.code == 2 and "Cannot write the weights" in result.err and not list(tmp_path.iterdir())
