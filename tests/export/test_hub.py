import json
import sys

import pytest
from hub_stand_in import hub
from huggingface_hub import ModelCard
from support import COMMAND, exported_weights, process, read_json, refusal, transloom, write_lines
from transformers import AutoModelForSeq2SeqLM

from transloom import Translator, TransloomForConditionalGeneration

SENTENCES = ["I love you.", "", "Bob is a boy, he is smart."]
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
    assert (result.metric_value, result.metric_args["signature"]) == (
        round(scores["bleu"], 2),
        scores["bleu_signature"],
    )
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
