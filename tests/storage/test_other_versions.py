"""Exports under earlier versions of transformers. scripts/check_versions.sh installs those, and runs this file."""

import json
import os
import sys
from pathlib import Path

import pytest
from support import process, random_model, transloom, vocabulary_of
from transformers import AutoTokenizer

from transloom import TransloomForConditionalGeneration
from transloom.model.config import MIN_TRANSFORMERS
from transloom.storage.stock import write_stock_folder

FOLDER = os.environ.get("TRANSLOOM_TEST_TRANSFORMERS")
pytestmark = pytest.mark.parametrize("version", sorted(Path(FOLDER).iterdir()) if FOLDER else [], ids=lambda p: p.name)

TEXTS = ["I love you.", "Bob is a boy, he is smart.", "A literal </s> and é 😀 stay text."]
SCRIPT = """
import json, sys
sys.modules["kernels"] = None  # the one that is installed suits only a later transformers
import transformers
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

results = []
for folder in sys.argv[2:]:
    model = AutoModelForSeq2SeqLM.from_pretrained(folder, trust_remote_code=True)
    tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=True)
    inputs = tokenizer(json.loads(sys.argv[1]), padding=True, return_tensors="pt")
    generated = model.generate(**inputs, max_new_tokens=20)
    results.append([inputs.input_ids.tolist(), tokenizer.batch_decode(generated, skip_special_tokens=True)])
print(json.dumps([transformers.__version__, results]))
"""


def under(version, *folders, expect=0):
    words = [sys.executable, "-c", SCRIPT, json.dumps(TEXTS), *folders]
    return process(*words, env={"PYTHONPATH": str(version)}, expect=expect)


def test_the_stock_export_gives_our_text(version, trained, tmp_path):
    pre_norm = TransloomForConditionalGeneration.from_pretrained(trained.model)
    post_norm = random_model(vocab_size=pre_norm.config.vocab_size, norm="post")
    post_norm.generation_config = pre_norm.generation_config
    transloom("export", trained.model, tmp_path / "pegasus", "--format", "stock")
    write_stock_folder(post_norm, vocabulary_of(trained.model), "", tmp_path / "marian")

    tokenizer = AutoTokenizer.from_pretrained(trained.model)
    inputs = tokenizer(TEXTS, padding=True, return_tensors="pt")
    expected = []
    for model in (pre_norm, post_norm):
        generated = model.generate(**inputs, max_new_tokens=20)
        expected.append([inputs.input_ids.tolist(), tokenizer.batch_decode(generated, skip_special_tokens=True)])
    assert under(version, tmp_path / "pegasus", tmp_path / "marian").json() == [version.name, expected]


def test_the_hub_export_names_its_minimum_and_the_stock_format(version, trained):
    message = under(version, trained.model, expect=1).err
    assert f"transformers>={MIN_TRANSFORMERS} is required" in message and version.name in message
    assert "--format stock" in message
